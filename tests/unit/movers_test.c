/* The movers give what plain C does on the simulated clusters, within buffers that have only the promised rows. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "backend/microcode/microcode.h"
#include "runtime/sim/cluster.h"
#include "sched/list/list.h"
#include "sched/stream/movers.h"

enum { MOST_CYCLES = 1 << 20, JUNK = 0x7fc0dead };

typedef LIST(Word) Words;

typedef struct {
    Arena arena;
    MoverKind kind;
    uint32_t width, lanes;
    KernelSchedule schedule;
    Cluster *cluster;
    ClusterCall *call;
    Words expected;
} MoverTrial;

/* Movers' records are bare arrays, which no source can declare. */
static bool reads_back(Arena *arena, const UcFile *file, Diagnostics *diag) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    microcode_print(file, out);
    fclose(out);

    Source source = {"mover.asm", arena_string(arena, text, size), .size = size};
    free(text);
    return microcode_assemble(arena, ARENA_COPY(arena, Source, &source, 1), diag) != NULL;
}

/* `lanes` is 0 for the machine's own. */
static void trial_start(MoverTrial *trial, const char *machine_name, uint32_t lanes, MoverKind kind, uint32_t width) {
    *trial = (MoverTrial){.kind = kind, .width = width};
    Arena *arena = &trial->arena;
    Diagnostics diag = {0};
    const char *settings[] = {"srf.words=32768", arena_format(arena, "lanes=%u", lanes)};
    const Machine *machine = machine_load(arena, machine_name, settings, lanes ? 2 : 0, &diag);
    assert_non_null(machine);
    trial->lanes = machine->lanes;

    const Function *kernel = mover_kernel(arena, kind, "mover", width, machine->lanes, NOWHERE);
    UcFile file = {.machine = machine, .kernels = {&trial->schedule.code, 1, 1}};
    bool ok = ir_verify(NULL, kernel, &diag) &&
              schedule_kernel(arena, kernel, machine, SCHED_MODULO, &trial->schedule, &diag) &&
              microcode_verify(&file, &diag) && reads_back(arena, &file, &diag);
    diag_print(&diag, stderr);
    assert_true(ok);
    trial->cluster = cluster_new(arena, machine, &trial->schedule.code);
}

static void call_start(MoverTrial *trial) {
    trial->call = cluster_start(trial->cluster);
    trial->expected.count = 0;
}

static Word *attach(MoverTrial *trial, uint32_t stream, uint32_t rows, uint32_t width) {
    size_t words = (size_t)rows * trial->lanes * width;
    StreamPort *port = &trial->call->streams[stream];
    *port = (StreamPort){.buffer = ARENA_ARRAY(&trial->arena, Word, words + 1), .rows = rows};
    for (size_t i = 0; i < words; i++) port->buffer[i] = JUNK;
    return port->buffer;
}

/* Every word of every input is different. */
static const Word *give_input(MoverTrial *trial, uint32_t stream, uint32_t records, uint32_t width) {
    Word *words = attach(trial, stream, (records + trial->lanes - 1) / trial->lanes, width);
    for (uint32_t i = 0; i < records * width; i++) words[i] = 2 * i + stream + 1;
    trial->call->streams[stream].length = records;
    return words;
}

static void expect(MoverTrial *trial, const Word *words, uint32_t from, uint32_t to) {
    for (uint32_t i = from; i < to; i++) LIST_PUSH(&trial->arena, trial->expected, words[i]);
}

/* A mover that wants more rows than it was promised stalls, and so fails. */
static void call_finish(MoverTrial *trial) {
    uint32_t out = trial->schedule.code.signature.stream_count - 1;
    uint32_t width = trial->kind == MOVER_SPLIT ? 1 : trial->width;
    uint32_t rows = (trial->expected.count / width + trial->lanes - 1) / trial->lanes;
    const Word *got = attach(trial, out, rows + (trial->kind == MOVER_PICK), width);

    Diagnostics diag = {0};
    ClusterState end = cluster_run(trial->cluster, MOST_CYCLES, &diag);
    diag_print(&diag, stderr);
    assert_int_equal(end, CLUSTER_ENDED);
    if (trial->expected.count) assert_memory_equal(got, trial->expected.items, trial->expected.count * sizeof(Word));
    for (uint32_t s = 0; s < out; s++) assert_int_equal(trial->call->streams[s].row, trial->call->streams[s].rows);
}

static void join(MoverTrial *trial, const uint32_t lengths[2], const uint32_t skips[2]) {
    call_start(trial);
    for (uint32_t s = 0; s < 2; s++) {
        trial->call->arguments[s] = skips[s];
        expect(trial, give_input(trial, s, lengths[s], trial->width), skips[s] * trial->width,
               lengths[s] * trial->width);
    }
    call_finish(trial);
}

