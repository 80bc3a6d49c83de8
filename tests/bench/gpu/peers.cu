// The same work in CUDA. It is built with -fmad=false, so that it must give streamc's bits.
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_select.cuh>

#include "tests/bench/gpu/peers.h"

namespace {

constexpr int BLOCK = 256;

__global__ void saxpy(int quads, float a, const float4 *__restrict__ x, const float4 *__restrict__ y,
                      float4 *__restrict__ z) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= quads) return;
    float4 u = x[i], v = y[i];
    z[i] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
}

__device__ float link(float a, float x) {
    float scaled = a * x;
    return scaled * scaled + 1.0f;
}

__global__ void chain(int quads, float a, const float4 *__restrict__ x, float4 *__restrict__ z) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= quads) return;
    float4 u = x[i];
    z[i] = make_float4(link(a, u.x), link(a, u.y), link(a, u.z), link(a, u.w));
}

__global__ void mandelbrot(int count, int limit, const float2 *__restrict__ points, int *__restrict__ out) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= count) return;
    float2 c = points[i], z = {0, 0};
    int steps = 0;
    for (; steps < limit && z.x * z.x + z.y * z.y <= 4.0f; steps++)
        z = make_float2(z.x * z.x - z.y * z.y + c.x, 2.0f * z.x * z.y + c.y);
    out[i] = steps;
}

struct Above {
    float threshold;
    __device__ bool operator()(float x) const { return x > threshold; }
};

int blocks_for(int threads) { return (threads + BLOCK - 1) / BLOCK; }

void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "bench-gpu: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

} // namespace

size_t peer_saxpy(const Problem *p) {
    saxpy<<<blocks_for(p->records / 4), BLOCK, 0, p->stream>>>(p->records / 4, p->argument, (const float4 *)p->inputs[0],
                                                               (const float4 *)p->inputs[1], (float4 *)p->output);
    return p->records;
}

size_t peer_chain(const Problem *p) {
    chain<<<blocks_for(p->records / 4), BLOCK, 0, p->stream>>>(p->records / 4, p->argument, (const float4 *)p->inputs[0],
                                                               (float4 *)p->output);
    return p->records;
}

size_t peer_mandelbrot(const Problem *p) {
    mandelbrot<<<blocks_for(p->records), BLOCK, 0, p->stream>>>(p->records, (int)p->argument,
                                                                (const float2 *)p->inputs[0], (int *)p->output);
    return p->records;
}

// Its working memory is made in the first call, which is the longest and is not timed, and lasts as long as the process.
size_t peer_filter(const Problem *p) {
    static void *scratch;
    static size_t size;
    static int *selected;
    auto select = [&] {
        check(cub::DeviceSelect::If(scratch, size, p->inputs[0], p->output, selected, p->records, Above{p->argument},
                                    p->stream));
    };
    if (!scratch) {
        select();
        scratch = device_allocate(size);
        selected = (int *)device_allocate(sizeof *selected);
    }

    int count = 0;
    select();
    check(cudaMemcpyAsync(&count, selected, sizeof count, cudaMemcpyDeviceToHost, p->stream));
    device_wait(p->stream);
    return count;
}

const char *device_name() {
    static cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    return properties.name;
}

// The pool keeps what is freed, as docs/gpu_libraries.md advises, and as the filter's peer keeps its working memory.
cudaStream_t device_stream() {
    cudaMemPool_t pool;
    uint64_t threshold = UINT64_MAX;
    if (cudaDeviceGetDefaultMemPool(&pool, 0) == cudaSuccess)
        check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    cudaGetLastError();

    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void device_wait(cudaStream_t stream) {
    check(cudaGetLastError());
    check(cudaStreamSynchronize(stream));
}

void *device_allocate(size_t size) {
    void *memory;
    check(cudaMalloc(&memory, size));
    return memory;
}

void device_free(void *memory) { check(cudaFree(memory)); }

void device_copy(void *to, const void *from, size_t size) {
    check(cudaMemcpy(to, from, size, cudaMemcpyDefault));
    check(cudaDeviceSynchronize());
}
