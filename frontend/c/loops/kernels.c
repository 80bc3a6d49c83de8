/* Whether one loop, as it stands, can be a kernel; whether its rounds can share the lanes; and how its writes leave. */
#include "frontend/c/loops/loops.h"
#include "frontend/c/print.h"

typedef struct {
    CProver *prover;
    const CStmt *loop;
    CRegion region;
    CBlock before;
    CKernelPlan *plan;
} Candidate;

const CExpr *c_stride(Arena *arena, const CStmt *loop, const CExpr *element) {
    const CExpr *offset = c_offset(arena, element);
    const CExpr *slope =
        loop->kind == C_FOR && c_is_invariant(offset, loop->body) ? c_slope(arena, offset, loop->variable) : NULL;
    return slope ? c_times(arena, slope, loop->step) : NULL;
}

/* Stores */

/* `x` in `a[e] += x`, with its sign turned for `-=`. Otherwise null. */
static const CExpr *addend_of(Arena *arena, const CStmt *stmt) {
    const Type *type = stmt->target->type;
    bool is_cut = stmt->value->kind == C_CONVERT && c_is_integer(type) && c_is_integer(stmt->value->operands[0]->type);
    const CExpr *sum = is_cut ? stmt->value->operands[0] : stmt->value;
    bool adds = c_is_operation(sum, C_ADD);
    if (!(adds || c_is_operation(sum, C_SUB)) || sum->type->bytes < type->bytes) return NULL;

    for (uint32_t k = 0; k <= adds; k++) {
        const CExpr *old =
            is_cut && sum->operands[k]->kind == C_CONVERT ? sum->operands[k]->operands[0] : sum->operands[k];
        const CExpr *other = sum->operands[!k];
        if (c_same_element(old, stmt->target))
            return c_convert(arena, type, adds ? other : c_unary(arena, C_NEGATE, other));
    }
    return NULL;
}

/* Whether the array is only added to, and two rounds may add to one element. */
static bool is_histogram(const Candidate *candidate, const CVariable *array) {
    int32_t unmatched_reads = 0;
    bool collides = false;
    FOR_EACH_ACCESS(access, candidate->region) {
        if (access->element->variable != array) continue;
        unmatched_reads += access->is_write ? -1 : 1;
        if (access->is_write &&
            (access->stmt->target->kind != C_ELEMENT || !addend_of(candidate->prover->arena, access->stmt)))
            return false;
    }

    FOR_EACH_ACCESS(a, candidate->region) {
        FOR_EACH_ACCESS(b, candidate->region) {
            if (!unmatched_reads && !collides && a->is_write && b->is_write && a->element->variable == array)
                collides = c_may_follow(candidate->prover, &candidate->region, a, b);
        }
    }
    return collides;
}

static bool is_only_write(const Candidate *candidate, const CAccess *write) {
    FOR_EACH_ACCESS(other, candidate->region) {
        if (other != write && other->is_write && other->element->variable == write->element->variable) return false;
    }
    return true;
}

static void find_append(const Candidate *candidate, const CAccess *write, CStore *store) {
    Arena *arena = candidate->prover->arena;
    for (uint32_t i = 0; i < candidate->plan->scalars.count; i++) {
        CScalar *scalar = &candidate->plan->scalars.items[i];
        if (scalar->role != C_APPENDING || !c_mentions(write->element, scalar->variable)) continue;

        /* The counter may be stepped before the write, or after it. */
        bool is_stepped = false;
        for (CBlock block = candidate->loop->body; block.count;) {
            uint32_t k = 0;
            while (!c_block_mentions(c_part(block, k, k + 1), scalar->variable)) k++;

            const CStmt *user = block.items[k];
            for (; user->kind != C_IF && block.items[k] != write->stmt; k++)
                is_stepped |= c_assigns(c_part(block, k, k + 1), scalar->variable);
            block = c_block_mentions(user->body, scalar->variable) ? user->body : user->otherwise;
        }

        store->kind = C_APPENDED;
        store->counter = scalar->variable;
        store->start = c_plus(arena, c_offset(arena, write->element), c_number(arena, is_stepped));
    }
}

/* Only a write that the loop's own body makes in every round is a stream with a fixed place for each record. */
static int32_t constant_stride(const Candidate *candidate, const CAccess *write) {
    const CExpr *stride = c_stride(candidate->prover->arena, candidate->loop, write->element);
    bool is_regular =
        !write->guards.count && write->nest->loop == candidate->loop && !c_jumps_out(candidate->loop->body, C_BREAK);
    return is_regular && stride && stride->kind == C_CONSTANT ? MAX((int32_t)stride->bits, 0) : 0;
}

/* All the writes of an array share one scatter, which keeps their order, unless each is a stream apart from the rest.
 */
