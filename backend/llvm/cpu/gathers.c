/* Loads and stores at an address for each lane.
 *
 * Where a CPU has no fast instruction for those, LLVM builds a vector of 64-bit addresses and takes it apart again. It
 * is quicker to move the indices to integer registers two at a time.
 */
#include "backend/llvm/cpu/gathers.h"

#include "backend/llvm/cpu/layout.h"

/* The same integer, by way of an empty piece of assembly, so that LLVM knows nothing of its bits. Where it does know
 * some, LLVM 19 may index with the whole of a register when its low half is meant. */
static Ref opaque(Emitter *e, Ref integer) {
    static const char constraints[] = "=r,0";
    static const char *const attributes[] = {"memory", "nounwind", "willreturn"}; /* the first as `memory(none)` */
    LLVMTypeRef type = LLVMTypeOf(integer);
    LLVMTypeRef signature = LLVMFunctionType(type, &type, 1, false);
    Ref nothing = LLVMGetInlineAsm(signature, "", 0, constraints, sizeof constraints - 1, false, false,
                                   LLVMInlineAsmDialectATT, false);

    Ref call = LLVMBuildCall2(e->builder, signature, nothing, &integer, 1, "");
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        unsigned kind = LLVMGetEnumAttributeKindForName(attributes[i], strlen(attributes[i]));
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(e->context, kind, 0));
    }
    return call;
}

static Ref *scalars_of(Emitter *e, Ref words) {
    uint32_t lanes = ll_lanes(words);
    Ref *each = ARENA_ARRAY(&e->arena, Ref, lanes);
    if (lanes == 1 || LLVMIsConstant(words) || e->isa == ISA_PORTABLE) {
        for (uint32_t lane = 0; lane < lanes; lane++) each[lane] = ll_lane(e, words, lane);
        return each;
    }

    Ref pairs = LLVMBuildBitCast(e->builder, words, LLVMVectorType(ll_int(e, 64), lanes / 2), "");
    for (uint32_t lane = 0; lane < lanes; lane += 2) {
        Ref pair = opaque(e, ll_lane(e, pairs, lane / 2));
        each[lane] = ll_resize(e, pair, 32);
        each[lane + 1] = ll_resize(e, ll_by(e, LLVMLShr, pair, 32), 32);
    }
    return each;
}

Ref *gather_addresses(Emitter *e, Ref records, Ref indices, uint32_t record_bytes) {
    Ref *addresses = scalars_of(e, indices);
    for (uint32_t lane = 0; lane < ll_lanes(indices); lane++) {
        Ref index = LLVMBuildSExt(e->builder, addresses[lane], ll_int(e, 64), "");
        addresses[lane] = ll_past(e, records, ll_by(e, LLVMMul, index, record_bytes));
    }
    return addresses;
}

static Ref load_bits(Emitter *e, Ref address, uint32_t bits) { return ll_load_unaligned(e, ll_int(e, bits), address); }

Ref gather_scalars(Emitter *e, const Ref *addresses, uint32_t lanes, size_t offset, uint32_t bits) {
    Ref vector = LLVMGetPoison(LLVMVectorType(ll_int(e, bits), lanes));
    for (uint32_t lane = 0; lane < lanes; lane++)
        vector = LLVMBuildInsertElement(e->builder, vector, load_bits(e, ll_member(e, addresses[lane], offset), bits),
                                        ll_word(e, lane), "");
    return vector;
}

Ref gather_words(Emitter *e, Ref base, Ref offsets) {
    uint32_t lanes = ll_lanes(offsets);
    if (!e->gathers_fast || lanes < 4)
        return gather_scalars(e, gather_addresses(e, base, offsets, sizeof(Word)), lanes, 0, 32);

    LLVMTypeRef type = LLVMTypeOf(offsets);
    Ref all_lanes = LLVMConstAllOnes(LLVMVectorType(ll_int(e, 1), lanes));
    return ll_call(e, arena_format(&e->arena, "llvm.masked.gather.v%ui32.v%up0", lanes, lanes), type,
                   REFS(ll_offset(e, base, offsets), ll_word(e, sizeof(Word)), all_lanes, LLVMGetPoison(type)));
}

