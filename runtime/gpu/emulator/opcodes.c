/* Reads a PTX opcode with its modifiers. */
#include <stdlib.h>
#include <string.h>

#include "runtime/gpu/emulator/emulator.h"

static const struct {
    const char *text;
    uint32_t operands;
} ops[] = {
#define X(id, text, operands) {text, operands},
    PTX_OPS(X)
#undef X
};

typedef struct {
    const char *text;
    uint32_t value;
} PtxModifier;

enum { IS_ORDERED = IS_LESS | IS_EQUAL | IS_GREATER };

static const PtxModifier relations[] = {
    {"eq", IS_EQUAL},
    {"ne", IS_LESS | IS_GREATER},
    {"lt", IS_LESS},
    {"le", IS_LESS | IS_EQUAL},
    {"gt", IS_GREATER},
    {"ge", IS_GREATER | IS_EQUAL},
    {"lo", IS_LESS},
    {"ls", IS_LESS | IS_EQUAL},
    {"hi", IS_GREATER},
    {"hs", IS_GREATER | IS_EQUAL},
    {"equ", IS_EQUAL | IS_UNORDERED},
    {"neu", IS_LESS | IS_GREATER | IS_UNORDERED},
    {"ltu", IS_LESS | IS_UNORDERED},
    {"leu", IS_LESS | IS_EQUAL | IS_UNORDERED},
    {"gtu", IS_GREATER | IS_UNORDERED},
    {"geu", IS_GREATER | IS_EQUAL | IS_UNORDERED},
    {"num", IS_ORDERED},
    {"nan", IS_UNORDERED},
    {NULL, 0},
};

static const PtxModifier atomics[] = {{"add", PTX_ADD}, {"min", PTX_MIN}, {"max", PTX_MAX}, {"and", PTX_AND},
                                      {"or", PTX_OR},   {"xor", PTX_XOR}, {NULL, 0}};

static const PtxModifier carry_takers[] = {{"addc", PTX_ADD}, {"subc", PTX_SUB}, {"madc", PTX_MAD}, {NULL, 0}};

static const PtxModifier windows[] = {{"param", WINDOW_PARAMETERS},
                                      {"local", WINDOW_LOCAL},
                                      {"shared", WINDOW_SHARED},
                                      {"global", WINDOW_GLOBAL},
                                      {NULL, 0}};

/* The modifiers with no bit ask for what the emulator does anyway. */
static const PtxModifier forms[] = {
    {"hi", FORM_HIGH},
    {"wide", FORM_WIDE},
    {"rn", FORM_NEAREST},
    {"rni", FORM_WHOLE},
    {"rzi", FORM_WHOLE | FORM_TOWARD_ZERO},
    {"rmi", FORM_WHOLE | FORM_DOWN},
    {"rpi", FORM_WHOLE | FORM_UP},
    {"l", FORM_LEFT},
    {"clamp", FORM_CLAMP},
    {"relaxed", FORM_RELAXED},
    {"nc", FORM_NONCOHERENT},
    {"cas", FORM_SWAP},
    {"cc", FORM_GIVES_CARRY},
    {"v2", FORM_TWO},
    {"v4", FORM_FOUR},
    {"lo", 0},
    {"r", 0},
    {"wrap", 0},
    {"gpu", 0},
    {"gl", 0},
    {"uni", 0},
    {"sync", 0},
    {"idx", 0},
    {"ballot", 0},
    {"to", 0},
    {NULL, 0},
};

static bool matches(const char *text, const char *word, size_t length) {
    return strlen(text) == length && memcmp(text, word, length) == 0;
}

static bool look_up(const PtxModifier *names, const char *word, size_t length, uint32_t *value) {
    while (names->text && !matches(names->text, word, length)) names++;
    *value = names->value;
    return names->text;
}

static bool read_type(const char *word, size_t length, PtxType *type) {
    if (matches("pred", word, length)) {
        *type = (PtxType){KIND_UNSIGNED, 1};
        return true;
    }

    char *end = NULL;
    unsigned long bits = length > 1 ? strtoul(word + 1, &end, 10) : 0;
    if (end != word + length || !strchr("busf", *word) || (*word == 'f' && bits == 8)) return false;
    *type = (PtxType){*word == 'f' ? KIND_FLOAT : *word == 's' ? KIND_SIGNED : KIND_UNSIGNED, (uint8_t)bits};
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

static bool read_modifier(const char *word, size_t length, PtxInstr *instr) {
    uint32_t value = 0;
    if (instr->op == PTX_SETP && look_up(relations, word, length, &value))
        instr->relations = (uint8_t)value;
    else if (instr->op == PTX_ATOM && look_up(atomics, word, length, &value))
        instr->atomic = (PtxOp)value;
    else if (look_up(windows, word, length, &value))
        instr->window = (uint8_t)value;
    else if (look_up(forms, word, length, &value))
        instr->form |= value;
    else
        return read_type(word, length, instr->type.bits ? &instr->source : &instr->type);
    return true;
}

/* Without `.rn`, ptxas may fuse or approximate. */
static bool is_exact(const PtxInstr *instr) {
    PtxOp op = instr->op;
    if (instr->type.kind != KIND_FLOAT) return op != PTX_FMA && op != PTX_SQRT && op != PTX_RCP;
    if (instr->type.bits == 16) return op == PTX_CVT;
    if (op == PTX_ADD || op == PTX_SUB || op == PTX_MUL || op == PTX_FMA || op == PTX_DIV || op == PTX_SQRT ||
        op == PTX_RCP)
        return instr->form & FORM_NEAREST;
    return op == PTX_MOV || op == PTX_CVT || op == PTX_NEG || op == PTX_ABS || op == PTX_SELP || op == PTX_SETP ||
           op == PTX_MIN || op == PTX_MAX || op == PTX_LD || op == PTX_ST;
}

/* Only sums and differences of 32-bit and 64-bit integers have a carry. */
static bool has_valid_carry(const PtxInstr *instr) {
    if (!(instr->form & (FORM_TAKES_CARRY | FORM_GIVES_CARRY))) return true;
    return (instr->op == PTX_ADD || instr->op == PTX_SUB || instr->op == PTX_MAD) && instr->type.kind != KIND_FLOAT &&
           instr->type.bits >= 32 && !(instr->form & FORM_WIDE);
}

bool ptx_read_opcode(const char *word, PtxInstr *instr) {
    size_t length = strcspn(word, ".");
    uint32_t op = 0;
    if (look_up(carry_takers, word, length, &op))
        instr->form |= FORM_TAKES_CARRY;
    else
        while (op < COUNT_OF(ops) && !matches(ops[op].text, word, length)) op++;
    if (op == COUNT_OF(ops) || !length) return false;
    instr->op = (PtxOp)op;

    while (word[length]) {
        word += length + 1;
        length = strcspn(word, ".");
        if (!read_modifier(word, length, instr)) return false;
    }

    bool has_type = instr->type.bits && (op == PTX_CVT) == (instr->source.bits != 0);
    bool needs_none = op == PTX_BRA || op == PTX_RET || op == PTX_BAR || op == PTX_BARRIER || op == PTX_MEMBAR;
    return (has_type || needs_none) && is_exact(instr) && has_valid_carry(instr);
}

uint32_t ptx_operand_count(const PtxInstr *instr) {
    return ops[instr->op].operands + ptx_vector_size(instr) - 1 + (instr->form & FORM_SWAP ? 1 : 0);
}
