/* Builds SLP trees bottom-up: matches the words of a `put` against each other, from the last operation back to the
 * records that were read. */
#include "backend/llvm/cpu/slp.h"

#include "ir/analysis/cold.h"
#include "ir/passes/passes.h"
#include "ir/support/hash.h"

enum {
    MOST_NODES = 256,
    MOST_BESIDE_REPEATED = 4, /* nodes; what a repeated value is made from may be computed a second time */
    LONGEST_INVARIANTS = 16,  /* words that differ; each takes a register */
    SHORTEST_COPIED = 16,     /* bytes; shorter records are compressed faster than they are copied */
};

typedef struct {
    Arena *arena;
    const Function *kernel;
    const Rounds *rounds;
    const bool *unchecked, *inside;
    const Fact *facts;
    const bool *is_cold; /* by value: it has no row that a node could repeat */
    /* By value: of a `take` or `peek` that stands in the body, 1 + the records between it and the round's first. */
    uint32_t *ahead;
    uint64_t *shapes; /* by value: alike for words that are made alike, whatever the order of operands that commute */
    bool *needed;
    /* Of the `put` at hand. */
    uint32_t words, repeated, tries_left;
    SlpTree tree;
} SlpMatcher;

static const Instr *at(const SlpMatcher *matcher, Value value) { return ir_at(matcher->kernel, value); }

/* Whether the words of such records follow each other in memory, all of one size. Narrow ones are of one type too. */
static bool is_even(const Type *type) {
    bool even = !type->has_padding;
    for (uint32_t w = 1; type->has_narrow && w < type->words; w++)
        even = even && type_word_at(type, w) == type_word_at(type, 0);
    return even;
}

static bool are_records(const SlpMatcher *matcher, SlpNode *node) {
    for (uint32_t w = 0; w < matcher->words; w++) {
        const Instr *word = at(matcher, node->values[w]);
        Value access = word->kind == INSTR_FIELD ? word->operands[0] : node->values[w];
        uint32_t stream = at(matcher, access)->index;
        if (!matcher->ahead[access] || word->word != w) return false;
        if (w && (stream != node->stream || matcher->ahead[access] - 1 != node->ahead)) return false;

        node->stream = stream;
        node->ahead = matcher->ahead[access] - 1;
    }

    const Type *type = matcher->kernel->streams.items[node->stream].type;
    return type->words == matcher->words && is_even(type);
}

static bool is_invariant(const SlpMatcher *matcher, Value value) {
    return !matcher->inside[value] && matcher->facts[value].uniform;
}

static bool add_node(SlpMatcher *matcher, const Value *values, uint32_t *index);

static bool add_operands(SlpMatcher *matcher, SlpNode *node) {
    const Instr *first = at(matcher, node->values[0]);
    for (uint32_t w = 0; w < matcher->words; w++) {
        const Instr *instr = at(matcher, node->values[w]);
        if (instr->kind != INSTR_ARITH || instr->op != first->op || instr->type != first->type) return false;
        if (!matcher->inside[node->values[w]]) return false;
    }

    for (uint32_t k = 0; k < first->operand_count; k++) {
        Value *operands = ARENA_ARRAY(matcher->arena, Value, matcher->words);
        for (uint32_t w = 0; w < matcher->words; w++) {
            const Value *own = at(matcher, node->values[w])->operands;
            bool swapped = op_commutes(first->op, first->type) &&
                           matcher->shapes[own[0]] != matcher->shapes[first->operands[0]] &&
                           matcher->shapes[own[1]] == matcher->shapes[first->operands[0]];
            operands[w] = own[swapped ? 1 - k : k];
        }

        if (!add_node(matcher, operands, &node->operands[k])) return false;
    }
    return true;
}

static bool classify(SlpMatcher *matcher, SlpNode *node) {
    if (at(matcher, node->values[0])->is_wide) return false;

    bool same = true;
    bool invariant = true;
    for (uint32_t w = 0; w < matcher->words; w++) {
        same = same && node->values[w] == node->values[0];
        invariant = invariant && is_invariant(matcher, node->values[w]);
    }

    if (invariant) {
        node->kind = same ? SLP_SCALAR : SLP_INVARIANTS;
        return same || matcher->words <= LONGEST_INVARIANTS;
    }

    if (same) {
        node->kind = SLP_REPEATED;
        return ++matcher->repeated == 1 && !matcher->is_cold[node->values[0]];
    }

    node->kind = are_records(matcher, node) ? SLP_RECORDS : SLP_ARITH;
    return node->kind == SLP_RECORDS || add_operands(matcher, node);
}

static bool add_node(SlpMatcher *matcher, const Value *values, uint32_t *index) {
    for (*index = 0; *index < matcher->tree.count; ++*index)
        if (memcmp(matcher->tree.items[*index].values, values, matcher->words * sizeof *values) == 0) return true;

    SlpNode node = {.values = values};
    if (!matcher->tries_left) return false;
    matcher->tries_left--;

    if (!classify(matcher, &node)) return false;

    *index = matcher->tree.count;
    LIST_PUSH(matcher->arena, matcher->tree, node);
    return true;
}

