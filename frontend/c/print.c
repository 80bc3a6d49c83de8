/* Declarations and statements as text. Each variable keeps its name unless that would hide something, and is declared
 * just before its first use. */
#include "frontend/c/loops/loops.h"
#include "frontend/c/printer.h"

enum { INDENT = 4, LINE_LENGTH = 120 };

/* Lines */

/* Where a line that is too long is best broken: the last space that fits, of those in the fewest brackets. */
static size_t break_point(const char *text, size_t room) {
    size_t best = 0;
    int best_depth = INT32_MAX;
    int depth = 0;
    for (size_t i = 1; i < room && text[i] != '"'; i++) {
        depth += (strchr("([{", text[i]) != NULL) - (strchr(")]}", text[i]) != NULL);
        bool follows_operator = text[i] == ' ' && strchr(",+-*/&|^?:=<;", text[i - 1]);
        if (!follows_operator || i < room / 2 || depth > best_depth) continue;
        best = i;
        best_depth = depth;
    }
    return best;
}

static void put_line(CPrinter *p, Place place, const char *format, ...) PRINTF_LIKE(3, 4);

static void put_line(CPrinter *p, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(p->arena, format, arguments);
    va_end(arguments);

    for (size_t indent = *text ? (size_t)INDENT * p->indent : 0;;) {
        size_t room = LINE_LENGTH - MIN(indent, (size_t)LINE_LENGTH / 2);
        size_t length = strcspn(text, "\n");
        bool is_broken = length > room && *text != '/' && break_point(text, room);
        if (is_broken) length = break_point(text, room);

        fprintf(p->out, "%*s%.*s\n", (int)indent, "", (int)length, text);
        LIST_PUSH(p->arena, p->origins, place);
        if (!text[length]) return;
        text += length + 1;
        if (is_broken) indent = (size_t)INDENT * (p->indent + 2);
    }
}

/* Names */

/* Of `x`, `x2`, `x3` and so on. */
static uint32_t count_numbered(TextList names, const char *plain) {
    size_t length = strlen(plain);
    uint32_t count = 0;
    for (uint32_t i = 0; i < names.count; i++)
        count += strncmp(names.items[i], plain, length) == 0 &&
                 !names.items[i][length + strspn(names.items[i] + length, "0123456789")];
    return count;
}

/* A name that callers see gets `_`, which bindings allow for. Others get a number. */
static const char *free_name(CPrinter *p, const char *wanted, bool is_public) {
    const char *plain = *wanted ? wanted : "unnamed";
    const char *name = c_unreserved(p->arena, plain);
    for (uint32_t number = MAX(count_numbered(p->visible, plain), 1U) + 1; text_is_listed(p->visible, name); number++)
        name = is_public ? arena_format(p->arena, "%s_", name)
                         : c_unreserved(p->arena, arena_format(p->arena, "%s%u", plain, number));
    LIST_PUSH(p->arena, p->visible, name);
    return name;
}

/* Nothing calls a program, so a variable may have its name. Nothing at file level may. */
static const char *name_at_file_level(CPrinter *p, const void *thing, const char *wanted) {
    const char *name = free_name(p, wanted, false);
    while (text_is_listed(p->programs, name)) name = free_name(p, wanted, false);

    LIST_PUSH(p->arena, p->named, (CNamed){thing, name});
    return name;
}

static const char *declare(CPrinter *p, CVariable *variable) {
    variable->printed = free_name(p, variable->name, false);
    if (!variable->is_in_memory) return c_declarator(p, variable->type, variable->printed);
    return arena_format(p->arena, "stream<%s> %s", c_declarator(p, variable->type, ""), variable->printed);
}

/* Statements */

static void print_block(CPrinter *p, CBlock block, CVariables waiting);

static bool has_compound_form(const CExpr *value) {
    return value->kind == C_OPERATION && value->count == 2 && !c_is_comparison(value->op) && value->op != C_BOTH &&
           value->op != C_EITHER;
}

static const char *assignment_text(CPrinter *p, const CStmt *stmt) {
    const char *target = c_expr_text(p, stmt->target);
    const CExpr *value = c_without_narrowing(stmt->value);
    if (!has_compound_form(value) || !c_equal(value->operands[0], c_convert(p->arena, value->type, stmt->target)))
        return arena_format(p->arena, "%s = %s;", target, c_value_text(p, stmt->value));

    const CExpr *operand = value->operands[1];
    int64_t constant = 0;
    if (value->op == C_ADD && operand->type == C_INT && c_is_int_constant(operand, &constant) && constant < 0 &&
        constant > INT32_MIN)
        return arena_format(p->arena, "%s -= %lld;", target, -(long long)constant);
    if (value->op == C_ADD && c_is_int_constant(operand, &constant) && constant == 1)
        return arena_format(p->arena, "%s++;", target);
    return arena_format(p->arena, "%s %s= %s;", target, c_operator_text(value->op),
                        operand->kind == C_CONSTANT ? c_value_text(p, operand) : c_expr_text(p, operand));
}

