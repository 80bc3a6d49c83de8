/* Operations across a row or a warp: shuffles and votes, and shared memory between the two warps of a wide row. */
#include "backend/llvm/gpu/thread.h"

Ref warp_lane(GpuThread *t) { return ll_by(t->e, LLVMAnd, t->tid, GPU_WARP - 1); }

/* Threads pass each other 32 bits at a time, so a wide value takes two reads. */
static Ref read_halves(GpuThread *t, Ref (*read)(GpuThread *, Ref, Ref), Ref wide, Ref from) {
    Ref low = read(t, combine_words(t, OP_LOW, WORD_INT, wide, NULL), from);
    Ref high = read(t, combine_words(t, OP_HIGH, WORD_INT, wide, NULL), from);
    return combine_words(t, OP_JOIN, WORD_INT, low, high);
}

/* `width` cuts the warp into segments, and `from` counts within this thread's. */
static Ref shuffle(GpuThread *t, Ref members, uint32_t width, Ref word, Ref from) {
    Ref segments = ll_word(t->e, (GPU_WARP - width) << 8 | (GPU_WARP - 1));
    return ll_call(t->e, "llvm.nvvm.shfl.sync.idx.i32", ll_int(t->e, 32), REFS(members, word, from, segments));
}

static Ref ballot(GpuThread *t, Ref members, Ref truth) {
    return ll_call(t->e, "llvm.nvvm.vote.ballot.sync", ll_int(t->e, 32), REFS(members, truth));
}

Ref warp_read(GpuThread *t, Ref word, Ref from) {
    if (ll_bits(word) == 64) return read_halves(t, warp_read, word, from);
    return shuffle(t, ll_word(t->e, UINT32_MAX), GPU_WARP, word, from);
}

Ref warp_ballot(GpuThread *t, Ref truth) { return ballot(t, ll_word(t->e, UINT32_MAX), truth); }

Ref bits_set(GpuThread *t, Ref ballot) { return ll_resize(t->e, ll_intrinsic(t->e, "llvm.ctpop", REFS(ballot)), 32); }

Ref bits_below(GpuThread *t, Ref ballot, Ref lane) {
    Emitter *e = t->e;
    Ref bit = ll_binary(e, LLVMShl, ll_like(e, ballot, 1), ll_resize(e, lane, LLVMGetIntTypeWidth(LLVMTypeOf(ballot))));
    return bits_set(t, ll_binary(e, LLVMAnd, ballot, ll_by(e, LLVMSub, bit, 1)));
}

/* For a row that fits a warp: its first thread there. */
static Ref row_start(GpuThread *t) { return ll_by(t->e, LLVMAnd, t->tid, GPU_WARP - t->lanes); }

/* Likewise, a bit for each of its threads. */
static Ref row_members(GpuThread *t) {
    return ll_binary(t->e, LLVMShl, ll_word(t->e, UINT32_MAX >> (GPU_WARP - t->lanes)), row_start(t));
}

/* The member mask of a shuffle or a vote. If a warp's rows name different masks, the hardware runs them one after
 * the other, so all name the whole warp where they are known to arrive together. */
static Ref named_threads(GpuThread *t) { return t->warp_is_whole ? ll_word(t->e, UINT32_MAX) : row_members(t); }

/* Barrier 0 is the block's, and each row has one of the next. If a barrier's number were in a register, ptxas would
 * reserve all 16 for the block. So each is named by an instruction of its own, in assembly that LLVM cannot merge. */
static void row_barrier(GpuThread *t) {
    Emitter *e = t->e;
    const char *text = "{ .reg .pred mine;";
    for (uint32_t row = 0; row < t->threads / t->lanes; row++)
        text = arena_format(&e->arena, "%s setp.eq.u32 mine, $0, %u; @mine barrier.sync %u, %u;", text, row, row + 1,
                            t->lanes);

    Ref row = ll_by(e, LLVMUDiv, t->tid, t->lanes);
    assemble(e, arena_format(&e->arena, "%s }", text), "r,~{memory}", ll_void(e), REFS(row));
}

