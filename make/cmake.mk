# The files that CMake's find_package(streamc) reads. docs/shipping.md describes them.

# It is outside LIBDIR, where a project for another processor would not look.
CMAKE_FOLDER = $(INSTALL_ROOT)/lib/cmake/streamc

.PHONY: install-cmake
install: install-cmake
install-cmake:
	$(INSTALL_DATA) -t "$(CMAKE_FOLDER)" packaging/cmake/*.cmake
	for name in streamcConfig streamcConfigVersion; do \
	    sed '$(FILL_IN); s|@SHARED_LIBRARY@|$(SHARED_LIBRARY)|; s|@PRIVATE@|$(strip $(LIBRARIES))|' \
	        packaging/cmake/$$name.cmake.in | $(INSTALL_DATA) /dev/stdin "$(CMAKE_FOLDER)/$$name.cmake" || exit; \
	done

# The example includes a header that streamc writes.
$(BUILD)/cmake/level.h: examples/cmake/kernels/level.kc $(BUILD)/streamc
	@mkdir -p $(@D)
	$(BUILD)/streamc build $< --prefix meter_ -o $@

$(BUILD)/lint/examples/cmake/main.c.ok: $(BUILD)/cmake/level.h
$(BUILD)/lint/examples/cmake/main.c.ok: LINT_FLAGS := -isystem $(BUILD)/cmake
