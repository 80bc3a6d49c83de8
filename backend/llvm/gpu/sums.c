/* Integer reductions and summed arrays. A thread keeps its own part, a block combines its threads' in shared memory,
 * and the blocks combine theirs in the frame. The operations commute, so the order changes no bit. */
#include "backend/llvm/gpu/grid.h"

/* A block may have 48 KiB without asking. What does not fit is combined straight into the frame. In a
 * joined kernel all fits. */
enum { SHARED_WORDS = 8192 };

static bool hardware_has(Op op, WordType type, LLVMAtomicRMWBinOp *atomic) {
    bool is_signed = word_type_is_signed(type);
    if (op == OP_MIN)
        *atomic = is_signed ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin;
    else if (op == OP_MAX)
        *atomic = is_signed ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax;
    else if (op == OP_AND || op == OP_OR)
        *atomic = op == OP_AND ? LLVMAtomicRMWBinOpAnd : LLVMAtomicRMWBinOpOr;
    else
        *atomic = op == OP_XOR ? LLVMAtomicRMWBinOpXor : LLVMAtomicRMWBinOpAdd;
    return op != OP_MUL && word_type_parts(type) == 1;
}

/* The word in memory is the total xor `flip`, which is 0 or the identity. A joined kernel's common frame starts as
 * zeros, which so stand for any identity. That turns each minimum and maximum into an unsigned maximum, and `and` into
 * `or`. */
static void combine_atomically(GpuThread *t, Op op, WordType type, Bits flip, Ref pointer, Ref word) {
    Emitter *e = t->e;
    LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;
    LLVMAtomicRMWBinOp atomic = LLVMAtomicRMWBinOpAdd;

    if (hardware_has(op, type, &atomic)) {
        if (flip) atomic = op == OP_AND ? LLVMAtomicRMWBinOpOr : LLVMAtomicRMWBinOpUMax;
        LLVMBuildAtomicRMW(e->builder, atomic, pointer, ll_by(e, LLVMXor, word, (int64_t)flip), relaxed, false);
        return;
    }

    /* A compare-and-swap loop does the rest. */
    LLVMBasicBlockRef before = ll_here(e);
    LLVMBasicBlockRef head = ll_block(e, "swap");
    LLVMBasicBlockRef after = ll_block(e, "swapped");
    LLVMBuildBr(e->builder, head);
    ll_move_to(e, head);

    Ref guess = ll_phi(e, ll_like(e, word, 0), before, NULL, NULL);
    Ref total = combine_words(t, op, type, ll_by(e, LLVMXor, guess, (int64_t)flip), word);
    Ref wanted = ll_by(e, LLVMXor, total, (int64_t)flip);
    Ref outcome = LLVMBuildAtomicCmpXchg(e->builder, pointer, guess, wanted, relaxed, relaxed, false);
    Ref found = LLVMBuildExtractValue(e->builder, outcome, 0, "");
    LLVMAddIncoming(guess, &found, &head, 1);
    LLVMBuildCondBr(e->builder, LLVMBuildExtractValue(e->builder, outcome, 1, ""), after, head);

    ll_move_to(e, after);
}

void sums_add(Grid *g, Ref truth, Ref pointer, Ref word) {
    Detour detour = ll_when(g->t.e, truth);
    combine_atomically(&g->t, OP_ADD, WORD_INT, 0, pointer, word);
    ll_rejoin(g->t.e, &detour);
}

/* How many different lanes a thread's items are. They take turns. */
static uint32_t lanes_of_thread(const Grid *g) {
    return g->plan->group > 1 ? g->plan->group : g->t.lanes > GPU_WARP ? MIN(g->plan->items, 2U) : 1;
}

Ref sums_variable(Grid *g, uint32_t phi, uint32_t item) {
    return g->sums[phi * g->plan->items + item % lanes_of_thread(g)];
}

static bool is_shared(Ref pointer) { return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer)) == SPACE_SHARED; }

static LLVMTypeRef total_type(const Grid *g, const Carry *carry) {
    return ll_int(g->t.e, 8 * word_type_bytes(carry->type));
}

static Ref identity_of(const Grid *g, const Carry *carry) {
    return LLVMConstInt(total_type(g, carry), carry->identity, false);
}

typedef enum {
    VISIT_CLEARS,  /* sets each total to the identity */
    VISIT_POSTS,   /* combines it with the other blocks', at `home` */
    VISIT_COLLECTS /* combines all the blocks' with it */
} TotalsVisit;

/* The block's threads share out some totals in shared memory. */
static void visit_totals(Grid *g, Ref shared, uint64_t count, const Carry *carry, size_t home, TotalsVisit visit) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;

    Ref turn = ll_repeat(e);
    Ref index = ll_binary(e, LLVMAdd, ll_by(e, LLVMMul, turn, GPU_BLOCK), ll_wide(e, t->tid));
    Detour detour = ll_when(e, ll_compare(e, LLVMIntULT, index, ll_size(e, count)));
    LLVMTypeRef type = total_type(g, carry);
    Ref total = ll_item(e, type, shared, index);
    Ref common = ll_item(e, type, grid_common(g, home), index);
    Bits flip = t->joined ? carry->identity : 0;

    if (visit == VISIT_CLEARS) {
        store_aligned(e, identity_of(g, carry), total);
    } else if (visit == VISIT_POSTS) {
        combine_atomically(t, carry->op, carry->type, flip, common, load_aligned(e, type, total));
    } else {
        Ref made = ll_by(e, LLVMXor, load_relaxed(e, type, common), (int64_t)flip);
        store_aligned(e, combine_words(t, carry->op, carry->type, load_aligned(e, type, total), made), total);
    }

    ll_rejoin(e, &detour);
    ll_until(e, turn, ll_size(e, (count + GPU_BLOCK - 1) / GPU_BLOCK));
}

