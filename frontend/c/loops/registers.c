/* Moves values that pass through memory into variables, since a kernel cannot read what it writes. This is Callahan,
 * Carr and Kennedy's scalar replacement, in its two plain cases.
 *
 * An element that is used again and again:             A value that an earlier round wrote:
 *
 *     double y_i = y[i];                                   float y_before = y[0];
 *     for (k ...) y_i += a[k];                             for (i = 1 ...) { y_before += x[i]; y[i] = y_before; }
 *     y[i] = y_i;
 */
#include "frontend/c/loops/loops.h"

/* The most rounds back that a value is carried from. */
enum { FARTHEST_CARRY = 8 };

typedef struct {
    const CExpr *element, *with;
} ElementSwap;

static const CExpr *swap_element(void *context, const CExpr *expr) {
    const ElementSwap *swap = context;
    return c_same_element(expr, swap->element) ? swap->with : NULL;
}

static CBlock with_element_as(Arena *arena, CBlock block, const CExpr *element, CVariable *variable) {
    return c_rewrite_block(arena, block, swap_element, &(ElementSwap){element, c_use(arena, variable)});
}

static CVariable *register_for(Arena *arena, const CExpr *element, const char *suffix) {
    const char *name = arena_format(arena, "%s_%s", element->variable->name, suffix);
    CVariable *variable = c_new_variable(arena, name, element->type, element->place);
    variable->stands_for = element;
    return variable;
}

static bool stays_put(const CExpr *element, CBlock block) {
    for (uint32_t d = 0; d < element->count; d++)
        if (!c_is_invariant(element->operands[d], block)) return false;
    return true;
}

/* Promotion */

/* The statements of a block from the first that touches an element to the last. */
typedef struct {
    uint32_t from, to;
    uint32_t reads, writes;
    bool is_rewritten; /* it is touched again after a write, or written in part */
    uint64_t spared;   /* by all the writes */
} Span;

static Span span_of(const CRegion *region, const CExpr *element) {
    Span span = {.from = UINT32_MAX, .spared = UINT64_MAX};
    FOR_EACH_ACCESS(access, *region) {
        if (!c_same_element(access->element, element)) continue;

        span.from = MIN(span.from, access->top);
        span.to = access->top + 1;
        span.is_rewritten |= span.writes > 0;
        span.is_rewritten |=
            access->is_write && (access->nest != region->around || access->stmt->target->kind != C_ELEMENT);
        if (access->is_write) span.spared &= access->spared;
        span.writes += access->is_write;
        span.reads += !access->is_write;
    }
    return span;
}

static bool is_alone(CProver *prover, CBlock code, const CNest *around, const CExpr *element, uint64_t spared) {
    CRegion region = c_region(prover->arena, code, around);
    CAccess kept = {.element = element, .spared = spared, .nest = around};
    FOR_EACH_ACCESS(other, region) {
        if (c_same_element(other->element, element) || (!other->is_write && c_fields_differ(&kept, other))) continue;
        if (c_may_meet(prover, &region, &kept, other, NULL, 0)) return false;
    }
    return true;
}

static CBlock flagging_writes(Arena *arena, CBlock block, const CVariable *kept, CVariable *flag) {
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        stmt.body = flagging_writes(arena, stmt.body, kept, flag);
        stmt.otherwise = flagging_writes(arena, stmt.otherwise, kept, flag);
        c_add(arena, &rewritten, stmt);
        if (stmt.kind == C_ASSIGN && c_root(stmt.target)->variable == kept)
            c_add_assign(arena, &rewritten, stmt.place, c_use(arena, flag), c_integer(arena, C_BOOL, true));
    }
    return rewritten;
}

/* Whether the code assigns every field of the struct before it does anything else with it. */
static bool fills_fields(CBlock code, const CVariable *record) {
    enum { MOST_FIELDS = 63 };
    if (record->type->kind != TYPE_RECORD || record->type->count > MOST_FIELDS) return false;

    uint64_t unset = (UINT64_C(1) << record->type->count) - 1;
    for (uint32_t i = 0; i < code.count && unset; i++) {
        const CStmt *stmt = code.items[i];
        if (!c_block_mentions(c_just(&stmt), record)) continue;
        if (stmt->kind != C_ASSIGN || stmt->target->kind != C_FIELD || !c_is_use(stmt->target->operands[0], record) ||
            c_mentions(stmt->value, record))
            break;
        unset &= ~(UINT64_C(1) << stmt->target->bits);
    }
    return !unset;
}

