/* The life of a kernel: it is run, sent when its dependences have been, and at last observed to have finished. */
#include <stdlib.h>

#include "driver/svm/model.h"

static ModelKernel *state_of(const SvmKernel *kernel) { return kernel->on_device; }

static bool is_finished(const ModelKernel *kernel) { return kernel->kernel->status == SVM_FINISHED; }

static svm_Error find_interface(Model *model, const SvmKernel *kernel, KernelInterface **interface) {
    int64_t number = work_number(kernel->work);
    if (number < 0)
        return model_fail(model, SVM_UNSUPPORTED,
                          "a simulated machine runs only microcode, and no work function in C: "
                          "take one from svm_modelFindWork");
    if (number >= model->file->kernels.count || !model->interfaces[number].signature || model->interfaces[number].flaw)
        return model_fail(model, SVM_INVALID, "the work function is of another file");

    *interface = &model->interfaces[number];
    return call_check(model, kernel, *interface);
}

svm_Error kernel_init(Model *model, void *subject) {
    SvmKernel *kernel = subject;
    ModelKernel made = {.kernel = kernel};
    svm_Error error = kernel->work == svm_run_transfer ? transfer_check(model, kernel)
                                                       : find_interface(model, kernel, &made.interface);
    if (!error) kernel->on_device = ARENA_COPY(&model->arena, ModelKernel, &made, 1);
    return error;
}

/* Finishing */

static void finish(ModelKernel *kernel, svm_Error result) {
    kernel->kernel->status = SVM_FINISHED;
    kernel->kernel->result = result;
    if (kernel->call) call_close(kernel, !result);
}

void kernel_fail(Model *model, ModelKernel *kernel, svm_Error error) {
    if (model->unsettled == kernel) model->unsettled = NULL;
    kernel->failure = arena_format(&model->arena, "%s", model->explanation);
    finish(kernel, error);
}

static svm_Error result_of(Model *model, const ModelKernel *kernel) {
    svm_Error result = kernel->kernel->result;
    return result ? model_fail(model, result, "%s", kernel->failure) : SVM_OK;
}

static int compare_orders(const void *a, const void *b) {
    uint64_t first = (*(ModelKernel *const *)a)->order, second = (*(ModelKernel *const *)b)->order;
    return (first > second) - (first < second);
}

/* Control code now knows that the kernel has finished, and so that all that it waited for has. They finish in the order
 * in which they were sent, so data that several share is left with the last one's results, as on threads. */
static void observe(Model *model, ModelKernel *kernel) {
    model->search.count = 0;
    LIST_PUSH(&model->arena, model->search, kernel);
    model->searches++;

    for (uint32_t i = 0; i < model->search.count; i++) {
        for (const SvmDependence *each = model->search.items[i]->kernel->dependences; each; each = each->next) {
            ModelKernel *on = state_of(each->on);
            if (is_finished(on) || on->searched_in == model->searches) continue;
            on->searched_in = model->searches;
            LIST_PUSH(&model->arena, model->search, on);
        }
    }

    qsort((void *)model->search.items, model->search.count, sizeof(ModelKernel *), compare_orders);
    for (uint32_t i = 0; i < model->search.count; i++)
        if (!is_finished(model->search.items[i])) finish(model->search.items[i], SVM_OK);
}

/* Sending */

static ModelKernel *unsent_dependence(const ModelKernel *kernel) {
    for (const SvmDependence *each = kernel->kernel->dependences; each; each = each->next)
        if (!state_of(each->on)->order && each->on->status != SVM_FINISHED) return state_of(each->on);
    return NULL;
}

void kernel_commit(Model *model, ModelKernel *kernel) {
    hazards_commit(model);
    LIST_PUSH(&model->arena, model->sent, kernel);
    kernel->order = model->sent.count;
    kernel->first_serial = sim_instructions_sent(model->session) + 1;
}

static svm_Error send(Model *model, ModelKernel *kernel) {
    svm_Error error = model_check(model);
    for (const SvmDependence *each = kernel->kernel->dependences; each && !error; each = each->next)
        error = result_of(model, state_of(each->on));

    ModelKernel *unsettled = model->unsettled;
    if (!error && unsettled && call_holds_up_others(unsettled) && comes_before(model, unsettled, kernel))
        error = call_settle(model);
    if (error) return error;

    model->planned.count = 0;
    return kernel->interface ? call_send(model, kernel) : transfer_send(model, kernel);
}

/* Sends each waiting kernel that can be, in the order in which they were run. One that is starved waits for ever, or
 * until a producer shows what it should have depended on. */
