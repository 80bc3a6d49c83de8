/* Feeds tokens to the grammar, and reports and recovers from syntax errors.
 *
 * A token that the automaton would refuse never reaches it, so the set of expected tokens is exact. Recovery supplies
 * a `;` that is missing at a line's end. Otherwise it gives up the statement or item, and says nothing more until a
 * token has been accepted again.
 */
#include "frontend/limits.h"
#include "frontend/syntax/parser.h"
#include "grammar.h"

enum { LONGEST_QUOTE = 40 };

/* The current token, and what recovery and hints need to know of those before it. */
typedef struct {
    SourceParser *parser;
    Token token, previous;
    Token opening;             /* the first token of the statement or item */
    const Identifier *foreign; /* the last keyword of another language since then */
    const char *advice;        /* for that keyword, or for the type that it is the first word of */
    Place after;               /* the end of `previous` */
    bool is_recovering;
} TokenReader;

void parser_error(SourceParser *parser, Place place, const char *format, ...) {
    if (parser->stopped) return;

    va_list arguments;
    va_start(arguments, format);
    diag_add(parser->diag, SEVERITY_ERROR, place, format, arguments);
    va_end(arguments);

    if (++parser->errors < MAX_ERRORS) return;
    diag_note(parser->diag, NOWHERE, "stopping after %d errors", MAX_ERRORS);
    parser->stopped = true;
}

void parser_too_deep(SourceParser *parser, Place place) {
    parser_error(parser, place, "this is nested or chained deeper than the limit of %d levels", MAX_NESTING);
    parser->stopped = true;
}

static void advance(TokenReader *reader) {
    reader->previous = reader->token;
    reader->after = reader->parser->place;
    reader->token = lexer_next(reader->parser);
}

static bool accepts(const TokenReader *reader, int kind) { return automaton_accepts(reader->parser, kind); }

static bool is_lanes(Token token) { return token.kind == TOKEN_NAME && strcmp(token.name->text, "lanes") == 0; }

static bool starts_line(const TokenReader *reader) { return reader->token.place.line > reader->after.line; }

static bool starts_item(const TokenReader *reader) {
    int kind = reader->token.kind;
    return starts_line(reader) &&
           (kind == TOKEN_KERNEL || kind == TOKEN_PROGRAM || kind == TOKEN_RECORD || kind == TOKEN_IMPORT);
}

static const char *quoted(Arena *arena, Token token) {
    if (token.kind == TOKEN_END) return "the end of the text";
    if (token.kind == TOKEN_STRING) return "a string";
    const char *sort = token.is_keyword ? "the keyword " : "";
    return arena_format(arena, "%s'%.*s'", sort, (int)MIN(token.length, (uint32_t)LONGEST_QUOTE), token.text);
}

static const char *expected_punctuation(const TokenReader *reader) {
    static const struct {
        int kind;
        bool continues_expression;
        const char *text;
    } marks[] = {
        {TOKEN_SEMICOLON, false, "';'"}, {TOKEN_COMMA, false, "','"},  {TOKEN_RPAREN, false, "')'"},
        {TOKEN_RBRACKET, false, "']'"},  {TOKEN_RBRACE, false, "'}'"}, {TOKEN_COLON, false, "':'"},
        {TOKEN_LBRACE, false, "'{'"},    {TOKEN_LPAREN, true, "'('"},  {TOKEN_ASSIGN, true, "'='"},
        {TOKEN_LESS, true, "'<'"},       {TOKEN_GREATER, true, "'>'"}, {TOKEN_WHILE, false, "'while'"},
    };

    bool in_expression = accepts(reader, TOKEN_FACTOR);
    TextList texts = {0};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (accepts(reader, marks[i].kind) && !(in_expression && marks[i].continues_expression))
            LIST_PUSH(reader->parser->arena, texts, marks[i].text);
    return texts.count ? text_join(reader->parser->arena, texts, " or ") : "an operator";
}

static const char *expected(const TokenReader *reader) {
    if (accepts(reader, TOKEN_KERNEL)) return "a kernel, program, function, record, constant or import";
    if (accepts(reader, TOKEN_IF)) return accepts(reader, TOKEN_RBRACE) ? "a statement or '}'" : "a statement";
    if (accepts(reader, TOKEN_LITERAL)) return "an expression";
    if (accepts(reader, TOKEN_WORD_TYPE)) return "a type";
    if (accepts(reader, TOKEN_STRING)) return "a file's name in quotes";
    if (accepts(reader, TOKEN_NAME) && !accepts(reader, TOKEN_FACTOR)) return "a name";
    return expected_punctuation(reader);
}

static bool is_times(Token token) { return token.kind == TOKEN_FACTOR && token.op == OPERATOR_TIMES; }

