/* Cuts a kernel into steps and grids, shapes each grid's tiles, and lays out the frame. */
#include "backend/llvm/gpu/mapping.h"

enum {
    MOST_SERIAL_ROUNDS = 4096, /* of a dependent loop that still counts as a kernel's setting up or finishing */
    MOST_PRIVATE_WORDS = 4096, /* the driver reserves this for every thread that the device can hold */
    MOST_SCANS = 256,          /* each takes some shared memory */
    HELD_WORDS = 32,           /* that a thread keeps in registers, over all of its items */
    TILE_OPERATIONS = 320,
    MOST_ITEMS = 8,
    MOST_SCANNED_ITEMS = 16, /* a scan costs the same for any tile */
    /* While one block waits for its scan, others must keep the memory busy. These leave 64 and 40 registers. */
    SCANNING_BLOCKS = 4,
    LEAN_SCANNING_BLOCKS = 6,
    GROUP = GPU_GROUP, /* words in the widest access */
    /* Of the 48 KiB of shared memory that a block may have. Rows of two warps take 1 KiB more in each grid. */
    MOST_JOINED_BYTES = 24 << 10,
    MOST_JOINED_GRIDS = 16,
    LONG_ALIGNMENT = 8,
};

typedef struct {
    Arena *arena;
    GpuPlan *plan;
    const Function *kernel;
    const GridPlan **grids; /* by value */
    uint32_t *segment_of;   /* by value: 1 + the segment's index, or 0 for a leaf */
    uint32_t *imported_by;  /* by value, likewise */
    uint32_t segment;       /* that is being walked */
} GpuPlanner;

typedef struct {
    const Function *kernel;
    uint32_t operations, words, written; /* the last counts only the words of outputs */
    bool touches_streams, uses_records, has_loop;
} RoundSurvey;

static void survey_instr(void *context, Value value) {
    RoundSurvey *survey = context;
    const Instr *instr = ir_at(survey->kernel, value);
    survey->operations += instr->kind != INSTR_FIELD;
    survey->uses_records |= instr->kind == INSTR_FIELD;
    if (instr->kind != INSTR_TAKE && instr->kind != INSTR_PUT) return;

    survey->touches_streams = true;
    uint32_t words = survey->kernel->streams.items[instr->index].words;
    survey->words = MIN(survey->words + words, HELD_WORDS);
    if (instr->kind == INSTR_PUT) survey->written = MIN(survey->written + words, HELD_WORDS);
}

static RoundSurvey survey_loop(const Function *kernel, Value loop) {
    RoundSurvey survey = {.kernel = kernel};
    ir_walk(kernel, &ir_at(kernel, loop)->region->body, survey_instr, &survey);
    return survey;
}

static size_t reserve(GpuPlan *plan, size_t bytes) {
    size_t at = plan->shape.frame_bytes;
    plan->shape.frame_bytes += (bytes + LONG_ALIGNMENT - 1) / LONG_ALIGNMENT * LONG_ALIGNMENT;
    return at;
}

static GridAddressing addressing_of(const Rate *rate) {
    if (rate->kind == RATE_NONE) return ADDRESSING_NONE;
    if (rate->kind == RATE_FIXED) return ADDRESSING_FIXED;
    if (rate_is_exact(rate) && !rate->peeked && !rate->peeked_far) return ADDRESSING_LOOPED;
    return rate->accesses == 1 && !rate->nested ? ADDRESSING_HELD : ADDRESSING_REPLAYED;
}

static uint64_t private_words(const Function *kernel, const Rounds *rounds) {
    uint64_t words = 0;
    for (uint32_t a = 0; a < kernel->arrays.count; a++)
        if (rounds->arrays[a] == SHARING_PRIVATE) words += kernel->arrays.items[a].words;
    return words;
}

