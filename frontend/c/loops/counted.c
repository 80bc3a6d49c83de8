/* Finds the loops that count. A `while` whose condition compares a variable with a bound, and whose body steps that
 * variable once, becomes a `for` with an `int` counter of its own:
 *
 *     i = 0;                            i = max(int(n), 0);
 *     while (i < n) {                   for (int i2 = 0; i2 < int(n); i2++)
 *         y[i] = x[i];           ->         y[i2] = x[i2];
 *         i += 1;
 *     }
 *
 * Where that is not plain to see, the `for` counts the rounds from zero, and the variable is left to simplify.c.
 */
#include "frontend/c/loops/loops.h"

const CExpr *c_has_rounds(Arena *arena, const CStmt *loop) {
    int32_t span = 0;
    if (loop->runs) return c_integer(arena, C_BOOL, true);
    if (loop->end->kind != C_CONSTANT && c_polynomial_is_constant(c_difference(arena, loop->end, loop->start), &span))
        return c_integer(arena, C_BOOL, loop->step > 0 ? span > 0 : span < 0);

    if (loop->start->kind == C_CONSTANT) return c_binary(arena, loop->step > 0 ? C_GT : C_LT, loop->end, loop->start);
    return c_binary(arena, loop->step > 0 ? C_LT : C_GT, loop->start, loop->end);
}

/* Whether it is made of `int`s that are not negative, and is itself hardly larger than they. */
static bool is_natural(const CExpr *expr) {
    if (c_is_operation(expr, C_ADD) || (c_is_operation(expr, C_MUL) && (expr->operands[0]->kind == C_CONSTANT ||
                                                                        expr->operands[1]->kind == C_CONSTANT)))
        return is_natural(expr->operands[0]) && is_natural(expr->operands[1]);
    if (expr->kind == C_CONVERT)
        return !expr->type->has_narrow && c_is_integer(expr->type) && is_natural(expr->operands[0]);
    return expr->kind == C_VARIABLE ? expr->variable->is_natural
                                    : c_is_int_constant(expr, NULL) && expr->bits < INT32_MAX / 2;
}

const CExpr *c_rounds(Arena *arena, const CStmt *loop) {
    const CExpr *span =
        loop->step > 0 ? c_minus(arena, loop->end, loop->start) : c_minus(arena, loop->start, loop->end);
    const CExpr *one = c_number(arena, 1);
    int32_t step = MAX(loop->step, -loop->step);

    /* From far below zero to far above it is more than an `int` holds. */
    const CExpr *low = loop->step > 0 ? loop->start : c_plus(arena, loop->end, one);
    const Type *type = step == 1 || is_natural(low) ? C_INT : type_word(WORD_UINT);
    const CExpr *steps =
        c_binary(arena, C_DIV, c_convert(arena, type, c_minus(arena, span, one)), c_integer(arena, type, step));
    return c_plus(arena, c_convert(arena, C_INT, steps), one);
}

const CExpr *c_last_value(Arena *arena, const CStmt *loop) {
    return c_plus(arena, loop->start,
                  c_times(arena, c_minus(arena, c_rounds(arena, loop), c_number(arena, 1)), loop->step));
}

const CExpr *c_known_value(Arena *arena, CBlock block, const CVariable *variable) {
    for (uint32_t i = block.count; i-- > 0;) {
        const CStmt *stmt = block.items[i];
        if (stmt->kind == C_DECLARE && stmt->variable == variable)
            return c_convert(arena, variable->type, c_number(arena, 0));
        if (stmt->kind == C_ASSIGN && c_is_use(stmt->target, variable))
            return c_is_invariant(stmt->value, c_part(block, i, block.count)) ? stmt->value : NULL;
        if (c_assigns(c_just(&stmt), variable)) break;
    }
    return NULL;
}

static const CExpr *unconverted(const CExpr *expr) {
    while (expr->kind == C_CONVERT && c_is_integer(expr->operands[0]->type) &&
           expr->operands[0]->type->bytes <= expr->type->bytes)
        expr = expr->operands[0];
    return expr;
}

