/* The CUDA peers, and what the benchmark needs of the CUDA runtime. Any failure of that ends the process. */
#ifndef STREAMC_TESTS_BENCH_GPU_PEERS_H
#define STREAMC_TESTS_BENCH_GPU_PEERS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Its pointers are the device's. */
typedef struct {
    float argument;
    const float *inputs[2];
    float *output;
    int32_t records; /* a multiple of 4 */
    struct CUstream_st *stream;
} Problem;

/* Each gives the number of records that it writes. It waits for the stream only if it must to learn that. */
size_t peer_saxpy(const Problem *problem);
size_t peer_chain(const Problem *problem);
size_t peer_mandelbrot(const Problem *problem);
size_t peer_filter(const Problem *problem);

const char *device_name(void);
struct CUstream_st *device_stream(void);
void device_wait(struct CUstream_st *stream);
void *device_allocate(size_t size);
void device_free(void *memory);
/* In either direction. It returns when the copy is done. */
void device_copy(void *to, const void *from, size_t size);

#ifdef __cplusplus
}
#endif

#endif