Ref gather_neighbours(Emitter *e, Ref base, Ref offsets) {
    uint32_t lanes = ll_lanes(offsets);
    Word *steps = ARENA_ARRAY(&e->arena, Word, lanes);
    for (uint32_t lane = 0; lane < lanes; lane++) steps[lane] = lane;

    Ref first = ll_lane(e, offsets, 0);
    Ref counted = ll_binary(e, LLVMAdd, ll_splat(e, first, lanes), ll_words(e, steps, lanes));
    Ref differs = ll_intrinsic(e, "llvm.vector.reduce.or", REFS(ll_compare(e, LLVMIntNE, offsets, counted)));

    Ref start = ll_select(e, differs, ll_zeros(e, lanes * sizeof(Word)), ll_offset(e, base, ll_resize(e, first, 64)));
    Ref loaded = ll_load(e, LLVMTypeOf(offsets), start);
    Detour detour = ll_detour(e, differs);
    Ref gathered = gather_words(e, base, offsets);
    ll_rejoin(e, &detour);
    return ll_phi(e, loaded, detour.before, gathered, detour.last);
}

Ref gather_field_of_one(Emitter *e, const Type *type, uint32_t word, Ref record) {
    WordPlace place = type_locate(type, word);
    return layout_extend(e, place.type, load_bits(e, ll_member(e, record, place.byte_offset), 8 * place.bytes));
}

/* A gather instruction needs whole words, and a stride that it can scale by. */
Ref gather_field(Emitter *e, const Type *type, uint32_t word, Ref records, Ref indices, Ref offsets) {
    if (type_is_plain(type) && type->words == 1 && !offsets) return gather_words(e, records, indices);

    uint32_t lanes = ll_lanes(indices);
    Ref *addresses = gather_addresses(e, records, indices, type->bytes);
    const Ref *bytes = offsets ? scalars_of(e, offsets) : NULL;
    for (uint32_t lane = 0; bytes && lane < lanes; lane++) addresses[lane] = ll_past(e, addresses[lane], bytes[lane]);

    WordPlace place = type_locate(type, word);
    return layout_extend(e, place.type, gather_scalars(e, addresses, lanes, place.byte_offset, 8 * place.bytes));
}

/* Writing the old word back costs less than a branch for each lane. */
void scatter_updates(Emitter *e, Ref base, Ref offsets, LaneUpdate update, Ref truths) {
    Ref *addresses = gather_addresses(e, base, offsets, sizeof(Word));
    const Ref *operands = ll_lanes(update.operand) ? scalars_of(e, ll_as_int(e, update.operand)) : NULL;
    Ref active = truths ? LLVMBuildBitCast(e->builder, truths, ll_int(e, ll_lanes(truths)), "") : NULL;

    for (uint32_t lane = 0; lane < ll_lanes(offsets); lane++) {
        Ref old = ll_load(e, ll_int(e, 32), addresses[lane]);
        Ref word = operands ? operands[lane] : update.operand;
        if (update.op != OP_COPY)
            word = arith_emit(e, update.op, update.type, update.old_is_first ? old : word,
                              update.old_is_first ? word : old, NULL);

        if (active)
            word = arith_emit(e, OP_SELECT, WORD_INT, ll_resize(e, ll_by(e, LLVMLShr, active, lane), 1),
                              ll_as_int(e, word), old);
        ll_store(e, word, addresses[lane]);
    }
}

void scatter_words(Emitter *e, Ref base, Ref offsets, Ref words, Ref truths) {
    uint32_t lanes = ll_lanes(offsets);
    if (e->isa != ISA_AVX512 || lanes < 4) {
        scatter_updates(e, base, offsets, (LaneUpdate){OP_COPY, .operand = words}, truths);
        return;
    }

    if (!truths) truths = LLVMConstAllOnes(LLVMVectorType(ll_int(e, 1), lanes));
    ll_call(e, arena_format(&e->arena, "llvm.masked.scatter.v%ui32.v%up0", lanes, lanes), ll_void(e),
            REFS(ll_as_int(e, words), ll_offset(e, base, offsets), ll_word(e, sizeof(Word)), truths));
}
