/* Plans a main loop from what ir/analysis/rounds.h knows of it.
 *
 * Independent rounds can go to different threads. To run side by side as one wide row they must also agree on every
 * branch, and leave each output in an order that can be restored by a fixed shuffle.
 */
#include "backend/llvm/cpu/parallelism.h"

#include "ir/analysis/cold.h"

enum {
    GUESSED_ROUNDS = 64, /* of an inner loop whose count is not known */
    GREATEST_WORK = 1 << 24,
    WORD_WORK = 4,          /* of moving a word of a record */
    LARGEST_SUMS = 1 << 16, /* words of an array that each thread would have to add up */
    LARGEST_STEP = 1 << 20, /* words of an output whose worst case is still worth reserving */
    MOST_HELD_PUTS = 16,
    SMALL_BODY = 60, /* operations */
    LARGE_BODY = 400,
    LONG_LATENCY = 3, /* of floats, and of what crosses lanes or touches memory */
    GATHERED_LANES = 8,
    LARGEST_IN_REGISTERS = 64, /* words of an array */
};

typedef struct {
    Arena *arena;
    const Function *kernel;
    LoopPlan *plan;
    uint32_t size, longest_record; /* `longest_record` counts the used words of records that are taken apart */
    uint32_t *fields;              /* by value: those of a `take` */
    const bool *is_cold;           /* by value: it seldom runs, so it does not count */
    uint32_t *finishes;            /* by value: the cycles from the start of a round until it is known */
    uint32_t longest_chain;
    bool changed;
    Obstacle branching;
} LoopSurvey;

static void note_inside(void *context, Value value) {
    LoopSurvey *survey = context;
    const Instr *instr = ir_at(survey->kernel, value);
    survey->plan->inside[value] = true;
    survey->plan->takes_turns |= instr->kind == INSTR_POKE && instr->word == POKE_IN_TURN;
}

uint32_t plan_latency(const Instr *instr) {
    return instr->kind != INSTR_ARITH || word_type_is_floating(instr->type) ? LONG_LATENCY : 1;
}

static void measure(void *context, Value value) {
    LoopSurvey *survey = context;
    const Instr *instr = ir_at(survey->kernel, value);
    const SlpTree *tree = &survey->plan->slp.trees[value];
    survey->size += !survey->is_cold[value];

    if (instr->kind == INSTR_ARITH && !survey->is_cold[value]) {
        uint32_t start = 0;
        for (uint32_t k = 0; k < instr->operand_count; k++) start = MAX(start, survey->finishes[instr->operands[k]]);
        survey->finishes[value] = start + plan_latency(instr);
        survey->longest_chain = MAX(survey->longest_chain, survey->finishes[value]);
    }

    if (instr->kind == INSTR_FIELD) {
        uint32_t fields = ++survey->fields[instr->operands[0]];
        survey->longest_record = MAX(survey->longest_record, fields);
    } else if (instr->kind == INSTR_PUT && !tree->count) {
        survey->size += instr->operand_count - 1;
        survey->longest_record = MAX(survey->longest_record, instr->operand_count - 1);
    } else if (instr->kind == INSTR_PUT && ir_is_constant(survey->kernel, instr->operands[0], 1)) {
        survey->size += (instr->operand_count - 1) * (tree->count + 1);
    }
}

static uint64_t work_of(const LoopSurvey *survey, const Block *block) {
    const Function *kernel = survey->kernel;
    uint64_t work = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        const Instr *instr = ir_at(kernel, block->items[i]);
        Word rounds = instr->kind == INSTR_LOOP ? GUESSED_ROUNDS : 1;
        if (instr->kind == INSTR_LOOP) ir_constant(kernel, instr->operands[LOOP_COUNT], &rounds);

        if (instr->region)
            work += rounds * (work_of(survey, &instr->region->body) + work_of(survey, &instr->region->otherwise));
        else if (instr->kind == INSTR_TAKE || instr->kind == INSTR_PUT)
            work += (uint64_t)WORD_WORK * kernel->streams.items[instr->index].words;
        else if (instr_has_address(instr))
            work += WORD_WORK;
        else
            work += instr->kind != INSTR_FIELD && !survey->is_cold[block->items[i]];
        work = MIN(work, GREATEST_WORK);
    }
    return work;
}

static const char *stream_name(const Function *kernel, uint32_t stream) {
    return signature_stream(&kernel->signature, stream)->name;
}

static bool is_input(const Function *kernel, uint32_t stream) {
    return signature_stream(&kernel->signature, stream)->kind == PARAM_INPUT;
}

