# `make python`: the Python package, as a wheel in build/python. docs/python.md is its manual.

PYTHON_BUILD := $(BUILD)/python
PYTHON_SOURCES := $(wildcard driver/python/streamc/*.py*) driver/python/streamc/py.typed
EXTENSION_SOURCES := $(wildcard driver/python/*.c)
EXTENSION := $(PYTHON_BUILD)/streamc/_native.abi3.so
# The package as it runs from the build tree, with PYTHONPATH=build/python.
PYTHON_PACKAGE := $(PYTHON_SOURCES:driver/python/%=$(PYTHON_BUILD)/%) $(EXTENSION)

# The wheel's tag names the same version of the stable ABI.
EXTENSION_FLAGS = -DPy_LIMITED_API=0x030B0000 -DPY_SSIZE_T_CLEAN \
    -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

.PHONY: python build-python check-package bench-python run-bench-python

python:
	@$(INSTALL_PACKAGES) python
	@$(MAKE) build-python

build-python: $(PYTHON_BUILD)/wheel.ok
	@ls $(PYTHON_BUILD)/*.whl

$(EXTENSION_SOURCES:%.c=$(BUILD)/%.o): private INCLUDES += $(EXTENSION_FLAGS) -fvisibility=hidden

$(EXTENSION): $(EXTENSION_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/libstreamc.so
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) -L$(BUILD) -Wl,-rpath,'$$ORIGIN/../..' -lstreamc

$(PYTHON_BUILD)/streamc/%: driver/python/streamc/%
	@mkdir -p $(@D)
	cp $< $@

# The wheel's own name depends on the system that it is built on.
$(PYTHON_BUILD)/wheel.ok: $(PYTHON_PACKAGE) packaging/build_wheel.py LICENSE
	rm -f $(PYTHON_BUILD)/*.whl
	$(PYTHON) packaging/build_wheel.py $(VERSION) $(PYTHON_BUILD) $(PYTHON_PACKAGE)
	touch $@

run-tests: $(PYTHON_BUILD)/wheel.ok

# The cost of a call, beside NumPy's.
bench-python:
	@$(INSTALL_PACKAGES) python bench
	@$(MAKE) run-bench-python

run-bench-python: $(PYTHON_PACKAGE)
	@PYTHONPATH=$(PYTHON_BUILD) $(PYTHON) tests/bench/python/calls.py

# The tests check the extension's stubs against the extension itself.
check-python: check-package
check-package:
	@MYPYPATH=driver/python $(PYTHON) -m mypy --strict --no-error-summary --cache-dir $(BUILD)/lint/mypy-package \
	    driver/python/streamc packaging/build_wheel.py examples/embed/main.py

$(EXTENSION_SOURCES:%=$(BUILD)/lint/%.ok): LINT_FLAGS = $(EXTENSION_FLAGS)
