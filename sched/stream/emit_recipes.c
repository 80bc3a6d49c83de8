/* Tells the host library about the file's kernels: where their streams go, how they are cut into strips, and how long
 * their outputs can be. host/kernels.host and host/tasks.host say what each operand means.
 *
 * The kernel with number 3 in the file is `kernel_3`. If a program can call it, that is by `recipe_3`.
 *
 * The SVM library learns from the same calls how to run a kernel, so their operands are constants, and stored files
 * count on their names. driver/svm/interfaces.c lists those that it reads.
 */
#include "sched/stream/planner.h"

/* For the estimate, an inner loop is taken to run so many rounds. */
enum { LIKELY_INNER_ROUNDS = 8 };

typedef void (*CalleeWriter)(const StreamTarget *target, const Callee *callee, FILE *out);

/* Those of the source come first in the file. The catalog's others are among the derived ones. */
static void for_each_kernel(const StreamTarget *target, CalleeWriter write, FILE *out) {
    for (uint32_t i = 0; i < target->catalog->given; i++)
        if (!catalog_kernel(target->catalog, i)->is_program) write(target, target->callees.items[i], out);
    for (uint32_t i = 0; i < target->derived.count; i++)
        if (target->derived.items[i]->is_called) write(target, target->derived.items[i], out);
}

static void for_each_recipe(const StreamTarget *target, CalleeWriter write, FILE *out) {
    for (uint32_t i = 0; i < target->callees.count; i++) {
        const Callee *callee = target->callees.items[i];
        bool is_given = i < target->catalog->given;
        if (is_given ? !catalog_kernel(target->catalog, i)->is_program : callee && callee->is_called)
            write(target, callee, out);
    }
}

/* Merges */

static uint32_t merge_code(ResultMerge merge) { return (uint32_t)merge.op * WORD_TYPE_COUNT + merge.type; }

static void write_merge_cases(const StreamTarget *target, const Callee *callee, FILE *out) {
    for (uint32_t i = 0; callee->cutting == CUT_AFRESH && i < callee_source(callee)->result_count; i++) {
        ResultMerge merge = callee->summary->merges[i];
        bool is_new = true;
        for (uint32_t k = 0; k < i; k++) is_new &= merge_code(callee->summary->merges[k]) != merge_code(merge);

        Instr combination = {.kind = INSTR_ARITH, .op = merge.op, .type = op_canonical_type(merge.op, merge.type)};
        if (is_new)
            fprintf(out, "    if (merge == %u) return @%s(a, b);\n", merge_code(merge),
                    micro_name(target->arena, instr_micro_op(&combination)));
    }
}

void emit_merges(const StreamTarget *target, FILE *out) {
    fputs("\n// Makes one result of those of two strips.\nroutine merged(merge, a, b) {\n", out);
    for_each_recipe(target, write_merge_cases, out);
    fputs("    return b;\n}\n", out);
}

/* Kernels */

static void declare_kernel(const StreamTarget *target, const Callee *callee, FILE *out) {
    const Signature *signature = callee_signature(callee);
    (void)target;
    fprintf(out, "var kernel_%u = new_kernel(%u, %u, %u);  // %s\n", callee->number, callee->number,
            signature->argument_words, signature->stream_count, signature->name);
}

static void describe_lengths(const Callee *callee, FILE *out) {
    const KernelReach *reach = callee->schedule.reach;
    FOR_EACH(source, reach->measured) {
        bool is_joined = false;
        FOR_EACH(joined, reach->joined) is_joined |= joined == source;
        fprintf(out, "    measures(kernel_%u, %u, %d);\n", callee->number, source, is_joined);
    }
}

static void describe_kernel(const StreamTarget *target, const Callee *callee, FILE *out) {
    static const char *const carried[] = {[PORT_STREAM] = "STREAM",
                                          [PORT_SHIFTED] = "STREAM",
                                          [PORT_TABLES] = "TABLES",
                                          [PORT_INDICES] = "INDICES",
                                          [PORT_WORDS] = "WORDS"};

    SrfBuffers buffers = callee->schedule.is_mover ? (SrfBuffers){0} : layout_call(target, callee);
    for (uint32_t k = 0; k < buffers.count; k++) {
        KernelPort port = callee_port(callee, k);
        const SrfBuffer *buffer = &buffers.items[k];
        fprintf(out, "    socket(kernel_%u, %u, CARRIES_%s, %u, %d, %u, %u);\n", callee->number, k, carried[port.role],
                port.source, signature_writes(callee_signature(callee), k), buffer->address,
                buffer->copies * buffer->words);
    }

    for (uint32_t i = 0; i < callee->on_chip.count; i++) {
        const Callee *before = i ? callee->on_chip.items[i - 1] : callee, *form = callee->on_chip.items[i];
        fprintf(out, "    add_form(kernel_%u, kernel_%u, %u);\n", before->number, form->number,
                form->schedule.reach->choice.most_words);
    }
    if (callee->indices)
        fprintf(out, "    set_indices(kernel_%u, kernel_%u);\n", callee->number, callee->indices->number);
    if (callee->schedule.reach) describe_lengths(callee, out);
}

/* Recipes */

