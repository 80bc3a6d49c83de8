/* The function that a C caller sees. It runs on any CPU of the architecture until it has checked the level. */
#include "backend/llvm/cpu/object.h"

/* A call's ports, arguments and results go on the heap if they take more than this. */
enum { STACK_BLOCK_BYTES = 1536 };

/* Some of the caller's memory. */
typedef struct {
    Ref start, bytes;
} GivenExtent;

typedef struct {
    Emitter *e;
    const Signature *signature, *borrower;
    Ref function, run, arguments, ports, results;
    Ref *own;                  /* by stream */
    LIST(GivenExtent) numbers; /* the places for lengths and results */
    LIST(GivenExtent) lent;    /* the values that the code reads in place */

    /* Of direct code. */
    const DirectCode *direct;
    Ref records;          /* in its driver, if it has one */
    Ref lengths;          /* all lengths and capacities, or-ed together */
    GivenExtent *buffers; /* by stream: as much as the code may touch */
    LLVMBasicBlockRef unfit;
} ExportedCall;

static bool is_word(const Param *param, WordType type) {
    return param->type->kind == TYPE_WORD && param->type->word == type;
}

uint32_t export_parameter_count(const Param *param) {
    return param->kind == PARAM_OUTPUT ? 3 : param->kind == PARAM_INPUT ? 2 : 1;
}

/* Of a scalar that is passed by value. Only its own bytes are certain on both architectures, and a `bool` has one. */
static LLVMTypeRef c_scalar(Emitter *e, const Param *param) {
    if (is_word(param, WORD_FLOAT)) return ll_float(e);
    if (is_word(param, WORD_DOUBLE)) return ll_double(e);
    return ll_int(e, is_word(param, WORD_BOOL) ? 8 : 8 * param->type->bytes);
}

Ref export_declare(Emitter *e, const Signature *signature, bool takes_state) {
    LIST(LLVMTypeRef) types = {0};
    if (takes_state) LIST_PUSH(&e->arena, types, ll_pointer(e));
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        LIST_PUSH(&e->arena, types,
                  param->kind == PARAM_VALUE && param->type->kind == TYPE_WORD ? c_scalar(e, param) : ll_pointer(e));
        if (export_parameter_count(param) > 1) LIST_PUSH(&e->arena, types, ll_int(e, 64));
        if (export_parameter_count(param) > 2) LIST_PUSH(&e->arena, types, ll_pointer(e));
    }

    Ref function = LLVMAddFunction(e->module, "", LLVMFunctionType(ll_int(e, 32), types.items, types.count, false));
    ll_attribute(e, function, "nounwind");
    ll_move_to(e, LLVMAppendBasicBlockInContext(e->context, function, "entry"));
    return function;
}

static void return_unless(Emitter *e, Ref ok, RunStatus status) {
    LLVMBasicBlockRef refuse = ll_block(e, "refuse");
    LLVMBasicBlockRef usual = ll_block(e, "ok");
    ll_branch_rarely(e, LLVMBuildNot(e->builder, ok, ""), refuse, usual);

    ll_move_to(e, refuse);
    LLVMBuildRet(e->builder, ll_word(e, status));
    ll_move_to(e, usual);
}

void export_check_cpu(Emitter *e, CpuLevel level) {
    if (level == CPU_UNKNOWN) return;
    Ref supported = ll_call(e, "cpu_supports", ll_int(e, 1), REFS(dispatch_level_variable(e), ll_word(e, level)));
    return_unless(e, supported, RUN_CPU);
}

