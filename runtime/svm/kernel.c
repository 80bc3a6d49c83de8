/* Kernels. Each waits for its dependences and a place on its processor, and then does its work on a thread. */
#include <string.h>

#include "runtime/svm/state.h"

/* A work function keeps its rows on the stack. Pages that it does not touch cost nothing. */
enum { STACK_BYTES = 64 << 20 };

static svm_Machine *machine_of(const SvmKernel *kernel) { return kernel->processor->machine; }

/* Null on threads, and if the handle is no good. */
static const SvmDevice *device_of(const svm_Kernel *k) { return k && k->state ? machine_of(k->state)->device : NULL; }

/* Null if the handle is no good; otherwise its machine is now locked, until `unlocked`. */
static SvmKernel *locked(const svm_Kernel *k) {
    if (!k || !k->state) return NULL;
    pthread_mutex_lock(&machine_of(k->state)->lock);
    return k->state;
}

static svm_Error unlocked(const SvmKernel *kernel, svm_Error error) {
    svm_announce(machine_of(kernel));
    pthread_mutex_unlock(&machine_of(kernel)->lock);
    return error;
}

SvmKernel *svm_calling_kernel(const svm_Machine *machine) {
    SvmKernel *kernel = machine->kernels;
    while (kernel && !(kernel->has_thread && pthread_equal(kernel->thread, pthread_self()))) kernel = kernel->next;
    return kernel;
}

static void set_request(SvmKernel *kernel, bool *request, bool asked) {
    if (*request == asked) return;
    *request = asked;
    if (asked)
        machine_of(kernel)->interrupted++;
    else
        machine_of(kernel)->interrupted--;
}

void svm_ask_to_end(SvmKernel *kernel) { set_request(kernel, &kernel->end_asked, true); }

static void copy_data(const SvmKernel *kernel, void *to, const void *from) {
    if (kernel->data_size) memcpy(to, from, kernel->data_size);
}

static bool is_resumed(const void *subject) { return ((const SvmKernel *)subject)->status != SVM_PAUSED; }

svm_Error svm_obey(SvmKernel *kernel) {
    if (!kernel) return SVM_OK;
    if (kernel->end_asked) return SVM_ENDED;
    if (!kernel->pause_asked) return SVM_OK;

    set_request(kernel, &kernel->pause_asked, false);
    copy_data(kernel, kernel->data, kernel->own_data);
    kernel->status = SVM_PAUSED;

    SvmWaiter resumption = {.is_over = is_resumed, .subject = kernel, .what = "a resume", .ignores_pausing = true};
    svm_Error error = svm_await(machine_of(kernel), resumption);
    kernel->status = SVM_RUNNING;
    return error;
}

static bool is_finished(const SvmKernel *kernel) { return kernel->status == SVM_FINISHED; }

static bool has_place(const void *subject) { return ((const SvmKernel *)subject)->has_place; }

const SvmKernel *svm_unfinished_dependence(const SvmKernel *kernel) {
    for (const SvmDependence *d = kernel->dependences; d; d = d->next)
        if (!is_finished(d->on)) return d->on;
    return NULL;
}

static bool can_take_place(const SvmKernel *kernel) {
    return kernel->status == SVM_WAITING && !kernel->has_place && !kernel->end_asked &&
           kernel->processor->free_places > 0 && !svm_unfinished_dependence(kernel);
}

/* The link of the machine's list that points at the kernel, or else the last. */
static SvmKernel **link_to(svm_Machine *machine, const SvmKernel *kernel) {
    SvmKernel **link = &machine->kernels;
    while (*link && *link != kernel) link = &(*link)->next;
    return link;
}

static void unlist(SvmKernel *kernel) {
    *link_to(machine_of(kernel), kernel) = kernel->next;
    kernel->next = NULL;
}

static void list_last(SvmKernel *kernel) {
    unlist(kernel);
    *link_to(machine_of(kernel), NULL) = kernel;
}

static void retire(SvmKernel *kernel, svm_Error error) {
    svm_Machine *machine = machine_of(kernel);
    kernel->status = SVM_FINISHED;
    kernel->result = error == SVM_ENDED ? SVM_OK : error;
    if (kernel->result && !machine->first_failed) machine->first_failed = kernel;

    set_request(kernel, &kernel->pause_asked, false);
    set_request(kernel, &kernel->end_asked, false);
    kernel->processor->free_places += kernel->has_place;
    unlist(kernel);
}

static svm_Error make_thread(SvmKernel *kernel);

/* Gives free processors to waiting kernels in the order in which they were started, so that it does not depend on
 * which thread wakes first. */
