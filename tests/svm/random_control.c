/* Runs random control programs on threads and on the model, and compares their DRAM, results and lengths.
 *
 *     random_control FILE.uc FIRST_SEED COUNT [--indexed]
 *
 * A program is made as it runs, from its seed alone, so both machines get the same calls. It keeps track of which
 * kernels last used each buffer and each region of DRAM, and orders a new kernel after them by a dependence, a wait or
 * polling. Each seed is then run on the model once more with one of those left out, which must be reported.
 */
#include <stdlib.h>
#include <string.h>

#include <streamc/svm_model.h>

enum { REGIONS = 6, REGION_WORDS = 4096, BUFFERS = 7, BUFFER_WORDS = 2048, MOST_KERNELS = 64, STEP_KERNELS = 12 };
enum { MOST_RECORDS = 300, INDEX_LIMIT = 200, MOST_RUN = 3, DATA_BYTES = 64, WORD = sizeof(int32_t) };

/* After the regions that programs change, one holds indices. */
enum { INDEX_REGION = REGIONS, DRAM_WORDS = (REGIONS + 1) * REGION_WORDS };

/* A letter for each parameter: `v` an int; `i`, `o` and `t` an input, output and table of ints, and in capitals of
 * Triples; `r` an int result, and `R` an int64. Then the most records written for each one read, and whether that is
 * exact. */
#define KERNELS(X)                                                                                                     \
    X(scale, "vio", 1, true)                                                                                           \
    X(keep, "ivor", 1, false)                                                                                          \
    X(widen, "iO", 1, true)                                                                                            \
    X(fold, "IoR", 1, true)                                                                                            \
    X(zip, "iioo", 1, false)                                                                                           \
    X(repeat, "io", 2, false)                                                                                          \
    X(window, "ivo", 1, true)                                                                                          \
    X(wander, "io", 1, true)                                                                                           \
    X(look, "tio", 1, true)                                                                                            \
    X(chase, "Tttio", 1, true)                                                                                         \
    X(running, "ior", 1, true)                                                                                         \
    X(channels, "io", 1, true)

#define X(name, parameters, growth, is_exact) svm_WorkFunction SVM_WORK(name);
KERNELS(X)
#undef X

static const struct {
    const char *name, *parameters;
    size_t growth;
    bool is_exact;
    svm_Work on_threads;
} shapes[] = {
#define X(name, parameters, growth, is_exact) {#name, parameters, growth, is_exact, SVM_WORK(name)},
    KERNELS(X)
#undef X
};

enum { SHAPES = sizeof shapes / sizeof *shapes };

/* A bit for each kernel. */
typedef uint64_t KernelSet;

/* `is_sure` says that the kernels in it cannot have left the buffer untouched, as one with no elements does. */
typedef struct {
    KernelSet writers, readers;
    bool is_sure;
} Resource;

typedef struct {
    Resource uses;
    svm_Stream stream;
    size_t width, capacity, most;
    bool is_full, is_exact, is_taken; /* it has `most` records, if exact; it is taken for the step at hand */
    bool is_fresh;                    /* its stream has been filled only once, so a block may lie over it */
} Buffer;

/* What the two machines must agree on. */
typedef struct {
    int32_t dram[DRAM_WORDS];
    int64_t results[MOST_KERNELS];
    size_t lengths[MOST_KERNELS];
} Outcome;

typedef struct {
    svm_Model target;
    svm_Work works[SHAPES];
    bool indexes_srf;
    uint64_t random;
    Outcome outcome;

    Resource regions[REGIONS + 1];
    Buffer buffers[BUFFERS];
    unsigned count;
    svm_Kernel kernels[MOST_KERNELS];
    svm_Stream stored[MOST_KERNELS];
    _Alignas(8) unsigned char data[MOST_KERNELS][DATA_BYTES];
    size_t result_at[MOST_KERNELS], result_bytes[MOST_KERNELS];

    KernelSet ancestors[MOST_KERNELS], seen_finished;
    KernelSet needed, surely_needed; /* by the kernel that is being made */
    int held_back;                   /* a kernel that is to be run only after the next, or -1 */

    int orderings, left_out; /* those so far that nothing else implies; the one to leave out, or -1 */
    svm_Error error;
    char message[SVM_MESSAGE_SIZE];
} Program;

static size_t below(Program *p, size_t limit) {
    p->random = p->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(p->random >> 33) % limit;
}

static bool one_in(Program *p, size_t odds) { return below(p, odds) == 0; }

static void check(Program *p, svm_Error error) {
    if (!error || p->error) return;
    p->error = error;
    snprintf(p->message, sizeof p->message, "%s", svm_machineExplain(p->target.machine, error));
}