/* Makes each `bool` in an array or a record 0 or 1. */
static void copy_aggregate(Emitter *e, const Type *type, Ref from, Ref to) {
    Word *greatest = ARENA_ARRAY(&e->arena, Word, type->words);
    bool has_bool = false;
    for (uint32_t w = 0; w < type->words; w++) {
        greatest[w] = type_word_at(type, w) == WORD_BOOL ? 1 : UINT32_MAX;
        has_bool |= greatest[w] == 1;
    }

    layout_unpack(e, type, from, to);
    if (!has_bool) return;

    Ref limits = ll_table(e, greatest, type->words);
    Ref w = ll_repeat(e);
    Ref word = ll_load(e, ll_int(e, 32), ll_offset(e, to, w));
    Ref limit = ll_load(e, ll_int(e, 32), ll_offset(e, limits, w));
    ll_store(e, ll_intrinsic(e, "llvm.umin", REFS(word, limit)), ll_offset(e, to, w));
    ll_until(e, w, ll_size(e, type->words));
}

void export_take_value(Emitter *e, const Param *param, Ref given, Ref to) {
    if (param->type->kind != TYPE_WORD)
        copy_aggregate(e, param->type, given, to);
    else if (is_word(param, WORD_BOOL))
        ll_store(e, ll_resize(e, LLVMBuildIsNotNull(e->builder, given, ""), 32), to);
    else
        ll_store(e, param->type->has_narrow ? layout_extend(e, param->type->word, given) : given, to);
}

void export_give_result(Emitter *e, const Param *param, Ref results, Ref place) {
    LLVMBuildStore(e->builder, ll_load(e, c_scalar(e, param), ll_at(e, results, param->index)), place);
}

size_t export_result_bytes(const Param *param) { return is_word(param, WORD_BOOL) ? sizeof(bool) : param->type->bytes; }

static void open_param(ExportedCall *export, const Param *param, uint32_t position) {
    Emitter *e = export->e;
    Ref given = LLVMGetParam(export->function, position);
    if (param->kind == PARAM_RESULT) return;

    if (param->kind == PARAM_VALUE) {
        Ref place = argument_place(e, export->borrower, export->arguments, param);
        if (argument_is_lent(export->borrower, param))
            ll_store(e, given, place);
        else
            export_take_value(e, param, given, place);
        return;
    }

    Ref port = export->own[param->index];
    ll_store(e, port, ll_member(e, export->ports, param->index * sizeof(Port *)));
    Ref records = LLVMGetParam(export->function, position + 1);
    if (!export->direct)
        records = ll_intrinsic(e, "llvm.umin", REFS(records, ll_size(e, SIZE_MAX / param->type->bytes)));

    const char *open = export->direct               ? "span_open"
                       : param->kind == PARAM_INPUT ? "port_read_bytes"
                                                    : "port_write_bytes";
    ll_call(e, open, ll_void(e), REFS(port, export->run, given, ll_by(e, LLVMMul, records, param->type->bytes)));
}

static void close_param(ExportedCall *export, const Param *param, uint32_t position) {
    Emitter *e = export->e;
    if (param->kind == PARAM_RESULT) {
        export_give_result(e, param, export->results, LLVMGetParam(export->function, position));
    } else if (param->kind == PARAM_OUTPUT) {
        Ref port = export->own[param->index];
        ll_call(e, "port_close", ll_int(e, 1), REFS(port));
        Ref bytes = ll_load(e, ll_int(e, 64), ll_member(e, port, offsetof(Port, passed)));
        ll_store(e, ll_by(e, LLVMUDiv, bytes, param->type->bytes), LLVMGetParam(export->function, position + 2));
    }
}

static void for_each_param(ExportedCall *export, void (*visit)(ExportedCall *, const Param *, uint32_t)) {
    for (uint32_t i = 0, position = 0; i < export->signature->params.count; i++) {
        visit(export, &export->signature->params.items[i], position);
        position += export_parameter_count(&export->signature->params.items[i]);
    }
}

