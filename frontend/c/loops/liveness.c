/* Whether a variable's value will be read, and the two passes that ask: dead code, and private variables.
 *
 * Each question is answered by walking forward from where it is asked. An assignment to the variable itself is no
 * read of it, so a counter that only counts is dead.
 */
#include "frontend/c/loops/loops.h"

typedef enum { UNTOUCHED, READ, OVERWRITTEN } Fate;

/* What runs after a statement: the rest of its block, and then whatever follows the statement that holds the block. */
typedef struct Sequel {
    CBlock rest;
    const CStmt *holder; /* null for the outermost block */
    const struct Sequel *outer;
} Sequel;

/* `for (k = 0; k < len(a); k++) a[k] = ...;` */
static bool fills(const CStmt *loop, const CVariable *array) {
    int64_t start = 0;
    int64_t end = 0;
    if (loop->kind != C_FOR || array->type->kind != TYPE_ARRAY || loop->step != 1 || c_jumps_out(loop->body, C_BREAK) ||
        !c_is_int_constant(loop->start, &start) || !c_is_int_constant(loop->end, &end) || start ||
        end != array->type->count)
        return false;

    for (uint32_t i = 0; i < loop->body.count; i++) {
        const CStmt *stmt = loop->body.items[i];
        if (!c_block_mentions(c_just(&stmt), array)) continue;
        return stmt->kind == C_ASSIGN && stmt->target->kind == C_INDEX && c_is_use(stmt->target->operands[0], array) &&
               c_is_use(stmt->target->operands[1], loop->variable) && !c_mentions(stmt->value, array) &&
               !c_block_mentions(c_part(loop->body, i + 1, loop->body.count), array);
    }
    return false;
}

static Fate fate_in(CBlock block, const CVariable *variable, bool *may_break);

static Fate fate_at(const CStmt *stmt, const CVariable *variable, bool *may_break) {
    if (stmt->kind == C_BREAK) *may_break = true;
    if (stmt->kind == C_DECLARE && stmt->variable == variable) return OVERWRITTEN;
    if (stmt->kind == C_ASSIGN && c_root(stmt->target)->variable == variable)
        return stmt->target->kind == C_VARIABLE && !c_mentions(stmt->value, variable) ? OVERWRITTEN : UNTOUCHED;
    if (c_any_own_expr(stmt, c_is_mention, variable)) return READ;

    bool breaks_inside = false;
    if (c_is_loop(stmt) && fills(stmt, variable)) return OVERWRITTEN;
    if (c_is_loop(stmt)) return fate_in(stmt->body, variable, &breaks_inside) == READ ? READ : UNTOUCHED;

    Fate body = fate_in(stmt->body, variable, may_break);
    Fate otherwise = fate_in(stmt->otherwise, variable, may_break);
    return body == READ || otherwise == READ ? READ : body == otherwise ? body : UNTOUCHED;
}

/* The fate along the paths that do not break. */
static Fate fate_in(CBlock block, const CVariable *variable, bool *may_break) {
    for (uint32_t i = 0; i < block.count; i++) {
        Fate fate = fate_at(block.items[i], variable, may_break);
        if (fate != UNTOUCHED) return fate;
    }
    return UNTOUCHED;
}

typedef struct {
    Arena *arena;
    CBlock whole;
} Liveness;

static bool is_live(const Liveness *liveness, const Sequel *sequel, const CVariable *variable) {
    bool may_break = false;
    bool is_overwritten = false;
    for (; sequel; sequel = sequel->outer) {
        Fate fate = is_overwritten ? OVERWRITTEN : fate_in(sequel->rest, variable, &may_break);
        if (fate == READ) return true;
        is_overwritten = fate == OVERWRITTEN;
        if (is_overwritten && !may_break) return false;
        if (!sequel->holder || !c_is_loop(sequel->holder)) continue;

        /* It may go round again, or leave. */
        if (!is_overwritten && (c_any_own_expr(sequel->holder, c_is_mention, variable) ||
                                fate_in(sequel->holder->body, variable, &may_break) == READ))
            return true;
        if (c_declares(sequel->holder->body, variable)) return false;
        may_break = is_overwritten = false;
    }
    return !c_declares(liveness->whole, variable);
}

