# The SVM on the simulator: $(BUILD)/libstreamc-svm-model.a, which goes before libstreamc-svm.a in a link, and
# $(BUILD)/include/streamc/svm_model.h. It shows only the names of that header. `make svm-model` needs no LLVM.

SVM_MODEL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard driver/svm/*.c))
SVM_MODEL_NEEDS := $(wildcard ir/*.c ir/support/*.c ir/machine/*.c ir/microcode/*.c ir/cost/*.c backend/microcode/*.c \
                              runtime/sim/*.c runtime/host/*.c) sched/stream/library.c

.PHONY: svm-model install-svm-model
all: svm-model
svm-model: svm $(BUILD)/libstreamc-svm-model.a $(BUILD)/include/streamc/svm_model.h

$(BUILD)/include/streamc/svm_model.h: driver/svm/svm_model.h
	@mkdir -p $(@D)
	sed 's|^#include "runtime/svm/|#include "|' $< > $@

# The compiler shares these objects. Unlike its others, they wait only for the generated files that they include.
SVM_MODEL_BUILT := $(SVM_MODEL_OBJECTS) $(SVM_MODEL_NEEDS:%.c=$(BUILD)/%.o)
$(SVM_MODEL_BUILT): INCLUDES = -I. -I$(BUILD)/generated
$(SVM_MODEL_BUILT): $(BUILD)/%.o: %.c Makefile | $(STOCK_TABLES) $(BUILD)/generated/host_library.inc
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# From an archive, the link takes only the files that are used.
$(BUILD)/svm/model_needs.a: $(SVM_MODEL_NEEDS:%.c=$(BUILD)/%.o)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/libstreamc-svm-model.a: $(SVM_MODEL_OBJECTS) $(BUILD)/svm/model_needs.a $(BUILD)/libjansson.a
	$(CC) -r -nostdlib $(SHADOW_STACK_$(PROCESSOR)) -o $(BUILD)/svm/model.o $^
	$(OBJCOPY) --wildcard --keep-global-symbol='svm_*' $(BUILD)/svm/model.o
	rm -f $@
	$(AR) rcs $@ $(BUILD)/svm/model.o

run-tests: svm-model

install: install-svm-model
install-svm-model: install-svm svm-model
	$(INSTALL_DATA) -t "$(INSTALL_ROOT)/include/streamc" $(BUILD)/include/streamc/svm_model.h
	$(INSTALL_DATA) -t "$(INSTALL_LIB)" $(BUILD)/libstreamc-svm-model.a
	sed '$(FILL_IN)' driver/svm/streamc-svm-model.pc.in | \
	    $(INSTALL_DATA) /dev/stdin "$(INSTALL_LIB)/pkgconfig/streamc-svm-model.pc"

# These include the headers as users do.
SVM_MODEL_LINTED := $(patsubst %,$(BUILD)/lint/%.ok,examples/svm/convolution.c $(wildcard tests/svm/*.c))
$(SVM_MODEL_LINTED): LINT_FLAGS := -I$(BUILD)/include
$(SVM_MODEL_LINTED): $(BUILD)/include/streamc/svm.h $(BUILD)/include/streamc/svm_model.h