static bool has_separate_streams(const Candidate *candidate, const CVariable *array) {
    FOR_EACH_ACCESS(a, candidate->region) {
        if (!a->is_write || a->element->variable != array) continue;
        if (!constant_stride(candidate, a)) return false;

        FOR_EACH_ACCESS(b, candidate->region) {
            if (b != a && b->is_write && c_may_follow(candidate->prover, &candidate->region, a, b)) return false;
        }
    }
    return true;
}

/* Only an input that is read level with the write may have what it overwrites. */
static bool can_write_in_place(const Candidate *candidate, const CAccess *write) {
    FOR_EACH_ACCESS(read, candidate->region) {
        bool is_level = c_same_element(read->element, write->element);
        if (!read->is_write && !is_level && c_may_follow(candidate->prover, &candidate->region, read, write))
            return false;
    }
    return true;
}

/* What all the writes of an array have in common: they are added, or strided, or else scattered unless they append. */
static CStoreKind kind_of_writes(const Candidate *candidate, const CVariable *array) {
    for (uint32_t i = 0; i < candidate->plan->stores.count; i++)
        if (c_root(candidate->plan->stores.items[i].stmt->target)->variable == array)
            return candidate->plan->stores.items[i].kind;

    return is_histogram(candidate, array)           ? C_SCATTER_ADDED
           : has_separate_streams(candidate, array) ? C_STRIDED
                                                    : C_SCATTERED;
}

static void classify_stores(const Candidate *candidate) {
    Arena *arena = candidate->prover->arena;
    FOR_EACH_ACCESS(write, candidate->region) {
        if (!write->is_write) continue;

        CStore store = {write->stmt, kind_of_writes(candidate, write->element->variable),
                        .stride = constant_stride(candidate, write)};
        if (store.kind == C_SCATTER_ADDED) {
            store.addend = addend_of(arena, write->stmt);
        } else if (store.kind == C_STRIDED) {
            store.is_in_place = can_write_in_place(candidate, write);
        } else if (is_only_write(candidate, write)) {
            find_append(candidate, write, &store);
        }
        LIST_PUSH(arena, candidate->plan->stores, store);

        for (uint32_t i = 0; i < candidate->plan->scalars.count && store.kind != C_APPENDED; i++) {
            CScalar *scalar = &candidate->plan->scalars.items[i];
            if (scalar->role == C_APPENDING && c_mentions(write->element, scalar->variable)) scalar->role = C_CARRIED;
        }
    }
}

static const CStore *store_of(const Candidate *candidate, const CAccess *write) {
    const CStore *store = candidate->plan->stores.items;
    while (store->stmt != write->stmt) store++;
    return store;
}

/* Dependences */

/* In `if (c) x[n++] = x[i]`, the writes never catch up with the reads if they start no further on. */
static bool stays_behind(const Candidate *candidate, const CStore *store, const CAccess *write, const CAccess *read) {
    Arena *arena = candidate->prover->arena;
    const CStmt *loop = candidate->loop;
    const CExpr *first = store->kind == C_APPENDED ? c_known_value(arena, candidate->before, store->counter) : NULL;
    const CExpr *stride = c_stride(arena, loop, read->element);
    if (!first || !stride || stride->kind != C_CONSTANT || (int64_t)stride->bits < 1) return false;

    int32_t lead = 0;
    const CExpr *first_read =
        c_replace(arena, c_offset(arena, read->element), c_use(arena, loop->variable), loop->start);
    const CExpr *first_write = c_replace(arena, store->start, c_use(arena, store->counter), first);
    return c_polynomial_is_constant(c_difference(arena, first_read, first_write), &lead) &&
           lead >= (read->order > write->order);
}

static Obstacle find_flow(const Candidate *candidate) {
    Arena *arena = candidate->prover->arena;
    FOR_EACH_ACCESS(write, candidate->region) {
        if (!write->is_write) continue;
        const CStore *store = store_of(candidate, write);
        if (write->stmt->target->kind != C_ELEMENT)
            return (Obstacle){arena_format(arena,
                                           "part of `%s` is written, and another access may reach the same struct",
                                           c_describe(arena, write->element)),
                              write->element->place};

        FOR_EACH_ACCESS(read, candidate->region) {
            if (read->is_write || read->element->variable != write->element->variable ||
                store->kind == C_SCATTER_ADDED || c_fields_differ(write, read) ||
                stays_behind(candidate, store, write, read) ||
                !c_may_follow(candidate->prover, &candidate->region, write, read))
                continue;
            return (Obstacle){arena_format(arena, "`%s` may read what `%s` has written",
                                           c_describe(arena, read->element), c_describe(arena, write->element)),
                              read->element->place};
        }
    }
    return (Obstacle){0};
}

