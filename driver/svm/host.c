/* The simulated host. It runs today's host library, whatever the file's age, and takes its orders from C. */
#include <assert.h>

#include "driver/svm/model.h"
#include "sched/stream/library.h"

/* The library's room for microcode and tables is two pieces of microcode, or this share of a small SRF. Gathering a
 * table's words takes at least two buffers for indices and two for words. */
enum { TABLE_WORDS = 2048, SMALL_SRF_SHARE = 16, LEAST_TABLE_BLOCKS = 4 };

/* Above that, each output of a kernel has a spare row. */
static uint64_t spare_row_words(const Model *model) {
    uint64_t most = 0;
    for (uint32_t i = 0; i < model->file->kernels.count; i++) {
        const Signature *signature = model->interfaces[i].signature;
        uint64_t words = 0;
        for (uint32_t s = 0; signature && s < signature->stream_count; s++)
            if (signature_writes(signature, s))
                words += rounded_up(model->lanes * signature_stream(signature, s)->type->words, model->block);
        most = MAX(most, words);
    }
    return most;
}

static svm_Error divide_srf(Model *model) {
    const Machine *machine = model->file->machine;
    model->lanes = machine->lanes;
    model->block = MAX(machine->srf.block, machine->lanes);

    uint64_t wanted = MIN((uint64_t)TABLE_WORDS, machine->srf.words / SMALL_SRF_SHARE);
    model->table_words = rounded_up(MAX(wanted, 1), LEAST_TABLE_BLOCKS * model->block);
    model->library_words = model->table_words + spare_row_words(model);

    if (model->library_words + model->block <= machine->srf.words) return SVM_OK;
    return model_fail(model, SVM_UNSUPPORTED,
                      "the SRF of %s has %u words, and the library needs %" PRIu64 " for itself", machine->name,
                      machine->srf.words, model->library_words);
}

static const char *library_text(Model *model) {
    uint32_t most_streams = 1;
    for (uint32_t i = 0; i < model->file->kernels.count; i++)
        if (model->interfaces[i].signature)
            most_streams = MAX(most_streams, model->interfaces[i].signature->stream_count);

    TextWriter writer;
    FILE *out = text_writer_open(&writer);
    HostLibrarySizes sizes = {.srf_words = (uint32_t)model->library_words,
                              .piece_words = (uint32_t)model->table_words / 2};
    host_library_write_constants(model->file, sizes, out);
    fprintf(out, "const MOST_SOURCE_STREAMS = %u;\n", most_streams);
    host_library_write_for_control(out);
    return text_writer_close(&writer, &model->arena);
}

static void find_routines(Model *model, const UcHost *host) {
    static const char *const names[] = {
#define X(id, name) name,
        CONTROL_ROUTINES(X)
#undef X
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        model->routines[i] = uc_host_routine(host, names[i]);
        assert(model->routines[i]);
    }
}

svm_Error host_open(Model *model, const svm_ModelOptions *options) {
    svm_Error error = divide_srf(model);
    if (error) return error;

    UcHost *host = ARENA_NEW(&model->arena, UcHost);
    host->text = library_text(model);
#define X(id, text) LIST_PUSH(&model->arena, host->sites, (UcSite){NOWHERE, text});
    CONTROL_SITES(X)
#undef X
    bool is_parsed = uc_host_parse(&model->arena, host, &model->diag);
    if (!is_parsed) return model_fail(model, SVM_FILE, "%s", model->diag.messages.items[0].text);
    find_routines(model, host);

    /* The simulator sees the file's kernels, with the library in place of its programs. */
    UcProgram control = {.signature.name = "control code", .host = host};
    UcFile *file = ARENA_NEW(&model->arena, UcFile);
    file->machine = model->file->machine;
    file->kernels = model->file->kernels;
    LIST_PUSH(&model->arena, file->programs, ARENA_COPY(&model->arena, UcProgram, &control, 1));

    sim_open(&model->session, file, (SimOptions){.max_cycles = options->maxCycles, .trace = options->trace},
             &model->diag);
    return model_check(model);
}

int64_t host_call(Model *model, ControlRoutine routine, const int64_t *operands) {
    return model->stopped ? 0 : sim_call(model->session, model->routines[routine], operands);
}

void host_begin(Model *model, ControlSite site) {
    HOST_CALL(model, BEGIN_SENDING, site, (int64_t)sim_cycle(model->session));
}

/* The library's tickets count from 0, and the simulator's serial numbers from 1. */
void host_depend(Model *model, const ModelKernel *kernel) {
    for (const SvmDependence *each = kernel->kernel->dependences; each; each = each->next) {
        const ModelKernel *on = each->on->on_device;
        if (each->on->status != SVM_FINISHED) HOST_CALL(model, DEPEND_ON, (int64_t)on->last_serial - 1);
    }
}