static KernelSet only(unsigned kernel) { return (KernelSet)1 << kernel; }

/* Ordering */

/* Kernels that share a region may still use different words of it, so no region is sure. */
static void use(Program *p, Resource *resource, bool writes, bool is_sure) {
    KernelSet before = (resource->writers | (writes ? resource->readers : 0)) & ~only(p->count);
    p->needed |= before;
    if (is_sure && resource->is_sure) p->surely_needed |= before;

    if (writes)
        *resource = (Resource){.writers = only(p->count), .is_sure = is_sure};
    else
        resource->readers |= only(p->count);
    resource->is_sure &= is_sure;
}

static void run_held_back(Program *p) {
    if (p->held_back >= 0) check(p, svm_kernelRun(&p->kernels[p->held_back]));
    p->held_back = -1;
}

static void see_finished(Program *p, unsigned kernel, bool polls) {
    run_held_back(p);
    svm_Status status = SVM_UNSTARTED;
    while (polls && !p->error && status != SVM_FINISHED) check(p, svm_kernelGetStatus(&p->kernels[kernel], &status));
    if (!polls) check(p, svm_kernelWait(&p->kernels[kernel]));
    p->seen_finished |= only(kernel) | p->ancestors[kernel];
}

/* The newest comes first, so an ordering that is not yet implied cannot be by a later one. */
static void order_after_needed(Program *p) {
    for (unsigned other = p->count; other-- > 0;) {
        bool is_implied = (p->ancestors[p->count] | p->seen_finished) & only(other);
        if (!(p->needed & only(other)) && !one_in(p, 40)) continue;
        if (is_implied && !one_in(p, 4)) continue;

        size_t way = below(p, 16);
        if (!is_implied && p->surely_needed & only(other) && p->orderings++ == p->left_out) continue;
        if (way < 2) {
            see_finished(p, other, way == 0);
        } else {
            check(p, svm_kernelAddDependence(&p->kernels[p->count], &p->kernels[other]));
            p->ancestors[p->count] |= only(other) | p->ancestors[other];
        }
    }
}

/* Now and then a kernel is run before one that it depends on. */
static void start(Program *p) {
    order_after_needed(p);
    if (one_in(p, 4)) check(p, svm_kernelReady(&p->kernels[p->count]));

    if (one_in(p, 6) && p->held_back < 0 && p->left_out < 0) {
        p->held_back = (int)p->count;
    } else {
        check(p, svm_kernelRun(&p->kernels[p->count]));
        run_held_back(p);
    }
    p->count++;
    p->needed = p->surely_needed = 0;
}

/* Buffers */

static size_t address_of(const Program *p, const Buffer *buffer) {
    return (size_t)(buffer - p->buffers) * BUFFER_WORDS * WORD;
}

static Buffer *find_buffer(Program *p, bool is_full, size_t width) {
    size_t first = below(p, BUFFERS);
    for (size_t i = 0; i < BUFFERS; i++) {
        Buffer *buffer = &p->buffers[(first + i) % BUFFERS];
        if (!buffer->is_taken && buffer->is_full == is_full && (!width || buffer->width == width)) return buffer;
    }
    return NULL;
}

/* Gives the next kernel an empty buffer: its old stream again, or a new one that may have no room to spare. */
static Buffer *fill(Program *p, size_t width, size_t most, bool is_exact) {
    Buffer *buffer = find_buffer(p, false, 0);
    buffer->is_fresh = buffer->width != width || buffer->capacity < most || one_in(p, 3);
    if (buffer->is_fresh) {
        buffer->capacity = one_in(p, 2) ? most + !most : most + 64;
        check(p, svm_streamInitRAM(&buffer->stream, p->target.srf, address_of(p, buffer), buffer->capacity,
                                   width * WORD, 0, 0));
    }

    buffer->width = width;
    buffer->most = most;
    buffer->is_exact = is_exact;
    buffer->is_full = buffer->is_taken = true;
    use(p, &buffer->uses, true, is_exact && most);
    return buffer;
}

static svm_Stream *empty(Program *p, Buffer *buffer) {
    buffer->is_full = false;
    buffer->is_taken = true;
    use(p, &buffer->uses, false, buffer->is_exact && buffer->most);
    return &buffer->stream;
}

/* DMA kernels */

static size_t place_in_region(Program *p, size_t region, size_t words, bool writes) {
    use(p, &p->regions[region], writes, false);
    return (region * REGION_WORDS + below(p, REGION_WORDS - words + 1)) * WORD;
}

