/* A whole run: sets the processor up, lets the host run the program, and collects the outputs and the counts. In a
 * session, the caller takes the program's place. */
#include <assert.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/sim/processor.h"

enum { PROGRESS_CYCLES = 1 << 18 };
static const double progress_seconds = 0.5;

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static Place place_of(const Processor *processor, HostCodePlace origin) {
    return origin.site ? origin.site->place : processor->program->signature.place;
}

bool sim_fault(Processor *processor, HostCodePlace origin, const char *format, ...) {
    if (processor->failed) return false;
    processor->failed = true;

    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&processor->arena, format, arguments);
    va_end(arguments);

    Place place = place_of(processor, origin);
    if (!origin.line) return diag_error(processor->diag, place, "%s", text);
    uint32_t line = origin.line - MAX(processor->program->host->origin.line, 1) + 1;
    return diag_error(processor->diag, place, "%s (cycle %" PRIu64 ", line %u of the host code)", text, processor->now,
                      line);
}

bool sim_program_fault(Processor *processor, HostCodePlace origin, HostFault fault) {
    char text[HOST_FAULT_TEXT_SIZE];
    host_fault_text(&fault, text);
    processor->fault.is_bad_index = fault.kind == FAULT_INDEX;
    return sim_fault(processor, (HostCodePlace){.site = origin.site}, "%s", text);
}

static void show_progress(Processor *processor, uint64_t cycle) {
    processor->next_progress = cycle + PROGRESS_CYCLES;
    double now = seconds();
    if (now < MAX(processor->started_seconds + progress_seconds, processor->shown_seconds) + progress_seconds) return;

    processor->shown_seconds = now;
    fprintf(processor->options.progress, "\r\033[K%.1f million cycles in %.0f s, at line %u", (double)cycle / 1e6,
            now - processor->started_seconds, place_of(processor, processor->origin).line);
    fflush(processor->options.progress);
}

bool sim_reach(Processor *processor, uint64_t cycle) {
    if (processor->options.progress && cycle >= processor->next_progress) show_progress(processor, cycle);
    uint64_t limit = processor->options.max_cycles;
    if (!limit || cycle <= limit) return true;

    if (!processor->failed) processor->fault.is_over_limit = true;
    return sim_fault(processor, (HostCodePlace){.site = processor->origin.site},
                     "stopped after %" PRIu64 " cycle%s, the limit that --max-cycles set", COUNTED(limit));
}

static const UcProgram *find_program(const UcFile *file, const char *name) {
    for (uint32_t i = file->programs.count; i-- > 0;)
        if (!name || strcmp(file->programs.items[i]->signature.name, name) == 0) return file->programs.items[i];
    return NULL;
}

const Signature *sim_find_entry(const UcFile *file, const char *name) {
    const UcProgram *program = find_program(file, name);
    if (program) return &program->signature;
    for (uint32_t i = file->kernels.count; i-- > 0;) {
        const Signature *signature = &file->kernels.items[i].signature;
        if (!name || strcmp(signature->name, name) == 0) return signature;
    }
    return NULL;
}

static bool has_lookup(const UcKernel *kernel) {
    for (uint32_t i = 0; i < kernel->instructions.count; i++) {
        const UcInstruction *instruction = &kernel->instructions.items[i];
        for (uint32_t k = 0; k < instruction->count; k++)
            if (instruction->items[k].op.kind == MICRO_LOOKUP) return true;
    }
    return false;
}

static void set_up(Processor *processor) {
    Arena *arena = &processor->arena;
    const Machine *machine = processor->machine;
    const UcProgram *program = processor->program;

    processor->traffic = ARENA_ARRAY(arena, SiteTraffic, program->host->sites.count);
    processor->stream_traffic = ARENA_ARRAY(arena, SiteTraffic, program->host->sites.count);
    processor->slots = ARENA_ARRAY(arena, ScoreboardEntry, machine->controller.slots);
    for (uint32_t i = 0; i < machine->controller.slots; i++) processor->slots[i].progress = PROGRESS_COMPLETE;
    processor->implied = ARENA_ARRAY(arena, EntryProgress, machine->controller.slots);
    processor->stream_descriptors = ARENA_ARRAY(arena, StreamDescriptor, machine->controller.stream_descriptors);
    processor->memory_descriptors = ARENA_ARRAY(arena, MemoryDescriptor, machine->controller.memory_descriptors);

    processor->srf = ARENA_ARRAY(arena, Word, machine->srf.words);
    processor->block = MAX(machine->srf.block, machine->lanes);
    processor->block_widths = ARENA_ARRAY(arena, uint32_t, machine->srf.words / processor->block + 1);
    LIST_PUSH(arena, processor->segments, (Segment){0});
    processor->dram = dram_new(arena, machine);
    processor->transfer_busy = ARENA_ARRAY(arena, bool, machine->memory.transfers);

    processor->kernels = ARENA_ARRAY(arena, KernelState, processor->file->kernels.count);
    for (uint32_t i = 0; i < processor->file->kernels.count; i++) {
        const Signature *signature = kernel_signature(processor, i);
        processor->kernels[i] = (KernelState){
            .arguments = ARENA_ARRAY(arena, Word, signature->argument_words),
            .has_argument = ARENA_ARRAY(arena, bool, signature->argument_words),
            .has_lookup = has_lookup(&processor->file->kernels.items[i]),
            .stats = {signature->name, i, .records_given = ARENA_ARRAY(arena, uint64_t, signature->stream_count)}};
    }

    processor->outputs = ARENA_ARRAY(arena, OutputRange, program->signature.stream_count);
    processor->results = ARENA_ARRAY(arena, Word, program->signature.result_count);
    processor->started_seconds = seconds();
}

