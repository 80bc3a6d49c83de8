# The stand-in for NVIDIA's driver that the tests use, the runtime of GPU libraries, and `make bench-gpu`.

LIBRARIES += -ldl
NVCC ?= nvcc
# Only nvcc knows where its headers are: it may be a script in /usr/bin, far from the toolkit.
CUDA_HEADER := $(firstword $(filter %/cuda.h,$(shell $(NVCC) -M -x c -include cuda.h /dev/null 2> /dev/null)))

STAND_IN_SOURCES := $(wildcard tests/gpu/stand_in*.c runtime/gpu/emulator/*.c) ir/support/arena.c ir/support/memory.c

$(BUILD)/tests/gpu/libcuda.so.1: $(STAND_IN_SOURCES) $(wildcard tests/gpu/*.h runtime/gpu/*.h runtime/gpu/emulator/*.h ir/*.h ir/support/*.h)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -I. $(CFLAGS) $(if $(CUDA_HEADER),-DHAVE_CUDA_H -isystem $(dir $(CUDA_HEADER))) \
	    -fPIC -shared -Wl,-Bsymbolic,-soname,$(@F) -o $@ $(STAND_IN_SOURCES) -lm

run-tests $(BUILD)/tests/unit/gpu_test.o: | $(BUILD)/tests/gpu/libcuda.so.1

# The part of runtime/gpu that goes into users' libraries, as bitcode inside streamc. See make/llvm.mk.
GPU_RUNTIME_SOURCES := $(filter-out runtime/gpu/run.c runtime/gpu/describe.c,$(wildcard runtime/gpu/*.c))
GENERATED_SOURCES += $(BUILD)/generated/gpu_runtime_bitcode.c

$(GPU_RUNTIME_SOURCES:%.c=$(BUILD)/%.bc): $(wildcard runtime/gpu/*.h) ir/ir.h

$(BUILD)/generated/gpu_runtime.bc: $(GPU_RUNTIME_SOURCES:%.c=$(BUILD)/%.bc)
	@mkdir -p $(@D)
	$(LLVM_LINKER) -o $@ $^

$(BUILD)/generated/gpu_runtime_bitcode.c: $(BUILD)/generated/gpu_runtime.bc
	$(call EMBED_BITCODE,gpu_runtime_bitcode,backend/llvm/cpu/gpu_library/host_code.h)

# The example of a library includes its own header and NVIDIA's, so it is linted only where there is a cuda.h.
$(BUILD)/gpu/loud.h: examples/gpu/loud.kc $(BUILD)/streamc
	@mkdir -p $(@D)
	$(BUILD)/streamc build $< --on gpu -o $@

$(BUILD)/lint/examples/gpu/main.c.ok: $(BUILD)/gpu/loud.h
$(BUILD)/lint/examples/gpu/main.c.ok: LINT_FLAGS := -isystem $(BUILD)/gpu -isystem $(dir $(CUDA_HEADER))
ifeq ($(CUDA_HEADER),)
$(BUILD)/lint/examples/gpu/main.c.ok: CLANG_TIDY := true
endif

# `make bench-gpu-build` leaves a program in $(BENCH_GPU) that needs only NVIDIA's driver to run. Where there is no LLVM,
# the object and header that were brought along are used whatever their dates.
BENCH_GPU := $(BUILD)/bench/gpu
GPU_ARCH ?= sm_90

.PHONY: bench-gpu bench-gpu-build

bench-gpu: bench-gpu-build
	$(BENCH_GPU)/bench

bench-gpu-build: $(BENCH_GPU)/bench

ifeq ($(shell command -v $(or $(LLVM_CONFIG),llvm-config-19)),)
$(BENCH_GPU)/kernels.o $(BENCH_GPU)/kernels.h:
	@echo "There is no LLVM here to make $@. Bring it from 'make bench-gpu-build' elsewhere." >&2
	@exit 1
else
$(BENCH_GPU)/kernels.o $(BENCH_GPU)/kernels.h: tests/bench/gpu/kernels.kc $(BUILD)/streamc
	@mkdir -p $(@D)
	$(BUILD)/streamc build $< --on gpu -o $@
endif

$(BUILD)/lint/tests/bench/gpu/bench.c.ok: $(BENCH_GPU)/kernels.h
$(BUILD)/lint/tests/bench/gpu/bench.c.ok: LINT_FLAGS := -isystem $(BENCH_GPU)

$(BENCH_GPU)/bench: $(addprefix tests/bench/gpu/,peers.cu peers.h bench.c) $(BENCH_GPU)/kernels.o $(BENCH_GPU)/kernels.h
	@command -v $(NVCC) > /dev/null || { echo "The peers need the CUDA toolkit: make bench-gpu NVCC=/path/to/nvcc" >&2; exit 1; }
	$(CC) $(LANGUAGE) $(WARNINGS) -I. -I$(BENCH_GPU) -O2 -c -o $@.o tests/bench/gpu/bench.c
	$(NVCC) -O3 -arch=$(GPU_ARCH) -fmad=false -I. -o $@ $< $@.o $(BENCH_GPU)/kernels.o -ldl
