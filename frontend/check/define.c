/* `-D NAME=VALUE`. The value is an expression, read as if it stood in place of the constant's initialiser. */
#include "frontend/check/check.h"

void read_defines(Checker *checker, FrontendOptions options) {
    for (uint32_t i = 0; i < options.define_count; i++) {
        const char *text = options.defines[i];
        size_t length = strcspn(text, "=");
        if (length == 0 || !text[length] || !text[length + 1]) {
            check_error(checker, NOWHERE, "expected NAME=VALUE after -D, saw '%s'", text);
            continue;
        }

        LIST_PUSH(checker->arena, checker->defines,
                  (Define){.text = text, .name = names_intern(checker->arena, &checker->names, text, length)});
    }
}

static const Expr *defined_value(Checker *checker, const Define *define, const Type *type) {
    if (type->kind != TYPE_WORD)
        return check_error(checker, NOWHERE, "-D %s: only a scalar constant can be replaced, and '%s' is %s",
                           define->text, define->name->text, with_article(checker, type));

    const char *value = strchr(define->text, '=') + 1;
    Source *source = ARENA_NEW(checker->arena, Source);
    *source = (Source){arena_format(checker->arena, "-D %s", define->name->text),
                       arena_string(checker->arena, value, strlen(value)), .size = strlen(value)};

    const SyntaxExpr *syntax = parse_expression(checker->arena, &checker->names, source, checker->diag);
    if (!syntax) return NULL;
    const char *what = arena_format(checker->arena, "the constant '%s'", define->name->text);
    return convert(checker, check_expr(checker, syntax), type, what);
}

const Expr *apply_define(Checker *checker, const Identifier *name, const Expr *initialiser) {
    const Define *last = NULL;
    for (uint32_t i = 0; i < checker->defines.count; i++) {
        Define *define = &checker->defines.items[i];
        if (define->name != name) continue;
        define->is_used = true;
        last = define;
    }

    return last && initialiser ? defined_value(checker, last, initialiser->type) : initialiser;
}

void check_defines_used(Checker *checker) {
    for (uint32_t i = 0; i < checker->defines.count && !checker->lacks_names; i++) {
        const Define *define = &checker->defines.items[i];
        if (define->is_used) continue;

        NearName near = {.wanted = define->name->text};
        for (uint32_t j = 0; j < checker->symbols.count; j++) {
            const ScopeSymbol *symbol = checker->symbols.items[j];
            if (symbol->variable && symbol->scope == checker->scope) near_name_offer(&near, symbol->name->text);
        }

        const char *advice = strcmp(near.wanted, "LANES") == 0 ? "; use --lanes" : near_name_hint(checker->arena, near);
        check_error(checker, NOWHERE, "-D %s: %s has no constant '%s' at file level%s", define->text,
                    checker->checked->sources.items[0]->path, near.wanted, advice);
    }
}
