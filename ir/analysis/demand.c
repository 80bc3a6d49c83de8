/* Lane demand, backwards from effects and optimistic around loops.
 *
 * A value is seen in the lanes of the `put` or `store` that takes it, and in all lanes if it crosses lanes or steers
 * control. A select passes each arm only the lanes that choose it, and an `and` passes its later operand only the lanes
 * where the earlier one holds. Demands join by keeping the conditions that both have, so a mask comes with those that
 * it implies. A condition that passes a phi is restated for the round before, or dropped.
 */
#include "ir/analysis/demand.h"

enum { IMPLIED_DEPTH = 4 };

static const Demand ALL_LANES = {.seen = true};

typedef struct {
    const Usage *usage;
    const Function *function;
    Masks masks;
    Demand *demands;
    bool *dirty;
    bool unsettled;
} DemandSolver;

static bool has_condition(const Demand *demand, Value value, bool holds) {
    for (uint32_t i = 0; i < demand->count; i++)
        if (demand->conditions[i].value == value && demand->conditions[i].holds == holds) return true;
    return false;
}

bool demand_within(Masks masks, const Demand *demand, Value mask, bool holds) {
    if (has_condition(demand, mask, holds)) return true;
    for (uint32_t i = 0; i < demand->count; i++) {
        Condition condition = demand->conditions[i];
        if (condition.holds && holds && mask_implies(masks, condition.value, mask)) return true;
        if (!condition.holds && !holds && mask_implies(masks, mask, condition.value)) return true;
    }
    return false;
}

Value demand_choice(Masks masks, const Demand *demand, Value value) {
    const Value *operands = ir_at(masks.function, value)->operands;
    if (!demand->seen || demand->count == 0) return NO_VALUE;

    if (match_op(masks.function, value, OP_SELECT)) {
        if (demand_within(masks, demand, operands[0], true)) return operands[1];
        return demand_within(masks, demand, operands[0], false) ? operands[2] : NO_VALUE;
    }

    if (!match_op(masks.function, value, OP_AND)) return NO_VALUE;
    if (!fact_is_mask(masks.facts[operands[0]]) || !fact_is_mask(masks.facts[operands[1]])) return NO_VALUE;
    if (demand_within(masks, demand, operands[0], true)) return operands[1];
    return demand_within(masks, demand, operands[1], true) ? operands[0] : NO_VALUE;
}

/* If the list is full, the oldest condition is dropped. That only adds lanes to the demand, so it is safe. */
static void add_condition(Demand *demand, Value value, bool holds) {
    if (has_condition(demand, value, holds)) return;
    if (demand->count == MOST_CONDITIONS)
        memmove(demand->conditions, demand->conditions + 1, --demand->count * sizeof(Condition));
    demand->conditions[demand->count++] = (Condition){value, holds};
}

static void add_implied(const DemandSolver *solver, Demand *demand, Value value, bool holds, uint32_t depth) {
    const Instr *instr = ir_at(solver->function, value);
    Value negated = mask_negated(solver->masks, value);
    if (instr->kind == INSTR_CONST) return;

    if (depth > 0 && negated) add_implied(solver, demand, negated, !holds, depth - 1);
    if (depth > 0 && holds && instr->kind == INSTR_PHI && mask_only_shrinks(solver->masks, value))
        add_implied(solver, demand, instr->operands[PHI_FIRST], true, depth - 1);
    if (depth > 0 &&
        (match_op(solver->function, value, holds ? OP_AND : OP_OR) || (holds && instr->kind == INSTR_READY))) {
        for (uint32_t k = 0; k < instr->operand_count; k++)
            add_implied(solver, demand, instr->operands[k], holds, depth - 1);
    }

    add_condition(demand, value, holds);
}

static Demand narrowed(const DemandSolver *solver, Demand demand, Value value, bool holds) {
    add_implied(solver, &demand, value, holds, IMPLIED_DEPTH);
    return demand;
}

static void add_demand(DemandSolver *solver, Value value, Demand wanted) {
    Demand *demand = &solver->demands[value];
    if (value == NO_VALUE || instr_is_leaf(ir_at(solver->function, value))) return;

    if (demand->seen) {
        uint8_t kept = 0;
        for (uint32_t i = 0; i < demand->count; i++) {
            Condition condition = demand->conditions[i];
            if (has_condition(&wanted, condition.value, condition.holds)) demand->conditions[kept++] = condition;
        }
        if (kept == demand->count) return;
        demand->count = kept;
    } else {
        *demand = wanted;
    }

    solver->dirty[value] = true;
    solver->unsettled = true;
}

/* The lanes that are ready in a later round are among those that are ready in this one. */
static bool holds_in_earlier_rounds(const DemandSolver *solver, Condition condition, Value loop) {
    return condition.holds && is_kind(solver->function, condition.value, INSTR_READY) &&
           !usage_inside(solver->usage, operand_of(solver->function, condition.value, 0), loop);
}

