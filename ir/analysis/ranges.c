/* The facts of one instruction, from those of its operands. A range that wraps becomes the whole range. */
#include "ir/analysis/facts.h"

typedef struct {
    int64_t low, high;
} Interval;

static const Interval ANY_WORD = {0, UINT32_MAX};
static const Interval ANY_MASK = {0, 1};
static const Interval ANY_NATURAL = {0, INT32_MAX};

static Interval exactly(int64_t value) { return (Interval){value, value}; }

static Interval hull(Interval a, Interval b) { return (Interval){MIN(a.low, b.low), MAX(a.high, b.high)}; }

/* The numbers that a range of words stands for. */
static Interval numbers(Fact fact, WordType type) {
    if (type == WORD_UINT) return (Interval){fact.low, fact.high};
    if (fact.low <= INT32_MAX && fact.high > INT32_MAX) return (Interval){INT32_MIN, INT32_MAX};
    return (Interval){(int32_t)fact.low, (int32_t)fact.high};
}

static Fact words(Interval interval, bool uniform) {
    if (interval.low >> 32 != interval.high >> 32) interval = ANY_WORD;
    return (Fact){uniform || interval.low == interval.high, (Word)interval.low, (Word)interval.high};
}

static int64_t all_bits_up_to(int64_t value) { return value ? UINT32_MAX >> __builtin_clz((Word)value) : 0; }

static Interval truth(bool always, bool never) { return always ? exactly(1) : never ? exactly(0) : ANY_MASK; }

static Interval compared(Op op, Interval a, Interval b) {
    bool apart = a.high < b.low || b.high < a.low;
    if (op == OP_LT) return truth(a.high < b.low, a.low >= b.high);
    if (op == OP_LE) return truth(a.high <= b.low, a.low > b.high);
    return op == OP_EQ ? truth(false, apart) : truth(apart, false);
}

static Interval product(Interval a, Interval b) {
    if (a.high > INT32_MAX || b.high > INT32_MAX) return ANY_WORD;
    return (Interval){a.low * b.low, a.high * b.high};
}

static Interval shifted_right(Interval a, Interval count) {
    if (count.high > 31) count = (Interval){0, 31};
    return hull((Interval){a.low >> count.low, a.high >> count.low},
                (Interval){a.low >> count.high, a.high >> count.high});
}

static Interval divided(Op op, Interval a, Interval b) {
    if (a.low < 0 || b.low < 0) return ANY_WORD;
    if (b.low == 0) return (Interval){0, a.high};
    return op == OP_DIV ? (Interval){a.low / b.high, a.high / b.low} : (Interval){0, MIN(a.high, b.high - 1)};
}

/* For operations whose result does not depend on the sign. */
static Interval of_bits(Op op, Interval a, Interval b) {
    if (op == OP_AND) return (Interval){0, MIN(a.high, b.high)};
    if (op == OP_OR) return (Interval){MAX(a.low, b.low), all_bits_up_to(a.high | b.high)};
    if (op == OP_XOR) return (Interval){0, all_bits_up_to(a.high | b.high)};
    if (op == OP_ADD) return (Interval){a.low + b.low, a.high + b.high};
    if (op == OP_SUB) return (Interval){a.low - b.high, a.high - b.low};
    if (op == OP_MUL) return product(a, b);
    if (op == OP_SHL && b.high < 31) return product(a, (Interval){INT64_C(1) << b.low, INT64_C(1) << b.high});
    if (op == OP_POPCOUNT || op == OP_CLZ) return (Interval){0, 32};
    return ANY_WORD;
}

/* The range of an operand. Unsigned bounds cannot say that a signed `min(x, 63)` is at most 63, which `max(min(x,
 * 63), 0)` needs to know, so this looks through the `min`. Its bound must be a constant, since an instruction is
 * analysed again only when the facts of its own operands change. */
static Interval operand_numbers(const Function *function, Value value, WordType type, const Fact *facts) {
    Interval interval = numbers(facts[value], type);
    const Instr *min = match_typed(function, value, OP_MIN, type);
    if (min && is_kind(function, min->operands[1], INSTR_CONST))
        interval.high = MIN(interval.high, numbers(facts[min->operands[1]], type).high);
    return interval;
}

static Interval of_whole(const Function *function, const Instr *instr, const Fact *facts) {
    Op op = instr->op;
    Value first = instr->operands[0];
    Value second = instr->operands[instr->operand_count > 1];
    Interval x = numbers(facts[first], WORD_UINT);
    Interval y = numbers(facts[second], WORD_UINT);
    Interval a = operand_numbers(function, first, instr->type, facts);
    Interval b = operand_numbers(function, second, instr->type, facts);

    if (op == OP_EQ || op == OP_NE) return compared(op, x, y);
    if (op == OP_LT || op == OP_LE) return compared(op, a, b);
    if (op == OP_MIN) return (Interval){MIN(a.low, b.low), MIN(a.high, b.high)};
    if (op == OP_MAX) return (Interval){MAX(a.low, b.low), MAX(a.high, b.high)};
    if (op == OP_SHR) return shifted_right(a, y);
    if (op == OP_DIV || op == OP_REM) return divided(op, a, b);
    if (op == OP_MULHI && a.low >= 0 && b.low >= 0)
        return (Interval){0, (int64_t)((uint64_t)a.high * (uint64_t)b.high >> 32)};
    return of_bits(op, x, y);
}

