/* Who owns a stream's bytes: counted references, copying before a change, and growth by doubling. */
#include "runtime/host/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_BYTES = 1 << 22 };

static const size_t RESERVED = SIZE_MAX;

struct HostBuffer {
    uint8_t *bytes;
    size_t capacity; /* in bytes */
    size_t users;
    size_t used;   /* bytes that some user may see; RESERVED while one of them has the rest to write in */
    size_t credit; /* bytes of slices that are still to be copied and not shared */
};

void host_fault_text(const HostFault *fault, char text[HOST_FAULT_TEXT_SIZE]) {
    static const char *const messages[] = {
#define X(id, message) message,
        HOST_FAULTS(X)
#undef X
    };
    snprintf(text, HOST_FAULT_TEXT_SIZE, messages[fault->kind], fault->values[0], fault->values[1], fault->values[2]);
}

static void release(HostBuffer *buffer) {
    if (!buffer || --buffer->users) return;
    free(buffer->bytes);
    free(buffer);
}

void host_drop(HostStream *d) {
    release(d->buffer);
    *d = (HostStream){.record_bytes = d->record_bytes};
}

void host_drop_all(HostStream *streams, size_t count) {
    for (size_t i = 0; i < count; i++) host_drop(&streams[i]);
}

void host_share(HostStream *d, const HostStream *s) {
    if (d->buffer == s->buffer) return;

    if (s->buffer) s->buffer->users++;
    release(d->buffer);
    d->buffer = s->buffer;
}

bool host_share_if_free(HostStream *d, const HostStream *s) {
    if (d->buffer || (s->buffer && s->buffer->credit)) return false;

    if (s->buffer) s->buffer->users++;
    d->buffer = s->buffer;
    return true;
}

void host_copy(HostStream *d, const HostStream *s) {
    host_share(d, s);
    d->bytes = s->bytes;
    d->length = s->length;
    d->record_bytes = s->record_bytes;
}

bool host_is_shared(const HostStream *s) { return s->buffer->users > 1; }

static bool owns_bytes(const HostStream *s) { return s->buffer && s->buffer->users == 1; }

static bool fills_from_start(const HostStream *s) { return owns_bytes(s) && s->bytes == s->buffer->bytes; }

static size_t end_of(const HostStream *s) {
    return (size_t)(s->bytes - s->buffer->bytes) + s->length * s->record_bytes;
}

size_t host_room(const HostStream *d) { return (d->buffer->capacity - end_of(d)) / d->record_bytes; }

/* Whether `d` may append in a buffer that it shares. Bytes after all that the users see disturb none of them. But
 * only one user can have that room, so a short slice leaves it to the long stream that it came from, which would
 * cost more to move. */
static bool may_append(const HostStream *d) {
    if (owns_bytes(d)) return true;
    return d->buffer && end_of(d) == d->buffer->used && d->length * d->record_bytes >= d->buffer->used / 2;
}

bool host_pays_to_copy(const HostStream *s, size_t records) {
    if (!s->buffer || !s->buffer->credit || records > s->length / 2) return false;

    size_t bytes = records * s->record_bytes;
    s->buffer->credit -= bytes < s->buffer->credit ? bytes : s->buffer->credit;
    return true;
}

/* Filling a long stream is mostly page faults, unless its pages are huge. The advice covers whole pages, so that the
 * allocator's mapping stays in one piece and can still be moved without a copy. */
static void ask_for_huge_pages(uint8_t *bytes, size_t capacity) {
    if (capacity < HUGE_BYTES) return;
#ifdef MADV_HUGEPAGE
    size_t lead = (uintptr_t)bytes % (size_t)getpagesize();
    madvise((char *)bytes - lead, lead + capacity + 1, MADV_HUGEPAGE);
#else
    (void)bytes;
#endif
}

static bool grow_in_place(HostStream *d, size_t capacity) {
    uint8_t *bytes = realloc(d->buffer->bytes, capacity);
    if (!bytes) return false;

    ask_for_huge_pages(bytes, capacity);
    d->bytes = d->buffer->bytes = bytes;
    d->buffer->capacity = capacity;
    return true;
}

static bool move_to_new_buffer(HostStream *d, size_t capacity) {
    HostBuffer *buffer = malloc(sizeof *buffer);
    uint8_t *bytes = malloc(capacity);
    if (!buffer || !bytes) {
        free(buffer);
        free(bytes);
        return false;
    }

    ask_for_huge_pages(bytes, capacity);
    *buffer = (HostBuffer){bytes, capacity, .users = 1, .used = d->length * d->record_bytes};
    if (d->buffer && !may_append(d)) buffer->credit = buffer->used;

    HostStream moved = {bytes, d->length, d->record_bytes, buffer};
    if (d->length) memcpy(bytes, d->bytes, d->length * d->record_bytes);
    host_drop(d);
    *d = moved;
    return true;
}

/* Makes `d` the only user of a buffer with room for `more` records. */
static bool enlarge(HostStream *d, size_t more, HostFault *fault) {
    size_t records = d->length + (more && more < d->length ? d->length : more);
    if (records < SIZE_MAX / 2 / d->record_bytes) {
        size_t capacity = (records ? records : 1) * d->record_bytes;
        if (fills_from_start(d) ? grow_in_place(d, capacity) : move_to_new_buffer(d, capacity)) return true;
    }

    *fault = (HostFault){FAULT_MEMORY, {(long long)(d->length + more)}};
    return false;
}

bool host_own(HostStream *d, HostFault *fault) {
    if (owns_bytes(d)) return true;

    bool was_shared = d->buffer;
    if (!enlarge(d, 0, fault)) return false;
    if (was_shared) d->buffer->credit = d->buffer->used;
    return true;
}

bool host_reserve(HostStream *d, size_t more, HostFault *fault) {
    if (!(may_append(d) && host_room(d) >= more) && !enlarge(d, more, fault)) return false;
    d->buffer->used = RESERVED;
    return true;
}

void host_grow(HostStream *d, size_t records) {
    d->length += records;
    d->buffer->used = end_of(d);
}

bool host_check_length(size_t length, HostFault *fault) {
    if (length <= INT32_MAX) return true;
    *fault = (HostFault){FAULT_TOO_LONG, {(long long)length}};
    return false;
}

bool host_release(HostStream *s, void **bytes, HostFault *fault) {
    if (!host_own(s, fault)) return false;

    *bytes = s->buffer->bytes;
    if (s->bytes != *bytes) memmove(*bytes, s->bytes, s->length * s->record_bytes);
    s->buffer->bytes = NULL;
    host_drop(s);
    return true;
}