static svm_Block block_in_dram(Program *p, size_t width, size_t capacity, bool writes) {
    svm_Block block = {0};
    size_t address = place_in_region(p, below(p, REGIONS), capacity * width, writes);
    check(p, svm_blockInit(&block, p->target.dram, address, capacity, width * WORD));
    return block;
}

static svm_Stream stream_in_dram(Program *p, size_t region, size_t width, size_t length) {
    svm_Stream stream = {0};
    size_t address = place_in_region(p, region, (length + 1) * width, false);
    check(p, svm_streamInitWithDataRAM(&stream, p->target.dram, address, length + 1, width * WORD, length, length > 0,
                                       0, 0));
    return stream;
}

/* One of the ways to ask for all of a stream of a known length. */
static int64_t all_of(Program *p, size_t length) {
    int64_t ways[] = {(int64_t)length, SVM_HELD, SVM_TO_END};
    return ways[below(p, length ? 3 : 2)];
}

static Buffer *load_from(Program *p, size_t region, size_t width, size_t length) {
    svm_Stream source = stream_in_dram(p, region, width, length);
    Buffer *buffer = fill(p, width, length, true);
    check(p, svm_moveInit(&p->kernels[p->count], p->target.dma, &source, &buffer->stream, all_of(p, length), true));
    start(p);
    return buffer;
}

/* In the SRF, or still in DRAM. A buffer that held them is free again once the next kernel has been started. */
static svm_Stream make_indices(Program *p, size_t count, Buffer **buffer) {
    *buffer = one_in(p, 4) ? NULL : load_from(p, INDEX_REGION, 1, count);
    return *buffer ? *empty(p, *buffer) : stream_in_dram(p, INDEX_REGION, 1, count);
}

/* Over what a buffer holds, which stays there. It is zeroed if no buffer will do. */
static svm_Block block_in_srf(Program *p, size_t width, size_t least, bool writes) {
    svm_Block block = {0};
    Buffer *buffer = find_buffer(p, true, width);
    if (!buffer || !buffer->is_exact || !buffer->is_fresh || buffer->most < least) return block;

    use(p, &buffer->uses, writes, true);
    check(p, svm_blockInit(&block, p->target.srf, address_of(p, buffer), buffer->most, width * WORD));
    return block;
}

static svm_Block indexed_block(Program *p, size_t width, bool writes) {
    svm_Block block = {0};
    if (p->indexes_srf) block = block_in_srf(p, width, INDEX_LIMIT + MOST_RUN, writes);
    return block.state ? block : block_in_dram(p, width, INDEX_LIMIT + MOST_RUN, writes);
}

static Buffer *gather_indexed(Program *p, size_t width, size_t length) {
    size_t run = one_in(p, 3) ? 1 + below(p, MOST_RUN) : 1, count = length / run;
    Buffer *index_buffer = NULL;
    svm_Stream indices = make_indices(p, count, &index_buffer);
    svm_Block block = indexed_block(p, width, false);
    Buffer *buffer = fill(p, width, count * run, true);

    check(p, svm_indexedGatherInit(&p->kernels[p->count], p->target.dma, &block, &indices, &buffer->stream,
                                   all_of(p, count), run, true));
    start(p);
    if (index_buffer) index_buffer->is_taken = false;
    return buffer;
}

/* Runs may be longer than the stride. To the end of its block, its length is only bounded. */
static Buffer *gather_strided(Program *p, size_t width, size_t length) {
    size_t stride = 1 + below(p, 4), run = 1 + below(p, 4);
    bool to_end = one_in(p, 3);
    size_t capacity = to_end ? length / run * stride + 1 : length / run * stride + run;
    svm_Block block = block_in_dram(p, width, capacity, false);
    Buffer *buffer = fill(p, width, to_end ? length + 1 : length, !to_end);

    check(p, svm_stridedGatherInit(&p->kernels[p->count], p->target.dma, &block, &buffer->stream,
                                   to_end ? SVM_TO_END : (int64_t)length, stride, run, true));
    start(p);
    return buffer;
}

static Buffer *load(Program *p, size_t width) {
    size_t length = one_in(p, 10)  ? 0
                    : one_in(p, 4) ? 64 * (1 + below(p, 4))
                                   : below(p, MOST_RECORDS),
           way = below(p, 3);
    if (way == 0) return load_from(p, below(p, REGIONS), width, length);
    return way == 1 ? gather_strided(p, width, length) : gather_indexed(p, width, length);
}

