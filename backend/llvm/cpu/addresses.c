/* `fetch` and `poke`: loads and stores in the caller's own memory, which touch no byte that an active lane does not
 * name.
 *
 * Where the lanes' addresses are evenly spaced and close together, that is a vector move under a mask. Otherwise the
 * lanes take turns, from the lowest.
 */
#include <assert.h>
#include <stdlib.h>

#include "backend/llvm/cpu/frame.h"

enum { DEEPEST_INDEX = 12, WIDEST_SPACING = 4 };

/* Spacing */

/* How an index rises from one lane of a row to the next, and from one of the rows that run at once to the next. */
typedef struct {
    bool is_known;
    Word by_lane, by_row;
    Value scale; /* a scalar that multiplies both; or NO_VALUE */
} IndexSlope;

static IndexSlope slope_of(const Frame *frame, Value value, uint32_t depth);

static IndexSlope slope_plus(IndexSlope a, Word factor, IndexSlope b) {
    bool is_flat = !a.by_lane && !a.by_row;
    bool are_alike = is_flat || a.scale == b.scale || (!b.by_lane && !b.by_row);
    return (IndexSlope){a.is_known && b.is_known && are_alike, a.by_lane + factor * b.by_lane,
                        a.by_row + factor * b.by_row, is_flat ? b.scale : a.scale};
}

/* A counter keeps the slope that it starts with. That of a main loop is also a step further on in each row. */
static IndexSlope slope_of_counter(const Frame *frame, Value phi, uint32_t depth) {
    const Function *kernel = frame->lowering.function;
    const Instr *sum = match_op(kernel, operand_of(kernel, phi, PHI_NEXT), OP_ADD);
    if (!sum || !is_whole(sum->type) || (sum->operands[0] != phi && sum->operands[1] != phi)) return (IndexSlope){0};

    Value step = sum->operands[sum->operands[0] == phi];
    IndexSlope slope = slope_of(frame, operand_of(kernel, phi, PHI_FIRST), depth);
    bool is_main = frame->main_loop && block_contains(frame->main_loop->phis, phi);
    slope.is_known &=
        is_main ? !slope.scale && ir_constant(kernel, step, &slope.by_row) : value_is_scalar(&frame->lowering, step);
    return slope;
}

static IndexSlope slope_of(const Frame *frame, Value value, uint32_t depth) {
    const Function *kernel = frame->lowering.function;
    const Instr *instr = ir_at(kernel, value);
    const IndexSlope flat = {.is_known = true};
    if (value_is_scalar(&frame->lowering, value)) return flat;
    if (instr->kind == INSTR_CID) return (IndexSlope){true, .by_lane = 1};
    if (!depth--) return (IndexSlope){0};

    if (instr->kind == INSTR_EXIT) return slope_of(frame, instr->operands[0], depth);
    if (instr->kind == INSTR_PHI) return slope_of_counter(frame, value, depth);
    if (instr->kind != INSTR_ARITH || !is_whole(instr->type) || instr->is_wide) return (IndexSlope){0};

    Op op = instr->op;
    IndexSlope first = slope_of(frame, instr->operands[0], depth);
    if (op == OP_NEG) return slope_plus(flat, UINT32_MAX, first);
    if (op == OP_ADD || op == OP_SUB)
        return slope_plus(first, op == OP_ADD ? 1 : UINT32_MAX, slope_of(frame, instr->operands[1], depth));

    Word constant = 0;
    if ((op == OP_MUL || op == OP_SHL) && ir_constant(kernel, instr->operands[1], &constant))
        return slope_plus(flat, op == OP_MUL ? constant : 1U << constant % 32, first);
    if (op != OP_MUL) return (IndexSlope){0};

    /* An argument can be had anywhere, unlike a value that the loop does not use itself. */
    uint32_t k = is_kind(kernel, instr->operands[1], INSTR_ARGUMENT);
    IndexSlope scaled = k ? first : slope_of(frame, instr->operands[1], depth);
    scaled.is_known &= !scaled.scale && is_kind(kernel, instr->operands[k], INSTR_ARGUMENT);
    scaled.scale = instr->operands[k];
    return scaled;
}