/* The second barrier keeps the next exchange from writing before this one has been read. */
static Ref exchange(GpuThread *t, Ref word, Ref lane) {
    Emitter *e = t->e;
    ll_store(e, word, ll_offset(e, t->exchange, t->tid));
    row_barrier(t);

    Ref from = ll_binary(e, LLVMOr, ll_by(e, LLVMAnd, t->tid, GPU_BLOCK - t->lanes), lane);
    Ref read = ll_load(e, ll_int(e, 32), ll_offset(e, t->exchange, from));
    row_barrier(t);
    return read;
}

Ref row_read(GpuThread *t, Ref word, Ref lane) {
    if (t->lanes == 1) return word;
    if (ll_bits(word) == 64) return read_halves(t, row_read, word, lane);

    lane = ll_by(t->e, LLVMAnd, lane, t->lanes - 1);
    return t->lanes > GPU_WARP ? exchange(t, word, lane) : shuffle(t, named_threads(t), t->lanes, word, lane);
}

static Ref read_partner(GpuThread *t, Ref word, uint32_t distance) {
    if (t->lanes > GPU_WARP && distance < GPU_WARP)
        return warp_read(t, word, ll_by(t->e, LLVMXor, warp_lane(t), distance));
    return row_read(t, word, ll_by(t->e, LLVMXor, t->cid, distance));
}

static Ref is_lower_partner(GpuThread *t, uint32_t distance) {
    return ll_equals(t->e, ll_by(t->e, LLVMAnd, t->cid, distance), 0);
}

Ref row_ballot(GpuThread *t, Ref truth) {
    Emitter *e = t->e;
    if (t->lanes == 1) return ll_resize(e, truth, 32);

    if (t->lanes <= GPU_WARP) {
        Ref votes = ballot(t, named_threads(t), truth);
        return ll_binary(e, LLVMLShr, ll_binary(e, LLVMAnd, votes, row_members(t)), row_start(t));
    }

    Ref mine = warp_ballot(t, truth);
    Ref other = read_partner(t, mine, GPU_WARP);
    Ref is_lower = is_lower_partner(t, GPU_WARP);
    Ref high = ll_by(e, LLVMShl, ll_wide(e, ll_select(e, is_lower, other, mine)), GPU_WARP);
    return ll_binary(e, LLVMOr, high, ll_wide(e, ll_select(e, is_lower, mine, other)));
}

/* A butterfly. Both partners put the lower lane first, so every lane gets the bits of the language's tree. */
static Ref reduce(GpuThread *t, Op op, WordType type, Ref word) {
    for (uint32_t distance = 1; distance < t->lanes; distance *= 2) {
        Ref other = read_partner(t, word, distance);
        Ref is_lower = word_type_is_floating(type) ? is_lower_partner(t, distance) : LLVMConstAllOnes(ll_int(t->e, 1));
        word =
            combine_words(t, op, type, ll_select(t->e, is_lower, word, other), ll_select(t->e, is_lower, other, word));
    }
    return word;
}

/* The same butterfly: the upper partner adds the lower one's half to what lies below it. */
static Ref scan(GpuThread *t, Ref word) {
    Ref below = ll_like(t->e, word, 0);
    for (uint32_t distance = 1; distance < t->lanes; distance *= 2) {
        Ref other = read_partner(t, word, distance);
        below = ll_select(t->e, is_lower_partner(t, distance), below, ll_binary(t->e, LLVMAdd, below, other));
        word = ll_binary(t->e, LLVMAdd, word, other);
    }
    return below;
}

bool row_lower(GpuThread *t, Value value) {
    Lowering *l = &t->lowering;
    const Instr *instr = ir_at(t->kernel, value);
    const Value *operands = instr->operands;
    Ref result = NULL;

    if (instr->kind == INSTR_COMM) {
        Ref word = value_word(l, operands[0]);
        result = row_read(t, word, value_word(l, operands[1]));
    } else if (instr->kind == INSTR_ANY) {
        result = LLVMBuildIsNotNull(t->e->builder, row_ballot(t, value_truth(l, operands[0])), "");
    } else if (instr->kind == INSTR_COUNT) {
        result = bits_set(t, row_ballot(t, value_truth(l, operands[0])));
    } else if (instr->kind == INSTR_REDUCE) {
        result = reduce(t, instr->op, instr->type, value_word(l, operands[0]));
    } else if (instr->kind == INSTR_SCAN) {
        result = scan(t, value_word(l, operands[0]));
    }

    if (result) define_word(t, value, result);
    return result;
}
