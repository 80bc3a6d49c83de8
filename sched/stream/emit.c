/* Writes a planned program as a routine of host code.
 *
 * Value 7 is the variable `v7`, as an unsigned word. Slot 2, named `sums`, is `sums_2`.
 */
#include <assert.h>
#include <ctype.h>

#include "ir/record.h"
#include "sched/stream/emitter.h"

enum { DEEPEST_INDENT = 16 };

/* Indents by the braces that open and close lines. */
void host_line(HostEmitter *emitter, const char *format, ...) {
    emitter->depth -= format[0] == '}';
    fprintf(emitter->out, "%*s", 4 * (int)MIN(emitter->depth, (uint32_t)DEEPEST_INDENT), "");

    va_list arguments;
    va_start(arguments, format);
    vfprintf(emitter->out, format, arguments);
    va_end(arguments);

    fputc('\n', emitter->out);
    emitter->depth += format[strlen(format) - 1] == '{';
}

/* Whether it asks for the length of a stream that may be pending. A gauge then waits for the answer. */
static bool is_late_length(const HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    return instr->kind == INSTR_HOST && instr->host == HOST_LENGTH &&
           emitter->layout->chains.chain_of[value] != NO_CHAIN;
}

static const char *word_of(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    if (instr->kind == INSTR_CONST) return TEXT(emitter, "%u", instr->word);
    if (instr->kind == INSTR_ARGUMENT) return TEXT(emitter, "parameter(%u)", instr->index);
    return instr->kind == INSTR_CID ? "0" : TEXT(emitter, "v%u", value);
}

const char *host_operand(HostEmitter *emitter, const Instr *instr, uint32_t k) {
    return word_of(emitter, instr->operands[k]);
}

static const char *integer(HostEmitter *emitter, const Instr *instr, uint32_t k) {
    Word word = 0;
    if (ir_constant(emitter->function, instr->operands[k], &word)) return TEXT(emitter, "%d", (int32_t)word);
    return TEXT(emitter, "signed(%s)", host_operand(emitter, instr, k));
}

static const char *stream(const HostEmitter *emitter, const Instr *instr, uint32_t k) {
    return k < instr->slot_count ? emitter->streams[instr->slots[k]] : "";
}

static uint32_t add_site(HostEmitter *emitter, Place place, const char *text) {
    LIST_PUSH(emitter->layout->target->arena, emitter->host->sites, (UcSite){place, text});
    return emitter->host->sites.count;
}

static void emit_site(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    const char *text = host_op_name(instr->host);
    if (instr->host == HOST_CALL) text = callee_signature(emitter->layout->target->callees.items[instr->index])->name;

    if (!emitter->sites[value])
        emitter->sites[value] = add_site(emitter, instr->place, instr->host == HOST_ASSERT ? instr->text : text);
    host_line(emitter, "enter(%u);  // line %u: %s", emitter->sites[value] - 1, instr->place.line, text);
}

void host_words(HostEmitter *emitter, const Instr *instr, uint32_t first) {
    for (uint32_t k = first; k < instr->operand_count; k++)
        host_line(emitter, "word[%u] = %s;", k - first, host_operand(emitter, instr, k));
}

/* A transfer adds in one type, so a record of mixed fields takes a scatter for each run of like ones. */
static void emit_scatter_add(HostEmitter *emitter, const Instr *instr) {
    FieldRuns runs = record_runs(&emitter->scratch, emitter->function->streams.items[instr->slots[0]].type);
    for (const FieldRun *run = runs.items; run < runs.items + runs.count; run++) {
        const char *addition = runs.count == 1
                                   ? TEXT(emitter, "%d", run->type)
                                   : TEXT(emitter, "addition_of(%d, %u, %u)", run->type, run->first_word, run->words);
        host_line(emitter, "scatter(%s, %s, %s, %s);", stream(emitter, instr, 0), stream(emitter, instr, 1),
                  stream(emitter, instr, 2), addition);
    }
}