/* One `fetch` or `poke`. */
typedef struct {
    Frame *frame;
    const Instr *instr;
    uint32_t bytes; /* of the scalar */
    Ref array;      /* with the offset added, if all lanes have the same */
    Row mask, index, offset;
    bool has_all_lanes;
    IndexSlope slope; /* known only if all lanes of the width are evenly spaced */
    int32_t spacing;  /* from one lane's scalar to the next, in scalars; 0 unless that is known and small */
} Access;

static int32_t spacing_of(const Access *access) {
    const Frame *frame = access->frame;
    IndexSlope slope = access->slope;
    int64_t bytes = (int64_t)(int32_t)slope.by_lane * access->instr->distance;
    if (!slope.is_known || slope.scale || bytes % access->bytes) return 0;

    /* Only AVX-512 spreads lanes out cheaply. */
    int64_t spacing = bytes / access->bytes;
    return MAX(spacing, -spacing) <= (frame->e->isa == ISA_AVX512 ? WIDEST_SPACING : 1) ? (int32_t)spacing : 0;
}

static Access access_of(Frame *frame, const Instr *instr) {
    Lowering *l = &frame->lowering;
    Emitter *e = frame->e;
    Access access = {frame,
                     instr,
                     word_type_bytes(instr->type),
                     LLVMBuildIntToPtr(e->builder, value_word(l, instr->operands[AT_ARRAY]), ll_pointer(e), ""),
                     .mask = row_truths(l, value_row(l, instr->operands[AT_MASK])),
                     .index = row_words(l, value_row(l, instr->operands[AT_INDEX])),
                     .has_all_lanes = ir_is_constant(l->function, instr->operands[AT_MASK], 1)};

    if (value_is_scalar(l, instr->operands[AT_OFFSET]))
        access.array = ll_member_at(e, access.array, value_word(l, instr->operands[AT_OFFSET]), 1);
    else
        access.offset = row_words(l, value_row(l, instr->operands[AT_OFFSET]));

    access.slope = slope_of(frame, instr->operands[AT_INDEX], DEEPEST_INDEX);
    bool rows_follow = l->width == frame->lanes || access.slope.by_row == access.slope.by_lane * frame->lanes;
    access.slope.is_known &= rows_follow && !access.offset.count;
    access.spacing = spacing_of(&access);
    return access;
}

/* Scalars */

static LLVMTypeRef scalar_type(const Access *access) { return ll_int(access->frame->e, 8 * access->bytes); }

static Ref address_of(const Access *access, Ref index, Ref offset) {
    Emitter *e = access->frame->e;
    Ref record = ll_member_at(e, access->array, index, access->instr->distance);
    return offset ? ll_member_at(e, record, offset, 1) : record;
}

static void poke_scalar(const Access *access, Ref bits, Ref address) {
    Emitter *e = access->frame->e;
    if (access->instr->op == OP_ADD) {
        Ref old = ll_load_unaligned(e, scalar_type(access), address);
        bits = word_type_is_floating(access->instr->type)
                   ? ll_binary(e, LLVMFAdd, ll_as_float(e, old), ll_as_float(e, bits))
                   : ll_binary(e, LLVMAdd, old, bits);
    }
    ll_store_unaligned(e, bits, address);
}

/* A lane at a time. In these `scalars` is what a `poke` stores, or else receives what a `fetch` loads. */

