/* Assembles microcode's text form.
 *
 * Until it is verified, each operation's place is its line of the text, so that the verifier's messages point there.
 * Then the places that the text gives are put in.
 */
#include <ctype.h>
#include <stdlib.h>

#include "backend/microcode/format.h"

typedef struct {
    const char *name;
    uint32_t address, op; /* `op` only for a branch that names the label */
    Place place;
} AssemblyLabel;

typedef LIST(AssemblyLabel) AssemblyLabels;

typedef struct {
    Scanner scanner;
    KnownNames known;
    Arena *arena;
    const Machine *machine;
    LIST(Place) given; /* the places that the text gives, for every kernel and operation in order */

    /* Of the current kernel. */
    UcKernel kernel;
    AssemblyLabels labels, targets;
    bool in_loop, in_instruction;
} Assembler;

/* Finds a name among `count` items of `size` bytes, each of which starts with its name. Only if the first pass fails
 * does a second look for a near miss to suggest. */
static uint32_t find_named(Assembler *assembler, const char *name, Place place, const char *what, const void *items,
                           uint32_t count, size_t size) {
    NearName search = {.wanted = name};
    for (uint32_t pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < count; i++) {
            const char *candidate = *(const char *const *)((const char *)items + i * size);
            if (strcmp(candidate, name) == 0) return i;
            if (pass) near_name_offer(&search, candidate);
        }
    return scan_fail(&assembler->scanner, place, "there is no %s '%s'%s", what, name,
                     near_name_hint(assembler->arena, search));
}

static uint32_t scan_named(Assembler *assembler, const char *what, const void *items, uint32_t count, size_t size) {
    Place place = scan_here(&assembler->scanner);
    const char *name = scan_word(&assembler->scanner, arena_format(assembler->arena, "a %s", what));
    return find_named(assembler, name, place, what, items, count, size);
}

#define ITEMS(list) (list).items, (list).count, sizeof *(list).items

static Register scan_register(Assembler *assembler) {
    Register name = {.file = scan_named(assembler, "register file", ITEMS(assembler->machine->files))};
    scan_expect(&assembler->scanner, "[");
    name.index = scan_number(&assembler->scanner, "a register's number");
    scan_expect(&assembler->scanner, "]");
    return name;
}

/* A result of 64 bits is set a word at a time, and its high word is `NAME[1]`. */
static uint32_t scan_result_word(Scanner *scanner, const Param *result) {
    if (!scan_take(scanner, "[")) return result->index;

    Place place = scan_here(scanner);
    uint32_t word = scan_number(scanner, "a word's number");
    scan_expect(scanner, "]");
    if (word < result->type->words) return result->index + word;
    return scan_fail(scanner, place, "'%s' has no word %u", result->name, word);
}

static uint32_t scan_param_index(Assembler *assembler, bool wants_result) {
    const Signature *signature = &assembler->kernel.signature;
    Place place = scan_here(&assembler->scanner);
    const char *what = wants_result ? "result" : "stream";
    uint32_t at = scan_named(assembler, what, ITEMS(signature->params));
    if (assembler->scanner.failed) return 0;

    const Param *param = &signature->params.items[at];
    if (wants_result && param->kind == PARAM_RESULT) return scan_result_word(&assembler->scanner, param);
    if (!wants_result && (param->kind == PARAM_INPUT || param->kind == PARAM_OUTPUT)) return param->index;
    return scan_fail(&assembler->scanner, place, "'%s' is not a %s", param->name, what);
}

