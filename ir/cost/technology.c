/* Reads a technology's YAML. It goes on after an error, to report several in one run.
 *
 * A file gives every constant, unless it names a `base`: constants of two processes must not mix by an oversight.
 */
#include "ir/cost/technology.h"

#include <stdlib.h>
#include <unistd.h>

#include "ir/machine/spec_tree.h"

static const char DEFAULT_TECHNOLOGY[] = "45nm";
static const double LARGEST_CONSTANT = 1e9;

static const struct {
    const char *name, *path, *text;
} stock[] = {
#include "stock_technologies.inc"
};

typedef struct {
    const char *section, *key;
    size_t offset;
} ConstantKey;

#define CONSTANT(section, key) {#section, #key, offsetof(Technology, section.key)}

/* Those of one section stand together. */
static const ConstantKey constant_keys[] = {
    CONSTANT(wires, track_um),
    CONSTANT(wires, energy_pj_per_mm),
    CONSTANT(wires, switching),
    CONSTANT(sram, bit_um2),
    CONSTANT(sram, word_pj_at_8kib),
    CONSTANT(control, flip_flop_um2),
    CONSTANT(control, instruction_pj),
    CONSTANT(memory, channel_mm2),
    CONSTANT(memory, pins_mm2_per_gb_s),
    CONSTANT(memory, word_pj),
    CONSTANT(memory, activate_pj_per_kib),
    CONSTANT(leakage, logic_mw_per_mm2),
    CONSTANT(leakage, sram_mw_per_mm2),
};

typedef struct {
    Arena *arena;
    Diagnostics *diag;
    Technology *technology;
    bool has_base; /* so a key may be left out */
} TechnologyReader;

/* Gives the map back if its keys are right. A key that is missing is reported only if no other is unknown, since that
 * one is most likely its misspelling. */
static const SpecNode *checked_map(TechnologyReader *reader, const SpecNode *map, const char *what, TextList keys) {
    if (!map || !spec_check_map(reader->arena, map, what, keys, reader->diag)) return NULL;

    TextList missing = {0};
    for (uint32_t i = 0; !reader->has_base && i < keys.count; i++)
        if (!spec_get(map, keys.items[i]) && strcmp(keys.items[i], "base") != 0)
            LIST_PUSH(reader->arena, missing, keys.items[i]);

    if (missing.count)
        diag_error(reader->diag, map->place, "%s lacks %s; to change only some constants, start with 'base: %s'", what,
                   text_join(reader->arena, missing, " and "), DEFAULT_TECHNOLOGY);
    return map;
}

static void read_constant(TechnologyReader *reader, const SpecNode *map, const char *what, const char *key,
                          double *constant) {
    const SpecNode *node = spec_get(map, key);
    if (!node) return;

    const char *text = node->kind == SPEC_SCALAR ? node->text : "";
    char *end = NULL;
    *constant = strtod(text, &end);
    if (end == text || *end || !(*constant >= 0 && *constant <= LARGEST_CONSTANT))
        diag_error(reader->diag, node->place, "%s.%s must be a number from 0 to 1e9, with no unit, not %s", what, key,
                   spec_describe(reader->arena, node));
}

static void read_operations(TechnologyReader *reader, const SpecNode *node) {
    const char *figures[] = {"area_um2", "energy_pj"};
    TextList classes = {0};
    for (OpClass k = 0; k < CLASS_CUSTOM0; k++)
        if (!class_is_compound(k)) LIST_PUSH(reader->arena, classes, op_class_name(k));
    const SpecNode *operations = checked_map(reader, node, "operations", classes);

    for (OpClass k = 0; k < CLASS_CUSTOM0; k++) {
        const char *what = arena_format(reader->arena, "operations.%s", op_class_name(k));
        const SpecNode *map = checked_map(reader, spec_get(operations, op_class_name(k)), what,
                                          (TextList){figures, COUNT_OF(figures), COUNT_OF(figures)});
        read_constant(reader, map, what, "area_um2", &reader->technology->operations[k].area_um2);
        read_constant(reader, map, what, "energy_pj", &reader->technology->operations[k].energy_pj);
    }
}

