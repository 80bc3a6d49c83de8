# `make install`, with PREFIX, LIBDIR and DESTDIR, and `make deb`. Parts add prerequisites to `install` for their own files.

PREFIX ?= /usr/local
# sh, unlike bash, leaves the ~ of `make install PREFIX=~/.local` as it is.
expand_home = $(if $(filter ~ ~/%,$(firstword $1)),$(HOME)$(shell printf %s '$1' | cut -c2-),$1)
override PREFIX := $(call expand_home,$(PREFIX))
override DESTDIR := $(call expand_home,$(DESTDIR))
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
INSTALL_DATA := install -D -m 644

# From PREFIX, such as lib64.
LIBDIR ?= lib
INSTALL_LIB = $(INSTALL_ROOT)/$(LIBDIR)

# Commands of sed for the templates that are installed.
FILL_IN = s|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|

.PHONY: install deb build-deb check-deb

install: $(BUILD)/streamc
	install -D $(BUILD)/streamc "$(INSTALL_ROOT)/bin/streamc"
	$(INSTALL_DATA) packaging/streamc.1 "$(INSTALL_ROOT)/share/man/man1/streamc.1"
	$(INSTALL_DATA) packaging/streamc.bash "$(INSTALL_ROOT)/share/bash-completion/completions/streamc"
	$(INSTALL_DATA) -t "$(INSTALL_ROOT)/share/streamc/editor" packaging/editor/*
	$(INSTALL_DATA) -t "$(INSTALL_ROOT)/share/streamc/machines" machines/*.yaml
	$(INSTALL_DATA) -t "$(INSTALL_ROOT)/share/streamc/technologies" technologies/*.yaml
	$(INSTALL_DATA) LICENSE "$(INSTALL_ROOT)/share/doc/streamc/copyright"
	find README.md CHANGELOG.md docs examples -type f ! -name '*.pyc' \
	    -exec sh -c 'for file; do $(INSTALL_DATA) "$$file" "$$0/$$file" || exit; done' \
	    "$(INSTALL_ROOT)/share/doc/streamc" {} +
	chmod 755 "$(INSTALL_ROOT)/share/doc/streamc/examples/run"

deb:
	@$(INSTALL_PACKAGES) deb
	@$(MAKE) build-deb

build-deb: $(BUILD)/streamc
	rm -rf $(BUILD)/deb
	$(MAKE) install PREFIX=/usr LIBDIR=lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) DESTDIR=$(BUILD)/deb/debian/streamc
	sh packaging/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

check-deb:
	@$(INSTALL_PACKAGES) deb check-deb
	@$(MAKE) build-deb
	lintian --allow-root --fail-on error $(BUILD)/streamc_$(VERSION)_$$(dpkg --print-architecture).deb
