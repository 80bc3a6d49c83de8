/* The calls of a simulated machine, and each of their errors. The argument is kernels.kc, built for `merrimac`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <streamc/svm_model.h>

#include <cmocka.h>

enum { WORD = sizeof(int32_t), DRAM_WORDS = 1 << 16, RESULTS = DRAM_WORDS / 2 };

#define OK(call) assert_says(call, SVM_OK, "no error")
#define assert_says(call, error, words) check_error(call, error, words, __LINE__)

svm_WorkFunction SVM_WORK(scale), SVM_WORK(keep), SVM_WORK(look), SVM_WORK(values);

typedef struct {
    int32_t k;
    svm_Stream x, y;
} Scale;

typedef struct {
    svm_Stream x;
    int32_t mask;
    svm_Stream y;
    int32_t dropped;
} Keep;

typedef struct {
    int32_t rounds, r;
} Spin;

static const char *path;
static svm_Model m;
static int32_t dram[DRAM_WORDS]; /* word i starts as i */
static bool is_on_threads;

static void check_error(svm_Error given, svm_Error wanted, const char *words, int line) {
    const char *text = svm_machineExplain(m.machine, given);
    if (given != wanted || !strstr(text, words)) fail_msg("line %d: error %d, not %d: %s", line, given, wanted, text);
}

static void open_with(svm_ModelOptions options) {
    for (int32_t i = 0; i < DRAM_WORDS; i++) dram[i] = i;
    options.dram = dram;
    options.dramSize = sizeof dram;
    is_on_threads = false;
    OK(svm_modelOpen(&m, path, &options));
}

static int on_model(void **state) {
    (void)state;
    open_with((svm_ModelOptions){0});
    return 0;
}

static int on_threads(void **state) {
    (void)state;
    for (int32_t i = 0; i < DRAM_WORDS; i++) dram[i] = i;
    svm_Machine *machine = svm_machineCreate();
    m = (svm_Model){.machine = machine,
                    .dram = svm_machineAddRAM(machine, dram, sizeof dram),
                    .srf = svm_machineAddRAM(machine, NULL, sizeof dram),
                    .clusters = svm_machineAddProcessor(machine, 1),
                    .dma = svm_machineAddProcessor(machine, 2)};
    is_on_threads = true;
    return 0;
}

static int destroy(void **state) {
    (void)state;
    svm_machineDestroy(m.machine);
    m = (svm_Model){0};
    return 0;
}

static svm_Work found(const char *name) {
    svm_Work work = NULL;
    OK(svm_modelFindWork(m.machine, name, &work));
    return work;
}

#define WORK(name) (is_on_threads ? SVM_WORK(name) : found(#name))

/* Addresses here count words. */
static svm_Stream room(svm_Memory *memory, size_t address, size_t capacity) {
    svm_Stream stream;
    OK(svm_streamInitRAM(&stream, memory, address * WORD, capacity, WORD, 0, 0));
    return stream;
}

static svm_Stream holding(svm_Memory *memory, size_t address, size_t length) {
    svm_Stream stream;
    OK(svm_streamInitWithDataRAM(&stream, memory, address * WORD, length, WORD, length, true, 0, 0));
    return stream;
}

static svm_Block block(svm_Memory *memory, size_t address, size_t capacity) {
    svm_Block made;
    OK(svm_blockInit(&made, memory, address * WORD, capacity, WORD));
    return made;
}

static svm_Kernel move(svm_Stream from, svm_Stream to, int64_t length) {
    svm_Kernel kernel;
    OK(svm_moveInit(&kernel, m.dma, &from, &to, length, true));
    return kernel;
}

static svm_Kernel compiled(svm_Work work, void *data, size_t size) {
    svm_Kernel kernel;
    OK(svm_kernelInit(&kernel, m.clusters, NULL, data, size, work));
    return kernel;
}

static svm_Error run(svm_Kernel kernel) { return svm_kernelRun(&kernel); }

static svm_Error await(svm_Kernel kernel) { return svm_kernelWait(&kernel); }

static svm_Kernel after(svm_Kernel kernel, svm_Kernel on) {
    OK(svm_kernelAddDependence(&kernel, &on));
    return kernel;
}

static svm_Kernel started(svm_Kernel kernel) {
    OK(run(kernel));
    return kernel;
}

/* Of the DRAM's first words. */
static svm_Kernel load(svm_Stream to, size_t length) { return move(holding(m.dram, 0, length), to, SVM_TO_END); }

static svm_Kernel store(svm_Stream from, int64_t length) { return move(from, room(m.dram, RESULTS, RESULTS), length); }

static svm_Status status_of(svm_Kernel kernel) {
    svm_Status status;
    OK(svm_kernelGetStatus(&kernel, &status));
    return status;
}

