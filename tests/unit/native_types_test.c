/* Native code on the types that do not have 32 bits: every operation, and every way to move every kind of record. */
#include <dlfcn.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "backend/llvm/cpu/cpu.h"
#include "backend/llvm/llvm.h"
#include "frontend/frontend.h"
#include "ir/build.h"
#include "runtime/interp/interp.h"

static const struct {
    const char *name;
    uint32_t lanes;
} CPUS[] = {{"native", 8}, {"skylake-avx512", 2}, {"haswell", 16}, {"x86-64-v2", 4}, {"x86-64", 1}};

static bool runs_here(const char *name) {
    Arena arena = {0};
    Cpu cpu;
    bool runs = cpu_find(&arena, name, &cpu, NULL) && cpu_runs_here(&cpu);
    arena_free(&arena);
    return runs;
}

/* Edges of integers, of doubles, and in the low words, of floats and of float16s. */
static const Bits EDGES[] = {0x0000000000000000, 0x0000000000000001, 0x0000000000000007, 0x0000000000000040,
                             0x00000000000083ff, 0x0000000000007c00, 0x0000000000007e00, 0x000000007fffffff,
                             0x0000000080000000, 0x00000000ffffffff, 0x0000000100000000, 0x00200000477ff000,
                             0x7fffffffffffffff, 0x8000000000000000, 0xffffffffffffffff, 0xfffffffffffffffd,
                             0x3fe0000033000001, 0xc004000000000000, 0x3ff0020000000001, 0x3ff0000010000000,
                             0x40effe0000000000, 0x41dfffffffe00000, 0xc1e0000000200000, 0x41f0000000000000,
                             0x4330000000000001, 0x43e0000000000000, 0xc3e00000df000000, 0x43f000005f800000,
                             0x7ff0000000000000, 0xfff00000ff800000, 0x7ff800007fc00000, 0x123456785f000000};

typedef struct {
    Op op;
    WordType type;
} SizedVariant;

typedef LIST(SizedVariant) SizedVariants;

static Bits word_mask(WordType type, Op op) {
    return op == OP_TO_FLOAT && type == WORD_FLOAT16 ? UINT16_MAX : UINT32_MAX;
}

static void put_variant(Builder *b, SizedVariant v, const Value *wide, const Value *low) {
    Value operands[MAX_OPERANDS] = {0};
    for (uint32_t k = 0; k < op_operand_count(v.op); k++)
        operands[k] =
            op_takes_wide(v.op, v.type, k)
                ? wide[k]
                : build_arith(b, OP_AND, WORD_INT, low[k], build_const(b, (Word)word_mask(v.type, v.op)), NO_VALUE);

    Value result = build_arith(b, v.op, v.type, operands[0], operands[1], operands[2]);
    Value words[] = {result, build_const(b, 0)};
    for (uint32_t i = 0; op_gives_wide(v.op, v.type) && i < 2; i++)
        words[i] =
            build_arith(b, i ? OP_HIGH : OP_LOW, op_canonical_type(OP_LOW, WORD_UINT64), result, NO_VALUE, NO_VALUE);
    build_instr(b, (Instr){.kind = INSTR_PUT, .index = 1, OPERANDS(build_const(b, 1), words[0], words[1])});
}

/* Reads one row of three operands, over and over, and writes every variant's row. */
static Function *every_operation(Arena *arena, uint32_t lanes, uint32_t rows, SizedVariants *variants) {
    Signature signature = {.name = "every"};
    signature_add(arena, &signature, "x", PARAM_INPUT, type_array(arena, type_word(WORD_UINT64), MAX_OPERANDS));
    signature_add(arena, &signature, "y", PARAM_OUTPUT, type_word(WORD_UINT64));
    Builder b;
    build_start(&b, arena, &signature, false, lanes);
    build_loop(&b, build_const(&b, rows), ROLE_SETUP, 0);

    Value take = build_instr(&b, (Instr){.kind = INSTR_TAKE, OPERANDS(build_const(&b, 1))});
    Value low[MAX_OPERANDS];
    Value wide[MAX_OPERANDS];
    for (uint32_t k = 0; k < MAX_OPERANDS; k++) {
        low[k] = build_field(&b, take, 2 * k);
        wide[k] = build_arith(&b, OP_JOIN, op_canonical_type(OP_JOIN, WORD_UINT64), low[k],
                              build_field(&b, take, 2 * k + 1), NO_VALUE);
    }

    for (Op op = 0; op < (Op)OP_COUNT; op++) {
        for (WordType type = 0; type < (WordType)WORD_TYPE_COUNT; type++) {
            if (!op_takes(op, type) || op_canonical_type(op, type) != type) continue;
            if (!op_is_wide(op, type) && type != WORD_FLOAT16) continue;
            LIST_PUSH(arena, *variants, (SizedVariant){op, type});
            put_variant(&b, (SizedVariant){op, type}, wide, low);
        }
    }

    build_end(&b);
    return b.function;
}

