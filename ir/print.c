/* Writes the text form, which docs/ir.md describes. Values are numbered in the order they appear. */

#include "ir/ir.h"
#include "ir/support/scan.h"

enum { INDENT = 2, LARGEST_DECIMAL = 99999 };

typedef struct {
    const Function *function;
    FILE *out;
    Arena arena;
    uint32_t *numbers; /* by value */
    uint32_t numbered;
    const char *path; /* of the last `file` line */
    int depth;
} IrPrinter;

static void print_word(FILE *out, Word word) {
    int32_t value = (int32_t)word;
    if (value >= -LARGEST_DECIMAL && value <= LARGEST_DECIMAL)
        fprintf(out, "%d", value);
    else
        fprintf(out, "0x%08x", word);
}

static void print_operand(const IrPrinter *printer, Value value) {
    const Instr *instr = ir_at(printer->function, value);
    if (value == NO_VALUE)
        fputc('_', printer->out);
    else if (instr->kind == INSTR_CONST)
        print_word(printer->out, instr->word);
    else if (instr->kind == INSTR_ARGUMENT)
        fprintf(printer->out, "$%u", instr->index);
    else if (instr->kind == INSTR_CID)
        fputs("cid", printer->out);
    else
        fprintf(printer->out, "%%%u", printer->numbers[value]);
}

static void print_type(FILE *out, const Type *type) {
    for (; type->kind == TYPE_ARRAY; type = type->element) fprintf(out, "[%u]", type->count);
    fputs(type->kind == TYPE_WORD ? word_type_name(type->word) : type->name, out);
    if (type->kind == TYPE_WORD) return;
    for (uint32_t i = 0; i < type->count; i++) {
        fprintf(out, "%s%s: ", i ? ", " : "{", type->fields[i].name);
        print_type(out, type->fields[i].type);
    }
    fputc('}', out);
}

static void indent(const IrPrinter *printer) { fprintf(printer->out, "%*s", INDENT * printer->depth, ""); }

/* Indents a new line. If its place is in another source than the last, a `file` line comes first. */
static void start_line(IrPrinter *printer, Place place) {
    if (place.source && (!printer->path || strcmp(printer->path, place.source->path) != 0)) {
        printer->path = place.source->path;
        indent(printer);
        fputs("file ", printer->out);
        print_quoted(printer->path, printer->out);
        fputc('\n', printer->out);
    }
    indent(printer);
}

static void print_place(FILE *out, Place place) { fprintf(out, " @%u:%u", place.line, place.column); }

static void print_opcode(IrPrinter *printer, const Instr *instr) {
    FILE *out = printer->out;
    if (instr->kind == INSTR_ARITH || instr->kind == INSTR_MICRO)
        fprintf(out, "%s%s", instr->kind == INSTR_MICRO ? "micro." : "",
                micro_name(&printer->arena, instr_micro_op(instr)));
    else if (instr->kind == INSTR_REDUCE)
        fputs(micro_name(&printer->arena, (MicroOp){MICRO_REDUCE, instr->op, instr->type, 0}), out);
    else if (instr->kind == INSTR_HOST)
        fprintf(out, "host.%s", host_op_name(instr->host));
    else
        fputs(instr_kind_name(instr->kind), out);
}

static bool has_index(const Instr *instr) {
    if (instr->kind == INSTR_HOST) return instr->host == HOST_CALL;
    if (instr->kind == INSTR_MICRO) return micro_field(instr->micro) != FIELD_NONE;
    return instr_effect(instr) != EFFECT_NONE && !instr->region && instr->kind != INSTR_PRINT &&
           !instr_has_address(instr);
}

static void print_attributes(FILE *out, const Instr *instr) {
    for (uint32_t i = 0; i < instr->slot_count; i++) fprintf(out, " slot=%u", instr->slots[i]);
    if (instr->word || instr->kind == INSTR_FIELD) fprintf(out, " word=%u", instr->word);
    if (instr->distance) fprintf(out, " distance=%u", instr->distance);
    for (uint32_t k = 1; instr->kind == INSTR_PRINT && k < instr->operand_count; k++)
        fprintf(out, " type=%s", word_type_name(instr->printed[k - 1]));
    if (instr->kind == INSTR_LOOP) fprintf(out, " role=%s", loop_role_name(instr->region->role));
    if (instr->kind == INSTR_LOOP && instr->region->unroll) fprintf(out, " unroll=%u", instr->region->unroll);
    if (instr->hint) fprintf(out, " hint=%s", instr->hint == HINT_RARE ? "rare" : "unit");

    if (instr->text) {
        fputs(" text=", out);
        print_quoted(instr->text, out);
    }
    if (instr->name) {
        fputs(" name=", out);
        print_quoted(instr->name, out);
    }
}