static svm_ModelStats stats_now(void) {
    svm_ModelStats stats;
    OK(svm_modelGetStats(m.machine, &stats));
    return stats;
}

/* Lets so much time pass that everything sent is complete, without control code learning of it. */
static void let_time_pass(void) { stats_now(); }

#define TEST(name) static void name(void **state __attribute__((unused)))

/* What works on both machines */

TEST(a_conditional_output_has_a_length) {
    Keep data = {room(m.srf, 0, 100), 3, room(m.srf, 128, 25), -1};
    svm_Kernel keep = started(after(compiled(WORK(keep), &data, sizeof data), started(load(data.x, 100))));
    OK(await(keep));

    size_t length = 0;
    OK(svm_streamGetLength(&data.y, &length));
    assert_int_equal(length, 25);
    assert_int_equal(data.dropped, 75);

    OK(await(started(store(data.y, SVM_TO_END))));
    svm_Block results = block(m.dram, RESULTS, 26);
    for (int32_t i = 0, word = 0; i < 26; i++) {
        OK(svm_blockRead(&results, (size_t)i, &word));
        assert_int_equal(word, i < 25 ? 4 * i : RESULTS + i);
    }
}

TEST(shared_data_is_left_with_the_last_result) {
    Keep data = {room(m.srf, 0, 128), 1, room(m.srf, 128, 128), -1};
    svm_Stream kept = room(m.dram, RESULTS, RESULTS);
    svm_Kernel keeps[3], first = load(data.x, 20), last = first;

    /* Nothing begins until all have been run, so no result is written while the data is read. */
    for (size_t i = 0; i < 3; i++) {
        if (i) last = started(after(load(data.x, 20 * (i + 1)), last));
        keeps[i] = started(after(compiled(WORK(keep), &data, sizeof data), last));
        last = started(after(move(data.y, kept, SVM_HELD), keeps[i]));
    }
    started(first);
    OK(await(last));
    assert_int_equal(data.dropped, 30);
    assert_int_equal(status_of(keeps[0]), SVM_FINISHED);
}

TEST(values_and_results_are_those_of_c) {
    struct {
        bool negate;
        struct {
            int8_t small;
            uint32_t flag;
            double factor;
        } mixed;
        int16_t pair[2];
        svm_Stream x, y;
        bool is_big;
        double sum;
    } data = {true, {-3, 256, 0.5}, {-1, 304}, room(m.srf, 0, 200), room(m.srf, 256, 200), false, 0};

    svm_Kernel kernel = started(after(compiled(WORK(values), &data, sizeof data), started(load(data.x, 200))));
    data.negate = false;
    OK(await(started(after(store(data.y, SVM_HELD), kernel))));

    assert_true(data.is_big && data.sum == 150.5 && !data.negate);
    assert_int_equal(dram[RESULTS + 5], -5);
    assert_int_equal(dram[RESULTS + 199], 57);
}

TEST(an_empty_stream_has_no_end) {
    Scale data = {1, room(m.srf, 0, 64), room(m.srf, 64, 64)};
    svm_Kernel scale = started(compiled(WORK(scale), &data, sizeof data));
    svm_Kernel held = started(after(store(data.y, SVM_HELD), scale));
    OK(await(held));
    assert_says(await(started(store(data.y, SVM_TO_END))), SVM_DEADLOCK,
                "kernel 3 (DMA) waits for an element of stream 2");
}

TEST(a_kernel_that_is_never_run_is_a_deadlock) {
    svm_Stream buffer = room(m.srf, 0, 64);
    svm_Kernel first = load(buffer, 64), second = started(after(store(buffer, 64), first));
    assert_int_equal(status_of(second), SVM_WAITING);
    assert_says(await(second), SVM_DEADLOCK, "kernel 2 (DMA) waits for the end of kernel 1");
}

TEST(an_ended_kernel_lets_its_dependents_go) {
    svm_Kernel first = load(room(m.srf, 0, 64), 64), second = started(after(load(room(m.srf, 64, 64), 64), first));
    OK(svm_kernelEnd(&first));
    OK(await(second));
    assert_says(run(first), SVM_STATE, "");
    assert_says(svm_kernelReady(&second), SVM_STATE, "");
    assert_says(svm_kernelAddDependence(&second, &first), SVM_STATE, "");
}

TEST(scatters_to_other_columns_need_no_dependence) {
    svm_Kernel scatters[3];
    for (size_t column = 0; column < 3; column++) {
        svm_Stream buffer = room(m.srf, 64 * column, 50);
        svm_Block columns = block(m.dram, RESULTS + column, 148);
        OK(svm_stridedScatterInit(&scatters[column], m.dma, &buffer, &columns, 50, 3, 1));
        started(after(scatters[column], started(load(buffer, 50))));
    }

    OK(svm_kernelWaitMultiple((svm_Kernel *[]){&scatters[0], &scatters[1], &scatters[2]}, 3));
    for (int32_t i = 0; i < 150; i++) assert_int_equal(dram[RESULTS + i], i / 3);
}

