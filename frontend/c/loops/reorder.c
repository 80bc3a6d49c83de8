/* Loop distribution, interchange and splitting, each where the dependences allow it. Distribution is Allen and
 * Kennedy's: the statements that lie on a cycle of dependences stay together, and the rest part. */
#include "frontend/c/loops/loops.h"

enum { MOST_STATEMENTS = 64 };

/* Distribution */

/* Whether the statements in a loop count one by one. Any other statement goes with all that it holds. */
static bool is_open(const CStmt *stmt, const CStmt *outermost) {
    if (stmt->kind != C_FOR || c_jumps_out(stmt->body, C_BREAK)) return false;

    Arena arena = {0};
    CStmt bounds = {C_FOR, .start = stmt->start, .end = stmt->end, .fits = stmt->fits};
    const CStmt *head = &bounds;
    CVariables variables = c_variables_in(&arena, c_just(&head));
    bool has_own_bounds = false;
    for (uint32_t i = 0; i < variables.count; i++) has_own_bounds |= c_assigns(outermost->body, variables.items[i]);
    arena_free(&arena);
    return !has_own_bounds;
}

static void list_statements(Arena *arena, CDistribution *distribution, CBlock block) {
    for (uint32_t i = 0; i < block.count; i++) {
        if (is_open(block.items[i], distribution->loop))
            list_statements(arena, distribution, block.items[i]->body);
        else if (block.items[i]->kind != C_DECLARE)
            LIST_PUSH(arena, distribution->statements, block.items[i]);
    }
}

static uint32_t statement_of(const CDistribution *distribution, const CAccess *access) {
    uint32_t k = 0;
    while (!c_any_stmt(c_part(distribution->statements, k, k + 1), c_is_same_stmt, access->stmt)) k++;
    return k;
}

/* Statements that share a variable which the loop changes or declares must stay together. */
static void tie_by_variables(Arena *arena, const CDistribution *distribution, uint64_t *reaches) {
    CBlock statements = distribution->statements;
    CVariables variables = c_variables_in(arena, statements);

    for (uint32_t v = 0; v < variables.count; v++) {
        const CVariable *variable = variables.items[v];
        if (variable->is_in_memory ? !c_declares(distribution->loop->body, variable) : !c_assigns(statements, variable))
            continue;

        uint64_t users = 0;
        for (uint32_t k = 0; k < statements.count; k++)
            users |= (uint64_t)c_block_mentions(c_part(statements, k, k + 1), variable) << k;
        for (uint32_t k = 0; k < statements.count; k++) reaches[k] |= users >> k & 1 ? users : 0;
    }
}

static bool declares_array(const void *unused, const CStmt *stmt) {
    (void)unused;
    return stmt->kind == C_DECLARE && stmt->value;
}

CDistribution c_distribute(CProver *prover, const CStmt *loop, const CNest *around) {
    Arena *arena = prover->arena;
    CDistribution distribution = {.loop = loop};
    if (is_open(loop, loop) && !c_any_stmt(loop->body, declares_array, NULL))
        list_statements(arena, &distribution, loop->body);
    uint32_t count = distribution.statements.count;
    if (count < 2 || count > MOST_STATEMENTS) return distribution;

    uint64_t reaches[MOST_STATEMENTS] = {0};
    tie_by_variables(arena, &distribution, reaches);
    CRegion region = c_region(arena, c_block_of(arena, loop), around);
    FOR_EACH_ACCESS(a, region) {
        uint32_t from = statement_of(&distribution, a);
        FOR_EACH_ACCESS(b, region) {
            if (a->element->variable != b->element->variable || !(a->is_write || b->is_write)) continue;
            uint32_t to = statement_of(&distribution, b);
            if (to != from && !(reaches[from] >> to & 1) && c_may_follow(prover, &region, a, b))
                reaches[from] |= UINT64_C(1) << to;
        }
    }

    for (uint32_t through = 0; through < count; through++) {
        reaches[through] |= UINT64_C(1) << through;
        for (uint32_t k = 0; k < count; k++) reaches[k] |= reaches[k] >> through & 1 ? reaches[through] : 0;
    }

    /* The next group is that of the first statement which only its own cycle still reaches. */
    uint64_t placed = 0;
    for (uint32_t k = 0; k < count;) {
        uint64_t reached_by = 0;
        for (uint32_t other = 0; other < count; other++) reached_by |= (reaches[other] >> k & 1) << other;

        if (placed >> k & 1 || reached_by & ~placed & ~reaches[k]) {
            k++;
            continue;
        }
        LIST_PUSH(arena, distribution.groups, reached_by & reaches[k]);
        placed |= reached_by & reaches[k];
        k = 0;
    }
    return distribution;
}

static CBlock only_group(Arena *arena, const CDistribution *distribution, CBlock block, uint64_t group,
                         uint32_t *next) {
    CBlock kept = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        if (is_open(stmt, distribution->loop))
            LIST_PUSH(arena, kept, c_with_body(arena, stmt, only_group(arena, distribution, stmt->body, group, next)));
        else if (stmt->kind == C_DECLARE || group >> (*next)++ & 1)
            LIST_PUSH(arena, kept, stmt);
    }
    return kept;
}

