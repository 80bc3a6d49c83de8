/* A machine's memories and processors, and the one place where its threads wait. */
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/svm/state.h"

struct SvmAllocation {
    SvmAllocation *next;
    alignas(max_align_t) unsigned char bytes[];
};

const char *svm_errorText(svm_Error error) {
    switch (error) {
    case SVM_OK: return "no error";
    case SVM_INVALID: return "invalid handle or size";
    case SVM_RANGE: return "out of range";
    case SVM_STATE: return "not allowed in the kernel's state";
    case SVM_BUSY: return "a stream has one producer and one consumer at a time";
    case SVM_ENDED: return "the kernel has been ended";
    case SVM_DEADLOCK: return "deadlock";
    case SVM_MEMORY: return "out of memory or threads";
    case SVM_UNSUPPORTED: return "the hardware cannot do that";
    case SVM_HAZARD: return "a missing dependence or an overlap";
    case SVM_FILE: return "the microcode cannot be read";
    case SVM_STOPPED: return "the simulator has stopped";
    }
    return "unknown error";
}

svm_Machine *svm_machineCreate(void) {
    svm_Machine *machine = malloc(sizeof *machine);
    if (machine) *machine = (svm_Machine){.lock = PTHREAD_MUTEX_INITIALIZER, .thread_ended = PTHREAD_COND_INITIALIZER};
    return machine;
}

void *svm_allocate(svm_Machine *machine, size_t count, size_t size) {
    if (size && count > SIZE_MAX / 2 / size) return NULL;
    SvmAllocation *allocation = calloc(1, sizeof *allocation + count * size);
    if (!allocation) return NULL;

    pthread_mutex_lock(&machine->lock);
    allocation->next = machine->allocations;
    machine->allocations = allocation;
    pthread_mutex_unlock(&machine->lock);
    return allocation->bytes;
}

svm_Memory *svm_machineAddRAM(svm_Machine *machine, void *bytes, size_t size) {
    if (!machine) return NULL;
    if (!bytes) bytes = svm_allocate(machine, size, 1);
    svm_Memory *ram = bytes ? svm_allocate(machine, 1, sizeof *ram) : NULL;
    if (!ram) return NULL;

    *ram = (svm_Memory){.machine = machine, .bytes = bytes, .size = size};
    return machine->device && machine->device->add_ram(ram) != SVM_OK ? NULL : ram;
}

svm_Memory *svm_machineAddFIFO(svm_Machine *machine, size_t size) {
    svm_Memory *fifo = machine ? svm_allocate(machine, 1, sizeof *fifo) : NULL;
    if (fifo) *fifo = (svm_Memory){.machine = machine, .size = size, .is_fifo = true};
    return fifo;
}

svm_Processor *svm_machineAddProcessor(svm_Machine *machine, unsigned places) {
    if (machine && machine->device) {
        svm_fail(machine, SVM_UNSUPPORTED, "a simulated machine has only its stream processor and its DMA engines");
        return NULL;
    }

    svm_Processor *processor = machine && places ? svm_allocate(machine, 1, sizeof *processor) : NULL;
    if (processor) *processor = (svm_Processor){machine, places};
    return processor;
}

const char *svm_machineDeadlock(svm_Machine *machine) {
    if (!machine) return NULL;
    pthread_mutex_lock(&machine->lock);
    const char *text = machine->deadlock_text;
    if (machine->deadlocked && !text) text = svm_errorText(SVM_DEADLOCK);
    pthread_mutex_unlock(&machine->lock);
    return text;
}

svm_Error svm_fail(svm_Machine *machine, svm_Error error, const char *format, ...) {
    if (!machine->device) return error;

    char why[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);

    machine->device->note_error(machine, error, why);
    return error;
}

const char *svm_machineExplain(svm_Machine *machine, svm_Error error) {
    const char *text = error == SVM_DEADLOCK ? svm_machineDeadlock(machine) : NULL;
    if (!text && machine && machine->device) text = machine->device->explain(machine, error);
    return text ? text : svm_errorText(error);
}

