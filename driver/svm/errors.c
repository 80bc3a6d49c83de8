/* The words of a machine's errors, and the errors after which it cannot go on. */
#include <fenv.h>

#include "driver/svm/model.h"

svm_Error model_fail(Model *model, svm_Error error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(model->explanation, sizeof model->explanation, format, arguments);
    va_end(arguments);
    return model->explained = error;
}

svm_Error model_stop(Model *model, svm_Error error) {
    memcpy(model->why_stopped, model->explanation, sizeof model->why_stopped);
    return model->stopped = error;
}

static const ModelKernel *sender_of(const Model *model, uint64_t serial) {
    for (uint32_t i = model->sent.count; serial && i-- > 0;)
        if (model->sent.items[i]->first_serial <= serial) return model->sent.items[i];
    return NULL;
}

/* The simulator meets a fault when an instruction starts, which may be many calls after its kernel was run. */
static svm_Error stop_at_fault(Model *model) {
    SimFault fault = sim_fault_of(model->session);
    const ModelKernel *kernel = sender_of(model, fault.serial);
    const char *text = model->diag.messages.items[0].text;

    svm_Error error = fault.is_bad_index ? SVM_RANGE : SVM_STOPPED;
    if (fault.is_over_limit)
        model_fail(model, error, "the simulator has reached the limit that maxCycles set");
    else
        model_fail(model, error, "%s has stopped the machine: %s", kernel ? kernel_phrase(kernel).text : "a fault",
                   text);
    return model_stop(model, error);
}

svm_Error model_check(Model *model) {
    if (model->stopped) return model_fail(model, model->stopped, "%s", model->why_stopped);
    return model->diag.errors ? stop_at_fault(model) : SVM_OK;
}

typedef struct {
    Model *model;
    svm_Error (*work)(Model *model, void *subject);
    void *subject;
    svm_Error error;
} GuardedWork;

static void do_guarded(void *context) {
    GuardedWork *guarded = context;
    guarded->error = guarded->work(guarded->model, guarded->subject);
}

/* The attempt has no ledger, so a failure frees nothing: the machine's arenas stay whole until it is destroyed. */
svm_Error model_guard(Model *model, svm_Error (*work)(Model *model, void *subject), void *subject) {
    if (model->stopped == SVM_MEMORY) return model_check(model);
    model->explained = SVM_OK;

    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    GuardedWork guarded = {model, work, subject, SVM_OK};
    bool had_memory = memory_attempt_part(NULL, do_guarded, &guarded);
    fesetenv(&callers);

    return had_memory ? guarded.error : model_stop(model, model_fail(model, SVM_MEMORY, "out of memory"));
}

Phrase kernel_phrase(const ModelKernel *kernel) {
    Phrase phrase = {"control code"};
    if (!kernel) return phrase;

    const char *name = kernel->kernel->name;
    if (!name) name = kernel->interface ? kernel->interface->signature->name : "DMA";
    snprintf(phrase.text, sizeof phrase.text, "kernel %u (%.100s)", kernel->kernel->number, name);
    return phrase;
}

Phrase range_phrase(const ModelMemory *memory, uint64_t low, uint64_t high) {
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "bytes %" PRIu64 " to %" PRIu64 " of %s", low * sizeof(Word),
             high * sizeof(Word) - 1, memory->name);
    return phrase;
}
