# The SVM library, for programs of users' own and for the C of `--emit svm`: $(BUILD)/libstreamc-svm.a and
# $(BUILD)/include/streamc/. It shows only the names of its headers. `make svm` needs only a C compiler and binutils,
# which may be for another processor.

SVM_OPS := $(BUILD)/generated/runtime/svm/svm_ops.h
SVM_PUBLIC := runtime/svm/svm.h runtime/svm/svm_call.h runtime/host/host.h runtime/blocks/blocks.h $(SVM_OPS)
SVM_SOURCES := $(wildcard runtime/svm/*.c runtime/host/*.c runtime/blocks/*.c) ir/op.c ir/op_eval.c ir/op_eval_wide.c ir/floating.c ir/type.c ir/support/arena.c ir/support/memory.c
SVM_NAMES := $(BUILD)/generated/runtime/svm/svm_names.inc
GENERATED_HEADERS += $(SVM_OPS) $(SVM_NAMES)

.PHONY: svm
all: svm
svm: $(BUILD)/libstreamc-svm.a $(BUILD)/include/streamc/svm.h

$(SVM_OPS): runtime/svm/svm_ops.in ir/op.h ir/type.h
	@mkdir -p $(@D)
	{ echo '/* The operations and types of the language, for svm_call.h. */'; \
	  $(CC) -E -P -I. -imacros ir/op.h -x c $< | sed '/^ *$$/d; s/, /,\n    /g'; } > $@

# What the public headers and their includes declare, as string literals. Users' names in C must avoid these.
$(SVM_NAMES): $(SVM_PUBLIC)
	$(CC) -E -P -dD -D_GNU_SOURCE $(INCLUDES) -o $@.i runtime/svm/svm_call.h
	grep -owE '(svm_|SVM_|STREAMC_|host_|Host|HOST_|FAULT_|RUN_|GPU_|Run|ASSERT_)[A-Za-z]\w*|[a-z]\w*_t|[A-Z]\w*_(MIN|MAX|WIDTH|C)' $@.i | \
	    sort -u | sed 's/.*/" &"/' > $@

$(BUILD)/include/streamc/svm.h: $(SVM_PUBLIC)
	@mkdir -p $(@D)
	for header in $^; do sed 's|^#include "runtime/[a-z]*/|#include "|' $$header > $(@D)/$${header##*/}; done

$(BUILD)/svm/%.o: INCLUDES = -I. -I$(BUILD)/generated
$(BUILD)/svm/%.o: %.c Makefile | $(SVM_OPS)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/libstreamc-svm.a: $(SVM_SOURCES:%.c=$(BUILD)/svm/%.o)
	$(CC) -r -nostdlib -o $(BUILD)/svm/svm.o $^
	$(OBJCOPY) --wildcard --keep-global-symbol='svm_*' --keep-global-symbol='host_*' $(BUILD)/svm/svm.o
	rm -f $@
	$(AR) rcs $@ $(BUILD)/svm/svm.o

run-tests: svm
$(BUILD)/lint/examples/svm/column_sums.c.ok: LINT_FLAGS := -I$(BUILD)/include
$(BUILD)/lint/examples/svm/column_sums.c.ok: $(BUILD)/include/streamc/svm.h

.PHONY: install-svm
install: install-svm
install-svm: svm
	$(INSTALL_DATA) -t "$(INSTALL_ROOT)/include/streamc" $(BUILD)/include/streamc/*.h
	$(INSTALL_DATA) -t "$(INSTALL_LIB)" $(BUILD)/libstreamc-svm.a
	sed '$(FILL_IN)' runtime/svm/streamc-svm.pc.in | \
	    $(INSTALL_DATA) /dev/stdin "$(INSTALL_LIB)/pkgconfig/streamc-svm.pc"

.PHONY: conformance-svm
conformance: conformance-svm
conformance-svm: $(BUILD)/streamc svm
	@$(PYTHON) tests/svm/run --streamc $(BUILD)/streamc
