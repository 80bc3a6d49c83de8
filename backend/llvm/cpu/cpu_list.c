/* Reads the list of --cpu, such as `x86-64,haswell,znver4` or `portable`.
 *
 * An object chooses among them by the running CPU's level alone, so a list has at most one CPU of each level. Where
 * there would be two, a name counts before `native`, and that before a member of `portable`. So `portable,znver3` tunes
 * the AVX2 code for Zen 3, and `haswell,native` can be built on any machine.
 */
#include "backend/llvm/cpu/cpu.h"

enum { CPU_LEVELS = CPU_X86_64_ICE_LAKE + 1 };

/* How a CPU came to be in the list, from the weakest claim to the strongest. */
typedef enum { CLAIM_NONE, CLAIM_PORTABLE, CLAIM_NATIVE, CLAIM_NAMED } CpuClaim;

typedef struct {
    Cpu cpu;
    CpuClaim claim;
} CpuOfLevel;

static bool claim_level(Arena *arena, CpuOfLevel *levels, const char *name, CpuClaim claim, Diagnostics *diag) {
    Cpu cpu;
    if (!cpu_named(arena, name, &cpu, diag)) return false;

    CpuOfLevel *held = &levels[cpu.level];
    if (claim == CLAIM_NAMED && held->claim == CLAIM_NAMED && strcmp(held->cpu.name, cpu.name) != 0)
        return diag_error(diag, NOWHERE,
                          "'%s' and '%s' both get %s code, and a list is chosen from by instructions; keep one",
                          held->cpu.name, cpu.name, cpu.instructions);
    if (claim > held->claim) *held = (CpuOfLevel){cpu, claim};
    return true;
}

/* A CPU for each width of vector. */
static bool claim_portable(Arena *arena, CpuOfLevel *levels, Diagnostics *diag) {
    static const char *const x86[] = {"x86-64", "x86-64-v3", "x86-64-v4"};
    if (cpu_level() == CPU_AARCH64) return claim_level(arena, levels, "aarch64", CLAIM_PORTABLE, diag);

    for (size_t i = 0; i < COUNT_OF(x86); i++)
        if (!claim_level(arena, levels, x86[i], CLAIM_PORTABLE, diag)) return false;
    return true;
}

static bool claim_word(Arena *arena, CpuOfLevel *levels, const char *word, Diagnostics *diag) {
    if (strcmp(word, "portable") == 0) return claim_portable(arena, levels, diag);
    return claim_level(arena, levels, word, strcmp(word, "native") == 0 ? CLAIM_NATIVE : CLAIM_NAMED, diag);
}

bool cpu_find_list(Arena *arena, const char *names, CpuList *list, Diagnostics *diag) {
    CpuOfLevel levels[CPU_LEVELS] = {0};
    char *rest = arena_format(arena, "%s", names ? names : "native");
    for (const char *word = strsep(&rest, ","); word; word = strsep(&rest, ",")) {
        if (!*word) return diag_error(diag, NOWHERE, "the list of CPUs '%s' has an empty name", names);
        if (!claim_word(arena, levels, word, diag)) return false;
    }

    *list = (CpuList){0};
    for (uint32_t level = 0; level < CPU_LEVELS; level++)
        if (levels[level].claim != CLAIM_NONE) LIST_PUSH(arena, *list, levels[level].cpu);

    if (list->count == 1 || levels[CPU_AARCH64].claim == CLAIM_NONE) return true;
    return diag_error(diag, NOWHERE, "'%s' is AArch64 and '%s' is x86-64; build a file for each architecture",
                      list->items[0].name, list->items[1].name);
}

bool cpu_find(Arena *arena, const char *names, Cpu *cpu, Diagnostics *diag) {
    CpuList list = {0};
    if (!cpu_find_list(arena, names, &list, diag)) return false;

    uint32_t best = list.count - 1;
    while (best > 0 && !cpu_runs_here(&list.items[best])) best--;
    *cpu = list.items[best];
    return true;
}
