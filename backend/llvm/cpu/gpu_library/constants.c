/* Writes what runtime/gpu/code.h and library.h describe as constants of the module. */
#include "backend/llvm/cpu/gpu_library/host_code.h"
#include "ir/record.h"

/* All members have 64 bits, so a list that has as many as the structure also has its layout. */
#define STRUCTURE(e, T, ...)                                                                                           \
    structure(e, (Ref[]){__VA_ARGS__}, sizeof(char[sizeof((Ref[]){__VA_ARGS__}) == sizeof(T) ? sizeof(T) : -1]))

static Ref structure(Emitter *e, Ref *members, size_t bytes) {
    return LLVMConstStructInContext(e->context, members, (unsigned)(bytes / sizeof(uint64_t)), false);
}

static Ref nothing(const Emitter *e) { return LLVMConstNull(ll_pointer(e)); }

static Ref text(Emitter *e, const char *string) {
    return string ? ll_global(e, "", LLVMConstStringInContext2(e->context, string, strlen(string), false)) : nothing(e);
}

static Ref array(Emitter *e, Ref *items, uint64_t count) {
    return count ? ll_global(e, "", LLVMConstArray2(LLVMTypeOf(items[0]), items, count)) : nothing(e);
}

static Ref stream_use(Emitter *e, const GpuStreamUse *use) {
    Ref *terms = ARENA_ARRAY(&e->arena, Ref, use->term_count);
    for (uint64_t i = 0; i < use->term_count; i++) {
        const GpuLengthTerm *term = &use->terms[i];
        terms[i] =
            STRUCTURE(e, GpuLengthTerm, ll_size(e, term->input), ll_size(e, term->rows_in), ll_size(e, term->rows_out));
    }

    return STRUCTURE(e, GpuStreamUse, ll_size(e, use->role), ll_size(e, use->length_kind), ll_size(e, use->row),
                     ll_size(e, use->extra_rows), ll_size(e, use->term_count), array(e, terms, use->term_count));
}

static Ref kernel_structure(Emitter *e, const GpuKernel *kernel) {
    const GpuCode *code = &kernel->code;
    Ref *entries = ARENA_ARRAY(&e->arena, Ref, code->entry_count);
    for (uint64_t i = 0; i < code->entry_count; i++) entries[i] = text(e, code->entries[i]);

    Ref *uses = ARENA_ARRAY(&e->arena, Ref, kernel->shape.streams);
    for (uint64_t s = 0; s < kernel->shape.streams; s++) uses[s] = stream_use(e, &kernel->streams[s]);

#define X(field) ll_size(e, kernel->shape.field),
    return STRUCTURE(e, GpuKernel, ll_size(e, code->number), text(e, code->ptx), ll_size(e, code->entry_count),
                     array(e, entries, code->entry_count), ll_size(e, kernel->form),
                     GPU_SHAPE_FIELDS(X) array(e, uses, kernel->shape.streams));
#undef X
}

Ref constant_kernel(GpuLibraryBuild *build, uint32_t function) {
    Emitter *e = &build->unit.e;
    const KernelPlacement *placements = build->source->placed->kernels.items;
    if (build->kernels[function]) return build->kernels[function];

    uint32_t number = 0;
    while (placements[number].function != function) number++;
    return build->kernels[function] = ll_global(e, "", kernel_structure(e, build->source->kernels[number]));
}

Ref constant_operation(Emitter *e, GpuOperation operation) {
    return ll_global(e, "",
                     STRUCTURE(e, GpuOperation, ll_size(e, operation.kind), ll_size(e, operation.detail),
                               ll_size(e, operation.slot_count), ll_size(e, operation.slots[0]),
                               ll_size(e, operation.slots[1]), ll_size(e, operation.slots[2]),
                               ll_size(e, operation.first_read), text(e, operation.fields)));
}

static Ref slot_form(Emitter *e, const Function *function, uint32_t slot) {
    const Type *type = function->streams.items[slot].type;
    bool is_given = slot < function->signature.stream_count;
    bool is_output = is_given && signature_writes(&function->signature, slot);
    bool clears = is_given && !is_output && type->has_padding && ir_moves_padding(function, slot);

    return STRUCTURE(e, GpuSlotForm, ll_size(e, type->bytes), ll_size(e, is_output),
                     text(e, clears ? record_runs_text(&e->arena, type) : NULL));
}

Ref constant_export(GpuLibraryBuild *build, uint32_t function, const char *name, Ref program) {
    Emitter *e = &build->unit.e;
    const ModulePlacement *placed = build->source->placed;
    const Function *entry = placed->module->functions.items[function];

    uint32_t count = entry->streams.count;
    Ref *slots = ARENA_ARRAY(&e->arena, Ref, count);
    for (uint32_t s = 0; s < count; s++) slots[s] = slot_form(e, entry, s);

    return ll_global(e, "",
                     STRUCTURE(e, GpuExport, build->state, ll_size(e, GPU_FIRST_KERNEL_CODE + placed->kernels.count),
                               text(e, name), ll_size(e, entry->signature.stream_count), ll_size(e, count),
                               array(e, slots, count), program ? nothing(e) : constant_kernel(build, function),
                               program ? program : nothing(e)));
}
