/* Finds a machine by name or path, and takes it through the steps of ir/machine/spec.h. */
#include <unistd.h>

#include "ir/machine/spec.h"

static const struct {
    const char *name, *path, *text;
} stock[] = {
#include "stock_machines.inc"
};

const char *machine_stock_name(uint32_t index) { return index < COUNT_OF(stock) ? stock[index].name : NULL; }

const char *machine_stock_summary(Arena *arena, uint32_t index) {
    if (index >= COUNT_OF(stock)) return NULL;

    const char *text = stock[index].text;
    if (text[0] != '#') return "";
    text += strspn(text, "# ");
    return arena_string(arena, text, strcspn(text, "\n"));
}

bool machine_has_class(const Machine *machine, OpClass op_class) {
    for (uint32_t i = 0; i < machine->units.count; i++)
        if (machine->units.items[i].timing[op_class].latency) return true;
    return false;
}

const char *machine_class_name(const Machine *machine, OpClass op_class) {
    bool is_named = class_is_custom(op_class) && op_class - CLASS_CUSTOM0 < machine->custom_count;
    return is_named ? machine->customs[op_class - CLASS_CUSTOM0].name : op_class_name(op_class);
}

uint32_t machine_find_custom(const Machine *machine, const char *name) {
    uint32_t index = 0;
    while (index < machine->custom_count && strcmp(machine->customs[index].name, name) != 0) index++;
    return index;
}

ClassSet machine_lacking(const Machine *machine) {
    ClassSet lacking = 0;
    for (uint32_t k = 0; k < CLASS_COUNT; k++) lacking |= (ClassSet)!machine_has_class(machine, (OpClass)k) << k;
    return lacking;
}

bool unit_takes_immediate(const Unit *unit, uint32_t input, Word constant) {
    const ImmediateField *field = &unit->immediate;
    if (!field->feeds[input]) return false;

    /* Adding half the range turns a signed number that fits into an unsigned one that does. */
    Word bias = field->is_signed ? (Word)1 << (field->bits - 1) : 0;
    return (uint64_t)(Word)(constant + bias) >> field->bits == 0;
}

static Machine *build_with(Arena *arena, const MachineSpec *spec, const char *const *settings, uint32_t setting_count,
                           Diagnostics *diag) {
    for (uint32_t i = 0; spec && i < setting_count; i++) spec = spec_set(arena, spec, settings[i], diag);
    return spec ? spec_build(arena, spec, diag) : NULL;
}

Machine *machine_vary(Arena *arena, const Machine *base, const char *const *settings, uint32_t setting_count,
                      Diagnostics *diag) {
    return build_with(arena, base->spec, settings, setting_count, diag);
}

Machine *machine_parse(Arena *arena, const Source *yaml, const char *const *settings, uint32_t setting_count,
                       Diagnostics *diag) {
    return build_with(arena, spec_read_file(arena, yaml, "machine", diag), settings, setting_count, diag);
}

static const Source *find_source(Arena *arena, const char *name, Diagnostics *diag) {
    TextList names = {0};
    for (size_t i = 0; i < COUNT_OF(stock); i++) {
        Source source = {stock[i].path, stock[i].text, .size = strlen(stock[i].text)};
        if (strcmp(name, stock[i].name) == 0) return ARENA_COPY(arena, Source, &source, 1);
        LIST_PUSH(arena, names, stock[i].name);
    }

    if (strpbrk(name, "./") || access(name, F_OK) == 0)
        return source_read(arena, name, LARGEST_SPEC_BYTES, NOWHERE, diag);
    LIST_PUSH(arena, names, "a YAML file");
    diag_error(diag, NOWHERE, "no machine is named '%s'%s", name, hint_among(arena, name, names));
    return NULL;
}

Machine *machine_load(Arena *arena, const char *name_or_path, const char *const *settings, uint32_t setting_count,
                      Diagnostics *diag) {
    const Source *source = find_source(arena, name_or_path, diag);
    return source ? machine_parse(arena, source, settings, setting_count, diag) : NULL;
}
