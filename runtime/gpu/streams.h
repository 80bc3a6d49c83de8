/* A program's streams, each of which may be on the host, on the device, or on both.
 *
 * On the device, as on the host, copies and slices share their bytes and a stream whose records change takes its own
 * first. The rules that keep that linear are those of runtime/host/buffer.c.
 */
#ifndef STREAMC_RUNTIME_GPU_STREAMS_H
#define STREAMC_RUNTIME_GPU_STREAMS_H

#include "ir/ir.h"
#include "runtime/gpu/launch.h"

typedef struct DeviceBuffer DeviceBuffer;

struct DeviceBuffer {
    GpuAddress start, end;
    size_t users;
    GpuAddress used;            /* the end of what some user may see; 0 while one of them has the rest to write in */
    size_t credit;              /* bytes of slices that are still to be copied and not shared */
    DeviceBuffer *next, **link; /* its place in the list of all that were allocated: `*link` points to it */
};

/* It is the memory of a library's caller. */
static inline bool buffer_is_lent(const DeviceBuffer *buffer) { return !buffer->link; }

typedef struct {
    DeviceBuffer *buffer; /* null if the device does not have the stream */
    GpuAddress address;
    size_t length;
} DeviceStream;

typedef struct {
    HostStream *host; /* empty while `only_on_device` */
    DeviceStream device;
    bool only_on_device;
    uint32_t record_accesses; /* single records that the host has read or written on the device */

    /* Only for the outputs of a library's entry. */
    DeviceBuffer *lent; /* the caller's buffer, which is used in place of new memory whenever it is free; or null */
    size_t enough;      /* if not 0, nothing will read the records after so many, so a kernel need only count them */
} GpuSlot;

/* One run of an entry. Everything here that gives false has set the device's error. */
typedef struct {
    GpuLauncher launcher;
    GpuSlot *slots;
    bool prefers_device; /* a long stream is moved there even if the host has it too */
    DeviceBuffer *buffers;
    GpuScratch ports;

    bool broke_rule; /* the failure is the program's own, and `fault` has it */
    HostFault fault;
} GpuStreams;

/* Gives back all memory on the device. The slots' host streams are the caller's to drop. */
void streams_close(GpuStreams *streams);

static inline size_t slot_length(const GpuSlot *slot) {
    return slot->only_on_device ? slot->device.length : slot->host->length;
}

static inline size_t slot_bytes(const GpuSlot *slot, size_t records) { return records * slot->host->record_bytes; }

bool slot_to_device(GpuStreams *streams, GpuSlot *slot);
bool slot_to_host(GpuStreams *streams, GpuSlot *slot);
/* Forgets the device's copy, which the host's replaces. */
void slot_leave_device(GpuStreams *streams, GpuSlot *slot);
/* These two leave the slot only on the device. The first makes it the one user of its bytes. The second keeps room for
 * `more` records after its last, until `slot_grow` says how many were written there. */
bool slot_own(GpuStreams *streams, GpuSlot *slot);
bool slot_reserve(GpuStreams *streams, GpuSlot *slot, size_t more);
void slot_grow(GpuSlot *slot, size_t records);
/* Puts the slot's records in other memory. The second does so only if their address is no multiple of `bytes`. */
bool slot_move(GpuStreams *streams, GpuSlot *slot);
bool slot_align(GpuStreams *streams, GpuSlot *slot, size_t bytes);
/* The records that could be appended in the caller's buffer. */
size_t slot_lent_room(const GpuSlot *slot);

/* Records that are not set yet, for the slot `like` or one with its type. */
bool device_stream_new(GpuStreams *streams, const GpuSlot *like, size_t length, DeviceStream *made);
DeviceStream device_stream_share(DeviceStream stream);
void device_stream_drop(GpuStreams *streams, DeviceStream *stream);
/* The slot takes over the stream. */
void slot_assign(GpuStreams *streams, GpuSlot *slot, DeviceStream stream);

typedef enum {
    MOVE_DONE,
    MOVE_DECLINED, /* it is better done on the host, or breaks a rule that the host will report */
    MOVE_FAILED,
} MoveOutcome;

/* moves.c: `gpu_operate`, on the device. */
MoveOutcome streams_move(GpuStreams *streams, const GpuOperation *operation, const int32_t numbers[3], void *record);
/* `host_clear_padding`, on the device. */
bool slot_clear_padding(GpuStreams *streams, GpuSlot *slot, const char *fields);

/* operations.c: what a program asks for, whether it is interpreted or compiled. */

/* Any host instruction but a call, an `assert` or `length`. `numbers` are its first operands, and `record` has the
 * bytes of the record that it takes or gives. */
bool gpu_operate(GpuStreams *streams, const GpuOperation *operation, const int32_t numbers[3], void *record);
/* `slots` has one for each stream of the kernel. `results` is null if none is wanted. */
bool gpu_call(GpuStreams *streams, const GpuKernel *kernel, const uint32_t *slots, const Word *arguments,
              Word *results);
/* For a program's streams, after a call. */
bool gpu_check_lengths(GpuStreams *streams, const uint32_t *slots, size_t count);

#endif
