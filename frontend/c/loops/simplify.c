/* Brings subscripts into terms of loop counters, by forward substitution and induction variables.
 *
 *     int row = i * n;
 *     for (j = 0; j < n; j++)               for (j = 0; j < n; j++)
 *         y[k++] = x[row + j];       ->         y[k + j] = x[i * n + j];
 *                                           k += max(n, 0);
 *
 * Each pass uncovers work for the other, one level of a nest at a time.
 */
#include "frontend/c/loops/loops.h"

typedef struct {
    CVariable *variable;
    const CExpr *value; /* its low 32 bits */
} Equation;

typedef struct {
    Arena *arena;
    LIST(Equation) known;
} Equations;

/* Forward substitution */

static const CExpr *known_atom(const Equations *equations, const CExpr *atom) {
    const CExpr *use = atom->kind == C_CONVERT ? atom->operands[0] : atom;
    for (uint32_t i = 0; i < equations->known.count; i++)
        if (c_is_use(use, equations->known.items[i].variable)) return equations->known.items[i].value;
    return NULL;
}

static const CExpr *substituted(const Equations *equations, const CExpr *expr) {
    Arena *arena = equations->arena;
    CPolynomial polynomial = c_polynomial(arena, expr);
    for (uint32_t i = 0; i < polynomial.count; i++) {
        for (uint32_t k = 0; k < polynomial.items[i].count; k++) {
            const CExpr **atom = &polynomial.items[i].atoms[k];
            if (known_atom(equations, *atom))
                *atom = known_atom(equations, *atom);
            else if (c_is_call(*atom, "min") || c_is_call(*atom, "max"))
                *atom = c_call(arena, C_INT, (*atom)->name,
                               C_EXPRS(substituted(equations, (*atom)->operands[0]),
                                       substituted(equations, (*atom)->operands[1])));
        }
    }
    return c_tidy(arena, c_polynomial_expr(arena, polynomial, C_INT));
}

static const CExpr *in_subscripts(void *context, const CExpr *expr) {
    const Equations *equations = context;
    if (expr->kind != C_ELEMENT && expr->kind != C_INDEX) return NULL;

    expr = c_rewrite_operands(equations->arena, expr, in_subscripts, context);
    const CExpr **operands = ARENA_COPY(equations->arena, const CExpr *, expr->operands, expr->count);
    for (uint32_t d = expr->kind == C_INDEX; d < expr->count; d++) operands[d] = substituted(equations, operands[d]);
    return c_expr(equations->arena, *expr, operands, expr->count);
}

/* Worth repeating in each subscript: a few sums and products of variables. */
static bool is_simple(Arena *arena, const CExpr *value) {
    enum { MOST_TERMS = 12 };
    CPolynomial polynomial = c_polynomial(arena, value);
    for (uint32_t i = 0; i < polynomial.count; i++) {
        for (uint32_t k = 0; k < polynomial.items[i].count; k++) {
            const CExpr *atom = polynomial.items[i].atoms[k];
            bool is_extreme = (c_is_call(atom, "min") || c_is_call(atom, "max")) && atom->operands[1]->kind != C_CALL;
            if (atom->kind == C_CONVERT && c_is_integer(atom->operands[0]->type)) atom = atom->operands[0];
            if (atom->kind != C_VARIABLE && !(is_extreme && atom->operands[0]->kind == C_VARIABLE && !c_loads(atom)))
                return false;
        }
    }
    return polynomial.count <= MOST_TERMS;
}

/* The equations that the block leaves true. Only the latest are kept, which bounds the work on long functions. */
static Equations surviving(const Equations *equations, CBlock block) {
    enum { MOST_EQUATIONS = 64 };
    Equations kept = {.arena = equations->arena};
    for (uint32_t i = equations->known.count - MIN(equations->known.count, MOST_EQUATIONS); i < equations->known.count;
         i++) {
        Equation equation = equations->known.items[i];
        if (!c_assigns(block, equation.variable) && c_is_invariant(equation.value, block))
            LIST_PUSH(kept.arena, kept.known, equation);
    }
    return kept;
}

static bool can_be_known(const CVariable *variable) {
    return c_is_integer(variable->type) && !variable->is_in_memory && !variable->type->has_narrow &&
           variable->type != C_BOOL;
}

