/* The calls of svm_model.h. */
#include "backend/microcode/microcode.h"
#include "driver/svm/model.h"
#include "ir/cost/technology.h"

/* The library holds its own jansson, in which `stdin` has this name (make/library.mk). Nothing is read from it. */
extern FILE *const jansson_stdin;
FILE *const jansson_stdin = NULL;

static const size_t largest_file = (size_t)1 << 30;

typedef struct {
    const char *path;
    svm_ModelOptions options;
    svm_Model *opened;
} Opening;

/* The file's own messages give its path, and for text the line. */
static svm_Error refuse_file(Model *model) {
    const Message *message = model->diag.messages.items;
    while (message->severity != SEVERITY_ERROR) message++;

    if (message->path && message->line)
        return model_fail(model, SVM_FILE, "%s:%u: %s", message->path, message->line, message->text);
    if (message->path) return model_fail(model, SVM_FILE, "%s: %s", message->path, message->text);
    return model_fail(model, SVM_FILE, "%s", message->text);
}

static svm_Error read_file(Model *model, const char *path) {
    Source *source = source_read_bytes(&model->arena, path, largest_file, NOWHERE, &model->diag);
    if (!source) return refuse_file(model);

    char head[MICROCODE_HEAD_SIZE + 1] = "";
    memcpy(head, source->text, MIN(source->size, (size_t)MICROCODE_HEAD_SIZE));
    if (microcode_starts_bytes(head))
        model->file = microcode_read(&model->arena, source, &model->diag);
    else if (!microcode_starts_text(head))
        return model_fail(model, SVM_FILE, "%s is not microcode; `streamc build FILE.kc -o FILE.uc` makes that", path);
    else if (source_as_text(source, NOWHERE, &model->diag))
        model->file = microcode_assemble(&model->arena, source, &model->diag);
    if (!model->file) return refuse_file(model);

    diag_free(&model->diag);
    model->diag = (Diagnostics){0};
    model->interfaces = interfaces_read(&model->arena, model->file);
    return SVM_OK;
}

static svm_Processor *add_processor(Model *model) {
    return ARENA_COPY(&model->arena, svm_Processor, &(svm_Processor){.machine = model->machine}, 1);
}

static void add_srf(Model *model) {
    uint64_t words = model->file->machine->srf.words / model->block * model->block - model->library_words;
    svm_Memory srf = {.machine = model->machine,
                      .size = words * sizeof(Word),
                      .on_device = ARENA_COPY(&model->arena, ModelMemory, &(ModelMemory){.name = "the SRF"}, 1)};
    model->srf = ARENA_COPY(&model->arena, svm_Memory, &srf, 1);
    model->srf_contents = ARENA_ARRAY(&model->arena, const SrfContents *, words);
}

static svm_Error open_model(Model *model, void *subject) {
    const Opening *opening = subject;
    if (!opening->options.dramSize) return model_fail(model, SVM_INVALID, "the option dram needs its dramSize");

    svm_Error error = read_file(model, opening->path);
    if (!error) error = host_open(model, &opening->options);
    if (error) return error;

    add_srf(model);
    model->clusters = add_processor(model);
    svm_Memory *dram = svm_machineAddRAM(model->machine, opening->options.dram, opening->options.dramSize);
    if (!dram) return model->explained ? model->explained : SVM_MEMORY;

    *opening->opened = (svm_Model){.machine = model->machine,
                                   .dram = dram,
                                   .srf = model->srf,
                                   .clusters = model->clusters,
                                   .dma = add_processor(model),
                                   .lanes = model->file->machine->lanes,
                                   .dmaEngines = model->file->machine->memory.transfers,
                                   .dramSize = dram->size,
                                   .srfSize = model->srf->size,
                                   .srfAlignment = model->block * sizeof(Word)};
    return SVM_OK;
}