/* Passes the demand of a phi, an exit or a merge to the value that it takes along edge `k`. */
static void demand_across(DemandSolver *solver, Value value, uint32_t k) {
    const Function *function = solver->function;
    const Demand *demand = &solver->demands[value];
    InstrKind kind = ir_at(function, value)->kind;
    Value region = solver->usage->sites[value].parent;
    Demand passed = ALL_LANES;

    for (uint32_t i = 0; i < demand->count; i++) {
        Condition condition = demand->conditions[i];
        Value other = condition.value;
        if (!usage_inside(solver->usage, other, region) || holds_in_earlier_rounds(solver, condition, region))
            add_condition(&passed, other, condition.holds);

        if (!is_kind(function, other, kind) || solver->usage->sites[other].parent != region) continue;
        if (kind == INSTR_EXIT) other = operand_of(function, other, 0);
        passed = narrowed(solver, passed, operand_of(function, other, k), condition.holds);
    }

    add_demand(solver, operand_of(function, kind == INSTR_EXIT ? operand_of(function, value, 0) : value, k), passed);
}

static void demand_operands(DemandSolver *solver, Value value) {
    const Instr *instr = ir_at(solver->function, value);
    const Value *operands = instr->operands;
    Demand demand = solver->demands[value];
    Value choice = demand_choice(solver->masks, &demand, value);
    if (choice) {
        add_demand(solver, choice, demand);
    } else if (instr->op == OP_SELECT) {
        add_demand(solver, operands[0], demand);
        add_demand(solver, operands[1], narrowed(solver, demand, operands[0], true));
        add_demand(solver, operands[2], narrowed(solver, demand, operands[0], false));
    } else if (instr->op == OP_AND && fact_is_mask(solver->masks.facts[value])) {
        bool swapped = solver->usage->sites[operands[1]].position < solver->usage->sites[operands[0]].position;
        add_demand(solver, operands[swapped], demand);
        add_demand(solver, operands[!swapped], narrowed(solver, demand, operands[swapped], true));
    } else {
        for (uint32_t k = 0; k < instr->operand_count; k++) add_demand(solver, operands[k], demand);
    }
}

/* An address must be in range even in lanes whose result is never seen. If the facts prove that it is, it stays so
 * when a select is replaced by one of its arms. */
static bool address_is_safe(const DemandSolver *solver, const Instr *access) {
    return solver->masks.facts[access->operands[0]].high < solver->function->arrays.items[access->index].words;
}

static void visit(DemandSolver *solver, Value value) {
    const Instr *instr = ir_at(solver->function, value);
    InstrKind kind = instr->kind;
    if (kind == INSTR_ARITH) {
        demand_operands(solver, value);
    } else if (kind == INSTR_PHI || kind == INSTR_EXIT || kind == INSTR_MERGE) {
        demand_across(solver, value, 0);
        demand_across(solver, value, 1);
    } else if (kind == INSTR_LOOKUP || kind == INSTR_PEEK_AT || instr_computes(instr)) {
        for (uint32_t k = 0; k < instr->operand_count; k++)
            add_demand(solver, instr->operands[k], solver->demands[value]);
    } else if (kind == INSTR_LOAD || kind == INSTR_COMM) {
        add_demand(solver, instr->operands[kind == INSTR_COMM], solver->demands[value]);
        if (kind == INSTR_COMM) add_demand(solver, instr->operands[0], ALL_LANES);
    } else if (kind != INSTR_FETCH) {
        for (uint32_t k = 0; k < instr->operand_count && kind != INSTR_FIELD; k++)
            add_demand(solver, instr->operands[k], ALL_LANES);
    }
}

static void demand_for_effect(DemandSolver *solver, Value value) {
    const Instr *instr = ir_at(solver->function, value);
    bool is_store = instr->kind == INSTR_STORE;
    if ((is_store || instr->kind == INSTR_LOAD) && !address_is_safe(solver, instr))
        add_demand(solver, instr->operands[0], ALL_LANES);

    /* A `fetch` may fault, so its active lanes need their addresses whether or not its value is seen. */
    if (instr_effect(instr) != EFFECT_WRITES && instr->kind != INSTR_FETCH) return;
    bool is_masked = instr->kind == INSTR_PUT || instr_has_address(instr);
    Value mask = is_store ? instr->operands[2] : is_masked ? instr->operands[0] : NO_VALUE;
    Demand demand = mask ? narrowed(solver, ALL_LANES, mask, true) : ALL_LANES;
    add_demand(solver, mask, ALL_LANES);
    for (uint32_t k = 0; k < instr->operand_count; k++) add_demand(solver, instr->operands[k], demand);
}

const Demand *demands_of(Arena *arena, const Usage *usage, const Fact *facts) {
    const Function *function = usage->function;
    DemandSolver solver = {
        .usage = usage,
        .function = function,
        .masks = {function, facts},
        .demands = ARENA_ARRAY(arena, Demand, function->instrs.count),
        .dirty = ARENA_ARRAY(arena, bool, function->instrs.count),
    };

    FOR_EACH(value, usage->order) {
        if (usage->sites[value].live) demand_for_effect(&solver, value);
    }

    while (solver.unsettled) {
        solver.unsettled = false;
        for (uint32_t at = usage->order.count; at-- > 0;) {
            Value value = usage->order.items[at];
            if (!solver.dirty[value]) continue;
            solver.dirty[value] = false;
            visit(&solver, value);
        }
    }

    return solver.demands;
}