/* After `v += c`, what was said of `v` holds of `v - c`. */
static void shift_equations(Equations *equations, CVariable *variable, int32_t step) {
    Arena *arena = equations->arena;
    const CExpr *atom = c_convert(arena, C_INT, c_use(arena, variable));
    Equations shifted = {.arena = arena};

    for (uint32_t i = 0; i < equations->known.count; i++) {
        Equation equation = equations->known.items[i];
        bool moves = c_mentions(equation.value, variable);
        if (equation.variable == variable || (moves && !c_slope(arena, equation.value, variable))) continue;
        if (moves)
            equation.value =
                c_tidy(arena, c_replace(arena, equation.value, atom, c_minus(arena, atom, c_number(arena, step))));
        LIST_PUSH(arena, shifted.known, equation);
    }
    *equations = shifted;
}

static void learn(Equations *equations, CStmt *stmt) {
    Arena *arena = equations->arena;
    CVariable *variable = stmt->target->variable;
    const CExpr *value = substituted(equations, stmt->value);
    const CExpr *step = c_minus(arena, value, c_convert(arena, C_INT, stmt->target));

    /* A step is written as one, for the passes that look for steps. */
    bool is_step = c_mentions(value, variable) && !c_mentions(step, variable) && is_simple(arena, step);
    if (is_step && !variable->type->has_wide)
        stmt->value = c_binary(arena, C_ADD, stmt->target, c_convert(arena, variable->type, step));
    if (is_step && step->kind == C_CONSTANT) {
        shift_equations(equations, variable, (int32_t)step->bits);
        return;
    }

    const CStmt *assignment = stmt;
    *equations = surviving(equations, c_just(&assignment));
    if (is_simple(arena, value) && !c_mentions(value, variable))
        LIST_PUSH(arena, equations->known, (Equation){variable, value});
}

/* `if (x > best) best = x;` is `best = max(x, best);`. */
static void find_extreme(Arena *arena, CStmt *stmt) {
    const CStmt *only = stmt->body.count == 1 && !stmt->otherwise.count ? stmt->body.items[0] : NULL;
    if (!only || only->kind != C_ASSIGN || only->target->kind != C_VARIABLE || only->target->type->kind != TYPE_WORD)
        return;

    const Type *compared = stmt->value->count == 2 ? stmt->value->operands[0]->type : only->target->type;
    const Type *type = only->target->type->has_narrow && compared == C_INT ? C_INT : only->target->type;
    const CExpr *value =
        c_choice(arena, stmt->value, c_convert(arena, type, only->value), c_convert(arena, type, only->target));
    if (value->kind == C_CALL && stmt->value->kind != C_CONSTANT)
        *stmt = (CStmt){C_ASSIGN, only->place, .target = only->target,
                        .value = c_convert(arena, only->target->type, value)};
}

static CBlock substitute(Equations equations, CBlock block) {
    Arena *arena = equations.arena;
    CBlock rewritten = {0};
    equations.known.capacity = equations.known.count;

    for (uint32_t i = 0; i < block.count; i++) {
        CBlock here = c_part(block, i, i + 1);
        if (c_is_loop(block.items[i])) equations = surviving(&equations, here);
        CStmt stmt = c_rewrite_own(arena, block.items[i], in_subscripts, &equations);

        if (stmt.kind == C_FOR) {
            stmt.start = substituted(&equations, stmt.start);
            stmt.end = substituted(&equations, stmt.end);
        }
        stmt.body = substitute(equations, stmt.body);
        stmt.otherwise = substitute(equations, stmt.otherwise);
        if (stmt.kind == C_IF) find_extreme(arena, &stmt);

        if (stmt.kind == C_ASSIGN && stmt.target->kind == C_VARIABLE && can_be_known(stmt.target->variable))
            learn(&equations, &stmt);
        else
            equations = surviving(&equations, here);
        if (stmt.kind == C_DECLARE && can_be_known(stmt.variable))
            LIST_PUSH(arena, equations.known, (Equation){stmt.variable, c_number(arena, 0)});
        c_add(arena, &rewritten, stmt);
    }
    return rewritten;
}

/* Induction variables */