svm_Error svm_modelOpen(svm_Model *model, const char *path, const svm_ModelOptions *options) {
    if (!model) return SVM_INVALID;
    *model = (svm_Model){0};

    Opening opening = {.path = path, .opened = model};
    if (options) opening.options = *options;
    if (!opening.options.dram && !opening.options.dramSize) opening.options.dramSize = SVM_DEFAULT_DRAM_SIZE;

    svm_Machine *machine = svm_machineCreate();
    Model *state = machine ? svm_allocate(machine, 1, sizeof *state) : NULL;
    svm_Error error = SVM_MEMORY;
    if (state) {
        state->machine = machine;
        machine->device = &model_device;
        machine->on_device = state;
        error = path ? model_guard(state, open_model, &opening) : model_fail(state, SVM_INVALID, "the path is null");
    }
    if (!error) return SVM_OK;

    snprintf(model->message, sizeof model->message, "%s", svm_machineExplain(machine, error));
    svm_machineDestroy(machine);
    return error;
}

static bool is_simulated(const svm_Machine *machine) { return machine && machine->device == &model_device; }

svm_Error svm_modelFindWork(svm_Machine *machine, const char *name, svm_Work *work) {
    if (!is_simulated(machine)) return SVM_INVALID;
    Model *model = model_of(machine);
    if (!name || !work) return model_fail(model, SVM_INVALID, "the name, or the place for the work function, is null");
    *work = NULL;

    for (uint32_t i = 0; i < model->file->kernels.count; i++) {
        const KernelInterface *interface = &model->interfaces[i];
        if (!interface->signature || strcmp(interface->signature->name, name) != 0) continue;
        if (interface->flaw)
            return model_fail(model, SVM_FILE, "kernel %s cannot be called: %s", name, interface->flaw);

        *work = work_of_number(i);
        return *work ? SVM_OK
                     : model_fail(model, SVM_UNSUPPORTED,
                                  "kernel %s is number %u of its file, and only the first %d can be found", name, i + 1,
                                  MOST_WORKS);
    }

    if (sim_find_entry(model->file, name))
        return model_fail(model, SVM_INVALID, "%s is no kernel of the source; control code takes the place of programs",
                          name);
    return model_fail(model, SVM_INVALID, "the file has no kernel %s", name);
}

/* A kernel that is stalled is served first, or its cycles would be missing. */
static svm_Error take_stats(Model *model, Arena *arena, SimStats *stats) {
    if (!call_settle(model)) sim_take_stats(arena, model->session, stats);
    return model_check(model);
}

static svm_Error get_stats(Model *model, void *subject) {
    Arena arena = {0};
    SimStats stats = {0};
    svm_Error error = take_stats(model, &arena, &stats);
    arena_free(&arena);

    *(svm_ModelStats *)subject = (svm_ModelStats){.cycles = stats.cycles,
                                                  .kernelLoops = stats.time[TIME_LOOPS],
                                                  .kernelOverhead = stats.time[TIME_OVERHEAD],
                                                  .memoryWait = stats.time[TIME_MEMORY],
                                                  .microcodeWait = stats.time[TIME_MICROCODE],
                                                  .hostWait = stats.time[TIME_HOST],
                                                  .memoryWords = stats.memory_words,
                                                  .microcodeWords = stats.microcode_words,
                                                  .srfWords = stats.srf_words,
                                                  .registerWords = stats.register_words,
                                                  .arithmeticOperations = stats.arithmetic_operations,
                                                  .rowActivations = stats.row_activations,
                                                  .streamInstructions = stats.stream_instructions};
    return error;
}

static svm_Error print_breakdown(Model *model, void *subject) {
    Arena arena = {0};
    SimStats stats = {0};
    svm_Error error = take_stats(model, &arena, &stats);
    if (!error) sim_print_breakdown(&stats, model->file->machine, technology_load(&arena, NULL, &model->diag), subject);
    arena_free(&arena);
    return error;
}

svm_Error svm_modelGetStats(svm_Machine *machine, svm_ModelStats *stats) {
    return is_simulated(machine) && stats ? model_guard(model_of(machine), get_stats, stats) : SVM_INVALID;
}

svm_Error svm_modelPrintBreakdown(svm_Machine *machine, FILE *out) {
    return is_simulated(machine) && out ? model_guard(model_of(machine), print_breakdown, out) : SVM_INVALID;
}
