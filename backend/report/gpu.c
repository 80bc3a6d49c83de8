/* The report on a GPU: where each kernel runs, and how each of its grids does. It asks no device. */
#include "backend/report/report.h"

static Place loop_place(const GpuPlan *plan, const GridPlan *grid) { return ir_at(plan->kernel, grid->loop)->place; }

Obstacle placement_verdict(const KernelPlacement *placement) {
    const GpuPlan *plan = placement->plan;
    Obstacle found = placement->obstacle;
    for (uint32_t i = 0; i < plan->segments.count && !found.reason; i++)
        if (plan->segments.items[i].grid)
            found = (Obstacle){"its rounds are independent", loop_place(plan, plan->segments.items[i].grid)};

    if (!found.reason) found.reason = "it has no long loop over streams, so one row of threads runs it";
    if (!found.place.line) found.place = plan->kernel->signature.place;
    return found;
}

static void remark_on_streams(Arena *arena, Remarks *remarks, const GpuPlan *plan, const GridPlan *grid) {
    for (uint32_t s = 0; s < plan->kernel->streams.count; s++) {
        Remark remark = {REMARK_GRID_READS, loop_place(plan, grid),
                         .figures = {FIGURE_TEXT("stream", signature_stream(&plan->kernel->signature, s)->name)}};

        if (grid->addressing[s] == ADDRESSING_HELD) {
            remark.kind = REMARK_GRID_SCANS;
        } else if (grid->addressing[s] == ADDRESSING_REPLAYED) {
            remark.kind = REMARK_GRID_COUNTS_AND_SCANS;
        } else if (grid->addressing[s] == ADDRESSING_NONE || !stream_is_read(plan->kernel, s)) {
            continue;
        }
        remark_add(arena, remarks, remark);
    }
}

static void remark_on_grid(Arena *arena, Remarks *remarks, const GpuPlan *plan, const GridPlan *grid) {
    Place place = loop_place(plan, grid);
    uint32_t rounds = grid_tile(grid) / plan->kernel->lanes;
    remark_add(arena, remarks,
               (Remark){REMARK_GRID, place,
                        .figures = {FIGURE("rounds_per_tile", rounds), FIGURE("items_per_thread", grid->items)}});
    remark_on_streams(arena, remarks, plan, grid);

    if (grid->history.depth)
        remark_add(arena, remarks,
                   (Remark){REMARK_GRID_RECOMPUTES, place, .figures = {FIGURE("rounds", grid->history.depth)}});
    if (!grid->alone) remark_add(arena, remarks, (Remark){.kind = REMARK_GRID_IN_STEP, .place = place});
    if (grid->sums) remark_add(arena, remarks, (Remark){.kind = REMARK_GRID_REDUCES, .place = place});
}

static void add_kernel(Arena *arena, Report *report, const KernelPlacement *placement) {
    const GpuPlan *plan = placement->plan;
    bool on_gpu = !placement->obstacle.reason;
    Obstacle why = placement_verdict(placement);

    Remarks verdicts = {0};
    remark_add(arena, &verdicts, (Remark){on_gpu ? REMARK_ON_GPU : REMARK_ON_CPU, why.place, .why = why});
    if (on_gpu && plan_launches(plan) > 1)
        remark_add(arena, &verdicts,
                   (Remark){REMARK_IN_PARTS, why.place, .figures = {FIGURE("launches", plan_launches(plan))},
                            .why = {plan->not_joined, why.place}});
    for (uint32_t k = 0; on_gpu && k < plan->segments.count; k++)
        if (plan->segments.items[k].grid) remark_on_grid(arena, &verdicts, plan, plan->segments.items[k].grid);
    remarks_add_all(arena, &verdicts, plan->remarks);

    report_add_entry(arena, report, plan->kernel, NULL, verdicts, plan->kernel->remarks);
}

Report *report_of_gpu(Arena *arena, const Source *source, const ModulePlacement *placed) {
    uint32_t lanes = placed->module->lanes;
    Report *report = ARENA_NEW(arena, Report);
    *report = (Report){.source = source, .target = "GPU", .lanes = lanes, .gpu = &placed->kernels};

    uint32_t in_source = 0;
    uint32_t on_gpu = 0;
    for (uint32_t i = 0; i < placed->kernels.count; i++) {
        const KernelPlacement *placement = &placed->kernels.items[i];
        add_kernel(arena, report, placement);
        in_source += !placement->is_fused;
        on_gpu += !placement->is_fused && !placement->obstacle.reason;
    }
    report->headline = arena_format(arena, "it runs %u of %u kernel%s, LANES = %u", on_gpu, COUNTED(in_source), lanes);

    for (uint32_t i = 0; i < placed->graphs.count; i++) {
        const StreamGraph *graph = placed->graphs.items[i];
        report_add_entry(arena, report, graph->program, graph, (Remarks){0}, (Remarks){0});
    }
    return report;
}