static Obstacle grid_obstacle(const GpuPlanner *planner, const Rounds *rounds, const History *history) {
    const Function *kernel = planner->kernel;
    Place place = ir_at(kernel, rounds->loop)->place;

    if (rounds->dependence_beyond_phis.reason) return rounds->dependence_beyond_phis;
    if (!ir_at(kernel, rounds->loop)->region->whole_rows && survey_loop(kernel, rounds->loop).uses_records)
        return (Obstacle){"the loop may read past the end of an input", place};
    if (history->recurrence) return rounds_carried_obstacle(planner->arena, kernel, rounds->loop, history->recurrence);

    if (private_words(kernel, rounds) > MOST_PRIVATE_WORDS)
        return (Obstacle){arena_format(planner->arena, "a round has arrays of more than %d words", MOST_PRIVATE_WORDS),
                          place};

    uint32_t scans = 0;
    for (uint32_t s = 0; s < kernel->streams.count; s++) scans += is_scanned(addressing_of(&rounds->streams[s]));
    if (scans <= MOST_SCANS) return (Obstacle){0};
    return (Obstacle){arena_format(planner->arena, "a round has more than %d conditional outputs", MOST_SCANS), place};
}

/* Several items let a thread have several loads on their way, which a light loop needs to keep the memory busy. */
static void shape_tile(const Function *kernel, GridPlan *grid) {
    RoundSurvey survey = survey_loop(kernel, grid->loop);
    survey.operations += grid->history.remats.count;

    uint32_t words = survey.words + ir_at(kernel, grid->loop)->region->phis.count / GROUP;
    bool rows_span_warps = !grid->alone && kernel->lanes > GPU_WARP;
    bool is_light = !grid->rounds->inner_loops && !grid->replays && !private_words(kernel, grid->rounds);
    grid->items = !is_light || rows_span_warps ? 1 : grid->scans ? MOST_SCANNED_ITEMS : MOST_ITEMS;

    while (grid->items > 1 && (grid->items * words > HELD_WORDS || grid->items * survey.operations > TILE_OPERATIONS))
        grid->items /= 2;

    bool is_lean = grid->alone && grid->items * survey.written <= HELD_WORDS / 2;
    if (grid->scans && grid->items > 1) grid->blocks = is_lean ? LEAN_SCANNING_BLOCKS : SCANNING_BLOCKS;

    bool peeks = grid->history.depth > 0;
    for (uint32_t s = 0; s < kernel->streams.count; s++)
        peeks |= grid->rounds->streams[s].peeked || grid->rounds->streams[s].peeked_far;
    grid->group = grid->alone && !grid->scans && !peeks ? MIN(MIN(grid->items, kernel->lanes), (uint32_t)GROUP) : 1;
}

/* The records that a tile takes of the input that it reads fastest. */
static uint64_t records_of_tile(const Function *kernel, const GridPlan *grid) {
    uint64_t rows = 1;
    for (uint32_t s = 0; s < kernel->streams.count; s++)
        if (stream_is_read(kernel, s)) rows = MAX(rows, grid->rounds->streams[s].rows);
    return rows * grid_tile(grid);
}