static Obstacle plan_streams(LoopSurvey *survey, Place place) {
    const Function *kernel = survey->kernel;
    const Rounds *rounds = survey->plan->rounds;
    Obstacle obstacle = {0};
    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        const Rate *rate = &rounds->streams[s];

        if (!is_input(kernel, s)) {
            uint64_t words = (uint64_t)rate->rows * MAX_LANES * kernel->streams.items[s].words;
            survey->plan->unchecked[s] =
                rate->kind == RATE_FIXED || (rate->kind == RATE_AT_MOST && words && words <= LARGEST_STEP);
        } else if (rate->kind == RATE_FIXED && !rate->asked && rounds->needs[s] == rate->rows * kernel->lanes) {
            survey->plan->unchecked[s] = true;
        } else if (rate->kind != RATE_NONE || rate->asked || rate->peeked || rate->peeked_far) {
            obstacle = (Obstacle){
                arena_format(survey->arena, "`%s` is not read at a fixed rate", stream_name(kernel, s)), place};
        }
    }
    return obstacle;
}

static Obstacle first_of(Obstacle a, Obstacle b) { return a.reason ? a : b; }

static Obstacle sums_obstacle(const LoopSurvey *survey) {
    const Rounds *rounds = survey->plan->rounds;
    for (uint32_t a = 0; a < survey->kernel->arrays.count; a++) {
        uint64_t words = (uint64_t)survey->kernel->arrays.items[a].words * survey->kernel->lanes;
        if (rounds->arrays[a] == SHARING_SUMMED && words > LARGEST_SUMS) return rounds->dependence;
    }
    return rounds->dependence_beyond_sums;
}

typedef struct {
    const Function *kernel;
    uint32_t stream;
    Place place;
} PutSearch;

static void find_put(void *context, Value value) {
    PutSearch *search = context;
    const Instr *instr = ir_at(search->kernel, value);
    if (instr->kind == INSTR_PUT && instr->index == search->stream) search->place = instr->place;
}

static Obstacle order_obstacle(const LoopSurvey *survey, const Region *region) {
    const Function *kernel = survey->kernel;
    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        const Rate *rate = &survey->plan->rounds->streams[s];
        if (is_input(kernel, s) || rate->kind == RATE_NONE) continue;
        bool once = rate->kind != RATE_UNBOUNDED && rate->rows == 1 && rate->accesses == 1;
        if (once || (!rate->nested && rate->accesses <= MOST_HELD_PUTS)) continue;

        PutSearch search = {kernel, s, NOWHERE};
        ir_walk(kernel, &region->body, find_put, &search);

        const char *how = rate->nested ? "in an inner loop or branch" : "many times a round";
        return (Obstacle){arena_format(survey->arena, "`%s` is written %s", stream_name(kernel, s), how), search.place};
    }
    return (Obstacle){0};
}

static void spread_variation(void *context, Value value) {
    LoopSurvey *survey = context;
    const LoopPlan *plan = survey->plan;
    const Instr *instr = ir_at(survey->kernel, value);
    bool varies = instr->kind == INSTR_TAKE || instr_peeks(instr) ||
                  (instr->kind == INSTR_LOAD && plan->rounds->arrays[instr->index] == SHARING_PRIVATE);
    for (uint32_t i = 0; i < instr->operand_count; i++) varies |= plan->varies[instr->operands[i]];

    if (!varies || plan->varies[value] || (instr->kind == INSTR_ANY && plan->any_spans_rows)) return;
    plan->varies[value] = survey->changed = true;

    if (instr->region && !survey->branching.reason)
        survey->branching = (Obstacle){"each row decides this for itself", instr->place};
}

static Obstacle branch_obstacle(LoopSurvey *survey, const Region *region) {
    LoopPlan *plan = survey->plan;
    plan->any_spans_rows = !plan->rounds->lanes_interact.reason;
    plan->varies = ARENA_ARRAY(survey->arena, bool, survey->kernel->instrs.count);

    for (uint32_t i = 0; i < region->phis.count; i++) plan->varies[region->phis.items[i]] = true;
    do {
        survey->changed = false;
        ir_walk(survey->kernel, &region->body, spread_variation, survey);
    } while (survey->changed);

    return survey->branching.reason ? first_of(plan->rounds->lanes_interact, survey->branching) : survey->branching;
}

/* More vectors hide more latency, until they no longer fit the registers and only take longer to compile. A body
 * that is mostly one chain, such as a filter's sum, keeps few values in them. */