TEST(a_buffer_is_filled_and_read_in_parts) {
    svm_Stream buffer = room(m.srf, 0, 200), results = room(m.dram, RESULTS, 200);
    svm_Kernel last = started(after(load(buffer, 72), started(load(buffer, 128))));
    last = started(after(move(buffer, results, 64), last));
    last = started(after(move(buffer, results, SVM_TO_END), last));
    last = started(after(move(buffer, results, SVM_TO_END), last));

    OK(await(started(after(move(holding(m.srf, 64, 10), room(m.dram, RESULTS + 200, 10), 10), last))));
    for (int32_t i = 0; i < 210; i++) assert_int_equal(dram[RESULTS + i], i < 200 ? i % 128 : i - 136);
}

TEST(a_gather_past_its_block_fails_its_dependents) {
    svm_Stream buffer = room(m.srf, 0, 64);
    svm_Block source = block(m.dram, 0, 100);
    svm_Kernel gather;
    OK(svm_stridedGatherInit(&gather, m.dma, &source, &buffer, 51, 2, 1, true));
    svm_Kernel next = started(after(store(buffer, 51), gather));

    run(gather);
    assert_says(await(next), SVM_RANGE,
                is_on_threads ? "" : "kernel 1 (DMA) moves 51 elements, 1 of every 2, which goes past a block of 100");
}

static svm_Error outcome(svm_Work work, void *data, size_t size) {
    svm_Kernel kernel;
    svm_Error error = svm_kernelInit(&kernel, m.clusters, NULL, data, size, work);
    if (!error) error = run(kernel);
    return error ? error : await(kernel);
}

TEST(wrong_data_is_refused) {
    svm_Stream x = room(m.srf, 0, 64), y = room(m.srf, 64, 64), wide, read_only;
    OK(svm_streamInitRAM(&wide, m.srf, 1024, 16, 8, 0, 0));
    OK(svm_streamInitRAM(&read_only, m.srf, 1024, 16, WORD, 0, SVM_STREAM_READ_ONLY));

    assert_says(outcome(WORK(scale), &(Scale){1, x, y}, 16), SVM_INVALID,
                is_on_threads ? "" : "has 16 bytes, and a struct of its 3 parameters has 24");
    assert_says(outcome(WORK(scale), &(Scale){1, x, {0}}, sizeof(Scale)), SVM_INVALID,
                is_on_threads ? "" : "needs a stream of this machine for y");
    assert_says(outcome(WORK(scale), &(Scale){1, wide, y}, sizeof(Scale)), SVM_INVALID,
                is_on_threads ? "" : "elements of 4 bytes for x, not 8");
    assert_says(outcome(WORK(scale), &(Scale){1, x, read_only}, sizeof(Scale)), SVM_INVALID,
                is_on_threads ? "" : "read-only");
    assert_says(outcome(WORK(scale), &(Scale){1, x, x}, sizeof(Scale)), SVM_BUSY,
                is_on_threads ? "" : "has stream 1 twice");
    OK(outcome(WORK(scale), &(Scale){1, x, y}, sizeof(Scale)));
}

TEST(a_struct_in_the_wrong_order_is_refused) {
    svm_Stream x = room(m.srf, 0, 64), y = room(m.srf, 64, 64);
    struct {
        svm_Stream x, y;
        int64_t k;
    } number_last = {x, y, 2};
    assert_says(outcome(WORK(scale), &number_last, sizeof number_last), SVM_INVALID,
                is_on_threads ? "" : "needs a stream of this machine for y");

    struct {
        svm_Stream x;
        svm_Block t;
        svm_Stream y;
    } table_second = {x, block(m.dram, 0, 64), y};
    assert_says(outcome(WORK(look), &table_second, sizeof table_second), SVM_INVALID,
                is_on_threads ? "" : "needs a block of this machine for t");
}