static void note_extent(ExportedCall *export, const Param *param, uint32_t position) {
    Emitter *e = export->e;
    if (argument_is_lent(export->borrower, param))
        LIST_PUSH(&e->arena, export->lent,
                  (GivenExtent){LLVMGetParam(export->function, position), ll_size(e, param->type->bytes)});
    if (param->kind != PARAM_OUTPUT && param->kind != PARAM_RESULT) return;

    bool is_length = param->kind == PARAM_OUTPUT;
    size_t bytes = is_length ? sizeof(size_t) : export_result_bytes(param);
    GivenExtent place = {LLVMGetParam(export->function, is_length ? position + 2 : position), ll_size(e, bytes)};
    LIST_PUSH(&e->arena, export->numbers, place);
}

static ExportedCall start_export(Emitter *e, const ExportedEntry *entry) {
    const Signature *signature = entry->signature;
    ExportedCall export = {
        .e = e, .signature = signature, .borrower = entry->borrower, .function = export_declare(e, signature, false)};
    export.own = ARENA_ARRAY(&e->arena, Ref, signature->stream_count);
    for_each_param(&export, note_extent);
    return export;
}

/* Lays out what the code is given, in one block, and gives that if it is on the heap. `numbers` gets a place for the
 * runtime's list of them, and of the lent values. */
static Ref allocate_block(ExportedCall *export, Ref *numbers) {
    Emitter *e = export->e;
    const Signature *signature = export->signature;
    size_t list_at = signature->stream_count * sizeof(Port);
    size_t numbers_at = list_at + signature->stream_count * sizeof(Port *);
    size_t results_at = numbers_at + (export->numbers.count + export->lent.count) * sizeof(HostExtent);
    size_t arguments_at = results_at + signature->result_count * sizeof(Word);
    size_t bytes = arguments_at + arguments_words(export->borrower, signature) * sizeof(Word);

    bool on_heap = bytes > STACK_BLOCK_BYTES;
    Ref block = on_heap ? ll_call(e, "run_allocate_unaligned", ll_pointer(e), REFS(export->run, ll_size(e, bytes)))
                        : ll_local(e, LLVMArrayType2(ll_int(e, 64), bytes / sizeof(uint64_t) + 1));
    if (on_heap) return_unless(e, LLVMBuildIsNotNull(e->builder, block, ""), RUN_MEMORY);

    for (uint32_t s = 0; s < signature->stream_count; s++) export->own[s] = ll_member(e, block, s * sizeof(Port));
    export->ports = ll_member(e, block, list_at);
    *numbers = ll_member(e, block, numbers_at);
    export->results = ll_member(e, block, results_at);
    export->arguments = ll_member(e, block, arguments_at);
    return on_heap ? block : NULL;
}

static Ref table_of_uses(Emitter *e, const StreamUse *uses, uint32_t count) {
    Ref *items = ARENA_ARRAY(&e->arena, Ref, count);
    for (uint32_t s = 0; s < count; s++)
        items[s] = LLVMConstStructInContext(
            e->context, REFS(ll_size(e, uses[s].is_output), ll_size(e, uses[s].bytes), ll_size(e, uses[s].replaceable)),
            false);
    return ll_global(e, "", LLVMConstArray2(LLVMTypeOf(items[0]), items, count));
}

static void call_code(const ExportedCall *export, Ref code) {
    LLVMBuildCall2(export->e->builder, LLVMGlobalGetValueType(code), code,
                   REFS(export->run, export->arguments, export->ports, export->results), "");
}