static SlpTree match_put(SlpMatcher *matcher, const Instr *put) {
    matcher->words = put->operand_count - 1;
    if (matcher->words == 1 || !matcher->unchecked[put->index] || matcher->rounds->streams[put->index].accesses > 1)
        return (SlpTree){0};
    const Type *type = matcher->kernel->streams.items[put->index].type;
    if (!is_even(type)) return (SlpTree){0};

    if (!matcher->facts) matcher->facts = facts_of(matcher->arena, matcher->kernel);
    if (!matcher->is_cold) matcher->is_cold = cold_values_of(matcher->arena, matcher->kernel);

    matcher->tree = (SlpTree){0};
    matcher->repeated = 0;
    matcher->tries_left = MOST_NODES;

    uint32_t last = 0;
    if (!add_node(matcher, put->operands + 1, &last)) return (SlpTree){0};

    bool pays = ir_is_constant(matcher->kernel, put->operands[0], 1)
                    ? !matcher->repeated || matcher->tree.count <= MOST_BESIDE_REPEATED
                    : matcher->tree.items[last].kind == SLP_RECORDS && type->bytes >= SHORTEST_COPIED &&
                          matcher->kernel->streams.items[matcher->tree.items[last].stream].type->bytes == type->bytes;
    return pays ? matcher->tree : (SlpTree){0};
}

static void need_operands(void *context, Value value) {
    SlpMatcher *matcher = context;
    const Instr *instr = at(matcher, value);
    for (uint32_t i = 0; i < instr->operand_count; i++) matcher->needed[instr->operands[i]] = true;
}

static Block needed_body(SlpMatcher *matcher, const SlpTree *trees) {
    const Instr *loop = at(matcher, matcher->rounds->loop);
    const Block *body = &loop->region->body;
    need_operands(matcher, matcher->rounds->loop);
    ir_walk(matcher->kernel, &loop->region->phis, need_operands, matcher);

    for (uint32_t i = body->count; i-- > 0;) {
        Value value = body->items[i];
        const Instr *instr = at(matcher, value);
        matcher->needed[value] |= instr_effect(instr) == EFFECT_WRITES;

        if (trees[value].count)
            matcher->needed[instr->operands[0]] = true;
        else if (matcher->needed[value])
            ir_walk(matcher->kernel, &(Block){&value, 1, 1}, need_operands, matcher);

        for (uint32_t s = 0; s < trees[value].count; s++)
            if (trees[value].items[s].kind == SLP_REPEATED) matcher->needed[trees[value].items[s].values[0]] = true;
    }

    Block needed = {0};
    for (uint32_t i = 0; i < body->count; i++)
        if (matcher->needed[body->items[i]]) LIST_PUSH(matcher->arena, needed, body->items[i]);
    return needed;
}

/* A hash of how the value is computed, which tells which operands of a commuting operation correspond. A collision
 * can make a match fail, but cannot make a wrong one succeed. */
static uint64_t shape_of(const SlpMatcher *matcher, Value value) {
    const Instr *instr = at(matcher, value);
    uint64_t shape = instr->kind + 1;
    if (instr->kind == INSTR_ARITH) shape += instr->op << 8;
    if (matcher->ahead[value]) shape += ((uint64_t)instr->index << 32) + (matcher->ahead[value] << 8);
    for (uint32_t i = 0; i < instr->operand_count; i++) shape += matcher->shapes[instr->operands[i]];

    shape = hash_mix(0, shape);
    return shape ^ shape >> 29;
}

SlpPlan slp_plan_of(Arena *arena, const Function *kernel, const Rounds *rounds, const bool *unchecked,
                    const bool *inside) {
    SlpMatcher matcher = {arena,
                          kernel,
                          rounds,
                          unchecked,
                          inside,
                          .ahead = ARENA_ARRAY(arena, uint32_t, kernel->instrs.count),
                          .shapes = ARENA_ARRAY(arena, uint64_t, kernel->instrs.count),
                          .needed = ARENA_ARRAY(arena, bool, kernel->instrs.count)};

    SlpTree *trees = ARENA_ARRAY(arena, SlpTree, kernel->instrs.count);
    uint32_t *taken = ARENA_ARRAY(arena, uint32_t, kernel->streams.count);
    const Block *body = &ir_at(kernel, rounds->loop)->region->body;

    /* A tree reads its records at the `put`, and a `poke` may have changed them by then. */
    bool pokes = false;
    for (Value value = 1; value < kernel->instrs.count; value++) pokes |= is_kind(kernel, value, INSTR_POKE);

    for (uint32_t i = 0; i < body->count; i++) {
        Value value = body->items[i];
        const Instr *instr = ir_at(kernel, value);
        bool reads = !pokes && (instr->kind == INSTR_TAKE || instr->kind == INSTR_PEEK);

        if (reads && unchecked[instr->index] && rounds->streams[instr->index].rows == 1)
            matcher.ahead[value] = 1 + taken[instr->index] + (instr->kind == INSTR_PEEK ? instr->distance : 0);
        if (instr->kind == INSTR_TAKE) taken[instr->index] += kernel->lanes;

        if (instr->kind == INSTR_PUT) trees[value] = match_put(&matcher, instr);
        matcher.shapes[value] = shape_of(&matcher, value);
    }

    return (SlpPlan){trees, needed_body(&matcher, trees)};
}