/* As `c_increment`, for an integer of any width, and in the type that the sum is made in. */
static const CExpr *any_increment(Arena *arena, const CStmt *stmt) {
    if (stmt->kind != C_ASSIGN || stmt->target->kind != C_VARIABLE || !c_is_integer(stmt->target->type)) return NULL;

    const CExpr *sum = stmt->value->kind == C_CONVERT ? stmt->value->operands[0] : stmt->value;
    bool adds = c_is_operation(sum, C_ADD);
    if (!(adds || c_is_operation(sum, C_SUB)) || !c_is_integer(sum->type) ||
        sum->type->bytes < stmt->value->type->bytes)
        return NULL;

    for (uint32_t k = 0; k <= adds; k++) {
        const CExpr *other = sum->operands[!k];
        if (c_equal(unconverted(sum->operands[k]), stmt->target) && !c_mentions(other, stmt->target->variable))
            return adds ? other : c_unary(arena, C_NEGATE, other);
    }
    return NULL;
}

const CExpr *c_increment(Arena *arena, const CStmt *stmt) {
    const CExpr *added = any_increment(arena, stmt);
    return added && !stmt->target->type->has_narrow ? c_convert(arena, stmt->target->type, added) : NULL;
}

/* Recognising */

/* `counter + offset` is compared with `bound`, and the loop goes on while `op` holds. Or else `side` is, such as
 * `i + m`, `2 * i` or `n - i`, which moves `slope` times as fast as the counter. */
typedef struct {
    CVariable *counter;
    int64_t offset;
    const CExpr *side;
    int64_t slope;
    COperator op;
    const CExpr *bound;

    CBlock body;      /* without the test of a `do` */
    bool tests_last;  /* it is a `do` */
    uint32_t step_at; /* the statement that steps */
    const CExpr *step, *start;
} Counting;

/* Finds the counter in a side of the test, and gives the slope; or 0. */
static int64_t slope_of(const CExpr *side, Counting *counting) {
    enum { LARGEST_SLOPE = 64 };
    side = unconverted(side);
    if (side->kind == C_VARIABLE) {
        counting->counter = side->variable;
        return c_assigns(counting->body, side->variable) && !side->type->has_narrow;
    }
    if (!c_is_operation(side, C_ADD) && !c_is_operation(side, C_SUB) && !c_is_operation(side, C_MUL)) return 0;

    uint32_t k = c_is_invariant(side->operands[0], counting->body);
    const CExpr *other = side->operands[!k];
    int64_t slope = c_is_invariant(other, counting->body) ? slope_of(side->operands[k], counting) : 0;
    if (side->op != C_MUL) return k && side->op == C_SUB ? -slope : slope;

    bool is_small = other->kind == C_CONSTANT && other->bits <= LARGEST_SLOPE && (slope == 1 || slope == -1);
    return is_small ? slope * (int64_t)other->bits : 0;
}

static bool match_side(const CExpr *whole, Counting *counting) {
    enum { LARGEST_OFFSET = 1 << 16 };
    const CExpr *side = unconverted(whole);
    counting->offset = 0;
    counting->side = NULL;
    counting->slope = 1;
    if (c_is_operation(side, C_ADD) && side->operands[1]->kind == C_CONSTANT &&
        side->operands[1]->bits < LARGEST_OFFSET) {
        counting->offset = (int64_t)side->operands[1]->bits;
        side = unconverted(side->operands[0]);
    }

    counting->counter = side->variable;
    if (side->kind == C_VARIABLE && c_assigns(counting->body, side->variable)) return true;

    counting->offset = 0;
    counting->side = whole;
    counting->slope = slope_of(whole, counting);
    return counting->slope && counting->op != C_NE;
}

/* `i - k >= 0` is `k <= i`, since an `int` does not overflow. */
static const CExpr *as_upper_bound(Arena *arena, const CExpr *test, CBlock body) {
    if (test->kind != C_OPERATION || !c_is_comparison(test->op) || !c_is_integer(test->operands[0]->type)) return NULL;

    const CExpr *a = test->operands[0];
    const CExpr *b = test->operands[1];
    if (c_is_operation(a, C_SUB) && a->type == C_INT && c_equal(b, c_number(arena, 0))) {
        b = a->operands[1];
        a = a->operands[0];
    }

    bool is_mirrored = test->op == C_GT || test->op == C_GE;
    const CExpr *bound = is_mirrored ? a : b;
    if (test->op == C_EQ || test->op == C_NE || !c_is_invariant(bound, body)) return NULL;
    return is_mirrored ? c_binary(arena, c_mirrored(test->op), b, a) : c_binary(arena, test->op, a, b);
}

