/* Checks the rules of ir/ir.h that can be read off the tree: shapes, indices, and that values are in scope.
 *
 * That conditions are uniform and addresses in range depends on the data, and is left to those who build the IR.
 */
#include "ir/ir.h"

typedef enum { UNSEEN, IN_SCOPE, OUT_OF_SCOPE } Visibility;

typedef struct {
    const Module *module;
    const Function *function;
    Diagnostics *diag;
    Visibility *visibility; /* by value */
    const Block **home;     /* by value: the block or list that it stands in */
} IrVerifier;

static bool broken(const IrVerifier *verifier, const Instr *instr, const char *rule) {
    return diag_error(verifier->diag, instr->place, "in %s, `%s` %s", verifier->function->signature.name,
                      instr->kind == INSTR_HOST ? host_op_name(instr->host) : instr_kind_name(instr->kind), rule);
}

static bool check_use(const IrVerifier *verifier, const Instr *user, Value value) {
    const Function *function = verifier->function;
    if (value == NO_VALUE || value >= function->instrs.count) return broken(verifier, user, "lacks an operand");

    const Instr *used = ir_at(function, value);
    if (used->kind == INSTR_ARGUMENT && used->index >= function->signature.argument_words)
        return broken(verifier, user, "uses an argument that there is not");
    if (!instr_is_leaf(used) && verifier->visibility[value] != IN_SCOPE)
        return broken(verifier, user, "uses a value that is not in scope");
    return user->kind == INSTR_FIELD || instr_has_value(used) || broken(verifier, user, "uses what has no value");
}

static uint32_t width_of(const IrVerifier *verifier, uint32_t stream) {
    return verifier->function->streams.items[stream].words;
}

static const Type *type_of(const IrVerifier *verifier, uint32_t stream) {
    return verifier->function->streams.items[stream].type;
}

/* Records are alike if their words lie in the same bytes. */
static bool are_alike(const Type *a, const Type *b) {
    if (a->words != b->words || a->bytes != b->bytes) return false;

    for (uint32_t i = 0; a != b && !type_is_plain(a) && i < a->words; i++)
        if (type_locate(a, i).byte_offset != type_locate(b, i).byte_offset) return false;
    return true;
}

static bool is_index(const Type *type) { return type->words == 1 && type_is_plain(type); }

static bool field_fits(const Type *field, const Type *record, uint32_t word) {
    if ((uint64_t)word + field->words > record->words) return false;
    return type_locate(record, word).byte_offset + field->bytes <= record->bytes;
}

static bool is_stream(const IrVerifier *verifier, uint32_t stream, ParamKind kind) {
    const Signature *signature = &verifier->function->signature;
    return stream < signature->stream_count && signature_stream(signature, stream)->kind == kind;
}

static bool is_kernel_stream(const IrVerifier *verifier, uint32_t stream, ParamKind kind) {
    return !verifier->function->is_program && is_stream(verifier, stream, kind) &&
           !signature_is_table(&verifier->function->signature, stream);
}

static bool is_kernel_table(const IrVerifier *verifier, uint32_t stream) {
    return !verifier->function->is_program && is_stream(verifier, stream, PARAM_INPUT) &&
           signature_is_table(&verifier->function->signature, stream);
}

static bool call_fits(const IrVerifier *verifier, const Instr *call) {
    const Module *module = verifier->module;
    if (!module || call->index >= module->functions.count || module->functions.items[call->index]->is_program)
        return false;

    const Signature *callee = &module->functions.items[call->index]->signature;
    if (call->slot_count != callee->stream_count || call->operand_count != callee->argument_words) return false;

    for (uint32_t i = 0; i < call->slot_count; i++) {
        const Param *param = signature_stream(callee, i);
        if (!are_alike(type_of(verifier, call->slots[i]), param->type)) return false;
        for (uint32_t j = 0; param->kind == PARAM_OUTPUT && j < call->slot_count; j++)
            if (j != i && call->slots[j] == call->slots[i]) return false;
    }
    return true;
}

