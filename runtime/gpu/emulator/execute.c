/* Runs a launch. A thread goes on until it must wait for others or has made a relaxed access. Blocks and the
 * threads in them take their turns in a changing order, which is the same from one run to the next. */
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu/emulator/emulator.h"

enum { BARRIERS = 16, THREADS_OF_MULTIPROCESSOR = 2048, RESIDENT_BYTES = 64 << 20, JUNK = 0xa5 };

typedef enum { THREAD_READY, THREAD_IN_WARP, THREAD_AT_BARRIER, THREAD_DONE } ThreadState;

typedef struct {
    const PtxInstr *next; /* while it waits, the one after the instruction that it waits in */
    ThreadState state;
    uint32_t awaited; /* a mask of the warp's threads, or a barrier */
    bool carry;
    uint64_t *registers;
    unsigned char *local;
} EmulatedThread;

typedef struct {
    EmulatedThread *threads;
    unsigned char *shared;
    uint32_t *waiting; /* by warp: its threads that are THREAD_IN_WARP */
    uint32_t arrived[BARRIERS];
    uint32_t number;
    uint32_t running, ready; /* threads that are not done; those of them that do not wait */
} EmulatedBlock;

typedef struct {
    Emulator *emulator;
    GpuLaunch launch;
    uint32_t started; /* blocks */
    bool failed;
} EmulatedLaunch;

static bool fault(EmulatedLaunch *m, const PtxInstr *instr, const char *what) {
    m->failed = true;
    return emulator_fail(m->emulator, "%s, at line %u of the PTX, in %s", what, instr->line, m->launch.entry->name);
}

static uint64_t value_of(const EmulatedThread *thread, const PtxInstr *instr, uint32_t k) {
    return thread->registers[instr->operands[k].reg] + instr->operands[k].number;
}

static void set_result(EmulatedThread *thread, const PtxInstr *instr, uint32_t k, uint64_t value) {
    thread->registers[instr->operands[k].reg] = value;
}

static unsigned char *within(unsigned char *bytes, size_t room, uint64_t offset, size_t size) {
    return offset + size <= room ? bytes + offset : NULL;
}

static unsigned char *reach(EmulatedLaunch *m, EmulatedBlock *block, EmulatedThread *thread, const PtxInstr *instr,
                            uint64_t address) {
    const GpuEntry *entry = m->launch.entry;
    size_t size = (size_t)instr->type.bits / 8 * ptx_vector_size(instr);
    uint64_t window = MIN(address >> WINDOW_SHIFT, (uint64_t)WINDOW_GLOBAL);
    uint64_t offset = address % (UINT64_C(1) << WINDOW_SHIFT);

    unsigned char *bytes = NULL;
    if (window == WINDOW_GLOBAL) bytes = emulator_memory(m->emulator, address, size);
    if (window == WINDOW_SHARED) bytes = within(block->shared, entry->shared_size, offset, size);
    if (window == WINDOW_LOCAL) bytes = within(thread->local, entry->local_size, offset, size);
    if (window == WINDOW_PARAMETERS && instr->op == PTX_LD)
        bytes = within((unsigned char *)m->launch.parameters, entry->parameters * sizeof(uint64_t), offset, size);

    const char *wrong = NULL;
    if (address & (size - 1))
        wrong = "a misaligned access";
    else if (!bytes || (instr->window != window && instr->window != WINDOW_ANY))
        wrong = "an access outside its memory";
    else if (window == WINDOW_GLOBAL)
        wrong = race_check(m->emulator, instr, block->number, address, size);
    if (wrong) fault(m, instr, wrong);
    return wrong ? NULL : bytes;
}

static uint64_t read_bytes(PtxType type, const unsigned char *bytes) {
    uint64_t value = 0;
    if (type.bits == 32)
        memcpy(&value, bytes, sizeof(uint32_t));
    else
        memcpy(&value, bytes, type.bits / 8);
    return ptx_extend(type, value);
}

static bool access_memory(EmulatedLaunch *m, EmulatedBlock *block, EmulatedThread *thread, const PtxInstr *instr) {
    uint32_t count = ptx_vector_size(instr);
    size_t size = instr->type.bits / 8;
    unsigned char *bytes = reach(m, block, thread, instr, value_of(thread, instr, instr->op == PTX_ST ? 0 : count));
    if (!bytes) return false;

    for (uint32_t k = 0; k < count; k++, bytes += size) {
        if (instr->op == PTX_ST) {
            uint64_t value = value_of(thread, instr, 1 + k);
            memcpy(bytes, &value, size);
            continue;
        }

        uint64_t old = read_bytes(instr->type, bytes);
        if (instr->op == PTX_ATOM) {
            uint64_t given = ptx_extend(instr->type, value_of(thread, instr, 2));
            uint64_t swapped = old == given ? value_of(thread, instr, 3) : old;
            uint64_t value = instr->form & FORM_SWAP ? swapped : ptx_evaluate(instr->atomic, instr, old, given, 0, 0);
            memcpy(bytes, &value, size);
        }
        set_result(thread, instr, k, old);
    }
    return true;
}