/* `k < a && k <= b` as a test against the lower bound. The second may not load, since C does not always get to it. */
static const CExpr *with_one_bound(Arena *arena, const CExpr *test, CBlock body) {
    if (!c_is_operation(test, C_BOTH) || c_loads(test->operands[1]) || c_any_expr(test, c_is_helper_call, NULL))
        return test;

    const CExpr *a = as_upper_bound(arena, test->operands[0], body);
    const CExpr *b = as_upper_bound(arena, test->operands[1], body);
    if (!a || !b || a->kind != C_OPERATION || b->kind != C_OPERATION || !c_equal(a->operands[0], b->operands[0]))
        return test;

    /* A loop that counts stops the run at a bound that is far below any `int`. */
    if (a->operands[0]->type == C_INT64) return test;
    if (a->op == b->op) return c_binary(arena, a->op, a->operands[0], c_min(arena, a->operands[1], b->operands[1]));

    const CExpr *end = (a->op == C_LT ? a : b)->operands[1];
    const CExpr *last = (a->op == C_LT ? b : a)->operands[1];
    const CExpr *after_last = c_binary(arena, C_ADD, last, c_integer(arena, last->type, 1));
    return c_binary(arena, C_LT, a->operands[0], c_choice(arena, c_binary(arena, C_LT, last, end), after_last, end));
}

static bool match_test(Arena *arena, const CStmt *loop, Counting *counting) {
    const CExpr *test = with_one_bound(arena, loop->value, loop->body);
    const CStmt *last = loop->body.count ? loop->body.items[loop->body.count - 1] : NULL;
    counting->body = loop->body;
    counting->tests_last = test->kind == C_CONSTANT && test->bits && last && last->kind == C_IF &&
                           last->body.items[0]->kind == C_BREAK && !last->otherwise.count;
    if (counting->tests_last) {
        test = c_unary(arena, C_NOT, last->value);
        counting->body.count--;
    }
    if (test->kind != C_OPERATION || !c_is_comparison(test->op) || test->op == C_EQ ||
        !c_is_integer(test->operands[0]->type))
        return false;

    for (uint32_t k = 0; k < 2; k++) {
        counting->op = k ? c_mirrored(test->op) : test->op;
        counting->bound = test->operands[!k];
        if (match_side(test->operands[k], counting)) return c_is_invariant(counting->bound, counting->body);
    }
    return false;
}

static bool match_step(Arena *arena, Counting *counting) {
    CBlock body = counting->body;
    uint32_t at = 0;
    while (!c_assigns(c_part(body, at, at + 1), counting->counter)) at++;

    const CExpr *step = any_increment(arena, body.items[at]);
    if (!step || c_assigns(c_part(body, at + 1, body.count), counting->counter) || !c_is_invariant(step, body))
        return false;
    counting->step_at = at;
    counting->step = step;

    /* A step that is not constant is taken to go toward the bound, or the loop would not end. */
    if (step->kind != C_CONSTANT)
        return counting->op != C_NE && !counting->side && !counting->counter->type->has_narrow && !c_loads(step);

    enum { LARGEST_STEP = 1 << 24 };
    int64_t value = step->type->has_wide ? (int64_t)step->bits : (int32_t)step->bits;
    bool is_unit = value == 1 || value == -1;
    counting->step = c_number(arena, value);
    if (!value || value > LARGEST_STEP || value < -LARGEST_STEP) return false;

    /* A narrow counter wraps unless its bound stops it first. */
    const Type *type = counting->counter->type;
    bool is_signed = word_type_is_signed(type->word);
    if (type->has_narrow && (!is_unit || counting->tests_last || (counting->op == C_NE && is_signed))) return false;
    if (counting->op != C_NE) return (value * counting->slope > 0) == (counting->op == C_LT || counting->op == C_LE);

    /* With `!=`, an unsigned counter may mean to wrap, as that of a ring buffer does. */
    const CExpr *from_zero = value > 0 ? counting->start : counting->bound;

    counting->op = value > 0 ? C_LT : C_GT;
    return is_unit && (is_signed || (from_zero && from_zero->kind == C_CONSTANT && !from_zero->bits));
}

