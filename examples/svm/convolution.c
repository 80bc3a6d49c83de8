/* Double-buffers a convolution by hand, and runs that same control code on threads and on a simulated machine.
 *
 *     streamc build examples/svm/convolution.kc --machine merrimac -o convolution.uc
 *     streamc build examples/svm/convolution.kc --machine merrimac --emit svm -o work.c
 *     cc examples/svm/convolution.c work.c $(pkg-config --cflags --libs streamc-svm-model)
 *     ./a.out convolution.uc [SAMPLES [STRIP [PAIRS OF BUFFERS]]]
 *
 * While the kernel works on one strip, the next is loaded into the other input buffer, and the last is stored from the
 * other output buffer. Control code only states what must wait for what, and then waits once.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <streamc/svm_model.h>

enum { TAPS = 32, MOST_BUFFERS = 2, MOST_SAMPLES = 1 << 26 };

/* A buffer holds a strip, the samples after it that the taps reach, and the spare row that keeps a kernel from
 * stalling. This is a multiple of the SRF's alignment, too. */
enum { MARGIN = 64 };

/* The kernel's parameters, in order. */
typedef struct {
    svm_Stream x;
    float taps[TAPS];
    svm_Stream y;
} Convolve;

svm_WorkFunction SVM_WORK(convolve);

/* All that differs between the two machines. The DRAM has the samples, and then room for as many results. */
typedef struct {
    svm_Machine *machine;
    svm_Memory *dram, *srf;
    svm_Processor *clusters, *dma;
    svm_Work convolve;
} Target;

typedef struct {
    size_t samples, strip, buffers;
} Job;

/* The kernels that last used a pair of buffers. */
typedef struct {
    svm_Kernel load, convolve, store;
} Turn;

