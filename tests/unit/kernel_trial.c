/* Builds random kernels and machines from a seed, and runs kernels on the simulator and the interpreter. */
#include "tests/unit/kernel_trial.h"

#include <stdlib.h>

#include "backend/microcode/microcode.h"
#include "ir/build.h"
#include "runtime/interp/interp.h"
#include "sched/stream/stream.h"

enum { ARGUMENTS = 6, ARRAY_WORDS = 8, INPUT = 0, OUTPUT = 1, MOST_CYCLES = 50000000 };

static uint32_t below(uint64_t *state, uint32_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

typedef struct {
    Builder builder;
    uint64_t random;
    Value *variables;
    uint32_t variable_count;
    uint32_t array;
} RandomKernelWriter;

static void write_block(RandomKernelWriter *writer, uint32_t size, uint32_t depth);

static uint32_t pick(RandomKernelWriter *writer, uint32_t limit) { return below(&writer->random, limit); }
static Value *some_variable(RandomKernelWriter *writer) {
    return &writer->variables[pick(writer, writer->variable_count)];
}

static Value some_leaf(RandomKernelWriter *writer) {
    uint32_t kind = pick(writer, 8);
    if (kind == 0) return build_cid(&writer->builder);
    return kind < 4 ? build_argument(&writer->builder, pick(writer, ARGUMENTS))
                    : build_const(&writer->builder, 1 + pick(writer, 40));
}

static Value some_value(RandomKernelWriter *writer) {
    return pick(writer, 6) ? *some_variable(writer) : some_leaf(writer);
}

static Value masked(RandomKernelWriter *writer, Value value, Word mask) {
    return build_binary(&writer->builder, OP_AND, WORD_INT, value, build_const(&writer->builder, mask));
}

/* Uniform, and true about half of the time. */
static Value some_condition(RandomKernelWriter *writer) {
    Value operands[] = {*some_variable(writer), build_const(&writer->builder, 0)};
    Value first = build_instr(&writer->builder, (Instr){.kind = INSTR_COMM, .operands = operands, .operand_count = 2});
    return build_any(&writer->builder, masked(writer, first, 1));
}

static Value some_arithmetic(RandomKernelWriter *writer) {
    static const Op ops[] = {OP_ADD, OP_ADD, OP_SUB, OP_SUB, OP_XOR, OP_XOR, OP_MUL, OP_NOT, OP_SHUFFLE, OP_BITSELECT};
    Op op = pick(writer, 40) ? ops[pick(writer, COUNT_OF(ops))] : OP_DIV;
    Value operands[MAX_OPERANDS] = {0};
    for (uint32_t k = 0; k < op_operand_count(op); k++) operands[k] = some_value(writer);
    return build_arith(&writer->builder, op, WORD_INT, operands[0], operands[1], operands[2]);
}

static void write_access(RandomKernelWriter *writer) {
    Builder *builder = &writer->builder;
    Value all = build_const(builder, 1);
    Value address = masked(writer, some_value(writer), ARRAY_WORDS - 1);
    Value mask = pick(writer, 3) ? all : masked(writer, some_value(writer), 1);
    Value *variable = some_variable(writer);
    uint32_t kind = pick(writer, 5);

    if (kind == 0) {
        *variable = build_instr(builder, (Instr){.kind = INSTR_LOAD, .index = writer->array, OPERANDS(address)});
    } else if (kind == 1) {
        build_instr(builder, (Instr){.kind = INSTR_STORE, .index = writer->array, OPERANDS(address, *variable, mask)});
    } else if (kind == 2) {
        build_instr(builder, (Instr){.kind = INSTR_PUT, .index = OUTPUT, OPERANDS(all, *variable)});
    } else if (kind == 3) {
        *variable = build_instr(builder, (Instr){.kind = INSTR_COMM, OPERANDS(*variable, address)});
    } else {
        Value ready = build_instr(builder, (Instr){.kind = INSTR_READY, .index = INPUT, OPERANDS(all)});
        Value record = build_instr(builder, (Instr){.kind = INSTR_TAKE, .index = INPUT, OPERANDS(all)});
        *variable = build_select(builder, ready, build_field(builder, record, 0), *variable);
    }
}

static Value *saved_variables(const RandomKernelWriter *writer) {
    return ARENA_COPY(writer->builder.arena, Value, writer->variables, writer->variable_count);
}

static void write_if(RandomKernelWriter *writer, uint32_t size, uint32_t depth) {
    Value branch = build_if(&writer->builder, some_condition(writer));
    Value *before = saved_variables(writer);
    write_block(writer, size, depth);
    Value *then = writer->variables;
    writer->variables = before;

    if (pick(writer, 2)) {
        build_else(&writer->builder, branch);
        write_block(writer, pick(writer, size + 1), depth);
    }

    build_end(&writer->builder);
    for (uint32_t i = 0; i < writer->variable_count; i++)
        writer->variables[i] = build_merge(&writer->builder, branch, then[i], writer->variables[i]);
}

/* A loop without a count stops after three rounds, by a counter of its own. */
static void write_loop(RandomKernelWriter *writer, uint32_t size, uint32_t depth) {
    Builder *builder = &writer->builder;
    Value bound =
        pick(writer, 3) ? build_argument(builder, pick(writer, ARGUMENTS)) : build_const(builder, pick(writer, 8));
    Value count = pick(writer, 4) ? masked(writer, bound, 7) : NO_VALUE;
    Value loop = build_loop(builder, count, ROLE_MAIN, pick(writer, 3) ? 0 : 2 + pick(writer, 4));
    Value round = build_phi(builder, loop, build_const(builder, 0));

    Value *phis = ARENA_ARRAY(builder->arena, Value, writer->variable_count);
    for (uint32_t i = 0; i < writer->variable_count; i++)
        writer->variables[i] = phis[i] = build_phi(builder, loop, writer->variables[i]);

    write_block(writer, size, depth);
    build_phi_next(builder, round, build_binary(builder, OP_ADD, WORD_INT, round, build_const(builder, 1)));
    if (!count)
        build_again(builder, loop, build_binary(builder, OP_LT, WORD_INT, round, build_const(builder, 2)));
    else if (!pick(writer, 3))
        build_again(builder, loop, some_condition(writer));

    for (uint32_t i = 0; i < writer->variable_count; i++) build_phi_next(builder, phis[i], writer->variables[i]);
    build_end(builder);
    for (uint32_t i = 0; i < writer->variable_count; i++) writer->variables[i] = build_exit(builder, loop, phis[i]);
}

static void write_statement(RandomKernelWriter *writer) {
    uint32_t kind = pick(writer, 12);
    Value *variable = some_variable(writer);
    if (kind < 2) {
        write_access(writer);
    } else if (kind == 2) {
        Value *other = some_variable(writer);
        Value was = *variable;
        *variable = *other;
        *other = pick(writer, 3) ? was : some_value(writer);
    } else {
        Value value = some_arithmetic(writer);
        *variable = kind % 2 ? value : build_binary(&writer->builder, OP_ADD, WORD_INT, *variable, value);
    }
}

static void write_block(RandomKernelWriter *writer, uint32_t size, uint32_t depth) {
    while (size > 0) {
        bool nests = depth > 0 && !pick(writer, 5);
        uint32_t part = nests ? 1 + pick(writer, size) : 1;
        size -= part;
        if (!nests)
            write_statement(writer);
        else if (pick(writer, 2))
            write_if(writer, part, depth - 1);
        else
            write_loop(writer, part, depth - 1);
    }
}

Function *trial_random_kernel(Arena *arena, uint64_t seed, uint32_t lanes, uint32_t size, uint32_t depth) {
    const Type *word = type_word(WORD_INT);
    Signature signature = {.name = "random"};
    signature_add(arena, &signature, "given", PARAM_VALUE, type_array(arena, word, ARGUMENTS));
    signature_add(arena, &signature, "x", PARAM_INPUT, word);
    signature_add(arena, &signature, "y", PARAM_OUTPUT, word);
    signature_add(arena, &signature, "total", PARAM_RESULT, word);

    RandomKernelWriter writer = {.random = seed * 977 + 1};
    Builder *builder = &writer.builder;
    build_start(builder, arena, &signature, false, lanes);
    writer.array = build_array(builder, (Array){.name = "table", .words = ARRAY_WORDS});
    build_instr(builder, (Instr){.kind = INSTR_CLEAR, .index = writer.array});

    writer.variable_count = 2 + pick(&writer, pick(&writer, 4) ? 10 : 60);
    writer.variables = ARENA_ARRAY(arena, Value, writer.variable_count);
    for (uint32_t i = 0; i < writer.variable_count; i++) {
        Value leaf = some_leaf(&writer);
        writer.variables[i] = i % 4 ? build_binary(builder, OP_MUL, WORD_INT, leaf, writer.variables[i - 1]) : leaf;
    }

    write_block(&writer, size, depth);

    Value all = build_const(builder, 1);
    for (uint32_t i = 1; i < writer.variable_count; i++)
        build_instr(builder, (Instr){.kind = INSTR_PUT, .index = OUTPUT, OPERANDS(all, writer.variables[i])});
    build_instr(builder, (Instr){.kind = INSTR_RESULT, OPERANDS(writer.variables[0])});
    return builder->function;
}

/* Machines. */

enum { MOST_UNITS = 6, SHARED_FILES = 2 };

static void write_unit(FILE *out, uint64_t *random, uint32_t unit, const uint32_t *owners, uint32_t most_registers) {
    fprintf(out, "    - {name: u%c, count: %u, inputs: [", 'a' + unit, below(random, 5) ? 1 : 2);
    for (uint32_t input = 0; input < MAX_OPERANDS; input++) {
        if (below(random, 4))
            fprintf(out, "%u, ", 1 + below(random, most_registers));
        else
            fprintf(out, "f%c, ", 'a' + below(random, SHARED_FILES));
    }

    fputs("], ", out);
    if (!below(random, 3)) {
        fprintf(out, "immediate: {bits: %u, ", 1U << below(random, 6));
        fprintf(out, "signed: %s, ", below(random, 2) ? "true" : "false");
        fprintf(out, "inputs: [1, %u]}, ", below(random, MAX_OPERANDS));
    }

    fputs("ops: {", out);
    for (uint32_t op_class = 0; op_class < WORD_CLASS_COUNT; op_class++) {
        if (owners[op_class] != unit && below(random, op_class == CLASS_COPY ? 2 : 6)) continue;
        fprintf(out, "%s: {latency: %u, interval: %u}, ", op_class_name((OpClass)op_class),
                1 + below(random, below(random, 3) ? 2 : 7), below(random, 5) ? 1 : 2 + below(random, 3));
    }
    fputs("}}\n", out);
}

static void write_buses(FILE *out, uint64_t *random, uint32_t units) {
    if (below(random, 2)) {
        fprintf(out, "    - {name: bus, count: %u}\n", 1 + below(random, 3));
        return;
    }
    for (uint32_t unit = 0; unit < units; unit++) {
        fprintf(out, "    - {name: b%c, from: [u%c], to: [u%c", 'a' + unit, 'a' + unit, 'a' + (unit + 1) % units);
        fprintf(out, ", f%c]}\n", 'a' + below(random, SHARED_FILES));
        if (below(random, 2))
            fprintf(out, "    - {name: c%c, from: [u%c], to: [u%c]}\n", 'a' + unit, 'a' + unit,
                    'a' + below(random, units));
    }
}

static void write_slots(FILE *out, uint64_t *random, uint32_t units) {
    fprintf(out, "  slots:\n    - {name: packet, count: %u}\n", 1 + below(random, 3));
    fprintf(out, "    - {name: pair, count: 1, units: [ua, u%c]}\n", 'a' + below(random, units));
}

static void write_machine(FILE *out, uint64_t *random) {
    uint32_t units = 1 + below(random, MOST_UNITS);
    uint32_t most_registers = 1U << below(random, 5);
    uint32_t owners[WORD_CLASS_COUNT];
    for (uint32_t op_class = 0; op_class < WORD_CLASS_COUNT; op_class++) owners[op_class] = below(random, units);

    fprintf(out, "name: random\nlanes: %u\nclock_mhz: 100\ncluster:\n  scratchpad: 1000\n  files:\n",
            1U << below(random, 7));
    for (uint32_t file = 0; file < SHARED_FILES; file++) {
        fprintf(out, "    - {name: f%c, registers: %u, ", 'a' + file, 2 + below(random, 2 * most_registers));
        fprintf(out, "read_ports: %u, ", 2 + below(random, 2));
        fprintf(out, "write_ports: %u}\n", 1 + below(random, 2));
    }

    fputs("  units:\n", out);
    for (uint32_t unit = 0; unit < units; unit++) write_unit(out, random, unit, owners, most_registers);
    fputs("  buses:\n", out);
    write_buses(out, random, units);
    if (!below(random, 3)) write_slots(out, random, units);

    fputs("microcode: {instructions: 1000000, words_per_instruction: 1}\n"
          "srf: {words: 65536, block: 8, kernel_streams: 8}\n"
          "controller: {slots: 4, stream_descriptors: 8, memory_descriptors: 2, host_interval: 1, kernel_start: 1}\n"
          "memory: {transfers: 1, channels: 1, banks: 1, row_words: 512, cycles_per_word: 1, precharge: 1, "
          "activate: 1, latency: 1, window: 1}\n",
          out);
}

const Machine *trial_random_machine(Arena *arena, uint64_t seed) {
    uint64_t random = seed * 7919 + 3;
    const Machine *machine = NULL;
    while (!machine) {
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        write_machine(out, &random);
        fclose(out);

        Source source = {"random.yaml", arena_string(arena, text, size), .size = size};
        Diagnostics diag = {0};
        machine = machine_parse(arena, ARENA_COPY(arena, Source, &source, 1), NULL, 0, &diag);
        diag_free(&diag);
        free(text);
    }
    return machine;
}

/* Running. */

static bool is_given(const Param *param) { return param->kind == PARAM_VALUE || param->kind == PARAM_INPUT; }

static Binding *random_bindings(Arena *arena, const Signature *signature, uint32_t records) {
    Binding *bindings = ARENA_ARRAY(arena, Binding, signature->params.count);
    uint64_t random = records;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (!is_given(param)) continue;
        size_t words = (size_t)param->type->words * (param->kind == PARAM_INPUT ? records : 1);
        bindings[i] = binding_of_words(ARENA_ARRAY(arena, Word, words), words);
        for (size_t k = 0; k < binding_word_count(bindings[i]); k++)
            binding_words(bindings[i])[k] = below(&random, param->kind == PARAM_INPUT ? 1000 : 16);
    }
    return bindings;
}

