/* PTX's arithmetic, as its manual gives it. It shares nothing with the language's, so each checks the other. */
#include <math.h>

#include "ir/float16.h"
#include "ir/type.h"
#include "runtime/gpu/emulator/emulator.h"

static double as_real(PtxType type, uint64_t value) {
    if (type.bits == 16) return float16_to_double((uint16_t)value);
    return type.bits == 32 ? word_to_float((Word)value) : bits_to_double(value);
}

/* A double has over twice the digits of a float, so a float's sum, product, quotient or root may be rounded to a double
 * first. No NaN keeps its bits. */
static uint64_t from_real(PtxType type, double value) {
    if (isnan(value)) return UINT64_MAX >> (64U - type.bits + 1);
    if (type.bits == 16) return float16_from_double(value);
    return type.bits == 32 ? word_from_float((float)value) : bits_from_double(value);
}

static uint64_t fused(PtxType type, double f, double g, double h) {
    return from_real(type, type.bits == 32 ? fmaf((float)f, (float)g, (float)h) : fma(f, g, h));
}

static uint32_t relation(PtxType type, uint64_t a, uint64_t b) {
    if (type.kind == KIND_FLOAT) {
        double x = as_real(type, a);
        double y = as_real(type, b);
        return x < y ? IS_LESS : x > y ? IS_GREATER : x == y ? IS_EQUAL : IS_UNORDERED;
    }
    return a == b ? IS_EQUAL : (type.kind == KIND_SIGNED ? (int64_t)a < (int64_t)b : a < b) ? IS_LESS : IS_GREATER;
}

/* Unlike the language's `min` and `max`, these pass over a NaN, and put -0 below 0. */
static uint64_t extreme(PtxType type, uint32_t wanted, uint64_t a, uint64_t b) {
    uint32_t found = relation(type, a, b);
    if (type.kind != KIND_FLOAT) return found == wanted ? a : b;

    if (found == IS_EQUAL) return wanted == IS_LESS ? a | b : a & b;
    return from_real(type, (wanted == IS_LESS ? fmin : fmax)(as_real(type, a), as_real(type, b)));
}

/* NaN gives zero only from a float to at most 32 bits. Otherwise it gives the top bit. */
static uint64_t saturate(PtxType type, PtxType source, double x) {
    bool is_signed = type.kind == KIND_SIGNED;
    uint64_t greatest = UINT64_MAX >> (64U - type.bits + is_signed);
    double beyond = ldexp(1, type.bits - is_signed);

    if (isnan(x)) return type.bits == 64 || source.bits == 64 ? UINT64_C(1) << (type.bits - 1) : 0;
    if (x >= beyond) return greatest;
    if (is_signed) return x <= -beyond ? ~greatest : (uint64_t)(int64_t)x;
    return x <= 0 ? 0 : (uint64_t)x;
}

/* A 64-bit integer would be rounded twice on its way through a double. */
static uint64_t from_integer(PtxType type, bool is_signed, uint64_t a) {
    if (type.bits == 32) return word_from_float(is_signed ? (float)(int64_t)a : (float)a);
    return from_real(type, is_signed ? (double)(int64_t)a : (double)a);
}

static uint64_t convert(const PtxInstr *instr, uint64_t a) {
    uint32_t form = instr->form;
    a = ptx_extend(instr->source, a);
    if (instr->source.kind != KIND_FLOAT) {
        if (instr->type.kind != KIND_FLOAT) return ptx_extend(instr->type, a);
        return from_integer(instr->type, instr->source.kind == KIND_SIGNED, a);
    }

    double x = as_real(instr->source, a);
    if (form & FORM_WHOLE)
        x = form & FORM_TOWARD_ZERO ? trunc(x) : form & FORM_DOWN ? floor(x) : form & FORM_UP ? ceil(x) : rint(x);
    return instr->type.kind == KIND_FLOAT ? from_real(instr->type, x) : saturate(instr->type, instr->source, x);
}