/* Null for a statement that takes more than a line. */
static const char *simple_text(CPrinter *p, const CStmt *stmt) {
    Arena *arena = p->arena;
    if (stmt->kind == C_BREAK) return "break;";
    if (stmt->kind == C_RETURN) return arena_format(arena, "return %s;", c_value_text(p, stmt->value));
    if (stmt->kind == C_ASSIGN && stmt->value->kind != C_LIST) return assignment_text(p, stmt);
    if (stmt->kind == C_EVALUATE) return arena_format(arena, "%s;", c_expr_text(p, stmt->value));
    if (stmt->kind == C_ASSERT)
        return arena_format(arena, "assert(%s, \"%s\");", c_expr_text(p, stmt->value), stmt->message);
    if (stmt->kind == C_TAKE)
        return arena_format(arena, "%s >> %s;", stmt->variable->printed, c_expr_text(p, stmt->target));
    if (stmt->kind != C_PUT) return NULL;

    const CExpr *value = c_without_narrowing(stmt->value);
    bool binds_less =
        value->kind == C_CHOICE || (value->kind == C_OPERATION && value->count == 2 && value->op != C_ADD &&
                                    value->op != C_SUB && value->op != C_MUL && value->op != C_DIV);
    return arena_format(arena, binds_less ? "%s << (%s);" : "%s << %s;", stmt->variable->printed,
                        c_value_text(p, stmt->value));
}

static void print_inside(CPrinter *p, CBlock block, CVariables waiting) {
    p->indent++;
    print_block(p, block, waiting);
    p->indent--;
}

static void print_headed(CPrinter *p, const CStmt *stmt, const char *head, CVariables waiting) {
    bool is_alone = stmt->body.count == 1 && !stmt->otherwise.count && !waiting.count &&
                    same_line(stmt->place, stmt->body.items[0]->place);
    const char *only = is_alone && *head != '}' ? simple_text(p, stmt->body.items[0]) : NULL;
    if (only) {
        put_line(p, stmt->place, "%s %s", head, only);
        return;
    }

    put_line(p, stmt->place, "%s {", head);
    print_inside(p, stmt->body, waiting);
    const CStmt *next =
        stmt->otherwise.count == 1 && stmt->otherwise.items[0]->kind == C_IF ? stmt->otherwise.items[0] : NULL;
    if (next) {
        print_headed(p, next, arena_format(p->arena, "} else if (%s)", c_expr_text(p, next->value)), (CVariables){0});
        return;
    }

    if (stmt->otherwise.count) put_line(p, stmt->place, "} else {");
    print_inside(p, stmt->otherwise, (CVariables){0});
    put_line(p, stmt->place, "}");
}

static const char *for_head(CPrinter *p, const CStmt *loop) {
    Arena *arena = p->arena;
    const char *start = c_expr_text(p, loop->start);
    const char *declared = declare(p, loop->variable);
    const char *name = loop->variable->printed;

    CExpr test = {C_OPERATION, C_BOOL, .op = loop->step > 0 ? C_LT : C_GT};
    const char *goes_on = c_expr_text(p, c_expr(arena, test, C_EXPRS(c_use(arena, loop->variable), loop->end)));
    const char *step = loop->step == 1 ? "++"
                       : loop->step == -1
                           ? "--"
                           : arena_format(arena, " %s= %d", loop->step > 0 ? "+" : "-", MAX(loop->step, -loop->step));
    return arena_format(arena, "for (%s = %s; %s; %s%s)%s", declared, start, goes_on, name, step,
                        loop->stays_rolled ? " unroll(1)" : "");
}

static void print_stmt(CPrinter *p, const CStmt *stmt, CVariables waiting) {
    uint32_t visible = p->visible.count;
    const char *simple = simple_text(p, stmt);

    if (simple) {
        put_line(p, stmt->place, "%s", simple);
    } else if (stmt->kind == C_ASSIGN) {
        CVariable *listed = c_new_variable(p->arena, "listed", stmt->value->type, stmt->place);
        put_line(p, stmt->place, "%s = %s;", declare(p, listed), c_expr_text(p, stmt->value));
        put_line(p, stmt->place, "%s = %s;", c_expr_text(p, stmt->target), listed->printed);
        return;
    } else if (stmt->kind == C_FOR) {
        print_headed(p, stmt, for_head(p, stmt), waiting);
    } else if (stmt->kind == C_STREAM_LOOP) {
        print_headed(p, stmt, arena_format(p->arena, "loop (%s)", stmt->variable->printed), waiting);
    } else {
        const char *head =
            arena_format(p->arena, "%s (%s)", stmt->kind == C_IF ? "if" : "while", c_expr_text(p, stmt->value));
        print_headed(p, stmt, head, waiting);
    }
    p->visible.count = visible;
}

