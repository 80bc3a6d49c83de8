/* Sorts a kernel into the classes of summary.h.
 *
 * Cuts at whole rounds are judged on the form with a main loop: a part that ends at one runs that loop alone. Cuts
 * elsewhere are judged on the compact form, which still has the masks of a short last row.
 */
#include "ir/analysis/survey.h"

enum { NO_INPUT = UINT32_MAX };

/* Regular and stateless kernels */

/* The input whose end makes an `if` skip, or NO_INPUT. */
static uint32_t guarding_input(KernelSurvey *survey, Value branch, const Rounds *rounds) {
    const Function *kernel = survey->function;
    if (!is_kind(kernel, branch, INSTR_IF) || ir_at(kernel, branch)->region->otherwise.count > 0) return NO_INPUT;

    Block conjuncts = mask_conjuncts(&survey->scratch, survey->masks, operand_of(kernel, branch, 0));
    FOR_EACH(conjunct, conjuncts) {
        Value left = mask_not_empty(survey->masks, conjunct);
        if (left && rounds->needs[ir_at(kernel, left)->index]) return ir_at(kernel, left)->index;
    }
    return NO_INPUT;
}

static bool holds_or_is(const KernelSurvey *survey, Value value, InstrKind kind) {
    return is_kind(survey->function, value, kind) ||
           (ir_at(survey->function, value)->region && usage_holds(&survey->usage, value, kind));
}

static bool reads(const KernelSurvey *survey, Value value) {
    return holds_or_is(survey, value, INSTR_TAKE) || holds_or_is(survey, value, INSTR_PEEK) ||
           holds_or_is(survey, value, INSTR_PEEK_AT);
}

/* Before the loop, nothing but its count may depend on the inputs. */
static Obstacle obstacle_before(const KernelSurvey *survey, const Rounds *rounds) {
    for (uint32_t at = 0; survey->usage.order.items[at] != rounds->loop; at++) {
        Value value = survey->usage.order.items[at];
        const Instr *instr = ir_at(survey->function, value);
        if (reads(survey, value)) return survey_obstacle(survey, value, "it reads a stream before its loop");

        bool counts =
            instr->kind == INSTR_LEFT && rounds->needs[instr->index] && survey->usage.sites[value].user_count == 1;
        if ((instr->kind == INSTR_LEFT || instr->kind == INSTR_READY) && !counts)
            return survey_obstacle(survey, value, "it asks whether a stream is empty before its loop");
    }
    return (Obstacle){0};
}

/* After the loop, only its tail may read. The tail's guard names the driver. */
static Obstacle find_tail(KernelSurvey *survey, KernelSummary *summary, Value *tail) {
    const Rounds *rounds = summary->rounds;

    FOR_EACH(value, survey->function->body) {
        bool is_after = survey->usage.sites[value].position > survey->usage.sites[rounds->loop].position;
        if (!is_after || !reads(survey, value)) continue;

        summary->driver = guarding_input(survey, value, rounds);
        if (*tail || summary->driver == NO_INPUT)
            return survey_obstacle(survey, value, "it reads a stream after its loop");
        *tail = value;
    }
    return *tail ? (Obstacle){0} : survey_obstacle(survey, rounds->loop, "its loop does not end with an input");
}

static Obstacle obstacle_to_regular(KernelSurvey *survey, KernelSummary *summary, Value *tail) {
    const Rounds *rounds = summary->rounds;
    if (operand_of(survey->function, rounds->loop, LOOP_AGAIN)) return rounds->dependence;

    Obstacle obstacle = survey_input_obstacle(survey, rounds);
    if (!obstacle.reason) obstacle = obstacle_before(survey, rounds);
    return obstacle.reason ? obstacle : find_tail(survey, summary, tail);
}

static Obstacle obstacle_to_stateless(KernelSurvey *survey, KernelSummary *summary, Value tail) {
    const Rounds *rounds = summary->rounds;
    if (rounds->dependence.reason) return rounds->dependence;

    FOR_EACH(value, survey->function->body) {
        if (value == rounds->loop || value == tail || !holds_or_is(survey, value, INSTR_PUT)) continue;

        bool is_before = survey->usage.sites[value].position < survey->usage.sites[rounds->loop].position;
        return survey_obstacle(survey, value, "it writes a stream %s its loop", is_before ? "before" : "after");
    }

    ResultMerge *merges = ARENA_ARRAY(survey->arena, ResultMerge, survey->function->signature.result_count);
    summary->merges = merges;
    return survey_merges(survey, rounds->loop, tail, merges);
}

