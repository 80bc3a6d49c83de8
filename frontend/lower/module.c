/* Lowers the entries that are asked for, each by repeated attempts until all its guesses hold. */
#include <assert.h>

#include "frontend/c/c.h"
#include "frontend/lower/lower.h"
#include "ir/analysis/lane_shares.h"

/* An array that moves to memory can make another's index vary, and so on. Real code needs two or three attempts. */
enum { MOST_SPECULATIVE_ATTEMPTS = 12 };

typedef enum { OUTCOME_DONE, OUTCOME_RETRY, OUTCOME_REFUSED } AttemptOutcome;

static void lower_entry_body(Lowerer *lowerer, const Routine *routine) {
    const Param *params = routine->entry.signature.params.items;
    cells_add(lowerer, 1, constant(lowerer, 1)); /* MASK_CELL */

    for (uint32_t i = 0; i < routine->params.count; i++) {
        const Variable *variable = routine->params.items[i];
        switch (params[i].kind) {
        case PARAM_VALUE: declare_argument(lowerer, variable, params[i].index); break;
        case PARAM_RESULT: declare_words(lowerer, variable, NULL); break;
        case PARAM_INPUT:
        case PARAM_OUTPUT: binding_of(lowerer, variable)->stream = params[i].index; break;
        }
    }

    const Value *returned = lower_body(lowerer, routine, NULL);
    if (routine->result) build_instr(&lowerer->builder, (Instr){.kind = INSTR_RESULT, OPERANDS(returned[0])});

    for (uint32_t i = 0; i < routine->params.count; i++) {
        if (params[i].kind != PARAM_RESULT) continue;
        set_place(lowerer, routine->params.items[i]->place);
        Lvalue result = variable_ref(lowerer, routine->params.items[i]);
        const Value *words = split_wide(lowerer, result.type, ref_read(lowerer, result));
        for (uint32_t j = 0; j < result.type->words; j++)
            build_instr(&lowerer->builder,
                        (Instr){.kind = INSTR_RESULT, .index = params[i].index + j, OPERANDS(words[j])});
    }

    check_budget(lowerer);
}

static AttemptOutcome run_attempt(Lowerer *lowerer, const Routine *routine) {
    if (setjmp(lowerer->refusal)) return OUTCOME_REFUSED;
    lower_entry_body(lowerer, routine);
    return lowerer->must_retry ? OUTCOME_RETRY : OUTCOME_DONE;
}

/* Only the sites and the level of speculation are kept from earlier attempts. With no arena, the function is thrown
 * away. */
static AttemptOutcome attempt(Lowerer *lowerer, const Routine *routine, Arena *arena) {
    *lowerer = (Lowerer){.lowering = lowerer->lowering,
                         .sites = lowerer->sites,
                         .speculation = lowerer->speculation,
                         .is_program = routine->kind == ROUTINE_PROGRAM,
                         .is_final = arena != NULL,
                         .has_comm = routine->has_comm};

    lowerer->lowering->attempts++;
    build_start(&lowerer->builder, arena ? arena : &lowerer->scratch, &routine->entry.signature, lowerer->is_program,
                lowerer->is_program ? 1 : routine->lanes);

    AttemptOutcome outcome = run_attempt(lowerer, routine);
    arena_free(&lowerer->scratch);
    return outcome;
}

/* Reports each result that would be lane 0's share of the answer, and gives false if there is one. */
static bool check_results(const Lowerer *lowerer, Diagnostics *diag) {
    const Function *function = lowerer->builder.function;
    LaneShares shares = results_of_one_lane(lowerer->builder.arena, function, lowerer->looped_takes);

    const Param *reported = NULL;
    for (uint32_t i = 0; i < shares.results.count; i++) {
        const Instr *result = ir_at(function, shares.results.items[i]);
        const Param *param = function->signature.params.items;
        while (param->kind != PARAM_RESULT || result->index - param->index >= param->type->words) param++;
        if (param == reported) continue;
        reported = param;

        diag_error(diag, result->place,
                   "the result '%s' depends on what a stream loop leaves in each lane, so the caller would get only "
                   "lane 0's share; join the lanes with reduce_add, reduce_min, reduce_max, any or count, write "
                   "comm(%s, 0) for lane 0's own value, or give the kernel lanes(1) to take the records one by one",
                   param->name, param->name);
    }

    if (reported && shares.lone_join)
        diag_note(diag, ir_at(function, shares.lone_join)->place,
                  "only lane 0 is active here, so this joins nothing; move it out of the test of cid()");
    return !reported;
}

/* Gives null after an error. A fault in the results leaves `are_results_whole` false, and the function usable. */
static Function *lower_entry(ModuleLowering *lowering, Arena *arena, const Routine *routine, bool compact,
                             bool *are_results_whole, Diagnostics *diag) {
    SpeculationSites sites = {0};
    Lowerer lowerer = {.lowering = lowering, .sites = &sites};
    lowerer.speculation = compact || routine->kind == ROUTINE_PROGRAM ? SPECULATE_REGISTERS : SPECULATE_ALL;

    AttemptOutcome outcome = OUTCOME_RETRY;
    for (uint32_t attempts = 1; outcome == OUTCOME_RETRY; attempts++) {
        if (attempts > MOST_SPECULATIVE_ATTEMPTS) lowerer.speculation = SPECULATE_NOTHING;
        outcome = attempt(&lowerer, routine, NULL);
        if (outcome == OUTCOME_REFUSED && lowerer.speculation == SPECULATE_ALL) {
            lowerer.speculation = SPECULATE_REGISTERS;
            outcome = OUTCOME_RETRY;
        }
    }

    /* Attempts are built in scratch memory, so the one that worked is repeated in the caller's arena. */
    if (outcome == OUTCOME_DONE) outcome = attempt(&lowerer, routine, arena);
    arena_free(&sites.arena);
    assert(outcome != OUTCOME_RETRY);

    if (outcome == OUTCOME_REFUSED) {
        diag_error(diag, routine->place, "after inlining and unrolling, '%s' passes the limit of %u %s", routine->name,
                   lowerer.refused_limit, lowerer.refused_for);
        diag_note(diag, lowerer.builder.place, "the limit is reached here");
        return NULL;
    }

    lowering->operations += lowerer.builder.function->instrs.count;
    if (!compact) *are_results_whole &= check_results(&lowerer, diag);
    return lowerer.builder.function;
}

