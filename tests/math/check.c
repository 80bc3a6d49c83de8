/* Measures the error of the library's functions, as native code.
 *
 *     check [STRIDE [NAME...]]    NAME is a function or a type; without one, all are tried
 *
 * A function of one float is tried on every STRIDE-th float by its bits, against the C library's double-precision one.
 * Every function is also tried against MPFR, on the special values and on 2^22 / STRIDE random and hard cases.
 */
#include <math.h>
#include <mpfr.h>
#include <stdlib.h>

#include "backend/llvm/llvm.h"
#include "frontend/frontend.h"
#include "ir/passes/passes.h"
#include "runtime/interp/interp.h"
#include "tests/math/cases.h"

enum { CHUNK = 1 << 16, MOST_CASES = 1 << 22, LEAST_CASES = 2000, ULP_BOUND = 4 };

/* Beyond the type's own precision. A result that is rounded to odd with two bits or more to spare rounds rightly again.
 */
enum { SPARE_BITS = 11 };

static const RealFormat formats[] = {{"float", 4, 24, -126, 127}, {"double", 8, 53, -1022, 1023}};

typedef enum { WITHIN_ULPS, WITHIN_ULPS_AND_ONE, WAVE, EXACT } Promise;

typedef struct {
    const char *name;
    Promise promise;
    HardCases hard;
    double (*in_c)(double);

    /* One of these is set. */
    int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
    int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    int (*ternary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

    const char *cpu;  /* null for this one */
    bool is_expanded; /* it is interpreted in the form that a cluster without `fma` gets */
} Subject;

static double isnan_in_c(double x) { return isnan(x) != 0; }

static int isnan_in_mpfr(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    return mpfr_set_si(result, mpfr_nan_p(x) != 0, rounding);
}

static const Subject subjects[] = {
    {"exp", WITHIN_ULPS, HARD_EXP, exp, .unary = mpfr_exp},
    {"exp2", WITHIN_ULPS, HARD_EXP, exp2, .unary = mpfr_exp2},
    {"log", WITHIN_ULPS, HARD_LOG, log, .unary = mpfr_log},
    {"log2", WITHIN_ULPS, HARD_LOG, log2, .unary = mpfr_log2},
    {"log10", WITHIN_ULPS, HARD_LOG, log10, .unary = mpfr_log10},
    {"pow", WITHIN_ULPS, HARD_POW, .binary = mpfr_pow},
    {"sin", WAVE, HARD_ANGLE, sin, .unary = mpfr_sin},
    {"cos", WAVE, HARD_ANGLE, cos, .unary = mpfr_cos},
    {"tan", WITHIN_ULPS, HARD_ANGLE, tan, .unary = mpfr_tan},
    {"atan", WITHIN_ULPS, HARD_NONE, atan, .unary = mpfr_atan},
    {"atan2", WITHIN_ULPS, HARD_RATIO, .binary = mpfr_atan2},
    {"tanh", WITHIN_ULPS_AND_ONE, HARD_NONE, tanh, .unary = mpfr_tanh},
    {"erf", WITHIN_ULPS_AND_ONE, HARD_NONE, erf, .unary = mpfr_erf},
    {"trunc", EXACT, HARD_NONE, trunc, .unary = mpfr_rint_trunc},
    {"isnan", EXACT, HARD_NONE, isnan_in_c, .unary = isnan_in_mpfr},
    {"copysign", EXACT, HARD_NONE, .binary = mpfr_copysign},
    {"fma", EXACT, HARD_FMA, .ternary = mpfr_fma},
    {"fma", EXACT, HARD_FMA, .ternary = mpfr_fma, .cpu = "x86-64"},
    {"fma", EXACT, HARD_FMA, .ternary = mpfr_fma, .is_expanded = true},
};

static uint32_t arity_of(const Subject *subject) { return subject->unary ? 1 : subject->binary ? 2 : 3; }

/* One function for one type. */
typedef struct {
    const Subject *subject;
    const RealFormat *format;
    const Module *module;
    NativeCode *code;            /* either this is set, */
    const Function *interpreted; /* or this */
    Diagnostics diag;

    MathArguments *arguments; /* a chunk of cases, and their results */
    double *results;

    uint64_t tried;
    double worst_error;
    MathArguments worst_at;
} MathTrial;

/* Errors */

/* For a float, the error of sin and cos is absolute, in units of 2^-24. */
static bool has_absolute_error(const MathTrial *trial) {
    return trial->subject->promise == WAVE && trial->format->bytes == sizeof(float);
}

static bool is_same(double a, double b) { return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b); }