/* A hint if the last two tokens are an idiom of another language, and otherwise null. */
static const char *idiom_hint(const TokenReader *reader) {
    int kind = reader->token.kind;
    int before = reader->previous.kind;
    bool is_assignment = kind == TOKEN_ASSIGN || kind == TOKEN_UPDATE || kind == TOKEN_STEP;
    if ((is_assignment && accepts(reader, TOKEN_FACTOR)) || (kind == TOKEN_STEP && accepts(reader, TOKEN_LITERAL)))
        return "; an assignment is a statement, and has no value";

    if (is_times(reader->token) && before == TOKEN_WORD_TYPE) return "; there are no pointers";
    if (is_times(reader->token) && is_times(reader->previous)) return "; there is no operator for powers";
    if (kind == TOKEN_RPAREN && before == TOKEN_VOID) return "; for no parameters, write ()";
    if ((kind == TOKEN_KERNEL && before == TOKEN_VOID) || (kind == TOKEN_VOID && before == TOKEN_KERNEL))
        return "; a kernel has no result type";
    if (before == TOKEN_ISTREAM || before == TOKEN_OSTREAM || before == TOKEN_STREAM)
        return "; a stream names the type of its records, as in istream<float>";
    if (is_lanes(reader->token) && before == TOKEN_RPAREN && accepts(reader, TOKEN_LBRACE))
        return "; lanes(n) stands once, after the parameters of a kernel";
    if (kind == TOKEN_LPAREN && is_lanes(reader->previous) && !accepts(reader, TOKEN_FACTOR))
        return "; lanes(n) stands once, after the parameters of a kernel";
    if (kind == TOKEN_LBRACKET && before == TOKEN_WORD_TYPE && accepts(reader, TOKEN_NAME))
        return "; an array's size follows its name, and a function returns an array inside a record";
    if (kind == TOKEN_SEMICOLON && before == TOKEN_RPAREN && accepts(reader, TOKEN_LBRACE))
        return "; there are no prototypes: define it before its first use";
    return NULL;
}

static const char *brace_hint(const TokenReader *reader) {
    int kind = reader->token.kind;
    if (kind == TOKEN_RBRACE && accepts(reader, TOKEN_KERNEL)) return "; it closes nothing";

    bool is_past_body = kind == TOKEN_END || starts_item(reader);
    return is_past_body && accepts(reader, TOKEN_IF) && accepts(reader, TOKEN_RBRACE) ? "; a '{' above is not closed"
                                                                                      : NULL;
}

static void note_foreign(TokenReader *reader) {
    Identifier *name = reader->token.name;
    if (reader->token.kind != TOKEN_NAME) return;

    bool may_pair = reader->foreign && reader->previous.kind == TOKEN_NAME;
    const char *for_pair = may_pair ? foreign_pair_advice(reader->foreign, name) : NULL;
    if (for_pair) reader->advice = for_pair;
    if (for_pair || name->is_not_foreign) return;

    name->is_not_foreign = !foreign_keyword_advice(name);
    if (name->is_not_foreign) return;
    reader->foreign = name;
    reader->advice = foreign_keyword_advice(name);
}

static const char *hint(const TokenReader *reader) {
    if (idiom_hint(reader)) return idiom_hint(reader);
    if (brace_hint(reader)) return brace_hint(reader);
    if (reader->foreign && !accepts(reader, TOKEN_BROKEN)) return reader->advice;

    if (reader->opening.kind != TOKEN_NAME) return "";
    NearName near = {.wanted = reader->opening.name->text};
    offer_keywords(&near);
    if (!near.best || near.distance > 1 || strlen(near.wanted) < 4) return "";
    return arena_format(reader->parser->arena, "; did you mean '%s' for '%s'?", near.best, near.wanted);
}

static void report(const TokenReader *reader, Place place) {
    SourceParser *parser = reader->parser;
    if (reader->token.kind == TOKEN_INVALID || reader->is_recovering) return;

    const Token *previous = &reader->previous;
    const char *after = "";
    if (previous->length && !accepts(reader, TOKEN_BROKEN)) {
        Token plain = *previous;
        plain.is_keyword = false;
        after = arena_format(parser->arena, " after %s", quoted(parser->arena, plain));
    }

    parser_error(parser, place, "expected %s%s, saw %s%s", expected(reader), after,
                 quoted(parser->arena, reader->token), hint(reader));
}

/* The brackets that are still open in a statement that is given up, and what kind of statement it is. */
typedef struct {
    int parentheses, lists;
    bool is_head, is_if; /* in the head of a `for` or a kernel, a `;` ends nothing */
} OpenBrackets;

static void count_opened(OpenBrackets *opened, int kind) {
    opened->parentheses += (kind == TOKEN_LPAREN) - (kind == TOKEN_RPAREN);
    opened->lists += (kind == TOKEN_LBRACE) - (kind == TOKEN_RBRACE);
    opened->is_head |= kind == TOKEN_FOR || kind == TOKEN_KERNEL || kind == TOKEN_PROGRAM;
    opened->is_if |= kind == TOKEN_IF;
}