static bool same_and_freed(const Signature *signature, Binding *a, Binding *b) {
    bool same = true;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        if (is_given(&signature->params.items[i])) continue;
        same &= binding_word_count(a[i]) == binding_word_count(b[i]) &&
                (!binding_word_count(a[i]) || !memcmp(binding_words(a[i]), binding_words(b[i]), a[i].bytes));
        free(a[i].data);
        free(b[i].data);
    }
    return same;
}

bool trial_kernel(Arena *arena, Function *kernel, const Machine *machine, SchedMethod method, uint32_t records,
                  KernelTrial *trial) {
    Diagnostics diag = {0};
    Module module = {.lanes = machine->lanes, .functions = {&kernel, 1, 1}};
    UcFile file = {.machine = machine, .kernels = {&trial->schedule.code, 1, 1}};
    Binding *expected = random_bindings(arena, &kernel->signature, records);
    Binding *got = random_bindings(arena, &kernel->signature, records);
    SimStats stats = {0};

    bool ok =
        interp_run(&module, kernel, expected, NULL, &diag) &&
        schedule_kernel(arena, kernel, machine, method, &trial->schedule, &diag) &&
        stream_add_launchers(arena, &file, &diag) && microcode_verify(&file, &diag) &&
        sim_run(arena, &file, kernel->signature.name, got, (SimOptions){.max_cycles = MOST_CYCLES}, &stats, &diag);
    if (!same_and_freed(&kernel->signature, expected, got) && ok)
        ok = diag_error(&diag, NOWHERE, "the simulator and the interpreter differ");

    trial->cycles = ok ? stats.kernels.items[0].cycles : 0;
    diag_print(&diag, stderr);
    diag_free(&diag);
    return ok;
}