/* Calls the code, by way of the runtime if buffers overlap. Where that refuses, it goes on at `refused`. */
static void call_minding_overlap(const ExportedCall *export, Ref code, const StreamUse *uses, Ref numbers,
                                 LLVMBasicBlockRef refused) {
    Emitter *e = export->e;
    uint32_t count = export->numbers.count;
    for (uint32_t n = 0; n < count + export->lent.count; n++) {
        GivenExtent given = n < count ? export->numbers.items[n] : export->lent.items[n - count];
        Ref extent = ll_member(e, numbers, n * sizeof(HostExtent));
        ll_store(e, given.start, ll_member(e, extent, offsetof(HostExtent, start)));
        ll_store(e, given.bytes, ll_member(e, extent, offsetof(HostExtent, bytes)));
    }

    Ref table = table_of_uses(e, uses, export->signature->stream_count);
    Ref streams = ll_size(e, export->signature->stream_count);
    LLVMBasicBlockRef apart = ll_block(e, "apart");
    LLVMBasicBlockRef overlapping = ll_block(e, "overlapping");
    LLVMBasicBlockRef called = ll_block(e, "called");
    Ref overlap = ll_call(e, "buffers_overlap", ll_int(e, 1),
                          REFS(table, export->ports, streams, numbers, ll_size(e, count + export->lent.count)));
    ll_branch_rarely(e, overlap, overlapping, apart);

    ll_move_to(e, apart);
    call_code(export, code);
    LLVMBuildBr(e->builder, called);

    ll_move_to(e, overlapping);
    ll_call(e, "run_held_back", ll_void(e),
            REFS(export->run, code, export->arguments, export->ports, export->results, table, streams, numbers,
                 ll_size(e, count)));
    Ref status = ll_load(e, ll_int(e, 32), ll_member(e, export->run, offsetof(NativeRun, status)));
    LLVMBuildCondBr(e->builder, ll_compare(e, LLVMIntEQ, status, ll_word(e, RUN_OVERLAP)), refused, called);

    ll_move_to(e, called);
}

/* The constant is changed after LLVM has seen it, so the load must not be folded. */
Ref export_late_constant(Emitter *e, Ref address) {
    Ref value = ll_load(e, ll_int(e, 64), address);
    LLVMSetVolatile(value, true);
    return value;
}

static Ref export_general(CpuUnit *unit, const ExportedEntry *entry, uint32_t usual_threads) {
    Emitter *e = &unit->e;
    Ref code = enclose_code(unit, entry->code);
    ExportedCall export = start_export(e, entry);
    export_check_cpu(e, entry->checked_level);

    export.run = ll_local_bytes(e, sizeof(NativeRun));
    ll_call(e, "run_start", ll_void(e), REFS(export.run, ll_word(e, usual_threads)));
    ll_store(e, export_late_constant(e, entry->stack_bytes),
             ll_member(e, export.run, offsetof(NativeRun, stack_bytes)));
    Ref numbers = NULL;
    Ref allocated = allocate_block(&export, &numbers);
    ll_zero(e, export.results, entry->signature->result_count);
    for_each_param(&export, open_param);

    LLVMBasicBlockRef end = ll_block(e, "end");
    if (entry->signature->stream_count)
        call_minding_overlap(&export, code, entry->uses, numbers, end);
    else
        call_code(&export, code);
    for_each_param(&export, close_param);
    LLVMBuildBr(e->builder, end);

    ll_move_to(e, end);
    if (allocated) ll_call(e, "free", ll_void(e), REFS(allocated));
    LLVMBuildRet(e->builder, ll_call(e, "run_finish", ll_int(e, 32), REFS(export.run)));
    return export.function;
}

static void note_records(ExportedCall *export, const Param *param, uint32_t position) {
    if (param->kind != PARAM_INPUT && param->kind != PARAM_OUTPUT) return;

    Ref length = LLVMGetParam(export->function, position + 1);
    if (param->index == export->direct->driver)
        export->records = length;
    else
        export->lengths = ll_binary(export->e, LLVMOr, export->lengths, length);
}

static ExportedCall start_direct(Emitter *e, const ExportedEntry *entry) {
    ExportedCall export = start_export(e, entry);
    export.direct = &entry->direct;
    export.lengths = ll_size(e, 0);
    for_each_param(&export, note_records);
    return export;
}

static Ref records_written(const ExportedCall *export, const Param *param, uint32_t position) {
    Emitter *e = export->e;
    if (export->direct->is_map) return export->records;

    Ref at = ll_load(e, ll_pointer(e), ll_member(e, export->own[param->index], offsetof(Port, at)));
    Ref bytes = LLVMBuildPtrDiff2(e->builder, ll_int(e, 8), at, LLVMGetParam(export->function, position), "");
    return ll_by(e, LLVMUDiv, bytes, param->type->bytes);
}

