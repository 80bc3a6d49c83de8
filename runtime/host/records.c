/* The loops that move records, for operations on whole streams and for strips alike.
 *
 * Each is written once for any size of record, and compiled for the common sizes, at which a copy is one move. The
 * build lets the C compiler vectorise this file.
 */
#include <string.h>

#include "runtime/host/buffer.h"

#define FOR_SIZE(bytes, loop, ...)                                                                                     \
    ((bytes) == 4    ? loop(4, __VA_ARGS__)                                                                            \
     : (bytes) == 8  ? loop(8, __VA_ARGS__)                                                                            \
     : (bytes) == 12 ? loop(12, __VA_ARGS__)                                                                           \
     : (bytes) == 16 ? loop(16, __VA_ARGS__)                                                                           \
     : (bytes) == 2  ? loop(2, __VA_ARGS__)                                                                            \
     : (bytes) == 1  ? loop(1, __VA_ARGS__)                                                                            \
                     : loop(bytes, __VA_ARGS__))

#define SIZED_LOOP __attribute__((always_inline)) static inline

/* A CPU makes two or three accesses of memory in a cycle, whatever their size. So single words are stored in fours. */
typedef uint32_t FourWords __attribute__((vector_size(16)));

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static uint32_t word_at(const uint8_t *words, size_t i) {
    uint32_t word = 0;
    memcpy(&word, words + i * sizeof word, sizeof word);
    return word;
}

/* Copies `count` pieces, which lie `to_step` bytes apart where they go and `from_step` where they come from. */
SIZED_LOOP void copy_spaced(size_t bytes, uint8_t *restrict to, size_t to_step, const uint8_t *restrict from,
                            size_t from_step, size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, bytes);
}

/* Gives the number that it has done, which leaves up to three. */
static size_t pack_words(uint8_t *restrict to, const uint8_t *restrict from, size_t step, size_t count) {
    size_t i = 0;
    for (; i + 4 <= count; i += 4, from += 4 * step) {
        FourWords words = {word_at(from, 0), word_at(from + step, 0), word_at(from + 2 * step, 0),
                           word_at(from + 3 * step, 0)};
        memcpy(to + i * sizeof(uint32_t), &words, sizeof words);
    }
    return i;
}

/* Likewise, for words that are two or four apart. It loads all that lies between them, and leaves up to fifteen. */
static size_t pack_near_words(uint8_t *restrict to, const uint8_t *restrict from, size_t step, size_t count) {
    typedef uint32_t Line __attribute__((vector_size(64), aligned(1), may_alias));
    enum { LINE_WORDS = sizeof(Line) / sizeof(uint32_t) };
#define EVEN_WORDS(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30)

    const Line *in = (const Line *)from;
    Line *out = (Line *)to;
    size_t lines = count / LINE_WORDS;
    if (step == 2 * sizeof(uint32_t))
        for (size_t i = 0; i < lines; i++, in += 2) out[i] = EVEN_WORDS(in[0], in[1]);
    else
        for (size_t i = 0; i < lines; i++, in += 4)
            out[i] = EVEN_WORDS(EVEN_WORDS(in[0], in[1]), EVEN_WORDS(in[2], in[3]));
    return lines * LINE_WORDS;
#undef EVEN_WORDS
}

SIZED_LOOP void pack(size_t bytes, uint8_t *restrict to, const uint8_t *restrict from, size_t step, size_t count) {
    if (step == 0)
        copy_spaced(bytes, to, bytes, from, 0, count);
    else if (step == 2 * bytes)
        copy_spaced(bytes, to, bytes, from, 2 * bytes, count);
    else if (step == 4 * bytes)
        copy_spaced(bytes, to, bytes, from, 4 * bytes, count);
    else
        copy_spaced(bytes, to, bytes, from, step, count);
}

/* The pieces come to lie side by side. The steps that are named can be done with vectors, which in an
 * object are the widest of its CPU: backend/llvm/cpu/runtime_link.c finds this function by name. */
__attribute__((noinline)) static void pack_pieces(size_t bytes, uint8_t *restrict to, const uint8_t *restrict from,
                                                  size_t step, size_t count) {
    if (!count) return;

    size_t done = 0;
    if (bytes == sizeof(uint32_t) && (step == 2 * bytes || step == 4 * bytes))
        done = pack_near_words(to, from, step, count - 1);
    else if (bytes == sizeof(uint32_t) && step > 2 * bytes)
        done = pack_words(to, from, step, count - 1);
    FOR_SIZE(bytes, pack, to + done * bytes, from + done * step, step, count - done);
}

void host_set_all(const HostStream *d, const void *record) {
    pack_pieces(d->record_bytes, d->bytes, record, 0, d->length);
}

void host_set_range(const HostStream *d, size_t first) {
    uint8_t *bytes = d->bytes;
    for (size_t i = 0, count = d->length; i < count; i++) {
        uint32_t number = (uint32_t)(first + i);
        memcpy(bytes + i * sizeof number, &number, sizeof number);
    }
}

void host_set_fields(const HostStream *d, const HostStream *s, size_t first_byte) {
    if (d->length) pack_pieces(d->record_bytes, d->bytes, s->bytes + first_byte, s->record_bytes, d->length);
}