static void emit_operation(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    const char *d = stream(emitter, instr, 0);
    const char *s = stream(emitter, instr, 1);
    const char *t = stream(emitter, instr, 2);
    const char *a = instr->operand_count > 0 ? integer(emitter, instr, 0) : "";
    const char *b = instr->operand_count > 1 ? integer(emitter, instr, 1) : "";

    if (instr->host == HOST_PUSH) host_line(emitter, "make_room(%s);", d);
    if (instr->host == HOST_SET) host_line(emitter, "ready_to_set(%s, %s);", d, a);
    if (instr->host == HOST_PUSH || instr->host == HOST_FILL || instr->host == HOST_SET)
        host_words(emitter, instr, instr->host != HOST_PUSH);
    switch (instr->host) {
    case HOST_DROP: host_line(emitter, "drop(%s);", d); break;
    case HOST_COPY: host_line(emitter, "assign(%s, %s);", d, s); break;
    case HOST_APPEND: host_line(emitter, "append(%s, %s);", d, s); break;
    case HOST_PUSH: host_line(emitter, "push(%s);", d); break;
    case HOST_FILL: host_line(emitter, "fill(%s, %s);", d, a); break;
    case HOST_SLICE:
        host_line(emitter, instr->index == SLICE_FROM_END ? "slice_to_end(%s, %s, %s);" : "slice(%s, %s, %s, %s);", d,
                  s, a, b);
        break;
    case HOST_STRIDED: host_line(emitter, "strided(%s, %s, %s, %s);", d, s, a, b); break;
    case HOST_PROJECT: host_line(emitter, "project(%s, %s, %u);", d, s, instr->word); break;
    case HOST_RECAST:
        host_line(emitter, "recast(%s, %s, %u);", d, s, emitter->function->streams.items[instr->slots[0]].type->bytes);
        break;
    case HOST_GATHER: host_line(emitter, "gather(%s, %s, %s);", d, s, t); break;
    case HOST_SCATTER: host_line(emitter, "scatter(%s, %s, %s, REPLACES);", d, s, t); break;
    case HOST_SCATTER_ADD: emit_scatter_add(emitter, instr); break;
    case HOST_SCATTER_STRIDED:
        host_line(emitter, "scatter_strided(%s, %s, %s, %s, %s);", d, s, a, b, integer(emitter, instr, 2));
        break;
    case HOST_LENGTH:
        host_line(emitter, is_late_length(emitter, value) ? "gauge(gauge%u, %s);" : "var v%u = known_length(%s);",
                  value, d);
        break;
    case HOST_GET: host_line(emitter, "get(%s, %s);", d, a); break;
    case HOST_SET: host_line(emitter, "put_record(%s, %s);", d, a); break;
    case HOST_RANGE:
        host_line(emitter, "count_up(%s, recipe_%u, %s);", d, emitter->layout->target->range->number, a);
        break;
    case HOST_CALL: host_call(emitter, value); break;
    case HOST_ASSERT: host_line(emitter, "if (fails(!%s)) fail_assert();", host_operand(emitter, instr, 0)); break;
    }
}

static void drop_dead(HostEmitter *emitter, Value value) {
    FOR_EACH(slot, emitter->layout->dead_after[value]) host_line(emitter, "drop(%s);", emitter->streams[slot]);
}

/* An output of the program that nothing reads is stored as soon as it is written. */
static void mark_leaving(HostEmitter *emitter, const Instr *instr) {
    if (instr->host != HOST_CALL && instr->host != HOST_APPEND) return;

    for (uint32_t k = 0; k < instr->slot_count; k++) {
        uint32_t slot = instr->slots[k];
        if (slot < emitter->function->signature.stream_count && !emitter->is_read[slot])
            host_line(emitter, "bound_for_memory(%s);", emitter->streams[slot]);
    }
}