/* Of the lanes of vector `p`. Stepping through them is quicker than taking each index out of the vector. */
static Ref *lane_addresses(const Access *access, uint32_t p) {
    Lowering *l = &access->frame->lowering;
    Emitter *e = l->e;
    Ref indices = access->index.vectors[p];
    if (!access->slope.is_known) return gather_addresses(e, access->array, indices, access->instr->distance);

    Ref step = access->slope.scale ? value_word(l, access->slope.scale) : ll_word(e, 1);
    step = ll_by(e, LLVMMul, step, (int32_t)access->slope.by_lane);
    Ref *addresses = ARENA_ARRAY(&e->arena, Ref, l->vector_lanes);
    addresses[0] = address_of(access, ll_lane(e, ll_as_int(e, indices), 0), NULL);
    for (uint32_t lane = 1; lane < l->vector_lanes; lane++)
        addresses[lane] = ll_member_at(e, addresses[lane - 1], step, access->instr->distance);
    return addresses;
}

static void move_each_lane(const Access *access, Row scalars) {
    Emitter *e = access->frame->e;
    uint32_t lanes = access->frame->lowering.vector_lanes;
    for (uint32_t p = 0; p < scalars.count; p++) {
        Ref *addresses = lane_addresses(access, p);
        for (uint32_t lane = 0; access->offset.count && lane < lanes; lane++)
            addresses[lane] = ll_member_at(e, addresses[lane], ll_lane(e, access->offset.vectors[p], lane), 1);

        if (access->instr->kind == INSTR_FETCH)
            scalars.vectors[p] = gather_scalars(e, addresses, lanes, 0, 8 * access->bytes);
        for (uint32_t lane = 0; access->instr->kind == INSTR_POKE && lane < lanes; lane++)
            poke_scalar(access, ll_lane(e, scalars.vectors[p], lane), addresses[lane]);
    }
}

/* A bit for each active lane of the whole width. */
static Ref active_lanes(const Access *access) {
    Emitter *e = access->frame->e;
    assert(access->frame->lowering.width <= 64);
    Ref bits = ll_size(e, 0);
    for (uint32_t p = 0; p < access->mask.count; p++) {
        Ref own = ll_resize(e, vector_bits(e, access->mask.vectors[p]), 64);
        bits = ll_binary(e, LLVMOr, bits, ll_by(e, LLVMShl, own, (int64_t)p * access->frame->lowering.vector_lanes));
    }
    return bits;
}

/* Puts a row in one of the frame's three places for that, and gives the place. */
static Ref set_aside(const Access *access, Row row, uint32_t place) {
    Frame *frame = access->frame;
    Emitter *e = frame->e;
    size_t row_bytes = frame->lowering.width * sizeof(Bits);
    if (!frame->lanes_aside) frame->lanes_aside = ll_local_bytes(e, 3 * row_bytes);

    Ref memory = ll_member(e, frame->lanes_aside, place * row_bytes);
    for (uint32_t p = 0; p < row.count; p++)
        ll_store_unaligned(
            e, row.vectors[p],
            ll_member(e, memory, (size_t)p * frame->lowering.vector_lanes * ll_bits(row.vectors[p]) / 8));
    return memory;
}

static Ref word_aside(Emitter *e, Ref words, Ref lane) { return ll_load(e, ll_int(e, 32), ll_offset(e, words, lane)); }

/* A loop over the set bits has one branch to guess wrongly, where a test of each lane would have many. */
static void move_active_lanes(const Access *access, Row scalars) {
    Emitter *e = access->frame->e;
    bool loads = access->instr->kind == INSTR_FETCH;
    Ref active = active_lanes(access);
    Ref indices = set_aside(access, access->index, 0);
    Ref offsets = set_aside(access, access->offset, 1);
    Ref values = set_aside(access, scalars, 2);

    LLVMBasicBlockRef before = ll_here(e);
    LLVMBasicBlockRef turn = ll_block(e, "lane");
    LLVMBasicBlockRef after = ll_block(e, "lanes_done");
    LLVMBuildCondBr(e->builder, LLVMBuildIsNotNull(e->builder, active, ""), turn, after);

    ll_move_to(e, turn);
    Ref left = ll_phi(e, active, before, NULL, NULL);
    Ref lane = ll_intrinsic(e, "llvm.cttz", REFS(left, LLVMConstAllOnes(ll_int(e, 1))));
    Ref address =
        address_of(access, word_aside(e, indices, lane), access->offset.count ? word_aside(e, offsets, lane) : NULL);
    Ref value = ll_member_at(e, values, lane, access->bytes);
    if (loads)
        ll_store_unaligned(e, ll_load_unaligned(e, scalar_type(access), address), value);
    else
        poke_scalar(access, ll_load_unaligned(e, scalar_type(access), value), address);

    Ref fewer = ll_binary(e, LLVMAnd, left, ll_by(e, LLVMSub, left, 1));
    LLVMAddIncoming(left, &fewer, &turn, 1);
    LLVMBuildCondBr(e->builder, LLVMBuildIsNotNull(e->builder, fewer, ""), turn, after);

    ll_move_to(e, after);
    size_t vector_bytes = (size_t)access->frame->lowering.vector_lanes * access->bytes;
    for (uint32_t p = 0; loads && p < scalars.count; p++)
        scalars.vectors[p] =
            ll_load_unaligned(e, LLVMTypeOf(scalars.vectors[p]), ll_member(e, values, p * vector_bytes));
}

