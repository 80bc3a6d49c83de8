/* The GPU report's own keys: where each kernel runs, and its grids. */
#include "backend/report/json/json.h"

static const char *const addressing_names[] = {[ADDRESSING_FIXED] = "fixed",
                                               [ADDRESSING_LOOPED] = "fixed",
                                               [ADDRESSING_HELD] = "scan",
                                               [ADDRESSING_REPLAYED] = "count, scan"};

static Place loop_place(const GpuPlan *plan, const GridPlan *grid) { return ir_at(plan->kernel, grid->loop)->place; }

static const char *stream_name(const GpuPlan *plan, uint32_t stream) {
    return signature_stream(&plan->kernel->signature, stream)->name;
}

static json_t *grid_json(const GpuPlan *plan, const GridPlan *grid) {
    json_t *outputs = json_object();
    for (uint32_t s = 0; s < plan->kernel->streams.count; s++)
        if (grid->addressing[s] != ADDRESSING_NONE && !stream_is_read(plan->kernel, s))
            json_object_set_new(outputs, stream_name(plan, s), json_string(addressing_names[grid->addressing[s]]));

    return json_pack("{s:i, s:i, s:i, s:b, s:b, s:o}", "line", loop_place(plan, grid).line, "rounds_per_tile",
                     grid_tile(grid) / plan->kernel->lanes, "items_per_thread", grid->items, "lanes_interact",
                     !grid->alone, "reduces", grid->sums, "outputs", outputs);
}

json_t *gpu_placements_json(const KernelPlacements *placements, bool fused) {
    json_t *kernels = json_array();
    for (uint32_t i = 0; i < placements->count; i++) {
        const KernelPlacement *placement = &placements->items[i];
        if (placement->is_fused != fused) continue;

        const GpuPlan *plan = placement->plan;
        bool on_gpu = !placement->obstacle.reason;
        json_t *grids = json_array();
        for (uint32_t k = 0; on_gpu && k < plan->segments.count; k++)
            if (plan->segments.items[k].grid)
                json_array_append_new(grids, grid_json(plan, plan->segments.items[k].grid));

        Obstacle why = placement_verdict(placement);
        json_array_append_new(kernels,
                              json_pack("{s:s, s:s, s:s, s:i, s:i, s:o}", "name", plan->kernel->signature.name, "where",
                                        on_gpu ? "gpu" : "cpu", "reason", why.reason, "line", why.place.line,
                                        "launches", on_gpu ? plan_launches(plan) : 0, "grids", grids));
    }
    return kernels;
}