/* What one round adds to the variable, if every round adds the same. Otherwise null. */
static const CExpr *step_of(Arena *arena, const CStmt *loop, const CVariable *variable) {
    if (!can_be_known(variable) || !c_assigns(loop->body, variable) || c_declares(loop->body, variable)) return NULL;

    const CExpr *total = c_integer(arena, variable->type, 0);
    for (uint32_t i = 0; i < loop->body.count; i++) {
        if (!c_assigns(c_part(loop->body, i, i + 1), variable)) continue;

        const CExpr *step = c_increment(arena, loop->body.items[i]);
        if (!step || c_loads(step) || !c_is_invariant(step, c_just(&loop))) return NULL;
        total = c_binary(arena, C_ADD, total, step);
    }
    return total;
}

/* A counter that moves by more than one would make the round's number a quotient. */
static const CStmt *with_unit_step(Arena *arena, CBlock *out, const CStmt *loop) {
    if (loop->step == 1 || loop->step == -1) return loop;

    CStmt unit = *loop;
    unit.variable = c_new_variable(arena, "round", C_INT, loop->place);
    unit.start = c_number(arena, 0);
    unit.end = c_choice(arena, c_has_rounds(arena, loop), c_rounds(arena, loop), unit.start);
    if (unit.end->kind != C_CONSTANT) unit.end = c_add_temporary(arena, out, loop->place, "rounds", unit.end);
    unit.step = 1;

    unit.body = (CBlock){0};
    c_add_declare(arena, &unit.body, loop->place, loop->variable,
                  c_plus(arena, loop->start, c_times(arena, c_use(arena, unit.variable), loop->step)));
    c_add_all(arena, &unit.body, loop->body);
    return c_stmt(arena, unit);
}

static const CExpr *advanced(Arena *arena, const CExpr *value, const CExpr *rounds, const CExpr *step) {
    return c_binary(arena, C_ADD, value, c_binary(arena, C_MUL, c_convert(arena, value->type, rounds), step));
}

static bool add_without_inductions(Arena *arena, CBlock *out, const CStmt *loop) {
    CVariables variables = c_jumps_out(loop->body, C_BREAK) ? (CVariables){0} : c_variables_in(arena, loop->body);
    CBlock after = {0};

    for (uint32_t i = 0; i < variables.count; i++) {
        const CExpr *step = step_of(arena, loop, variables.items[i]);
        if (!step) continue;
        loop = with_unit_step(arena, out, loop);

        const CExpr *shared = c_use(arena, variables.items[i]);
        CVariable *own = ARENA_COPY(arena, CVariable, variables.items[i], 1);
        const CExpr *round = c_times(arena, c_minus(arena, c_use(arena, loop->variable), loop->start), loop->step);
        CBlock body = {0};
        c_add_declare(arena, &body, loop->place, own, advanced(arena, shared, round, step));
        c_add_all(arena, &body, c_replace_in(arena, loop->body, shared, c_use(arena, own)));
        loop = c_with_body(arena, loop, body);

        const CExpr *end = loop->step > 0 ? c_max(arena, loop->end, loop->start) : c_min(arena, loop->end, loop->start);
        c_add_assign(arena, &after, loop->place, shared,
                     advanced(arena, shared, c_times(arena, c_minus(arena, end, loop->start), loop->step), step));
    }

    LIST_PUSH(arena, *out, loop);
    c_add_all(arena, out, after);
    return after.count;
}

static CBlock without_inductions(Arena *arena, CBlock block, bool *changed) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        stmt.body = without_inductions(arena, stmt.body, changed);
        stmt.otherwise = without_inductions(arena, stmt.otherwise, changed);

        if (stmt.kind == C_FOR)
            *changed |= add_without_inductions(arena, &rewritten, c_stmt(arena, stmt));
        else
            c_add(arena, &rewritten, stmt);
    }
    return rewritten;
}

CBlock c_simplify(Arena *arena, CBlock block) {
    enum { MOST_ROUNDS = 8 };
    bool changed = true;
    for (uint32_t round = 0; changed && round < MOST_ROUNDS; round++) {
        block = substitute((Equations){.arena = arena}, c_without_dead_code(arena, block));
        block = c_privatize(arena, c_without_dead_code(arena, block));

        changed = false;
        block = without_inductions(arena, block, &changed);
    }
    return c_without_dead_code(arena, block);
}