/* A variable that is declared in a round, as a subscript's parts often are, is taken to be assigned wherever it is
 * used. */
static bool is_always_assigned(CBlock body, const CVariable *variable) {
    for (uint32_t i = 0; i < body.count; i++)
        if (body.items[i]->kind != C_IF && c_assigns(c_part(body, i, i + 1), variable)) return true;
    return c_declares(body, variable);
}

static bool moves_with_loop(const void *context, const CExpr *expr) {
    const CBlock *body = context;
    if (expr->kind != C_ELEMENT && expr->kind != C_INDEX) return false;

    Arena arena = {0};
    bool moves = false;
    for (uint32_t d = expr->kind == C_INDEX; d < expr->count; d++) {
        CPolynomial subscript = c_polynomial(&arena, expr->operands[d]);
        for (uint32_t i = 0; i < subscript.count; i++)
            for (uint32_t k = 0; k < subscript.items[i].count; k++) {
                const CExpr *atom = subscript.items[i].atoms[k];
                atom = atom->kind == C_CONVERT ? atom->operands[0] : atom;
                moves |= atom->kind == C_VARIABLE && is_always_assigned(*body, atom->variable);
            }
    }
    arena_free(&arena);
    return moves;
}

static bool is_small_constant(const CExpr *expr) {
    return expr && expr->kind == C_CONSTANT &&
           (expr->bits < INT32_MAX / 2 || (word_type_is_signed(expr->type->word) && -expr->bits < INT32_MAX / 2));
}

/* Whether the number of rounds can be an `int`. In another type that follows from the limit on arrays, if the loop
 * walks along one to its end. */
static bool fits_int(const Counting *counting) {
    const Type *type = counting->counter->type;
    bool is_int = type == C_INT && counting->bound->type == C_INT;
    bool has_break = c_jumps_out(counting->body, C_BREAK);

    /* A loop that can be left may have the largest `int` for a bound, to mean none. */
    bool has_end = counting->op == C_LT || counting->op == C_GT || is_small_constant(counting->bound);
    if (has_break) return is_int && has_end && counting->step->kind == C_CONSTANT;
    if (is_int) return true;

    if (counting->start && counting->start->kind == C_CONSTANT && !is_small_constant(counting->start)) return false;
    if (counting->bound->kind == C_CONSTANT && !is_small_constant(counting->bound)) return false;
    return (is_small_constant(counting->bound) && is_small_constant(counting->start)) ||
           c_any_expr_in(counting->body, moves_with_loop, &counting->body);
}

/* Rewriting */

/* The test that a bound is an `int`, or null if it must be. */
static const CExpr *at_most_int(Arena *arena, const CExpr *value) {
    const Type *type = unconverted(value)->type;
    if (type == C_INT || type->has_narrow || value->kind == C_CONSTANT) return NULL;
    return c_binary(arena, C_LT, value, c_integer(arena, value->type, INT32_MAX));
}

/* Keeps a bound in a variable if it loads, or if the loop changes what it is made of. */
static const CExpr *held(Arena *arena, CBlock *out, const CStmt *loop, const char *name, const char *part,
                         const CExpr *value) {
    if (!c_loads(value) && c_is_invariant(value, loop->body)) return value;
    return c_add_temporary(arena, out, loop->place, arena_format(arena, "%s_%s", name, part), value);
}

static CBlock before_breaks(Arena *arena, CBlock block, const CStmt *stmt) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt copy = *block.items[i];
        if (copy.kind == C_BREAK) LIST_PUSH(arena, rewritten, stmt);
        if (copy.kind == C_IF) {
            copy.body = before_breaks(arena, copy.body, stmt);
            copy.otherwise = before_breaks(arena, copy.otherwise, stmt);
        }
        c_add(arena, &rewritten, copy);
    }
    return rewritten;
}