static const Carry ADDING = {.kind = CARRY_REDUCTION, .op = OP_ADD, .type = WORD_INT};

static uint64_t words_of_array(const Grid *g, uint32_t array) {
    return (uint64_t)g->t.kernel->arrays.items[array].words * g->t.lanes;
}

static Ref block_part(Grid *g, uint64_t count, const Carry *carry, size_t home, uint64_t *room) {
    uint64_t words = count * type_word(carry->type)->words;
    if (words > *room) return ll_member(g->t.e, g->t.frame, home);

    uint64_t padded = (words + 3) / 4 * 4;
    Ref shared = thread_shared(&g->t, arena_format(&g->t.e->arena, "sums%zu", home), padded);
    *room -= padded;
    visit_totals(g, shared, count, carry, 0, VISIT_CLEARS);
    return shared;
}

/* A sum, product or xor starts from its identity. A minimum or the like may count the loop's first value twice, and
 * starting from that keeps it within the range that the passes have assumed. */
static Ref first_of_part(Grid *g, Value phi, const Carry *carry) {
    if (carry->op == OP_ADD || carry->op == OP_MUL || carry->op == OP_XOR) return identity_of(g, carry);
    return fetch_value(&g->t, ir_at(g->t.kernel, phi)->operands[PHI_FIRST], true);
}

void sums_start(Grid *g) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    const Block *phis = &g->region->phis;
    uint64_t room = SHARED_WORDS;
    g->sums = ARENA_ARRAY(&e->arena, Ref, (size_t)phis->count * g->plan->items);
    g->block_sums = ARENA_ARRAY(&e->arena, Ref, phis->count);

    for (uint32_t i = 0; i < phis->count; i++) {
        const Carry *carry = &g->plan->rounds->carries[i];
        if (carry->kind != CARRY_REDUCTION) continue;
        g->block_sums[i] = block_part(g, t->lanes, carry, t->plan->homes[phis->items[i]], &room);
        for (uint32_t k = 0; k < lanes_of_thread(g); k++) {
            t->cid = g->items[k].cid;
            g->sums[i * g->plan->items + k] = ll_local(e, total_type(g, carry));
            store_aligned(e, first_of_part(g, phis->items[i], carry), sums_variable(g, i, k));
        }
    }

    for (uint32_t a = 0; a < t->kernel->arrays.count; a++)
        if (g->plan->rounds->arrays[a] == SHARING_SUMMED)
            g->arrays[a] = block_part(g, words_of_array(g, a), &ADDING, t->plan->arrays[a], &room);

    thread_barrier(e);
}

void sums_finish(Grid *g) {
    GpuThread *t = &g->t;
    Emitter *e = t->e;
    const Block *phis = &g->region->phis;
    const Carry *carries = g->plan->rounds->carries;

    for (uint32_t i = 0; i < phis->count; i++) {
        for (uint32_t k = 0; g->block_sums[i] && k < lanes_of_thread(g); k++) {
            LLVMTypeRef type = total_type(g, &carries[i]);
            combine_atomically(t, carries[i].op, carries[i].type, 0,
                               ll_item(e, type, g->block_sums[i], g->items[k].cid),
                               load_aligned(e, type, sums_variable(g, i, k)));
        }
    }
    thread_barrier(e);

    for (uint32_t i = 0; i < phis->count; i++)
        if (g->block_sums[i] && is_shared(g->block_sums[i]))
            visit_totals(g, g->block_sums[i], t->lanes, &carries[i], t->plan->homes[phis->items[i]], VISIT_POSTS);
    for (uint32_t a = 0; a < t->kernel->arrays.count; a++)
        if (g->plan->rounds->arrays[a] == SHARING_SUMMED && is_shared(g->arrays[a]))
            visit_totals(g, g->arrays[a], words_of_array(g, a), &ADDING, t->plan->arrays[a], VISIT_POSTS);
}

static void collect(Grid *g, uint64_t count, const Carry *carry, size_t home) {
    visit_totals(g, ll_member(g->t.e, g->t.frame, home), count, carry, home, VISIT_COLLECTS);
}

void sums_collect(Grid *g) {
    const GpuPlan *plan = g->t.plan;
    const Block *phis = &g->region->phis;
    const Carry *carries = g->plan->rounds->carries;

    for (uint32_t i = 0; i < phis->count; i++)
        if (carries[i].kind == CARRY_REDUCTION) collect(g, g->t.lanes, &carries[i], plan->homes[phis->items[i]]);
    for (uint32_t a = 0; a < plan->kernel->arrays.count; a++)
        if (g->plan->rounds->arrays[a] == SHARING_SUMMED) collect(g, words_of_array(g, a), &ADDING, plan->arrays[a]);
}
