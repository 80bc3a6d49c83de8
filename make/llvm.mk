# LLVM is linked statically, with only the components in use, which makes streamc start sooner and lets it be copied
# alone. `LLVM_LINK=shared` links much faster.

LLVM_CONFIG ?= llvm-config-19
LLVM_LINK ?= static
LLVM_COMPONENTS := core analysis bitreader linker passes orcjit x86codegen x86asmparser aarch64codegen nvptxcodegen

INCLUDES += -isystem $(shell $(LLVM_CONFIG) --includedir 2>/dev/null)
LLVM_LIBRARIES_static = $(shell $(LLVM_CONFIG) --link-static --ldflags --libs $(LLVM_COMPONENTS)) -Wl,--gc-sections -lz -lzstd
LLVM_LIBRARIES_shared = $(shell $(LLVM_CONFIG) --link-shared --ldflags --libs)
LIBRARIES += $(LLVM_LIBRARIES_$(LLVM_LINK)) -lstdc++ -lm

# The runtime that goes into users' objects, as bitcode inside streamc. Its loops are left simple, so that those whose
# counts are constants in an object can be unrolled there.
RUNTIME_CLANG ?= clang-19
LLVM_LINKER ?= llvm-link-19
RUNTIME_SOURCES := $(filter-out runtime/native/file.c,$(wildcard runtime/host/*.c runtime/native/*.c runtime/blocks/*.c)) ir/support/cores.c
GENERATED_SOURCES += $(BUILD)/generated/runtime_bitcode.c

RUNTIME_LOOPS := -fno-unroll-loops -fno-vectorize
$(BUILD)/runtime/host/records.bc: RUNTIME_LOOPS := -fno-unroll-loops
$(BUILD)/runtime/host/records.o: CFLAGS += -ftree-vectorize

$(BUILD)/%.bc: %.c $(wildcard runtime/host/*.h runtime/native/*.h runtime/blocks/*.h) ir/support/cores.h ir/float16.h
	@mkdir -p $(@D)
	$(RUNTIME_CLANG) $(LANGUAGE) -I. -O2 $(RUNTIME_LOOPS) -DNDEBUG -DRUNTIME_AS_BITCODE -Wno-pass-failed \
	    -fPIC -fno-stack-protector -fno-ident -emit-llvm -c -o $@ $<

$(BUILD)/generated/runtime.bc: $(RUNTIME_SOURCES:%.c=$(BUILD)/%.bc)
	@mkdir -p $(@D)
	$(LLVM_LINKER) -o $@ $^

# Takes the name of a C array, and the header that declares it.
EMBED_BITCODE = { echo '\#include "$2"'; \
    echo '_Alignas(8) const unsigned char $1[] = {'; \
    od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; \
    echo '};'; \
    echo 'const size_t $1_size = sizeof $1;'; } >$@

$(BUILD)/generated/runtime_bitcode.c: $(BUILD)/generated/runtime.bc
	$(call EMBED_BITCODE,runtime_bitcode,backend/llvm/cpu/object.h)

# The example of embedding includes a header that streamc writes.
$(BUILD)/embed/peaks.h: examples/embed/peaks.kc $(BUILD)/streamc
	@mkdir -p $(@D)
	$(BUILD)/streamc build $< --emit header -o $@

$(BUILD)/lint/examples/embed/main.c.ok: $(BUILD)/embed/peaks.h
$(BUILD)/lint/examples/embed/main.c.ok: LINT_FLAGS := -isystem $(BUILD)/embed

# So does the example of blocks, and the test that watches its pushes.
$(BUILD)/blocks/%.h: examples/blocks/%.kc $(BUILD)/streamc
	@mkdir -p $(@D)
	$(BUILD)/streamc build $< --blocks --emit header -o $@

BLOCK_CALLERS := $(BUILD)/lint/examples/blocks/play.c.ok $(BUILD)/lint/tests/blocks/audio_thread.c.ok
$(BLOCK_CALLERS): $(BUILD)/blocks/echo.h $(BUILD)/blocks/fm.h
$(BLOCK_CALLERS): LINT_FLAGS := -isystem $(BUILD)/blocks

# And the test of shipped objects.
$(BUILD)/shipped/shipped.h: tests/native/shipped.kc $(BUILD)/streamc
	@mkdir -p $(@D)
	$(BUILD)/streamc build $< --blocks -o $@

$(BUILD)/lint/tests/native/shipped.c.ok: $(BUILD)/shipped/shipped.h
$(BUILD)/lint/tests/native/shipped.c.ok: LINT_FLAGS := -isystem $(BUILD)/shipped