/* Several have one code, so each must replace the words of the one before. */
TEST(wrong_arguments_are_explained) {
    svm_Stream stream, x = room(m.srf, 0, 64), wide;
    svm_Block table = block(m.dram, 0, 10);
    svm_Kernel kernel;
    int32_t word = 0;
    OK(svm_streamInitRAM(&wide, m.dram, 0, 16, 8, 0, 0));

    assert_says(svm_streamInitRAM(&stream, m.dram, sizeof dram - WORD, 2, WORD, 0, 0), SVM_RANGE,
                "2 elements of 4 bytes from byte 262140 go past a memory of 262144 bytes");
    assert_says(svm_blockRead(&table, 10, &word), SVM_RANGE, "index 10 is out of range for a block of 10");
    assert_says(svm_streamInitWithDataRAM(&stream, m.dram, 0, 2, WORD, 3, true, 0, 0), SVM_RANGE,
                "cannot start with 3");
    assert_says(svm_streamInitRAM(&stream, m.dram, 0, 0, WORD, 0, 0), SVM_INVALID, "at least one element");
    assert_says(svm_streamInitFIFO(&stream, m.srf, WORD, 0, 0), SVM_UNSUPPORTED, "no FIFOs");

    assert_says(svm_moveInit(&kernel, m.dma, &wide, &x, 1, true), SVM_INVALID, "of 8 bytes into elements of 4");
    assert_says(svm_stridedGatherInit(&kernel, m.dma, &table, &x, SVM_HELD, 2, 1, true), SVM_INVALID, "SVM_HELD");
    assert_says(svm_indexedGatherInit(&kernel, m.dma, &table, &wide, &x, 1, 1, true), SVM_INVALID, "the indices");

    kernel = started(load(x, 64));
    svm_Kernel other = store(x, 64);
    assert_says(svm_kernelAddDependence(&other, &other), SVM_INVALID, "kernel 2 can depend only on another");
    assert_says(svm_kernelAddDependence(&kernel, &other), SVM_STATE, "add its dependences before that");
}

/* What the hardware cannot do */

static svm_Error work_in_c(svm_Kernel *self, svm_Block *scratch, void *data) {
    (void)self, (void)scratch, (void)data;
    return SVM_OK;
}

TEST(control_code_has_no_fifos_and_no_access_to_streams) {
    svm_Stream stream = holding(m.dram, 0, 8);
    svm_Block on_chip = block(m.srf, 0, 8);
    int32_t word = 0;
    bool eos = false;

    assert_says(svm_streamPush(&stream, &word), SVM_UNSUPPORTED, "cannot push, pop or peek");
    assert_says(svm_streamPushWithEOS(&stream, &word), SVM_UNSUPPORTED, "cannot push");
    assert_says(svm_streamPop(&stream, &word), SVM_UNSUPPORTED, "cannot push, pop");
    assert_says(svm_streamPeek(&stream, 0, &word), SVM_UNSUPPORTED, "peek");
    assert_says(svm_streamPeekEOS(&stream, 0, &eos), SVM_UNSUPPORTED, "peek");
    assert_says(svm_blockRead(&on_chip, 0, &word), SVM_UNSUPPORTED, "cannot read or write the SRF");
    assert_says(svm_blockWrite(&on_chip, 0, &word), SVM_UNSUPPORTED, "cannot read or write the SRF");

    assert_says(svm_streamInitFIFO(&stream, svm_machineAddFIFO(m.machine, 64), WORD, 0, 0), SVM_UNSUPPORTED,
                "no FIFOs");
    assert_says(run(load(room(m.srf, 0, 64), 65)), SVM_UNSUPPORTED, "cannot use a stream as a FIFO");
    assert_null(svm_machineAddProcessor(m.machine, 1));
}

TEST(kernels_cannot_pause_or_end_early_or_run_elsewhere) {
    Spin data = {1000, 0};
    svm_Kernel spin = started(compiled(found("spin"), &data, sizeof data)), other;
    assert_says(svm_kernelPause(&spin), SVM_UNSUPPORTED, "cannot pause");
    assert_says(svm_kernelEnd(&spin), SVM_UNSUPPORTED, "kernel 1 (spin) is in the scoreboard");
    assert_says(run(spin), SVM_STATE, "initialise it again");
    OK(await(spin));

    svm_Stream near = room(m.srf, 0, 64), far = holding(m.dram, 0, 64);
    assert_says(svm_kernelInit(&other, m.clusters, NULL, NULL, 0, work_in_c), SVM_UNSUPPORTED, "only microcode");
    assert_says(svm_kernelInit(&other, m.dma, NULL, &data, sizeof data, found("spin")), SVM_UNSUPPORTED,
                "a DMA engine cannot");
    assert_says(svm_moveInit(&other, m.clusters, &far, &near, 64, true), SVM_UNSUPPORTED, "only compiled kernels");
    assert_says(run(other), SVM_INVALID, "");
    assert_says(outcome(found("scale"), &(Scale){1, far, near}, sizeof(Scale)), SVM_UNSUPPORTED,
                "has stream x in DRAM");
}

TEST(transfers_go_between_the_dram_and_the_srf) {
    svm_Stream near = room(m.srf, 0, 64), also_near = room(m.srf, 64, 64), far = holding(m.dram, 0, 64);
    svm_Block on_chip = block(m.srf, 128, 64);
    svm_Kernel kernel;

    assert_says(svm_moveInit(&kernel, m.dma, &far, &far, 1, true), SVM_UNSUPPORTED, "from DRAM to DRAM");
    assert_says(svm_moveInit(&kernel, m.dma, &near, &also_near, 1, true), SVM_UNSUPPORTED, "within the SRF");
    assert_says(svm_stridedGatherInit(&kernel, m.dma, &on_chip, &far, 1, 1, 1, true), SVM_UNSUPPORTED,
                "other way round");
    assert_says(svm_indexedGatherInit(&kernel, m.dma, &on_chip, &near, &also_near, 1, 1, true), SVM_UNSUPPORTED,
                "srf.indexed_words");
}