static void judge_rows(KernelSurvey *survey, KernelSummary *summary, StreamSummary *streams) {
    Value loop = survey_main_loop(survey);
    const Rounds *rounds = loop && !survey->usage.sites[loop].parent ? survey_rounds(survey, loop) : NULL;
    summary->rounds = rounds && rounds->needs && !rounds->limit ? rounds : NULL;

    const StreamWindow *windows = windows_of(survey->arena, &survey->usage, survey->masks.facts);
    for (uint32_t s = 0; s < survey->function->streams.count; s++) {
        bool is_table = signature_is_table(&survey->function->signature, s);
        streams[s].rate = summary->rounds ? rounds->streams[s] : (Rate){.kind = is_table ? RATE_NONE : RATE_UNBOUNDED};
        streams[s].window = windows[s];
    }

    Value tail = NO_VALUE;
    summary->not_regular = summary->rounds
                               ? obstacle_to_regular(survey, summary, &tail)
                               : survey_obstacle(survey, loop, "it is not one loop over whole rows of its inputs");
    summary->not_stateless =
        summary->not_regular.reason ? summary->not_regular : obstacle_to_stateless(survey, summary, tail);
}

/* Kernels that work record by record */

static Obstacle obstacle_in_windows(const KernelSurvey *survey, const KernelSummary *summary) {
    Place loop = ir_at(summary->optimized, summary->rounds->loop)->place;

    for (uint32_t s = 0; s < survey->function->streams.count; s++)
        if (!window_is_empty(&summary->streams[s].window))
            return (Obstacle){arena_format(survey->arena, "`peek` looks %s in `%s`",
                                           reach_is_zero(summary->streams[s].window.behind) ? "ahead" : "back",
                                           survey->function->streams.items[s].name),
                              loop};
    return (Obstacle){0};
}

static Obstacle obstacle_in_streams(const KernelSurvey *survey, const KernelSummary *summary) {
    if (summary->rounds->lanes_interact.reason) return summary->rounds->lanes_interact;

    for (uint32_t s = 0; s < survey->function->streams.count; s++)
        if (summary->streams[s].rate.kind == RATE_UNBOUNDED || summary->streams[s].rate.rows > 1)
            return survey_obstacle(survey, NO_VALUE, "a round uses `%s` more than once",
                                   survey->function->streams.items[s].name);
    return (Obstacle){0};
}

/* What one instruction shows of the lanes. `has_record` is the mask of those that got a record, once it is known. */
static Obstacle obstacle_at(KernelSurvey *survey, Value value, uint32_t driver, Value has_record) {
    const Function *kernel = survey->function;
    const Instr *instr = ir_at(kernel, value);
    bool is_outermost = !survey->usage.sites[value].loop;

    for (uint32_t k = 0; k < instr->operand_count; k++)
        if (is_kind(kernel, instr->operands[k], INSTR_CID)) return survey_obstacle(survey, value, "it uses `cid()`");

    if (instr->kind == INSTR_LEFT && !(instr->index == driver && usage_only_tested_for_zero(&survey->usage, value)))
        return survey_obstacle(survey, value, "it depends on how full a row is");
    if (instr->kind == INSTR_PUT && !(has_record && mask_implies(survey->masks, instr->operands[0], has_record)))
        return survey_obstacle(survey, value, "lanes that got no record write too");
    if (instr->kind == INSTR_RESULT && !is_kind(kernel, instr->operands[0], INSTR_REDUCE))
        return survey_obstacle(survey, value, "a result is that of one lane");
    if (instr->kind == INSTR_EXIT && survey_live(survey, value) && is_outermost &&
        !(has_record && survey_keeps_outside(survey, instr->operands[0], has_record)))
        return survey_obstacle(survey, instr->operands[0], "lanes that got no record count too");

    return instr->kind == INSTR_LOOP && is_outermost ? survey_interaction(survey, value) : (Obstacle){0};
}

static Obstacle obstacle_to_shifting(KernelSurvey *survey, const KernelSummary *summary) {
    FOR_EACH(value, survey->usage.order) {
        if (instr_has_address(ir_at(survey->function, value)))
            return survey_obstacle(survey, value, "it works in its caller's memory");
    }

    Obstacle obstacle = obstacle_in_streams(survey, summary);
    if (obstacle.reason || survey->function->lanes == 1) return obstacle;

    Value has_record = NO_VALUE;
    FOR_EACH(value, survey->usage.order) {
        const Instr *instr = ir_at(survey->function, value);
        if (!has_record && instr->kind == INSTR_READY && instr->index == summary->driver &&
            ir_is_constant(survey->function, instr->operands[0], 1))
            has_record = value;

        obstacle = obstacle_at(survey, value, summary->driver, has_record);
        if (obstacle.reason) break;
    }
    return obstacle;
}

static void judge_records(KernelSurvey *survey, KernelSummary *summary) {
    summary->not_by_record = summary->not_stateless;
    if (summary->not_stateless.reason) return;

    Obstacle in_windows = obstacle_in_windows(survey, summary);
    Obstacle to_shifting = obstacle_to_shifting(survey, summary);
    summary->is_shift_invariant = !to_shifting.reason;
    summary->not_by_record = in_windows.reason ? in_windows : to_shifting;
}

/* Maps */