static void read_section(TechnologyReader *reader, const SpecNode *root, const char *section) {
    TextList keys = {0};
    for (size_t i = 0; i < COUNT_OF(constant_keys); i++)
        if (strcmp(constant_keys[i].section, section) == 0) LIST_PUSH(reader->arena, keys, constant_keys[i].key);
    const SpecNode *map = checked_map(reader, spec_get(root, section), section, keys);

    for (const ConstantKey *key = constant_keys; key < constant_keys + COUNT_OF(constant_keys); key++)
        if (strcmp(key->section, section) == 0)
            read_constant(reader, map, section, key->key, (double *)((char *)reader->technology + key->offset));
}

/* Null if there is no such stock technology. `names` gets those that there are. */
static const Source *stock_source(Arena *arena, const char *name, TextList *names) {
    for (size_t i = 0; i < COUNT_OF(stock); i++) {
        Source source = {stock[i].path, stock[i].text, .size = strlen(stock[i].text)};
        if (strcmp(name, stock[i].name) == 0) return ARENA_COPY(arena, Source, &source, 1);
        LIST_PUSH(arena, *names, stock[i].name);
    }
    return NULL;
}

static const Technology *technology_parse(Arena *arena, const Source *source, Diagnostics *diag);

static bool take_base(TechnologyReader *reader, const SpecNode *base) {
    const char *name = base->kind == SPEC_SCALAR ? base->text : "";
    TextList names = {0};
    const Source *source = stock_source(reader->arena, name, &names);
    if (!source)
        return diag_error(reader->diag, base->place, "the base must be a stock technology, not %s%s",
                          spec_describe(reader->arena, base), hint_among(reader->arena, name, names));

    const Technology *taken = technology_parse(reader->arena, source, reader->diag);
    if (taken) *reader->technology = *taken;
    return taken;
}

static const Technology *technology_parse(Arena *arena, const Source *source, Diagnostics *diag) {
    uint32_t errors_before = diag->errors;
    const SpecNode *root = spec_read_file(arena, source, "technology", diag);
    const SpecNode *base = spec_get(root, "base");
    TechnologyReader reader = {arena, diag, ARENA_NEW(arena, Technology), base != NULL};
    if (spec_get(root, "cluster")) {
        diag_error(diag, (Place){.source = source}, "this is a machine, not a technology; name it after --machine");
        return NULL;
    }

    const char *keys[] = {"name", "base", "operations", "wires", "sram", "control", "memory", "leakage"};
    root = checked_map(&reader, root, "a technology", (TextList){keys, COUNT_OF(keys), COUNT_OF(keys)});
    if (!root || (base && !take_base(&reader, base))) return NULL;

    /* A changed technology must not pass for its base. */
    const SpecNode *name = spec_get(root, "name");
    reader.technology->name = name ? name->text : source->path;
    if (name && (name->kind != SPEC_SCALAR || !*name->text || strpbrk(name->text, "\r\n")))
        diag_error(diag, name->place, "the technology's name must be one line of text");

    read_operations(&reader, spec_get(root, "operations"));
    for (size_t i = 0; i < COUNT_OF(constant_keys); i++)
        if (i == 0 || strcmp(constant_keys[i].section, constant_keys[i - 1].section) != 0)
            read_section(&reader, root, constant_keys[i].section);
    return diag->errors == errors_before ? reader.technology : NULL;
}

const Technology *technology_load(Arena *arena, const char *name_or_path, Diagnostics *diag) {
    const char *name = name_or_path ? name_or_path : DEFAULT_TECHNOLOGY;
    TextList names = {0};
    const Source *source = stock_source(arena, name, &names);

    if (!source && (strpbrk(name, "./") || access(name, F_OK) == 0)) {
        source = source_read(arena, name, LARGEST_SPEC_BYTES, NOWHERE, diag);
    } else if (!source) {
        LIST_PUSH(arena, names, "a YAML file");
        diag_error(diag, NOWHERE, "no technology is named '%s'%s", name, hint_among(arena, name, names));
    }
    return source ? technology_parse(arena, source, diag) : NULL;
}