TEST(streams_lie_in_whole_words_rows_and_blocks) {
    svm_Stream stream;
    assert_int_equal(m.srfAlignment, 256);
    assert_says(svm_streamInitRAM(&stream, m.dram, 0, 8, 3, 0, 0), SVM_UNSUPPORTED, "multiples of 4, not 3 and 0");
    assert_says(svm_streamInitRAM(&stream, m.dram, 2, 8, WORD, 0, 0), SVM_UNSUPPORTED, "not 4 and 2");
    assert_says(svm_streamInitRAM(&stream, m.srf, 128, 8, WORD, 0, 0), SVM_UNSUPPORTED,
                "multiple of 256 bytes, not at 128");
    assert_says(svm_streamInitRAM(&stream, m.srf, m.srfSize - 256, 65, WORD, 0, 0), SVM_RANGE, "");
    assert_says(svm_streamInitRAM(&stream, m.srf, m.srfSize - 256, 1, 256, 0, 0), SVM_RANGE, "in whole rows of 16");
    assert_null(svm_machineAddRAM(m.machine, (char *)dram + 1, 8));

    stream = room(m.srf, m.srfSize / WORD - 128, 128);
    OK(await(started(load(stream, 16))));
    assert_says(run(load(stream, 16)), SVM_UNSUPPORTED, "would start at element 16 of stream");

    svm_Stream ring = room(m.dram, RESULTS, 20), second = room(m.srf, 0, 16);
    OK(await(started(move(stream, ring, 16))));
    OK(await(started(move(ring, second, 16))));
    assert_says(run(move(second, ring, 16)), SVM_UNSUPPORTED, "cannot wrap round");
}

TEST(words_of_the_srf_are_read_as_they_were_written) {
    assert_says(run(store(holding(m.srf, 0, 10), 10)), SVM_HAZARD,
                "bytes 0 to 39 of the SRF, which no kernel before it has written");

    svm_Stream buffer = room(m.srf, 0, 64), pairs, results;
    OK(await(started(load(buffer, 10))));
    assert_says(run(store(holding(m.srf, 0, 11), 11)), SVM_HAZARD,
                "bytes 40 to 43 of the SRF, where kernel 2 (DMA) has left junk");

    OK(svm_streamInitWithDataRAM(&pairs, m.srf, 0, 5, 8, 5, true, 0, 0));
    OK(svm_streamInitRAM(&results, m.dram, 0, 5, 8, 0, 0));
    assert_says(run(move(pairs, results, 5)), SVM_UNSUPPORTED, "in other rows than kernel 2 (DMA) wrote them in");

    OK(await(started(store(buffer, 10))));
    OK(await(started(load(buffer, 10))));
    assert_says(run(store(holding(m.srf, 0, 10), 10)), SVM_UNSUPPORTED, "part of the way round its ring");
}

/* Hazards */

TEST(a_missing_dependence_is_reported_though_time_has_hidden_it) {
    Scale data = {2, room(m.srf, 64, 100), room(m.srf, 256, 128)};
    svm_Kernel first = load(data.x, 100);
    OK(svm_kernelSetName(&first, "first load"));
    started(first);
    let_time_pass();

    svm_Kernel scale = compiled(found("scale"), &data, sizeof data);
    const char *words =
        "missing dependence: kernel 2 (scale) reads bytes 256 to 703 of the SRF in stream 1, and does not wait "
        "for kernel 1 (first load), which writes them in stream 1";
    assert_says(run(scale), SVM_HAZARD, words);
    assert_says(run(after(store(data.y, 100), scale)), SVM_HAZARD, words);

    scale = started(after(compiled(found("scale"), &data, sizeof data), first));
    let_time_pass();
    assert_says(run(after(load(data.x, 100), first)), SVM_HAZARD,
                "writes bytes 256 to 703 of the SRF in stream 1, and does not wait for kernel 4 (scale), which reads");
    assert_says(await(compiled(found("scale"), &data, sizeof data)), SVM_DEADLOCK, "waits for its start");
}

TEST(a_consumer_that_is_run_before_its_producer_is_reported) {
    svm_Stream buffer = room(m.srf, 64, 64);
    svm_Kernel consumer = started(store(buffer, 64));
    const char *words =
        "kernel 1 (DMA) pops from stream 1, at bytes 256 to 511 of the SRF, and does not wait for kernel 2 (DMA)";
    assert_says(run(load(buffer, 64)), SVM_HAZARD, words);
    assert_says(await(consumer), SVM_HAZARD, words);

    Scale data = {2, room(m.srf, 128, 64), room(m.srf, 256, 128)};
    started(compiled(found("scale"), &data, sizeof data));
    assert_says(run(load(data.x, 64)), SVM_HAZARD, "does not wait for kernel 3 (scale), which takes all of it");
}

