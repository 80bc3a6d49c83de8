# libstreamc, static and shared, with its header and pkg-config files. docs/library.md describes them.

# Raise it when a program that was linked with the last release would no longer work.
ABI := 0
SHARED_LIBRARY := libstreamc.so.$(ABI)
OBJCOPY ?= objcopy
# A link keeps a note of CET only if every input has it, and Debian 12 builds jansson, LLVM and CaDiCaL without. They
# are compiled code that returns as it was called, so they suit a shadow stack. They lack the landing pads of IBT.
SHADOW_STACK_x86_64 := -Wl,-z,shstk

.PHONY: library install-library
all: library
library: $(BUILD)/libstreamc.a $(BUILD)/libstreamc.so

# All of the library as one object, in which only the names of streamc.h are global. jansson is inside it, because
# streamc changes that library's allocator, which a program's own copy must not notice.
$(BUILD)/streamc.o: $(BUILD)/libjansson.a
	$(CC) -r -nostdlib $(SHADOW_STACK_$(PROCESSOR)) -o $@.whole $(filter %.o,$^) $(filter %.a,$^)
	$(OBJCOPY) --wildcard --keep-global-symbol='streamc_*' $@.whole $@
	rm $@.whole

# Debian builds the static jansson for programs, which refer to `stdin` in a way that a shared library may not.
$(BUILD)/libjansson.a:
	@mkdir -p $(@D)
	$(OBJCOPY) --redefine-sym stdin=jansson_stdin "$$($(CC) -print-file-name=libjansson.a)" $@

$(BUILD)/libstreamc.a: $(BUILD)/streamc.o
	rm -f $@
	$(AR) rcs $@ $^

# It cannot be unloaded, since C++ keeps a pointer to its handler for failed allocations.
$(BUILD)/$(SHARED_LIBRARY): $(BUILD)/streamc.o packaging/libstreamc.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),--version-script,packaging/libstreamc.map,-z,defs,-z,nodelete \
	    $(SHADOW_STACK_$(PROCESSOR)) -o $@ $< $(LIBRARIES)

$(BUILD)/libstreamc.so: $(BUILD)/$(SHARED_LIBRARY)
	ln -sf $(<F) $@

# For tests that reach below streamc.h. They link -ljansson themselves.
$(BUILD)/libinternal.a:
	rm -f $@
	$(AR) rcsT $@ $^

# Takes the name of the file, and how it links the library itself.
INSTALL_PKG_CONFIG = sed '$(FILL_IN); s|@LIBS@|$2|; s|@PRIVATE@|$(strip $(LIBRARIES))|' \
    packaging/streamc.pc.in | $(INSTALL_DATA) /dev/stdin "$(INSTALL_LIB)/pkgconfig/$1.pc"

install: install-library
install-library: library
	$(INSTALL_DATA) -t "$(INSTALL_ROOT)/include" driver/api/streamc.h
	$(INSTALL_DATA) -t "$(INSTALL_LIB)" $(BUILD)/libstreamc.a $(BUILD)/$(SHARED_LIBRARY)
	ln -sf $(SHARED_LIBRARY) "$(INSTALL_LIB)/libstreamc.so"
	$(call INSTALL_PKG_CONFIG,streamc,-lstreamc)
	$(call INSTALL_PKG_CONFIG,streamc-static,-l:libstreamc.a $(strip $(LIBRARIES)))

run-tests: library
$(BUILD)/lint/examples/library/main.c.ok: LINT_FLAGS := -Idriver/api