static void count_with_counter(Arena *arena, CBlock *out, const CStmt *loop, const Counting *counting) {
    const char *name = counting->counter->name;
    const CExpr *old = c_use(arena, counting->counter);
    int32_t step = (int32_t)counting->step->bits;
    int64_t past = counting->op == C_LE ? 1 : counting->op == C_GE ? -1 : 0;
    const CExpr *bound = held(arena, out, loop, name, "end", counting->bound);

    CStmt counted = {C_FOR, loop->place, c_new_variable(arena, name, C_INT, loop->place), .step = step,
                     .pragma = loop->pragma};
    counted.start = c_tidy(arena, held(arena, out, loop, name, "start", counting->start ? counting->start : old));
    counted.variable->is_natural = step > 0 && counting->start && is_natural(counting->start);
    counted.end = c_plus(arena, c_convert(arena, C_INT, bound), c_number(arena, past - counting->offset));
    counted.fits = at_most_int(arena, bound);
    if (counted.fits && word_type_is_signed(bound->type->word))
        counted.fits = c_binary(arena, C_BOTH, counted.fits,
                                c_binary(arena, C_GT, bound, c_integer(arena, bound->type, -INT32_MAX)));
    if (counting->tests_last) {
        const CExpr *second = c_plus(arena, counted.start, c_number(arena, step > 0 ? 1 : -1));
        counted.end = step > 0 ? c_max(arena, counted.end, second) : c_min(arena, counted.end, second);
        counted.runs = true;
    }

    /* The old variable gets its last value first, and a `break` puts that right. Mostly both are dead code. */
    const CExpr *after = c_plus(arena, c_last_value(arena, &counted), counting->step);
    after = c_choice(arena, c_has_rounds(arena, &counted), after, counted.start);
    c_add_assign(arena, out, loop->place, old, c_convert(arena, old->type, after));

    const CExpr *now = c_convert(arena, old->type, c_use(arena, counted.variable));
    c_add_all(arena, &counted.body, c_replace_in(arena, c_part(counting->body, 0, counting->step_at), old, now));
    c_add_all(arena, &counted.body, c_part(counting->body, counting->step_at + 1, counting->body.count));
    counted.body =
        before_breaks(arena, counted.body, c_stmt(arena, (CStmt){C_ASSIGN, loop->place, .target = old, .value = now}));
    c_add(arena, out, counted);
}

/* An unsigned counter also ends its loop by going down through zero, with a step that is negative in all but its type.
 */
static const CExpr *or_down_through_zero(Arena *arena, const Counting *counting, const CExpr *from,
                                         const CExpr *rounds) {
    if (word_type_is_signed(from->type->word) || counting->step->kind == C_CONSTANT ||
        (from->kind == C_CONSTANT && !from->bits))
        return rounds;

    const Type *signed_type = type_word(counting->counter->type->has_wide ? WORD_INT64 : WORD_INT);
    const CExpr *step = c_convert(arena, signed_type, counting->step);
    const CExpr *steps = c_binary(arena, C_DIV, from, c_convert(arena, from->type, c_unary(arena, C_NEGATE, step)));
    return c_choice(arena, c_binary(arena, C_LT, step, c_integer(arena, signed_type, 0)),
                    c_binary(arena, C_ADD, steps, c_integer(arena, from->type, 1)), rounds);
}

/* The rounds of a loop that tests first, in the type of its bound. */
static const CExpr *rounds_from(Arena *arena, const Counting *counting, const CExpr *from) {
    const Type *type = from->type;
    bool rises = counting->op == C_LT || counting->op == C_LE;
    bool is_strict = counting->op == C_LT || counting->op == C_GT;
    const CExpr *high = rises ? counting->bound : from;
    const CExpr *low = rises ? from : counting->bound;
    const CExpr *step = counting->side ? c_times(arena, counting->step, (int32_t)counting->slope) : counting->step;
    step = c_convert(arena, type, rises ? step : c_unary(arena, C_NEGATE, step));
    const CExpr *one = c_integer(arena, type, 1);

    const CExpr *rounds = c_binary(arena, C_SUB, high, low);
    if (!is_strict || !c_equal(step, one)) {
        rounds = is_strict ? c_binary(arena, C_SUB, rounds, one) : rounds;
        rounds = c_binary(arena, C_ADD, c_binary(arena, C_DIV, rounds, step), one);
    }
    if (rises) rounds = or_down_through_zero(arena, counting, from, rounds);

    if (rounds == high && !word_type_is_signed(type->word)) return rounds;
    return c_choice(arena, c_binary(arena, is_strict ? C_LT : C_LE, low, high), rounds, c_integer(arena, type, 0));
}