static uint32_t vectors_for(const LoopSurvey *survey, uint32_t vector_lanes) {
    uint32_t live_fields = vector_lanes > 8 ? 12 : 6; /* AVX-512 has twice the registers */
    bool is_one_chain = survey->size <= LARGE_BODY && 4 * survey->longest_chain > 3 * survey->size;
    if (is_one_chain) return 4;

    uint32_t vectors = survey->size <= SMALL_BODY ? 4 : survey->size <= LARGE_BODY ? 2 : 1;
    while (vectors > 1 && vectors * survey->longest_record > live_fields && !survey->plan->rounds->inner_loops)
        vectors /= 2;

    return vectors;
}

/* Such a loop spends its time in moving words between lanes, which costs more in the longest vectors. */
static bool is_bound_by_gathers(const LoopSurvey *survey) {
    uint32_t gathers = 0;
    FOR_EACH(value, survey->plan->slp.body) {
        const Instr *instr = ir_at(survey->kernel, value);
        bool is_large =
            instr->kind == INSTR_LOAD && survey->kernel->arrays.items[instr->index].words > LARGEST_IN_REGISTERS;
        gathers += (is_large || instr->kind == INSTR_LOOKUP) && survey->plan->varies &&
                   survey->plan->varies[instr->operands[0]];
    }
    return gathers >= GATHERED_LANES && 4 * gathers > survey->size;
}

/* Integers have short latencies, and the rounds that fill no step run one row at a time. */
static uint32_t narrow_vectors_for(const LoopSurvey *survey) { return survey->size <= SMALL_BODY ? 2 : 1; }

static bool has_trees(const LoopPlan *plan) {
    FOR_EACH(value, plan->slp.body) {
        if (plan->slp.trees[value].count) return true;
    }
    return false;
}

bool plan_loop(Arena *arena, const Function *kernel, Value loop, uint32_t vector_lanes, LoopPlan *plan) {
    const Instr *instr = ir_at(kernel, loop);
    if (instr->kind != INSTR_LOOP || instr->region->role != ROLE_MAIN || !instr->operands[LOOP_COUNT]) return false;

    const Rounds *rounds = rounds_of(arena, kernel, loop);
    if (!rounds->needs) return false;

    *plan = (LoopPlan){.rounds = rounds,
                       .unchecked = ARENA_ARRAY(arena, bool, kernel->streams.count),
                       .inside = ARENA_ARRAY(arena, bool, kernel->instrs.count)};
    LoopSurvey survey = {arena,
                         kernel,
                         plan,
                         .fields = ARENA_ARRAY(arena, uint32_t, kernel->instrs.count),
                         .finishes = ARENA_ARRAY(arena, uint32_t, kernel->instrs.count),
                         .is_cold = cold_values_of(arena, kernel)};

    const Region *region = instr->region;
    ir_walk(kernel, &region->phis, note_inside, &survey);
    ir_walk(kernel, &region->body, note_inside, &survey);

    Obstacle in_order = plan_streams(&survey, instr->place);
    plan->slp = slp_plan_of(arena, kernel, rounds, plan->unchecked, plan->inside);
    ir_walk(kernel, &region->phis, measure, &survey);
    ir_walk(kernel, &plan->slp.body, measure, &survey);

    plan->not_threaded = first_of(sums_obstacle(&survey), in_order);
    plan->not_widened = first_of(first_of(rounds->dependence, in_order), order_obstacle(&survey, region));
    if (!plan->not_widened.reason) plan->not_widened = branch_obstacle(&survey, region);

    if (!plan->not_widened.reason && !has_trees(plan)) plan->narrow = narrow_plan_of(arena, kernel, loop, plan->varies);
    plan->vector_lanes = plan->narrow.forms ? vector_lanes * 32 / plan->narrow.bits : vector_lanes;

    if (is_bound_by_gathers(&survey)) plan->vector_lanes = MIN(plan->vector_lanes, GATHERED_LANES);
    uint32_t vectors = plan->narrow.forms ? narrow_vectors_for(&survey) : vectors_for(&survey, vector_lanes);
    plan->rows = plan->not_widened.reason ? 1 : MAX(vectors * plan->vector_lanes / kernel->lanes, 1);
    if (plan->rows == 1) {
        plan->varies = NULL;
        plan->not_widened =
            first_of(plan->not_widened, (Obstacle){"a row is enough to fill the registers", instr->place});
    }

    plan->work = MAX(work_of(&survey, &region->body), 1) * MAX(plan->rows * kernel->lanes / plan->vector_lanes, 1);
    return true;
}