/* The type of a result whose NaNs may have any bits, or else `WORD_INT`. */
static WordType computed_floating(SizedVariant v) {
    if (v.op == OP_TO_FLOAT) return WORD_FLOAT;
    bool moves = v.op == OP_NEG || v.op == OP_ABS || v.op == OP_MIN || v.op == OP_MAX || v.op == OP_SELECT;
    return word_type_is_floating(v.type) && !moves && !op_compares(v.op) ? v.type : WORD_INT;
}

static void check_result(const char *cpu, SizedVariant v, const Bits *given, Bits got) {
    Bits in[MAX_OPERANDS];
    for (uint32_t k = 0; k < MAX_OPERANDS; k++)
        in[k] = op_takes_wide(v.op, v.type, k) ? given[k] : given[k] & word_mask(v.type, v.op);
    Bits wanted = op_eval_bits(v.op, v.type, in[0], in[1], in[2]);

    WordType floating = computed_floating(v);
    if (floating != WORD_INT && isnan(floating_value(floating, wanted)) && isnan(floating_value(floating, got))) return;
    if (got != wanted)
        fail_msg("%s: %s.%s of %#lx, %#lx, %#lx is %#lx, not %#lx", cpu, op_name(v.op), word_type_name(v.type), in[0],
                 in[1], in[2], got, wanted);
}

static void check_operations(const char *cpu, uint32_t lanes) {
    Arena arena = {0};
    Diagnostics diag = {0};
    size_t edges = COUNT_OF(EDGES);
    size_t records = edges * edges;
    Bits *x = ARENA_ARRAY(&arena, Bits, records * MAX_OPERANDS);
    for (size_t i = 0; i < records; i++) {
        x[3 * i] = EDGES[i % edges];
        x[3 * i + 1] = EDGES[i / edges];
        x[3 * i + 2] = i * 0x9e3779b97f4a7c15;
    }

    SizedVariants variants = {0};
    Module module = {.lanes = lanes};
    LIST_PUSH(&arena, module.functions, every_operation(&arena, lanes, (uint32_t)(records / lanes), &variants));
    NativeCode *code = native_compile(&module, module.functions.items[0], (NativeOptions){.cpu = cpu}, &diag);
    Binding bindings[] = {{records * MAX_OPERANDS * sizeof *x, x}, {0}};
    assert_true(code && native_run(code, bindings, NULL, &diag));
    assert_int_equal(bindings[1].bytes, records * variants.count * sizeof(Bits));

    const Bits *y = bindings[1].data;
    for (size_t i = 0; i < records * variants.count; i++)
        check_result(cpu, variants.items[i / lanes % variants.count],
                     &x[3 * (i / lanes / variants.count * lanes + i % lanes)], y[i]);

    free(bindings[1].data);
    native_free(code);
    arena_free(&arena);
}

static void operations_give_the_same_bits(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CPUS); i++)
        if (runs_here(CPUS[i].name)) check_operations(CPUS[i].name, CPUS[i].lanes);
}

/* Of 1, 2, 3, 4, 6, 7, 8, 16, 24, 21 and 259 bytes. */
static const char *const FIELDS[] = {
    "int8 a;",  "uint16 a;",        "uint8 a, b, c;",        "int8 a; int16 b;", "int16 a, b, c;",  "uint8 a, b[6];",
    "int64 a;", "int8 a; int64 b;", "uint64 a, b; int16 c;", "int8 a, b[20];",   "uint8 b[258], a;"};