/* Declares the waiting variables that the first statement of `rest` needs. True if a declaration does all that it does.
 * Those that only an `if`'s first arm uses go to `inside`. */
static bool declare_for(CPrinter *p, CBlock rest, CVariables *waiting, CVariables *inside) {
    const CStmt *stmt = rest.items[0];
    CVariables others = {0};
    CVariable *initialized = NULL;

    for (uint32_t i = 0; i < waiting->count; i++) {
        CVariable *variable = waiting->items[i];
        if (!c_block_mentions(c_just(&stmt), variable))
            LIST_PUSH(p->arena, others, variable);
        else if (stmt->kind == C_ASSIGN && c_is_use(stmt->target, variable) && !c_mentions(stmt->value, variable))
            initialized = variable;
        else if (stmt->kind == C_IF && !c_mentions(stmt->value, variable) &&
                 !c_block_mentions(stmt->otherwise, variable) &&
                 !c_block_mentions(c_part(rest, 1, rest.count), variable))
            LIST_PUSH(p->arena, *inside, variable);
        else
            put_line(p, stmt->place, "%s;", declare(p, variable));
    }

    *waiting = others;
    if (!initialized) return false;
    const char *value = c_value_text(p, stmt->value);
    put_line(p, stmt->place, "%s = %s;", declare(p, initialized), value);
    return true;
}

static void print_block(CPrinter *p, CBlock block, CVariables waiting) {
    uint32_t visible = p->visible.count;
    for (uint32_t i = 0; i < block.count; i++) {
        const CStmt *stmt = block.items[i];
        CVariables inside = {0};
        if (declare_for(p, c_part(block, i, block.count), &waiting, &inside)) continue;

        if (stmt->kind == C_DECLARE && stmt->value) {
            const char *length = c_expr_text(p, stmt->value);
            put_line(p, stmt->place, "%s(%s);", declare(p, stmt->variable), length);
        } else if (stmt->kind != C_DECLARE) {
            print_stmt(p, stmt, inside);
        } else if (!c_listed(waiting, stmt->variable)) {
            LIST_PUSH(p->arena, waiting, stmt->variable);
        }
    }
    p->visible.count = visible;
}

/* What a function needs before it */

static void print_function(CPrinter *p, const CFunction *function);

static void print_type(CPrinter *p, const Type *type, Place place) {
    while (type->kind == TYPE_ARRAY) type = type->element;
    if (type->kind != TYPE_RECORD || c_name_of(p, type)) return;

    for (uint32_t i = 0; i < type->count; i++) print_type(p, type->fields[i].type, place);
    put_line(p, place, "\nrecord %s {", name_at_file_level(p, type, type->name));
    for (uint32_t i = 0; i < type->count; i++)
        put_line(p, place, "    %s;",
                 c_declarator(p, type->fields[i].type, c_unreserved(p->arena, type->fields[i].name)));
    put_line(p, place, "};");
}

typedef struct {
    CPrinter *p;
    Place place;
} NeedSearch;

static bool print_need(const void *context, const CExpr *expr) {
    const NeedSearch *search = context;
    CPrinter *p = search->p;
    print_type(p, expr->type, search->place);
    if (expr->function && !c_name_of(p, expr->function)) print_function(p, expr->function);

    CVariable *variable = expr->variable;
    if (variable && variable->constant && !c_name_of(p, variable)) {
        c_any_expr(variable->constant, print_need, context);
        variable->printed = name_at_file_level(p, variable, variable->name);
        put_line(p, variable->place, "\nconst %s = %s;", c_declarator(p, variable->type, variable->printed),
                 c_value_text(p, variable->constant));
    }
    return false;
}

/* No variable may hide a built-in that is used anywhere in the text. */
static bool reserve_built_in(const void *context, const CExpr *expr) {
    const NeedSearch *search = context;
    CPrinter *p = search->p;
    if (expr->function && !c_name_of(p, &expr->function->body)) {
        LIST_PUSH(p->arena, p->named, (CNamed){&expr->function->body, "searched"});
        c_any_expr_in(c_count_loops(p->arena, expr->function->body), reserve_built_in, context);
    }
    if (expr->kind != C_CALL || expr->function || text_is_listed(p->visible, expr->name)) return false;

    LIST_PUSH(p->arena, p->visible, expr->name);
    const char *source = c_math_source(p->arena, expr->name);
    if (source) put_line(p, search->place, "\n%s", source);
    return false;
}

/* Functions */