static void give_places(svm_Machine *machine) {
    SvmKernel *next = NULL;
    for (SvmKernel *kernel = machine->kernels; kernel && !machine->deadlocked; kernel = next) {
        next = kernel->next;
        if (!can_take_place(kernel)) continue;

        kernel->has_place = true;
        kernel->processor->free_places--;
        if (make_thread(kernel) == SVM_OK) continue;
        retire(kernel, SVM_MEMORY);
        next = machine->kernels;
    }
}

/* A kernel that depends on one that has failed fails in the same way. */
static svm_Error await_turn(SvmKernel *kernel) {
    svm_Error error = svm_await(machine_of(kernel), (SvmWaiter){has_place, kernel, .ignores_pausing = true});
    for (const SvmDependence *d = kernel->dependences; d && !error; d = d->next) error = d->on->result;
    return error;
}

static void *kernel_thread(void *argument) {
    svm_Kernel self = {argument};
    SvmKernel *kernel = locked(&self);
    svm_Machine *machine = machine_of(kernel);
    svm_Error error = await_turn(kernel);

    if (!error) {
        kernel->status = SVM_RUNNING;
        error = unlocked(kernel, svm_obey(kernel));
        if (!error) error = kernel->work(&self, kernel->scratch.state ? &kernel->scratch : NULL, kernel->own_data);
        pthread_mutex_lock(&machine->lock);
        copy_data(kernel, kernel->data, kernel->own_data);
    }

    retire(kernel, error);
    give_places(machine);
    machine->threads--;
    pthread_cond_signal(&machine->thread_ended);
    unlocked(kernel, SVM_OK);
    return NULL;
}

static svm_Error make_thread(SvmKernel *kernel) {
    if (kernel->has_thread) return SVM_OK;

    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return SVM_MEMORY;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    kernel->has_thread = pthread_create(&kernel->thread, &attributes, kernel_thread, kernel) == 0;
    pthread_attr_destroy(&attributes);

    machine_of(kernel)->threads += kernel->has_thread;
    return kernel->has_thread ? SVM_OK : SVM_MEMORY;
}

svm_Error svm_kernelInit(svm_Kernel *k, svm_Processor *proc, svm_Block *scratch, void *data, size_t dataSize,
                         svm_Work work) {
    if (!k || !proc || !work || (dataSize && !data)) return SVM_INVALID;
    if (scratch && (!scratch->state || scratch->state->machine != proc->machine)) return SVM_INVALID;

    void *own_data = svm_allocate(proc->machine, dataSize, 1);
    k->state = own_data ? svm_allocate(proc->machine, 1, sizeof *k->state) : NULL;
    if (!k->state) return SVM_MEMORY;

    *k->state = (SvmKernel){.processor = proc, .data = data, .own_data = own_data, .data_size = dataSize, .work = work};
    if (scratch) k->state->scratch = *scratch;

    svm_Error error = device_of(k) ? device_of(k)->init_kernel(k->state) : SVM_OK;
    if (error) {
        k->state = NULL;
        return error;
    }

    SvmKernel *kernel = locked(k);
    kernel->number = ++proc->machine->kernels_made;
    return unlocked(kernel, SVM_OK);
}

svm_Error svm_kernelSetName(svm_Kernel *k, const char *name) {
    SvmKernel *kernel = locked(k);
    if (!kernel) return SVM_INVALID;
    kernel->name = name;
    return unlocked(kernel, SVM_OK);
}

svm_Error svm_kernelAddDependence(svm_Kernel *k, svm_Kernel *on) {
    if (!k || !k->state) return SVM_INVALID;
    if (!on || !on->state || k->state == on->state || machine_of(k->state) != machine_of(on->state))
        return svm_fail(machine_of(k->state), SVM_INVALID,
                        "kernel %u can depend only on another initialised kernel of its machine", k->state->number);

    SvmDependence *dependence = svm_allocate(machine_of(k->state), 1, sizeof *dependence);
    if (!dependence) return SVM_MEMORY;

    SvmKernel *kernel = locked(k);
    if (kernel->status != SVM_UNSTARTED)
        return unlocked(kernel, svm_fail(machine_of(kernel), SVM_STATE,
                                         "kernel %u has been run or ended already; add its dependences before that",
                                         kernel->number));
    *dependence = (SvmDependence){on->state, kernel->dependences};
    kernel->dependences = dependence;
    return unlocked(kernel, SVM_OK);
}

svm_Error svm_kernelReady(svm_Kernel *k) {
    if (device_of(k)) return device_of(k)->ready(k->state);

    SvmKernel *kernel = locked(k);
    if (!kernel) return SVM_INVALID;
    svm_Error error = is_finished(kernel) ? SVM_STATE : make_thread(kernel);
    if (!error && kernel->status == SVM_UNSTARTED) list_last(kernel);
    return unlocked(kernel, error);
}