/* Whole vectors */

static bool has_masked_moves(const Access *access) {
    Isa isa = access->frame->e->isa;
    return isa == ISA_AVX512 || (isa == ISA_AVX2 && access->bytes >= sizeof(Word));
}

/* The vector as it lies in memory, from the lowest address, with zeros in the gaps. */
static Ref spread(const Access *access, Ref vector) {
    Emitter *e = access->frame->e;
    uint32_t lanes = ll_lanes(vector);
    uint32_t spacing = (uint32_t)abs(access->spacing);
    uint32_t *from = ARENA_ARRAY(&e->arena, uint32_t, (size_t)lanes *spacing);
    for (uint32_t i = 0; i < lanes * spacing; i++)
        from[i] = i % spacing ? lanes : access->spacing > 0 ? i / spacing : lanes - 1 - i / spacing;
    return ll_shuffle(e, vector, LLVMConstNull(LLVMTypeOf(vector)), from, lanes * spacing);
}

/* The reverse of `spread`. */
static Ref collected(const Access *access, Ref stretch) {
    Emitter *e = access->frame->e;
    uint32_t lanes = access->frame->lowering.vector_lanes;
    uint32_t *from = ARENA_ARRAY(&e->arena, uint32_t, lanes);
    for (uint32_t i = 0; i < lanes; i++)
        from[i] = (access->spacing > 0 ? i : lanes - 1 - i) * (uint32_t)abs(access->spacing);
    return ll_shuffle(e, stretch, NULL, from, lanes);
}

/* LLVM makes a plain move of one whose mask is all ones. */
static void move_vectors(const Access *access, Row scalars) {
    Emitter *e = access->frame->e;
    int64_t lanes = access->frame->lowering.vector_lanes;
    Ref first = address_of(access, ll_lane(e, ll_as_int(e, access->index.vectors[0]), 0), NULL);

    for (uint32_t p = 0; p < scalars.count; p++) {
        int64_t lowest_lane = p * lanes + (access->spacing < 0 ? lanes - 1 : 0);
        Ref start = ll_member_at(e, first, ll_size(e, (uint64_t)(lowest_lane * access->spacing)), access->bytes);
        Ref stretch = spread(access, scalars.vectors[p]);
        Ref truths = spread(access, access->mask.vectors[p]);
        const char *shape = arena_format(&e->arena, "v%ui%u.p0", ll_lanes(stretch), 8 * access->bytes);

        if (access->instr->kind == INSTR_POKE)
            ll_call(e, arena_format(&e->arena, "llvm.masked.store.%s", shape), ll_void(e),
                    REFS(stretch, start, ll_word(e, 1), truths));
        else
            scalars.vectors[p] =
                collected(access, ll_call(e, arena_format(&e->arena, "llvm.masked.load.%s", shape), LLVMTypeOf(stretch),
                                          REFS(start, ll_word(e, 1), truths, stretch)));
    }
}