static void wait_for(EmulatedBlock *block, EmulatedThread *thread, ThreadState state, uint32_t awaited) {
    thread->state = state;
    thread->awaited = awaited;
    block->ready--;
}

static void wake(EmulatedBlock *block, EmulatedThread *thread) {
    thread->state = THREAD_READY;
    block->ready++;
}

/* The thread that `shfl.sync.idx` reads. */
static uint32_t shuffled_lane(const EmulatedThread *thread, uint32_t lane) {
    uint32_t packed = (uint32_t)value_of(thread, thread->next - 1, 3);
    uint32_t segment = packed >> 8 & (GPU_WARP - 1);
    uint32_t from = (lane & segment) | ((uint32_t)value_of(thread, thread->next - 1, 2) % GPU_WARP & ~segment);
    return from <= ((lane & segment) | (packed % GPU_WARP & ~segment)) ? from : lane;
}

/* A shuffle or a vote takes place once all the threads of its mask have come to one with that mask. */
static void meet_in_warp(EmulatedLaunch *m, EmulatedBlock *block, uint32_t index, const PtxInstr *instr) {
    EmulatedThread *warp = block->threads + index / GPU_WARP * GPU_WARP;
    uint32_t *waiting = &block->waiting[index / GPU_WARP];
    uint32_t members = (uint32_t)value_of(&block->threads[index], instr, instr->op == PTX_SHFL ? 4 : 2);
    if (!(members >> index % GPU_WARP & 1)) fault(m, instr, "a thread is not in its own mask");

    wait_for(block, &block->threads[index], THREAD_IN_WARP, members);
    *waiting |= 1U << index % GPU_WARP;
    if (members & ~*waiting) return;

    /* All have come. Their operands are read before any result is written. */
    uint32_t given[GPU_WARP];
    uint32_t ballot = 0;
    for (uint32_t left = members; left; left &= left - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(left);
        if (warp[lane].awaited != members || warp[lane].next[-1].op != instr->op) return;
        given[lane] = (uint32_t)value_of(&warp[lane], warp[lane].next - 1, 1);
        ballot |= (given[lane] & 1) << lane;
    }

    for (uint32_t left = members; left; left &= left - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(left);
        uint32_t from = instr->op == PTX_SHFL ? shuffled_lane(&warp[lane], lane) : lane;
        if (members >> from & 1)
            set_result(&warp[lane], warp[lane].next - 1, 0, instr->op == PTX_SHFL ? given[from] : ballot);
        else
            fault(m, instr, "a shuffle reads a thread outside its mask");
        wake(block, &warp[lane]);
    }

    *waiting &= ~members;
}

static void meet_at_barrier(EmulatedLaunch *m, EmulatedBlock *block, EmulatedThread *thread, const PtxInstr *instr) {
    uint32_t barrier = (uint32_t)value_of(thread, instr, 0);
    uint32_t count = instr->op == PTX_BAR ? m->launch.threads : (uint32_t)value_of(thread, instr, 1);
    if (barrier >= BARRIERS || (instr->op == PTX_BARRIER && count % GPU_WARP)) {
        fault(m, instr, "no such barrier");
        return;
    }

    wait_for(block, thread, THREAD_AT_BARRIER, barrier);
    if (++block->arrived[barrier] < count) return;

    block->arrived[barrier] = 0;
    for (EmulatedThread *other = block->threads; other < block->threads + m->launch.threads; other++) {
        if (other->state != THREAD_AT_BARRIER || other->awaited != barrier) continue;
        if (instr->op == PTX_BAR && other->next != thread->next)
            fault(m, instr, "a block's threads are at different barriers");
        wake(block, other);
    }
}

static void run_thread(EmulatedLaunch *m, EmulatedBlock *block, uint32_t index) {
    EmulatedThread *thread = &block->threads[index];
    for (;;) {
        const PtxInstr *instr = thread->next++;
        if ((thread->registers[instr->guard] & 1) != instr->runs_if) continue;
        if (instr->form & (FORM_TAKES_CARRY | FORM_GIVES_CARRY)) {
            set_result(thread, instr, 0,
                       ptx_evaluate_with_carry(instr, value_of(thread, instr, 1), value_of(thread, instr, 2),
                                               value_of(thread, instr, 3), &thread->carry));
        } else if (instr->op <= PTX_PACK) {
            set_result(thread, instr, 0,
                       ptx_evaluate(instr->op, instr, value_of(thread, instr, 1), value_of(thread, instr, 2),
                                    value_of(thread, instr, 3), value_of(thread, instr, 4)));
        } else if (instr->op == PTX_BRA) {
            thread->next = m->launch.entry->instrs.items + instr->operands[0].number;
        } else if (instr->op == PTX_UNPACK) {
            uint64_t whole = value_of(thread, instr, 2);
            set_result(thread, instr, 0, whole);
            set_result(thread, instr, 1, whole >> instr->type.bits / 2);
        } else if (instr->op <= PTX_ATOM) {
            if (!access_memory(m, block, thread, instr) || instr->form & FORM_RELAXED) return;
        } else if (instr->op != PTX_NANOSLEEP && instr->op != PTX_MEMBAR) {
            break;
        }
    }

    const PtxInstr *instr = thread->next - 1;
    if (instr->op == PTX_RET) {
        wait_for(block, thread, THREAD_DONE, 0);
        block->running--;
    } else if (instr->op == PTX_SHFL || instr->op == PTX_VOTE) {
        meet_in_warp(m, block, index, instr);
    } else {
        meet_at_barrier(m, block, thread, instr);
    }
}