static const char MOVES[] =
    "record R { %s };\n"
    "kernel map(istream<R> x, ostream<R> y) { loop (x) { R r; x >> r; r.a = r.a * 3 >> 1; y << r; } }\n"
    "kernel copy(istream<R> x, ostream<R> y) { loop (x) { R r; x >> r; y << r; } }\n"
    "kernel keep(istream<R> x, ostream<R> y) { loop (x) { R r; x >> r; y(r.a %% 3 > 0) << r; } }\n"
    "kernel ahead(istream<R> x, ostream<R> y) { loop (x) { R r = peek(x, 1), s; x >> s; r.a += s.a; y << r; } }\n"
    "kernel uneven(istream<R> x, ostream<R> y) {\n"
    "    R r;\n"
    "    for (int i = cid(); !empty(x); i++) if (x(i %% 3 != 1) >> r) y << r;\n"
    "}\n";

enum { LONGEST = 150, GUARDED_BYTES = 1 << 16 };

typedef int RecordMover(const void *x, size_t x_len, void *y, size_t y_cap, size_t *y_len);

typedef struct {
    const char *cpu, *fields;
    uint8_t *input_end, *output_end; /* of memory before a guard page */
} MoveTrial;

static uint8_t *end_before_guard(void) {
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, GUARDED_BYTES + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED && mprotect(memory + GUARDED_BYTES, page, PROT_NONE) == 0);
    return memory + GUARDED_BYTES;
}

/* The input's padding is not zero. The second call is in place. */
static void try_length(const MoveTrial *trial, const Module *module, const Function *kernel, RecordMover *mover,
                       size_t records) {
    size_t record_bytes = kernel->streams.items[0].type->bytes;
    size_t bytes = records * record_bytes;
    uint8_t *x = trial->input_end - bytes;
    for (size_t i = 0; i < bytes; i++) x[i] = (uint8_t)((Word)(i + records) * 0x9e3779b1 >> 24);

    Diagnostics diag = {0};
    Binding wanted[] = {{bytes, x}, {0}};
    assert_true(interp_run(module, kernel, wanted, NULL, &diag));

    uint8_t *outputs[] = {trial->output_end - wanted[1].bytes, x};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        size_t length = 0;
        int status = mover(x, records, outputs[i], wanted[1].bytes / record_bytes, &length);
        if (status != RUN_OK || length * record_bytes != wanted[1].bytes ||
            (length && memcmp(outputs[i], wanted[1].data, wanted[1].bytes) != 0))
            fail_msg("%s: %s of %zu records { %s }, in call %zu", trial->cpu, kernel->signature.name, records,
                     trial->fields, i);
    }
    free(wanted[1].data);
}

static void check_moves(const MoveTrial *trial, uint32_t lanes) {
    Arena arena = {0};
    Diagnostics diag = {0};
    const char *text = arena_format(&arena, MOVES, trial->fields);
    const Checked *checked = frontend_check(&arena, &(Source){"moves.kc", text, .size = strlen(text)},
                                            (FrontendOptions){.lanes = lanes}, &diag);
    diag_print(&diag, stderr);
    assert_non_null(checked);
    const Module *module = frontend_lower(&arena, checked, NULL, false, &diag);

    char path[] = P_tmpdir "/native-types-test-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "wb");
    assert_true(file && native_emit(module, NULL, NATIVE_SHARED, (NativeOptions){.cpu = trial->cpu}, file, &diag));
    fclose(file);
    void *library = dlopen(path, RTLD_NOW);
    unlink(path);
    assert_non_null(library);

    for (uint32_t i = 0; i < module->functions.count; i++) {
        const Function *kernel = module->functions.items[i];
        RecordMover *mover = NULL;
        void *symbol = dlsym(library, kernel->signature.name);
        memcpy((void *)&mover, (const void *)&symbol, sizeof symbol);
        for (size_t records = 0; records <= LONGEST; records += 1 + records / 20)
            try_length(trial, module, kernel, mover, records);
    }

    dlclose(library);
    diag_free(&diag);
    arena_free(&arena);
}

static void records_move_within_their_streams(void **state) {
    (void)state;
    MoveTrial trial = {.input_end = end_before_guard(), .output_end = end_before_guard()};
    for (size_t c = 0; c < COUNT_OF(CPUS); c++) {
        trial.cpu = CPUS[c].name;
        for (size_t f = 0; runs_here(trial.cpu) && f < COUNT_OF(FIELDS); f++) {
            trial.fields = FIELDS[f];
            check_moves(&trial, CPUS[c].lanes);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_give_the_same_bits),
        cmocka_unit_test(records_move_within_their_streams),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
