/* The compiler describes each kernel to the host library, in the routine `describe_kernels`, by calls with constant
 * operands (sched/stream/emit_recipes.c). This reads those calls from the tree, and runs none of the file's host code.
 *
 * A file with no such description, as one of the first release or one whose programs were deleted, still has its
 * kernels' signatures. The lengths of their outputs are then read after every call.
 */
#include "driver/svm/interfaces.h"

/* No length or count of cycles that the compiler states comes near it, and products of two cannot overflow. */
static const int64_t operand_limit = INT32_MAX;

typedef struct {
    Arena *arena;
    const UcFile *file;
    KernelForm *forms;           /* by kernel of the file */
    KernelInterface *interfaces; /* the same */
    int64_t *kernel_in;          /* by variable of the host code: the kernel that it or its recipe stands for, or -1 */
    uint32_t *owners;            /* by kernel: the one that it is a form of */
} InterfaceReader;

/* A call of one of the library's routines. A variable stands for its kernel's number, and the first operand is one. */
typedef struct {
    int64_t operands[UC_MAX_OPERANDS];
    uint32_t kernel;
    KernelInterface *interface;
} Statement;

static bool is_kernel(const InterfaceReader *reader, int64_t number) {
    return number >= 0 && number < reader->file->kernels.count;
}

/* False unless the node calls that routine, about a kernel, with operands that are in range. */
static bool match(const InterfaceReader *reader, const UcNode *node, const char *name, Statement *statement) {
    if (!node || node->kind != NODE_CALL || !node->a || strcmp(node->routine->name, name) != 0) return false;

    *statement = (Statement){0};
    int64_t *next = statement->operands;
    for (const UcNode *operand = node->a; operand; operand = operand->next, next++) {
        if (operand->kind != NODE_NUMBER && operand->kind != NODE_VARIABLE) return false;
        *next = operand->kind == NODE_NUMBER ? operand->number : reader->kernel_in[operand->number];
        if (*next < 0 || *next > operand_limit) return false;
    }

    if (!is_kernel(reader, statement->operands[0])) return false;
    statement->kernel = (uint32_t)statement->operands[0];
    statement->interface = &reader->interfaces[reader->owners[statement->kernel]];
    return true;
}

static void read_variables(InterfaceReader *reader, const UcHost *host) {
    reader->kernel_in = ARENA_ARRAY(reader->arena, int64_t, host->variable_count);
    for (uint32_t i = 0; i < host->variable_count; i++) reader->kernel_in[i] = -1;

    for (const UcStatement *each = host->start; each; each = each->next) {
        Statement made;
        if (each->kind == DO_ASSIGN && each->target->kind == NODE_VARIABLE &&
            (match(reader, each->value, "new_kernel", &made) || match(reader, each->value, "new_recipe", &made)))
            reader->kernel_in[each->target->number] = made.kernel;
    }
}

/* socket(kernel, number, carries, source, ...) */
static void read_socket(InterfaceReader *reader, const Statement *call) {
    KernelForm *form = &reader->forms[call->kernel];
    if (call->operands[1] < form->signature->stream_count && call->operands[2] <= CARRIES_WORDS)
        form->sockets[call->operands[1]] = (KernelSocket){(SocketLoad)call->operands[2], (uint32_t)call->operands[3]};
}

/* add_form(before, form, table_words) */
static void read_form(InterfaceReader *reader, const Statement *call) {
    if (!is_kernel(reader, call->operands[1])) return;

    KernelForm *form = &reader->forms[call->operands[1]];
    form->table_words = (uint64_t)call->operands[2];
    reader->owners[form->number] = reader->owners[call->kernel];
    LIST_PUSH(reader->arena, call->interface->on_chip, form);
}

/* set_indices(kernel, indices) */
static void read_indices(InterfaceReader *reader, const Statement *call) {
    if (!is_kernel(reader, call->operands[1])) return;
    call->interface->indices = &reader->forms[call->operands[1]];
    reader->owners[call->operands[1]] = reader->owners[call->kernel];
}

