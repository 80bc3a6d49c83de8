/* The parts that the operations of host.h are made of. Native code also uses them on strips. */
#ifndef STREAMC_RUNTIME_HOST_BUFFER_H
#define STREAMC_RUNTIME_HOST_BUFFER_H

#include "runtime/host/host.h"

/* Makes `d` a user of the buffer of `s`, in place of its own. The caller then sets its bytes and length. */
void host_share(HostStream *d, const HostStream *s);
/* The same for a slice, unless `d` has a buffer to let go of, or a copy might pay. */
bool host_share_if_free(HostStream *d, const HostStream *s);

/* Whether another stream uses the buffer that `s` has. */
bool host_is_shared(const HostStream *s);

/* Whether a slice of so many records should be a copy, and not share the bytes of `s`.
 *
 * A loop that takes a short slice of a long stream, and then changes the stream, would move all of it in each round. So
 * once a stream has had to move away from its slices, short ones are copied, until they have cost as much as that move.
 * The copying is then at most twice what the better choice would have taken. */
bool host_pays_to_copy(const HostStream *s, size_t records);

/* One run of the `fields` that host.h describes: the bytes of a record from `first` to `end`. */
typedef struct {
    char letter;
    size_t first, end;
} HostFieldRun;

/* Reads the run that follows `run`, which starts as zeros. Gives false at the end of the text. */
static inline bool host_next_run(const char **fields, HostFieldRun *run) {
    const char *text = *fields;
    if (!*text) return false;

    char letter = *text++;
    size_t bytes = 0;
    while (*text >= '0' && *text <= '9') bytes = 10 * bytes + (size_t)(*text++ - '0');

    *run = (HostFieldRun){letter, run->end, run->end + bytes};
    *fields = text;
    return true;
}

/* The additions of `host_scatter_add`, once the indices have been checked and `d` owns its bytes. */
void host_add_records(HostStream *d, const HostStream *indices, const HostStream *e, const char *fields);

/* operations.c: the language's checks. Each gives false, and fills in `fault`, if its rule is broken. */
bool host_check_index(const HostStream *s, long long index, HostFault *fault);
bool host_check_slice(long long from, long long to, size_t records, HostFault *fault);
bool host_check_stride(int32_t stride, int32_t run, HostFault *fault);
bool host_check_division(size_t bytes, size_t record_bytes, HostFault *fault);
bool host_check_pairs(size_t indices, size_t records, HostFault *fault);

/* Where `scatter_strided` puts its records. */
typedef struct {
    long long start;
    size_t stride, run;
} HostStrides;

bool host_check_strides(const HostStream *d, HostStrides strides, size_t records, HostFault *fault);

/* records.c */

bool host_check_indices(const HostStream *s, const HostStream *indices, HostFault *fault);
size_t host_strided_length(size_t records, size_t stride, size_t run);

/* These set all records of `d`, whose bytes are no other stream's. */
void host_set_all(const HostStream *d, const void *record);
void host_set_range(const HostStream *d, size_t first);
void host_set_fields(const HostStream *d, const HostStream *s, size_t first_byte);
/* `s` starts `phase` records into a stride. */
void host_set_strided(const HostStream *d, const HostStream *s, size_t phase, size_t stride, size_t run);
bool host_set_gathered(const HostStream *d, const HostStream *s, const HostStream *indices, HostFault *fault);

/* These change some, once the places have been checked. `first` records have been put before those of `e`. */
void host_put_records(const HostStream *d, const HostStream *indices, const HostStream *e);
void host_put_strided(const HostStream *d, const HostStream *e, HostStrides strides, size_t first);

#endif