static void give_number(ExportedCall *export, const Param *param, uint32_t position) {
    if (param->kind == PARAM_RESULT) close_param(export, param, position);
    if (param->kind == PARAM_OUTPUT)
        ll_store(export->e, records_written(export, param, position), LLVMGetParam(export->function, position + 2));
}

/* Names a function that only the export jumps to, and keeps it out of line. */
static void set_behind(Emitter *e, Ref function, const char *kind, const Signature *signature) {
    const char *name = arena_format(&e->arena, "%s.%s", kind, signature->name);
    LLVMSetValueName2(function, name, strlen(name));
    ll_attribute(e, function, "noinline");
}

/* Once the code is inlined, nothing is left of the ports. It gives RUN_FULL if it has given up. */
Ref export_direct(CpuUnit *unit, const ExportedEntry *entry) {
    Emitter *e = &unit->e;
    const Signature *signature = entry->signature;
    ExportedCall export = start_direct(e, entry);
    export.run = ll_local_bytes(e, sizeof(NativeRun));
    export.ports = ll_local_bytes(e, signature->stream_count * sizeof(Port *));
    export.results = ll_local_bytes(e, signature->result_count * sizeof(Word));
    export.arguments = ll_local_bytes(e, arguments_words(entry->borrower, signature) * sizeof(Word));
    for (uint32_t s = 0; s < signature->stream_count; s++) export.own[s] = ll_local_bytes(e, sizeof(Port));

    Ref status = ll_member(e, export.run, offsetof(NativeRun, status));
    ll_store(e, ll_word(e, RUN_OK), status);
    ll_zero(e, export.results, signature->result_count);
    for_each_param(&export, open_param);

    Ref code = entry->direct.code;
    Ref operands[] = {export.run, export.arguments, export.ports, export.results, export.records};
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(code), code, operands, LLVMCountParams(code), "");
    return_unless(e, LLVMBuildIsNull(e->builder, ll_load(e, ll_int(e, 32), status), ""), RUN_FULL);

    for_each_param(&export, give_number);
    LLVMBuildRet(e->builder, ll_word(e, RUN_OK));
    set_behind(e, export.function, "direct", signature);
    return export.function;
}

static void require(ExportedCall *export, Ref truth) {
    Emitter *e = export->e;
    LLVMBasicBlockRef fit = ll_block(e, "fit");
    ll_branch_rarely(e, LLVMBuildNot(e->builder, truth, ""), export->unfit, fit);
    ll_move_to(e, fit);
}

/* A null output has no room. */
static void require_room(ExportedCall *export, const Param *param, uint32_t position) {
    Emitter *e = export->e;
    if (param->kind != PARAM_INPUT && param->kind != PARAM_OUTPUT) return;

    Ref start = LLVMGetParam(export->function, position);
    Ref length = LLVMGetParam(export->function, position + 1);
    if (export->direct->is_map && length != export->records)
        require(export, ll_compare(e, param->kind == PARAM_INPUT ? LLVMIntEQ : LLVMIntUGE, length, export->records));
    if (param->kind == PARAM_OUTPUT) require(export, LLVMBuildIsNotNull(e->builder, start, ""));

    Ref bytes = ll_by(e, LLVMMul, export->direct->is_map ? export->records : length, param->type->bytes);
    export->buffers[param->index] = (GivenExtent){start, bytes};
}

/* They overlap just if the last byte of `a` is within both their lengths of the start of `b`. If one is empty, either
 * answer is safe. */
static Ref lie_apart(Emitter *e, GivenExtent a, GivenExtent b) {
    Ref last = ll_by(e, LLVMSub, a.bytes, 1);
    Ref distance = LLVMBuildPtrDiff2(e->builder, ll_int(e, 8), a.start, b.start, "");
    return ll_compare(e, LLVMIntUGE, ll_binary(e, LLVMAdd, distance, last), ll_binary(e, LLVMAdd, last, b.bytes));
}