static const Routine *find_entry(const Checked *checked, const char *name, Diagnostics *diag) {
    NearName near = {.wanted = name};
    for (uint32_t i = 0; i < checked->entries.count; i++) {
        if (strcmp(checked->entries.items[i]->name, name) == 0) return checked->entries.items[i];
        near_name_offer(&near, checked->entries.items[i]->name);
    }

    diag_error(diag, (Place){.source = checked->sources.items[0]}, "there is no kernel or program '%s'%s", name,
               near_name_hint(&diag->arena, near));
    return NULL;
}

/* By entry: whether `root` calls it, directly or not. A callee always comes before its caller. */
static bool *called_by(Arena *arena, const Checked *checked, const Routine *root) {
    bool *called = ARENA_ARRAY(arena, bool, checked->entries.count);
    for (uint32_t i = root->index + 1; i--;) {
        IndexList launches = checked->entries.items[i]->launches;
        for (uint32_t j = 0; j < launches.count && (called[i] || i == root->index); j++)
            called[launches.items[j]] = true;
    }
    return called;
}

Module *frontend_lower(Arena *arena, const Checked *checked, const char *entry, bool compact, Diagnostics *diag) {
    return frontend_lower_with_customs(arena, checked, entry, compact, (TextList){0}, diag);
}

Module *frontend_lower_with_customs(Arena *arena, const Checked *checked, const char *entry, bool compact,
                                    TextList customs, Diagnostics *diag) {
    const Routine *root = entry ? find_entry(checked, entry, diag) : NULL;
    if (entry && !root) return NULL;

    Arena tables = {0};
    ModuleLowering lowering = {.checked = checked,
                               .bindings = ARENA_ARRAY(&tables, VariableBinding, checked->variable_count),
                               .function_index = ARENA_ARRAY(&tables, uint32_t, checked->entries.count),
                               .customs = customs};
    const bool *called = root ? called_by(&tables, checked, root) : NULL;

    Module *module = ARENA_NEW(arena, Module);
    module->lanes = checked->lanes;
    bool are_results_whole = true;
    for (uint32_t i = 0; i < checked->entries.count && module; i++) {
        const Routine *routine = checked->entries.items[i];
        if (root && routine != root && !(called[i] && routine->kind == ROUTINE_KERNEL)) continue;

        lowering.function_index[i] = module->functions.count;
        Function *function = lower_entry(&lowering, arena, routine, compact, &are_results_whole, diag);
        if (function && checked->from_c) c_add_remarks(arena, checked->from_c, function);
        if (function)
            LIST_PUSH(arena, module->functions, function);
        else
            module = NULL;
    }

    arena_free(&tables);
    return are_results_whole ? module : NULL;
}

static const char *obstacle_to_custom(const Routine *function) {
    uint64_t words = 0;
    for (uint32_t i = 0; i < function->params.count; i++) {
        const Variable *param = function->params.items[i];
        if (param->stream || param->is_reference) return "it has a stream, a table or a reference among its parameters";
        words += param->type->words;
    }

    if (words < 1 || words > MAX_OPERANDS) return "it does not take one, two or three words";
    if (!function->result || function->result->words != 1) return "it does not give one word";
    if (function->has_print) return "it prints";
    return function->kernel_only ? "it depends on its lane, or on others" : NULL;
}

Function *frontend_lower_function(Arena *arena, const Checked *checked, const char *name, Obstacle *obstacle) {
    uint32_t at = 0;
    while (at < checked->functions.count && strcmp(checked->functions.items[at]->name, name) != 0) at++;
    if (at == checked->functions.count) return NULL;

    Routine routine = *checked->functions.items[at];
    *obstacle = (Obstacle){obstacle_to_custom(&routine), routine.place};
    if (obstacle->reason) return NULL;

    Signature *signature = &routine.entry.signature;
    *signature = (Signature){.name = routine.name, .place = routine.place};
    for (uint32_t i = 0; i < routine.params.count; i++)
        signature_add(arena, signature, routine.params.items[i]->name, PARAM_VALUE, routine.params.items[i]->type);
    signature_add(arena, signature, "return", PARAM_RESULT, type_word(WORD_UINT));
    routine.lanes = 1;

    Arena tables = {0};
    Diagnostics unshown = {0};
    bool is_whole = true;
    ModuleLowering lowering = {checked, .bindings = ARENA_ARRAY(&tables, VariableBinding, checked->variable_count)};
    Function *function = lower_entry(&lowering, arena, &routine, false, &is_whole, &unshown);
    if (!function) obstacle->reason = "it is too long";

    diag_free(&unshown);
    arena_free(&tables);
    return function;
}