static const GridPlan *plan_grid(GpuPlanner *planner, const Rounds *rounds, const History *history) {
    const Function *kernel = planner->kernel;
    GpuShape *shape = &planner->plan->shape;
    GridPlan *grid = ARENA_NEW(planner->arena, GridPlan);
    *grid = (GridPlan){.loop = rounds->loop, .number = shape->loops++, .rounds = rounds, .first_scan = shape->scans};
    grid->history = *history;

    grid->addressing = ARENA_ARRAY(planner->arena, GridAddressing, kernel->streams.count);
    for (uint32_t s = 0; s < kernel->streams.count; s++) {
        grid->addressing[s] = addressing_of(&rounds->streams[s]);
        grid->scans += is_scanned(grid->addressing[s]);
        grid->replays |= grid->addressing[s] == ADDRESSING_REPLAYED;
    }

    for (uint32_t a = 0; a < kernel->arrays.count; a++) grid->sums |= rounds->arrays[a] == SHARING_SUMMED;
    grid->hands_on = grid->scans || grid->sums;
    for (uint32_t i = 0; i < ir_at(kernel, grid->loop)->region->phis.count; i++) {
        grid->sums |= rounds->carries[i].kind == CARRY_REDUCTION;
        grid->hands_on |= rounds->carries[i].kind != CARRY_INDUCTION;
    }

    grid->alone = kernel->lanes == 1 || (!rounds->lanes_interact.reason && !grid->replays);
    shape_tile(kernel, grid);

    grid->count_at = reserve(planner->plan, sizeof(uint64_t));
    grid->ticket_at = reserve(planner->plan, 2 * sizeof(Word));
    grid->positions_at = reserve(planner->plan, kernel->streams.count * sizeof(uint64_t));
    grid->totals_at = reserve(planner->plan, kernel->streams.count * sizeof(uint64_t));

    shape->scans += grid->scans;
    if (!grid->number && !grid->scans && !grid->sums) shape->spread = records_of_tile(kernel, grid);
    shape->tile = MIN(shape->tile, grid_tile(grid));
    return grid;
}

static bool is_short(const GpuPlanner *planner, Value loop) {
    Value count = ir_at(planner->kernel, loop)->operands[LOOP_COUNT];
    return count && planner->plan->facts[count].high <= MOST_SERIAL_ROUNDS;
}

/* Finds the grids, and the first loop over streams that cannot be one. `outer` is a loop around the block, if any. */
static void choose_grids(GpuPlanner *planner, const Block *block, Value outer) {
    const Function *kernel = planner->kernel;
    for (uint32_t i = 0; i < block->count; i++) {
        Value value = block->items[i];
        const Instr *instr = ir_at(kernel, value);
        if (instr->kind == INSTR_IF) {
            choose_grids(planner, &instr->region->body, outer);
            choose_grids(planner, &instr->region->otherwise, outer);
        }

        if (instr->kind != INSTR_LOOP || instr->region->role == ROLE_TAIL) continue;
        if (!survey_loop(kernel, value).touches_streams) continue;

        const Rounds *rounds = rounds_of(planner->arena, kernel, outer ? outer : value);
        History history = history_of(planner->arena, kernel, rounds);
        Obstacle obstacle = grid_obstacle(planner, rounds, &history);
        if (!outer && !obstacle.reason)
            planner->grids[value] = plan_grid(planner, rounds, &history);
        else if (is_short(planner, value))
            choose_grids(planner, &instr->region->body, outer ? outer : value);
        else if (!planner->plan->obstacle.reason)
            planner->plan->obstacle = obstacle;
    }
}

static bool holds_grid(const GpuPlanner *planner, const Block *block) {
    for (uint32_t i = 0; i < block->count; i++) {
        const Instr *instr = ir_at(planner->kernel, block->items[i]);
        if (planner->grids[block->items[i]]) return true;
        if (instr->kind == INSTR_IF &&
            (holds_grid(planner, &instr->region->body) || holds_grid(planner, &instr->region->otherwise)))
            return true;
    }
    return false;
}

static void add_to_segment(GpuPlanner *planner, uint32_t segment, Value value) {
    LIST_PUSH(planner->arena, planner->plan->segments.items[segment - 1].instrs, value);
    planner->segment_of[value] = segment;
}

static uint32_t add_segment(GpuPlanner *planner, GpuSegment segment) {
    LIST_PUSH(planner->arena, planner->plan->segments, segment);
    return planner->plan->segments.count;
}

static const SegmentGuard *guard_of(GpuPlanner *planner, Value condition, bool holds, const SegmentGuard *outer) {
    SegmentGuard guard = {condition, holds, outer};
    return ARENA_COPY(planner->arena, SegmentGuard, &guard, 1);
}