static void scatter_indexed(Program *p, Buffer *buffer) {
    size_t run = buffer->most % 2 || one_in(p, 2) ? 1 : 2, count = buffer->most / run;
    Buffer *index_buffer = NULL;
    svm_Stream indices = make_indices(p, count, &index_buffer);
    svm_Block block = indexed_block(p, buffer->width, true);

    check(p, svm_indexedScatterInit(&p->kernels[p->count], p->target.dma, empty(p, buffer), &indices, &block,
                                    all_of(p, count), run));
    start(p);
    if (index_buffer) index_buffer->is_taken = false;
}

static void store(Program *p, Buffer *buffer) {
    size_t way = below(p, 3), width = buffer->width;
    int64_t length = buffer->is_exact ? all_of(p, buffer->most) : SVM_HELD;
    buffer->is_taken = true;

    if (way == 0 && buffer->is_exact && buffer->most <= MOST_RECORDS && find_buffer(p, false, 0)) {
        scatter_indexed(p, buffer);
    } else if (way == 1) {
        size_t stride = 1 + below(p, 2), run = 1 + below(p, 3);
        svm_Block block = block_in_dram(p, width, buffer->most / run * stride + run, true);
        check(p, svm_stridedScatterInit(&p->kernels[p->count], p->target.dma, empty(p, buffer), &block, length, stride,
                                        run));
        start(p);
    } else {
        svm_Stream *target = &p->stored[p->count];
        size_t address = place_in_region(p, below(p, REGIONS), (buffer->most + 1) * width, true);
        check(p, svm_streamInitRAM(target, p->target.dram, address, buffer->most + 1, width * WORD, 0, 0));
        check(p, svm_moveInit(&p->kernels[p->count], p->target.dma, empty(p, buffer), target, length, one_in(p, 2)));
        start(p);
    }
    buffer->is_taken = false;
}

/* Compiled kernels */

static size_t width_of(char letter) { return letter < 'a' ? 3 : 1; }

static Buffer *find_input(Program *p, size_t width) {
    Buffer *buffer = find_buffer(p, true, width);
    if (!buffer || buffer->most > MOST_RECORDS + 1 || one_in(p, 3)) buffer = load(p, width);
    buffer->is_taken = true;
    return buffer;
}

/* Empty, small enough for the scratchpad, or too large for the library's room. */
static svm_Block make_table(Program *p, size_t width) {
    svm_Block block = {0};
    if (one_in(p, 8)) return block;
    if (one_in(p, 2)) block = block_in_srf(p, width, 1, false);
    return block.state ? block : block_in_dram(p, width, 1 + below(p, one_in(p, 2) ? 40 : REGION_WORDS / width), false);
}

/* Appends a member to the next kernel's data, and gives its offset. */
static size_t add_member(Program *p, size_t *end, const void *member, size_t size) {
    size_t offset = (*end + size - 1) / size * size;
    memcpy(p->data[p->count] + offset, member, size);
    *end = offset + size;
    return offset;
}

