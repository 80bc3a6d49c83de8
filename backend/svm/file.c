/* The parts of the C file: work functions, the control code that runs them, programs, and entry points.
 *
 * Users' own names for records and entries come last, so that they can hide nothing that the rest needs.
 */
#include "backend/svm/svm.h"
#include "backend/svm/writer.h"

static const char PREAMBLE[] =
    "/* Made by streamc, for the Streaming Virtual Machine. Link with -lstreamc-svm -lm -pthread. */\n"
    "#include <streamc/svm_call.h>\n"
    "\n"
    "#if __FINITE_MATH_ONLY__ || defined(__FAST_MATH__) || defined(__RECIPROCAL_MATH__) || "
    "defined(__NO_SIGNED_ZEROS__)\n"
    "#error \"-ffast-math and its parts would change the results; compile this file without them\"\n"
    "#endif\n"
    "#if __FLT_EVAL_METHOD__ == 1 || __FLT_EVAL_METHOD__ == 2\n"
    "#error \"excess precision would change the results; on x86, compile this file with -msse2 -mfpmath=sse\"\n"
    "#endif\n";

/* The places of the streams, and of each value parameter's first word. */
void c_names(CWriter *writer) {
    const Signature *signature = &writer->function->signature;
    if (writer->function->streams.count == 0 && signature->argument_words == 0) return;

    c_line(writer, "enum {");
    for (uint32_t i = 0; i < writer->function->streams.count; i++) c_line(writer, "%s,", c_stream(writer, i));
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind == PARAM_VALUE) c_line(writer, "%s = %u,", c_argument(writer, param->index), param->index);
    }
    c_line(writer, "};");
}

static void write_constants(CWriter *writer, const char *name, const Array *array) {
    enum { ON_ONE_LINE = 8 };
    c_line(writer, "static const uint32_t %s_start[] = {", name);
    for (uint32_t first = 0; first < array->words; first += ON_ONE_LINE) {
        const char *line = "";
        for (uint32_t k = first; k < MIN(first + ON_ONE_LINE, array->words); k++)
            line = arena_format(&writer->arena, "%s%s0x%08x,", line, k > first ? " " : "", array->constants[k]);
        c_line(writer, "%s", line);
    }
    c_line(writer, "};");
}

/* Arrays may be too large for a stack, so the caller provides them, one after the other. */
size_t c_array_words(const Function *function) {
    size_t words = 0;
    for (uint32_t i = 0; i < function->arrays.count; i++)
        words += (size_t)function->arrays.items[i].words * function->lanes;
    return words;
}

void c_arrays(CWriter *writer) {
    const Function *function = writer->function;
    size_t offset = 0;
    for (uint32_t i = 0; i < function->arrays.count; i++) {
        const Array *array = &function->arrays.items[i];
        const char *name = c_array(writer, i);
        c_line(writer, "uint32_t (*const %s)[%u] = (uint32_t (*)[%u])(arrays + %zu);", name, array->words, array->words,
               offset);
        offset += (size_t)array->words * function->lanes;

        if (array->start == ARRAY_UNSET) {
            c_line(writer, "(void)%s;", name);
            continue;
        }

        if (array->start == ARRAY_CONSTANTS) write_constants(writer, name, array);
        const char *start = array->start == ARRAY_CONSTANTS ? arena_format(&writer->arena, "%s_start", name)
                                                            : arena_format(&writer->arena, "arguments + %s",
                                                                           c_argument(writer, array->first_argument));
        c_line(writer, "for (uint32_t lane = 0; lane < %u; lane++) svm_copyWords(%s[lane], %s, %u);", function->lanes,
               name, start, array->words);
    }
}

void c_work_function(CWriter *writer) {
    c_line(writer, "static svm_Error streamc_work_%s(svm_Kernel *self, svm_Block *scratch, void *data) {",
           writer->function->signature.name);
    c_names(writer);

    c_line(writer, "const svm_Call *const call = data;");
    c_line(writer, "const uint32_t *const arguments = call->arguments;");
    c_line(writer, "uint32_t *const results = call->results, *const arrays = call->arrays;");
    c_line(writer, "svm_Port *const ports = call->ports;");
    c_line(writer, "(void)self, (void)scratch, (void)arguments, (void)results, (void)arrays, (void)ports;");

    c_arrays(writer);
    c_body(writer);
    c_line(writer, "return SVM_OK;");
    c_line(writer, "}\n");
}