/* The fields of a record are read at once, while its words are still there. */
static void emit_host(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    if (instr->host != HOST_DROP && instr->host != HOST_COPY && instr->host != HOST_LENGTH) emit_site(emitter, value);
    emit_operation(emitter, value);

    for (uint32_t i = 0; instr->host == HOST_GET && i < emitter->fields[value].count; i++) {
        Value field = emitter->fields[value].items[i];
        host_line(emitter, "var v%u = word[%u];", field, ir_at(emitter->function, field)->word);
    }

    drop_dead(emitter, value);
    mark_leaving(emitter, instr);
}

static void emit_field(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    Value asked = instr->operands[0];
    HostOp op = ir_at(emitter->function, asked)->host;

    if (op == HOST_CALL) host_line(emitter, "var v%u = result_of(results%u, %u);", value, asked, instr->word);
    if (op == HOST_LENGTH)
        host_line(emitter, is_late_length(emitter, asked) ? "var v%u = known_length(gauge%u);" : "var v%u = v%u;",
                  value, asked);
}

static void emit_block(HostEmitter *emitter, const Block *block);

static void emit_arm(HostEmitter *emitter, const Region *region, const Block *arm, uint32_t side) {
    emit_block(emitter, arm);
    for (uint32_t i = 0; i < region->results.count; i++) {
        Value merge = region->results.items[i];
        host_line(emitter, "v%u = %s;", merge, host_operand(emitter, ir_at(emitter->function, merge), side));
    }
}

static void emit_if(HostEmitter *emitter, const Instr *instr) {
    const Region *region = instr->region;
    for (uint32_t i = 0; i < region->results.count; i++) host_line(emitter, "var v%u;", region->results.items[i]);

    host_line(emitter, "if (%s) {", host_operand(emitter, instr, 0));
    emit_arm(emitter, region, &region->body, 0);
    if (region->otherwise.count || region->results.count) host_line(emitter, "} else {");
    emit_arm(emitter, region, &region->otherwise, 1);
    host_line(emitter, "}");
}

static void emit_loop(HostEmitter *emitter, const Instr *instr) {
    const Block *phis = &instr->region->phis;
    for (uint32_t i = 0; i < phis->count; i++)
        host_line(emitter, "var v%u = %s;", phis->items[i],
                  host_operand(emitter, ir_at(emitter->function, phis->items[i]), PHI_FIRST));

    if (instr->operands[LOOP_COUNT])
        host_line(emitter, "for (var count = %s; count; count -= 1) {", host_operand(emitter, instr, LOOP_COUNT));
    else
        host_line(emitter, "while (1) {");
    emit_block(emitter, &instr->region->body);
    host_line(emitter, "end_round();");

    if (instr->operands[LOOP_AGAIN]) host_line(emitter, "var again = %s;", host_operand(emitter, instr, LOOP_AGAIN));
    for (uint32_t i = 0; i < phis->count; i++)
        host_line(emitter, "var next%u = %s;", phis->items[i],
                  host_operand(emitter, ir_at(emitter->function, phis->items[i]), PHI_NEXT));
    for (uint32_t i = 0; i < phis->count; i++) host_line(emitter, "v%u = next%u;", phis->items[i], phis->items[i]);
    if (instr->operands[LOOP_AGAIN]) host_line(emitter, "if (!again) break;");
    host_line(emitter, "}");

    for (uint32_t i = 0; i < instr->region->results.count; i++) {
        Value exit = instr->region->results.items[i];
        host_line(emitter, "var v%u = %s;", exit, host_operand(emitter, ir_at(emitter->function, exit), 0));
    }
}

static void emit_arithmetic(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    const char *operands = host_operand(emitter, instr, 0);
    for (uint32_t k = 1; k < instr->operand_count; k++)
        operands = TEXT(emitter, "%s, %s", operands, host_operand(emitter, instr, k));
    host_line(emitter, "var v%u = @%s(%s);", value, micro_name(&emitter->scratch, instr_micro_op(instr)), operands);
}