static void check(const Target *target, svm_Error error) {
    if (!error) return;
    fprintf(stderr, "convolution: %s\n", svm_machineExplain(target->machine, error));
    exit(EXIT_FAILURE);
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static size_t buffer_bytes(Job job) { return (job.strip + MARGIN) * sizeof(float); }

/* Starts the strip that begins at sample `first`. `before` has the kernels that last used its buffers, if any have. */
static Turn run_strip(const Target *t, Job job, size_t first, Turn *before) {
    size_t buffer = first / job.strip % job.buffers, left = job.samples - first;
    size_t loaded = smaller(job.strip + TAPS - 1, left), stored = smaller(job.strip, left);

    svm_Stream samples, results;
    Convolve data;
    for (int k = 0; k < TAPS; k++) data.taps[k] = 1.0F / (float)(k + 2);
    check(t, svm_streamInitWithDataRAM(&samples, t->dram, first * sizeof(float), loaded, sizeof(float), loaded, true, 0,
                                       0));
    check(t,
          svm_streamInitRAM(&data.x, t->srf, 2 * buffer * buffer_bytes(job), job.strip + MARGIN, sizeof(float), 0, 0));
    check(t, svm_streamInitRAM(&data.y, t->srf, (2 * buffer + 1) * buffer_bytes(job), job.strip + MARGIN, sizeof(float),
                               0, 0));
    check(t, svm_streamInitRAM(&results, t->dram, (job.samples + first) * sizeof(float), stored, sizeof(float), 0, 0));

    Turn turn;
    check(t, svm_moveInit(&turn.load, t->dma, &samples, &data.x, SVM_TO_END, true));
    check(t, svm_kernelInit(&turn.convolve, t->clusters, NULL, &data, sizeof data, t->convolve));
    check(t, svm_moveInit(&turn.store, t->dma, &data.y, &results, (int64_t)stored, true));

    check(t, svm_kernelAddDependence(&turn.convolve, &turn.load));
    check(t, svm_kernelAddDependence(&turn.store, &turn.convolve));
    if (before) {
        check(t, svm_kernelAddDependence(&turn.load, &before->convolve));
        check(t, svm_kernelAddDependence(&turn.convolve, &before->store));
    }

    check(t, svm_kernelRun(&turn.load));
    check(t, svm_kernelRun(&turn.convolve));
    check(t, svm_kernelRun(&turn.store));
    return turn;
}

static void run_job(const Target *target, Job job) {
    Turn turns[MOST_BUFFERS];
    size_t strips = 0;
    for (; strips * job.strip < job.samples; strips++) {
        Turn *turn = &turns[strips % job.buffers];
        *turn = run_strip(target, job, strips * job.strip, strips < job.buffers ? NULL : turn);
    }

    svm_Kernel *last_stores[MOST_BUFFERS] = {&turns[0].store, &turns[1].store};
    check(target, svm_kernelWaitMultiple(last_stores, smaller(strips, job.buffers)));
}

static Target on_threads(float *dram, Job job) {
    svm_Machine *machine = svm_machineCreate();
    return (Target){machine,
                    svm_machineAddRAM(machine, dram, 2 * job.samples * sizeof(float)),
                    svm_machineAddRAM(machine, NULL, 2 * job.buffers * buffer_bytes(job)),
                    svm_machineAddProcessor(machine, 1),
                    svm_machineAddProcessor(machine, 2),
                    SVM_WORK(convolve)};
}

static Target on_model(float *dram, Job job, const char *path) {
    svm_Model model;
    if (svm_modelOpen(&model, path, &(svm_ModelOptions){.dram = dram, .dramSize = 2 * job.samples * sizeof(float)})) {
        fprintf(stderr, "convolution: %s\n", model.message);
        exit(EXIT_FAILURE);
    }

    Target target = {model.machine, model.dram, model.srf, model.clusters, model.dma, NULL};
    check(&target, svm_modelFindWork(model.machine, "convolve", &target.convolve));
    return target;
}

static float *new_dram(Job job) {
    float *dram = calloc(2 * job.samples, sizeof *dram);
    if (!dram) exit(EXIT_FAILURE);
    for (size_t i = 0; i < job.samples; i++) dram[i] = (float)(i * 7919 % 1000) / 999 - 0.5F;
    return dram;
}

int main(int count, char **words) {
    Job job = {.samples = count > 2 ? strtoul(words[2], NULL, 10) : 262144,
               .strip = count > 3 ? strtoul(words[3], NULL, 10) : 8192,
               .buffers = count > 4 ? strtoul(words[4], NULL, 10) : MOST_BUFFERS};
    if (count < 2 || !job.samples || job.samples > MOST_SAMPLES || !job.strip || job.strip > MOST_SAMPLES ||
        !job.buffers || job.buffers > MOST_BUFFERS) {
        fputs("usage: convolution FILE.uc [SAMPLES [STRIP [1|2]]]\n", stderr);
        return EXIT_FAILURE;
    }

    float *model_dram = new_dram(job), *thread_dram = new_dram(job);
    Target model = on_model(model_dram, job, words[1]), threads = on_threads(thread_dram, job);
    run_job(&model, job);
    run_job(&threads, job);

    svm_ModelStats stats;
    check(&model, svm_modelGetStats(model.machine, &stats));
    bool are_equal = memcmp((void *)model_dram, (void *)thread_dram, 2 * job.samples * sizeof(float)) == 0;
    printf("%s bits on threads and on the model\n", are_equal ? "the same" : "different");
    printf("%" PRIu64 " cycles, %" PRIu64 " in kernel loops; %" PRIu64 " words of DRAM; %" PRIu64
           " stream instructions\n",
           stats.cycles, stats.kernelLoops, stats.memoryWords, stats.streamInstructions);

    svm_machineDestroy(model.machine);
    svm_machineDestroy(threads.machine);
    free(model_dram);
    free(thread_dram);
    return are_equal ? EXIT_SUCCESS : EXIT_FAILURE;
}