static void print_block(IrPrinter *printer, const Block *block);

static void print_region(IrPrinter *printer, const Region *region) {
    fputs(" {\n", printer->out);
    printer->depth++;
    print_block(printer, &region->phis);
    print_block(printer, &region->body);

    if (region->otherwise.count) {
        fprintf(printer->out, "%*s} else {\n", INDENT * (printer->depth - 1), "");
        print_block(printer, &region->otherwise);
    }

    printer->depth--;
    indent(printer);
    fputs("}\n", printer->out);
    print_block(printer, &region->results);
}

static void print_block(IrPrinter *printer, const Block *block) {
    for (uint32_t i = 0; i < block->count; i++) {
        const Instr *instr = ir_at(printer->function, block->items[i]);
        start_line(printer, instr->place);
        if (printer->numbers[block->items[i]]) fprintf(printer->out, "%%%u = ", printer->numbers[block->items[i]]);

        print_opcode(printer, instr);
        if (has_index(instr)) fprintf(printer->out, "[%u]", instr->index);
        for (uint32_t k = 0; k < instr->operand_count; k++) {
            fputs(k ? ", " : " ", printer->out);
            print_operand(printer, instr->operands[k]);
        }

        print_attributes(printer->out, instr);
        print_place(printer->out, instr->place);
        if (instr->region)
            print_region(printer, instr->region);
        else
            fputc('\n', printer->out);
    }
}

static void number_value(void *context, Value value) {
    IrPrinter *printer = context;
    const Instr *instr = ir_at(printer->function, value);
    bool has_fields = instr->kind == INSTR_TAKE ||
                      (instr->kind == INSTR_HOST && (instr->host == HOST_GET || instr->host == HOST_CALL));
    if (has_fields || instr_has_value(instr)) printer->numbers[value] = ++printer->numbered;
}

static void print_tables(const Function *function, FILE *out) {
    for (uint32_t i = 0; i < function->arrays.count; i++) {
        const Array *array = &function->arrays.items[i];
        fprintf(out, "  array[%u] ", i);
        print_quoted(array->name ? array->name : "", out);
        fprintf(out, " %u", array->words);
        if (array->is_kept) fputs(" kept", out);
        if (array->start == ARRAY_ARGUMENTS) fprintf(out, " = $%u", array->first_argument);
        for (uint32_t k = 0; array->start == ARRAY_CONSTANTS && k < array->words; k++) {
            fputs(k ? ", " : " = ", out);
            print_word(out, array->constants[k]);
        }
        fputc('\n', out);
    }

    for (uint32_t i = function->signature.stream_count; i < function->streams.count; i++) {
        const Stream *stream = &function->streams.items[i];
        fprintf(out, "  stream[%u] ", i);
        print_quoted(stream->name ? stream->name : "", out);
        fputc(' ', out);
        print_type(out, stream->type);
        fputc('\n', out);
    }
}

static void print_branches(IrPrinter *printer) {
    for (uint32_t i = 0; i < printer->function->branches.count; i++) {
        const SourceBranch *branch = &printer->function->branches.items[i];
        start_line(printer, branch->then_first);
        fputs("branch", printer->out);
        print_place(printer->out, branch->then_first);
        print_place(printer->out, branch->then_last);
        print_place(printer->out, branch->else_last);
        print_place(printer->out, branch->place);
        fputc('\n', printer->out);
    }
}

/* A kernel shows its lanes if they are not `usual_lanes`. */
static void print_function(const Function *function, uint32_t usual_lanes, FILE *out) {
    const Signature *signature = &function->signature;
    IrPrinter printer = {.function = function, .out = out};
    printer.numbers = ARENA_ARRAY(&printer.arena, uint32_t, function->instrs.count);
    ir_walk(function, &function->body, number_value, &printer);

    start_line(&printer, signature->place);
    fprintf(out, "%s %s(", function->is_program ? "program" : "kernel", signature->name);
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        fprintf(out, "%s%s %s: ", i ? ", " : "", param->is_table ? "table" : param_kind_name(param->kind), param->name);
        print_type(out, param->type);
    }
    fputc(')', out);
    if (!function->is_program && function->lanes != usual_lanes) fprintf(out, " lanes %u", function->lanes);
    print_place(out, signature->place);
    fputs(" {\n", out);

    printer.depth++;
    print_tables(function, out);
    print_branches(&printer);
    print_block(&printer, &function->body);
    fputs("}\n", out);

    arena_free(&printer.arena);
}

void ir_print_function(const Function *function, FILE *out) { print_function(function, function->lanes, out); }

void ir_print(const Module *module, FILE *out) {
    fprintf(out, "lanes %u\n", module->lanes);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        fputc('\n', out);
        print_function(module->functions.items[i], module->lanes, out);
    }
}
