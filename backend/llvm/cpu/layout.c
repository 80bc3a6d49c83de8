/* Takes records apart and puts them together.
 *
 * Records that are no whole number of chunks are stretched on their way in, and shrunk on their way out:
 *
 *     r0 g0 b0 r1 g1 b1 r2 g2 b2 r3 g3 b3   <->   r0 g0 b0 __ r1 g1 b1 __ r2 g2 b2 __ r3 g3 b3 __
 *
 * CPUs shuffle bytes cheaply only within 16 of them. So each *piece* of 16 stretched bytes has a load or a store of its
 * own, and one shuffle serves all the pieces of a vector.
 */
#include "backend/llvm/cpu/layout.h"

enum { WORD_BYTES = sizeof(Word), PIECE_BYTES = 16 };

Ref layout_extend(Emitter *e, WordType type, Ref bits) {
    Ref own = ll_resize(e, bits, 8 * MIN(word_type_bytes(type), (uint32_t)WORD_BYTES));
    return LLVMBuildIntCast2(e->builder, own, ll_shaped(ll_int(e, 32), ll_lanes(bits)), word_type_is_signed(type), "");
}

Ref layout_word(Emitter *e, const Type *type, const Ref *chunks, uint32_t word) {
    WordPlace place = type_locate(type, word);
    uint32_t chunk_bytes = type->has_wide && chunks[0] ? ll_bits(chunks[0]) / 8 : WORD_BYTES;
    uint32_t shift = 8 * (place.byte_offset % chunk_bytes);

    Ref chunk = chunks[place.byte_offset / chunk_bytes];
    return layout_extend(e, place.type, shift ? ll_by(e, LLVMLShr, chunk, shift) : chunk);
}

Ref *layout_chunks_of(Emitter *e, const Type *type, const Ref *words, uint32_t chunk_bytes) {
    uint32_t count = layout_chunks(type);
    Ref *chunks = ARENA_ARRAY(&e->arena, Ref, count);
    for (uint32_t w = 0; w < type->words; w++) {
        WordPlace place = type_locate(type, w);
        uint32_t shift = 8 * (place.byte_offset % WORD_BYTES);

        Ref part = words[w];
        if (place.bytes < WORD_BYTES) part = ll_by(e, LLVMAnd, ll_as_int(e, part), (1 << 8 * place.bytes) - 1);
        if (shift) part = ll_by(e, LLVMShl, part, shift);

        Ref *chunk = &chunks[place.byte_offset / WORD_BYTES];
        *chunk = *chunk ? ll_binary(e, LLVMOr, *chunk, part) : part;
    }

    for (uint32_t c = 0; c < count; c++)
        if (!chunks[c]) chunks[c] = LLVMConstNull(ll_shaped(ll_int(e, 32), ll_lanes(words[0])));

    for (uint32_t c = 0; chunk_bytes > WORD_BYTES && c < count / 2; c++)
        chunks[c] = conversion_emit(e, OP_JOIN, WORD_UINT64, chunks[2 * c], chunks[2 * c + 1]);
    return chunks;
}

static Ref as_vector_of(Emitter *e, Ref vector, uint32_t bits) {
    return LLVMBuildBitCast(e->builder, vector,
                            LLVMVectorType(ll_int(e, bits), ll_lanes(vector) * ll_bits(vector) / bits), "");
}

/* Whether a byte of the stretched records is one of their own, and not one that fills a last chunk. */
static bool is_stored(const Type *type, uint32_t stretched) {
    return stretched % (WORD_BYTES * layout_chunks(type)) < type->bytes;
}

/* Where that byte is in memory. One that only fills stands for the last of its record. */
static uint32_t stored_at(const Type *type, uint32_t stretched) {
    uint32_t pitch = WORD_BYTES * layout_chunks(type);
    return stretched / pitch * type->bytes + MIN(stretched % pitch, type->bytes - 1);
}

/* The vector that starts at the stretched byte `first`. The last loads start early, to end with the records. */
static Ref load_stretched(Emitter *e, const Type *type, Ref pointer, uint32_t lanes, uint32_t first) {
    uint32_t bytes = WORD_BYTES * lanes;
    uint32_t piece_bytes = MIN(bytes, (uint32_t)PIECE_BYTES);
    uint32_t total = lanes * type->bytes;
    uint32_t loaded = MIN(piece_bytes, total);

    Ref *pieces = ARENA_ARRAY(&e->arena, Ref, bytes / piece_bytes);
    uint32_t *from = ARENA_ARRAY(&e->arena, uint32_t, bytes);
    for (uint32_t at = 0; at < bytes; at += piece_bytes) {
        uint32_t start = MIN(stored_at(type, first + at), total - loaded);
        pieces[at / piece_bytes] =
            ll_load_unaligned(e, LLVMVectorType(ll_int(e, 8), loaded), ll_member(e, pointer, start));
        for (uint32_t i = at; i < at + piece_bytes; i++) from[i] = at + stored_at(type, first + i) - start;
    }

    return as_vector_of(e, ll_shuffle(e, ll_concat(e, pieces, bytes / piece_bytes), NULL, from, bytes), 32);
}

