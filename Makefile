# `make` builds build/streamc and its libraries. Each file in make/ adds one part's rules.

VERSION := $(shell sed -n 's/^.define STREAMC_VERSION "\(.*\)"/\1/p' driver/api/streamc.h)
BUILD ?= build
# The checks of _FORTIFY_SOURCE need the optimiser, so they go with it.
CFLAGS ?= -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
LANGUAGE := -std=c11 -D_GNU_SOURCE -ffp-contract=off -fno-math-errno -pthread
INCLUDES = -I. -I$(BUILD)/generated
LIBRARIES = -lyaml -lpng -lsndfile -lz -lcadical -lstdc++ -lm -pthread
# One set of objects serves the command and both libraries. Nothing can replace their functions, so calls stay direct.
POSITION := -fPIC -fno-semantic-interposition
# What distributions ask for, by processor. One object without CET's or BTI's note would turn that off for a program.
PROCESSOR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
HARDENING_x86_64 := -fstack-protector-strong -fstack-clash-protection -fcf-protection
HARDENING_aarch64 := -fstack-protector-strong -fstack-clash-protection -mbranch-protection=standard
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(POSITION) $(HARDENING_$(PROCESSOR)) $(CPPFLAGS) $(CFLAGS) -MMD -MP

# Takes text files, and prints them as a C string literal.
AS_C_STRING = sed -e 's/\r$$//' -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'

# Takes more groups of make/packages.txt. A target that uses it goes on in a second make, which finds the new tools.
INSTALL_PACKAGES := sh make/packages.sh install build

LIBRARY_SOURCES := $(sort $(shell find ir frontend sched backend runtime driver/api -name '*.c'))
# The library hides all but streamc.h, so the command has a copy of ir/support for its own lists and messages.
COMMAND_SOURCES := $(sort $(wildcard driver/cli/*.c) $(addprefix ir/support/,arena.c diag.c memory.c source.c text.c))

# Parts add C files that they generate to GENERATED_SOURCES, and generated files that others include to GENERATED_HEADERS.
GENERATED_SOURCES :=
GENERATED_HEADERS :=

# Every core is used, unless -j says otherwise or `clean` must come first.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS))$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/streamc

include $(sort $(wildcard make/*.mk))

LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED_SOURCES:.c=.o)

$(BUILD)/streamc: $(COMMAND_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/libstreamc.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/streamc.o $(BUILD)/libinternal.a: $(LIBRARY_OBJECTS)

$(BUILD)/%.o: %.c Makefile | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c Makefile | $(GENERATED_HEADERS)
	$(COMPILE) -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(wildcard $(patsubst %.o,%.d,$(shell find $(BUILD) -name '*.o' 2>/dev/null)))
