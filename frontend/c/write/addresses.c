/* Loads and stores of single scalars in the caller's memory, by the built-ins of ir/pointer_entry.h.
 *
 * Another thread may be writing whatever the C does not write, so a function must not even store such a value back.
 * Where an element has made a round trip through a variable, only the scalars that have changed are stored:
 *
 *     float y_i = y[i];                     float y_i = y[i], y_old = y_i;
 *     if (y_i < 0) y_i = 0;        ->       if (y_i < 0) y_i = 0;
 *     y[i] = y_i;                           if (bitcast<uint>(y_i) != bitcast<uint>(y_old)) store_at(..., y_i);
 */
#include "frontend/c/write/write.h"

bool c_has_address(CProgramWriter *writer, const CExpr *part) {
    const CExpr *element = c_root(part);
    return writer->form == C_FOR_POINTERS && element->kind == C_ELEMENT && c_extent_of(writer, element->variable);
}

/* How many bytes into its element a part lies. */
static const CExpr *bytes_before(Arena *arena, const CExpr *part) {
    if (part->kind != C_FIELD && part->kind != C_INDEX) return c_number(arena, 0);

    const CExpr *whole = part->operands[0];
    const CExpr *own = part->kind == C_FIELD
                           ? c_number(arena, whole->type->fields[part->bits].byte_offset)
                           : c_times(arena, c_convert(arena, C_INT, part->operands[1]), (int32_t)part->type->bytes);
    return c_plus(arena, bytes_before(arena, whole), own);
}

static const CExpr *call_at(CProgramWriter *writer, const char *name, const CExpr *scalar, const CExpr *last) {
    Arena *arena = writer->arena;
    const CExpr *element = c_root(scalar);
    return c_call(arena, scalar->type, name,
                  C_EXPRS(c_use(arena, c_extent_of(writer, element->variable)->address), c_offset(arena, element),
                          c_number(arena, element->type->bytes), bytes_before(arena, scalar), last));
}

const CExpr *c_fetch(CProgramWriter *writer, const CExpr *scalar) {
    return call_at(writer, "fetch_at", scalar, c_convert(writer->arena, scalar->type, c_number(writer->arena, 0)));
}

/* Stores */

void c_note_old_value(CProgramWriter *writer, CBlock *out, const CStmt *stmt) {
    if (!stmt->is_round_trip || !c_has_address(writer, stmt->value)) return;

    const char *name = arena_format(writer->arena, "%s_old", stmt->value->variable->name);
    LIST_PUSH(
        writer->arena, writer->old_values,
        (COldValue){stmt->target->variable, c_add_temporary(writer->arena, out, stmt->place, name, stmt->target)});
}

/* The same part of where a value goes, of the value, and of what was there before or null. */
typedef struct {
    const CExpr *target, *value, *old;
} StoredPart;

typedef struct {
    CProgramWriter *writer;
    const CStmt *stmt;
    const char *built_in;
} DirectStore;

static const CExpr *bits_of(Arena *arena, const CExpr *scalar) {
    if (!c_is_floating(scalar->type)) return c_convert(arena, scalar->type->has_narrow ? C_INT : scalar->type, scalar);
    return c_call(arena, scalar->type->has_wide ? C_INT64 : C_INT, "bitcast", &scalar, 1);
}

static void add_scalar(const DirectStore *store, CBlock *out, StoredPart part) {
    Arena *arena = store->writer->arena;
    const CExpr *call = call_at(store->writer, store->built_in, part.target, part.value);
    const CExpr *differs = part.old ? c_binary(arena, C_NE, bits_of(arena, part.value), bits_of(arena, part.old))
                                    : c_integer(arena, C_BOOL, true);
    c_add_if(arena, out, store->stmt->place, differs,
             c_block_of(arena, c_stmt(arena, (CStmt){C_EVALUATE, store->stmt->place, .value = call})), (CBlock){0});
}

static void add_part(const DirectStore *store, CBlock *out, StoredPart part) {
    Arena *arena = store->writer->arena;
    const Type *type = part.target->type;
    if ((store->stmt->spared | c_spared_by(part.target)) == UINT64_MAX) return;
    if (type->kind == TYPE_WORD) add_scalar(store, out, part);

    for (uint32_t k = 0; type->kind == TYPE_RECORD && k < type->count; k++)
        add_part(store, out,
                 (StoredPart){c_field(arena, part.target, k), c_field(arena, part.value, k),
                              part.old ? c_field(arena, part.old, k) : NULL});

    if (type->kind == TYPE_ARRAY) {
        CStmt each = {C_FOR,
                      store->stmt->place,
                      c_new_variable(arena, "k", C_INT, store->stmt->place),
                      .start = c_number(arena, 0),
                      .end = c_number(arena, type->count),
                      .step = 1};
        const CExpr *k = c_use(arena, each.variable);
        add_part(store, &each.body,
                 (StoredPart){c_index(arena, part.target, k), c_index(arena, part.value, k),
                              part.old ? c_index(arena, part.old, k) : NULL});
        c_add(arena, out, each);
    }
}

/* A subscript may load what the store changes, so it is worked out once, first. */
static const CExpr *held_target(Arena *arena, CBlock *out, const CExpr *target, Place place) {
    if (target->type->kind == TYPE_WORD) return target;

    for (const CExpr *part = target;; part = part->operands[0]) {
        for (uint32_t d = part->kind != C_ELEMENT; d < part->count; d++) {
            const CExpr *subscript = part->operands[d];
            if (c_loads(subscript))
                target = c_replace(arena, target, subscript, c_add_temporary(arena, out, place, "at", subscript));
        }
        if (part->kind == C_ELEMENT) return target;
    }
}

void c_add_store(CProgramWriter *writer, CBlock *out, const CStmt *stmt, const char *built_in, const CExpr *value) {
    Arena *arena = writer->arena;
    StoredPart whole = {held_target(arena, out, stmt->target, stmt->place), .value = value};

    /* With no old value, its load was dead code, so every path has assigned the variable. */
    for (uint32_t i = 0; stmt->is_round_trip && i < writer->old_values.count; i++)
        if (c_is_use(value, writer->old_values.items[i].variable)) whole.old = writer->old_values.items[i].value;

    if (value->kind != C_VARIABLE) whole.value = c_add_temporary(arena, out, stmt->place, "value", value);
    add_part(&(DirectStore){writer, stmt, built_in}, out, whole);
}
