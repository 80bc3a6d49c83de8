/* Statements. Every loop becomes a `while`, and a `switch` becomes `if`s. */
#include "frontend/c/read/reader.h"

static void read_statement(CReader *r, CXCursor stmt);

CBlock c_read_block(CReader *r, CXCursor stmt) {
    CBlock *outer = r->block;
    CBlock waiting = r->later;
    uint32_t visible = r->scope.bindings.count;
    CBlock block = {0};
    r->block = &block;
    r->later = (CBlock){0};

    read_statement(r, stmt);
    r->block = outer;
    r->later = waiting;
    r->scope.bindings.count = visible;
    return block;
}

/* Loops */

/* The parts of a loop. One that is absent is null. */
typedef struct {
    const CXCursor *start, *condition, *step, *body;
    bool tests_last;
} LoopParts;

static unsigned offset_of(CReader *r, CXSourceLocation location) {
    unsigned offset = 0;
    r->clang->getSpellingLocation(location, NULL, NULL, NULL, &offset);
    return offset;
}

/* libclang leaves out the clauses of a `for` that are empty. Those are found from its tokens, where it is spelled. */
static void find_empty_clauses(CReader *r, CXCursor loop, bool is_empty[3]) {
    CXFile file = NULL;
    unsigned start = 0;
    r->clang->getSpellingLocation(r->clang->getRangeStart(r->clang->getCursorExtent(loop)), &file, NULL, NULL, &start);
    const Source *source = c_source_of(r, file);

    enum { LONGEST_HEAD = 4096 };
    unsigned end = (unsigned)MIN(source->size, (size_t)start + LONGEST_HEAD);
    CXSourceRange range = r->clang->getRange(r->clang->getLocationForOffset(r->unit, file, start),
                                             r->clang->getLocationForOffset(r->unit, file, end));
    CXToken *tokens = NULL;
    unsigned count = 0;
    r->clang->tokenize(r->unit, range, &tokens, &count);

    for (unsigned i = 1, depth = 0, clause = 0; i < count && clause < 3; i++) {
        const char *text = source->text + offset_of(r, r->clang->getTokenLocation(r->unit, tokens[i]));
        bool is_comment = text[0] == '/' && (text[1] == '*' || text[1] == '/');
        if (depth == 1 && (*text == ';' || *text == ')'))
            clause++;
        else if (depth && !is_comment)
            is_empty[clause] = false;
        depth += (*text == '(') - (*text == ')');
    }
    r->clang->disposeTokens(r->unit, tokens, count);
}

static LoopParts parts_of_for(CReader *r, CXCursor loop, Cursors children) {
    bool is_empty[3] = {children.count < 4, children.count < 4, children.count < 4};
    if (children.count == 2 || children.count == 3) find_empty_clauses(r, loop, is_empty);
    if (children.count != 4U - is_empty[0] - is_empty[1] - is_empty[2])
        c_refuse(r, loop, "a macro hides which clause of this `for` is empty; write the loop out");

    const CXCursor *clauses[3] = {0};
    for (uint32_t k = 0, next = 0; k < 3; k++)
        if (!is_empty[k]) clauses[k] = &children.items[next++];
    return (LoopParts){clauses[0], clauses[1], clauses[2], &children.items[children.count - 1], false};
}

/* A condition, with what runs before it and the `++`s that follow it. */
typedef struct {
    CBlock before, after;
    const CExpr *holds;
} LoopTest;

static LoopTest read_test(CReader *r, const CXCursor *condition) {
    LoopTest test = {.holds = c_integer(r->arena, C_BOOL, true)};
    if (!condition) return test;

    CBlock *outer = r->block;
    r->block = &test.before;
    test.holds = c_read_condition(r, *condition);
    test.after = r->later;
    r->later = (CBlock){0};
    r->block = outer;
    return test;
}

static void add_exit(Arena *arena, CBlock *body, Place place, LoopTest test) {
    CBlock leave = {0};
    c_add_all(arena, &leave, test.after);
    c_add(arena, &leave, (CStmt){C_BREAK, .place = place});

    c_add_all(arena, body, test.before);
    c_add_if(arena, body, place, c_unary(arena, C_NOT, test.holds), leave, (CBlock){0});
    c_add_all(arena, body, test.after);
}