TEST(kernels_take_turns_on_a_side_of_a_stream) {
    svm_Stream samples = holding(m.dram, 0, 128);
    started(move(samples, room(m.srf, 0, 64), 64));
    assert_says(run(move(samples, room(m.srf, 64, 64), 64)), SVM_HAZARD,
                "kernel 2 (DMA) pops from stream 1, at bytes 0 to 511 of the DRAM, and does not wait for kernel 1");

    size_t length = 0;
    assert_says(svm_streamGetLength(&samples, &length), SVM_HAZARD, "control code counts stream 1");
}

TEST(conflicts_in_the_dram_are_reported) {
    svm_Stream buffer = room(m.srf, 0, 64);
    svm_Block columns = block(m.dram, RESULTS, 200), source = block(m.dram, 0, 64);
    svm_Kernel scatter, gather;
    OK(svm_stridedScatterInit(&scatter, m.dma, &buffer, &columns, 50, 4, 1));
    started(after(scatter, started(load(buffer, 50))));
    let_time_pass();

    svm_Stream other = room(m.srf, 64, 64);
    svm_Block shifted = block(m.dram, RESULTS + 2, 198);
    OK(svm_stridedGatherInit(&gather, m.dma, &shifted, &other, 20, 6, 1, true));
    assert_says(run(gather), SVM_HAZARD,
                "kernel 3 (DMA) reads bytes 131104 to 131107 of the DRAM in a block, and does not wait for kernel 1");

    int32_t word = 0;
    assert_says(svm_blockRead(&columns, 4, &word), SVM_HAZARD, "control code reads bytes 131088 to 131091 of the DRAM");
    assert_says(svm_blockWrite(&source, 49, &word), SVM_HAZARD, "kernel 2 (DMA), which reads them");
    OK(svm_blockRead(&columns, 5, &word));
    OK(svm_blockWrite(&source, 50, &word));

    OK(await(scatter));
    OK(svm_blockWrite(&source, 49, &word));
    OK(svm_blockRead(&columns, 4, &word));
    assert_int_equal(word, 1);
}

TEST(overlaps_are_reported) {
    Scale data = {2, room(m.srf, 0, 100), room(m.srf, 64, 100)};
    svm_Kernel first = started(load(data.x, 100));
    assert_says(run(after(compiled(found("scale"), &data, sizeof data), first)), SVM_HAZARD,
                "overlap: kernel 2 (scale) writes bytes 256 to 447 of the SRF in stream 2, and reads them in stream 1");
    assert_says(run(load(data.y, 100)), SVM_HAZARD,
                "missing dependence or overlap: kernel 3 (DMA) writes bytes 256 to 447 of the SRF in stream 2, and "
                "does not wait for kernel 1");

    svm_Kernel second = started(after(load(data.y, 100), first));
    assert_says(run(after(store(data.x, 100), second)), SVM_HAZARD,
                "overlap: kernel 5 (DMA) reads bytes 256 to 399 of the SRF in stream 1, which kernel 4 (DMA) has "
                "overwritten in stream 2");
}

/* What stops the machine */

TEST(an_index_out_of_range_stops_the_machine) {
    svm_Stream indices = room(m.srf, 0, 64), gathered = room(m.srf, 64, 64);
    svm_Block table = block(m.dram, 0, 40);
    svm_Kernel gather;
    OK(svm_indexedGatherInit(&gather, m.dma, &table, &indices, &gathered, 64, 1, true));
    started(after(gather, started(load(indices, 64))));
    svm_Kernel later = started(after(store(gathered, 64), gather));

    const char *words = "kernel 1 (DMA) has stopped the machine: index 40 is out of range";
    assert_says(await(later), SVM_RANGE, words);
    assert_says(run(load(room(m.srf, 256, 64), 64)), SVM_RANGE, words);
    assert_says(svm_modelGetStats(m.machine, &(svm_ModelStats){0}), SVM_RANGE, words);
}

static void overflow_by(size_t length) {
    Keep data = {room(m.srf, 0, 4096), 1, room(m.srf, 4096, 20), 0};
    svm_Kernel keep = started(after(compiled(found("keep"), &data, sizeof data), started(load(data.x, length))));
    assert_says(await(keep), SVM_RANGE,
                "kernel 2 (keep) has stopped the machine: it writes more to y than the 20 elements");
}

TEST(an_output_overflows_by_one) { overflow_by(41); }

TEST(an_output_overflows_by_far) { overflow_by(4096); }