static Word scan_field(Assembler *assembler, MicroKind kind) {
    Scanner *scanner = &assembler->scanner;
    switch (micro_field(kind)) {
    case FIELD_NONE: return 0;
    case FIELD_WORD: return scan_number(scanner, "an integer");
    case FIELD_ARGUMENT: return scan_number(scanner, "an argument word's number");
    case FIELD_BASE: return scan_number(scanner, "a base address");
    case FIELD_STREAM: return scan_param_index(assembler, false);
    case FIELD_RESULT: return scan_param_index(assembler, true);
    case FIELD_CUSTOM: return scan_custom_name(scanner, assembler->machine);
    case FIELD_TARGET: break;
    }

    /* A target may come later in the text, so it is resolved at the kernel's end. */
    uint32_t address = assembler->kernel.instructions.count - 1;
    AssemblyLabel target = {NULL, address, assembler->kernel.instructions.items[address].count, scan_here(scanner)};
    target.name = scan_word(scanner, "a label");
    LIST_PUSH(assembler->arena, assembler->targets, target);
    return 0;
}

static bool comes_next(Scanner *scanner, const char *sign) {
    Scanner probe = *scanner;
    return scan_take(&probe, sign);
}

static UcRead scan_register_operand(Assembler *assembler, const Unit *unit, uint32_t k) {
    Scanner *scanner = &assembler->scanner;
    Place place = scan_here(scanner);
    Register from = scan_register(assembler);

    uint32_t input = implied_input(unit, k, from.file);
    if (scan_take(scanner, "/")) input = scan_number(scanner, "an input's number");
    if (input >= unit->input_count || unit->inputs[input] != from.file)
        scan_fail(scanner, place, "unit %s has no such input from file %s", unit->name,
                  assembler->machine->files.items[from.file].name);
    return (UcRead){.input = input, .index = from.index};
}

/* Whether the unit takes it is left to the verifier. */
static UcRead scan_immediate(Scanner *scanner, const Unit *unit, uint32_t k) {
    UcRead read = {.input = implied_immediate_input(unit, k), .is_immediate = true};
    if (read.input == unit->input_count) read.input = k;

    read.index = scan_number(scanner, "an integer");
    if (scan_take(scanner, "/")) read.input = scan_number(scanner, "an input's number");
    return read;
}

static void scan_operands(Assembler *assembler, UcOp *op) {
    Scanner *scanner = &assembler->scanner;
    const Unit *unit = &assembler->machine->units.items[op->unit];
    while (!scan_at_line_end(scanner) && !comes_next(scanner, "=>") && !comes_next(scanner, "@")) {
        Place place = scan_here(scanner);
        if (op->read_count == MAX_OPERANDS) scan_fail(scanner, place, "no operation takes so many operands");

        char first = scan_peek(scanner);
        UcRead read = first == '-' || isdigit((unsigned char)first)
                          ? scan_immediate(scanner, unit, op->read_count)
                          : scan_register_operand(assembler, unit, op->read_count);
        if (!scanner->failed) op->reads[op->read_count++] = read;
    }
}

static void scan_op(Assembler *assembler) {
    Scanner *scanner = &assembler->scanner;
    UcOp op = {.bus = NO_BUS, .place = scan_here(scanner)};

    if (!assembler->in_instruction) {
        scan_expected(scanner, "a label and ':' to start an instruction");
        return;
    }

    if (scan_take(scanner, "[")) {
        op.stage = scan_number(scanner, "a stage");
        scan_expect(scanner, "]");
    }
    op.unit = scan_named(assembler, "unit", ITEMS(assembler->machine->units));
    Place place = scan_here(scanner);
    const char *name = scan_word(scanner, "an operation");
    if (!micro_from_name(name, &op.op)) scan_fail(scanner, place, "there is no operation '%s'", name);
    if (scanner->failed) return;

    op.op.field = scan_field(assembler, op.op.kind);
    scan_operands(assembler, &op);

    if (scan_take(scanner, "=>")) op.bus = (int32_t)scan_named(assembler, "bus", ITEMS(assembler->machine->buses));
    while (!scan_at_line_end(scanner) && !comes_next(scanner, "@"))
        LIST_PUSH(assembler->arena, op.writes, scan_register(assembler));

    LIST_PUSH(assembler->arena, assembler->given, scan_place(scanner, &assembler->known));
    LIST_PUSH(assembler->arena, assembler->kernel.instructions.items[assembler->kernel.instructions.count - 1], op);
}

