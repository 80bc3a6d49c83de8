/* Chooses for each nest which of its loops are kernels. It tries the loop as a kernel, as a loop on the host, in parts,
 * with an inner loop moved out, cut in two, peeled, and with copies; and keeps the cheapest. Once a function has had
 * its share of steps, only the first two are tried. */
#include "frontend/c/loops/loops.h"

enum { MOST_SEARCH_STEPS = 20000, DEEPEST_INTERCHANGE = 6, FEWEST_ROUNDS = 4 };

/* What is still worth trying on a loop. */
enum { TRY_HOST = 1, TRY_DISTRIBUTION = 2, TRY_INTERCHANGE = 4, TRY_SPLIT = 8, TRY_COPIES = 16, TRY_ALL = 31 };

typedef struct {
    CBlock code;
    double cost;
    bool exists;
} Choice;

typedef struct {
    CProver *prover;
    const CNest *around;
    CBlock before; /* the statements in front of the loop, in its block */
} Site;

static CBlock plan_block(Site site, CBlock block, uint32_t tries);

static Choice choice_of(Arena *arena, CBlock code) { return (Choice){code, c_cost(arena, code), true}; }

static void consider(Choice *best, Choice other) {
    if (other.exists && (!best->exists || other.cost < best->cost)) *best = other;
}

/* As a kernel */

/* A loop that is all of a kernel's round has its test moved out in front, so that what it touches is known to exist. */
static const CStmt *assumed_to_run(Arena *arena, const CStmt *loop, const CStmt *outermost, const CExpr **guard) {
    if (loop->kind != C_FOR || (loop != outermost && !(c_is_invariant(loop->start, c_just(&outermost)) &&
                                                       c_is_invariant(loop->end, c_just(&outermost)))))
        return loop;

    *guard = c_binary(arena, C_BOTH, *guard, c_has_rounds(arena, loop));
    CStmt running = *loop;
    running.runs = true;
    if (loop->body.count == 1)
        running.body = c_block_of(arena, assumed_to_run(arena, loop->body.items[0], outermost, guard));
    return c_stmt(arena, running);
}

/* Streams run upward. So a loop that counts down is turned round, if nothing depends on its order. */
static const CStmt *turned_upward(Site site, const CStmt *planned) {
    Arena *arena = site.prover->arena;
    const CKernelPlan *plan = planned->kernel;
    if (!plan || !plan->is_parallel || planned->step != -1) return planned;
    for (uint32_t i = 0; i < plan->scalars.count; i++) {
        CScalarRole role = plan->scalars.items[i].role;
        if (role != C_REDUCED && role != C_EXTREME && role != C_FLAGGED) return planned;
    }

    CRegion region = c_region(arena, c_block_of(arena, planned), site.around);
    FOR_EACH_ACCESS(a, region) {
        FOR_EACH_ACCESS(b, region) {
            if (b->is_write && c_may_follow_later(site.prover, &region, a, b)) return planned;
        }
    }

    CStmt upward = *planned;
    upward.start = c_plus(arena, planned->end, c_number(arena, 1));
    upward.end = c_plus(arena, planned->start, c_number(arena, 1));
    upward.step = 1;
    upward.kernel = NULL;
    const CStmt *turned = c_plan_kernel(site.prover, c_stmt(arena, upward), site.around, site.before);
    return turned->kernel && c_cost(arena, c_just(&turned)) < c_cost(arena, c_just(&planned)) ? turned : planned;
}

static Choice as_kernel(Site site, const CStmt *loop, Obstacle *why) {
    Arena *arena = site.prover->arena;
    const CExpr *guard = c_integer(arena, C_BOOL, true);
    const CStmt *running = assumed_to_run(arena, loop, loop, &guard);
    CBlock code = c_simplify(arena, c_keep_in_registers(site.prover, running, site.around, site.before));
    site.prover->steps++;

    CBlock planned = {0};
    for (uint32_t i = 0; i < code.count; i++) {
        const CStmt *stmt = code.items[i];
        if (c_is_loop(stmt)) {
            CBlock before = {0};
            c_add_all(arena, &before, site.before);
            c_add_all(arena, &before, planned);
            stmt = turned_upward(site, c_plan_kernel(site.prover, stmt, site.around, before));
            *why = stmt->why;
            if (!stmt->kernel) return (Choice){0};
        }
        LIST_PUSH(arena, planned, stmt);
    }

    CBlock guarded = {0};
    c_add_if(arena, &guarded, loop->place, guard, planned, (CBlock){0});
    return choice_of(arena, guarded);
}