static void send_waiting(Model *model) {
    for (bool may_send = true; may_send;) {
        uint32_t kept = 0;
        may_send = false;

        for (uint32_t i = 0; i < model->waiting.count; i++) {
            ModelKernel *kernel = model->waiting.items[i];
            if (!is_finished(kernel) && !kernel->starved_of && !unsent_dependence(kernel)) {
                svm_Error error = send(model, kernel);
                if (error && !kernel->starved_of) kernel_fail(model, kernel, error);
                may_send |= kept > 0;
            }
            if (!kernel->order && !is_finished(kernel)) model->waiting.items[kept++] = kernel;
        }
        model->waiting.count = kept;
    }
}

static svm_Error refuse_state(Model *model, const ModelKernel *kernel) {
    return model_fail(model, SVM_STATE, "%s has been run or ended already; initialise it again for another run",
                      kernel_phrase(kernel).text);
}

svm_Error kernel_ready(Model *model, void *subject) {
    ModelKernel *kernel = state_of(subject);
    if (is_finished(kernel)) return refuse_state(model, kernel);

    svm_Error error = model_check(model);
    return error || !kernel->interface || kernel->kernel->status != SVM_UNSTARTED ? error : call_ready(model, kernel);
}

svm_Error kernel_run(Model *model, void *subject) {
    SvmKernel *kernel = subject;
    if (kernel->status != SVM_UNSTARTED) return refuse_state(model, state_of(kernel));

    if (kernel->data_size) memcpy(kernel->own_data, kernel->data, kernel->data_size);
    kernel->status = SVM_WAITING;
    LIST_PUSH(&model->arena, model->waiting, state_of(kernel));
    send_waiting(model);
    return result_of(model, state_of(kernel));
}

svm_Error kernel_end(Model *model, void *subject) {
    ModelKernel *kernel = state_of(subject);
    if (is_finished(kernel)) return SVM_OK;
    if (kernel->order)
        return model_fail(model, SVM_UNSUPPORTED, "%s is in the scoreboard, and the hardware cannot end it early",
                          kernel_phrase(kernel).text);

    finish(kernel, SVM_OK);
    send_waiting(model);
    return SVM_OK;
}

/* Waiting */

static void print_wait(FILE *out, const ModelKernel *kernel) {
    const ModelKernel *on = unsent_dependence(kernel);
    fprintf(out, "%s waits for ", kernel_phrase(kernel).text);

    if (kernel->kernel->status == SVM_UNSTARTED)
        fputs("its start\n", out);
    else if (on)
        fprintf(out, "the end of kernel %u\n", on->kernel->number);
    else
        fprintf(out, "an element of stream %u\n", kernel->starved_of->number);
}

/* Only control code could send the kernel, and that waits. The text follows the waits until they end or go round. */
static svm_Error declare_deadlock(Model *model, ModelKernel *awaited) {
    svm_Machine *machine = model->machine;
    if (machine->deadlocked) return SVM_DEADLOCK;
    machine->deadlocked = true;

    size_t size = 0;
    FILE *out = open_memstream(&machine->deadlock_text, &size);
    if (!out) return SVM_DEADLOCK;

    fprintf(out, "control waits for kernel %u\n", awaited->kernel->number);
    model->searches++;
    for (ModelKernel *kernel = awaited; kernel && kernel->searched_in != model->searches;) {
        kernel->searched_in = model->searches;
        print_wait(out, kernel);
        kernel = kernel->kernel->status == SVM_UNSTARTED ? NULL : unsent_dependence(kernel);
    }
    fclose(out);
    return SVM_DEADLOCK;
}

/* The kernel's last instruction is complete, or will be waited for. That does not yet finish an unsettled one. */
static svm_Error await_end(Model *model, ModelKernel *kernel, bool is_complete) {
    ModelKernel *unsettled = model->unsettled;
    EntryProgress progress = PROGRESS_COMPLETE;

    if (unsettled && (unsettled == kernel || comes_before(model, unsettled, kernel))) call_settle(model);
    if (!is_complete && unsettled != kernel && !model->stopped)
        sim_read_progress(model->session, kernel->last_serial, true, &progress);

    svm_Error error = model_check(model);
    if (error)
        kernel_fail(model, kernel, error);
    else
        observe(model, kernel);
    return error;
}

svm_Error kernel_wait(Model *model, void *subject) {
    ModelKernel *kernel = state_of(subject);
    if (is_finished(kernel)) return result_of(model, kernel);
    if (!kernel->order || model->machine->deadlocked) return declare_deadlock(model, kernel);
    return await_end(model, kernel, false);
}

/* A failure shows as the status SVM_FINISHED, and is left for a wait to give. */
svm_Error kernel_poll(Model *model, void *subject) {
    ModelKernel *kernel = state_of(subject);
    if (is_finished(kernel) || !kernel->order) return SVM_OK;

    EntryProgress progress = PROGRESS_COMPLETE;
    if (!model->stopped) sim_read_progress(model->session, kernel->last_serial, false, &progress);

    if (progress == PROGRESS_STARTED) kernel->kernel->status = SVM_RUNNING;
    if (progress == PROGRESS_COMPLETE) await_end(model, kernel, true);
    return SVM_OK;
}
