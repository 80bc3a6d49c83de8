/* The host: interprets the tree of the host code. Its arithmetic takes no simulated time; only what it sends and
 * reads does.
 *
 * After a fault, an expression is evaluated to the end of its statement, but has no effects.
 */
#include <stdlib.h>

#include "runtime/sim/processor.h"

enum { MAX_ARRAY_WORDS = 1 << 28 };

/* An array of the host's memory. Host code holds its number, which is never 0. A deleted one has no words. */
typedef struct {
    int64_t *words;
    uint64_t size;
} HostArray;

struct HostInterpreter {
    Processor *processor;
    int64_t *variables, returned, nowhere; /* `nowhere` stands in for an array's element after a fault */
    LIST(HostArray) arrays;
    IndexList deleted; /* numbers of arrays that can be used again */
    uint64_t sent;     /* instructions, so far */
};

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_RETURN } HostFlow;

static int64_t evaluate_inner(HostInterpreter *host, const UcNode *node);
static HostFlow execute(HostInterpreter *host, const UcStatement *statement);

static inline int64_t evaluate(HostInterpreter *host, const UcNode *node) {
    if (node->kind == NODE_VARIABLE) return host->variables[node->number];
    return node->kind == NODE_NUMBER ? node->number : evaluate_inner(host, node);
}

static HostCodePlace origin_at(const HostInterpreter *host, const UcNode *node) {
    return (HostCodePlace){node->line, host->processor->origin.site};
}

static HostArray *find_array(HostInterpreter *host, const UcNode *node, int64_t number) {
    if ((uint64_t)number < host->arrays.count && host->arrays.items[number].words) return &host->arrays.items[number];
    sim_fault(host->processor, origin_at(host, node), "the host has no array %" PRId64, number);
    return NULL;
}

static __attribute__((cold)) int64_t *missing_element(HostInterpreter *host, const UcNode *node, int64_t number,
                                                      int64_t index) {
    const HostArray *array = find_array(host, node, number);
    if (array)
        sim_fault(host->processor, origin_at(host, node), "the host's array of %" PRIu64 " words has no word %" PRId64,
                  array->size, index);
    return &host->nowhere;
}

static inline int64_t *element(HostInterpreter *host, const UcNode *node) {
    int64_t number = evaluate(host, node->a);
    int64_t index = evaluate(host, node->b);
    if ((uint64_t)number >= host->arrays.count || (uint64_t)index >= host->arrays.items[number].size)
        return missing_element(host, node, number, index);
    return &host->arrays.items[number].words[index];
}

static int64_t new_array(HostInterpreter *host, int64_t size) {
    Processor *processor = host->processor;
    if (size > MAX_ARRAY_WORDS)
        return sim_fault(processor, processor->origin, "out of memory for a host array of %" PRId64 " words", size);
    HostArray array = {memory_allocate((size_t)size * sizeof(int64_t)), (uint64_t)size};

    if (!host->deleted.count) {
        LIST_PUSH(&processor->arena, host->arrays, array);
        return host->arrays.count - 1;
    }

    uint32_t number = host->deleted.items[--host->deleted.count];
    host->arrays.items[number] = array;
    return number;
}

static void delete_array(HostInterpreter *host, const UcNode *node, int64_t number) {
    HostArray *array = find_array(host, node, number);
    if (!array) return;
    memory_free(array->words);
    *array = (HostArray){0};
    LIST_PUSH(&host->processor->arena, host->deleted, (uint32_t)number);
}

/* The entry's parameter that holds stream, result or argument word number `index`. */
static const Param *find_param(Processor *processor, ParamKind kind, int64_t index) {
    static const char *const names[] = {[PARAM_VALUE] = "argument word",
                                        [PARAM_INPUT] = "input stream",
                                        [PARAM_OUTPUT] = "output stream",
                                        [PARAM_RESULT] = "result"};

    const Signature *signature = &processor->program->signature;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        uint32_t count = kind == PARAM_VALUE || kind == PARAM_RESULT ? param->type->words : 1;
        if (param->kind == kind && index >= param->index && index - param->index < count) return param;
    }

    sim_fault(processor, processor->origin, "%s has no %s %" PRId64, signature->name, names[kind], index);
    return NULL;
}