TEST(a_limit_of_cycles_stops_the_machine) {
    svm_machineDestroy(m.machine);
    open_with((svm_ModelOptions){.maxCycles = 5000});
    Spin data = {INT32_MAX, 0};
    svm_Kernel spin = started(compiled(found("spin"), &data, sizeof data));
    while (status_of(spin) != SVM_FINISHED) {
    }
    assert_says(await(spin), SVM_STOPPED, "maxCycles");
}

/* Finding, and misuse */

TEST(only_kernels_of_the_source_are_found) {
    svm_Work work = NULL;
    assert_says(svm_modelFindWork(m.machine, "scales", &work), SVM_INVALID, "the file has no kernel scales");
    assert_says(svm_modelFindWork(m.machine, "twice", &work), SVM_INVALID, "takes the place of programs");
    assert_says(svm_modelFindWork(m.machine, "look_scratchpad", &work), SVM_INVALID, "no kernel of the source");
    assert_int_equal(svm_modelFindWork(m.machine, NULL, &work), SVM_INVALID);
    assert_int_equal(svm_modelFindWork(NULL, "scale", &work), SVM_INVALID);
    assert_int_equal(svm_modelGetStats(m.machine, NULL), SVM_INVALID);
    assert_int_equal(svm_modelPrintBreakdown(m.machine, NULL), SVM_INVALID);

    svm_Model other;
    assert_int_equal(svm_modelOpen(NULL, path, NULL), SVM_INVALID);
    assert_int_equal(svm_modelOpen(&other, NULL, NULL), SVM_INVALID);
    assert_int_equal(svm_modelOpen(&other, path, &(svm_ModelOptions){.dram = dram}), SVM_INVALID);
    assert_int_equal(svm_modelOpen(&other, path, &(svm_ModelOptions){.dramSize = SIZE_MAX}), SVM_MEMORY);
    assert_int_equal(svm_modelOpen(&other, "/nonexistent.uc", NULL), SVM_FILE);
    assert_string_equal(other.message, "cannot read /nonexistent.uc: No such file or directory");
    assert_null(other.machine);
}

TEST(parts_of_two_machines_do_not_mix) {
    svm_Work of_model = found("scale");
    svm_Model model = m;
    svm_Stream on_chip = room(m.srf, 0, 64);

    on_threads(NULL);
    svm_Stream x = room(m.srf, 0, 64), y = room(m.srf, 64, 64);
    assert_says(outcome(of_model, &(Scale){1, x, y}, sizeof(Scale)), SVM_UNSUPPORTED, "");
    assert_says(outcome(SVM_WORK(scale), &(Scale){1, on_chip, y}, sizeof(Scale)), SVM_INVALID, "");
    assert_int_equal(svm_modelGetStats(m.machine, &(svm_ModelStats){0}), SVM_INVALID);

    svm_Machine *threads = m.machine;
    m = model;
    assert_says(outcome(of_model, &(Scale){1, on_chip, y}, sizeof(Scale)), SVM_INVALID,
                "a stream of this machine for y");
    assert_says(outcome(of_model, (int64_t[]){1, 2, 3}, sizeof(Scale)), SVM_INVALID, "a stream of this machine for x");
    svm_machineDestroy(threads);
}

/* Timing */

TEST(a_status_follows_the_scoreboard) {
    Spin data = {1000, 0};
    svm_Kernel spin = compiled(found("spin"), &data, sizeof data);
    assert_int_equal(status_of(spin), SVM_UNSTARTED);
    started(after(spin, started(load(room(m.srf, 0, 16384), 16384))));

    unsigned polls[SVM_FINISHED + 1] = {0};
    for (svm_Status last = SVM_WAITING; last != SVM_FINISHED; polls[last]++) {
        svm_Status status = status_of(spin);
        assert_true(status >= last);
        last = status;
    }

    /* The load takes 4 words a cycle, and a poll takes 8 cycles. */
    assert_in_range(polls[SVM_WAITING], 500, 600);
    assert_true(polls[SVM_RUNNING] >= 1000 / 8 && data.r != 0);
}

TEST(a_dependence_delays_a_kernel_that_shares_nothing) {
    Spin data = {1000, 0};
    started(load(room(m.srf, 0, 8192), 8192));
    started(compiled(found("spin"), &data, sizeof data));
    uint64_t side_by_side = stats_now().cycles;

    started(after(compiled(found("spin"), &data, sizeof data), started(load(room(m.srf, 8192, 8192), 8192))));
    assert_true(stats_now().cycles - side_by_side > side_by_side + 1000);
}