bool c_sets_afresh(CBlock block, const CVariable *variable) {
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (c_block_mentions(c_just(&stmt), variable))
            return stmt->kind == C_ASSIGN && c_is_use(stmt->target, variable) && !c_mentions(stmt->value, variable);
    }
    return false;
}

/* Dead code */

static CBlock without_dead(const Liveness *liveness, CBlock block, const CStmt *holder, const Sequel *outer) {
    /* From the end, so that what only dead code reads is dead too. */
    const CStmt **kept = ARENA_ARRAY(liveness->arena, const CStmt *, block.count + 1);
    Sequel sequel = {{kept + block.count, 0, 0}, holder, outer};

    for (uint32_t i = block.count; i-- > 0;) {
        CStmt stmt = *block.items[i];
        stmt.body = without_dead(liveness, stmt.body, block.items[i], &sequel);
        stmt.otherwise = without_dead(liveness, stmt.otherwise, block.items[i], &sequel);

        const CVariable *target = stmt.kind == C_ASSIGN ? c_root(stmt.target)->variable : NULL;
        if (target && !target->is_in_memory &&
            (c_equal(stmt.target, stmt.value) || !is_live(liveness, &sequel, target)))
            continue;
        if (stmt.kind == C_DECLARE && !c_block_mentions(sequel.rest, stmt.variable)) continue;
        if ((stmt.kind == C_IF || stmt.kind == C_FOR) && !stmt.body.count && !stmt.otherwise.count) continue;

        if (stmt.kind == C_IF && !stmt.body.count)
            stmt =
                (CStmt){C_IF, stmt.place, .value = c_unary(liveness->arena, C_NOT, stmt.value), .body = stmt.otherwise};
        *--sequel.rest.items = c_stmt(liveness->arena, stmt);
        sequel.rest.capacity = ++sequel.rest.count;
    }
    return sequel.rest;
}

CBlock c_without_dead_code(Arena *arena, CBlock block) {
    return without_dead(&(Liveness){arena, block}, block, NULL, NULL);
}

/* Private variables */

/* Gives a loop a variable of its own for each that it sets afresh in every round, and that nothing reads after it. */
static const CStmt *with_privates(const Liveness *liveness, const CStmt *loop, const Sequel *after) {
    Arena *arena = liveness->arena;
    CVariables variables = c_variables_in(arena, loop->body);
    CBlock declarations = {0};
    CBlock body = loop->body;

    for (uint32_t i = 0; i < variables.count; i++) {
        CVariable *shared = variables.items[i];
        if (shared->is_in_memory || !c_assigns(loop->body, shared) || c_declares(loop->body, shared)) continue;

        bool is_vouched = text_is_listed(loop->pragma.privates, shared->name) && !is_live(liveness, after, shared);
        if (!is_vouched && is_live(liveness, &(Sequel){.holder = loop, .outer = after}, shared)) continue;

        CVariable *own = ARENA_COPY(arena, CVariable, shared, 1);
        c_add_declare(arena, &declarations, shared->place, own, NULL);
        body = c_replace_in(arena, body, c_use(arena, shared), c_use(arena, own));
    }

    c_add_all(arena, &declarations, body);
    return c_with_body(arena, loop, declarations);
}

static CBlock privatized(const Liveness *liveness, CBlock block, const CStmt *holder, const Sequel *outer) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        Sequel after = {c_part(block, i + 1, block.count), holder, outer};
        const CStmt *old = c_is_loop(block.items[i]) ? with_privates(liveness, block.items[i], &after) : block.items[i];

        CStmt stmt = *old;
        stmt.body = privatized(liveness, old->body, old, &after);
        stmt.otherwise = privatized(liveness, old->otherwise, old, &after);
        c_add(liveness->arena, &rewritten, stmt);
    }
    return rewritten;
}

CBlock c_privatize(Arena *arena, CBlock block) { return privatized(&(Liveness){arena, block}, block, NULL, NULL); }