static Obstacle obstacle_in_signature(const KernelSurvey *survey) {
    const Signature *signature = &survey->function->signature;
    uint32_t inputs = 0;
    for (uint32_t s = 0; s < signature->stream_count; s++)
        inputs += !signature_writes(signature, s) && !signature_is_table(signature, s);

    if (signature->result_count) return survey_obstacle(survey, NO_VALUE, "it has a result");
    return inputs > 1 ? survey_obstacle(survey, NO_VALUE, "it has more than one input") : (Obstacle){0};
}

/* Walks back from the end of the loop's body, and so meets each value after all that need it. */
static Obstacle find_invariants(KernelSurvey *survey, KernelSummary *summary) {
    const Usage *usage = &survey->usage;
    Value loop = summary->rounds->loop;
    bool *is_needed = ARENA_ARRAY(&survey->scratch, bool, survey->function->instrs.count);

    for (uint32_t position = usage->sites[loop].end; position > 0; position--) {
        Value value = usage->order.items[position - 1];
        const Instr *instr = ir_at(survey->function, value);
        bool is_inside = usage_inside(usage, value, loop);
        if (is_inside ? !survey_live(survey, value) : !is_needed[value]) continue;

        if (instr->kind == INSTR_LOOP) return survey_obstacle(survey, value, "it has an inner loop");
        bool follows_from_call = instr_computes(instr) || instr->kind == INSTR_LOAD || instr_reads_table(instr);
        if (instr->kind == INSTR_PHI || (!is_inside && !follows_from_call))
            return survey_obstacle(survey, value, "what it writes depends on more than the record");

        for (uint32_t k = 0; k < instr->operand_count; k++) is_needed[instr->operands[k]] = true;
        summary->round_size += !is_inside;
    }

    FOR_EACH(value, usage->order) {
        if (is_needed[value] && !usage_inside(usage, value, loop)) LIST_PUSH(survey->arena, summary->invariants, value);
    }
    return (Obstacle){0};
}

static Obstacle obstacle_to_map(KernelSurvey *survey, KernelSummary *summary) {
    Obstacle obstacle = obstacle_in_signature(survey);
    if (!obstacle.reason) obstacle = summary->not_by_record;
    if (obstacle.reason) return obstacle;

    FOR_EACH(value, survey->usage.order) {
        InstrKind kind = ir_at(survey->function, value)->kind;
        if (survey_live(survey, value) && (kind == INSTR_STORE || kind == INSTR_CLEAR))
            return survey_obstacle(survey, value, "it changes an array");
    }
    return find_invariants(survey, summary);
}

static void measure_round(const KernelSurvey *survey, KernelSummary *summary) {
    Block contents = usage_contents(&survey->usage, summary->rounds->loop);
    FOR_EACH(value, contents) {
        const Instr *instr = ir_at(survey->function, value);
        summary->round_size++;
        summary->round_accesses += instr->kind == INSTR_TAKE || instr->kind == INSTR_PUT || instr_peeks(instr);
    }
}

static const RowLoop *find_row_loop(Arena *arena, const Function *simplified, uint32_t driver) {
    KernelSurvey survey;
    survey_start(&survey, arena, simplified);
    const RowLoop *row_loop = survey_row_loop(&survey, driver);
    survey_end(&survey);
    return row_loop;
}

static Obstacle obstacle_to_resuming(const Function *kernel) {
    Arena scratch = {0};
    Usage usage = usage_of(&scratch, kernel);
    Obstacle obstacle = {0};

    FOR_EACH(value, usage.order) {
        if (is_kind(kernel, value, INSTR_LEFT) && !usage_only_tested_for_zero(&usage, value))
            obstacle = (Obstacle){"it counts the records that an input has left", ir_at(kernel, value)->place};
    }
    arena_free(&scratch);
    return obstacle;
}

const KernelSummary *summary_of(Arena *arena, const Function *kernel, const Function *simplified,
                                const Function *optimized, const Function *compact) {
    KernelSummary *summary = ARENA_NEW(arena, KernelSummary);
    StreamSummary *streams = ARENA_ARRAY(arena, StreamSummary, kernel->streams.count);
    *summary = (KernelSummary){.kernel = kernel, .optimized = optimized, .streams = streams};

    KernelSurvey with_main_loop;
    KernelSurvey with_masks;
    survey_start(&with_main_loop, arena, optimized);
    survey_start(&with_masks, arena, compact);

    judge_rows(&with_main_loop, summary, streams);
    if (summary->rounds) measure_round(&with_main_loop, summary);
    if (!summary->not_regular.reason) summary->row_loop = find_row_loop(arena, simplified, summary->driver);
    judge_records(&with_masks, summary);
    summary->not_a_map = obstacle_to_map(&with_main_loop, summary);
    summary->not_resumable = obstacle_to_resuming(kernel);

    const LengthBound *lengths = survey_lengths(&with_masks);
    for (uint32_t s = 0; s < kernel->streams.count; s++) streams[s].length = lengths[s];

    survey_end(&with_masks);
    survey_end(&with_main_loop);
    return summary;
}