static void cut(GpuPlanner *planner, const Block *block, const SegmentGuard *guard) {
    uint32_t open = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        Value value = block->items[i];
        const Instr *instr = ir_at(planner->kernel, value);
        if (planner->grids[value]) {
            add_to_segment(planner, add_segment(planner, (GpuSegment){guard, .grid = planner->grids[value]}), value);
            open = 0;
        } else if (holds_grid(planner, &(Block){&value, 1, 1})) {
            Value condition = instr->operands[0];
            cut(planner, &instr->region->body, guard_of(planner, condition, true, guard));
            cut(planner, &instr->region->otherwise, guard_of(planner, condition, false, guard));
            add_segment(planner, (GpuSegment){guard, instr->region->results, .merged = condition});
            open = 0;
        } else if (instr->kind == INSTR_FIELD) {
            add_to_segment(planner, planner->segment_of[instr->operands[0]], value);
        } else {
            if (!open) open = add_segment(planner, (GpuSegment){.guard = guard});
            add_to_segment(planner, open, value);
        }
    }
}

static size_t reserve_home(GpuPlan *plan, Value value) {
    return reserve(plan, plan->kernel->lanes * (ir_at(plan->kernel, value)->is_wide ? sizeof(Bits) : sizeof(Word)));
}

static void give_home(GpuPlanner *planner, Value value) {
    GpuPlan *plan = planner->plan;
    if (!planner->segment_of[value] || plan->homes[value]) return;
    plan->homes[value] = reserve_home(plan, value);
    LIST_PUSH(planner->arena, plan->segments.items[planner->segment_of[value] - 1].exports, value);
}

static void import(GpuPlanner *planner, Value value) {
    if (!value || planner->segment_of[value] == planner->segment || planner->imported_by[value] == planner->segment)
        return;
    if (ir_at(planner->kernel, value)->kind == INSTR_CONST) return;
    planner->imported_by[value] = planner->segment;
    LIST_PUSH(planner->arena, planner->plan->segments.items[planner->segment - 1].imports, value);
    give_home(planner, value);
}

static void claim(void *context, Value value) {
    GpuPlanner *planner = context;
    planner->segment_of[value] = planner->segment;
}

static void note_needs(void *context, Value value) {
    GpuPlanner *planner = context;
    const Instr *instr = ir_at(planner->kernel, value);
    for (uint32_t k = 0; k < instr->operand_count; k++) import(planner, instr->operands[k]);

    if ((instr->kind != INSTR_STORE && instr->kind != INSTR_CLEAR) || planner->plan->arrays[instr->index]) return;
    size_t words = (size_t)planner->kernel->arrays.items[instr->index].words * planner->kernel->lanes;
    planner->plan->arrays[instr->index] = reserve(planner->plan, words * sizeof(Word));
}

static void connect_segments(GpuPlanner *planner) {
    GpuPlan *plan = planner->plan;
    for (planner->segment = 1; planner->segment <= plan->segments.count; planner->segment++) {
        const GpuSegment *segment = &plan->segments.items[planner->segment - 1];

        ir_walk(planner->kernel, &segment->instrs, claim, planner);
        ir_walk(planner->kernel, &segment->instrs, note_needs, planner);
        import(planner, segment->merged);
        for (const SegmentGuard *guard = segment->guard; guard; guard = guard->outer)
            give_home(planner, guard->condition);
        if (!segment->grid) continue;

        const Block *phis = &ir_at(planner->kernel, segment->grid->loop)->region->phis;
        for (uint32_t i = 0; i < phis->count; i++) plan->homes[phis->items[i]] = reserve_home(plan, phis->items[i]);
    }
}

static void note_loop(void *context, Value value) {
    RoundSurvey *survey = context;
    survey->has_loop |= ir_at(survey->kernel, value)->kind == INSTR_LOOP;
}

/* Every block of a joined kernel runs the first step, and then waits for the others if the grid hands anything on. So
 * there is a block for each tile only if both are next to free. */