/* For a CPU that has no masked moves. */
static void move_vectors_if_all_active(const Access *access, Row scalars) {
    Lowering *l = &access->frame->lowering;
    Emitter *e = l->e;
    LLVMBasicBlockRef all = ll_block(e, "all_lanes");
    LLVMBasicBlockRef some = ll_block(e, "some_lanes");
    LLVMBasicBlockRef after = ll_block(e, "moved");
    Ref is_all = ll_compare(e, LLVMIntEQ, active_lanes(access), ll_size(e, UINT64_MAX >> (64 - l->width)));
    LLVMBuildCondBr(e->builder, is_all, all, some);

    ll_move_to(e, all);
    Access whole = *access;
    whole.mask = row_truths(l, row_of(l, ll_word(e, 1)));
    Row moved = {ARENA_COPY(&e->arena, Ref, scalars.vectors, scalars.count), .count = scalars.count};
    move_vectors(&whole, moved);
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, some);
    move_active_lanes(access, scalars);
    some = ll_here(e);
    LLVMBuildBr(e->builder, after);

    ll_move_to(e, after);
    for (uint32_t p = 0; p < scalars.count; p++)
        scalars.vectors[p] = ll_phi(e, moved.vectors[p], all, scalars.vectors[p], some);
}

/* The two instructions */

static void move_row(const Access *access, Row scalars) {
    if (!access->spacing || access->instr->op == OP_ADD)
        (access->has_all_lanes ? move_each_lane : move_active_lanes)(access, scalars);
    else if (access->has_all_lanes || has_masked_moves(access))
        move_vectors(access, scalars);
    else
        move_vectors_if_all_active(access, scalars);
}

/* Where all lanes have one address. If none is active, `instead` takes its place. */
static Ref only_address(const Access *access, Ref instead) {
    Lowering *l = &access->frame->lowering;
    const Value *operands = access->instr->operands;
    Ref is_active = value_is_scalar(l, operands[AT_MASK]) ? value_truth(l, operands[AT_MASK])
                                                          : LLVMBuildIsNotNull(l->e->builder, active_lanes(access), "");
    return ll_select(l->e, is_active, address_of(access, value_word(l, operands[AT_INDEX]), NULL), instead);
}

static Ref in_register(const Access *access, Ref bits) {
    return access->bytes < sizeof(Word) ? layout_extend(access->frame->e, access->instr->type, bits) : bits;
}

Row address_fetch(Frame *frame, const Instr *fetch) {
    Lowering *l = &frame->lowering;
    Emitter *e = frame->e;
    Access access = access_of(frame, fetch);
    if (value_is_scalar(l, fetch->operands[AT_INDEX]) && !access.offset.count) {
        Ref address = only_address(&access, ll_zeros(e, sizeof(Bits)));
        return row_words(l, row_of(l, in_register(&access, ll_load_unaligned(e, scalar_type(&access), address))));
    }

    Row row = row_new(l, l->vectors);
    for (uint32_t p = 0; p < row.count; p++)
        row.vectors[p] = LLVMConstNull(LLVMVectorType(scalar_type(&access), l->vector_lanes));
    move_row(&access, row);
    for (uint32_t p = 0; p < row.count; p++) row.vectors[p] = in_register(&access, row.vectors[p]);
    return row;
}

void address_poke(Frame *frame, const Instr *poke) {
    Lowering *l = &frame->lowering;
    Emitter *e = frame->e;
    Access access = access_of(frame, poke);
    if (l->width == 1) {
        Ref bits = ll_resize(e, value_word(l, poke->operands[AT_VALUE]), 8 * access.bytes);
        poke_scalar(&access, bits, only_address(&access, ll_local(e, ll_int(e, 64))));
        return;
    }

    Row words = row_words(l, value_row(l, poke->operands[AT_VALUE]));
    Row scalars = row_new(l, words.count);
    for (uint32_t p = 0; p < words.count; p++)
        scalars.vectors[p] = ll_resize(e, ll_as_int(e, words.vectors[p]), 8 * access.bytes);
    move_row(&access, scalars);
}