/* Whether every run of the code assigns all of a variable, or of that part of one. */
static bool always_assigns(Arena *arena, CBlock code, const CExpr *part) {
    for (uint32_t i = 0; i < code.count; i++) {
        const CStmt *stmt = code.items[i];
        if (stmt->kind == C_ASSIGN && c_equal(stmt->target, part)) return true;

        const CExpr *runs = stmt->kind == C_FOR ? c_has_rounds(arena, stmt) : NULL;
        bool enters = runs ? runs->kind == C_CONSTANT && runs->bits && !c_jumps_out(stmt->body, C_BREAK)
                           : stmt->otherwise.count && always_assigns(arena, stmt->otherwise, part);
        if (enters && always_assigns(arena, stmt->body, part)) return true;
    }

    bool has_all = part->type->kind != TYPE_WORD && code.count >= part->type->count;
    for (uint32_t k = 0; has_all && k < part->type->count; k++)
        has_all = always_assigns(arena, code,
                                 part->type->kind == TYPE_RECORD ? c_field(arena, part, k)
                                                                 : c_index(arena, part, c_number(arena, k)));
    return has_all;
}

/* An element that may not exist is stored only if the code has written it. */
static void add_promoted(Arena *arena, CBlock *out, CBlock code, const CExpr *element, uint64_t spared, bool exists) {
    const CExpr *last = element->operands[element->count - 1];
    CVariable *kept = register_for(arena, element, last->kind == C_VARIABLE ? last->variable->name : "value");
    CExpr load = *element;
    load.is_speculative = !exists;
    code = with_element_as(arena, code, element, kept);
    bool is_round_trip = (exists || kept->type->kind != TYPE_WORD) && !always_assigns(arena, code, c_use(arena, kept));
    c_add_declare(arena, out, element->place, kept, NULL);
    if (!fills_fields(code, kept))
        c_add(arena, out,
              (CStmt){C_ASSIGN, element->place, .target = c_use(arena, kept),
                      .value = c_expr(arena, load, element->operands, element->count), .is_round_trip = is_round_trip});

    CBlock store = {0};
    c_add(arena, &store,
          (CStmt){C_ASSIGN, element->place, .target = element, .value = c_use(arena, kept), .spared = spared,
                  .is_round_trip = is_round_trip});

    if (exists) {
        c_add_all(arena, out, code);
        c_add_all(arena, out, store);
        return;
    }

    CVariable *is_written =
        c_new_variable(arena, arena_format(arena, "%s_is_written", element->variable->name), C_BOOL, element->place);
    c_add_declare(arena, out, element->place, is_written, NULL);
    c_add_all(arena, out, flagging_writes(arena, code, kept, is_written));
    c_add_if(arena, out, element->place, c_use(arena, is_written), store, (CBlock){0});
}

/* Promotes one element of the block, if it can. `before` is null in a kernel, where a load cannot fail. */
static bool promote_one(CProver *prover, CBlock *block, const CNest *around, const CBlock *before) {
    Arena *arena = prover->arena;
    CRegion region = c_region(arena, *block, around);

    FOR_EACH_ACCESS(write, region) {
        const CExpr *element = write->element;
        if (!write->is_write) continue;

        Span span = span_of(&region, element);
        CBlock code = c_part(*block, span.from, span.to);
        if (!stays_put(element, code) || c_jumps_out(code, C_BREAK)) continue;

        bool exists = c_always_touches(arena, code, element) ||
                      (before && stays_put(element, *before) && c_always_touches(arena, *before, element));
        bool gains_stream = exists && write->guards.count;
        if (!(span.is_rewritten || gains_stream) ||
            (!exists && (before || (code.count == 1 && code.items[0]->kind == C_IF && write->nest == around))))
            continue;
        if (!is_alone(prover, code, around, element, span.spared)) continue;

        CBlock rewritten = {0};
        c_add_all(arena, &rewritten, c_part(*block, 0, span.from));
        add_promoted(arena, &rewritten, code, element, span.spared, exists);
        c_add_all(arena, &rewritten, c_part(*block, span.to, block->count));
        *block = rewritten;
        return true;
    }
    return false;
}

