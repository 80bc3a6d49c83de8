/* Prints the text form of verified microcode. scan.c and assemble.c read it back. */
#include <stdlib.h>

#include "backend/microcode/format.h"

/* An immediate this small is printed in decimal. */
enum { SMALL_INTEGER = 1 << 16, LABEL_WIDTH = 6 };

void print_place(MicrocodePrinter *printer, Place place) {
    if (!place.source) return;
    fputs(" @ ", printer->out);
    if (!printer->last_path || strcmp(printer->last_path, place.source->path) != 0) {
        print_quoted(place.source->path, printer->out);
        fputc(':', printer->out);
        printer->last_path = place.source->path;
    }
    fprintf(printer->out, "%u:%u", place.line, place.column);
}

static void print_type(MicrocodePrinter *printer, const Type *type) {
    const Type *base = type;
    while (base->kind == TYPE_ARRAY) base = base->element;
    fputs(base->kind == TYPE_WORD ? word_type_name(base->word) : base->name, printer->out);

    if (base->kind == TYPE_RECORD && known_record(&printer->known, base->name) == printer->known.records.count) {
        for (uint32_t i = 0; i < base->count; i++) {
            fputs(i ? ", " : "{", printer->out);
            print_type(printer, base->fields[i].type);
            fprintf(printer->out, " %s", base->fields[i].name);
        }
        fputc('}', printer->out);
        LIST_PUSH(&printer->arena, printer->known.records, base);
    }

    for (; type != base; type = type->element) fprintf(printer->out, "[%u]", type->count);
}

void print_signature(MicrocodePrinter *printer, const Signature *signature) {
    static const char *const around[][2] = {[PARAM_VALUE] = {"", ""},
                                            [PARAM_INPUT] = {"istream<", ">"},
                                            [PARAM_OUTPUT] = {"ostream<", ">"},
                                            [PARAM_RESULT] = {"", "&"}};

    fprintf(printer->out, "%s(", signature->name);
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        fprintf(printer->out, "%s%s", i ? ", " : "", around[param->kind][0]);
        print_type(printer, param->type);
        fprintf(printer->out, "%s %s", around[param->kind][1], param->name);
    }
    fputc(')', printer->out);
    print_place(printer, signature->place);
}

static void print_word(FILE *out, Word word) {
    fprintf(out, llabs((int32_t)word) < SMALL_INTEGER ? " %d" : " 0x%08x", word);
}

static void print_field(FILE *out, const Machine *machine, const UcKernel *kernel, MicroOp op) {
    const Param *param = kernel->signature.params.items;
    switch (micro_field(op.kind)) {
    case FIELD_NONE: break;
    case FIELD_WORD: print_word(out, op.field); break;
    case FIELD_ARGUMENT:
    case FIELD_BASE: fprintf(out, " %u", op.field); break;
    case FIELD_STREAM: fprintf(out, " %s", signature_stream(&kernel->signature, op.field)->name); break;
    case FIELD_CUSTOM: fprintf(out, " %s", machine->customs[op.field].name); break;
    case FIELD_RESULT:
        while (param->kind != PARAM_RESULT || op.field - param->index >= param->type->words) param++;
        fprintf(out, " %s", param->name);
        if (op.field != param->index) fprintf(out, "[%u]", op.field - param->index);
        break;
    case FIELD_TARGET:
        if (op.field == kernel->instructions.count)
            fputs(" end", out);
        else
            fprintf(out, " %u", op.field);
        break;
    }
}

static void print_operand(FILE *out, const Machine *machine, const Unit *unit, uint32_t k, UcRead read) {
    uint32_t file = unit->inputs[read.input];
    if (read.is_immediate)
        print_word(out, read.index);
    else
        fprintf(out, " %s[%u]", machine->files.items[file].name, read.index);

    uint32_t implied = read.is_immediate ? implied_immediate_input(unit, k) : implied_input(unit, k, file);
    if (implied != read.input) fprintf(out, "/%u", read.input);
}

static void print_op(MicrocodePrinter *printer, const Machine *machine, const UcKernel *kernel, const UcOp *op) {
    FILE *out = printer->out;
    const Unit *unit = &machine->units.items[op->unit];
    fprintf(out, "%-9s %s", unit->name, micro_name(&printer->arena, op->op));
    print_field(out, machine, kernel, op->op);

    for (uint32_t k = 0; k < op->read_count; k++) print_operand(out, machine, unit, k, op->reads[k]);

    if (op->bus != NO_BUS) fprintf(out, " => %s", machine->buses.items[op->bus].name);
    for (uint32_t k = 0; k < op->writes.count; k++)
        fprintf(out, " %s[%u]", machine->files.items[op->writes.items[k].file].name, op->writes.items[k].index);

    print_place(printer, op->place);
    fputc('\n', out);
}

static void print_kernel(MicrocodePrinter *printer, const Machine *machine, const UcKernel *kernel) {
    FILE *out = printer->out;
    fputs("\nkernel ", out);
    print_signature(printer, &kernel->signature);
    fputc('\n', out);

    uint32_t loops_done = 0;
    for (uint32_t at = 0; at < kernel->instructions.count; at++) {
        const UcLoop *loop = loops_done < kernel->loops.count ? &kernel->loops.items[loops_done] : NULL;
        if (loop && at < loop->first) loop = NULL;
        if (loop && at == loop->first) fprintf(out, "pipeline %u\n", loop->stages);

        const UcInstruction *instruction = &kernel->instructions.items[at];
        fprintf(out, "%*u:%s", LABEL_WIDTH - 1, at, instruction->count ? "" : "\n");
        for (uint32_t k = 0; k < instruction->count; k++) {
            fprintf(out, "%*s", k ? LABEL_WIDTH + 1 : 1, "");
            if (loop) fprintf(out, "[%u] ", instruction->items[k].stage);
            print_op(printer, machine, kernel, &instruction->items[k]);
        }

        if (!loop || at + 1 < loop->first + loop->length) continue;
        fputs("end pipeline\n", out);
        loops_done++;
    }
    fputs("end\n", out);
}

void microcode_print(const UcFile *file, FILE *out) {
    MicrocodePrinter printer = {.out = out};
    fprintf(out, "microcode %d\n\nmachine\n", FORMAT_VERSION);
    for (char *rest = machine_text(&printer.arena, file->machine); *rest;)
        fprintf(out, "    %s\n", strsep(&rest, "\n"));
    fprintf(out, "end\n%s", customs_text(&printer.arena, file->machine));

    for (uint32_t i = 0; i < file->kernels.count; i++) print_kernel(&printer, file->machine, &file->kernels.items[i]);

    if (file->programs.count) {
        fputs("\nprograms\n", out);
        programs_print(&printer, file);
    }
    arena_free(&printer.arena);
}