/* Skips to the end of the statement, or to the block that is its body. */
static void skip_statement(TokenReader *reader, OpenBrackets *opened) {
    for (; !reader->parser->stopped && reader->token.kind != TOKEN_END && !starts_item(reader); advance(reader)) {
        int kind = reader->token.kind;
        if (kind == TOKEN_LBRACE && opened->lists <= 0 && reader->previous.kind != TOKEN_ASSIGN) return;
        if (kind == TOKEN_RBRACE && opened->lists <= 0) return;
        if (kind == TOKEN_SEMICOLON && !(opened->is_head && opened->parentheses > 0)) {
            advance(reader);
            return;
        }
        count_opened(opened, kind);
    }
}

static void supply(TokenReader *reader, int kind) { automaton_feed(reader->parser, (Token){.kind = kind}); }

static void abandon_statement(TokenReader *reader) {
    SourceParser *parser = reader->parser;
    OpenBrackets opened = {0};
    while (!accepts(reader, TOKEN_BROKEN)) {
        int kind = automaton_pop(parser);
        if (kind == TOKEN_END) parser->stopped = true;
        if (parser->stopped) return;
        count_opened(&opened, kind);
    }

    const char *first = reader->token.text;
    skip_statement(reader, &opened);
    if (starts_item(reader))
        while (!accepts(reader, TOKEN_KERNEL)) automaton_pop(parser);

    /* A broken `if` is replaced by a well-formed head, so that its `else` is not a second error. */
    if (opened.is_if && accepts(reader, TOKEN_IF)) {
        static const int head[] = {TOKEN_IF, TOKEN_LPAREN, TOKEN_LITERAL, TOKEN_RPAREN};
        for (size_t i = 0; i < COUNT_OF(head) && !parser->stopped; i++) supply(reader, head[i]);
        if (reader->token.kind == TOKEN_LBRACE || parser->stopped) return;
    }

    supply(reader, TOKEN_BROKEN);
    if (reader->token.text == first && !accepts(reader, reader->token.kind)) advance(reader);
}

static void recover(TokenReader *reader) {
    SourceParser *parser = reader->parser;
    bool at_end = reader->token.kind == TOKEN_END;
    bool lacks_semicolon = starts_line(reader) && accepts(reader, TOKEN_SEMICOLON) && !accepts(reader, TOKEN_BROKEN) &&
                           reader->token.kind != TOKEN_LBRACE && reader->token.kind != TOKEN_INVALID;

    if (!lacks_semicolon) note_foreign(reader);
    report(reader, lacks_semicolon || at_end ? reader->after : reader->token.place);
    reader->is_recovering = true;

    if (at_end)
        parser->stopped = true;
    else if (lacks_semicolon)
        supply(reader, TOKEN_SEMICOLON);
    else
        abandon_statement(reader);
}

static bool parse(SourceParser *parser, const Source *source, int start) {
    parser->cursor = source->text;
    parser->place = (Place){source, 1, 1};
    automaton_start(parser);
    automaton_feed(parser, (Token){.kind = start});

    TokenReader reader = {.parser = parser};
    advance(&reader);
    while (!parser->stopped) {
        if (reader.token.kind == TOKEN_LPAREN) reader.token = token_named_cast(parser, reader.token);
        /* `lanes` is an ordinary name everywhere but after a kernel's parameters. */
        if (is_lanes(reader.token) && accepts(&reader, TOKEN_LANES)) reader.token.kind = TOKEN_LANES;

        if (!accepts(&reader, reader.token.kind)) {
            recover(&reader);
            continue;
        }

        if (accepts(&reader, TOKEN_BROKEN)) {
            reader.opening = reader.token;
            reader.foreign = NULL;
        }
        note_foreign(&reader);

        Token token = reader.token;
        if (source->origins && token.kind != TOKEN_END) token.place = source->origins[token.place.line - 1];
        automaton_feed(parser, token);
        if (reader.token.kind == TOKEN_END) break;
        reader.is_recovering = false;
        advance(&reader);
    }
    return parser->errors == 0;
}

SyntaxItems *parse_file(Arena *arena, IdentifierTable *names, const Source *source, Diagnostics *diag) {
    SourceParser parser = {.arena = arena, .names = names, .diag = diag};
    return parse(&parser, source, TOKEN_START_FILE) ? ARENA_COPY(arena, SyntaxItems, &parser.items, 1) : NULL;
}

SyntaxExpr *parse_expression(Arena *arena, IdentifierTable *names, const Source *source, Diagnostics *diag) {
    SourceParser parser = {.arena = arena, .names = names, .diag = diag};
    return parse(&parser, source, TOKEN_START_EXPRESSION) ? parser.expression : NULL;
}