static bool host_fits(const IrVerifier *verifier, const Instr *instr) {
    static const int slot_counts[] = {
#define X(id, text, slots, first) slots,
        HOST_OPS(X)
#undef X
    };

    int slots = slot_counts[instr->host];
    if (!verifier->function->is_program || (slots != VARIADIC && instr->slot_count != (uint32_t)slots)) return false;

    const Type *word = type_word(WORD_INT);
    const Type *types[3] = {word, word, word};
    for (uint32_t i = 0; i < instr->slot_count; i++) {
        if (instr->slots[i] >= verifier->function->streams.count) return false;
        if (i < COUNT_OF(types)) types[i] = type_of(verifier, instr->slots[i]);
    }

    uint32_t operands = instr->operand_count;
    bool alike = are_alike(types[0], types[1]);

    bool scatters =
        instr->host == HOST_SCATTER || instr->host == HOST_SCATTER_ADD || instr->host == HOST_SCATTER_STRIDED;
    for (uint32_t i = 1; scatters && i < instr->slot_count; i++)
        if (instr->slots[i] == instr->slots[0]) return false;

    switch (instr->host) {
    case HOST_DROP:
    case HOST_LENGTH:
    case HOST_RECAST: return operands == 0;
    case HOST_COPY:
    case HOST_APPEND: return operands == 0 && alike;
    case HOST_PUSH: return operands == types[0]->words;
    case HOST_FILL:
    case HOST_SET: return operands == 1 + types[0]->words;
    case HOST_RANGE: return operands == 1 && is_index(types[0]);
    case HOST_SLICE:
    case HOST_STRIDED: return operands == 2 && alike;
    case HOST_PROJECT: return operands == 0 && field_fits(types[0], types[1], instr->word);
    case HOST_GATHER: return operands == 0 && alike && is_index(types[2]);
    case HOST_SCATTER:
    case HOST_SCATTER_ADD: return operands == 0 && is_index(types[1]) && are_alike(types[0], types[2]);
    case HOST_SCATTER_STRIDED: return operands == 3 && alike;
    case HOST_GET: return operands == 1;
    case HOST_CALL: return call_fits(verifier, instr);
    case HOST_ASSERT: return operands == 1 && instr->text;
    }
    return false;
}

static bool micro_fits(MicroOp op, uint32_t operands) {
    return micro_is_variant(op) && operands >= micro_least_operands(op) && operands <= micro_most_operands(op);
}

/* Whether an instruction's own fields are right, for the block that it stands in. */
static bool fits(const IrVerifier *verifier, const Instr *instr, const Block *block) {
    const Function *function = verifier->function;
    Op hinted = instr->hint == HINT_RARE ? OP_SELECT : OP_COPY;
    if (instr->hint && (instr->kind != INSTR_ARITH || instr->op != hinted)) return false;

    switch (instr->kind) {
    case INSTR_ARITH:
    case INSTR_MICRO: return micro_fits(instr_micro_op(instr), instr->operand_count);
    case INSTR_REDUCE: return micro_is_variant((MicroOp){MICRO_REDUCE, instr->op, instr->type, 0});
    case INSTR_LOAD:
    case INSTR_STORE:
    case INSTR_CLEAR: return instr->index < function->arrays.count;
    case INSTR_LEFT:
    case INSTR_READY:
    case INSTR_TAKE: return is_kernel_stream(verifier, instr->index, PARAM_INPUT);
    case INSTR_PEEK:
        return is_kernel_stream(verifier, instr->index, PARAM_INPUT) &&
               instr->word < width_of(verifier, instr->index) && instr->distance <= FARTHEST_PEEK;
    case INSTR_PEEK_AT:
        return is_kernel_stream(verifier, instr->index, PARAM_INPUT) &&
               instr->word < width_of(verifier, instr->index) && instr->distance == 0;
    case INSTR_LENGTH: return is_kernel_table(verifier, instr->index);
    case INSTR_LOOKUP:
        return is_kernel_table(verifier, instr->index) && instr->word < width_of(verifier, instr->index) &&
               (ir_is_constant(function, instr->operands[1], 0) ||
                type_word_stride(function->streams.items[instr->index].type));
    case INSTR_PUT:
        return is_kernel_stream(verifier, instr->index, PARAM_OUTPUT) &&
               instr->operand_count == 1 + width_of(verifier, instr->index);
    case INSTR_FIELD:
        return verifier->home[instr->operands[0]] == block &&
               instr->word < ir_field_count(verifier->module, function, ir_at(function, instr->operands[0]));
    case INSTR_RESULT: return block == &function->body && instr->index < function->signature.result_count;
    case INSTR_PRINT: return instr->text && instr->operand_count > 0 && (instr->printed || instr->operand_count == 1);
    case INSTR_FETCH:
    case INSTR_POKE: return instr->distance >= word_type_bytes(instr->type);
    case INSTR_HOST: return host_fits(verifier, instr);
    case INSTR_IF: return instr->region && instr->region->phis.count == 0;
    case INSTR_LOOP: return instr->region && instr->region->otherwise.count == 0;
    case INSTR_COMM:
    case INSTR_ANY:
    case INSTR_COUNT:
    case INSTR_SCAN: return true;
    case INSTR_CONST:
    case INSTR_ARGUMENT:
    case INSTR_CID:
    case INSTR_MERGE:
    case INSTR_PHI:
    case INSTR_EXIT: return false;
    }
    return false;
}