const CStmt *c_loop_of_group(Arena *arena, const CDistribution *distribution, uint64_t group) {
    uint32_t next = 0;
    const CStmt *loop = distribution->loop;
    const CStmt *part = c_with_body(arena, loop, only_group(arena, distribution, loop->body, group, &next));
    CBlock live = c_without_dead_code(arena, c_just(&part));
    return live.count ? live.items[0] : part;
}

/* Interchange */

/* A dependence would be turned round if an outer loop carries it, and it goes back in the loop that moves. */
static bool may_move_out(CProver *prover, const CRegion *region, uint32_t depth) {
    CDirection *directions = ARENA_ARRAY(prover->arena, CDirection, depth + 1);
    directions[depth] = C_EARLIER_ROUND;

    for (uint32_t carrier = 0; carrier < depth; carrier++) {
        directions[carrier] = C_LATER_ROUND;
        FOR_EACH_ACCESS(a, *region) {
            FOR_EACH_ACCESS(b, *region) {
                if ((a->is_write || b->is_write) && c_may_meet(prover, region, a, b, directions, depth + 1))
                    return false;
            }
        }
        directions[carrier] = C_SAME_ROUND;
    }
    return true;
}

static const CStmt *without_level(Arena *arena, const CStmt *loop, uint32_t depth) {
    const CStmt *inner = loop->body.items[0];
    return c_with_body(arena, loop,
                       depth == 1 ? inner->body : c_block_of(arena, without_level(arena, inner, depth - 1)));
}

CBlock c_interchange(CProver *prover, const CStmt *loop, const CNest *around, uint32_t depth) {
    Arena *arena = prover->arena;
    const CStmt *moved = loop;
    for (uint32_t k = 0; k < depth && moved; k++)
        moved = moved->kind == C_FOR && moved->body.count == 1 ? moved->body.items[0] : NULL;
    if (!moved || moved->kind != C_FOR || c_jumps_out(moved->body, C_BREAK) ||
        c_changed_outside(arena, loop->body).count)
        return (CBlock){0};

    CBlock whole = c_block_of(arena, loop);
    CRegion region = c_region(arena, whole, around);
    if (!c_is_invariant(moved->start, whole) || !c_is_invariant(moved->end, whole) ||
        !c_is_invariant(moved->fits, whole) || !may_move_out(prover, &region, depth))
        return (CBlock){0};

    /* Its pragma spoke only of the rounds within one round of the others. And it must not start unless they do, since
     * its bounds may then be anything. */
    CStmt outer = *moved;
    outer.pragma = (CPragma){0};
    outer.nonzero_stride = NULL;
    CStmt inner = *without_level(arena, loop, depth);
    inner.runs = true;
    outer.body = c_block_of(arena, c_stmt(arena, inner));

    CBlock guarded = {0};
    c_add_if(arena, &guarded, loop->place, c_has_rounds(arena, loop), c_block_of(arena, c_stmt(arena, outer)),
             (CBlock){0});
    return guarded;
}

/* Splitting */

/* The value of the counter at which `write` reaches `read`, if one of its subscripts follows the counter. */
static const CExpr *meeting_point(Arena *arena, const CStmt *loop, const CExpr *write, const CExpr *read) {
    int64_t step = 0;

    for (uint32_t d = 0; d < write->count && write->count == read->count; d++) {
        if (c_mentions(read->operands[d], loop->variable)) continue;

        const CExpr *slope = c_slope(arena, write->operands[d], loop->variable);
        if (!slope || !c_is_int_constant(slope, &step) || step != 1) continue;

        const CExpr *point =
            c_plus(arena, c_minus(arena, read->operands[d], write->operands[d]), c_use(arena, loop->variable));
        if (c_is_invariant(point, c_just(&loop)) && !c_loads(point)) return point;
    }
    return NULL;
}

CBlock c_split_at_write(CProver *prover, const CStmt *loop, const CNest *around) {
    Arena *arena = prover->arena;
    CBlock halves = {0};
    if (loop->kind != C_FOR || loop->step != 1 || c_jumps_out(loop->body, C_BREAK)) return halves;

    CRegion region = c_region(arena, c_block_of(arena, loop), around);
    FOR_EACH_ACCESS(write, region) {
        FOR_EACH_ACCESS(read, region) {
            if (!write->is_write || read->is_write || write->element->variable != read->element->variable) continue;
            const CExpr *point = meeting_point(arena, loop, write->element, read->element);
            if (!point || !c_may_follow_later(prover, &region, write, read)) continue;

            CStmt first = *loop;
            first.runs = false;
            CStmt second = first;
            first.end = c_min(arena, loop->end, c_plus(arena, point, c_number(arena, 1)));
            second.start = c_max(arena, loop->start, c_plus(arena, point, c_number(arena, 1)));
            c_add(arena, &halves, first);
            c_add(arena, &halves, second);
            return halves;
        }
    }
    return halves;
}