static Binding packed_copy(const Type *type, const Word *words, size_t count) {
    size_t records = count / type->words;
    Binding copy = {records * type->bytes, malloc(records * type->bytes)};
    if (!copy.data) memory_exhausted();

    for (size_t i = 0; i < records; i++)
        record_pack(type, words + i * type->words, (uint8_t *)copy.data + i * type->bytes);
    return copy;
}

/* Hands an output to the caller. The last output that lies in a segment takes over its memory; others are copied. */
static bool collect_output(Processor *processor, uint32_t stream, Binding *binding) {
    const Signature *signature = &processor->program->signature;
    OutputRange output = processor->outputs[stream];
    if (!output.words) return true;

    const Word *words = segment_read(processor, processor->origin, output.segment, output.start + output.words);
    if (!words) return false;

    Segment *segment = &processor->segments.items[output.segment];
    bool shared = segment->kind != SEGMENT_DATA;
    for (uint32_t later = stream + 1; later < signature->stream_count; later++)
        shared |= processor->outputs[later].segment == output.segment;

    const Type *type = signature_stream(signature, stream)->type;
    if (shared || !type_is_plain(type)) {
        *binding = packed_copy(type, words + output.start, output.words);
        return true;
    }

    memmove(segment->words, words + output.start, output.words * sizeof(Word));
    *binding = binding_of_words(segment->words, output.words);
    *segment = (Segment){0};
    return true;
}

static bool collect_bindings(Processor *processor, Binding *bindings) {
    const Signature *signature = &processor->program->signature;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind == PARAM_RESULT && !binding_of_result(param, processor->results, &bindings[i]))
            memory_exhausted();
        if (param->kind == PARAM_OUTPUT && !collect_output(processor, param->index, &bindings[i])) return false;
    }
    return true;
}

static int compare_traffic(const void *first, const void *second) {
    const SiteTraffic *a = first;
    const SiteTraffic *b = second;
    uint64_t words_a = a->loaded + a->stored;
    uint64_t words_b = b->loaded + b->stored;
    if (words_a != words_b) return words_a > words_b ? -1 : 1;
    return a->place.line != b->place.line ? (a->place.line < b->place.line ? -1 : 1) : strcmp(a->text, b->text);
}

static Activity activity_of_run(Arena *arena, const Processor *processor, const SimStats *stats) {
    Activity activity = activity_new(arena, processor->machine);
    activity.cycles = (double)stats->cycles;
    activity.srf_words = (double)stats->srf_words;
    activity.memory_words = (double)stats->memory_words;
    activity.microcode_words = (double)stats->microcode_words;
    activity.row_activations = (double)stats->row_activations;
    activity.stream_instructions = (double)stats->stream_instructions;

    for (uint32_t i = 0; i < processor->file->kernels.count; i++) {
        const KernelState *kernel = &processor->kernels[i];
        activity.instructions += (double)kernel->stats.cycles;
        if (kernel->cluster) cluster_add_activity(kernel->cluster, &activity);
    }
    return activity;
}

static SiteTraffics collect_traffic(Arena *arena, const UcHost *host, const SiteTraffic *by_site) {
    SiteTraffics moved = {0};
    for (uint32_t i = 0; i < host->sites.count; i++) {
        SiteTraffic traffic = by_site[i];
        traffic.place = host->sites.items[i].place;
        traffic.text = host->sites.items[i].text;
        if (traffic.loaded || traffic.stored) LIST_PUSH(arena, moved, traffic);
    }

    if (moved.count) qsort(moved.items, moved.count, sizeof(SiteTraffic), compare_traffic);
    return moved;
}

static void collect_kernel(Arena *arena, const Processor *processor, const KernelState *state, SimStats *stats) {
    KernelStats kernel = state->stats;
    const UcKernel *code = &processor->file->kernels.items[kernel.number];
    kernel.instructions = code->instructions.count;
    kernel.cycles_at = ARENA_COPY(arena, uint64_t, cluster_profile(state->cluster), code->instructions.count + 1);
    kernel.records_given = ARENA_COPY(arena, uint64_t, kernel.records_given, code->signature.stream_count);

    profile_count_loops(processor->machine, code, &kernel, stats);
    LIST_PUSH(arena, stats->kernels, kernel);
}

