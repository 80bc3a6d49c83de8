/* An interval tree, kept balanced as a treap. Control code that never waits leaves an access for each of its strips, so
 * a list would take quadratic time. */
#include "driver/svm/accesses.h"

struct AccessNode {
    Access access;
    uint64_t priority;
    uint64_t highest; /* the greatest `high` in this subtree */
    AccessNode *left, *right;
};

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

/* The first consecutive words of a pattern between two addresses. */
static WordPattern first_within(WordPattern pattern, uint64_t low, uint64_t high) {
    low = MAX(low, pattern.low);
    high = MIN(high, pattern.high);

    if (pattern.stride) {
        uint64_t run_start = low - (low - pattern.low) % pattern.stride;
        if (low >= run_start + pattern.run) low = run_start += pattern.stride;
        high = MIN(high, run_start + pattern.run);
    }
    return low < high ? (WordPattern){.low = low, .high = high} : (WordPattern){0};
}

/* Tries each run of the sparser one, until the two have stood in every position to each other that they can. */
WordPattern patterns_meet(WordPattern a, WordPattern b) {
    if (a.stride < b.stride) return patterns_meet(b, a);
    if (!b.stride) return first_within(a, b.low, b.high);

    WordPattern run = first_within(a, b.low, b.high);
    for (uint64_t left = b.stride / common_divisor(a.stride, b.stride) + 1; left > 0 && run.high; left--) {
        WordPattern shared = first_within(b, run.low, run.high);
        if (shared.high) return shared;
        run = first_within(a, run.high, b.high);
    }
    return (WordPattern){0};
}

static AccessNode *updated(AccessNode *node) {
    node->highest = node->access.words.high;
    if (node->left) node->highest = MAX(node->highest, node->left->highest);
    if (node->right) node->highest = MAX(node->highest, node->right->highest);
    return node;
}

/* All of `left` comes before all of `right`. */
static AccessNode *merge(AccessNode *left, AccessNode *right) {
    if (!left || !right) return left ? left : right;

    if (left->priority > right->priority) {
        left->right = merge(left->right, right);
        return updated(left);
    }
    right->left = merge(left, right->left);
    return updated(right);
}

static void split(AccessNode *node, uint64_t address, AccessNode **before, AccessNode **after) {
    if (!node) {
        *before = *after = NULL;
    } else if (node->access.words.low <= address) {
        split(node->right, address, &node->right, after);
        *before = updated(node);
    } else {
        split(node->left, address, before, &node->left);
        *after = updated(node);
    }
}

/* The finaliser of SplitMix64, which makes a count look random. */
static uint64_t scrambled(uint64_t count) {
    count = (count ^ count >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    count = (count ^ count >> 27) * UINT64_C(0x94d049bb133111eb);
    return count ^ count >> 31;
}

void accesses_add(Arena *arena, AccessTree *tree, Access access) {
    AccessNode *node = tree->unused ? tree->unused : ARENA_NEW(arena, AccessNode);
    tree->unused = node->left;
    *node = (AccessNode){.access = access, .priority = scrambled(++tree->added)};

    AccessNode *before = NULL, *after = NULL;
    split(tree->root, access.words.low, &before, &after);
    tree->root = merge(merge(before, updated(node)), after);
}

typedef struct {
    AccessTree *tree;
    uint64_t low, high;
    bool (*keeps)(void *context, const Access *access);
    void *context;
} Sieve;

static AccessNode *sift(const Sieve *sieve, AccessNode *node) {
    if (!node || node->highest <= sieve->low) return node;

    node->left = sift(sieve, node->left);
    if (node->access.words.low >= sieve->high) return updated(node);

    bool is_kept = node->access.words.high <= sieve->low || sieve->keeps(sieve->context, &node->access);
    node->right = sift(sieve, node->right);
    if (is_kept) return updated(node);

    AccessNode *rest = merge(node->left, node->right);
    node->left = sieve->tree->unused;
    sieve->tree->unused = node;
    return rest;
}

void accesses_sift(AccessTree *tree, uint64_t low, uint64_t high, bool (*keeps)(void *context, const Access *access),
                   void *context) {
    tree->root = sift(&(Sieve){tree, low, high, keeps, context}, tree->root);
}