/* The rest are about a stream of the source, and are said of the general form. */
static bool names_stream(const Statement *call, int64_t stream) {
    const KernelInterface *interface = call->interface;
    return interface->signature && interface->general->number == call->kernel &&
           stream < interface->signature->stream_count;
}

/* measures(kernel, source, is_joined) */
static void read_measured(InterfaceReader *reader, const Statement *call) {
    if (!names_stream(call, call->operands[1])) return;
    LIST_PUSH(reader->arena, call->interface->measured,
              (MeasuredStream){(uint32_t)call->operands[1], call->operands[2] != 0});
}

/* set_bound(recipe, stream, extra, is_exact). With no bound `extra` is -1, and the call does not match. */
static void read_bound(InterfaceReader *reader, const Statement *call) {
    (void)reader;
    if (!names_stream(call, call->operands[1])) return;
    call->interface->bounds[call->operands[1]] =
        (OutputBound){.is_known = true, .is_exact = call->operands[3] != 0, .extra = (uint64_t)call->operands[2]};
}

/* add_term(recipe, stream, input, records_in, records_out) */
static void read_term(InterfaceReader *reader, const Statement *call) {
    if (!names_stream(call, call->operands[1]) || !names_stream(call, call->operands[2]) || !call->operands[3]) return;
    LIST_PUSH(reader->arena, call->interface->bounds[call->operands[1]].terms,
              (BoundTerm){(uint32_t)call->operands[2], (uint64_t)call->operands[3], (uint64_t)call->operands[4]});
}

/* set_cutting(recipe, cutting, driver, by_record, cycles, start_cycles) */
static void read_speed(InterfaceReader *reader, const Statement *call) {
    (void)reader;
    if (!names_stream(call, call->operands[2])) return;
    call->interface->pacing_stream = (uint32_t)call->operands[2];
    call->interface->thousand_rounds_cycles = (uint64_t)call->operands[4];
    call->interface->start_cycles = (uint64_t)call->operands[5];
}

/* set_rate(recipe, stream, per_round, ...) */
static void read_rate(InterfaceReader *reader, const Statement *call) {
    (void)reader;
    if (names_stream(call, call->operands[1]) && call->operands[1] == call->interface->pacing_stream &&
        call->operands[2])
        call->interface->round_records = (uint64_t)call->operands[2];
}

static void read_description(InterfaceReader *reader, const UcHost *host) {
    static const struct {
        const char *routine;
        void (*read)(InterfaceReader *reader, const Statement *call);
    } calls[] = {{"socket", read_socket},     {"add_form", read_form},   {"set_indices", read_indices},
                 {"measures", read_measured}, {"set_bound", read_bound}, {"add_term", read_term},
                 {"set_cutting", read_speed}, {"set_rate", read_rate}};

    /* A library without `measures` is an older one, whose routines take other operands. */
    const UcRoutine *description = uc_host_routine(host, "describe_kernels");
    if (!description || !uc_host_routine(host, "measures")) return;
    read_variables(reader, host);

    for (const UcStatement *each = description->body; each; each = each->next) {
        Statement call;
        for (size_t i = 0; i < COUNT_OF(calls) && each->kind == DO_EVALUATE; i++)
            if (match(reader, each->value, calls[i].routine, &call)) calls[i].read(reader, &call);
    }
}

int64_t form_writer_of(const KernelForm *form, uint32_t output) {
    for (uint32_t k = 0; k < form->signature->stream_count; k++)
        if (form->sockets[k].carries == CARRIES_STREAM && form->sockets[k].source == output) return k;
    return -1;
}

static bool socket_agrees(const KernelInterface *interface, const KernelForm *form, uint32_t number) {
    KernelSocket socket = form->sockets[number];
    const Param *own = signature_stream(form->signature, number);
    if (socket.carries != CARRIES_STREAM)
        return interface->measured.count && own->type->words == 1 &&
               (own->kind == PARAM_OUTPUT) == (socket.carries == CARRIES_INDICES);
    if (socket.source >= interface->signature->stream_count) return false;

    const Param *source = signature_stream(interface->signature, socket.source);
    return source->kind == own->kind && source->type->words == own->type->words;
}