static bool check_arity(const IrVerifier *verifier, const Instr *instr) {
    static const int operand_counts[] = {
#define X(id, text, operands, effect) operands,
        INSTR_KINDS(X)
#undef X
    };
    int wanted = operand_counts[instr->kind];
    return wanted == VARIADIC || instr->operand_count == (uint32_t)wanted ||
           broken(verifier, instr, "has the wrong number of operands");
}

static bool takes_wide(const Instr *instr, uint32_t k) {
    if (instr->kind == INSTR_ARITH) return op_takes_wide(instr->op, instr->type, k);
    if (instr_has_address(instr)) return k == AT_ARRAY || (k == AT_VALUE && word_type_is_wide(instr->type));
    if (instr->kind == INSTR_MICRO) return instr->micro == MICRO_WRITE && k == 0 && word_type_is_wide(instr->type);
    return instr->is_wide && !(instr->kind == INSTR_COMM && k == 1);
}

/* The operands are known to exist by now. */
static bool check_width(const IrVerifier *verifier, const Instr *instr, uint32_t k) {
    const Function *function = verifier->function;
    if (instr->is_wide == ir_gives_wide(function, instr) &&
        ir_at(function, instr->operands[k])->is_wide == takes_wide(instr, k))
        return true;
    return broken(verifier, instr, "has an operand of the wrong width");
}

static bool define(const IrVerifier *verifier, Value value, const Block *block) {
    if (verifier->visibility[value] != UNSEEN)
        return broken(verifier, ir_at(verifier->function, value), "stands twice");
    verifier->visibility[value] = IN_SCOPE;
    verifier->home[value] = block;
    return true;
}

static bool define_all(const IrVerifier *verifier, const Block *list) {
    for (uint32_t i = 0; i < list->count; i++)
        if (!define(verifier, list->items[i], list)) return false;
    return true;
}

/* Takes the block's values out of scope, with the merges and exits of its regions. */
static void leave(const IrVerifier *verifier, const Block *block) {
    for (uint32_t i = 0; i < block->count; i++) {
        verifier->visibility[block->items[i]] = OUT_OF_SCOPE;
        const Region *region = ir_at(verifier->function, block->items[i])->region;
        if (region) leave(verifier, &region->results);
    }
}

/* Checks operand `k` of a region's phis, merges or exits. */
static bool check_joins(const IrVerifier *verifier, const Block *list, InstrKind kind, uint32_t k) {
    for (uint32_t i = 0; i < list->count; i++) {
        const Instr *join = ir_at(verifier->function, list->items[i]);
        if (join->hint) return broken(verifier, join, "cannot have a hint");
        if (join->kind != kind) return broken(verifier, join, "is in the wrong list of its region");
        if (!check_arity(verifier, join) || !check_use(verifier, join, join->operands[k])) return false;
        if (!check_width(verifier, join, k)) return false;
    }
    return true;
}

