/* Finds missing dependences. Two accesses conflict if they share a word and one of them writes. The later one's kernel
 * must then depend on the earlier one's, directly or through others, unless control code had seen that finish. */
#include "driver/svm/model.h"

/* Only a kernel that was sent after the one sought, and is unfinished, can lead to it. */
static bool visit(Model *model, ModelKernel *kernel, const ModelKernel *sought) {
    if (kernel->order > sought->order && kernel->searched_in != model->searches &&
        kernel->kernel->status != SVM_FINISHED) {
        kernel->searched_in = model->searches;
        LIST_PUSH(&model->arena, model->search, kernel);
    }
    return kernel == sought;
}

/* The search is breadth first, and remembers what it finds. So a table that was loaded thousands of strips ago is found
 * at the strip before, which found it too. */
bool comes_before(Model *model, ModelKernel *first, ModelKernel *second) {
    if (!first || first->kernel->status == SVM_FINISHED) return true;
    if (!second) return false;

    model->searches++;
    model->search.count = 0;
    LIST_PUSH(&model->arena, model->search, second);

    for (uint32_t next = 0; next < model->search.count; next++) {
        const ModelKernel *kernel = model->search.items[next];
        bool is_found = false;
        for (const SvmDependence *each = kernel->kernel->dependences; each && !is_found; each = each->next)
            is_found = visit(model, each->on->on_device, first);
        for (uint32_t i = 0; i < kernel->ancestors.count && !is_found; i++)
            is_found = visit(model, kernel->ancestors.items[i], first);

        if (is_found && kernel != second) LIST_PUSH(&model->arena, second->ancestors, first);
        if (is_found) return true;
    }
    return false;
}

typedef struct {
    Model *model;
    const ModelMemory *memory;
    Access access;
    svm_Error error;
} HazardSearch;

static const char *verb(const Access *access) { return access->writes ? "writes" : "reads"; }

static Phrase stream_phrase(const Access *access) {
    Phrase phrase = {"a block"};
    if (access->stream) snprintf(phrase.text, sizeof phrase.text, "stream %u", access->stream);
    return phrase;
}

static bool check_against(void *context, const Access *older) {
    HazardSearch *search = context;
    const Access *newer = &search->access;
    if (older->kernel->kernel->status == SVM_FINISHED) return false;
    if (search->error) return true;

    WordPattern shared = patterns_meet(newer->words, older->words);
    if (!shared.high || comes_before(search->model, older->kernel, newer->kernel)) return true;

    bool are_two_streams = older->stream && newer->stream && older->stream != newer->stream;
    search->error = model_fail(search->model, SVM_HAZARD,
                               "missing dependence%s: %s %s %s in %s, and does not wait for %s, which %s them in %s",
                               are_two_streams ? " or overlap" : "", kernel_phrase(newer->kernel).text, verb(newer),
                               range_phrase(search->memory, shared.low, shared.high).text, stream_phrase(newer).text,
                               kernel_phrase(older->kernel).text, verb(older), stream_phrase(older).text);
    return true;
}

svm_Error hazards_check_access(Model *model, ModelMemory *memory, Access access) {
    HazardSearch search = {model, memory, access, SVM_OK};
    accesses_sift(&memory->writes, access.words.low, access.words.high, check_against, &search);
    if (access.writes) accesses_sift(&memory->reads, access.words.low, access.words.high, check_against, &search);
    return search.error;
}

svm_Error hazards_plan(Model *model, ModelMemory *memory, Access access) {
    if (access.words.low >= access.words.high) return SVM_OK;

    for (uint32_t i = 0; i < model->planned.count; i++) {
        const Access *own = &model->planned.items[i].access;
        WordPattern shared = patterns_meet(access.words, own->words);
        if (model->planned.items[i].memory == memory && (access.writes || own->writes) && shared.high)
            return model_fail(model, SVM_HAZARD, "overlap: %s %s %s in %s, and %s them in %s",
                              kernel_phrase(access.kernel).text, verb(&access),
                              range_phrase(memory, shared.low, shared.high).text, stream_phrase(&access).text,
                              verb(own), stream_phrase(own).text);
    }

    LIST_PUSH(&model->arena, model->planned, (PlannedAccess){memory, access});
    return hazards_check_access(model, memory, access);
}

static bool sticks_out(void *context, const Access *older) {
    const WordPattern *written = context;
    return older->words.low < written->low || older->words.high > written->high;
}

/* A write stands in for the accesses that it covers, since whatever waits for it waits for them. */
void hazards_commit(Model *model) {
    for (uint32_t i = 0; i < model->planned.count; i++) {
        ModelMemory *memory = model->planned.items[i].memory;
        Access access = model->planned.items[i].access;
        if (access.writes && !access.words.stride) {
            accesses_sift(&memory->reads, access.words.low, access.words.high, sticks_out, &access.words);
            accesses_sift(&memory->writes, access.words.low, access.words.high, sticks_out, &access.words);
        }
        accesses_add(&model->arena, access.writes ? &memory->writes : &memory->reads, access);
    }
}