static void declare_recipe(const StreamTarget *target, const Callee *callee, FILE *out) {
    const Signature *signature = callee_source(callee);
    (void)target;
    fprintf(out, "var recipe_%u = new_recipe(kernel_%u, %u, %u);\n", callee->number, callee->number,
            signature->stream_count, signature->result_count);
}

static void write_bound(const Callee *callee, uint32_t output, FILE *out) {
    const LengthBound *length = callee->summary ? &callee->summary->streams[output].length : NULL;
    if (!length || !length->bounded) {
        fprintf(out, "    set_bound(recipe_%u, %u, -1, 0);\n", callee->number, output);
        return;
    }

    uint32_t lanes = length->exact ? 1 : callee->summary->kernel->lanes;
    fprintf(out, "    set_bound(recipe_%u, %u, %u * %u, %d);\n", callee->number, output, length->extra_rows, lanes,
            length->exact);
    for (const LengthTerm *term = length->terms.items; term < length->terms.items + length->terms.count; term++)
        fprintf(out, "    add_term(recipe_%u, %u, %u, %u * %u, %u * %u);\n", callee->number, output, term->input,
                term->rows_in, lanes, term->rows_out, lanes);
}

static void write_cutting(const Callee *callee, Cutting cutting, uint32_t driver, uint32_t lanes, FILE *out) {
    static const char *const names[] = {
        [CUT_NOT] = "WHOLE", [CUT_AFRESH] = "AFRESH", [CUT_IN_STEPS] = "IN_STEPS", [CUT_PROBING] = "PROBING"};

    const Callee *running = callee->step ? callee->step : callee;
    double cycles = callee_round_cycles(running);
    if (callee->summary && (!callee->summary->rounds || callee->summary->rounds->inner_loops))
        cycles *= LIKELY_INNER_ROUNDS;

    fprintf(out, "    set_cutting(recipe_%u, %s, %u, %d, %.0f, %u);\n", callee->number, names[cutting], driver,
            lanes > 1 || callee->by_record, 1000 * cycles / lanes, callee_start_cycles(running));
}

/* A kernel that says what it took has no driver, and is paced by an input of fixed rate if it has one. */
static uint32_t pacing_stream(const Callee *callee) {
    const Signature *signature = callee_source(callee);
    if (callee->cutting == CUT_NOT) return 0;
    if (callee->cutting != CUT_PROBING) return callee->summary->driver;

    uint32_t best = 0;
    for (uint32_t s = signature->stream_count; s-- > 0;) {
        if (signature_writes(signature, s) || !callee->rates[s].per_round) continue;
        if (callee->rates[s].is_fixed || !callee->rates[best].is_fixed) best = s;
    }
    return best;
}

static void describe_recipe(const StreamTarget *target, const Callee *callee, FILE *out) {
    const Signature *signature = callee_source(callee);
    const KernelSummary *summary = callee->summary;
    (void)target;
    for (uint32_t s = 0; s < signature->stream_count; s++)
        if (signature_writes(signature, s)) write_bound(callee, s, out);
    write_cutting(callee, callee->cutting, pacing_stream(callee), callee->by_record ? summary->kernel->lanes : 1, out);
    if (callee->cutting == CUT_NOT) return;

    for (uint32_t s = 0; s < signature->stream_count; s++) {
        StripRate rate = callee->rates[s];
        fprintf(out, "    set_rate(recipe_%u, %u, %u, %u, %d, %d, %u);\n", callee->number, s, rate.per_round,
                rate.besides, rate.is_fixed, rate.is_padded, rate.history_row);
    }

    for (uint32_t i = 0; callee->cutting == CUT_AFRESH && i < signature->result_count; i++)
        fprintf(out, "    recipe_%u.merges[%u] = %u;\n", callee->number, i, merge_code(summary->merges[i]));
    if (callee->step)
        fprintf(out, "    set_step(recipe_%u, kernel_%u, %u, %u, %d);\n", callee->number, callee->step->number,
                callee->state_records, signature->argument_words + STEP_FUEL, callee->ends_any_round);
}

void emit_recipes(const StreamTarget *target, FILE *out) {
    static const char *const jobs[] = {[JOB_JOIN] = "JOINS",   [JOB_FILL] = "FILLS",   [JOB_PICK] = "PICKS",
                                       [JOB_SPLIT] = "SPLITS", [JOB_GROUP] = "GROUPS", [JOB_FIELD] = "TAKES_FIELD"};
    const Callee *range = target->range && target->range->is_called ? target->range : NULL;

    for_each_kernel(target, declare_kernel, out);
    for_each_recipe(target, declare_recipe, out);
    if (range) declare_recipe(target, range, out);

    fputs("\nroutine describe_kernels() {\n", out);
    for_each_kernel(target, describe_kernel, out);
    for_each_recipe(target, describe_recipe, out);
    if (range) {
        write_cutting(range, CUT_AFRESH, 0, target->machine->lanes, out);
        fprintf(out, "    set_rate(recipe_%u, 0, 1, 0, 1, 0, 0);\n", range->number);
    }

    for (const Mover *mover = target->movers.items; mover < target->movers.items + target->movers.count; mover++)
        if (mover->callee)
            fprintf(out, "    mover(%s, kernel_%u, %u, %u, %u);\n", jobs[mover->job], mover->callee->number,
                    mover->width, mover->first, mover->words);
    fputs("}\n", out);
}