static void write_kernel_call(CWriter *writer) {
    const Signature *signature = &writer->function->signature;
    c_line(
        writer,
        "static svm_Error streamc_call_%s(const uint32_t *arguments, HostStream *const *streams, uint32_t *results) {",
        signature->name);

    c_line(writer, "svm_Port ports[%u];", MAX(signature->stream_count, 1U));
    c_line(writer, "svm_Call call = {.arguments = arguments, .results = results, .ports = ports, .port_count = %u,",
           signature->stream_count);
    c_line(writer, "    .layouts = %s};", c_layouts(writer));
    c_line(writer, "svm_Kernel kernel;");
    if (signature->stream_count == 0) c_line(writer, "(void)streams;");
    if (signature->result_count) c_line(writer, "svm_zeroWords(results, %u);", signature->result_count);
    c_line(writer, "svm_Error error = svm_callOpen(&call, %zu);", c_array_words(writer->function));

    for (uint32_t i = 0; i < signature->stream_count; i++) {
        const Param *param = signature_stream(signature, i);
        c_line(writer, "if (!error) error = svm_call%s(&call, %u, streams[%u]); /* %s */",
               param->is_table              ? "Table"
               : param->kind == PARAM_INPUT ? "Input"
                                            : "Output",
               i, i, param->name);
    }

    c_line(writer,
           "if (!error) error = svm_kernelInit(&kernel, call.clusters, NULL, &call, sizeof call, streamc_work_%s);",
           signature->name);
    c_line(writer, "if (!error) error = svm_kernelRun(&kernel);");
    c_line(writer, "if (!error) error = svm_kernelWait(&kernel);");
    c_line(writer, "return svm_callClose(&call, error);");
    c_line(writer, "}\n");
}

static void write_program(CWriter *writer) {
    c_line(writer,
           "static RunStatus streamc_control_%s(const uint32_t *arguments, HostStream *streams, uint32_t *results,",
           writer->function->signature.name);
    c_line(writer, "        uint32_t *arrays, HostFault *fault) {");
    c_names(writer);
    c_line(writer, "(void)arguments, (void)streams, (void)results, (void)arrays, (void)fault;");
    c_arrays(writer);
    for (uint32_t s = 0; s < writer->function->signature.stream_count; s++)
        if (ir_moves_padding(writer->function, s)) c_clear_padding(writer, s);
    c_body(writer);
    c_line(writer, "return RUN_OK;");
    c_line(writer, "}\n");
}

/* C has no empty arrays, so each table ends with an item that is not counted. */
static void write_parameters(CWriter *writer) {
    static const char *const kinds[] = {
        [PARAM_VALUE] = "VALUE", [PARAM_INPUT] = "INPUT", [PARAM_OUTPUT] = "OUTPUT", [PARAM_RESULT] = "RESULT"};
    const Signature *signature = &writer->function->signature;

    c_line(writer, "static const svm_Parameter streamc_parameters[] = {");
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        bool is_bool = param->type->kind == TYPE_WORD && param->type->word == WORD_BOOL;
        c_line(writer, "{SVM_%s, %u, %u, %s, %s}, /* %s */", kinds[param->kind], param->index,
               c_layout_of_parameter(writer, i), is_bool ? "true" : "false", param->is_table ? "true" : "false",
               param->name);
    }
    c_line(writer, "{SVM_VALUE, 0, 0, false, false},");
    c_line(writer, "};");
}

/* Lists the argument words that are `bool`s inside arrays or records, and gives their number. */
static uint32_t write_truths(CWriter *writer) {
    const Signature *signature = &writer->function->signature;
    uint32_t count = 0;

    c_line(writer, "static const uint32_t streamc_truths[] = {");
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind != PARAM_VALUE || param->type->kind == TYPE_WORD) continue;
        for (uint32_t w = 0; w < param->type->words; w++) {
            if (type_word_at(param->type, w) != WORD_BOOL) continue;
            c_line(writer, "%u,", param->index + w);
            count++;
        }
    }
    c_line(writer, "0,");
    c_line(writer, "};");
    return count;
}

static void write_description(CWriter *writer) {
    const Function *function = writer->function;
    const Signature *signature = &function->signature;
    write_parameters(writer);
    uint32_t truths = write_truths(writer);

    c_line(writer, "static const svm_Entry streamc_entry = {");
    c_line(writer, function->is_program ? ".program = streamc_control_%s," : ".kernel = streamc_call_%s,",
           signature->name);
    c_line(writer, ".parameters = streamc_parameters, .layouts = %s, .truths = streamc_truths,", c_layouts(writer));
    c_line(writer, ".parameter_count = %u, .stream_count = %u, .truth_count = %u,", signature->params.count,
           function->streams.count, truths);
    c_line(writer, ".argument_words = %u, .result_count = %u, .array_words = %zu,", signature->argument_words,
           signature->result_count, function->is_program ? c_array_words(function) : 0);
    c_line(writer, "};");
}

static void write_given(CWriter *writer, const CEntry *entry) {
    const Signature *signature = &writer->function->signature;
    c_line(writer, "const svm_Given streamc_given[] = {");
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        const CParam *c = &entry->params[i];
        if (param->kind == PARAM_INPUT)
            c_line(writer, "{%s, %s, NULL},", c->name, c->length);
        else if (param->kind == PARAM_OUTPUT)
            c_line(writer, "{%s, %s, %s},", c->name, c->capacity, c->length);
        else
            c_line(writer, "{%s%s, 0, NULL},", param->kind == PARAM_VALUE && param->type->kind == TYPE_WORD ? "&" : "",
                   c->name);
    }
    c_line(writer, "{NULL, 0, NULL},");
    c_line(writer, "};");
}

