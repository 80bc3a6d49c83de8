/* Adds records to those at given indices, field by field.
 *
 * Fields do not affect each other, so each run of like fields has a tight loop of its own. Within it the records keep
 * their order, which decides how floats round. The runs take turns on short batches, whose records stay in the cache.
 */
#include <string.h>

#include "ir/float16.h"
#include "runtime/host/buffer.h"

enum { BATCH_RECORDS = 256 };

/* Some records, and in each the bytes from `first` to `end`. */
typedef struct {
    uint8_t *target;
    const uint8_t *indices, *added;
    size_t records, record_bytes, first, end;
} FieldBatch;

/* A record of one number gets a loop in which all sizes are constants. */
#define DEFINE_ADDER(name, T, sum)                                                                                     \
    __attribute__((always_inline)) static inline void name##_sized(FieldBatch batch, size_t record_bytes,              \
                                                                   size_t first, size_t end) {                         \
        for (size_t i = 0; i < batch.records; i++) {                                                                   \
            int32_t index;                                                                                             \
            memcpy(&index, batch.indices + i * sizeof index, sizeof index);                                            \
                                                                                                                       \
            for (size_t at = first; at < end; at += sizeof(T)) {                                                       \
                uint8_t *place = batch.target + index * (ptrdiff_t)record_bytes + at;                                  \
                T a;                                                                                                   \
                T b;                                                                                                   \
                memcpy(&a, place, sizeof a);                                                                           \
                memcpy(&b, batch.added + i * record_bytes + at, sizeof b);                                             \
                a = (T)(sum);                                                                                          \
                memcpy(place, &a, sizeof a);                                                                           \
            }                                                                                                          \
        }                                                                                                              \
    }                                                                                                                  \
                                                                                                                       \
    static void name(FieldBatch batch) {                                                                               \
        if (batch.record_bytes == sizeof(T))                                                                           \
            name##_sized(batch, sizeof(T), 0, sizeof(T));                                                              \
        else                                                                                                           \
            name##_sized(batch, batch.record_bytes, batch.first, batch.end);                                           \
    }

DEFINE_ADDER(add_int8, uint8_t, a + b)
DEFINE_ADDER(add_int16, uint16_t, a + b)
DEFINE_ADDER(add_int32, uint32_t, a + b)
DEFINE_ADDER(add_int64, uint64_t, a + b)
DEFINE_ADDER(add_float16, uint16_t, float16_from_double(float16_to_double(a) + float16_to_double(b)))
DEFINE_ADDER(add_float, float, a + b)
DEFINE_ADDER(add_double, double, a + b)

static void add_run(char letter, FieldBatch batch) {
    switch (letter) {
    case 'b': add_int8(batch); break;
    case 'h': add_int16(batch); break;
    case 'i': add_int32(batch); break;
    case 'q': add_int64(batch); break;
    case 'e': add_float16(batch); break;
    case 'f': add_float(batch); break;
    case 'd': add_double(batch); break;
    default: break; /* padding */
    }
}

static void add_batch(FieldBatch batch, const char *fields) {
    for (HostFieldRun run = {0}; host_next_run(&fields, &run);) {
        batch.first = run.first;
        batch.end = run.end;
        add_run(run.letter, batch);
    }
}

void host_add_records(HostStream *d, const HostStream *indices, const HostStream *e, const char *fields) {
    for (size_t done = 0; done < e->length; done += BATCH_RECORDS) {
        size_t left = e->length - done;
        FieldBatch batch = {.target = d->bytes,
                            .indices = indices->bytes + done * indices->record_bytes,
                            .added = e->bytes + done * e->record_bytes,
                            .records = left < BATCH_RECORDS ? left : BATCH_RECORDS,
                            .record_bytes = d->record_bytes};
        add_batch(batch, fields);
    }
}