size_t host_strided_length(size_t records, size_t stride, size_t run) {
    return records / stride * run + smaller(records % stride, run);
}

void host_set_strided(const HostStream *d, const HostStream *s, size_t phase, size_t stride, size_t run) {
    size_t bytes = d->record_bytes;
    size_t head = phase && phase < run ? smaller(run - phase, d->length) : 0;
    if (head) memcpy(d->bytes, s->bytes, head * bytes);
    if (head == d->length) return;

    uint8_t *to = d->bytes + head * bytes;
    const uint8_t *from = s->bytes + (phase ? stride - phase : 0) * bytes;
    size_t runs = (d->length - head) / run;
    size_t rest = (d->length - head) % run;
    pack_pieces(run * bytes, to, from, stride * bytes, runs);
    if (rest) memcpy(to + runs * run * bytes, from + runs * stride * bytes, rest * bytes);
}

void host_put_strided(const HostStream *d, const HostStream *e, HostStrides strides, size_t first) {
    size_t bytes = d->record_bytes;
    if (strides.stride == strides.run && e->length) {
        memcpy(d->bytes + ((size_t)strides.start + first) * bytes, e->bytes, e->length * bytes);
        return;
    }

    size_t phase = first % strides.run;
    size_t head = phase ? smaller(strides.run - phase, e->length) : 0;
    size_t at = (size_t)strides.start + first / strides.run * strides.stride;
    if (head) memcpy(d->bytes + (at + phase) * bytes, e->bytes, head * bytes);
    if (head == e->length) return;

    uint8_t *to = d->bytes + (at + (phase ? strides.stride : 0)) * bytes;
    const uint8_t *from = e->bytes + head * bytes;
    size_t runs = (e->length - head) / strides.run;
    size_t rest = (e->length - head) % strides.run;
    FOR_SIZE(strides.run * bytes, copy_spaced, to, strides.stride * bytes, from, strides.run * bytes, runs);
    if (rest) memcpy(to + runs * strides.stride * bytes, from + runs * strides.run * bytes, rest * bytes);
}

/* As a `uint`, a negative index is past any stream. The first loop has no branch, so that it runs on vectors. */
bool host_check_indices(const HostStream *s, const HostStream *indices, HostFault *fault) {
    uint32_t greatest = 0;
    for (size_t i = 0; i < indices->length; i++) {
        uint32_t index = word_at(indices->bytes, i);
        greatest = index > greatest ? index : greatest;
    }

    for (size_t i = 0; i < indices->length && greatest >= s->length; i++)
        if (!host_check_index(s, (int32_t)word_at(indices->bytes, i), fault)) return false;
    return true;
}

/* Stops before four that are not all there, or have a bad index. It loads the indices in pairs, low half first. */
static size_t gather_words(uint8_t *restrict to, const uint8_t *restrict table, size_t length,
                           const uint8_t *restrict indices, size_t count) {
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + 4 <= count; i += 4) {
        uint64_t first = 0;
        uint64_t second = 0;
        memcpy(&first, indices + i * sizeof(uint32_t), sizeof first);
        memcpy(&second, indices + (i + 2) * sizeof(uint32_t), sizeof second);

        size_t at[] = {(uint32_t)first, first >> 32, (uint32_t)second, second >> 32};
        if (__builtin_expect(at[0] >= length || at[1] >= length || at[2] >= length || at[3] >= length, 0)) break;

        FourWords words = {word_at(table, at[0]), word_at(table, at[1]), word_at(table, at[2]), word_at(table, at[3])};
        memcpy(to + i * sizeof(uint32_t), &words, sizeof words);
    }
    return i;
}

/* Gives the number of records before the first bad index. */
SIZED_LOOP size_t gather(size_t bytes, uint8_t *restrict to, const uint8_t *restrict table, size_t length,
                         const uint8_t *restrict indices, size_t count) {
    size_t first = bytes == sizeof(uint32_t) ? gather_words(to, table, length, indices, count) : 0;
#pragma GCC unroll 4
    for (size_t i = first; i < count; i++) {
        uint32_t index = word_at(indices, i);
        if (__builtin_expect(index >= length, 0)) return i;
        memcpy(to + i * bytes, table + index * bytes, bytes);
    }
    return count;
}

bool host_set_gathered(const HostStream *d, const HostStream *s, const HostStream *indices, HostFault *fault) {
    size_t done = FOR_SIZE(d->record_bytes, gather, d->bytes, s->bytes, s->length, indices->bytes, d->length);
    return done == d->length || host_check_index(s, (int32_t)word_at(indices->bytes, done), fault);
}

SIZED_LOOP void scatter(size_t bytes, uint8_t *restrict to, const uint8_t *restrict indices,
                        const uint8_t *restrict from, size_t count) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + (int32_t)word_at(indices, i) * (ptrdiff_t)bytes, from + i * bytes, bytes);
}

void host_put_records(const HostStream *d, const HostStream *indices, const HostStream *e) {
    FOR_SIZE(d->record_bytes, scatter, d->bytes, indices->bytes, e->bytes, e->length);
}