/* What a piece writes beyond its own bytes, the next one overwrites. */
static void store_shrunk(Emitter *e, const Type *type, Ref pointer, Ref vector, uint32_t first) {
    uint32_t bytes = WORD_BYTES * ll_lanes(vector);
    uint32_t piece_bytes = MIN(bytes, (uint32_t)PIECE_BYTES);
    uint32_t total = ll_lanes(vector) * type->bytes;

    uint32_t *from = ARENA_ARRAY(&e->arena, uint32_t, bytes);
    for (uint32_t at = 0; at < bytes; at += piece_bytes) {
        uint32_t kept = at;
        for (uint32_t i = at; i < at + piece_bytes; i++)
            if (is_stored(type, first + i)) from[kept++] = i;
        while (kept < at + piece_bytes) from[kept++] = at;
    }
    Ref shrunk = ll_shuffle(e, as_vector_of(e, vector, 8), NULL, from, bytes);

    for (uint32_t at = 0; at < bytes; at += piece_bytes) {
        uint32_t start = stored_at(type, first + at);
        uint32_t count = MIN(piece_bytes, total - start);
        for (uint32_t i = 0; i < count; i++) from[i] = at + i;
        ll_store_unaligned(e, ll_shuffle(e, shrunk, NULL, from, count), ll_member(e, pointer, start));
    }
}

/* Such records are widened or cut as integers. */
static bool is_one_or_two_bytes(const Type *type) { return type->bytes <= 2; }

Ref *layout_load(Emitter *e, const Type *type, Ref pointer, uint32_t lanes) {
    Ref *vectors = ARENA_ARRAY(&e->arena, Ref, layout_chunks(type));
    for (uint32_t v = 0; v < layout_chunks(type); v++) {
        uint32_t first = v * lanes * WORD_BYTES;
        if (type->bytes % WORD_BYTES == 0)
            vectors[v] = ll_load(e, LLVMVectorType(ll_int(e, 32), lanes), ll_member(e, pointer, first));
        else if (is_one_or_two_bytes(type))
            vectors[v] =
                ll_resize(e, ll_load_unaligned(e, LLVMVectorType(ll_int(e, 8 * type->bytes), lanes), pointer), 32);
        else
            vectors[v] = load_stretched(e, type, pointer, lanes, first);
    }
    return vectors;
}

void layout_store(Emitter *e, const Type *type, Ref pointer, const Ref *vectors) {
    for (uint32_t v = 0; v < layout_chunks(type); v++) {
        uint32_t first = v * ll_lanes(vectors[0]) * WORD_BYTES;
        if (type->bytes % WORD_BYTES == 0)
            ll_store(e, vectors[v], ll_member(e, pointer, first));
        else if (is_one_or_two_bytes(type))
            ll_store_unaligned(e, ll_resize(e, ll_as_int(e, vectors[v]), 8 * type->bytes), pointer);
        else
            store_shrunk(e, type, pointer, vectors[v], first);
    }
}

static void move_value(Emitter *e, const Type *type, Ref words, Ref bytes, bool packs);

static void move_elements(Emitter *e, const Type *array, Ref words, Ref bytes, bool packs) {
    const Type *element = array->element;
    Ref index = ll_repeat(e);
    move_value(e, element, ll_offset(e, words, ll_by(e, LLVMMul, index, element->words)),
               ll_past(e, bytes, ll_by(e, LLVMMul, index, element->bytes)), packs);
    ll_until(e, index, ll_size(e, array->count));
}

static void move_value(Emitter *e, const Type *type, Ref words, Ref bytes, bool packs) {
    if (type_is_plain(type)) {
        LLVMBuildMemCpy(e->builder, packs ? bytes : words, WORD_BYTES, packs ? words : bytes, WORD_BYTES,
                        ll_size(e, type->bytes));
    } else if (type->kind == TYPE_ARRAY) {
        move_elements(e, type, words, bytes, packs);
    } else if (type->kind == TYPE_RECORD) {
        for (const Field *field = type->fields; field < type->fields + type->count; field++)
            move_value(e, field->type, ll_at(e, words, field->offset), ll_member(e, bytes, field->byte_offset), packs);
    } else if (packs) {
        ll_store_unaligned(e, ll_resize(e, ll_load(e, ll_int(e, 32), words), 8 * type->bytes), bytes);
    } else {
        ll_store(e, layout_extend(e, type->word, ll_load_unaligned(e, ll_int(e, 8 * type->bytes), bytes)), words);
    }
}

void layout_pack(Emitter *e, const Type *type, Ref words, Ref bytes) {
    if (type->has_padding) LLVMBuildMemSet(e->builder, bytes, LLVMConstNull(ll_int(e, 8)), ll_size(e, type->bytes), 1);
    move_value(e, type, words, bytes, true);
}

void layout_unpack(Emitter *e, const Type *type, Ref bytes, Ref words) { move_value(e, type, words, bytes, false); }
