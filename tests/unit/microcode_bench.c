#include "tests/unit/microcode_bench.h"

static const char HEAD[] =
    "microcode 1\nmachine\n"
    "  name: bench\n  lanes: 4\n  clock_mhz: 1\n  cluster:\n    scratchpad: 10\n"
    "    files: [{name: m, registers: 12, read_ports: 6, write_ports: 3}]\n"
    "    units:\n"
    "      - {name: alu, count: 3, inputs: [m, m, m], ops: {copy: 1, logic: 1, select: 1, shift: 1, permute: 1,\n"
    "         iadd: 1, fadd: 2, imul: 2, fmul: 2, idiv: {latency: 9, interval: 3}, fdiv: 3, comm: 1, route: 1}}\n"
    "      - {name: io, count: 2, inputs: [m, m, m], ops: {read: 1, write: 1, load: 1, store: 2}}\n"
    "      - {name: c, inputs: [m], ops: {const: 1, branch: 1}}\n"
    "      - {name: slow, inputs: [2], ops: {const: 1, branch: 2, copy: 1}}\n"
    "    buses: [{name: b, count: 4}, {name: near, from: [alu], to: [m]}]\n"
    "  microcode: {instructions: 32, words_per_instruction: 1}\n"
    "  srf: {words: 64, block: 4, kernel_streams: 3}\n"
    "  controller: {slots: 4, stream_descriptors: 8, memory_descriptors: 2, host_interval: 1, kernel_start: 1}\n"
    "  memory: {transfers: 1, channels: 1, banks: 1, row_words: 8, cycles_per_word: 1, precharge: 1, activate: 1,\n"
    "           latency: 1, window: 1}\n"
    "end\n"
    "kernel k(int a, istream<int> x, ostream<int> y, ostream<P{float re, half2[2][3] im}> z, int& r)"
    " @ \"a \\22b\\22.kc\":1:8\n";

const char BENCH_SAMPLE[] = "0: c0 length x => b0 m[0] @ 2:5; slow0 immediate 3 => b1 m[1];"
                            "1: alu0 add.int m[0] m[1] => b0 m[2]; c0 immediate 2 => b1 m[3] slow0.0[0];"
                            "2: alu0 shr.uint m[2] m[3] => near0 m[2]; c0 argument 0 => b1 m[4];"
                            "3: c0 set_count m[2];"
                            "pipeline 5;"
                            "4: [0] io0 read x => b0 m[5] @ \"other.kc\":3:1;"
                            "   [1] alu0 mul.int m[5]/1 m[3]/0 => b1 m[6] @ 4:1;"
                            "   [3] alu1 add.int m[6] m[4] => b2 m[7];"
                            "   [4] io1 write y m[7];"
                            "   [0] c0 loop 4;"
                            "end pipeline;"
                            "5: c0 set_length y m[0]; slow0 jump_if 8 slow0.0[0]; alu0 div.int m[4] m[3] => b3 m[8];"
                            "6: io0 store 9 m[3] m[4] m[1];"
                            "7: c0 jump end;"
                            "8: alu1 copy m[4]/2 => b0 m[9];"
                            "9: io0 load 1 => b0 m[10];"
                            "10: c0 set_result r m[10]";

const Source *bench_text(Arena *arena, const char *lines) {
    char *text = arena_format(arena, "%s%s\nend\n", HEAD, lines);
    for (char *at = text; (at = strchr(at, ';'));) *at = '\n';
    Source source = {"k.asm", text, .size = strlen(text)};
    return ARENA_COPY(arena, Source, &source, 1);
}

static void take_output(Arena *arena, BenchRun *run, StreamPort *y) {
    for (uint32_t i = 0; i < y->row * BENCH_LANES; i++) LIST_PUSH(arena, run->y, y->buffer[i]);
}

BenchRun bench_run(Arena *arena, const UcFile *file, uint32_t length, FILE *listing, Diagnostics *diag) {
    Cluster *cluster = cluster_new(arena, file->machine, &file->kernels.items[0]);
    ClusterCall *call = cluster_start(cluster);
    BenchRun run = {.call = call};
    call->arguments[0] = 100;
    for (uint32_t i = 0; i < 3; i++) call->streams[i].buffer = ARENA_ARRAY(arena, Word, 7 * BENCH_LANES);
    call->streams[0].length = length;
    cluster_list(cluster, listing, 0);
    Word next = 1;
    while ((run.state = cluster_run(cluster, BENCH_CYCLES - call->cycles, diag)) == CLUSTER_STALLED) {
        StreamPort *port = &call->streams[call->stalled_stream];
        for (uint32_t lane = 0; call->stalled_stream == 0 && lane < BENCH_LANES; lane++) port->buffer[lane] = next++;
        if (call->stalled_stream == 1) take_output(arena, &run, port);
        port->rows = 1;
        port->row = 0;
        run.stalls++;
    }
    take_output(arena, &run, &call->streams[1]);
    if (run.state == CLUSTER_ENDED) run.y.count = (uint32_t)call->streams[1].length;
    return run;
}