/* In the modelled memory a record has its form in registers, with a word for each narrow field and no padding. */
static Word *input_words(Processor *processor, const Type *type, const Binding *binding) {
    if (type_is_plain(type)) return binding->data;

    size_t records = binding->bytes / type->bytes;
    Word *words = ARENA_ARRAY(&processor->arena, Word, records * type->words);
    for (size_t i = 0; i < records; i++)
        record_unpack(type, (const uint8_t *)binding->data + i * type->bytes, words + i * type->words);
    return words;
}

static int64_t take_parameter(Processor *processor, Service service, int64_t index) {
    const Param *param = find_param(processor, service == SERVICE_PARAMETER ? PARAM_VALUE : PARAM_INPUT, index);
    if (!param) return 0;

    const Binding *binding = &processor->bindings[param - processor->program->signature.params.items];
    if (service == SERVICE_PARAMETER) return record_word(param->type, binding->data, (uint32_t)(index - param->index));

    uint64_t size = binding->bytes / param->type->bytes * param->type->words;
    if (service == SERVICE_INPUT_WORDS) return (int64_t)size;
    return segment_add(
        processor,
        (Segment){.kind = SEGMENT_INPUT, .words = input_words(processor, param->type, binding), .size = size});
}

static void give_output(Processor *processor, const int64_t *operands) {
    const Param *param = find_param(processor, PARAM_OUTPUT, operands[0]);
    if (!param) return;
    if (operands[3] % param->type->words)
        sim_fault(processor, processor->origin, "output %s ends inside a record", param->name);
    processor->outputs[param->index] =
        (OutputRange){(uint64_t)operands[1], (uint64_t)operands[2], (uint64_t)operands[3]};
}

/* An instruction that was sent earlier may hold an earlier fault, so everything in the scoreboard runs first. */
static bool fail(Processor *processor, HostFaultKind kind, const int64_t *values) {
    return scoreboard_drain(processor) &&
           sim_program_fault(processor, processor->origin, (HostFault){kind, {values[0], values[1], values[2]}});
}

static bool fail_assert(Processor *processor) {
    const UcSite *site = processor->origin.site;
    return scoreboard_drain(processor) &&
           sim_fault(processor, (HostCodePlace){.site = site}, ASSERT_FAILED "%s", site ? site->text : "");
}

static int64_t in_bytes(int64_t words) { return (int64_t)((uint64_t)words * sizeof(Word)); }