static bool scan_label(Assembler *assembler) {
    Scanner *scanner = &assembler->scanner;
    if (comes_next(scanner, "[")) return false;

    Scanner before = *scanner;
    AssemblyLabel label = {.address = assembler->kernel.instructions.count, .place = scan_here(scanner)};
    label.name = scan_word(scanner, "a label, an operation or 'end'");
    if (!scan_take(scanner, ":")) {
        scanner->at = before.at;
        return false;
    }

    LIST_PUSH(assembler->arena, assembler->labels, label);
    LIST_PUSH(assembler->arena, assembler->kernel.instructions, (UcInstruction){0});
    assembler->in_instruction = true;
    return true;
}

/* Reads one line of a kernel, and gives false at the kernel's end. */
static bool scan_kernel_line(Assembler *assembler) {
    Scanner *scanner = &assembler->scanner;
    UcKernel *kernel = &assembler->kernel;
    Place place = scan_here(scanner);
    if (scan_take(scanner, "pipeline")) {
        if (assembler->in_loop) scan_fail(scanner, place, "pipelined loops do not nest");
        LIST_PUSH(assembler->arena, kernel->loops,
                  (UcLoop){kernel->instructions.count, 0, scan_number(scanner, "the number of stages")});
        assembler->in_loop = true;
        assembler->in_instruction = false;
    } else if (scan_take(scanner, "end")) {
        if (!assembler->in_loop) return false;
        scan_expect(scanner, "pipeline");
        UcLoop *loop = &kernel->loops.items[kernel->loops.count - 1];
        loop->length = kernel->instructions.count - loop->first;
        assembler->in_loop = assembler->in_instruction = false;
    } else if (!scan_label(assembler) || !scan_at_line_end(scanner)) {
        scan_op(assembler);
    }
    return true;
}

static int compare_labels(const void *a, const void *b) {
    return strcmp(((const AssemblyLabel *)a)->name, ((const AssemblyLabel *)b)->name);
}

static void resolve_targets(Assembler *assembler) {
    AssemblyLabels *labels = &assembler->labels;
    LIST_PUSH(assembler->arena, *labels,
              (AssemblyLabel){.name = "end", .address = assembler->kernel.instructions.count});
    qsort(labels->items, labels->count, sizeof(AssemblyLabel), compare_labels);

    for (uint32_t i = 1; i < labels->count; i++) {
        const AssemblyLabel *pair = &labels->items[i - 1];
        if (compare_labels(pair, pair + 1) == 0)
            scan_fail(&assembler->scanner, pair[pair[1].address > pair[0].address].place,
                      "the label '%s' is used twice", pair->name);
    }

    for (uint32_t i = 0; i < assembler->targets.count && !assembler->scanner.failed; i++) {
        const AssemblyLabel *target = &assembler->targets.items[i];
        const AssemblyLabel *label =
            bsearch(target, labels->items, labels->count, sizeof(AssemblyLabel), compare_labels);
        if (label)
            assembler->kernel.instructions.items[target->address].items[target->op].op.field = label->address;
        else
            scan_fail(&assembler->scanner, target->place, "there is no label '%s'", target->name);
    }
}

static UcKernel scan_kernel(Assembler *assembler) {
    Scanner *scanner = &assembler->scanner;
    Place place = scan_here(scanner);
    assembler->kernel = (UcKernel){.signature = scan_signature(scanner, &assembler->known)};
    assembler->labels.count = assembler->targets.count = 0;
    assembler->in_instruction = false;

    LIST_PUSH(assembler->arena, assembler->given, assembler->kernel.signature.place);
    assembler->kernel.signature.place = place;

    while ((scan_next_line(scanner) || scan_expected(scanner, "'end'")) && scan_kernel_line(assembler)) continue;
    resolve_targets(assembler);
    return assembler->kernel;
}