/* `right` is the true value rounded to the type. Zeros, infinities and NaN must be just that. */
static double error_of(const MathTrial *trial, double got, long double exact, double right) {
    const RealFormat *format = trial->format;
    Promise promise = trial->subject->promise;
    if (promise == EXACT || exact == 0 || !isfinite(right) || !isfinite(got)) return is_same(got, right) ? 0 : INFINITY;
    if (promise != WITHIN_ULPS && fabs(got) > 1) return INFINITY;

    double difference = (double)fabsl(got - exact);
    if (has_absolute_error(trial)) return ldexp(difference, format->precision);
    if (!signbit(got) != !signbit(right)) return INFINITY;

    /* The unit is that of the true value, which may lie just below a power of two. */
    int exponent = right == 0 ? format->least_exponent : ilogb(right);
    if (fabsl(exact) < ldexp(1, exponent)) exponent--;
    return (double)ldexpl(fabsl(got - exact), format->precision - 1 - MAX(exponent, format->least_exponent));
}

static void note_error(MathTrial *trial, MathArguments at, double error) {
    trial->tried++;
    if (error <= trial->worst_error) return;

    trial->worst_error = error;
    trial->worst_at = at;
}

/* Most results are too close to be the worst so far, and a relative error shows that cheaply. */
static double error_against_c(const MathTrial *trial, double x, double got) {
    double exact = trial->subject->in_c(x);
    double unit = has_absolute_error(trial) ? 0x1p-24 : 0x1p-24 * fabs(exact);
    bool is_in_range = trial->subject->promise == WITHIN_ULPS || fabs(got) <= 1;
    if (is_in_range && exact != 0 && fabs(got - exact) < trial->worst_error * unit) return 0;

    return error_of(trial, got, exact, (float)exact);
}

static double error_against_mpfr(const MathTrial *trial, MathArguments at, double got) {
    const Subject *subject = trial->subject;
    MPFR_DECL_INIT(a, 53);
    MPFR_DECL_INIT(b, 53);
    MPFR_DECL_INIT(c, 53);
    MPFR_DECL_INIT(exact, 53 + SPARE_BITS);
    mpfr_set_d(a, at.of[0], MPFR_RNDN);
    mpfr_set_d(b, at.of[1], MPFR_RNDN);
    mpfr_set_d(c, at.of[2], MPFR_RNDN);
    mpfr_setsign(b, b, signbit(at.of[1]), MPFR_RNDN); /* also of a NaN */

    int inexact = subject->unary    ? subject->unary(exact, a, MPFR_RNDZ)
                  : subject->binary ? subject->binary(exact, a, b, MPFR_RNDZ)
                                    : subject->ternary(exact, a, b, c, MPFR_RNDZ);
    if (inexact && mpfr_min_prec(exact) < mpfr_get_prec(exact))
        (mpfr_signbit(exact) ? mpfr_nextbelow : mpfr_nextabove)(exact);

    double right =
        trial->format->bytes == sizeof(float) ? mpfr_get_flt(exact, MPFR_RNDN) : mpfr_get_d(exact, MPFR_RNDN);
    return error_of(trial, got, mpfr_get_ld(exact, MPFR_RNDN), right);
}

/* Running */

static bool compile(Arena *arena, MathTrial *trial) {
    static const char *const argument_lists[] = {"a.of[0]", "a.of[0], a.of[1]", "a.of[0], a.of[1], a.of[2]"};
    const Subject *subject = trial->subject;
    const char *type = trial->format->name;
    const char *text =
        arena_format(arena,
                     "record Arguments { %s of[%u]; };\n"
                     "kernel k(istream<Arguments> x, ostream<%s> y) {\n"
                     "    loop (x) { Arguments a; x >> a; y << %s(%s); }\n"
                     "}\n",
                     type, arity_of(subject), type, subject->name, argument_lists[arity_of(subject) - 1]);

    const Source *source = ARENA_COPY(arena, Source, (&(Source){"k.kc", text, .size = strlen(text)}), 1);
    const Checked *checked = frontend_check(arena, source, (FrontendOptions){.lanes = 8}, &trial->diag);
    trial->module = checked ? frontend_lower(arena, checked, "k", false, &trial->diag) : NULL;
    if (!trial->module) return false;

    const Function *kernel = module_find(trial->module, "k");
    if (subject->is_expanded)
        trial->interpreted = passes_expand_fma(arena, kernel, 0);
    else
        trial->code =
            native_compile(trial->module, kernel, (NativeOptions){.cpu = subject->cpu, .threads = 1}, &trial->diag);
    return trial->code || trial->interpreted;
}