static void read_loop(CReader *r, CXCursor cursor, LoopParts parts) {
    Arena *arena = r->arena;
    Place place = c_place(r, cursor);
    if (parts.start) read_statement(r, *parts.start);

    uint32_t synchronized_calls = r->synchronized_calls;
    if (++r->scope.loop_depth > C_DEEPEST_NEST)
        c_refuse(r, cursor, "loops nest deeper than the limit of %d", C_DEEPEST_NEST);
    LoopTest test = parts.tests_last ? (LoopTest){0} : read_test(r, parts.condition);
    CBlock round = c_without_jumps(arena, c_read_block(r, *parts.body), C_CONTINUE, place);
    if (parts.step) c_add_all(arena, &round, c_read_block(r, *parts.step));
    if (parts.tests_last) test = read_test(r, parts.condition);
    r->scope.loop_depth--;

    if (parts.tests_last && test.holds->kind == C_CONSTANT && !test.holds->bits && !test.before.count) {
        c_add_all(arena, r->block, c_without_jumps(arena, round, C_BREAK, place));
        return;
    }

    /* `while (n--)` keeps its condition, and takes one more from `n` after its last round. */
    bool tests_first = !parts.tests_last && !test.before.count && !(test.after.count && c_jumps_out(round, C_BREAK));
    CStmt loop = {C_WHILE, place, .value = tests_first ? test.holds : c_integer(arena, C_BOOL, true)};
    loop.pragma = c_read_pragma(r, cursor);
    loop.pragma.is_parallel &= r->synchronized_calls == synchronized_calls;

    if (tests_first) c_add_all(arena, &loop.body, test.after);
    if (!tests_first && !parts.tests_last) add_exit(arena, &loop.body, place, test);
    c_add_all(arena, &loop.body, round);
    if (parts.tests_last) add_exit(arena, &loop.body, place, test);

    c_add(arena, r->block, loop);
    if (tests_first) c_add_all(arena, r->block, test.after);
}

/* Switches */

typedef struct {
    const CExpr *matches; /* null if only `default` leads here */
    bool is_default;
    CBlock body;
} SwitchArm;

typedef LIST(SwitchArm) SwitchArms;

static bool is_label(CXCursor stmt) { return stmt.kind == CXCursor_CaseStmt || stmt.kind == CXCursor_DefaultStmt; }

/* Notes the labels in front of a statement, and gives the statement. */
static CXCursor read_labels(CReader *r, CXCursor stmt, const CExpr *chooser, SwitchArm *arm) {
    for (; is_label(stmt); stmt = c_last_child(r, stmt)) {
        Cursors children = c_children(r, stmt);
        arm->is_default |= children.count == 1;
        if (children.count == 1) continue;

        const CExpr *first = c_convert(r->arena, chooser->type, c_read_value(r, children.items[0]));
        const CExpr *matches = c_binary(r->arena, children.count == 2 ? C_EQ : C_GE, chooser, first);
        if (children.count == 3) {
            const CExpr *last = c_convert(r->arena, chooser->type, c_read_value(r, children.items[1]));
            matches = c_binary(r->arena, C_BOTH, matches, c_binary(r->arena, C_LE, chooser, last));
        }
        arm->matches = arm->matches ? c_binary(r->arena, C_EITHER, arm->matches, matches) : matches;
    }
    return stmt;
}

/* The later arms see the variable too, so it is declared in front of them all. */
static void declare_in_arm(CReader *r, CXCursor stmt, SwitchArm *arm) {
    CBlock *outer = r->block;
    CBlock block = {0};
    r->block = &block;
    read_statement(r, stmt);
    r->block = outer;

    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *part = block.items[i];
        if (part->kind == C_DECLARE && part->value)
            c_refuse(r, stmt, "this array is shared by the cases; put it in braces after its label");
        c_add(r->arena, part->kind == C_DECLARE ? outer : &arm->body, *part);
    }
}

static bool ends_in_jump(CBlock block) {
    const CStmt *last = block.count ? block.items[block.count - 1] : NULL;
    return last && (last->kind == C_BREAK || last->kind == C_CONTINUE || last->kind == C_RETURN);
}

/* Arms that fall into one another, as one arm. Each of them runs if it is the one that is entered, or comes after that.
 */
static SwitchArm joined_arms(Arena *arena, const SwitchArm *arms, uint32_t count, Place place) {
    SwitchArm whole = {c_integer(arena, C_BOOL, false), .is_default = false};
    uint32_t otherwise = count - 1;
    for (uint32_t i = 0; i < count; i++) {
        if (arms[i].is_default) otherwise = i;
        whole.is_default |= arms[i].is_default;
        if (arms[i].matches) whole.matches = c_binary(arena, C_EITHER, whole.matches, arms[i].matches);
    }

    const CExpr *entered = c_number(arena, otherwise);
    for (uint32_t i = count; i-- > 0;)
        if (i != otherwise) entered = c_choice(arena, arms[i].matches, c_number(arena, i), entered);
    if (count > 1) entered = c_add_temporary(arena, &whole.body, place, "entered", entered);

    for (uint32_t i = 0; i + 1 < count; i++)
        c_add_if(arena, &whole.body, place, c_binary(arena, C_LE, entered, c_number(arena, i)), arms[i].body,
                 (CBlock){0});
    c_add_all(arena, &whole.body, arms[count - 1].body);

    whole.body = c_without_jumps(arena, whole.body, C_BREAK, place);
    return whole;
}

/* A chain of `if`s, which ends in the default. */
static CBlock chain_of(Arena *arena, SwitchArms arms, Place place) {
    SwitchArms joined = {0};
    CBlock chain = {0};
    for (uint32_t first = 0, last = 0; last < arms.count; last++) {
        if (last + 1 < arms.count && !ends_in_jump(arms.items[last].body)) continue;

        SwitchArm arm = joined_arms(arena, arms.items + first, last + 1 - first, place);
        if (arm.is_default)
            chain = arm.body;
        else
            LIST_PUSH(arena, joined, arm);
        first = last + 1;
    }

    for (uint32_t i = joined.count; i-- > 0;) {
        CBlock rest = chain;
        chain = (CBlock){0};
        c_add_if(arena, &chain, place, joined.items[i].matches, joined.items[i].body, rest);
    }
    return chain;
}

