/* Finds the inputs that a kernel reads in step, and warns if they differ in length.
 *
 * The language defines the result: the longer stream's end is left unread, or a read of the shorter one keeps the
 * variable's old value. Some kernels mean that, so it is no error, but more often a file is the wrong one.
 *
 * Two streams are in step if one loop holds the only read of each, and both reads have the same mask.
 */
#include "driver/api/bindings.h"
#include "driver/api/compiler.h"

typedef LIST(StreamcInStep) InputsInStep;

typedef struct {
    uint32_t count;   /* of the `take`s of this stream */
    Value loop, mask; /* of the last of them */
} StreamReads;

/* `while (a >> x)` narrows the mask of later reads to the lanes that got a record. This undoes that. */
static Value without_ready(const Function *kernel, Value mask) {
    const Instr *instr = ir_at(kernel, mask);
    if (instr->kind == INSTR_READY) return without_ready(kernel, instr->operands[0]);
    if (instr->kind != INSTR_ARITH || instr->op != OP_AND) return mask;

    for (uint32_t i = 0; i < 2; i++)
        if (ir_at(kernel, instr->operands[i])->kind == INSTR_READY)
            return without_ready(kernel, instr->operands[1 - i]);
    return mask;
}

/* Whether the condition only asks if any lane is still at work, as the one around a loop's body does. */
static bool is_lane_guard(const Function *kernel, Value condition) {
    return ir_at(kernel, condition)->kind == INSTR_ANY;
}

/* A branch of the source counts as a loop of its own, since it may run in only some rounds. */
static void find_reads(const Function *kernel, const Block *block, Value loop, StreamReads *reads) {
    for (uint32_t i = 0; i < block->count; i++) {
        Value value = block->items[i];
        const Instr *instr = ir_at(kernel, value);
        if (instr->kind == INSTR_TAKE)
            reads[instr->index] =
                (StreamReads){reads[instr->index].count + 1, loop, without_ready(kernel, instr->operands[0])};
        if (instr->kind != INSTR_IF && instr->kind != INSTR_LOOP) continue;

        bool is_guard = instr->kind == INSTR_IF && is_lane_guard(kernel, instr->operands[0]);
        find_reads(kernel, &instr->region->body, is_guard ? loop : value, reads);
        find_reads(kernel, &instr->region->otherwise, NO_VALUE, reads);
    }
}

static bool are_in_step(StreamReads a, StreamReads b) {
    return a.count == 1 && b.count == 1 && a.loop != NO_VALUE && a.loop == b.loop && a.mask == b.mask;
}

typedef struct {
    Arena *arena;
    const Module *module;
    const Function *entry;
    InputsInStep found;
} StepSearch;

/* The place among the entry's parameters of one of its streams, if that is an input. */
static bool find_input(const Signature *signature, uint32_t stream, size_t *place) {
    for (*place = 0; *place < signature->params.count; ++*place) {
        const Param *param = &signature->params.items[*place];
        if (param->kind == PARAM_INPUT && param->index == stream) return true;
    }
    return false;
}

static void note_pair(StepSearch *search, const Function *kernel, uint32_t first, uint32_t second) {
    const Signature *signature = &search->entry->signature;
    StreamcInStep pair = {.kernel = kernel->signature.name};
    if (find_input(signature, first, &pair.first) && find_input(signature, second, &pair.second))
        LIST_PUSH(search->arena, search->found, pair);
}

/* `slots` gives the entry's stream for each of the kernel's, or is null if the kernel is the entry. */
static void search_kernel(StepSearch *search, const Function *kernel, const uint32_t *slots) {
    uint32_t count = kernel->signature.stream_count;
    StreamReads *reads = ARENA_ARRAY(search->arena, StreamReads, kernel->streams.count);
    find_reads(kernel, &kernel->body, NO_VALUE, reads);

    for (uint32_t a = 0; a < count; a++)
        for (uint32_t b = a + 1; b < count; b++)
            if (are_in_step(reads[a], reads[b])) note_pair(search, kernel, slots ? slots[a] : a, slots ? slots[b] : b);
}

static void search_call(void *context, Value value) {
    StepSearch *search = context;
    const Instr *instr = ir_at(search->entry, value);
    if (instr->kind == INSTR_HOST && instr->host == HOST_CALL)
        search_kernel(search, search->module->functions.items[instr->index], instr->slots);
}

static InputsInStep inputs_in_step(Arena *arena, const Module *module, const char *name) {
    const Function *entry = module_find(module, name);
    StepSearch search = {.arena = arena, .module = module, .entry = entry};

    if (entry->is_program) {
        ir_walk(entry, &entry->body, search_call, &search);
    } else {
        search_kernel(&search, entry, NULL);
    }
    return search.found;
}

/* An input that is read as the run goes has no records here, and no length yet. */
void arguments_check_lengths(Arena *arena, const BoundArguments *arguments, const Module *module, Diagnostics *diag) {
    const Param *params = arguments->signature->params.items;
    InputsInStep pairs = inputs_in_step(arena, module, arguments->signature->name);

    for (uint32_t i = 0; i < pairs.count; i++) {
        StreamcInStep pair = pairs.items[i];
        const Data *a = &arguments->data[pair.first];
        const Data *b = &arguments->data[pair.second];
        size_t first_records = a->bytes / params[pair.first].type->bytes;
        size_t second_records = b->bytes / params[pair.second].type->bytes;
        if (!a->records || !b->records || first_records == second_records) continue;

        diag_warning(diag, NOWHERE, "'%s' has %zu record%s and '%s' has %zu, but %s reads them in step",
                     params[pair.first].name, COUNTED(first_records), params[pair.second].name, second_records,
                     pair.kernel);
        return;
    }
}

typedef struct {
    const StreamcEntry *entry;
    InputsInStep found;
} InStepRequest;

static bool list_inputs_in_step(StreamcCompiler *compiler, void *context) {
    InStepRequest *request = context;
    CompiledEntry *entry = compiler_entry(compiler, request->entry);
    if (!entry) return false;
    if (compiler->file->microcode) return true;
    if (!pipeline_reach(compiler, entry, STAGE_IR)) return false;

    request->found = inputs_in_step(&compiler->diag.arena, entry->made.module, entry->public.name);
    return true;
}

StreamcStatus streamc_inputs_in_step(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcInStep **pairs,
                                     size_t *count) {
    InStepRequest request = {.entry = entry};
    StreamcStatus status = compiler_call(compiler, list_inputs_in_step, &request);

    *pairs = status == STREAMC_SUCCESS ? request.found.items : NULL;
    *count = status == STREAMC_SUCCESS ? request.found.count : 0;
    return status;
}
