/* The statements of a function's body. */
#include <assert.h>

#include "backend/svm/writer.h"

static void write_block(CWriter *writer, const Block *block);

static const char *each_lane(CWriter *writer) {
    return arena_format(&writer->arena, "for (uint32_t lane = 0; lane < %u; lane++)", writer->function->lanes);
}

/* A statement for the lanes of a mask. */
static const char *where(CWriter *writer, Value mask) {
    if (ir_is_constant(writer->function, mask, 1)) return "";
    return arena_format(&writer->arena, "if (%s) ", c_word(writer, mask, "lane"));
}

static bool is_expression(const Instr *instr) {
    return instr->kind == INSTR_ARITH || instr->kind == INSTR_LOAD || instr_peeks(instr) || instr_reads_table(instr) ||
           instr->kind == INSTR_COMM || instr->kind == INSTR_LEFT;
}

static void declare(CWriter *writer, Value value) {
    if (c_is_uniform(writer, value))
        c_line(writer, "%s %s = 0;", c_value_type(writer, value), c_variable(writer, value));
    else
        c_line(writer, "%s %s[%u];", c_value_type(writer, value), c_variable(writer, value), writer->function->lanes);
}

static void define(CWriter *writer, Value value, const char *expression) {
    c_line(writer, "const %s %s = %s;", c_value_type(writer, value), c_variable(writer, value), expression);
}

/* Writes the instructions that share a loop over the lanes with item `first`, and gives the next item. */
static uint32_t write_lane_loop(CWriter *writer, const Block *block, uint32_t first) {
    uint32_t end = first;
    for (; end < block->count && writer->lane_loop[block->items[end]] == writer->lane_loop[block->items[first]]; end++)
        if (writer->escapes[block->items[end]]) declare(writer, block->items[end]);

    c_line(writer, "%s {", each_lane(writer));
    for (uint32_t i = first; i < end; i++) {
        Value value = block->items[i];
        const Instr *instr = ir_at(writer->function, value);
        if (instr->kind == INSTR_STORE)
            c_line(writer, "%s%s = %s;", where(writer, instr->operands[2]), c_expression(writer, instr, "lane"),
                   c_word(writer, instr->operands[1], "lane"));
        else if (writer->escapes[value])
            c_line(writer, "%s = %s;", c_word(writer, value, "lane"), c_expression(writer, instr, "lane"));
        else
            define(writer, value, c_expression(writer, instr, "lane"));
    }
    c_line(writer, "}");
    return end;
}

/* Assigns operand `k` to the phis or merges of the list that are `uniform`, or to those that are not. With
 * `at_once`, all the new values are read before any is assigned, since phis may use each other. */
static void assign_some(CWriter *writer, const Block *list, uint32_t k, bool uniform, bool at_once) {
    const char *lane = uniform ? "0u" : "lane";
    Block chosen = {0};
    for (uint32_t i = 0; i < list->count; i++)
        if (c_is_uniform(writer, list->items[i]) == uniform) LIST_PUSH(&writer->arena, chosen, list->items[i]);
    if (chosen.count == 0) return;
    at_once &= chosen.count > 1;

    if (!uniform && chosen.count == 1) {
        c_line(writer, "%s %s = %s;", each_lane(writer), c_word(writer, chosen.items[0], lane),
               c_word(writer, ir_at(writer->function, chosen.items[0])->operands[k], lane));
        return;
    }

    if (!uniform) c_line(writer, "%s {", each_lane(writer));
    for (uint32_t i = 0; at_once && i < chosen.count; i++)
        c_line(writer, "const %s next_%s = %s;", c_value_type(writer, chosen.items[i]),
               c_variable(writer, chosen.items[i]),
               c_word(writer, ir_at(writer->function, chosen.items[i])->operands[k], lane));
    for (uint32_t i = 0; i < chosen.count; i++) {
        Value value = chosen.items[i];
        c_line(writer, "%s = %s%s;", c_word(writer, value, lane), at_once ? "next_" : "",
               at_once ? c_variable(writer, value) : c_word(writer, ir_at(writer->function, value)->operands[k], lane));
    }
    if (!uniform) c_line(writer, "}");
}