/* The C's own names come first, so that they are the ones to be kept. */
static void name_parameters(CPrinter *p, const CFunction *function) {
    for (uint32_t is_made_up = 0; is_made_up < 2; is_made_up++) {
        for (uint32_t i = 0; i < function->params.count; i++) {
            CParameter param = function->params.items[i];
            if ((param.name != NULL) == is_made_up)
                param.variable->printed =
                    free_name(p, param.name ? param.name : param.variable->name, function->role == C_PROGRAM);
        }
    }
}

static const char *parameter_text(CPrinter *p, CParameter param) {
    const CVariable *variable = param.variable;
    const char *type = c_declarator(p, variable->type, "");

    if (param.kind == PARAM_VALUE) return c_declarator(p, variable->type, variable->printed);
    if (param.kind == PARAM_RESULT) return arena_format(p->arena, "%s& %s", type, variable->printed);
    if (param.is_table) return arena_format(p->arena, "const %s %s[]", type, variable->printed);
    return arena_format(p->arena, "%cstream<%s> %s", param.kind == PARAM_INPUT ? 'i' : 'o', type, variable->printed);
}

/* Where the last thing that a helper does is to set its result, it returns that value. */
static CBlock returning(Arena *arena, CBlock block, CVariable *result) {
    const CStmt *last = block.count ? block.items[block.count - 1] : NULL;
    CStmt end = {C_RETURN, last ? last->place : result->place, .value = c_use(arena, result)};
    uint32_t kept = block.count;

    if (last && last->kind == C_ASSIGN && c_is_use(last->target, result) && last->value->kind != C_LIST) {
        end.value = last->value;
        kept--;
    } else if (last && last->kind == C_IF && last->otherwise.count) {
        end = *last;
        end.body = returning(arena, last->body, result);
        end.otherwise = returning(arena, last->otherwise, result);
        kept--;
    }

    CBlock rewritten = c_part(block, 0, kept);
    c_add(arena, &rewritten, end);
    return rewritten;
}

static void print_function(CPrinter *p, const CFunction *function) {
    Arena *arena = p->arena;
    CBlock body = function->body;
    CVariables waiting = {0};
    if (function->role == C_HELPER) {
        body = returning(arena, c_without_dead_code(arena, c_count_loops(arena, body)), function->result);
        LIST_PUSH(arena, waiting, function->result);
        print_type(p, function->result->type, function->place);
    }

    for (uint32_t i = 0; i < function->params.count; i++)
        print_type(p, function->params.items[i].variable->type, function->place);
    c_any_expr_in(body, print_need, &(NeedSearch){p, function->place});

    const char *name =
        function->role == C_PROGRAM ? c_name_of(p, function) : name_at_file_level(p, function, function->name);

    uint32_t visible = p->visible.count;
    TextList params = {0};
    name_parameters(p, function);
    for (uint32_t i = 0; i < function->params.count; i++)
        LIST_PUSH(arena, params, parameter_text(p, function->params.items[i]));

    const char *kind = function->role == C_HELPER   ? c_declarator(p, function->result->type, "")
                       : function->role == C_KERNEL ? "kernel"
                                                    : "program";
    put_line(p, function->place, "%s", "");
    if (function->comment) put_line(p, function->place, "// %s", function->comment);
    put_line(p, function->place, "%s %s(%s)%s {", kind, name, text_join(arena, params, ", "),
             function->has_one_lane ? " lanes(1)" : "");
    print_inside(p, body, waiting);
    put_line(p, function->place, "}");
    p->visible.count = visible;
}

const Source *c_print(Arena *arena, const char *path, const char *heading, CFunctions functions, TextList *names) {
    TextWriter writer;
    CPrinter p = {arena, .out = text_writer_open(&writer)};
    put_line(&p, NOWHERE, "// %s", heading);
    LIST_PUSH(arena, p.visible, "assert");

    for (uint32_t i = 0; i < functions.count; i++)
        c_any_expr_in(functions.items[i]->body, reserve_built_in, &(NeedSearch){&p, functions.items[i]->place});

    uint32_t built_ins = p.visible.count;
    for (uint32_t i = 0; i < functions.count; i++) {
        if (functions.items[i]->role != C_PROGRAM) continue;
        LIST_PUSH(arena, p.programs, free_name(&p, functions.items[i]->name, true));
        LIST_PUSH(arena, p.named, (CNamed){functions.items[i], p.programs.items[p.programs.count - 1]});
    }
    p.visible.count = built_ins;

    for (uint32_t i = 0; i < functions.count; i++) {
        print_function(&p, functions.items[i]);
        LIST_PUSH(arena, *names, c_name_of(&p, functions.items[i]));
    }

    Source source = {path, text_writer_close(&writer, arena), .origins = p.origins.items};
    source.size = strlen(source.text);
    return ARENA_COPY(arena, Source, &source, 1);
}