static int64_t serve(HostInterpreter *host, const UcNode *node, const int64_t *operands) {
    Processor *processor = host->processor;
    Service service = (Service)node->number;
    switch (service) {
    case SERVICE_AFTER: scoreboard_after(processor, (uint32_t)operands[0], PROGRESS_COMPLETE); break;
    case SERVICE_AFTER_START: scoreboard_after(processor, (uint32_t)operands[0], PROGRESS_STARTED); break;
    case SERVICE_AT: processor->origin.site = &processor->program->host->sites.items[operands[0]]; break;
    case SERVICE_EXPECT_LENGTH: kernel_expect_length(processor, (uint64_t)operands[0], (uint64_t)operands[1]); break;
    case SERVICE_NEW: return new_array(host, operands[0]);
    case SERVICE_DELETE: delete_array(host, node, operands[0]); break;
    case SERVICE_NEW_SEGMENT: return segment_add(processor, (Segment){.kind = SEGMENT_DATA});
    case SERVICE_FREE_SEGMENT: segment_free(processor, (uint64_t)operands[0]); break;
    case SERVICE_LABEL_SEGMENT: segment_label(processor, (uint64_t)operands[0], (uint64_t)operands[1]); break;
    case SERVICE_INSTRUCTION_COUNT: return processor->file->kernels.items[operands[0]].instructions.count;
    case SERVICE_MICROCODE_SEGMENT: return microcode_segment(processor, (uint32_t)operands[0]);
    case SERVICE_INPUT_SEGMENT:
    case SERVICE_INPUT_WORDS:
    case SERVICE_PARAMETER: return take_parameter(processor, service, operands[0]);
    case SERVICE_GIVE_OUTPUT: give_output(processor, operands); break;
    case SERVICE_GIVE_RESULT:
        if (find_param(processor, PARAM_RESULT, operands[0])) processor->results[operands[0]] = (Word)operands[1];
        break;
    case SERVICE_FAIL_INDEX: return fail(processor, FAULT_INDEX, operands);
    case SERVICE_FAIL_SLICE: return fail(processor, FAULT_SLICE, operands);
    case SERVICE_FAIL_NEGATIVE: return fail(processor, FAULT_NEGATIVE, operands);
    case SERVICE_FAIL_TOO_LONG: return fail(processor, FAULT_TOO_LONG, operands);
    case SERVICE_FAIL_STRIDE: return fail(processor, FAULT_STRIDE, operands);
    case SERVICE_FAIL_UNEVEN:
        return fail(processor, FAULT_UNEVEN, (int64_t[]){in_bytes(operands[0]), in_bytes(operands[1]), 0});
    case SERVICE_FAIL_UNEVEN_BYTES: return fail(processor, FAULT_UNEVEN, operands);
    case SERVICE_FAIL_UNEQUAL: return fail(processor, FAULT_UNEQUAL, operands);
    case SERVICE_FAIL_ASSERT: return fail_assert(processor);
    }
    return 0;
}

static int64_t send(HostInterpreter *host, const UcNode *node, const int64_t *operands) {
    HostArray descriptors = {0};
    if (node->number == STREAM_RUN) {
        const HostArray *array = find_array(host, node, operands[3]);
        if (!array) return 0;
        descriptors = *array;
    }

    host->sent++;
    return scoreboard_send(host->processor, (StreamOp)node->number, operands, descriptors.words, descriptors.size);
}

static int64_t call_built_in(HostInterpreter *host, const UcNode *node, const int64_t *operands) {
    Processor *processor = host->processor;
    processor->origin.line = node->line;

    const char *letters = uc_operand_letters(node);
    for (size_t i = 0; letters[i]; i++) {
        const char *fault = uc_operand_fault(&processor->arena, processor->file, letters[i], operands[i]);
        if (fault) return sim_fault(processor, processor->origin, "%s", fault);
    }
    return node->kind == NODE_SEND ? send(host, node, operands) : serve(host, node, operands);
}

/* The host has 64 bits on every machine. */
static int64_t compute(MicroOp op, const int64_t *operands) {
    Bits given[MAX_OPERANDS];
    for (uint32_t k = 0; k < MAX_OPERANDS; k++)
        given[k] = op_takes_wide(op.op, op.type, k) ? (Bits)operands[k] : (Word)operands[k];
    return (int64_t)op_eval_bits(op.op, op.type, given[0], given[1], given[2]);
}

static __attribute__((noinline)) int64_t call(HostInterpreter *host, const UcNode *node) {
    int64_t operands[UC_MAX_OPERANDS] = {0};
    size_t count = 0;
    for (const UcNode *operand = node->a; operand; operand = operand->next) operands[count++] = evaluate(host, operand);
    if (host->processor->failed) return 0;

    if (node->kind == NODE_ARITHMETIC) return compute(node->op, operands);
    if (node->kind != NODE_CALL) return call_built_in(host, node, operands);

    for (size_t i = 0; i < count; i++) host->variables[node->routine->first_variable + i] = operands[i];
    return execute(host, node->routine->body) == FLOW_RETURN ? host->returned : 0;
}