static void count_rounds(Arena *arena, CBlock *out, const CStmt *loop, const Counting *counting) {
    const Type *type = counting->bound->type;
    const CExpr *from = counting->start ? counting->start : c_use(arena, counting->counter);

    /* A `do` has one round, and then is a `while`. */
    if (counting->tests_last) from = c_binary(arena, C_ADD, from, c_convert(arena, from->type, counting->step));
    if (counting->side) from = c_replace(arena, counting->side, c_use(arena, counting->counter), from);
    from = c_binary(arena, C_ADD, c_convert(arena, type, from), c_integer(arena, type, counting->offset));
    const CExpr *rounds =
        c_binary(arena, C_ADD, rounds_from(arena, counting, from), c_integer(arena, type, counting->tests_last));
    if (rounds->kind != C_CONSTANT) rounds = c_add_temporary(arena, out, loop->place, "rounds", rounds);

    CStmt counted = {C_FOR,
                     loop->place,
                     c_new_variable(arena, "i", C_INT, loop->place),
                     .body = counting->body,
                     .start = c_number(arena, 0),
                     .end = c_convert(arena, C_INT, rounds),
                     .step = 1};
    counted.variable->is_natural = true;
    counted.runs = counting->tests_last;
    counted.fits = at_most_int(arena, rounds);
    counted.pragma = loop->pragma;
    c_add(arena, out, counted);
}

/* A round that starts with `if (k > last) break;` gives its loop a second bound. */
static const CStmt *with_leading_break_as_bound(Arena *arena, const CStmt *loop) {
    const CStmt *first = loop->body.count ? loop->body.items[0] : NULL;
    if (!first || first->kind != C_IF || !first->body.count || first->body.items[0]->kind != C_BREAK ||
        first->otherwise.count)
        return loop;

    CStmt bounded = *c_with_body(arena, loop, c_part(loop->body, 1, loop->body.count));
    const CExpr *both = c_binary(arena, C_BOTH, loop->value, c_unary(arena, C_NOT, first->value));
    bounded.value = with_one_bound(arena, both, loop->body);
    return bounded.value == both ? loop : c_stmt(arena, bounded);
}

static void count_loop(Arena *arena, CBlock *out, const CStmt *loop) {
    loop = with_leading_break_as_bound(arena, loop);
    Counting counting = {0};
    if (match_test(arena, loop, &counting))
        counting.start = c_known_value(arena, *out, counting.counter);
    else
        counting.counter = NULL;
    if (!counting.counter || !match_step(arena, &counting) || !fits_int(&counting)) {
        LIST_PUSH(arena, *out, loop);
        return;
    }

    CBlock rest = c_part(counting.body, counting.step_at + 1, counting.body.count);
    bool steps_last = !c_block_mentions(rest, counting.counter) && !c_jumps_out(rest, C_BREAK);
    bool is_used = c_block_mentions(c_part(counting.body, 0, counting.step_at), counting.counter);
    bool is_int = counting.counter->type == C_INT && counting.bound->type == C_INT;

    /* An `int` can stand for a counter of another type if it starts at the same number. */
    bool is_signed =
        word_type_is_signed(counting.bound->type->word) && word_type_is_signed(counting.counter->type->word);
    bool has_plain_start =
        counting.start && counting.op != C_GT && counting.op != C_GE &&
        (is_natural(counting.start) ||
         (is_signed && (is_small_constant(counting.start) || unconverted(counting.start)->type == C_INT)));

    if (counting.step->kind == C_CONSTANT && !counting.side && steps_last && (is_used || counting.step->bits == 1) &&
        (is_int || has_plain_start || (counting.counter->type->has_narrow && counting.bound->type == C_INT)))
        count_with_counter(arena, out, loop, &counting);
    else
        count_rounds(arena, out, loop, &counting);
}

/* Outer loops come first, so that the bounds of inner ones are seen to be made of `int`s. */
CBlock c_count_loops(Arena *arena, CBlock block) {
    CBlock out = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        if (block.items[i]->kind == C_WHILE)
            count_loop(arena, &out, block.items[i]);
        else
            LIST_PUSH(arena, out, block.items[i]);

        CStmt stmt = *out.items[--out.count];
        stmt.body = c_count_loops(arena, stmt.body);
        stmt.otherwise = c_count_loops(arena, stmt.otherwise);
        c_add(arena, &out, stmt);
    }
    return out;
}