/* Gives `results` for the first `count` of `arguments`. */
static bool run_chunk(MathTrial *trial, size_t count) {
    uint32_t arity = arity_of(trial->subject);
    size_t bytes = trial->format->bytes;
    bool is_float = bytes == sizeof(float);

    void *inputs = memory_allocate(count * arity * bytes);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t k = 0; k < arity && is_float; k++)
            ((float *)inputs)[i * arity + k] = (float)trial->arguments[i].of[k];
        for (uint32_t k = 0; k < arity && !is_float; k++) ((double *)inputs)[i * arity + k] = trial->arguments[i].of[k];
    }

    size_t words = count * bytes / sizeof(Word);
    Binding bindings[2] = {binding_of_words(inputs, words * arity)};
    bool ok = trial->code ? native_run(trial->code, bindings, NULL, &trial->diag)
                          : interp_run(trial->module, trial->interpreted, bindings, NULL, &trial->diag);
    ok = ok && binding_word_count(bindings[1]) == words;

    const void *outputs = bindings[1].data;
    for (size_t i = 0; ok && i < count; i++)
        trial->results[i] = is_float ? ((const float *)outputs)[i] : ((const double *)outputs)[i];

    free(bindings[1].data);
    memory_free(inputs);
    return ok;
}

static bool try_floats(MathTrial *trial, uint32_t stride) {
    for (uint64_t next = 0; next <= UINT32_MAX;) {
        size_t count = 0;
        for (; count < CHUNK && next <= UINT32_MAX; next += stride)
            trial->arguments[count++].of[0] = word_to_float((Word)next);
        if (!run_chunk(trial, count)) return false;

        for (size_t i = 0; i < count; i++)
            note_error(trial, trial->arguments[i],
                       error_against_c(trial, trial->arguments[i].of[0], trial->results[i]));
    }
    return true;
}

static bool try_cases(MathTrial *trial, uint32_t stride) {
    uint32_t arity = arity_of(trial->subject);
    uint64_t total = special_case_count(arity) + MAX(MOST_CASES / stride, LEAST_CASES);

    for (uint64_t next = 0; next < total;) {
        size_t count = 0;
        for (; count < CHUNK && next < total; next++)
            trial->arguments[count++] = math_case(trial->format, arity, trial->subject->hard, next);
        if (!run_chunk(trial, count)) return false;

        for (size_t i = 0; i < count; i++)
            note_error(trial, trial->arguments[i], error_against_mpfr(trial, trial->arguments[i], trial->results[i]));
    }
    return true;
}

static void print_outcome(const MathTrial *trial, bool ok) {
    const Subject *subject = trial->subject;
    printf("%-4s %s %s", ok ? "ok" : "FAIL", trial->format->name, subject->name);
    if (subject->cpu || subject->is_expanded) printf(" on %s", subject->cpu ? subject->cpu : "a cluster without it");
    printf(": %llu cases, worst error %.2f %s", (unsigned long long)trial->tried, trial->worst_error,
           has_absolute_error(trial) ? "* 2^-24" : "ulp");

    for (uint32_t k = 0; k < arity_of(subject) && trial->worst_error > 0; k++)
        printf("%s%.17g", k ? ", " : " at ", trial->worst_at.of[k]);
    putchar('\n');
    fflush(stdout);
}

static bool check(const Subject *subject, const RealFormat *format, uint32_t stride) {
    Arena arena = {0};
    MathTrial trial = {.subject = subject,
                       .format = format,
                       .arguments = ARENA_ARRAY(&arena, MathArguments, CHUNK),
                       .results = ARENA_ARRAY(&arena, double, CHUNK)};

    bool can_try_all = subject->unary && format->bytes == sizeof(float);
    bool ok = compile(&arena, &trial) && try_cases(&trial, stride) && (!can_try_all || try_floats(&trial, stride));
    ok = ok && trial.worst_error <= ULP_BOUND;
    diag_print(&trial.diag, stderr);
    print_outcome(&trial, ok);

    if (trial.code) native_free(trial.code);
    diag_free(&trial.diag);
    arena_free(&arena);
    return ok;
}

/* The command line */

static bool is_among(const char *name, char **names) {
    for (; *names; names++)
        if (strcmp(name, *names) == 0) return true;
    return false;
}

int main(int argc, char **argv) {
    char *end = NULL;
    unsigned long stride = argc > 1 ? strtoul(argv[1], &end, 10) : 1;
    char **names = argv + MIN(argc, 2);

    size_t formats_named = 0;
    size_t subjects_named = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) formats_named += is_among(formats[i].name, names);
    for (size_t i = 0; i < COUNT_OF(subjects); i++) subjects_named += is_among(subjects[i].name, names);

    if ((end && *end) || stride == 0 || stride > UINT32_MAX || (*names && !formats_named && !subjects_named)) {
        fputs("usage: check [STRIDE [FUNCTION or TYPE...]]\n", stderr);
        return 2;
    }

    bool ok = true;
    for (const RealFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (formats_named && !is_among(format->name, names)) continue;
        for (const Subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++)
            if (!subjects_named || is_among(subject->name, names)) ok &= check(subject, format, (uint32_t)stride);
    }

    mpfr_free_cache();
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