static void read_switch(CReader *r, CXCursor cursor, Cursors children) {
    Place place = c_place(r, cursor);
    const CExpr *chooser = c_settle(r, cursor, c_read_value(r, children.items[0]));
    if (chooser->kind != C_VARIABLE) chooser = c_add_temporary(r->arena, r->block, place, "chooser", chooser);

    SwitchArms arms = {0};
    Cursors statements = c_children(r, children.items[1]);
    if (children.items[1].kind != CXCursor_CompoundStmt) statements = (Cursors){&children.items[1], 1, 1};
    for (uint32_t i = 0; i < statements.count; i++) {
        CXCursor stmt = statements.items[i];
        if (is_label(stmt)) {
            c_enter(r, stmt); /* the chain nests each arm in the one before */
            LIST_PUSH(r->arena, arms, (SwitchArm){0});
        }
        if (!arms.count) c_refuse(r, stmt, "this is in a `switch` but in no case; move it in front of the `switch`");

        SwitchArm *arm = &arms.items[arms.count - 1];
        if (stmt.kind == CXCursor_DeclStmt)
            declare_in_arm(r, stmt, arm);
        else
            c_add_all(r->arena, &arm->body, c_read_block(r, read_labels(r, stmt, chooser, arm)));
    }

    for (uint32_t i = 0; i < arms.count; i++) c_leave(r);
    c_add_all(r->arena, r->block, chain_of(r->arena, arms, place));
}

/* The rest */

static void read_if(CReader *r, CXCursor stmt, Cursors children) {
    const CExpr *condition = c_settle(r, stmt, c_read_condition(r, children.items[0]));
    CBlock body = c_read_block(r, children.items[1]);
    CBlock otherwise = children.count > 2 ? c_read_block(r, children.items[2]) : (CBlock){0};
    c_add_if(r->arena, r->block, c_place(r, stmt), condition, body, otherwise);
}

/* Each jump nests what follows it one level deeper. */
static void add_jump(CReader *r, CXCursor stmt, CStmtKind kind) {
    enum { MOST_JUMPS = 400 };
    if (++r->jumps > MOST_JUMPS)
        c_refuse(r, stmt, "it passes the limit of %d `break`s, `continue`s and `return`s", MOST_JUMPS);
    c_add(r->arena, r->block, (CStmt){kind, .place = c_place(r, stmt)});
}

static void read_return(CReader *r, CXCursor stmt, Cursors children) {
    Place place = c_place(r, stmt);
    if (children.count && r->scope.result)
        c_add_assign(r->arena, r->block, place, c_use(r->arena, r->scope.result), c_read_value(r, children.items[0]));
    else if (children.count)
        c_read_effects(r, children.items[0]);

    c_sequence_point(r);
    add_jump(r, stmt, C_RETURN);
}

static void read_statement(CReader *r, CXCursor stmt) {
    if (r->clang->isExpression(stmt.kind)) {
        c_read_effects(r, stmt);
        return;
    }

    c_enter(r, stmt);
    Cursors children = c_children(r, stmt);
    const CXCursor *child = children.items;
    switch (stmt.kind) {
    case CXCursor_NullStmt: break;
    case CXCursor_CompoundStmt:
    case CXCursor_LabelStmt:
    case CXCursor_UnexposedStmt: /* one with attributes */
        for (uint32_t i = 0; i < children.count; i++) read_statement(r, child[i]);
        break;
    case CXCursor_DeclStmt:
        for (uint32_t i = 0; i < children.count; i++) c_read_declaration(r, child[i]);
        break;

    case CXCursor_IfStmt: read_if(r, stmt, children); break;
    case CXCursor_SwitchStmt: read_switch(r, stmt, children); break;
    case CXCursor_ForStmt: read_loop(r, stmt, parts_of_for(r, stmt, children)); break;
    case CXCursor_WhileStmt: read_loop(r, stmt, (LoopParts){.condition = &child[0], .body = &child[1]}); break;
    case CXCursor_DoStmt:
        read_loop(r, stmt, (LoopParts){.condition = &child[1], .body = &child[0], .tests_last = true});
        break;

    case CXCursor_BreakStmt: add_jump(r, stmt, C_BREAK); break;
    case CXCursor_ContinueStmt: add_jump(r, stmt, C_CONTINUE); break;
    case CXCursor_ReturnStmt: read_return(r, stmt, children); break;

    case CXCursor_GotoStmt:
    case CXCursor_IndirectGotoStmt:
        c_refuse(r, stmt, "`goto` is outside the subset; use `if`, `break`, `continue` or `return`");
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt: c_refuse(r, stmt, "this label is inside another statement; move it out to the `switch`");
    default: c_refuse(r, stmt, "inline assembly and other extensions are outside the subset; write plain C");
    }
    c_leave(r);
}