/* The test of `buffers_overlap`, made inline. Code that may give up must leave its inputs as they were. */
static void require_apart(ExportedCall *export, const StreamUse *uses, uint32_t output) {
    Emitter *e = export->e;
    GivenExtent written = export->buffers[output];
    for (uint32_t s = 0; s < export->signature->stream_count; s++) {
        if (uses[s].is_output && s >= output) continue;

        Ref fine = lie_apart(e, written, export->buffers[s]);
        if (export->direct->is_map && uses[output].replaceable >> s & 1)
            fine = ll_binary(e, LLVMOr, fine, ll_compare(e, LLVMIntEQ, written.start, export->buffers[s].start));
        require(export, fine);
    }
    for (uint32_t n = 0; n < export->numbers.count; n++)
        require(export, lie_apart(e, written, export->numbers.items[n]));
    for (uint32_t n = 0; n < export->lent.count; n++) require(export, lie_apart(e, written, export->lent.items[n]));
}

static void require_usual_thread(ExportedCall *export, CpuUnit *unit, const ExportedEntry *entry) {
    Emitter *e = export->e;
    if (entry->checked_level != CPU_UNKNOWN)
        require(export, ll_compare(e, LLVMIntUGE, dispatch_known_level(e), ll_word(e, entry->checked_level)));

    require(export, LLVMBuildIsNull(e->builder, export_late_constant(e, entry->direct_stack_bytes), ""));
    if (entry->direct.uses_floats) require(export, enclose_mode_is_default(unit));
}

static Ref pass_on(const ExportedCall *export, Ref function) {
    Emitter *e = export->e;
    uint32_t count = LLVMCountParams(export->function);
    Ref *given = ARENA_ARRAY(&e->arena, Ref, count);
    LLVMGetParams(export->function, given);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, given, count, "");
}

static void jump_to(const ExportedCall *export, Ref function) {
    Ref status = pass_on(export, function);
    LLVMSetTailCall(status, true);
    LLVMBuildRet(export->e->builder, status);
}

Ref export_entry(CpuUnit *unit, const ExportedEntry *entry, uint32_t usual_threads) {
    Emitter *e = &unit->e;
    const Signature *signature = entry->signature;
    DirectCode direct = entry->direct;
    Ref general = export_general(unit, entry, usual_threads);
    if (!direct.code) return general;
    set_behind(e, general, "general", signature);

    ExportedCall export = start_direct(e, entry);
    export.unfit = ll_block(e, "unfit");
    export.buffers = ARENA_ARRAY(&e->arena, GivenExtent, signature->stream_count);

    if (export.records) {
        Ref above_least = ll_binary(e, LLVMSub, export.records, ll_size(e, direct.least));
        require(&export, ll_compare(e, LLVMIntULT, above_least, ll_size(e, direct.limit - direct.least)));
    }
    if (!direct.is_map) require(&export, ll_compare(e, LLVMIntULE, export.lengths, ll_size(e, INT32_MAX)));
    require_usual_thread(&export, unit, entry);
    for_each_param(&export, require_room);

    bool may_give_up = direct.driver == NO_DRIVER;
    for (uint32_t s = 0; s < signature->stream_count; s++) {
        if (entry->uses[s].is_output) require_apart(&export, entry->uses, s);
        may_give_up |= entry->uses[s].is_output && !direct.is_map;
    }

    if (may_give_up) {
        require(&export, LLVMBuildIsNull(e->builder, pass_on(&export, direct.code), ""));
        LLVMBuildRet(e->builder, ll_word(e, RUN_OK));
    } else {
        jump_to(&export, direct.code);
    }

    ll_move_to(e, export.unfit);
    jump_to(&export, general);
    return export.function;
}