/* The uniform ones come last, because a row may need the old value of a uniform phi. The reverse cannot happen. */
static void assign(CWriter *writer, const Block *list, uint32_t k, bool at_once) {
    assign_some(writer, list, k, false, at_once);
    assign_some(writer, list, k, true, at_once);
}

static void write_if(CWriter *writer, const Instr *branch) {
    const Region *region = branch->region;
    for (uint32_t i = 0; i < region->results.count; i++) declare(writer, region->results.items[i]);

    c_line(writer, "if (%s) {", c_word(writer, branch->operands[0], "0u"));
    write_block(writer, &region->body);
    assign(writer, &region->results, 0, false);

    if (region->otherwise.count || region->results.count) c_line(writer, "} else {");
    write_block(writer, &region->otherwise);
    assign(writer, &region->results, 1, false);
    c_line(writer, "}");
}

static void write_loop(CWriter *writer, const Instr *loop) {
    const Region *region = loop->region;
    Value count = loop->operands[LOOP_COUNT];
    Value again = loop->operands[LOOP_AGAIN];
    c_line(writer, "/* line %u, %s loop */", loop->place.line, loop_role_name(region->role));
    for (uint32_t i = 0; i < region->phis.count; i++) declare(writer, region->phis.items[i]);
    assign(writer, &region->phis, PHI_FIRST, false);

    uint32_t level = writer->depth;
    if (count)
        c_line(writer, "for (uint32_t rounds%u = %s; rounds%u > 0; rounds%u--) {", level, c_word(writer, count, "0u"),
               level, level);
    else
        c_line(writer, "for (;;) {");

    write_block(writer, &region->body);
    if (again) c_line(writer, "const uint32_t again%u = %s;", level, c_word(writer, again, "0u"));
    assign(writer, &region->phis, PHI_NEXT, true);
    if (again) c_line(writer, "if (!again%u) break;", level);
    c_line(writer, "}");
}

static void write_across_lanes(CWriter *writer, Value value) {
    const Instr *instr = ir_at(writer->function, value);
    const char *name = c_variable(writer, value);
    const char *x = c_word(writer, instr->operands[0], "lane");

    c_line(writer, "uint64_t %s_row[%u];", name, writer->function->lanes);
    c_line(writer, "%s %s_row[lane] = %s;", each_lane(writer), name, x);

    const char *variant = instr->kind == INSTR_REDUCE ? c_variant(writer, instr)
                          : instr->kind == INSTR_ANY  ? "SVM_OR, SVM_INT"
                                                      : "SVM_ADD, SVM_INT";
    define(writer, value,
           arena_format(&writer->arena, "(%s)svm_reduce(%s, %u, %s_row)", c_value_type(writer, value), variant,
                        writer->function->lanes, name));
}

/* A scan, or the lanes that a stream has a record for: both count along the row. */
static void write_running_sum(CWriter *writer, Value value) {
    const Instr *instr = ir_at(writer->function, value);
    const char *x = c_word(writer, instr->operands[0], "lane");
    declare(writer, value);
    c_line(writer, "for (%s lane = 0, below = 0; lane < %u; below += %s, lane++)", c_value_type(writer, value),
           writer->function->lanes, x);
    if (instr->kind == INSTR_SCAN)
        c_line(writer, "    %s = below;", c_word(writer, value, "lane"));
    else
        c_line(writer, "    %s = %s & (below < ports[%s].left);", c_word(writer, value, "lane"), x,
               c_stream(writer, instr->index));
}

static void write_take(CWriter *writer, Value value) {
    const Instr *instr = ir_at(writer->function, value);
    const char *name = c_variable(writer, value);
    c_line(writer, "uint32_t %s[%u][%u] = {{0}};", name, writer->function->lanes,
           writer->function->streams.items[instr->index].words);
    c_line(writer, "%s %ssvm_portTake(&ports[%s], %s[lane]);", each_lane(writer), where(writer, instr->operands[0]),
           c_stream(writer, instr->index), name);
}

static void write_put(CWriter *writer, const Instr *put) {
    c_line(writer, "%s {", each_lane(writer));
    if (!ir_is_constant(writer->function, put->operands[0], 1))
        c_line(writer, "if (!%s) continue;", c_word(writer, put->operands[0], "lane"));
    c_line(writer, "const svm_Error error = svm_portPut(&ports[%s], %s);", c_stream(writer, put->index),
           c_words(writer, put, 1, "lane"));
    c_line(writer, "if (error) return error;");
    c_line(writer, "}");
}

