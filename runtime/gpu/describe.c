/* Takes from the IR and its summaries what code.h keeps of them. */
#include "ir/record.h"
#include "runtime/gpu/code.h"

static GpuStreamUse describe_output(Arena *arena, const LengthBound *length, uint32_t lanes) {
    if (!length->bounded) return (GpuStreamUse){.role = GPU_OUTPUT, .length_kind = GPU_LENGTH_UNBOUNDED};

    GpuLengthTerm *terms = ARENA_ARRAY(arena, GpuLengthTerm, length->terms.count);
    for (uint32_t i = 0; i < length->terms.count; i++) {
        const LengthTerm *term = &length->terms.items[i];
        terms[i] = (GpuLengthTerm){term->input, term->rows_in, term->rows_out};
    }

    bool is_exact = length->exact || (!length->terms.count && !length->extra_rows);
    return (GpuStreamUse){GPU_OUTPUT,           is_exact ? GPU_LENGTH_EXACT : GPU_LENGTH_BOUNDED,
                          is_exact ? 1 : lanes, length->extra_rows,
                          length->terms.count,  terms};
}

const GpuStreamUse *gpu_describe_streams(Arena *arena, const KernelSummary *summary) {
    const Signature *signature = &summary->kernel->signature;
    GpuStreamUse *uses = ARENA_ARRAY(arena, GpuStreamUse, signature->stream_count);
    for (uint32_t s = 0; s < signature->stream_count; s++) {
        if (signature_writes(signature, s))
            uses[s] = describe_output(arena, &summary->streams[s].length, summary->kernel->lanes);
        else
            uses[s].role = signature_is_table(signature, s) ? GPU_TABLE : GPU_INPUT;
    }
    return uses;
}

GpuOperation gpu_describe_operation(Arena *arena, const Function *program, const Instr *instr) {
    GpuOperation operation = {.kind = instr->host,
                              .detail = instr->index,
                              .slot_count = instr->slot_count,
                              .first_read = ir_slot_access(NULL, instr, 0) == SLOT_REPLACED};
    for (uint32_t k = 0; k < instr->slot_count; k++) operation.slots[k] = instr->slots[k];

    if (instr->host == HOST_PROJECT)
        operation.detail = type_locate(program->streams.items[instr->slots[1]].type, instr->word).byte_offset;
    if (instr->host == HOST_SCATTER_ADD || instr->host == HOST_RECAST)
        operation.fields = record_runs_text(arena, program->streams.items[instr->slots[0]].type);
    return operation;
}

uint32_t gpu_record_operand(const Instr *instr) {
    if (instr->host == HOST_PUSH) return 0;
    return instr->host == HOST_FILL || instr->host == HOST_SET ? 1 : instr->operand_count;
}