/* Carrying */

/* How many rounds before `read` the same element was written by `write`; or 0. */
static uint32_t carry_distance(Arena *arena, const CStmt *loop, const CExpr *write, const CExpr *stride,
                               const CExpr *read) {
    int32_t distance = 0;
    int64_t step = 0;
    if (c_is_int_constant(stride, &step)) {
        bool is_behind = step && c_distance(read, write, &distance) && distance % step == 0;
        return is_behind && distance / step > 0 && distance / step <= FARTHEST_CARRY ? (uint32_t)(distance / step) : 0;
    }
    if (write->variable != read->variable || !c_stride(arena, loop, read)) return 0;

    for (int32_t rounds = 1; rounds <= FARTHEST_CARRY; rounds++)
        if (!c_difference(arena, c_offset(arena, write),
                          c_plus(arena, c_offset(arena, read), c_times(arena, stride, rounds)))
                 .count)
            return (uint32_t)rounds;
    return 0;
}

/* The element that `write` goes to, so many rounds before the counter is `now`. */
static const CExpr *written_before(Arena *arena, const CStmt *loop, const CExpr *write, const CExpr *now,
                                   uint32_t rounds) {
    const CExpr *then = c_minus(arena, now, c_number(arena, (int64_t)rounds * loop->step));
    const CExpr **subscripts = ARENA_ARRAY(arena, const CExpr *, write->count);
    for (uint32_t d = 0; d < write->count; d++)
        subscripts[d] = c_tidy(arena, c_replace(arena, write->operands[d], c_use(arena, loop->variable), then));
    return c_expr(arena, *write, subscripts, write->count);
}

/* The farthest back that a read of the loop takes what `write` wrote, if all such reads can have it from variables. */
static uint32_t rounds_to_carry(CProver *prover, const CRegion *region, const CAccess *write) {
    Arena *arena = prover->arena;
    const CStmt *loop = region->block.items[0];
    const CExpr *stride = c_stride(arena, loop, write->element);
    uint32_t farthest = 0;
    if (!stride) return 0;

    FOR_EACH_ACCESS(read, *region) {
        uint32_t distance = carry_distance(arena, loop, write->element, stride, read->element);
        if (!distance) continue;
        if (read->is_write) return 0;

        FOR_EACH_ACCESS(other, *region) {
            if (other->is_write && other != write && c_may_follow(prover, region, other, read)) return 0;
        }

        /* A stride that is only known at run time could be zero. */
        if (stride->kind != C_CONSTANT && c_may_follow_later(prover, region, write, write)) return 0;
        if (!c_fields_differ(write, read) && c_always_touches(arena, loop->body, read->element))
            farthest = MAX(farthest, distance);
    }
    return farthest;
}

/* The first values are loaded in front of the loop, which must have a round. */
static const CStmt *carried(Arena *arena, CBlock *front, const CStmt *loop, const CStmt *write, uint32_t rounds) {
    CVariable *now = register_for(arena, write->target, "now");
    CBlock body = {0};
    for (uint32_t i = 0; i < loop->body.count; i++) {
        if (loop->body.items[i] == write) {
            c_add_declare(arena, &body, write->place, now, write->value);
            CStmt store = *write;
            if (!write->is_round_trip) store.value = c_use(arena, now);
            c_add(arena, &body, store);
        } else {
            LIST_PUSH(arena, body, loop->body.items[i]);
        }
    }

    CVariable *earlier[FARTHEST_CARRY + 1] = {now};
    for (uint32_t k = 1; k <= rounds; k++) {
        const CExpr *element = written_before(arena, loop, write->target, c_use(arena, loop->variable), k);
        earlier[k] = register_for(arena, element, rounds == 1 ? "before" : arena_format(arena, "%u_before", k));
        c_add_declare(arena, front, write->place, earlier[k],
                      written_before(arena, loop, write->target, loop->start, k));
        body = with_element_as(arena, body, element, earlier[k]);
    }
    for (uint32_t k = rounds; k > 0; k--)
        c_add_assign(arena, &body, write->place, c_use(arena, earlier[k]), c_use(arena, earlier[k - 1]));
    return c_with_body(arena, loop, body);
}