static void collect_stats(Arena *arena, const Processor *processor, SimStats *stats) {
    *stats = processor->stats;
    stats->cycles = processor->now;
    double peak = sim_peak_arithmetic(processor->machine) * (double)MAX(stats->cycles, 1);
    stats->arithmetic_share = (double)stats->arithmetic_operations / peak;
    stats->row_activations = dram_activations(processor->dram);
    stats->activity = activity_of_run(arena, processor, stats);

    for (uint32_t i = 0; i < processor->file->kernels.count; i++)
        if (processor->kernels[i].stats.calls) collect_kernel(arena, processor, &processor->kernels[i], stats);

    stats->traffic = collect_traffic(arena, processor->program->host, processor->traffic);
    stats->stream_traffic = collect_traffic(arena, processor->program->host, processor->stream_traffic);
}

static bool run_program(Processor *processor) {
    const UcRoutine *routine = uc_program_routine(processor->program);
    assert(routine);
    if (host_start(processor)) host_run_routine(processor, routine, NULL);
    host_stop(processor);
    if (processor->failed || !scoreboard_drain(processor)) return false;

    if (!processor->clusters.stalled) return true;
    const Signature *kernel = kernel_signature(processor, processor->clusters.kernel);
    return sim_fault(processor, processor->origin,
                     "deadlock: the host has ended, and kernel %s waits for a buffer of stream %s", kernel->name,
                     signature_stream(kernel, processor->clusters.call->stalled_stream)->name);
}

static void explain_empty_listing(const Processor *processor) {
    const SimOptions *options = &processor->options;
    fprintf(options->listing, "no kernel runs in cycles %" PRIu64 " to %" PRIu64 " of %" PRIu64, options->list_first,
            options->list_last, processor->now);
    if (processor->first_kernel_cycle)
        fprintf(options->listing, "; the first starts in cycle %" PRIu64, processor->first_kernel_cycle);
    fputc('\n', options->listing);
}

static void free_segments(void *context) {
    const Processor *processor = context;
    for (uint32_t i = 0; i < processor->segments.count; i++)
        if (processor->segments.items[i].kind == SEGMENT_DATA) free(processor->segments.items[i].words);
}

bool sim_run(Arena *arena, const UcFile *file, const char *entry, Binding *bindings, SimOptions options,
             SimStats *stats, Diagnostics *diag) {
    const Signature *signature = sim_find_entry(file, entry);
    assert(signature);

    for (uint32_t i = 0; i < signature->params.count; i++) {
        ParamKind kind = signature->params.items[i].kind;
        if (kind == PARAM_OUTPUT || kind == PARAM_RESULT) bindings[i] = (Binding){0};
    }

    Processor processor = {.file = file,
                           .machine = file->machine,
                           .program = find_program(file, signature->name),
                           .bindings = bindings,
                           .options = options,
                           .diag = diag};
    if (!processor.program)
        return diag_error(diag, signature->place, "the file has no host code that launches kernel %s", signature->name);

    Cleanup freeing;
    cleanup_push(&freeing, free_segments, &processor);
    set_up(&processor);
    trace_begin(&processor);
    bool ok = run_program(&processor) && collect_bindings(&processor, bindings);
    trace_end(&processor);

    if (processor.shown_seconds > 0) fputs("\r\033[K", options.progress);
    if (ok && options.listing && !processor.has_listed) explain_empty_listing(&processor);
    if (ok) collect_stats(arena, &processor, stats);
    stats->is_over_limit = processor.fault.is_over_limit;

    cleanup_pop(&freeing);
    free_segments(&processor);
    arena_free(&processor.arena);
    return ok;
}

/* Sessions */

bool sim_open(SimSession **session, const UcFile *file, SimOptions options, Diagnostics *diag) {
    Processor *processor = *session = memory_allocate(sizeof *processor);
    *processor = (Processor){
        .file = file, .machine = file->machine, .program = file->programs.items[0], .options = options, .diag = diag};

    set_up(processor);
    trace_begin(processor);
    return host_start(processor);
}

void sim_close(SimSession *session) {
    if (!session) return;

    trace_end(session);
    host_stop(session);
    free_segments(session);
    arena_free(&session->arena);
    memory_free(session);
}

uint32_t sim_share_memory(SimSession *session, Word *words, uint64_t size) {
    return segment_add(session, (Segment){.kind = SEGMENT_SHARED, .words = words, .size = size});
}

int64_t sim_call(SimSession *session, const UcRoutine *routine, const int64_t *operands) {
    return session->failed ? 0 : host_run_routine(session, routine, operands);
}

uint64_t sim_instructions_sent(const SimSession *session) { return session->stats.stream_instructions; }

uint64_t sim_cycle(const SimSession *session) { return session->now; }

bool sim_take_stats(Arena *arena, SimSession *session, SimStats *stats) {
    if (session->failed || !scoreboard_drain(session)) return false;
    collect_stats(arena, session, stats);
    return true;
}

SimFault sim_fault_of(const SimSession *session) { return session->fault; }