static Interval of_arith(const Function *function, const Instr *instr, const Fact *facts) {
    const Value *operands = instr->operands;
    Op op = instr->op;
    if (op_is_wide(op, instr->type)) return op_compares(op) ? ANY_MASK : ANY_WORD;

    Word known[MAX_OPERANDS] = {0};
    uint32_t k = 0;
    for (; k < instr->operand_count && fact_is_constant(facts[operands[k]]); k++) known[k] = facts[operands[k]].low;
    if (k == instr->operand_count) return exactly(op_eval(op, instr->type, known[0], known[1], known[2]));

    if (op == OP_COPY) return numbers(facts[operands[0]], WORD_UINT);
    if (op == OP_SELECT) return numbers(fact_join(facts[operands[1]], facts[operands[2]]), WORD_UINT);
    if (instr->type == WORD_FLOAT) return op_compares(op) ? ANY_MASK : ANY_WORD;
    if (is_whole(instr->type)) return of_whole(function, instr, facts);
    if (op == OP_PART && instr->type == WORD_UBYTE4) return (Interval){0, UINT8_MAX};
    if (op == OP_PART && instr->type == WORD_UHALF2) return (Interval){0, UINT16_MAX};
    return ANY_WORD;
}

/* A narrow field is within its type even in a lane that got no record. */
static Interval of_field(const Function *function, const Instr *access, uint32_t word) {
    if (access->kind != INSTR_TAKE && !instr_peeks(access)) return ANY_WORD;

    const Type *record = function->streams.items[access->index].type;
    if (!record->has_narrow) return ANY_WORD;
    return (Interval){0, word_narrowed(type_word_at(record, word), UINT32_MAX)};
}

static Fact of_micro(const Instr *instr, const Fact *facts, bool operands_uniform) {
    MicroKind kind = instr->micro;
    if (kind == MICRO_LENGTH || kind == MICRO_LEFT || kind == MICRO_REDUCE) return words(ANY_WORD, true);
    if (kind == MICRO_NEXT) return words(ANY_WORD, facts[instr->operands[1]].uniform);
    if (kind == MICRO_TURN) return words((Interval){0, 2}, facts[instr->operands[1]].uniform);
    if (kind == MICRO_SLOT) return words((Interval){1, 2}, false);
    return words(ANY_WORD, (kind == MICRO_MAC || kind == MICRO_CUSTOM) && operands_uniform);
}

static Fact in_many_lanes(const Function *function, const Instr *instr, const Fact *facts) {
    bool uniform = true;
    for (uint32_t k = 0; k < instr->operand_count; k++) uniform = uniform && facts[instr->operands[k]].uniform;
    Fact first = instr->operand_count ? facts[instr->operands[0]] : words(ANY_WORD, false);

    switch (instr->kind) {
    case INSTR_CONST: return words(exactly(instr->word), true);
    case INSTR_ARGUMENT: return words(ANY_WORD, true);
    case INSTR_CID: return words((Interval){0, function->lanes - 1}, false);
    case INSTR_ARITH: return words(of_arith(function, instr, facts), uniform);
    case INSTR_COMM: return (Fact){first.uniform || facts[instr->operands[1]].uniform, first.low, first.high};
    case INSTR_ANY: return words(truth(first.low > 0, first.high == 0), true);
    case INSTR_COUNT: return words((Interval){first.low ? function->lanes : 0, first.high ? function->lanes : 0}, true);
    case INSTR_REDUCE: return instr->op == OP_ADD ? words(ANY_WORD, true) : (Fact){true, first.low, first.high};
    case INSTR_LEFT:
    case INSTR_LENGTH: return words(ANY_NATURAL, true);
    case INSTR_FETCH:
    case INSTR_LOOKUP: return words(ANY_WORD, uniform);
    case INSTR_READY: return words(truth(false, first.high == 0), false);
    case INSTR_MERGE: return fact_join(first, facts[instr->operands[1]]);
    case INSTR_EXIT: {
        const Value *phi = ir_at(function, instr->operands[0])->operands;
        return fact_join(facts[phi[PHI_FIRST]], facts[phi[PHI_NEXT]]);
    }
    case INSTR_HOST: return words(instr->host == HOST_LENGTH ? ANY_NATURAL : ANY_WORD, true);
    case INSTR_MICRO: return of_micro(instr, facts, uniform);
    case INSTR_FIELD: return words(of_field(function, ir_at(function, instr->operands[0]), instr->word), false);
    case INSTR_PEEK:
    case INSTR_PEEK_AT: return words(of_field(function, instr, instr->word), false);
    case INSTR_SCAN:
    case INSTR_LOAD:
    case INSTR_STORE:
    case INSTR_CLEAR:
    case INSTR_TAKE:
    case INSTR_PUT:
    case INSTR_RESULT:
    case INSTR_PRINT:
    case INSTR_POKE:
    case INSTR_IF:
    case INSTR_LOOP:
    case INSTR_PHI: break;
    }
    return words(ANY_WORD, false);
}

Fact fact_of_instr(const Function *function, const Instr *instr, const Fact *facts) {
    Fact fact = in_many_lanes(function, instr, facts);
    fact.uniform = fact.uniform || function->lanes == 1;
    return fact;
}
