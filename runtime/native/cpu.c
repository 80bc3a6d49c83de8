/* Finds the level of the CPU that is running: what it has, and what the system saves when it switches threads. */
#include "runtime/native/native.h"

#ifdef __x86_64__
#include <cpuid.h>

enum { SAVES_AVX = 0x06, SAVES_AVX512 = 0xe6 };

typedef struct {
    unsigned basic, extended, seventh_b, seventh_c, saved;
} Features;

/* What each level adds, from CPU_X86_64_V2 on. */
static const Features additions[] = {
    {.basic = bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT, .extended = bit_LAHF_LM},
    {.basic = bit_FMA | bit_MOVBE | bit_AVX | bit_F16C,
     .extended = bit_LZCNT,
     .seventh_b = bit_BMI | bit_AVX2 | bit_BMI2,
     .saved = SAVES_AVX},
    {.seventh_b = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL, .saved = SAVES_AVX512},
    {.seventh_c = bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ},
};

static Features find_features(void) {
    Features found = {0};
    unsigned ignored = 0;
    __get_cpuid(1, &ignored, &ignored, &found.basic, &ignored);
    __get_cpuid(0x80000001, &ignored, &ignored, &found.extended, &ignored);
    __get_cpuid_count(7, 0, &ignored, &found.seventh_b, &found.seventh_c, &ignored);
    if (found.basic & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(found.saved), "=d"(ignored) : "c"(0));
    return found;
}

__attribute__((noinline)) CpuLevel cpu_level(void) {
    Features found = find_features();
    CpuLevel level = CPU_X86_64;
    for (const Features *added = additions; level < CPU_X86_64_ICE_LAKE; added++, level++)
        if ((added->basic & ~found.basic) | (added->extended & ~found.extended) |
            (added->seventh_b & ~found.seventh_b) | (added->seventh_c & ~found.seventh_c) |
            (added->saved & ~found.saved))
            break;
    return level;
}
#else
CpuLevel cpu_level(void) { return CPU_AARCH64; }
#endif

bool cpu_supports(_Atomic CpuLevel *known, CpuLevel needed) {
    CpuLevel level = atomic_load_explicit(known, memory_order_relaxed);
    if (level == CPU_UNKNOWN) {
        /* If threads race, the first answer stands for all of them. */
        CpuLevel found = cpu_level();
        if (atomic_compare_exchange_strong(known, &level, found)) level = found;
    }
    return cpu_level_includes(level, needed);
}
