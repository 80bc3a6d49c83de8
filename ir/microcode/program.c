/* The tables of host code: names of services and stream instructions, and the ranges of their operands. */
#include "ir/microcode/program.h"

#include <assert.h>
#include <inttypes.h>

typedef struct {
    const char *name, *letters;
} HostBuiltIn;

#define X(id, text, operands) {text, operands},
static const HostBuiltIn stream_ops[] = {STREAM_INSTRUCTIONS(X)};
static const HostBuiltIn services[] = {HOST_SERVICES(X)};
#undef X

/* Far above any address or length, and low enough that sums of a few cannot overflow. */
static const int64_t natural_limit = INT64_C(1) << 56;

const char *stream_op_name(StreamOp op) { return stream_ops[op].name; }

const char *service_name(Service service) { return services[service].name; }

const char *uc_operand_letters(const UcNode *call) {
    assert(call->kind == NODE_SEND || call->kind == NODE_SERVICE);
    return (call->kind == NODE_SEND ? stream_ops : services)[call->number].letters;
}

const UcRoutine *uc_host_routine(const UcHost *host, const char *name) {
    for (uint32_t i = 0; i < host->routines.count; i++)
        if (strcmp(host->routines.items[i]->name, name) == 0) return host->routines.items[i];
    return NULL;
}

const UcRoutine *uc_program_routine(const UcProgram *program) {
    size_t prefix = strlen(UC_ENTRY_PREFIX);
    for (uint32_t i = 0; i < program->host->routines.count; i++) {
        const UcRoutine *routine = program->host->routines.items[i];
        if (strncmp(routine->name, UC_ENTRY_PREFIX, prefix) == 0 &&
            strcmp(routine->name + prefix, program->signature.name) == 0)
            return routine;
    }
    return NULL;
}

static const char *numbered(Arena *arena, const char *what, int64_t value, int64_t count) {
    if (value >= 0 && value < count) return NULL;
    return arena_format(arena, "there is no %s %" PRId64 ": there are %" PRId64, what, value, count);
}

const char *uc_operand_fault(Arena *arena, const UcFile *file, char letter, int64_t value) {
    const Machine *machine = file->machine;
    switch (letter) {
    case 's': return numbered(arena, "slot", value, machine->controller.slots);
    case 'd': return numbered(arena, "stream descriptor", value, machine->controller.stream_descriptors);
    case 'm': return numbered(arena, "memory descriptor", value, machine->controller.memory_descriptors);
    case 'k': return numbered(arena, "kernel", value, file->kernels.count);
    case 't': return numbered(arena, "word type", value, WORD_TYPE_COUNT);
    case 'p': return numbered(arena, "site", value, file->programs.items[0]->host->sites.count);
    case 'n':
        return value >= 0 && value < natural_limit ? NULL : arena_format(arena, "%" PRId64 " is out of range", value);
    default: return NULL;
    }
}
