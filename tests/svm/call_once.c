/* Runs a kernel of one input and one output of `int`s on the numbers 0 to 99. It prints the output and the breakdown,
 * and writes trace.json. After an error it prints that, and its status is 1.
 *
 *     call_once FILE KERNEL
 */
#include <stdlib.h>

#include <streamc/svm_model.h>

enum { LENGTH = 100, ROOM = 512, WORD = sizeof(int32_t), MAX_CYCLES = 1000000 };

static svm_Error call_once(const svm_Model *m, const char *name, const int32_t *dram) {
    svm_Work work = NULL;
    svm_Stream numbers, results, data[2];
    svm_Kernel kernels[3];
    svm_Error error = svm_modelFindWork(m->machine, name, &work);
    if (!error) error = svm_streamInitWithDataRAM(&numbers, m->dram, 0, LENGTH, WORD, LENGTH, true, 0, 0);
    if (!error) error = svm_streamInitRAM(&results, m->dram, (size_t)LENGTH * WORD, ROOM, WORD, 0, 0);
    for (size_t i = 0; i < 2 && !error; i++)
        error = svm_streamInitRAM(&data[i], m->srf, i * ROOM * WORD, ROOM, WORD, 0, 0);

    if (!error) error = svm_moveInit(&kernels[0], m->dma, &numbers, &data[0], SVM_TO_END, true);
    if (!error) error = svm_kernelInit(&kernels[1], m->clusters, NULL, data, sizeof data, work);
    if (!error) error = svm_moveInit(&kernels[2], m->dma, &data[1], &results, SVM_HELD, true);
    for (size_t i = 1; i < 3 && !error; i++) error = svm_kernelAddDependence(&kernels[i], &kernels[i - 1]);
    for (size_t i = 0; i < 3 && !error; i++) error = svm_kernelRun(&kernels[i]);

    size_t length = 0;
    if (!error) error = svm_kernelWait(&kernels[2]);
    if (!error) error = svm_streamGetLength(&results, &length);
    for (size_t i = 0; i < length; i++) printf("%d ", dram[LENGTH + i]);
    putchar('\n');
    return error ? error : svm_modelPrintBreakdown(m->machine, stdout);
}

int main(int count, char **words) {
    int32_t dram[LENGTH + ROOM] = {0};
    for (int32_t i = 0; i < LENGTH; i++) dram[i] = i;

    FILE *trace = count == 3 ? fopen("trace.json", "w") : NULL;
    if (!trace) return 2;

    svm_Model model;
    svm_Error error = svm_modelOpen(&model, words[1], &(svm_ModelOptions){dram, sizeof dram, trace, MAX_CYCLES});
    if (!error) error = call_once(&model, words[2], dram);
    if (error) fprintf(stderr, "%s\n", model.machine ? svm_machineExplain(model.machine, error) : model.message);

    svm_machineDestroy(model.machine);
    fclose(trace);
    return error != SVM_OK;
}
