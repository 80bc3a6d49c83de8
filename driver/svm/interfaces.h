/* How to call each kernel of the source, as far as a `.uc` file says. */
#ifndef STREAMC_DRIVER_SVM_INTERFACES_H
#define STREAMC_DRIVER_SVM_INTERFACES_H

#include "ir/microcode/program.h"

/* As in sched/stream/host/kernels.host. */
typedef enum { CARRIES_STREAM, CARRIES_TABLES, CARRIES_INDICES, CARRIES_WORDS } SocketLoad;

/* A stream of the microcode. */
typedef struct {
    SocketLoad carries;
    uint32_t source; /* the stream of the source, if it carries one */
} KernelSocket;

/* A kernel of the file, which is one way to run a kernel of the source. */
typedef struct {
    uint32_t number;
    const Signature *signature;
    KernelSocket *sockets;
    uint64_t table_words; /* the most that a form with its tables on the chip can take */
    int64_t on_host;      /* its record in the host code, once it has one */
} KernelForm;

/* An output gains at most `records_out` for each `records_in` of that input, or part of them. */
typedef struct {
    uint32_t input;
    uint64_t records_in, records_out;
} BoundTerm;

typedef struct {
    bool is_known, is_exact;
    uint64_t extra;
    LIST(BoundTerm) terms;
} OutputBound;

/* A stream whose length follows the kernel's own arguments. */
typedef struct {
    uint32_t source;
    bool is_joined; /* it is read by index, as a part of the kernel's one table */
} MeasuredStream;

typedef struct {
    const Signature *signature; /* of the source; null if this kernel of the file is one that the compiler added */
    const char *flaw;           /* why it cannot be called, or null */

    KernelForm *general, *indices; /* the second, if there is one, runs first and finds what the first looks up */
    LIST(KernelForm *) on_chip;    /* for small tables, the smallest first */
    LIST(MeasuredStream) measured;
    OutputBound *bounds; /* by stream */

    /* For an estimate of its time, which only guides the choice of slots. */
    uint32_t pacing_stream;
    uint64_t round_records, thousand_rounds_cycles, start_cycles;
} KernelInterface;

/* One for each kernel of the file. */
KernelInterface *interfaces_read(Arena *arena, const UcFile *file);

/* The most records of an output, given the lengths of the inputs by stream; -1 if nothing bounds it. */
int64_t interface_bound(const KernelInterface *interface, uint32_t output, const uint64_t *lengths);

/* The stream of the form that writes an output of the source, or -1. */
int64_t form_writer_of(const KernelForm *form, uint32_t output);

#endif