static size_t bytes_of_thread(const GpuEntry *entry) { return entry->registers * sizeof(uint64_t) + entry->local_size; }

static void make_block(EmulatedLaunch *m, Arena *arena, EmulatedBlock *block) {
    const GpuEntry *entry = m->launch.entry;
    block->threads = ARENA_ARRAY(arena, EmulatedThread, m->launch.threads);
    block->waiting = ARENA_ARRAY(arena, uint32_t, m->launch.threads / GPU_WARP + 1);
    block->shared = ARENA_ARRAY(arena, unsigned char, entry->shared_size);

    for (uint32_t i = 0; i < m->launch.threads; i++) {
        uint64_t *registers = block->threads[i].registers = ARENA_ARRAY(arena, uint64_t, entry->registers);
        memset(registers + FIRST_REGISTER, JUNK, (entry->registers - FIRST_REGISTER) * sizeof *registers);
        block->threads[i].local = memset(ARENA_ARRAY(arena, unsigned char, entry->local_size), JUNK, entry->local_size);
    }
}

static void start_block(EmulatedLaunch *m, EmulatedBlock *block) {
    for (uint32_t i = 0; i < m->launch.threads; i++) {
        EmulatedThread *thread = &block->threads[i];
        thread->next = m->launch.entry->instrs.items;
        thread->state = THREAD_READY;
        thread->registers[REGISTER_TID] = i;
        thread->registers[REGISTER_NTID] = m->launch.threads;
        thread->registers[REGISTER_CTAID] = m->started;
        thread->registers[REGISTER_NCTAID] = m->launch.blocks;
    }

    memset(block->shared, JUNK, m->launch.entry->shared_size);
    block->running = block->ready = m->launch.threads;
    block->number = m->started++;
}

/* A linear congruential generator, of which the high bits are used. */
static uint32_t next_random(Emulator *emulator) {
    emulator->random = emulator->random * 1664525 + 1013904223;
    return emulator->random >> 16;
}

static void give_turn(EmulatedLaunch *m, EmulatedBlock *block) {
    uint32_t threads = m->launch.threads;
    uint32_t index = next_random(m->emulator) % threads;
    for (uint32_t i = 0; i < threads && !m->failed; i++, index = index + 1 == threads ? 0 : index + 1)
        if (block->threads[index].state == THREAD_READY) run_thread(m, block, index);
    for (uint32_t i = 0; !block->ready && i < threads && !m->failed; i++)
        if (block->threads[i].state != THREAD_DONE) fault(m, block->threads[i].next - 1, "a deadlock");
}

/* Gives a resident block its turn, and is false if there is no work for it. A block that has ended is reused at
 * once, so a launch whose blocks never wait needs the memory of only one. */
static bool take_turn(EmulatedLaunch *m, Arena *arena, EmulatedBlock *block) {
    do {
        if (!block->running && m->started == m->launch.blocks) return false;
        if (!block->threads) make_block(m, arena, block);
        if (!block->running) start_block(m, block);
        if (block->running < m->launch.threads || next_random(m->emulator) % 8) give_turn(m, block);
    } while (!block->running && !m->failed);
    return true;
}

bool emulator_launch(GpuDevice *device, GpuLaunch launch) {
    EmulatedLaunch m = {.emulator = (Emulator *)device, .launch = launch};
    const GpuEntry *entry = launch.entry;
    if (!launch.blocks || !launch.threads || launch.threads > entry->most_threads ||
        launch.parameter_count != entry->parameters)
        return emulator_fail(m.emulator, "%s cannot be launched with %u blocks of %u threads and %u parameters",
                             entry->name, launch.blocks, launch.threads, launch.parameter_count);

    size_t threads =
        MIN(RESIDENT_BYTES / bytes_of_thread(entry), (size_t)device->multiprocessors * THREADS_OF_MULTIPROCESSOR);
    uint32_t resident = (uint32_t)MIN(MAX(threads / launch.threads, 1U), launch.blocks);

    Arena arena = {0};
    EmulatedBlock *blocks = ARENA_ARRAY(&arena, EmulatedBlock, resident);
    for (bool busy = true; busy && !m.failed;) {
        busy = false;
        for (uint32_t b = 0; b < resident && !m.failed; b++) busy |= take_turn(&m, &arena, &blocks[b]);
    }

    arena_free(&arena);
    race_forget(m.emulator);
    return !m.failed;
}