static int64_t evaluate_inner(HostInterpreter *host, const UcNode *node) {
    switch (node->kind) {
    case NODE_NUMBER:
    case NODE_VARIABLE: return evaluate(host, node);
    case NODE_ELEMENT: return *element(host, node);
    case NODE_AND: return evaluate(host, node->a) && evaluate(host, node->b);
    case NODE_OR: return evaluate(host, node->a) || evaluate(host, node->b);
    case NODE_CHOICE: return evaluate(host, evaluate(host, node->a) ? node->b : node->c);
#define X(id, text, precedence, value)                                                                                 \
    case NODE_##id: {                                                                                                  \
        int64_t a = evaluate(host, node->a);                                                                           \
        int64_t b = evaluate(host, node->b);                                                                           \
        return value;                                                                                                  \
    }
        UC_BINARIES(X)
#undef X
    case NODE_ARITHMETIC:
    case NODE_CALL:
    case NODE_SERVICE:
    case NODE_SEND: break;
    }
    return call(host, node);
}

static void assign(HostInterpreter *host, const UcNode *target, int64_t value) {
    *(target->kind == NODE_VARIABLE ? &host->variables[target->number] : element(host, target)) = value;
}

/* A loop that sends nothing takes no simulated time, and could run for ever in spite of --max-cycles. No real host
 * runs a round in less than a cycle, so for that limit each of its own rounds counts as one. */
static HostFlow run_loop(HostInterpreter *host, const UcStatement *loop) {
    enum { ROUNDS_BETWEEN_CHECKS = 1 << 16 };
    uint64_t idle_rounds = 0, sent = host->sent;
    while (evaluate(host, loop->value) && !host->processor->failed) {
        HostFlow flow = execute(host, loop->body);
        if (flow != FLOW_ON) return flow == FLOW_BREAK ? FLOW_ON : flow;

        if (loop->other) execute(host, loop->other);

        if (host->sent != sent) idle_rounds = 0;
        sent = host->sent;
        if (++idle_rounds % ROUNDS_BETWEEN_CHECKS == 0 && host->processor->options.max_cycles)
            sim_reach(host->processor, host->processor->now + idle_rounds);
    }
    return FLOW_ON;
}

static HostFlow execute(HostInterpreter *host, const UcStatement *statement) {
    for (; statement; statement = statement->next) {
        HostFlow flow = FLOW_ON;
        switch (statement->kind) {
        case DO_EVALUATE: evaluate(host, statement->value); break;
        case DO_ASSIGN: assign(host, statement->target, evaluate(host, statement->value)); break;
        case DO_IF: {
            const UcStatement *arm = evaluate(host, statement->value) ? statement->body : statement->other;
            if (arm) flow = execute(host, arm);
            break;
        }
        case DO_LOOP: flow = run_loop(host, statement); break;
        case DO_BREAK: return FLOW_BREAK;
        case DO_RETURN: host->returned = evaluate(host, statement->value); return FLOW_RETURN;
        }
        if (flow != FLOW_ON) return flow;
        if (host->processor->failed) return FLOW_RETURN;
    }
    return FLOW_ON;
}

bool host_start(Processor *processor) {
    const UcHost *code = processor->program->host;
    HostInterpreter *host = processor->host = ARENA_NEW(&processor->arena, HostInterpreter);
    host->processor = processor;
    host->variables = ARENA_ARRAY(&processor->arena, int64_t, code->variable_count);
    LIST_PUSH(&processor->arena, host->arrays, (HostArray){0});

    execute(host, code->start);
    return !processor->failed;
}

int64_t host_run_routine(Processor *processor, const UcRoutine *routine, const int64_t *operands) {
    HostInterpreter *host = processor->host;
    for (uint32_t i = 0; i < routine->parameter_count; i++) host->variables[routine->first_variable + i] = operands[i];
    return execute(host, routine->body) == FLOW_RETURN ? host->returned : 0;
}

void host_stop(Processor *processor) {
    const HostInterpreter *host = processor->host;
    for (uint32_t i = 0; host && i < host->arrays.count; i++) memory_free(host->arrays.items[i].words);
    processor->host = NULL;
}
