/* Lists the reads and writes of memory in a piece of code, each with its loops and conditions. */
#include "frontend/c/loops/loops.h"

const CNest *c_nest_in(Arena *arena, const CNest *outer, const CStmt *loop) {
    CNest nest = {loop, outer, c_depth(outer) + 1};
    return ARENA_COPY(arena, CNest, &nest, 1);
}

/* Each function takes the access that it would add, but for the element. */
static CAccess under(Arena *arena, CAccess access, const CExpr *guard) {
    access.guards.capacity = access.guards.count;
    LIST_PUSH(arena, access.guards, guard);
    return access;
}

static void add_access(Arena *arena, CAccesses *accesses, CAccess access, const CExpr *element) {
    access.element = element;
    access.order = accesses->count;
    LIST_PUSH(arena, *accesses, access);
}

static bool is_conditional(const CExpr *expr) {
    return expr->kind == C_CHOICE || c_is_operation(expr, C_BOTH) || c_is_operation(expr, C_EITHER);
}

uint64_t c_spared_by(const CExpr *part) {
    enum { PARTS = 64 };
    uint64_t start = 0, bytes = part->type->bytes;
    for (; part->kind == C_FIELD || part->kind == C_INDEX; part = part->operands[0]) {
        const Type *whole = part->operands[0]->type;
        start = part->kind == C_FIELD ? start + whole->fields[part->bits].byte_offset : 0;
        bytes = part->kind == C_FIELD ? bytes : whole->bytes;
    }

    /* Parts are whole bytes, so that neighbouring fields of a small struct share none. */
    uint64_t part_bytes = (part->type->bytes + PARTS - 1) / PARTS;
    uint64_t first = start / part_bytes, last = (start + bytes - 1) / part_bytes;
    return ~(UINT64_MAX << first & UINT64_MAX >> (PARTS - 1 - last));
}

bool c_fields_differ(const CAccess *a, const CAccess *b) { return (a->spared | b->spared) == UINT64_MAX; }

static void add_reads(Arena *arena, CAccesses *accesses, CAccess access, const CExpr *expr) {
    bool is_part = expr && (expr->kind == C_FIELD || expr->kind == C_INDEX);
    for (uint32_t i = 0; expr && i < expr->count; i++) {
        CAccess inner = access;
        inner.spared = is_part && !i ? access.spared | c_spared_by(expr) : 0;
        if (i && is_conditional(expr)) {
            bool if_true = i == 1 && !c_is_operation(expr, C_EITHER);
            inner = under(arena, access, if_true ? expr->operands[0] : c_unary(arena, C_NOT, expr->operands[0]));
        }
        add_reads(arena, accesses, inner, expr->operands[i]);
    }
    if (expr && expr->kind == C_ELEMENT) add_access(arena, accesses, access, expr);
}

static void add_block(Arena *arena, CAccesses *accesses, CAccess access, CBlock block);

static void add_stmt(Arena *arena, CAccesses *accesses, CAccess access, const CStmt *stmt) {
    access.stmt = stmt;
    access.own_from = access.guards.count;
    if (c_is_loop(stmt)) access.nest = c_nest_in(arena, access.nest, stmt);
    add_reads(arena, accesses, access, stmt->value);

    if (stmt->kind == C_IF) {
        add_block(arena, accesses, under(arena, access, stmt->value), stmt->body);
        add_block(arena, accesses, under(arena, access, c_unary(arena, C_NOT, stmt->value)), stmt->otherwise);
    } else if (stmt->kind == C_ASSIGN) {
        for (uint32_t i = 0; i < stmt->target->count; i++)
            add_reads(arena, accesses, access, stmt->target->operands[i]);
        access.is_write = true;
        access.spared = stmt->spared | c_spared_by(stmt->target);
        if (c_root(stmt->target)->kind == C_ELEMENT) add_access(arena, accesses, access, c_root(stmt->target));
    } else {
        add_block(arena, accesses, access, stmt->body);
    }
}

static void add_block(Arena *arena, CAccesses *accesses, CAccess access, CBlock block) {
    for (uint32_t i = 0; i < block.count; i++) add_stmt(arena, accesses, access, block.items[i]);
}

CRegion c_region(Arena *arena, CBlock block, const CNest *around) {
    CRegion region = {block, around, {0}};
    for (uint32_t i = 0; i < block.count; i++)
        add_stmt(arena, &region.accesses, (CAccess){.nest = around, .top = i}, block.items[i]);
    return region;
}

static bool always_evaluates(const CExpr *expr, const CExpr *element) {
    if (!expr) return false;
    if (!expr->is_speculative && c_same_element(expr, element)) return true;
    if (expr->kind == C_CHOICE && always_evaluates(expr->operands[1], element) &&
        always_evaluates(expr->operands[2], element))
        return true;

    for (uint32_t i = 0; i < (is_conditional(expr) ? 1 : expr->count); i++)
        if (always_evaluates(expr->operands[i], element)) return true;
    return false;
}

bool c_always_touches(Arena *arena, CBlock block, const CExpr *element) {
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (always_evaluates(stmt->value, element) || always_evaluates(stmt->target, element)) return true;

        const CExpr *runs = stmt->kind == C_FOR ? c_has_rounds(arena, stmt) : NULL;
        bool enters = runs ? runs->kind == C_CONSTANT && runs->bits : c_always_touches(arena, stmt->otherwise, element);
        if (enters && c_always_touches(arena, stmt->body, element)) return true;
        if (i + 1 < block.count && c_jumps_out(c_just(&stmt), C_BREAK)) break;
    }
    return false;
}