static void call_kernel(Program *p) {
    size_t shape = below(p, SHAPES), end = 0;
    const char *letters = shapes[shape].parameters;
    Buffer *inputs[2] = {0}, **next = inputs;
    for (const char *c = letters; *c; c++)
        if (*c == 'i' || *c == 'I') *next++ = find_input(p, width_of(*c));

    next = inputs;
    for (const char *c = letters; *c && inputs[0]; c++) {
        if (*c == 'v') {
            add_member(p, &end, &(int32_t){(int32_t)below(p, 600) - 300}, WORD);
        } else if (*c == 'i' || *c == 'I') {
            add_member(p, &end, empty(p, *next++), sizeof(svm_Stream));
        } else if (*c == 'o' || *c == 'O') {
            Buffer *output = fill(p, width_of(*c), inputs[0]->most * shapes[shape].growth,
                                  inputs[0]->is_exact && shapes[shape].is_exact);
            add_member(p, &end, &output->stream, sizeof(svm_Stream));
        } else if (*c == 't' || *c == 'T') {
            svm_Block table = make_table(p, width_of(*c));
            add_member(p, &end, &table, sizeof table);
        } else {
            p->result_bytes[p->count] = *c == 'R' ? sizeof(int64_t) : WORD;
            p->result_at[p->count] = add_member(p, &end, &(int64_t){0}, p->result_bytes[p->count]);
        }
    }

    size_t size = (end + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    check(p, svm_kernelInit(&p->kernels[p->count], p->target.clusters, NULL, p->data[p->count], size, p->works[shape]));
    start(p);
    for (size_t i = 0; i < BUFFERS; i++) p->buffers[i].is_taken = false;
}

/* Whole programs */

static size_t full_buffers(const Program *p) {
    size_t count = 0;
    for (size_t i = 0; i < BUFFERS; i++) count += p->buffers[i].is_full;
    return count;
}

static void collect(Program *p) {
    svm_Kernel *all[MOST_KERNELS];
    for (unsigned i = 0; i < p->count; i++) all[i] = &p->kernels[i];
    run_held_back(p);
    check(p, svm_kernelWaitMultiple(all, p->count));

    for (unsigned i = 0; i < p->count; i++) {
        memcpy(&p->outcome.results[i], p->data[i] + p->result_at[i], p->result_bytes[i]);
        if (p->stored[i].state) check(p, svm_streamGetLength(&p->stored[i], &p->outcome.lengths[i]));
    }
}

/* A call takes at most four empty buffers. */
static void run_program(Program *p) {
    for (size_t i = 0; i < DRAM_WORDS; i++)
        p->outcome.dram[i] =
            (int32_t)(i / REGION_WORDS == INDEX_REGION ? below(p, INDEX_LIMIT) : below(p, INT32_MAX) - (1U << 30));

    while (p->count + STEP_KERNELS + 2 * BUFFERS <= MOST_KERNELS) {
        call_kernel(p);
        for (size_t kept = below(p, BUFFERS - 3); full_buffers(p) > kept;) store(p, find_buffer(p, true, 0));
    }
    while (full_buffers(p)) store(p, find_buffer(p, true, 0));

    collect(p);
    svm_machineDestroy(p->target.machine);
}

static Program *new_program(uint64_t seed, int left_out, bool indexes_srf) {
    Program *p = calloc(1, sizeof *p);
    if (!p) abort();
    p->random = seed * UINT64_C(0x9e3779b97f4a7c15);
    p->held_back = -1;
    p->left_out = left_out;
    p->indexes_srf = indexes_srf;
    return p;
}

static Program *on_threads(Program *p) {
    svm_Machine *machine = svm_machineCreate();
    p->target = (svm_Model){.machine = machine,
                            .dram = svm_machineAddRAM(machine, p->outcome.dram, sizeof p->outcome.dram),
                            .srf = svm_machineAddRAM(machine, NULL, (size_t)BUFFERS * BUFFER_WORDS * WORD),
                            .clusters = svm_machineAddProcessor(machine, 1),
                            .dma = svm_machineAddProcessor(machine, 2)};
    for (size_t i = 0; i < SHAPES; i++) p->works[i] = shapes[i].on_threads;
    run_program(p);
    return p;
}

static Program *on_model(Program *p, const char *path) {
    check(p, svm_modelOpen(&p->target, path,
                           &(svm_ModelOptions){.dram = p->outcome.dram, .dramSize = sizeof p->outcome.dram}));
    for (size_t i = 0; i < SHAPES; i++) check(p, svm_modelFindWork(p->target.machine, shapes[i].name, &p->works[i]));
    if (!p->error) run_program(p);
    return p;
}

static const char *complaint(const Program *threads, const Program *model, const Program *careless) {
    if (threads->error || model->error) return threads->error ? threads->message : model->message;
    if (memcmp(threads->outcome.lengths, model->outcome.lengths, sizeof model->outcome.lengths) != 0)
        return "the lengths differ";
    if (memcmp(threads->outcome.results, model->outcome.results, sizeof model->outcome.results) != 0)
        return "the results differ";
    if (memcmp(threads->outcome.dram, model->outcome.dram, sizeof model->outcome.dram) != 0) return "the DRAM differs";

    if (!careless->error) return model->orderings ? "a missing dependence was not reported" : NULL;
    return careless->error == SVM_HAZARD && strstr(careless->message, "missing dependence") ? NULL : careless->message;
}

int main(int count, char **words) {
    if (count < 4) return EXIT_FAILURE;
    bool indexes_srf = count > 4 && strcmp(words[4], "--indexed") == 0;
    unsigned long first = strtoul(words[2], NULL, 10), seeds = strtoul(words[3], NULL, 10), failed = 0, kernels = 0;

    for (unsigned long seed = first; seed < first + seeds; seed++) {
        Program *threads = on_threads(new_program(seed, -1, indexes_srf));
        Program *model = on_model(new_program(seed, -1, indexes_srf), words[1]);
        Program *careless = on_model(
            new_program(seed, (int)(seed % (unsigned long)(model->orderings + !model->orderings)), indexes_srf),
            words[1]);

        const char *text = complaint(threads, model, careless);
        if (text) printf("seed %lu: %s\n", seed, text);
        failed += text != NULL;
        kernels += model->count;
        free(threads);
        free(model);
        free(careless);
    }

    printf("%lu programs of %lu kernels, %lu failed\n", seeds, kernels, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