/* A program has one lane, so what works across lanes has little to do. */
static void emit_instr(HostEmitter *emitter, Value value) {
    const Instr *instr = ir_at(emitter->function, value);
    switch (instr->kind) {
    case INSTR_ARITH: emit_arithmetic(emitter, value); break;
    case INSTR_COMM:
    case INSTR_ANY:
    case INSTR_COUNT:
    case INSTR_REDUCE: host_line(emitter, "var v%u = %s;", value, host_operand(emitter, instr, 0)); break;
    case INSTR_SCAN: host_line(emitter, "var v%u = 0;", value); break;
    case INSTR_LOAD:
        host_line(emitter, "var v%u = array%u[%s];", value, instr->index, host_operand(emitter, instr, 0));
        break;
    case INSTR_STORE:
        host_line(emitter, "if (%s) array%u[%s] = %s;", host_operand(emitter, instr, 2), instr->index,
                  host_operand(emitter, instr, 0), host_operand(emitter, instr, 1));
        break;
    case INSTR_CLEAR:
        host_line(emitter, "clear(array%u, %u);", instr->index, emitter->function->arrays.items[instr->index].words);
        break;
    case INSTR_RESULT: host_line(emitter, "give_result(%u, %s);", instr->index, host_operand(emitter, instr, 0)); break;
    case INSTR_IF: emit_if(emitter, instr); break;
    case INSTR_LOOP: emit_loop(emitter, instr); break;
    case INSTR_HOST: emit_host(emitter, value); break;
    case INSTR_FIELD: emit_field(emitter, value); break;
    case INSTR_PRINT: break;
    case INSTR_CONST:
    case INSTR_ARGUMENT:
    case INSTR_CID:
    case INSTR_LEFT:
    case INSTR_READY:
    case INSTR_TAKE:
    case INSTR_PEEK:
    case INSTR_PEEK_AT:
    case INSTR_LENGTH:
    case INSTR_LOOKUP:
    case INSTR_PUT:
    case INSTR_MERGE:
    case INSTR_PHI:
    case INSTR_EXIT:
    case INSTR_FETCH:
    case INSTR_POKE:
    case INSTR_MICRO: assert(!"not an instruction of a program's block");
    }
    if (instr->region) drop_dead(emitter, value);
}

static void emit_block(HostEmitter *emitter, const Block *block) { FOR_EACH(value, *block) emit_instr(emitter, value); }

static void note_uses(void *context, Value value) {
    HostEmitter *emitter = context;
    const Instr *instr = ir_at(emitter->function, value);
    if (instr->kind == INSTR_FIELD) LIST_PUSH(&emitter->scratch, emitter->fields[instr->operands[0]], value);

    /* Reading a single record, or the length, needs no copy in the SRF. */
    const Module *module = &emitter->layout->target->catalog->module;
    for (uint32_t k = 0; k < instr->slot_count && instr->host != HOST_LENGTH && instr->host != HOST_GET; k++)
        emitter->is_read[instr->slots[k]] |= ir_slot_access(module, instr, k) == SLOT_READ;
}

static void declare_arrays(HostEmitter *emitter) {
    for (uint32_t i = 0; i < emitter->function->arrays.count; i++) {
        const Array *array = &emitter->function->arrays.items[i];
        host_line(emitter, "var array%u = new(%u);", i, array->words);
        if (array->start == ARRAY_ARGUMENTS)
            host_line(emitter, "for (var i = 0; i < %u; i += 1) array%u[i] = parameter(%u + i);", array->words, i,
                      array->first_argument);
        for (uint32_t k = 0; array->start == ARRAY_CONSTANTS && k < array->words; k++)
            if (array->constants[k]) host_line(emitter, "array%u[%u] = %u;", i, k, array->constants[k]);
    }
}

/* A name that came from a `.ir` file may be any text. One that could hide `kernel_1` or `recipe_1` is not used either.
 */
static bool is_usable_name(const char *name) {
    if (!name || !isalpha((unsigned char)*name) || strcmp(name, "kernel") == 0 || strcmp(name, "recipe") == 0)
        return false;
    while (isalnum((unsigned char)*name) || *name == '_') name++;
    return !*name;
}