/* The lanes of one statement write in order. Those of two statements, or of an inner loop, take turns. */
static Obstacle find_race(const Candidate *candidate) {
    Arena *arena = candidate->prover->arena;
    FOR_EACH_ACCESS(a, candidate->region) {
        FOR_EACH_ACCESS(b, candidate->region) {
            if (!a->is_write || !b->is_write || (a == b && a->nest->loop == candidate->loop)) continue;
            if (store_of(candidate, a)->kind == C_SCATTER_ADDED && c_is_integer(a->element->type)) continue;
            if (c_may_follow_later(candidate->prover, &candidate->region, a, b))
                return (Obstacle){arena_format(arena, "`%s` may write again what an earlier round wrote to `%s`",
                                               c_describe(arena, b->element), c_describe(arena, a->element)),
                                  b->element->place};
        }
    }
    return (Obstacle){0};
}

static Obstacle find_carried(const Candidate *candidate) {
    Arena *arena = candidate->prover->arena;
    if (candidate->loop->kind != C_FOR)
        return (Obstacle){"the number of its rounds is not known when it starts", candidate->loop->place};
    if (c_jumps_out(candidate->loop->body, C_BREAK))
        return (Obstacle){"a round may leave it early", candidate->loop->place};

    for (uint32_t i = 0; i < candidate->plan->scalars.count; i++) {
        const CScalar *scalar = &candidate->plan->scalars.items[i];
        if (scalar->role != C_CARRIED) continue;

        const char *name = c_describe(arena, c_use(arena, scalar->variable));
        const char *advice =
            scalar->lacks_pragma ? "; a `reduction` clause of `#pragma omp simd` would let it be reordered" : "";
        return (Obstacle){arena_format(arena, "`%s` is carried from one round to the next%s", name, advice),
                          scalar->place};
    }
    return find_race(candidate);
}

/* Lanes go through the body in step. So a write comes after an earlier round's read if it stands after it, and they
 * share no inner loop. A kernel of one lane may also run several rounds at once. */
static void judge_direct_store(const Candidate *candidate, const CAccess *write, CStore *store) {
    store->may_be_direct = store->is_in_place || (candidate->plan->is_parallel && store->kind != C_APPENDED);
    if (store->is_in_place || !store->may_be_direct) return;

    store->takes_turns = store->kind == C_SCATTER_ADDED;
    FOR_EACH_ACCESS(other, candidate->region) {
        if (store->kind == C_SCATTER_ADDED ||
            (other->is_write ? store->kind == C_STRIDED : c_fields_differ(write, other)) ||
            !c_may_follow_later(candidate->prover, &candidate->region, other, write))
            continue;

        bool share_no_loop = other->nest->loop == candidate->loop || write->nest->loop == candidate->loop;
        store->takes_turns = true;
        store->may_be_direct &= other->is_write || (other->order < write->order && share_no_loop);
    }
}

static bool note_array(const void *found, const CStmt *stmt) {
    *(const CStmt **)found = stmt;
    return stmt->kind == C_DECLARE && stmt->value;
}

Obstacle c_too_large(Arena *arena, const CStmt *loop) {
    enum { MOST_ACCESSES = 2048, MOST_WRITES = 256 };
    CRegion region = c_region(arena, c_just(&loop), NULL);
    uint32_t writes = 0;
    FOR_EACH_ACCESS(access, region) writes += access->is_write;
    if (region.accesses.count <= MOST_ACCESSES && writes <= MOST_WRITES) return (Obstacle){0};

    return (Obstacle){arena_format(arena, "it passes the limit of %d accesses to arrays, and %d writes; split it",
                                   MOST_ACCESSES, MOST_WRITES),
                      loop->place};
}

const CStmt *c_plan_kernel(CProver *prover, const CStmt *loop, const CNest *around, CBlock before) {
    Arena *arena = prover->arena;
    CStmt planned = *loop;
    const CStmt *declaration = NULL;
    if (c_any_stmt(loop->body, note_array, (const void *)&declaration)) {
        planned.why = (Obstacle){arena_format(arena, "each round has an array `%s` that is too large for a lane",
                                              declaration->variable->name),
                                 declaration->place};
        return c_stmt(arena, planned);
    }

    Candidate candidate = {prover, loop, c_region(arena, c_block_of(arena, loop), around), before,
                           ARENA_NEW(arena, CKernelPlan)};
    c_classify_scalars(arena, loop, candidate.plan);
    classify_stores(&candidate);
    planned.why = find_flow(&candidate);
    if (planned.why.reason) return c_stmt(arena, planned);

    planned.why = find_carried(&candidate);
    planned.kernel = candidate.plan;
    candidate.plan->is_parallel = !planned.why.reason;

    CStore *store = candidate.plan->stores.items;
    FOR_EACH_ACCESS(write, candidate.region) {
        if (write->is_write) judge_direct_store(&candidate, write, store++);
    }

    /* One lane carries every variable alike. */
    for (uint32_t i = 0; i < candidate.plan->scalars.count && planned.why.reason; i++)
        candidate.plan->scalars.items[i].role = C_CARRIED;
    return c_stmt(arena, planned);
}
