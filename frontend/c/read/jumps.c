/* Turns `continue`, `return` and a switch's `break` into `if`s, so that the loop passes need know only `break`.
 *
 *     if (v < 0) continue;        if (v >= 0) {
 *     y[i] = v;             ->        y[i] = v;
 *                                 }
 *
 * Where the jump is deeper, it sets a flag that guards what follows. A `return` in a loop also breaks out of it.
 */
#include "frontend/c/read/reader.h"

typedef struct {
    Arena *arena;
    CStmtKind jump;
    CVariable *flag;
} JumpRemoval;

static bool always_jumps(CBlock block, CStmtKind jump) {
    const CStmt *last = block.count ? block.items[block.count - 1] : NULL;
    if (last && last->kind == C_IF) return always_jumps(last->body, jump) && always_jumps(last->otherwise, jump);
    return last && last->kind == jump;
}

static CBlock joined(Arena *arena, CBlock first, CBlock second) {
    CBlock both = {0};
    c_add_all(arena, &both, first);
    c_add_all(arena, &both, second);
    return both;
}

static void raise_flag(JumpRemoval *removal, CBlock *block, Place place) {
    c_add_assign(removal->arena, block, place, c_use(removal->arena, removal->flag),
                 c_integer(removal->arena, C_BOOL, true));
}

/* The body of a loop that a `return` leaves. */
static CBlock breaking_out(JumpRemoval *removal, CBlock block) {
    Arena *arena = removal->arena;
    CBlock rewritten = {0};
    for (uint32_t i = 0; i < block.count; i++) {
        CStmt stmt = *block.items[i];
        const CStmt *leave = c_stmt(arena, (CStmt){C_BREAK, .place = stmt.place});
        if (stmt.kind == C_RETURN) {
            raise_flag(removal, &rewritten, stmt.place);
            LIST_PUSH(arena, rewritten, leave);
            break;
        }

        bool has_jump = c_is_loop(&stmt) && c_jumps_out(stmt.body, C_RETURN);
        stmt.body = breaking_out(removal, stmt.body);
        stmt.otherwise = breaking_out(removal, stmt.otherwise);
        c_add(arena, &rewritten, stmt);
        if (has_jump)
            c_add_if(arena, &rewritten, stmt.place, c_use(arena, removal->flag), c_block_of(arena, leave), (CBlock){0});
    }
    return rewritten;
}

static CBlock without(JumpRemoval *removal, CBlock block) {
    Arena *arena = removal->arena;
    uint32_t first = 0;
    while (first < block.count && !c_jumps_out(c_part(block, first, first + 1), removal->jump)) first++;
    if (first == block.count) return block;

    CBlock rewritten = joined(arena, c_part(block, 0, first), (CBlock){0});
    const CStmt *stmt = block.items[first];
    CBlock rest = c_part(block, first + 1, block.count);
    if (stmt->kind == removal->jump) {
        raise_flag(removal, &rewritten, stmt->place);
        return rewritten;
    }

    if (c_is_loop(stmt)) {
        LIST_PUSH(arena, rewritten, c_with_body(arena, stmt, breaking_out(removal, stmt->body)));
    } else {
        CBlock arms[] = {stmt->body, stmt->otherwise};
        for (uint32_t k = 0; k < 2; k++) {
            if (!always_jumps(arms[k], removal->jump)) continue;
            arms[!k] = joined(arena, arms[!k], rest);
            rest = (CBlock){0};
        }
        c_add_if(arena, &rewritten, stmt->place, stmt->value, without(removal, arms[0]), without(removal, arms[1]));
    }

    if (rest.count)
        c_add_if(arena, &rewritten, stmt->place, c_unary(arena, C_NOT, c_use(arena, removal->flag)),
                 without(removal, rest), (CBlock){0});
    return rewritten;
}

/* A flag that nothing tests goes with the rest of the dead code. */
CBlock c_without_jumps(Arena *arena, CBlock block, CStmtKind jump, Place place) {
    if (!c_jumps_out(block, jump)) return block;

    JumpRemoval removal = {arena, jump, c_new_variable(arena, jump == C_RETURN ? "returned" : "skips", C_BOOL, place)};
    CBlock rewritten = {0};
    c_add_declare(arena, &rewritten, place, removal.flag, NULL);
    c_add_all(arena, &rewritten, without(&removal, block));
    return rewritten;
}
