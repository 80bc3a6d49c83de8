/* The stream operations of a program that works in its caller's memory. See ir/pointer_entry.h.
 *
 * Such a program makes the same temporary streams again and again, so a slot keeps its buffer from one to the next.
 */
#include <stdlib.h>
#include <unistd.h>

#include "runtime/host/buffer.h"
#include "runtime/native/native.h"

INLINED void view_clear(HostStream *d) {
    if (d->buffer && !host_is_shared(d))
        d->length = 0;
    else
        host_drop(d);
}

INLINED void view_slice(HostStream *d, uint8_t *array, int32_t from, int32_t to) {
    if (d->buffer) host_drop(d);
    d->bytes = array + (ptrdiff_t)from * (ptrdiff_t)d->record_bytes;
    d->length = (size_t)(to - from);
}

/* Unlike `host_recast` it never copies, wherever the records lie, since a call may write through the result. */
INLINED void view_recast(HostStream *d, const HostStream *s) {
    size_t length = s->length * s->record_bytes / d->record_bytes;
    host_share(d, s);
    d->bytes = s->bytes;
    d->length = length;
}

static bool resize(HostStream *d, size_t length, HostFault *fault) {
    view_clear(d);
    if (!host_reserve(d, length, fault)) return false;
    host_grow(d, length);
    return true;
}

INLINED bool view_make_room(HostStream *d, size_t records, HostFault *fault) {
    return d->length || resize(d, records, fault);
}

/* Its records are never touched, so a long one takes no memory. */
bool view_range(HostStream *d, int32_t n, HostFault *fault) { return resize(d, (size_t)n, fault); }

bool view_strided(HostStream *d, const HostStream *s, int32_t stride, int32_t run, HostFault *fault) {
    if (d == s) return host_strided(d, s, stride, run, fault);
    if (!resize(d, host_strided_length(s->length, (size_t)stride, (size_t)run), fault)) return false;
    host_set_strided(d, s, 0, (size_t)stride, (size_t)run);
    return true;
}

void view_scatter(uint8_t *array, const HostStream *indices, const HostStream *e, const char *fields) {
    HostStream d = {array, .record_bytes = e->record_bytes};
    if (fields)
        host_add_records(&d, indices, e, fields);
    else
        host_put_records(&d, indices, e);
}

void view_scatter_strided(uint8_t *array, const HostStream *e, int32_t start, int32_t stride, int32_t run) {
    if (!e->length) return;
    HostStream d = {array + (ptrdiff_t)start * (ptrdiff_t)e->record_bytes, .record_bytes = e->record_bytes};
    host_put_strided(&d, e, (HostStrides){0, (size_t)stride, (size_t)run}, 0);
}

INLINED void port_write_view(Port *port, NativeRun *run, HostStream *stream) {
    if (stream->length && !stream->buffer)
        port_write_bytes(port, run, stream->bytes, stream->length * stream->record_bytes);
    else
        port_write_stream(port, run, stream);
}

void view_give_up(const char *function, uint32_t status) {
    const char *cause = status == RUN_MEMORY   ? "it ran out of memory"
                        : status == RUN_CPU    ? "it was built for a newer CPU; build it with --cpu portable"
                        : status == RUN_ASSERT ? "an array or a loop has 2^31 elements or more"
                                               : "it went outside an array of its own";
    dprintf(STDERR_FILENO, "%s, as compiled by streamc, cannot go on: %s\n", function, cause);
    abort();
}