static bool may_spread_joined(const GpuPlan *plan) {
    RoundSurvey survey = {.kernel = plan->kernel};
    for (uint32_t a = 0; a < plan->kernel->arrays.count; a++)
        if (plan->arrays[a] || plan->kernel->arrays.items[a].start == ARRAY_ARGUMENTS) return false;

    for (uint32_t i = 0; i < plan->segments.count; i++) {
        const GpuSegment *segment = &plan->segments.items[i];
        if (segment->grid) return !survey.has_loop && !segment->grid->hands_on;
        ir_walk(plan->kernel, &segment->instrs, note_loop, &survey);
    }
    return false;
}

static void choose_form(GpuPlan *plan) {
    const GpuShape *shape = &plan->shape;
    uint64_t shared_bytes = shape->frame_bytes + shape->scans * SCAN_WORDS * sizeof(Word);
    bool hands_on = false;
    for (uint32_t i = 0; i < plan->segments.count; i++) {
        const GridPlan *grid = plan->segments.items[i].grid;
        if (grid && grid->sums) shared_bytes += shape->frame_bytes;
        hands_on |= grid && grid->hands_on;
    }

    if (shared_bytes > MOST_JOINED_BYTES) plan->not_joined = "its arrays and variables do not fit shared memory";
    if (shape->loops > MOST_JOINED_GRIDS) plan->not_joined = "it has too many grids";
    if (gpu_joined_parameters(shape) > GPU_MOST_PARAMETERS)
        plan->not_joined = "its arguments are too long for a launch's parameters; a table has no such limit";
    plan->form = plan->not_joined ? GPU_IN_PARTS : hands_on ? GPU_JOINED_SHARING : GPU_JOINED;

    plan->joined_shape = *shape;
    plan->joined_shape.frame_bytes *= MAX(shape->loops, 1);
    if (!may_spread_joined(plan)) plan->joined_shape.spread = 0;
}

/* A fused kernel's name has `+` between those of its members. PTX allows `$`, which no name of the source has. */
static const char *symbol_of(Arena *arena, const char *name) {
    char *symbol = arena_format(arena, "%s", name);
    for (char *plus = strchr(symbol, '+'); plus; plus = strchr(plus, '+')) *plus = '$';
    return symbol;
}

static GpuPlan *plan_optimized(Arena *arena, const Function *kernel) {
    const Signature *signature = &kernel->signature;
    GpuPlan *plan = ARENA_NEW(arena, GpuPlan);
    *plan = (GpuPlan){.kernel = kernel,
                      .symbol = symbol_of(arena, signature->name),
                      .facts = facts_of(arena, kernel),
                      .homes = ARENA_ARRAY(arena, size_t, kernel->instrs.count),
                      .arrays = ARENA_ARRAY(arena, size_t, kernel->arrays.count),
                      .shape = {.lanes = kernel->lanes,
                                .streams = signature->stream_count,
                                .arguments = signature->argument_words,
                                .results = signature->result_count,
                                .tile = MOST_SCANNED_ITEMS * GPU_BLOCK}};

    reserve(plan, gpu_own_at(&plan->shape));
    GpuPlanner planner = {.arena = arena,
                          .plan = plan,
                          .kernel = kernel,
                          .grids = ARENA_ARRAY(arena, const GridPlan *, kernel->instrs.count),
                          .segment_of = ARENA_ARRAY(arena, uint32_t, kernel->instrs.count),
                          .imported_by = ARENA_ARRAY(arena, uint32_t, kernel->instrs.count)};

    choose_grids(&planner, &kernel->body, NO_VALUE);
    cut(&planner, &kernel->body, NULL);
    connect_segments(&planner);
    choose_form(plan);
    return plan;
}

const GpuPlan *gpu_plan(Arena *arena, const KernelSummary *summary) {
    const GpuPlan *plain = plan_optimized(arena, passes_form_for_vectors(arena, summary->kernel, NULL));
    const Function *versioned = plain->obstacle.reason ? NULL : passes_version_tails(arena, plain->kernel);
    const GpuPlan *fuller = versioned ? plan_optimized(arena, versioned) : plain;
    return fuller->obstacle.reason ? plain : fuller;
}