static bool check_block(const IrVerifier *verifier, const Block *block);

static bool check_if(const IrVerifier *verifier, const Region *region) {
    const Block *arms[] = {&region->body, &region->otherwise};
    for (uint32_t k = 0; k < COUNT_OF(arms); k++) {
        if (!check_block(verifier, arms[k]) || !check_joins(verifier, &region->results, INSTR_MERGE, k)) return false;
        leave(verifier, arms[k]);
    }
    return define_all(verifier, &region->results);
}

static bool check_loop(const IrVerifier *verifier, const Instr *loop) {
    const Region *region = loop->region;
    Value count = loop->operands[LOOP_COUNT];
    Value again = loop->operands[LOOP_AGAIN];
    if (!count && !again) return broken(verifier, loop, "has neither a count nor a condition");

    bool ok = (!count || check_use(verifier, loop, count)) &&
              check_joins(verifier, &region->phis, INSTR_PHI, PHI_FIRST) && define_all(verifier, &region->phis) &&
              check_block(verifier, &region->body) && (!again || check_use(verifier, loop, again)) &&
              check_joins(verifier, &region->phis, INSTR_PHI, PHI_NEXT) &&
              check_joins(verifier, &region->results, INSTR_EXIT, 0);

    for (uint32_t i = 0; ok && i < region->results.count; i++) {
        const Instr *exit = ir_at(verifier->function, region->results.items[i]);
        if (verifier->home[exit->operands[0]] != &region->phis) ok = broken(verifier, exit, "names no phi of its loop");
    }

    leave(verifier, &region->phis);
    leave(verifier, &region->body);
    return ok && define_all(verifier, &region->results);
}

static bool check_block(const IrVerifier *verifier, const Block *block) {
    for (uint32_t i = 0; i < block->count; i++) {
        const Instr *instr = ir_at(verifier->function, block->items[i]);
        if (!check_arity(verifier, instr)) return false;
        for (uint32_t k = 0; instr->kind != INSTR_LOOP && k < instr->operand_count; k++)
            if (!check_use(verifier, instr, instr->operands[k])) return false;

        if (!fits(verifier, instr, block)) return broken(verifier, instr, "is ill-formed, or cannot stand here");

        if (instr->kind == INSTR_IF && !check_if(verifier, instr->region)) return false;
        if (instr->kind == INSTR_LOOP && !check_loop(verifier, instr)) return false;

        for (uint32_t k = 0; k < instr->operand_count; k++)
            if (!check_width(verifier, instr, k)) return false;

        if (!define(verifier, block->items[i], block)) return false;
    }
    return true;
}

static bool check_tables(const Function *function, Diagnostics *diag) {
    const Signature *signature = &function->signature;
    for (uint32_t i = 0; i < function->arrays.count; i++) {
        const Array *array = &function->arrays.items[i];
        bool overruns = array->start == ARRAY_ARGUMENTS &&
                        (uint64_t)array->first_argument + array->words > signature->argument_words;
        if (array->words == 0 || overruns)
            return diag_error(diag, signature->place, "in %s, array %u is empty or passes the last argument",
                              signature->name, i);
    }

    if (!function->is_program && function->streams.count > signature->stream_count)
        return diag_error(diag, signature->place, "%s is a kernel, and so has no streams but its parameters",
                          signature->name);
    for (uint32_t i = 0; i < function->streams.count; i++)
        if (function->streams.items[i].words == 0)
            return diag_error(diag, signature->place, "in %s, stream %u has records of no words", signature->name, i);
    return true;
}

bool ir_verify(const Module *module, const Function *function, Diagnostics *diag) {
    Arena arena = {0};
    IrVerifier verifier = {module, function, diag, ARENA_ARRAY(&arena, Visibility, function->instrs.count),
                           ARENA_ARRAY(&arena, const Block *, function->instrs.count)};
    bool ok = check_tables(function, diag) && check_block(&verifier, &function->body);
    arena_free(&arena);
    return ok;
}