/* In other ways */

static Choice on_host(Site site, const CStmt *loop, Obstacle why, bool could_be_kernel) {
    Arena *arena = site.prover->arena;
    CStmt host = *loop;
    host.body = plan_block((Site){site.prover, c_nest_in(arena, site.around, loop), {0}}, loop->body, TRY_ALL);
    host.why =
        why.reason || !could_be_kernel ? why : (Obstacle){"that is estimated to be quicker than a kernel", loop->place};
    return choice_of(arena, c_block_of(arena, c_stmt(arena, host)));
}

static Choice plan_loop(Site site, const CStmt *loop, uint32_t tries);

/* Neighbouring parts are joined again where one kernel is cheaper than two. */
static Choice distributed(Site site, const CStmt *loop) {
    Arena *arena = site.prover->arena;
    CDistribution distribution = c_distribute(site.prover, loop, site.around);
    if (distribution.groups.count < 2) return (Choice){0};

    CBlock code = {0};
    Choice last = {0};
    uint64_t last_group = 0;
    for (uint32_t i = 0; i < distribution.groups.count; i++) {
        uint64_t group = distribution.groups.items[i];
        Choice part =
            plan_loop(site, c_loop_of_group(arena, &distribution, group), TRY_ALL & ~(uint32_t)TRY_DISTRIBUTION);
        Choice joined = i ? plan_loop(site, c_loop_of_group(arena, &distribution, last_group | group), 0) : (Choice){0};

        if (joined.exists && joined.cost <= last.cost + part.cost) {
            last = joined;
            last_group |= group;
        } else {
            c_add_all(arena, &code, last.code);
            last = part;
            last_group = group;
        }
    }
    c_add_all(arena, &code, last.code);
    return choice_of(arena, code);
}

static Choice rearranged(Site site, CBlock code, uint32_t tries) {
    return code.count ? choice_of(site.prover->arena, plan_block(site, code, tries)) : (Choice){0};
}

/* With a stride of zero, `x[i * stride] *= 2` would depend on itself. So that case gets a loop of its own. */
static Choice for_nonzero_stride(Site site, const CStmt *loop) {
    Arena *arena = site.prover->arena;
    CStmt moving = *loop;
    CRegion region = c_region(arena, c_just(&loop), site.around);
    FOR_EACH_ACCESS(access, region) {
        const CExpr *stride = access->is_write ? c_stride(arena, loop, access->element) : NULL;
        if (stride && stride->kind != C_CONSTANT && !c_loads(stride) && !c_any_expr(stride, c_is_helper_call, NULL))
            moving.nonzero_stride = stride;
    }

    Obstacle why = {0};
    Choice usual = moving.nonzero_stride ? as_kernel(site, c_stmt(arena, moving), &why) : (Choice){0};
    if (!usual.exists || why.reason) return (Choice){0};

    CStmt test = {C_IF,
                  loop->place,
                  .value = c_binary(arena, C_NE, moving.nonzero_stride, c_number(arena, 0)),
                  .body = usual.code,
                  .otherwise = c_block_of(arena, loop),
                  .is_usual = true};
    return choice_of(arena, c_block_of(arena, c_stmt(arena, test)));
}