static void write_statement(CWriter *writer, Value value) {
    const Instr *instr = ir_at(writer->function, value);
    if (writer->function->is_program && writer->bulk.saved_words[value]) c_save_run(writer, value);
    if (writer->function->is_program && writer->bulk.is_unused[value]) return;

    switch (instr->kind) {
    case INSTR_ARITH:
    case INSTR_COMM:
    case INSTR_LOAD:
    case INSTR_LEFT:
    case INSTR_PEEK:
    case INSTR_PEEK_AT:
    case INSTR_LENGTH:
    case INSTR_LOOKUP: define(writer, value, c_expression(writer, instr, "0u")); break;
    case INSTR_ANY:
    case INSTR_COUNT:
    case INSTR_REDUCE: write_across_lanes(writer, value); break;
    case INSTR_SCAN:
    case INSTR_READY: write_running_sum(writer, value); break;
    case INSTR_CLEAR:
        c_line(writer, "svm_zeroWords(%s, (size_t)%u * %u);", c_array(writer, instr->index), writer->function->lanes,
               writer->function->arrays.items[instr->index].words);
        break;
    case INSTR_TAKE: write_take(writer, value); break;
    case INSTR_PUT: write_put(writer, instr); break;
    case INSTR_RESULT:
        c_line(writer, "results[%u] = %s;", instr->index, c_word(writer, instr->operands[0], "0u"));
        break;
    case INSTR_IF: write_if(writer, instr); break;
    case INSTR_LOOP: write_loop(writer, instr); break;
    case INSTR_HOST: c_host(writer, value); break;
    case INSTR_FIELD: /* spelt where it is used */
    case INSTR_PRINT: break;
    case INSTR_STORE:
    case INSTR_CONST:
    case INSTR_ARGUMENT:
    case INSTR_CID:
    case INSTR_MERGE:
    case INSTR_PHI:
    case INSTR_EXIT:
    case INSTR_FETCH:
    case INSTR_POKE:
    case INSTR_MICRO: assert(!"not a statement by itself");
    }
}

static void write_block(CWriter *writer, const Block *block) {
    for (uint32_t i = 0; i < block->count;) {
        if (writer->lane_loop[block->items[i]])
            i = write_lane_loop(writer, block, i);
        else
            write_statement(writer, block->items[i++]);
    }
}

/* Groups neighbouring instructions into loops over the lanes, each numbered by its first instruction. A `comm` needs
 * all lanes of its operand, so it cannot be in the loop that computes that. */
static void find_lane_loops(CWriter *writer, const Block *block) {
    uint32_t open = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        Value value = block->items[i];
        const Instr *instr = ir_at(writer->function, value);
        bool in_lane = instr->kind == INSTR_STORE || (is_expression(instr) && !c_is_uniform(writer, value));
        bool needs_row = instr->kind == INSTR_COMM && writer->lane_loop[instr->operands[0]] == open;
        open = !in_lane ? 0 : open && !needs_row ? open : value;
        writer->lane_loop[value] = open;

        if (!instr->region) continue;
        find_lane_loops(writer, &instr->region->body);
        find_lane_loops(writer, &instr->region->otherwise);
    }
}

static void note_escapes(void *context, Value value) {
    CWriter *writer = context;
    const Instr *instr = ir_at(writer->function, value);
    for (uint32_t k = 0; k < instr->operand_count; k++)
        writer->escapes[instr->operands[k]] |= writer->lane_loop[instr->operands[k]] != writer->lane_loop[value];
}

void c_body(CWriter *writer) {
    const Function *function = writer->function;
    writer->facts = facts_of(&writer->arena, function);
    if (function->is_program) writer->bulk = bulk_operands_of(&writer->arena, function);
    writer->lane_loop = ARENA_ARRAY(&writer->arena, uint32_t, function->instrs.count);
    writer->escapes = ARENA_ARRAY(&writer->arena, bool, function->instrs.count);

    find_lane_loops(writer, &function->body);
    ir_walk(function, &function->body, note_escapes, writer);

    write_block(writer, &function->body);
}
