# `make soak` tries random programs on random machines; docs/testing.md describes it.

COUNT ?= 10000
FIRST ?= 0
SOAK_SERVER := $(BUILD)/tests/soak/server
SOAK_CALLER := $(BUILD)/tests/soak/caller

.PHONY: soak run-soak soak-c
soak:
	@$(INSTALL_PACKAGES) test
	@$(MAKE) run-soak

run-soak: $(BUILD)/streamc $(SOAK_SERVER) $(SOAK_CALLER) $(SOAK_CALLER)-aarch64 svm
	@$(PYTHON) tests/soak/run --build $(BUILD) --count $(COUNT) --first $(FIRST)

$(SOAK_SERVER): $(SOAK_SERVER).o $(COMMAND_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/libstreamc.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=main -o $@ $^ $(LIBRARIES)

$(SOAK_CALLER): $(SOAK_CALLER).o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

$(SOAK_CALLER)-aarch64: tests/soak/caller.c
	@mkdir -p $(@D)
	$(RUNTIME_CLANG) --target=aarch64-linux-gnu $(LANGUAGE) -O2 -o $@ $<

run-tests: $(SOAK_SERVER) $(SOAK_CALLER)

# Random C functions, against the C compiler.
soak-c:
	@$(INSTALL_PACKAGES) test
	@$(MAKE) $(BUILD)/streamc
	@$(PYTHON) tests/c/run --streamc $(BUILD)/streamc --count $(COUNT) --first $(FIRST) --shrink