static void declare_streams(HostEmitter *emitter) {
    const Function *function = emitter->function;
    for (uint32_t i = 0; i < function->streams.count; i++) {
        Stream slot = function->streams.items[i];
        const char *name = emitter->streams[i] =
            TEXT(emitter, "%s_%u", is_usable_name(slot.name) ? slot.name : "stream", i);
        host_line(emitter, "var %s = new_stream(%u);", name, slot.words);
        if (slot.name)
            host_line(emitter, "%s.label = %u;", name, add_site(emitter, function->signature.place, slot.name));
        if (i < function->signature.stream_count && signature_stream(&function->signature, i)->kind == PARAM_INPUT)
            host_line(emitter, "take_input(%s, %u);", name, i);
    }
}

/* Where results and late lengths wait until the program needs them. */
static void declare_late(void *context, Value value) {
    HostEmitter *emitter = context;
    const Instr *instr = ir_at(emitter->function, value);
    if (is_late_length(emitter, value)) host_line(emitter, "var gauge%u = new_stream(1);", value);
    if (instr->kind != INSTR_HOST || instr->host != HOST_CALL || !emitter->fields[value].count) return;

    const Callee *callee = emitter->layout->target->callees.items[instr->index];
    host_line(emitter, "var results%u = new_results(%u);", value, callee_source(callee)->result_count);
    FOR_EACH(field, emitter->fields[value])
    host_line(emitter, "results%u[%u] = 0;", value, ir_at(emitter->function, field)->word);
}

static bool is_output(const Signature *signature, uint32_t slot) {
    return slot < signature->stream_count && signature_writes(signature, slot);
}

/* What follows the last work on streams may run the tasks. By then only the outputs should hold any streams. */
static void emit_body(HostEmitter *emitter) {
    const Function *function = emitter->function;
    const Signature *signature = &function->signature;
    uint32_t end = function->body.count;
    while (end && ir_at(function, function->body.items[end - 1])->kind != INSTR_HOST &&
           !ir_at(function, function->body.items[end - 1])->region)
        end--;
    emit_block(emitter, &(Block){.items = function->body.items, .count = end});

    host_line(emitter, "enter(%u);", add_site(emitter, signature->place, "the outputs") - 1);
    for (uint32_t slot = 0; slot < function->streams.count; slot++)
        if (!is_output(signature, slot)) host_line(emitter, "drop(%s);", emitter->streams[slot]);
    for (uint32_t slot = 0; slot < signature->stream_count; slot++)
        if (is_output(signature, slot)) host_line(emitter, "ready_output(%s);", emitter->streams[slot]);

    host_line(emitter, "run_deferred();");
    for (uint32_t at = end; at < function->body.count; at++) emit_instr(emitter, function->body.items[at]);
    for (uint32_t slot = 0; slot < signature->stream_count; slot++)
        if (is_output(signature, slot)) host_line(emitter, "leave_output(%s, %u);", emitter->streams[slot], slot);
}

void emit_program(const ProgramLayout *layout, UcHost *host, FILE *out) {
    const Function *function = layout->function;
    const Signature *signature = &function->signature;
    HostEmitter emitter = {.layout = layout, .function = function, .host = host, .out = out};
    emitter.streams = ARENA_ARRAY(&emitter.scratch, const char *, function->streams.count);
    emitter.is_read = ARENA_ARRAY(&emitter.scratch, bool, function->streams.count);
    emitter.sites = ARENA_ARRAY(&emitter.scratch, uint32_t, function->instrs.count);
    emitter.fields = ARENA_ARRAY(&emitter.scratch, Block, function->instrs.count);
    ir_walk(function, &function->body, note_uses, &emitter);

    fputc('\n', out);
    host_line(&emitter, "routine " UC_ENTRY_PREFIX "%s() {", signature->name);
    host_line(&emitter, "describe_kernels();");
    declare_streams(&emitter);
    declare_arrays(&emitter);
    ir_walk(function, &function->body, declare_late, &emitter);
    emit_body(&emitter);
    host_line(&emitter, "}");
    arena_free(&emitter.scratch);
}