void svm_machineDestroy(svm_Machine *machine) {
    if (!machine) return;
    if (machine->device) machine->device->destroy(machine);

    pthread_mutex_lock(&machine->lock);
    if (svm_calling_kernel(machine)) { /* it would wait for itself */
        pthread_mutex_unlock(&machine->lock);
        return;
    }

    for (SvmKernel *kernel = machine->kernels; kernel; kernel = kernel->next) {
        kernel->data_size = 0; /* the caller's data may be gone */
        svm_ask_to_end(kernel);
    }
    svm_announce(machine);
    while (machine->threads) pthread_cond_wait(&machine->thread_ended, &machine->lock);
    pthread_mutex_unlock(&machine->lock);

    while (machine->allocations) {
        SvmAllocation *allocation = machine->allocations;
        machine->allocations = allocation->next;
        free(allocation);
    }

    pthread_cond_destroy(&machine->thread_ended);
    pthread_mutex_destroy(&machine->lock);
    free(machine->deadlock_text);
    free(machine);
}

static bool is_interrupted(const SvmWaiter *waiter) {
    const SvmKernel *kernel = waiter->kernel;
    return kernel && (kernel->end_asked || (kernel->pause_asked && !waiter->ignores_pausing));
}

static bool is_stuck(const SvmWaiter *waiter) { return !is_interrupted(waiter) && !waiter->is_over(waiter->subject); }

static void print_name(FILE *out, const SvmKernel *kernel) {
    if (kernel)
        fprintf(out, "kernel %u", kernel->number);
    else
        fputs("control", out);
    if (kernel && kernel->name) fprintf(out, " (%s)", kernel->name);
}

static void print_wait(FILE *out, const SvmKernel *kernel, const char *what, unsigned number) {
    print_name(out, kernel);
    fprintf(out, " waits for %s", what);
    if (number) fprintf(out, " %u", number);
    fputc('\n', out);
}

/* A kernel that has failed is often the one that the others wait for. */
static void describe_deadlock(FILE *out, const svm_Machine *machine) {
    if (machine->first_failed) {
        print_name(out, machine->first_failed);
        fprintf(out, " has failed: %s\n", svm_errorText(machine->first_failed->result));
    }

    for (const SvmWaiter *waiter = machine->waiters; waiter; waiter = waiter->next)
        if (waiter->what) print_wait(out, waiter->kernel, waiter->what, waiter->number);

    for (const SvmKernel *kernel = machine->kernels; kernel; kernel = kernel->next) {
        const SvmKernel *on = svm_unfinished_dependence(kernel);
        if (kernel->status == SVM_UNSTARTED)
            print_wait(out, kernel, "its start", 0);
        else if (!kernel->has_place)
            print_wait(out, kernel, on ? "the end of kernel" : "its processor", on ? on->number : 0);
    }
}

static void declare_deadlock(svm_Machine *machine) {
    size_t size = 0;
    machine->deadlocked = true;
    for (SvmWaiter *waiter = machine->waiters; waiter; waiter = waiter->next) {
        waiter->caught = is_stuck(waiter);
        pthread_cond_signal(waiter->woken);
    }

    FILE *out = open_memstream(&machine->deadlock_text, &size);
    if (!out) return;
    describe_deadlock(out, machine);
    fclose(out);
}

void svm_announce(svm_Machine *machine) {
    unsigned stuck = 0;
    for (const SvmWaiter *waiter = machine->waiters; waiter; waiter = waiter->next) {
        if (is_stuck(waiter))
            stuck++;
        else
            pthread_cond_signal(waiter->woken);
    }
    if (stuck > machine->threads && !machine->deadlocked) declare_deadlock(machine);
}

static void sleep_once(svm_Machine *machine, SvmWaiter *waiter) {
    pthread_cond_t woken = PTHREAD_COND_INITIALIZER;
    waiter->woken = &woken;
    waiter->next = machine->waiters;
    machine->waiters = waiter;

    svm_announce(machine);
    if (!machine->deadlocked && !waiter->is_over(waiter->subject)) pthread_cond_wait(&woken, &machine->lock);

    SvmWaiter **link = &machine->waiters;
    while (*link != waiter) link = &(*link)->next;
    *link = waiter->next;
    waiter->woken = NULL;
    pthread_cond_destroy(&woken);
}

svm_Error svm_await(svm_Machine *machine, SvmWaiter waiter) {
    waiter.kernel = svm_calling_kernel(machine);
    while (!waiter.caught) {
        svm_Error error = is_interrupted(&waiter) ? svm_obey(waiter.kernel) : SVM_OK;
        if (error || waiter.is_over(waiter.subject)) return error;
        if (machine->deadlocked) return SVM_DEADLOCK;
        sleep_once(machine, &waiter);
    }
    return SVM_DEADLOCK;
}