static bool form_agrees(const KernelInterface *interface, const KernelForm *form) {
    const Signature *source = interface->signature, *own = form->signature;
    bool agrees = own->argument_words == source->argument_words + interface->measured.count;
    for (uint32_t k = 0; k < own->stream_count; k++) agrees &= socket_agrees(interface, form, k);
    if (form == interface->indices)
        return agrees && own->stream_count && form->sockets[own->stream_count - 1].carries == CARRIES_INDICES;

    for (uint32_t s = 0; s < source->stream_count; s++)
        agrees &= !signature_writes(source, s) || form_writer_of(form, s) >= 0;
    return agrees && own->result_count == source->result_count;
}

static const char *flaw_of(const KernelInterface *interface) {
    bool agrees = form_agrees(interface, interface->general) &&
                  (!interface->indices || form_agrees(interface, interface->indices));
    for (uint32_t i = 0; i < interface->on_chip.count; i++)
        agrees &= form_agrees(interface, interface->on_chip.items[i]);
    return agrees ? NULL : "its microcode and its host code do not agree on its parameters; build the file again";
}

/* A kernel of the source has a launcher of its name, which has the source's parameters. */
static const Signature *source_signature(const UcFile *file, const Signature *own) {
    for (uint32_t i = 0; i < file->programs.count; i++)
        if (strcmp(file->programs.items[i]->signature.name, own->name) == 0) return &file->programs.items[i]->signature;
    return file->programs.count ? NULL : own;
}

/* Until the description says otherwise, each stream of the microcode is the source's stream of that number. */
static void assume_plain(InterfaceReader *reader, uint32_t kernel) {
    const Signature *own = &reader->file->kernels.items[kernel].signature;
    KernelForm *form = &reader->forms[kernel];
    *form = (KernelForm){
        .number = kernel, .signature = own, .sockets = ARENA_ARRAY(reader->arena, KernelSocket, own->stream_count)};
    for (uint32_t k = 0; k < own->stream_count; k++) form->sockets[k].source = k;

    const Signature *source = source_signature(reader->file, own);
    reader->owners[kernel] = kernel;
    reader->interfaces[kernel] =
        (KernelInterface){.signature = source,
                          .general = form,
                          .bounds = ARENA_ARRAY(reader->arena, OutputBound, source ? source->stream_count : 0),
                          .round_records = reader->file->machine->lanes};
}

KernelInterface *interfaces_read(Arena *arena, const UcFile *file) {
    uint32_t count = file->kernels.count;
    InterfaceReader reader = {.arena = arena,
                              .file = file,
                              .forms = ARENA_ARRAY(arena, KernelForm, count),
                              .interfaces = ARENA_ARRAY(arena, KernelInterface, count),
                              .owners = ARENA_ARRAY(arena, uint32_t, count)};

    for (uint32_t i = 0; i < count; i++) assume_plain(&reader, i);
    if (file->programs.count) read_description(&reader, file->programs.items[0]->host);

    for (uint32_t i = 0; i < count; i++)
        if (reader.interfaces[i].signature) reader.interfaces[i].flaw = flaw_of(&reader.interfaces[i]);
    return reader.interfaces;
}

int64_t interface_bound(const KernelInterface *interface, uint32_t output, const uint64_t *lengths) {
    const OutputBound *bound = &interface->bounds[output];
    uint64_t records = bound->extra;
    for (uint32_t i = 0; i < bound->terms.count && records <= (uint64_t)operand_limit; i++) {
        BoundTerm term = bound->terms.items[i];
        records += term.records_out * ((lengths[term.input] + term.records_in - 1) / term.records_in);
    }
    return bound->is_known && records <= (uint64_t)operand_limit ? (int64_t)records : -1;
}