/* Reads a stock machine's name, or YAML up to `end`. The YAML gets a blank line for each line before it, so that its
 * errors have the right line numbers. */
static Machine *scan_machine(Scanner *scanner) {
    scan_expect(scanner, "machine");
    if (!scan_at_line_end(scanner)) {
        Place place = scan_here(scanner);
        const char *name = scan_word(scanner, "a stock machine");
        for (uint32_t i = 0; machine_stock_name(i); i++)
            if (strcmp(name, machine_stock_name(i)) == 0)
                return machine_load(scanner->arena, name, NULL, 0, scanner->diag);
        scan_fail(scanner, place, "no stock machine is named '%s'", name);
    }

    scan_raw_line(scanner);
    size_t start = scanner->at;
    uint32_t lines_before = scanner->line - 1;
    while (strncmp(scanner->source->text + scanner->at, "end", 3) != 0 && scan_raw_line(scanner)) continue;
    size_t size = scanner->at - start;
    if (!scan_expect(scanner, "end")) return NULL;

    char *text = arena_alloc(scanner->arena, lines_before + size + 1, 1);
    memset(text, '\n', lines_before);
    memcpy(text + lines_before, scanner->source->text + start, size);
    Source yaml = {scanner->source->path, text, .size = lines_before + size};
    return machine_parse(scanner->arena, ARENA_COPY(scanner->arena, Source, &yaml, 1), NULL, 0, scanner->diag);
}

static bool scan_version(Scanner *scanner) {
    scan_expect(scanner, "microcode");
    Place place = scan_here(scanner);
    uint32_t version = scan_number(scanner, "the format's version");
    if (version != FORMAT_VERSION)
        scan_fail(scanner, place, "this is microcode of format version %u, and this streamc reads version %d", version,
                  FORMAT_VERSION);
    return scan_next_line(scanner) || scan_expected(scanner, "'machine'");
}

static void put_given_places(UcFile *file, const Place *given) {
    for (uint32_t i = 0; i < file->kernels.count; i++) {
        UcKernel *kernel = &file->kernels.items[i];
        kernel->signature.place = *given++;
        for (uint32_t at = 0; at < kernel->instructions.count; at++)
            for (uint32_t k = 0; k < kernel->instructions.items[at].count; k++)
                kernel->instructions.items[at].items[k].place = *given++;
    }
}

/* Up to the end of the text, or the line `programs`. */
static UcFile *scan_kernels(Assembler *assembler, Arena *arena, const Source *text, Diagnostics *diag) {
    *assembler = (Assembler){.scanner = scan_start(arena, text, '#', diag), .arena = arena};
    Scanner *scanner = &assembler->scanner;
    UcFile *file = ARENA_NEW(arena, UcFile);
    Machine *machine = scan_version(scanner) ? scan_machine(scanner) : NULL;
    if (!machine) return NULL;
    file->machine = assembler->machine = machine;

    while (scan_next_line(scanner) && !comes_next(scanner, "programs"))
        if (scan_take(scanner, "custom"))
            scan_custom(scanner, machine);
        else if (scan_take(scanner, "kernel") || scan_expected(scanner, "'kernel' or 'programs'"))
            LIST_PUSH(arena, file->kernels, scan_kernel(assembler));
    return scanner->failed ? NULL : file;
}

UcFile *kernels_assemble(Arena *arena, const Source *text, Diagnostics *diag) {
    Assembler assembler;
    return scan_kernels(&assembler, arena, text, diag);
}

UcFile *microcode_assemble(Arena *arena, const Source *text, Diagnostics *diag) {
    Assembler assembler;
    UcFile *file = scan_kernels(&assembler, arena, text, diag);
    if (!file || !kernels_verify(file, diag)) return NULL;

    put_given_places(file, assembler.given.items);
    if (scan_take(&assembler.scanner, "programs")) programs_assemble(&assembler.scanner, &assembler.known, file);
    return !assembler.scanner.failed && (file->programs.count == 0 || programs_verify(file, diag)) ? file : NULL;
}
