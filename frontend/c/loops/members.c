/* Splits a struct that a pointer names into its *members*, each an array in memory of its own.
 *
 * A struct is one element, so `s->buffer[i] = ...` would change the whole of it in every round. As `s_buffer[i]` it is
 * an access like any other. A member that is one number becomes an array of one.
 */
#include "frontend/c/loops/loops.h"

enum { MOST_MEMBERS = 128, MOST_PAIRS = 256 };

typedef struct {
    Arena *arena;
    CVariable *owner;
    CVariables members;
    bool is_used_otherwise; /* as a whole, or as one of several */
} Splitting;

static CVariable *member_for(Splitting *splitting, const CExpr *field) {
    Arena *arena = splitting->arena;
    const char *name = "";
    uint32_t offset = 0;
    for (const CExpr *part = field; part->kind == C_FIELD; part = part->operands[0]) {
        const Field *own = &part->operands[0]->type->fields[part->bits];
        name = arena_format(arena, "_%s%s", own->name, name);
        offset += own->byte_offset;
    }
    for (uint32_t i = 0; i < splitting->members.count; i++)
        if (splitting->members.items[i]->byte_offset == offset) return splitting->members.items[i];

    CVariable *member = ARENA_COPY(arena, CVariable, splitting->owner, 1);
    member->name = arena_format(arena, "%s%s", member->name, name);
    member->owner = splitting->owner;
    member->byte_offset = offset;
    member->sizes = (CExprs){0};

    for (member->type = field->type; member->type->kind == TYPE_ARRAY; member->type = member->type->element)
        LIST_PUSH(arena, member->sizes, c_number(arena, member->type->count));
    if (!member->sizes.count) LIST_PUSH(arena, member->sizes, c_number(arena, 1));
    LIST_PUSH(arena, splitting->members, member);
    return member;
}

static const CExpr *as_member(void *context, const CExpr *expr) {
    Splitting *splitting = context;
    Arena *arena = splitting->arena;
    splitting->is_used_otherwise |= expr->variable == splitting->owner;

    uint32_t rank = 0;
    const CExpr *field = expr;
    for (; field->kind == C_INDEX; field = field->operands[0]) rank++;
    const CExpr *element = field;
    while (element->kind == C_FIELD) element = element->operands[0];

    bool is_whole_element = rank ? expr->type->kind != TYPE_ARRAY : expr->type->kind == TYPE_WORD;
    if (!is_whole_element || element->kind != C_ELEMENT || element->variable != splitting->owner ||
        !c_equal(c_offset(arena, element), c_number(arena, 0)))
        return NULL;

    const CExpr **subscripts = ARENA_ARRAY(arena, const CExpr *, MAX(rank, 1U));
    subscripts[0] = c_number(arena, 0);
    const CExpr *part = expr;
    for (uint32_t d = rank; d-- > 0; part = part->operands[0])
        subscripts[d] = c_convert(arena, C_INT, c_rewrite(arena, part->operands[1], as_member, splitting));
    return c_expr(arena, (CExpr){C_ELEMENT, expr->type, element->place, .variable = member_for(splitting, field)},
                  subscripts, MAX(rank, 1U));
}

const CFunction *c_split_structs(Arena *arena, const CFunction *function, uint32_t least_bytes) {
    CFunction split = *function;
    for (uint32_t i = 0; i < function->params.count; i++) {
        CVariable *pointer = function->params.items[i].variable;
        if (!pointer->is_in_memory || pointer->type->kind != TYPE_RECORD || pointer->type->bytes < least_bytes)
            continue;

        Splitting splitting = {arena, .owner = pointer};
        CBlock body = c_rewrite_block(arena, c_simplify(arena, split.body), as_member, &splitting);

        /* An object tests each member against those of the other structs for overlap. */
        uint32_t count = splitting.members.count;
        if (splitting.is_used_otherwise || count > MOST_MEMBERS || count * split.members.count > MOST_PAIRS) continue;

        split.body = body;
        split.members.capacity = split.members.count;
        for (uint32_t k = 0; k < splitting.members.count; k++)
            LIST_PUSH(arena, split.members, splitting.members.items[k]);
    }
    return split.members.count > function->members.count ? ARENA_COPY(arena, CFunction, &split, 1) : function;
}
