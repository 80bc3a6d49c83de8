/* Puts an entry's remarks in the order in which they are shown, and leaves out those that would say nothing new. */
#include <stdlib.h>

#include "backend/report/report.h"

typedef struct {
    const Remark *remark;
    uint32_t index;         /* in the order in which they were made */
    uint32_t first_on_line; /* the least index of those on the same source line */
} RankedRemark;

static int compare(uintptr_t a, uintptr_t b) { return (a > b) - (a < b); }

static int by_line(const void *left, const void *right) {
    const RankedRemark *a = left;
    const RankedRemark *b = right;
    int order = compare((uintptr_t)a->remark->place.source, (uintptr_t)b->remark->place.source);
    if (!order) order = compare(a->remark->place.line, b->remark->place.line);
    return order ? order : compare(a->index, b->index);
}

static int by_first_on_line(const void *left, const void *right) {
    const RankedRemark *a = left;
    const RankedRemark *b = right;
    int order = compare(a->first_on_line, b->first_on_line);
    return order ? order : compare(a->index, b->index);
}

static bool same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

static bool same_remark(const Remark *a, const Remark *b) {
    for (uint32_t i = 0; i < MOST_FIGURES; i++)
        if (a->figures[i].number != b->figures[i].number || !same_text(a->figures[i].text, b->figures[i].text))
            return false;
    return a->kind == b->kind && same_text(a->why.reason, b->why.reason);
}

/* The passes see each copy of a loop, and some run twice. A loop that one try could not split may be split by the next,
 * or be unrolled and so be gone. */
static bool is_superseded(const RankedRemark *ranked, const RankedRemark *line, const RankedRemark *line_end) {
    const Remark *remark = ranked->remark;

    for (const RankedRemark *other = line; other < line_end; other++) {
        RemarkKind kind = other->remark->kind;
        if (other->remark->place.column != remark->place.column) continue;
        if (other < ranked && same_remark(other->remark, remark)) return true;

        bool settles = kind == REMARK_LOOP_SPLIT || kind == REMARK_LOOP_UNROLLED;
        if (remark->kind == REMARK_LOOP_NOT_SPLIT && (settles || (other < ranked && kind == remark->kind))) return true;
    }
    return false;
}

static Remarks in_shown_order(Arena *arena, Remarks made) {
    RankedRemark *ranked = ARENA_ARRAY(arena, RankedRemark, made.count);
    for (uint32_t i = 0; i < made.count; i++) ranked[i] = (RankedRemark){.remark = &made.items[i], .index = i};
    qsort(ranked, made.count, sizeof *ranked, by_line);

    RankedRemark *kept = ARENA_ARRAY(arena, RankedRemark, made.count);
    uint32_t count = 0;
    for (uint32_t first = 0, end = 0; first < made.count; first = end) {
        while (end < made.count && same_line(ranked[end].remark->place, ranked[first].remark->place)) end++;

        for (uint32_t i = first; i < end; i++)
            if (!is_superseded(&ranked[i], &ranked[first], &ranked[end]))
                kept[count++] = (RankedRemark){ranked[i].remark, ranked[i].index, ranked[first].index};
    }
    qsort(kept, count, sizeof *kept, by_first_on_line);

    Remarks shown = {0};
    for (uint32_t i = 0; i < count; i++) LIST_PUSH(arena, shown, *kept[i].remark);
    return shown;
}

void report_add_entry(Arena *arena, Report *report, const Function *function, const StreamGraph *graph,
                      Remarks verdicts, Remarks others) {
    ReportEntry entry = {.function = function, .diagram = graph ? diagram_of_program(arena, graph) : NULL};

    Remarks made = {0};
    remarks_add_all(arena, &made, verdicts);
    if (graph) diagram_add_remarks(arena, entry.diagram, &made);
    remarks_add_all(arena, &made, others);

    /* No target passes on a program's own remarks, but these are about the C that it came from. */
    for (uint32_t i = 0; i < function->remarks.count && function->is_program; i++)
        if (function->remarks.items[i].kind == REMARK_C_LOOP_ON_HOST)
            LIST_PUSH(arena, made, function->remarks.items[i]);

    for (Remark *remark = made.items; remark < made.items + made.count; remark++) {
        remark->entry = function->signature.name;
        if (!remark->place.line) remark->place = function->signature.place;
    }

    entry.remarks = in_shown_order(arena, made);
    LIST_PUSH(arena, report->entries, entry);
}
