/* Each part of the library uses only the constants and the parts before it. */
#include "sched/stream/library.h"

#include "host_library.inc"

/* Pieces of microcode are small, so that the next one loads while this one is stored. */
enum { CODE_PIECE_WORDS = 1024, MOVER_ARGUMENTS = 3 };

/* The words of a transfer that takes many times as long to move as to start and end. */
static uint32_t long_transfer_words(const Machine *machine) {
    enum { TIMES = 16 };
    uint64_t idle = (uint64_t)machine->memory.latency + machine->memory.precharge + machine->memory.activate;
    uint64_t words = TIMES * idle * machine->memory.channels / MAX(machine->memory.cycles_per_word, 1);
    return (uint32_t)MIN(MAX(words, 1), INT32_MAX);
}

void host_library_write_constants(const UcFile *file, HostLibrarySizes sizes, FILE *out) {
    const Machine *machine = file->machine;
    uint32_t most_streams = 1;
    uint32_t most_words = MAX(sizes.record_words, (uint32_t)MOVER_ARGUMENTS);
    for (uint32_t i = 0; i < file->kernels.count; i++) {
        most_streams = MAX(most_streams, file->kernels.items[i].signature.stream_count);
        most_words = MAX(most_words, file->kernels.items[i].signature.argument_words);
    }

    fprintf(out, "const LANES = %u, BLOCK = %u, SRF_WORDS = %u, CHANNELS = %u, TRANSFERS = %u;\n", machine->lanes,
            MAX(machine->srf.block, machine->lanes), sizes.srf_words, machine->memory.channels,
            machine->memory.transfers);
    fprintf(out, "const INDEXED_WORDS = %u, CYCLES_PER_WORD = %u, MEMORY_LATENCY = %u, LONG_TRANSFER_WORDS = %u;\n",
            machine->srf.indexed_words, MAX(machine->memory.cycles_per_word, 1), machine->memory.latency,
            long_transfer_words(machine));
    fprintf(out, "const HOST_INTERVAL = %u, KERNEL_START = %u;\n", machine->controller.host_interval,
            machine->controller.kernel_start);
    fprintf(out, "const SLOTS = %u, STREAM_DESCRIPTORS = %u, MEMORY_DESCRIPTORS = %u;\n", machine->controller.slots,
            machine->controller.stream_descriptors, machine->controller.memory_descriptors);
    fprintf(out, "const STORE_INSTRUCTIONS = %u, INSTRUCTION_WORDS = %u;\n", machine->microcode.instructions,
            machine->microcode.words_per_instruction);
    fprintf(out, "const PIECE_WORDS = %u, CODE_PIECE_WORDS = %u, MOST_STREAMS = %u, MOST_WORDS = %u;\n",
            sizes.piece_words, MIN(sizes.piece_words, (uint32_t)CODE_PIECE_WORDS), most_streams, most_words);
}

static void write_parts(const char *const *parts, size_t count, FILE *out) {
    for (size_t i = 0; i < count; i++) fprintf(out, "\n%s", parts[i]);
}

static void write_shared_parts(FILE *out) {
    static const char *const parts[] = {scoreboard_library, views_library, srf_library,    kernels_library,
                                        room_library,       calls_library, movers_library, indexed_library};
    write_parts(parts, COUNT_OF(parts), out);
}

void host_library_write_for_programs(FILE *out) {
    static const char *const parts[] = {tasks_library,    queues_library, firing_library,
                                        probing_library,  levels_library, estimate_library,
                                        planning_library, sweeps_library, values_library};
    write_shared_parts(out);
    write_parts(parts, COUNT_OF(parts), out);
    fputc('\n', out);
}

void host_library_write_for_control(FILE *out) {
    write_shared_parts(out);
    fprintf(out, "\n%s", control_library);
}
