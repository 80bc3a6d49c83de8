/* The library of host code in host/, as text. It needs no other part of the scheduler. */
#ifndef STREAMC_SCHED_STREAM_LIBRARY_H
#define STREAMC_SCHED_STREAM_LIBRARY_H

#include "ir/microcode/ucode.h"

typedef struct {
    uint32_t srf_words;    /* that the library may use, from address 0 on, in whole blocks */
    uint32_t piece_words;  /* of each piece in which it copies a stream through those */
    uint32_t record_words; /* of the widest record that the host reads or writes itself */
} HostLibrarySizes;

/* These come first. */
void host_library_write_constants(const UcFile *file, HostLibrarySizes sizes, FILE *out);

/* All that compiled programs call. The routine `merged` must stand before it. */
void host_library_write_for_programs(FILE *out);

/* The parts that allocate and send, and host/control.host, which the SVM's control code calls. */
void host_library_write_for_control(FILE *out);

#endif