static uint64_t product(const PtxInstr *instr, uint64_t a, uint64_t b) {
    if (!(instr->form & FORM_HIGH)) return a * b;
    if (instr->type.bits < 64) return a * b >> instr->type.bits;
    if (instr->type.kind == KIND_SIGNED) return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64);
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* PTX leaves the quotient by zero open. */
static uint64_t quotient(PtxType type, uint64_t a, uint64_t b) {
    if (!b) return UINT64_MAX;
    if (type.kind != KIND_SIGNED) return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t shift_right(PtxType type, uint64_t a, uint32_t count) {
    if (type.kind == KIND_SIGNED) return (uint64_t)((int64_t)a >> MIN(count, 63U));
    return count < 64 ? a >> count : 0;
}

static uint64_t shift_left(uint64_t a, uint32_t count) { return count < 64 ? a << count : 0; }

static uint64_t funnel(const PtxInstr *instr, uint64_t low, uint64_t high, uint32_t count) {
    count = instr->form & FORM_CLAMP ? MIN(count, 32U) : count % 32;
    return instr->form & FORM_LEFT ? (high << 32 | low) << count >> 32 : (high << 32 | low) >> count;
}

static uint64_t extract(PtxType type, uint64_t a, uint8_t position, uint8_t length) {
    if (!length) return 0;
    return ptx_extend((PtxType){type.kind, MIN(length, 64)}, shift_right(type, a, position));
}

static uint64_t insert(uint64_t field, uint64_t base, uint8_t position, uint8_t length) {
    uint64_t mask = shift_left(shift_left(1, length) - 1, position);
    return (base & ~mask) | (shift_left(field, position) & mask);
}

/* The top bit of a digit asks for the byte's sign. */
static uint64_t permute(uint64_t bytes, uint64_t selector) {
    uint64_t result = 0;
    for (uint32_t k = 0; k < 4; k++, selector >>= 4) {
        uint64_t byte = bytes >> 8 * (selector & 7) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * k;
    }
    return result;
}

/* Each bit of the result is the bit of `table` whose number is made of that bit of a, b and c, with a's highest. */
static uint64_t look_up_bits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (uint32_t row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static uint64_t reverse(PtxType type, uint64_t a) {
    uint64_t result = 0;
    for (uint32_t k = 0; k < type.bits; k++) result = result << 1 | (a >> k & 1);
    return result;
}

uint64_t ptx_evaluate(PtxOp op, const PtxInstr *instr, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    PtxType type = instr->type;
    bool is_float = type.kind == KIND_FLOAT;
    uint64_t x = ptx_extend(type, a);
    uint64_t y = ptx_extend(type, b);
    double f = is_float ? as_real(type, a) : 0;
    double g = is_float ? as_real(type, b) : 0;

    switch (op) {
    case PTX_MOV:
    case PTX_CVTA: return x;
    case PTX_CVT: return convert(instr, a);
    case PTX_ADD: return is_float ? from_real(type, f + g) : a + b;
    case PTX_SUB: return is_float ? from_real(type, f - g) : a - b;
    case PTX_MUL: return is_float ? from_real(type, f * g) : product(instr, x, y);
    case PTX_MAD: return product(instr, x, y) + c;
    case PTX_FMA: return fused(type, f, g, as_real(type, c));
    case PTX_DIV: return is_float ? from_real(type, f / g) : quotient(type, x, y);
    case PTX_REM: return x - quotient(type, x, y) * y;
    case PTX_NEG: return is_float ? from_real(type, -f) : -a;
    case PTX_ABS: return is_float ? from_real(type, fabs(f)) : (int64_t)x < 0 ? -x : x;
    case PTX_MIN: return extreme(type, IS_LESS, x, y);
    case PTX_MAX: return extreme(type, IS_GREATER, x, y);
    case PTX_SQRT: return from_real(type, sqrt(f));
    case PTX_RCP: return from_real(type, 1 / f);
    case PTX_AND: return a & b;
    case PTX_OR: return a | b;
    case PTX_XOR: return a ^ b;
    case PTX_NOT: return ~a;
    case PTX_LOP3: return look_up_bits(a, b, c, d);
    case PTX_SHL: return shift_left(a, (uint32_t)b);
    case PTX_SHR: return shift_right(type, x, (uint32_t)b);
    case PTX_SHF: return funnel(instr, x, y, (uint32_t)c);
    case PTX_BFE: return extract(type, x, (uint8_t)b, (uint8_t)c);
    case PTX_BFI: return insert(a, b, (uint8_t)c, (uint8_t)d);
    case PTX_PRMT: return permute(y << 32 | x, c);
    case PTX_POPC: return (uint64_t)__builtin_popcountll(x);
    case PTX_CLZ: return x ? (uint64_t)__builtin_clzll(x) - (64U - type.bits) : type.bits;
    case PTX_BREV: return reverse(type, a);
    case PTX_SELP: return c & 1 ? a : b;
    case PTX_SETP: return (relation(type, x, y) & instr->relations) != 0;
    case PTX_PACK: return b << type.bits / 2 | ptx_extend((PtxType){KIND_UNSIGNED, type.bits / 2}, a);
    case PTX_UNPACK:
    case PTX_LD:
    case PTX_ST:
    case PTX_ATOM:
    case PTX_BRA:
    case PTX_NANOSLEEP:
    case PTX_MEMBAR:
    case PTX_RET:
    case PTX_SHFL:
    case PTX_VOTE:
    case PTX_BAR:
    case PTX_BARRIER: break;
    }
    return 0;
}

uint64_t ptx_evaluate_with_carry(const PtxInstr *instr, uint64_t a, uint64_t b, uint64_t c, bool *carry) {
    if (instr->op == PTX_MAD) {
        a = product(instr, ptx_extend(instr->type, a), ptx_extend(instr->type, b));
        b = c;
    }

    /* The carry is that of unsigned numbers, whatever the type. */
    PtxType bits = {KIND_UNSIGNED, instr->type.bits};
    unsigned __int128 left = ptx_extend(bits, a);
    unsigned __int128 right = (unsigned __int128)ptx_extend(bits, b) + (instr->form & FORM_TAKES_CARRY && *carry);
    unsigned __int128 result = instr->op == PTX_SUB ? left - right : left + right;

    if (instr->form & FORM_GIVES_CARRY) *carry = result >> bits.bits & 1;
    return (uint64_t)result;
}