TEST(readying_loads_microcode_and_arguments_are_sent_once) {
    Scale data = {2, room(m.srf, 0, 64), room(m.srf, 64, 64)};
    svm_Kernel scale = compiled(found("scale"), &data, sizeof data);
    OK(svm_kernelReady(&scale));
    svm_ModelStats ready = stats_now();
    assert_true(ready.microcodeWords > 0 && ready.kernelOverhead == 0);

    OK(await(started(scale)));
    svm_ModelStats first = stats_now();
    OK(await(started(compiled(found("scale"), &data, sizeof data))));
    svm_ModelStats second = stats_now();

    assert_int_equal(second.microcodeWords, ready.microcodeWords);
    assert_int_equal(second.streamInstructions - first.streamInstructions, 1);
    assert_int_equal(second.cycles, second.kernelLoops + second.kernelOverhead + second.memoryWait +
                                        second.microcodeWait + second.hostWait);
}

/* The same two pairs of streams and six handles serve every strip, and nothing is waited for until the end. */
TEST(thousands_of_strips_share_a_few_objects) {
    enum { STRIPS = 2000, STRIP = 16 };
    svm_Stream samples = holding(m.dram, 0, (size_t)STRIPS * STRIP), results = room(m.dram, RESULTS, RESULTS);
    Keep data[2] = {{room(m.srf, 0, 64), 1, room(m.srf, 64, 64), 0},
                    {room(m.srf, 128, 64), 1, room(m.srf, 192, 64), 0}};
    svm_Kernel loads[2], keeps[2], stores[2];

    for (int strip = 0; strip < STRIPS; strip++) {
        int now = strip % 2, other = !now;
        loads[now] = move(samples, data[now].x, STRIP);
        if (strip > 0) after(loads[now], loads[other]);
        if (strip > 1) after(loads[now], keeps[now]);

        keeps[now] = after(compiled(found("keep"), &data[now], sizeof *data), started(loads[now]));
        if (strip > 1) after(keeps[now], stores[now]);

        stores[now] = after(move(data[now].y, results, SVM_HELD), started(keeps[now]));
        if (strip > 0) after(stores[now], stores[other]);
        started(stores[now]);
    }

    size_t length = 0;
    OK(await(stores[1]));
    OK(svm_streamGetLength(&results, &length));
    assert_int_equal(length, STRIPS * STRIP / 2);
    for (size_t i = 0; i < length; i++) assert_int_equal(dram[RESULTS + i], 2 * i);
}

#define ON_MODEL(name) cmocka_unit_test_setup_teardown(name, on_model, destroy)
#define ON_BOTH(name)                                                                                                  \
    ON_MODEL(name), { #name " on threads", name, on_threads, destroy, NULL }

int main(int count, char **words) {
    if (count != 2) return EXIT_FAILURE;
    path = words[1];

    const struct CMUnitTest tests[] = {
        ON_BOTH(a_conditional_output_has_a_length),
        ON_BOTH(shared_data_is_left_with_the_last_result),
        ON_BOTH(values_and_results_are_those_of_c),
        ON_BOTH(an_empty_stream_has_no_end),
        ON_BOTH(a_kernel_that_is_never_run_is_a_deadlock),
        ON_BOTH(an_ended_kernel_lets_its_dependents_go),
        ON_BOTH(scatters_to_other_columns_need_no_dependence),
        ON_BOTH(a_buffer_is_filled_and_read_in_parts),
        ON_BOTH(a_gather_past_its_block_fails_its_dependents),
        ON_BOTH(wrong_data_is_refused),
        ON_BOTH(a_struct_in_the_wrong_order_is_refused),
        ON_MODEL(wrong_arguments_are_explained),
        ON_MODEL(control_code_has_no_fifos_and_no_access_to_streams),
        ON_MODEL(kernels_cannot_pause_or_end_early_or_run_elsewhere),
        ON_MODEL(transfers_go_between_the_dram_and_the_srf),
        ON_MODEL(streams_lie_in_whole_words_rows_and_blocks),
        ON_MODEL(words_of_the_srf_are_read_as_they_were_written),
        ON_MODEL(a_missing_dependence_is_reported_though_time_has_hidden_it),
        ON_MODEL(a_consumer_that_is_run_before_its_producer_is_reported),
        ON_MODEL(kernels_take_turns_on_a_side_of_a_stream),
        ON_MODEL(conflicts_in_the_dram_are_reported),
        ON_MODEL(overlaps_are_reported),
        ON_MODEL(an_index_out_of_range_stops_the_machine),
        ON_MODEL(an_output_overflows_by_one),
        ON_MODEL(an_output_overflows_by_far),
        ON_MODEL(a_limit_of_cycles_stops_the_machine),
        ON_MODEL(only_kernels_of_the_source_are_found),
        ON_MODEL(parts_of_two_machines_do_not_mix),
        ON_MODEL(a_status_follows_the_scoreboard),
        ON_MODEL(a_dependence_delays_a_kernel_that_shares_nothing),
        ON_MODEL(readying_loads_microcode_and_arguments_are_sent_once),
        ON_MODEL(thousands_of_strips_share_a_few_objects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