void c_describe_call(CWriter *writer, const CEntry *entry) {
    write_description(writer);
    write_given(writer, entry);
}

static void write_entry(CWriter *writer, const CInterface *interface, const CEntry *entry) {
    fputc('\n', writer->out);
    header_write_prototype(interface, entry, writer->out);
    c_line(writer, " {");
    c_describe_call(writer, entry);
    c_line(writer, "return (int)svm_enter(&streamc_entry, streamc_given);");
    c_line(writer, "}");
}

/* The work function by which control code of the user's own runs the kernel. */
static void write_public_work(CWriter *writer, const CEntry *entry) {
    c_line(writer, "\nsvm_WorkFunction SVM_WORK(%s);", entry->name);
    c_line(writer, "svm_Error SVM_WORK(%s)(svm_Kernel *streamc_self, svm_Block *streamc_scratch, void *streamc_data) {",
           entry->name);
    write_description(writer);
    c_line(writer, "(void)streamc_scratch;");
    c_line(writer, "return svm_work(&streamc_entry, streamc_self, streamc_data);");
    c_line(writer, "}");
}

typedef struct {
    const Function *function;
    bool *wanted; /* by function of the module */
} CallSearch;

static void note_call(void *context, Value value) {
    const CallSearch *search = context;
    const Instr *instr = ir_at(search->function, value);
    if (instr->kind == INSTR_HOST && instr->host == HOST_CALL) search->wanted[instr->index] = true;
}

/* The entries, and the kernels that they still call. */
static const bool *wanted_functions(Arena *arena, const Module *module, const CInterface *interface) {
    CallSearch search = {.wanted = ARENA_ARRAY(arena, bool, module->functions.count)};
    for (uint32_t e = 0; e < interface->entries.count; e++) {
        search.function = interface->entries.items[e].function;
        ir_walk(search.function, &search.function->body, note_call, &search);
        for (uint32_t i = 0; i < module->functions.count; i++)
            search.wanted[i] |= module->functions.items[i] == search.function;
    }
    return search.wanted;
}

/* Some processors align a 64-bit field to 4 bytes, and the caller's records would then be misread. */
static void write_size_checks(CWriter *writer, const CInterface *interface) {
    for (uint32_t i = 0; i < interface->records.count; i++) {
        const CRecord *record = &interface->records.items[i];
        if (type_is_plain(record->type)) continue;
        c_line(writer, "_Static_assert(sizeof(struct %s) == %u, \"records must be laid out as on x86-64\");",
               record->name, record->type->bytes);
    }
}

/* By entry, with nulls if the interface has no blocks. Null after an error. */
static const BlockPlan *const *plan_blocks(Arena *arena, const Module *given, const CInterface *interface,
                                           Diagnostics *diag) {
    const BlockPlan **plans = ARENA_ARRAY(arena, const BlockPlan *, interface->entries.count + 1);
    KernelCatalog *catalog = catalog_new(arena, given, TARGET_VECTOR);
    bool ok = true;

    for (uint32_t i = 0; i < interface->entries.count && interface->has_blocks; i++) {
        plans[i] =
            blocks_plan(catalog, module_find(given, interface->entries.items[i].function->signature.name), NULL, diag);
        ok &= plans[i] != NULL;
    }
    return ok ? plans : NULL;
}

bool svm_write(const Module *module, const Module *given, const CInterface *interface, FILE *out, Diagnostics *diag) {
    CWriter writer = {.out = out, .module = module};
    const BlockPlan *const *blocks = plan_blocks(&writer.arena, given, interface, diag);
    if (!blocks) {
        arena_free(&writer.arena);
        return false;
    }

    const bool *wanted = wanted_functions(&writer.arena, module, interface);

    fprintf(out, "%s\n", PREAMBLE);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        writer.function = module->functions.items[i];
        if (!wanted[i]) continue;

        c_write_layouts(&writer);
        if (writer.function->is_program) {
            write_program(&writer);
        } else {
            c_work_function(&writer);
            write_kernel_call(&writer);
        }
    }

    for (uint32_t i = 0; blocks[i]; i++) c_block_code(&writer, blocks[i], i);

    header_write(interface, out);
    write_size_checks(&writer, interface);
    for (uint32_t i = 0; i < interface->entries.count; i++) {
        writer.function = interface->entries.items[i].function;
        write_entry(&writer, interface, &interface->entries.items[i]);
        if (!writer.function->is_program) write_public_work(&writer, &interface->entries.items[i]);
        if (blocks[i]) c_block_functions(&writer, interface, i);
    }
    arena_free(&writer.arena);
    return true;
}