static bool carry_one(CProver *prover, CBlock *front, const CStmt **loop, const CNest *around) {
    CRegion region = c_region(prover->arena, c_block_of(prover->arena, *loop), around);
    FOR_EACH_ACCESS(write, region) {
        if (!write->is_write || write->guards.count || write->nest->loop != *loop ||
            write->stmt->target->kind != C_ELEMENT)
            continue;

        uint32_t rounds = rounds_to_carry(prover, &region, write);
        if (!rounds) continue;
        *loop = carried(prover->arena, front, *loop, write->stmt, rounds);
        return true;
    }
    return false;
}

/* Bounds */

static bool is_bounded_by(const void *variable, const CStmt *stmt) {
    return stmt->kind == C_FOR && (c_mentions(stmt->start, variable) || c_mentions(stmt->end, variable));
}

/* Moves in front of a loop that runs the loads that give its inner loops the same bounds in every round. */
static const CStmt *with_fixed_bounds(Arena *arena, CBlock *front, const CStmt *loop) {
    CBlock body = loop->body;
    CBlock kept = {0};
    for (uint32_t i = 0; i < body.count; i++) {
        const CStmt *next = i + 1 < body.count ? body.items[i + 1] : NULL;
        CBlock rest = c_part(body, i + 2, body.count);
        CVariable *bound =
            body.items[i]->kind == C_DECLARE && next && next->kind == C_ASSIGN ? body.items[i]->variable : NULL;

        if (bound && c_is_use(next->target, bound) && c_is_invariant(next->value, c_just(&loop)) &&
            !c_assigns(rest, bound) && c_any_stmt(rest, is_bounded_by, bound) && !c_jumps_out(kept, C_BREAK)) {
            c_add_declare(arena, front, next->place, bound, next->value);
            i++;
        } else {
            LIST_PUSH(arena, kept, body.items[i]);
        }
    }
    return kept.count < body.count ? c_with_body(arena, loop, kept) : loop;
}

/* The walk */

static CBlock in_block(CProver *prover, CBlock block, const CNest *around, const CBlock *before);

static void add_loop(CProver *prover, CBlock *out, const CStmt *loop, const CNest *around) {
    Arena *arena = prover->arena;
    loop = c_with_body(arena, loop, in_block(prover, loop->body, c_nest_in(arena, around, loop), NULL));

    CBlock front = {0};
    while (loop->kind == C_FOR && !c_jumps_out(loop->body, C_BREAK) && carry_one(prover, &front, &loop, around))
        continue;
    if (!front.count) {
        LIST_PUSH(arena, *out, loop);
        return;
    }

    CStmt running = *loop;
    running.runs = true;
    c_add(arena, &front, running);
    c_add_if(arena, out, loop->place, c_has_rounds(arena, loop), front, (CBlock){0});
}

static CBlock in_block(CProver *prover, CBlock block, const CNest *around, const CBlock *before) {
    enum { MOST_PROMOTIONS = 64 };
    for (uint32_t i = 0; i < MOST_PROMOTIONS && promote_one(prover, &block, around, before); i++) continue;

    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        if (c_is_loop(&stmt)) {
            add_loop(prover, &rewritten, block.items[i], around);
            continue;
        }

        stmt.body = in_block(prover, stmt.body, around, NULL);
        stmt.otherwise = in_block(prover, stmt.otherwise, around, NULL);
        c_add(prover->arena, &rewritten, stmt);
    }
    return rewritten;
}

CBlock c_keep_in_registers(CProver *prover, const CStmt *loop, const CNest *around, CBlock before) {
    CBlock code = {0};
    if (loop->runs) loop = with_fixed_bounds(prover->arena, &code, loop);
    c_add_all(prover->arena, &code, in_block(prover, c_block_of(prover->arena, loop), around, &before));
    return code;
}