svm_Error svm_kernelRun(svm_Kernel *k) {
    if (device_of(k)) return device_of(k)->run(k->state);

    SvmKernel *kernel = locked(k);
    if (!kernel) return SVM_INVALID;
    bool can_run = (kernel->status == SVM_UNSTARTED || kernel->status == SVM_PAUSED) && !kernel->end_asked;
    if (!can_run) return unlocked(kernel, SVM_STATE);

    copy_data(kernel, kernel->own_data, kernel->data);
    kernel->status = kernel->status == SVM_PAUSED ? SVM_RUNNING : SVM_WAITING;
    if (kernel->status == SVM_WAITING) list_last(kernel);
    give_places(machine_of(kernel));
    return unlocked(kernel, kernel->result);
}

svm_Error svm_kernelPause(svm_Kernel *k) {
    if (device_of(k))
        return svm_fail(machine_of(k->state), SVM_UNSUPPORTED, "a simulated machine cannot pause a kernel");

    SvmKernel *kernel = locked(k);
    if (!kernel) return SVM_INVALID;
    if (kernel->status != SVM_WAITING && kernel->status != SVM_RUNNING) return unlocked(kernel, SVM_STATE);
    set_request(kernel, &kernel->pause_asked, true);
    return unlocked(kernel, svm_calling_kernel(machine_of(kernel)) == kernel ? svm_obey(kernel) : SVM_OK);
}

svm_Error svm_kernelEnd(svm_Kernel *k) {
    if (device_of(k)) return device_of(k)->end(k->state);

    SvmKernel *kernel = locked(k);
    if (!kernel) return SVM_INVALID;
    if (kernel->status == SVM_FINISHED) return unlocked(kernel, SVM_OK);

    if (!kernel->has_thread) {
        retire(kernel, SVM_OK);
        give_places(machine_of(kernel));
        return unlocked(kernel, SVM_OK);
    }

    svm_ask_to_end(kernel);
    /* It counts as running again, so that `svm_kernelWait` waits for its end and does not return for the pause. */
    if (kernel->status == SVM_PAUSED) kernel->status = SVM_RUNNING;
    return unlocked(kernel, SVM_OK);
}

typedef struct {
    svm_Kernel *const *kernels;
    size_t count;
} KernelSet;

static bool has_stopped(const void *subject) {
    const KernelSet *set = subject;
    bool all_finished = true;
    for (size_t i = 0; i < set->count; i++) {
        if (set->kernels[i]->state->status == SVM_PAUSED) return true;
        all_finished &= is_finished(set->kernels[i]->state);
    }
    return all_finished;
}

/* No kernel of a device pauses, so this waits for each in turn. */
static svm_Error wait_on_device(svm_Kernel *const *kernels, size_t count) {
    const SvmDevice *device = device_of(kernels[0]);
    svm_Kernel *first_failed = NULL;
    for (size_t i = 0; i < count; i++)
        if (device->wait(kernels[i]->state) && !first_failed) first_failed = kernels[i];

    /* Asking again makes this failure the one that the machine explains. */
    return first_failed ? device->wait(first_failed->state) : SVM_OK;
}

svm_Error svm_kernelWaitMultiple(svm_Kernel *const *kernels, size_t count) {
    if (!kernels || count == 0) return SVM_INVALID;
    for (size_t i = 0; i < count; i++)
        if (!kernels[i] || !kernels[i]->state || machine_of(kernels[i]->state) != machine_of(kernels[0]->state))
            return SVM_INVALID;
    if (device_of(kernels[0])) return wait_on_device(kernels, count);

    SvmKernel *first = locked(kernels[0]);
    KernelSet set = {kernels, count};
    SvmWaiter waiter = {.is_over = has_stopped, .subject = &set, .what = "several kernels"};
    if (count == 1) {
        waiter.what = "kernel";
        waiter.number = first->number;
    }

    svm_Error error = svm_await(machine_of(first), waiter);
    for (size_t i = 0; i < count && !error; i++) error = kernels[i]->state->result;
    return unlocked(first, error);
}

svm_Error svm_kernelWait(svm_Kernel *k) { return svm_kernelWaitMultiple(&k, 1); }

svm_Error svm_kernelGetStatus(svm_Kernel *k, svm_Status *status) {
    svm_Error error = status && device_of(k) ? device_of(k)->get_status(k->state) : SVM_OK;
    if (error) return error;

    SvmKernel *kernel = status ? locked(k) : NULL;
    if (!kernel) return SVM_INVALID;
    *status = kernel->status;
    return unlocked(kernel, SVM_OK);
}