/* What a round hands on may be in memory, as `state->last` is, until it is kept in a register. */
static CBlock without_wrap_around(Site site, const CStmt *loop) {
    Arena *arena = site.prover->arena;
    const CExpr *guard = c_integer(arena, C_BOOL, true);
    const CStmt *running = assumed_to_run(arena, loop, loop, &guard);
    CBlock code = c_simplify(arena, c_keep_in_registers(site.prover, running, site.around, site.before));

    CBlock rewritten = {0};
    for (uint32_t i = 0; i < code.count; i++) {
        CBlock peeled = c_is_loop(code.items[i]) ? c_peel_wrap_around(site.prover, code.items[i], site.around)
                                                 : c_part(code, i, i + 1);
        if (!peeled.count) return peeled;
        c_add_all(arena, &rewritten, peeled);
    }

    CBlock guarded = {0};
    if (!c_any_expr_in(rewritten, c_is_speculative, NULL))
        c_add_if(arena, &guarded, loop->place, guard, rewritten, (CBlock){0});
    return guarded;
}

static Choice plan_loop(Site site, const CStmt *loop, uint32_t tries) {
    CProver *prover = site.prover;
    bool is_innermost = !c_has_loop(loop->body);
    int64_t rounds = 0;
    if (is_innermost && tries & TRY_HOST && loop->kind == C_FOR &&
        c_is_int_constant(c_rounds(prover->arena, loop), &rounds) && rounds < FEWEST_ROUNDS)
        return on_host(site, loop, (Obstacle){"it has too few rounds to pay for a call", loop->place}, true);

    Obstacle why = c_too_large(prover->arena, loop);
    if (why.reason) return on_host(site, loop, why, false);

    Choice best = as_kernel(site, loop, &why);
    if (best.exists && is_innermost && !why.reason) return best;

    /* The host runs an innermost loop only if no kernel can. */
    if (tries & TRY_HOST && !(best.exists && is_innermost)) consider(&best, on_host(site, loop, why, best.exists));
    if (prover->steps > MOST_SEARCH_STEPS) return best;

    if (tries & TRY_DISTRIBUTION) consider(&best, distributed(site, loop));
    for (uint32_t depth = 1; tries & TRY_INTERCHANGE && depth <= DEEPEST_INTERCHANGE; depth++)
        consider(&best, rearranged(site, c_interchange(prover, loop, site.around, depth), TRY_HOST));

    if (tries & TRY_SPLIT && is_innermost && why.reason && loop->kind == C_FOR) {
        consider(&best, rearranged(site, c_split_at_write(prover, loop, site.around), TRY_HOST));
        consider(&best, rearranged(site, without_wrap_around(site, loop), TRY_HOST));
        consider(&best, rearranged(site, c_with_record_kept(prover->arena, loop), TRY_HOST));
        consider(&best, for_nonzero_stride(site, loop));
    }

    if (tries & TRY_COPIES && !is_innermost) {
        consider(&best, rearranged(site, c_expand_scalars(prover->arena, loop), TRY_DISTRIBUTION | TRY_HOST));
        consider(&best, rearranged(site, c_transpose_reads(prover->arena, loop), TRY_HOST));
    }
    return best;
}

static CBlock plan_block(Site site, CBlock block, uint32_t tries) {
    Arena *arena = site.prover->arena;
    CBlock planned = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        Site here = {site.prover, site.around, i ? c_part(block, 0, i) : site.before};
        if (c_is_loop(&stmt)) {
            if (stmt.fits)
                c_add(arena, &planned, (CStmt){C_ASSERT, stmt.place, .value = stmt.fits, .message = C_TOO_MANY_ROUNDS});
            c_add_all(arena, &planned, plan_loop(here, block.items[i], tries).code);
            continue;
        }

        stmt.body = plan_block(here, stmt.body, tries);
        stmt.otherwise = plan_block(here, stmt.otherwise, tries);
        c_add(arena, &planned, stmt);
    }
    return planned;
}

CBlock c_plan(CProver *prover, CBlock body) { return plan_block((Site){prover, NULL, {0}}, body, TRY_ALL); }

CAnalysis c_analyze(CProver *prover, CBlock code) {
    CBlock simplified = c_simplify(prover->arena, c_count_loops(prover->arena, code));
    return (CAnalysis){simplified, c_cut_edges(prover, c_plan(prover, simplified), NULL)};
}