static void fill(MoverTrial *trial, uint32_t count) {
    call_start(trial);
    trial->call->arguments[0] = count;
    for (uint32_t j = 0; j < trial->width; j++) trial->call->arguments[1 + j] = 7 * j + count;
    for (uint32_t i = 0; i < count; i++) expect(trial, trial->call->arguments, 1, 1 + trial->width);
    call_finish(trial);
}

static void pick(MoverTrial *trial, uint32_t records, Word phase, Word stride, Word run) {
    call_start(trial);
    memcpy(trial->call->arguments, (Word[]){phase, stride, run}, 3 * sizeof(Word));
    const Word *in = give_input(trial, 0, records, trial->width);
    for (uint32_t i = 0; i < records; i++)
        if ((phase + i) % stride < run) expect(trial, in, i * trial->width, (i + 1) * trial->width);
    call_finish(trial);
}

static void regroup(MoverTrial *trial, uint32_t records) {
    call_start(trial);
    uint32_t words = records * trial->width, in_width = trial->kind == MOVER_SPLIT ? trial->width : 1;
    expect(trial, give_input(trial, 0, words / in_width, in_width), 0, words);
    call_finish(trial);
}

static uint32_t below(uint64_t *random, uint32_t limit) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*random >> 33) % limit;
}

/* Often none, and often whole rows. */
static uint32_t some_records(const MoverTrial *trial, uint64_t *random) {
    return below(random, 4) * trial->lanes + (below(random, 3) ? below(random, trial->lanes) : 0);
}

static void call_at_random(MoverTrial *trial, uint64_t *random) {
    uint32_t records = some_records(trial, random), more = some_records(trial, random);
    uint32_t skips[] = {some_records(trial, random), some_records(trial, random)};
    uint32_t stride = below(random, 8) ? 1 + more : INT32_MAX;
    uint32_t phase = stride - 1 - below(random, MIN(stride, 100U));

    switch (trial->kind) {
    case MOVER_JOIN: join(trial, (uint32_t[]){skips[0] + records, skips[1] + more}, skips); break;
    case MOVER_FILL: fill(trial, records); break;
    case MOVER_PICK: pick(trial, records, phase, stride, stride - below(random, stride)); break;
    case MOVER_SPLIT:
    case MOVER_GROUP: regroup(trial, records); break;
    }
}

static void try_each_kind(const char *machine, uint32_t lanes, uint32_t width) {
    uint64_t random = width;
    for (MoverKind kind = MOVER_JOIN; kind <= MOVER_GROUP; kind++) {
        MoverTrial trial;
        trial_start(&trial, machine, lanes, kind, width);
        for (uint32_t i = 0; i < (kind == MOVER_JOIN ? 200 : 40); i++) call_at_random(&trial, &random);
        arena_free(&trial.arena);
    }
}

static void on_every_stock_machine(void **state) {
    (void)state;
    static const uint32_t widths[] = {1, 2, 3, 12};
    for (uint32_t m = 0; machine_stock_name(m); m++)
        for (size_t i = 0; i < COUNT_OF(widths); i++) try_each_kind(machine_stock_name(m), 0, widths[i]);
}

static void on_any_number_of_lanes(void **state) {
    (void)state;
    static const uint32_t widths[] = {1, 4, 5, 6};
    for (uint32_t lanes = 1; lanes <= 64; lanes *= 2)
        for (size_t i = 0; i < COUNT_OF(widths); i++) try_each_kind("central", lanes, widths[i]);
}

static void with_wide_records(void **state) {
    (void)state;
    static const uint32_t widths[] = {8, 18, WIDEST_MOVER};
    for (size_t i = 0; i < COUNT_OF(widths); i++) try_each_kind("imagine", 0, widths[i]);
}

static void a_join_takes_a_cycle_a_row_and_little_else(void **state) {
    (void)state;
    MoverTrial trial;
    trial_start(&trial, "imagine", 0, MOVER_JOIN, 1);
    join(&trial, (uint32_t[]){100 * 8 + 3, 100 * 8 - 3}, (uint32_t[]){21, 6});
    assert_in_range(trial.call->cycles, 200, 200 + 60);
    assert_in_range(trial.schedule.code.instructions.count, 1, 80);
    arena_free(&trial.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_every_stock_machine),
        cmocka_unit_test(on_any_number_of_lanes),
        cmocka_unit_test(with_wide_records),
        cmocka_unit_test(a_join_takes_a_cycle_a_row_and_little_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
