# `make bench-c` races C loops as streamc builds them against the same under clang, on one thread. See docs/c.md.

BENCH_C := $(BUILD)/bench/c
BENCH_C_CPU ?= native

.PHONY: bench-c

bench-c: $(BUILD)/streamc
	@mkdir -p $(BENCH_C)
	@$(BUILD)/streamc build tests/bench/c/loops.c -I . --cpu $(BENCH_C_CPU) --threads 1 --prefix ours_ -o $(BENCH_C)/ours.o
	@$(RUNTIME_CLANG) -I. -O3 -march=$(BENCH_C_CPU) -fopenmp-simd -o $(BENCH_C)/race tests/bench/c/*.c $(BENCH_C)/ours.o -lm
	@STREAMC_THREADS=1 $(BENCH_C)/race
