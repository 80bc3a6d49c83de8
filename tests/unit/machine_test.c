/* Machines: the stock ones, settings, printing, and each error with its place. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "ir/machine/machine.h"

static Machine *parse(Arena *arena, const char *text, Diagnostics *diag) {
    Source source = {"m.yaml", text, .size = strlen(text)};
    return machine_parse(arena, ARENA_COPY(arena, Source, &source, 1), NULL, 0, diag);
}

static Machine *with_setting(Arena *arena, const char *name, const char *setting) {
    Diagnostics diag = {0};
    Machine *machine = machine_load(arena, name, &setting, setting ? 1 : 0, &diag);
    diag_print(&diag, stderr);
    assert_non_null(machine);
    return machine;
}

static void expect_error(Diagnostics *diag, const char *expected) {
    if (diag->errors == 0 || !strstr(diag->messages.items[0].full, expected)) {
        diag_print(diag, stderr);
        fail_msg("expected a first error with: %s", expected);
    }
    diag_free(diag);
}

static void stock_machines_print_and_read_back(void **state) {
    (void)state;
    Arena arena = {0};
    uint32_t count = 0;
    for (; machine_stock_name(count); count++) {
        Diagnostics diag = {0};
        const char *text = machine_text(&arena, with_setting(&arena, machine_stock_name(count), NULL));
        const Machine *again = parse(&arena, text, &diag);
        assert_string_equal(again->name, machine_stock_name(count));
        assert_string_equal(machine_text(&arena, again), text);
        assert_true(strlen(machine_stock_summary(&arena, count)) > 10);
    }
    assert_true(count >= 7);
    Diagnostics diag = {0};
    const char *text = machine_text(&arena, with_setting(&arena, "tiny", "name='a \"b\": #\\ \xc3\xa9'"));
    assert_string_equal(parse(&arena, text, &diag)->name, "a \"b\": #\\ \xc3\xa9");
    arena_free(&arena);
}

static void instances_are_spelt_out(void **state) {
    (void)state;
    Arena arena = {0};
    const Machine *imagine = with_setting(&arena, "imagine", NULL);
    assert_int_equal(imagine->units.count, 13);
    assert_int_equal(imagine->files.count, 32);
    const Unit *mul1 = &imagine->units.items[4];
    assert_string_equal(imagine->files.items[mul1->inputs[1]].name, "mul1.1");
    assert_int_equal(imagine->files.items[mul1->inputs[1]].registers, 32);
    assert_int_equal(imagine->units.items[5].timing[CLASS_FDIV].interval, 8);
    assert_int_equal(imagine->memory.window, 16);
    const Bus *near = &with_setting(&arena, "tiny", "cluster.buses.near={from: [misc], to: [alu]}")->buses.items[1];
    assert_string_equal(near->name, "near0");
    assert_true(!near->from[0] && near->from[1] && near->to[2] && !near->to[3]);
    arena_free(&arena);
}

static void settings_change_one_key(void **state) {
    (void)state;
    Arena arena = {0};
    assert_int_equal(with_setting(&arena, "imagine", "lanes=16")->lanes, 16);
    assert_int_equal(with_setting(&arena, "imagine", "cluster.units.dsq.count=2")->units.count, 14);
    assert_int_equal(with_setting(&arena, "imagine", "cluster.buses.bus.count=6")->buses.count, 6);
    assert_int_equal(with_setting(&arena, "tiny", "cluster.units.alu.inputs.1=1")->files.items[1].registers, 1);
    assert_int_equal(with_setting(&arena, "tiny", "cluster.units.*.inputs=3")->files.items[5].registers, 3);
    assert_false(machine_has_class(with_setting(&arena, "dsp", "cluster.units.vector.ops.mac=none"), CLASS_MAC));
    const Machine *slow = with_setting(&arena, "imagine", "cluster.units.add.ops.fadd.interval=2");
    assert_int_equal(slow->units.items[0].timing[CLASS_FADD].latency, 4);
    assert_int_equal(slow->units.items[0].timing[CLASS_FADD].interval, 2);
    const char *before = machine_text(&arena, slow);
    const char *setting = "cluster.units.add.ops.fadd.latency=9";
    Diagnostics diag = {0};
    assert_int_equal(machine_vary(&arena, slow, &setting, 1, &diag)->units.items[2].timing[CLASS_FADD].latency, 9);
    assert_string_equal(machine_text(&arena, slow), before);
    arena_free(&arena);
}

static void slots_limit_the_issue_rate(void **state) {
    (void)state;
    static const struct {
        const char *slots;
        double all, adders; /* with all 13 units at work, and with the three adders alone */
    } cases[] = {
        {"[]", 13, 3},
        {"[{name: a, count: 4}]", 4, 3},
        {"[{name: a, count: 2, units: [add, mul]}]", 10, 2},
        {"[{name: a, count: 1, units: [add]}, {name: b, count: 1, units: [mul]}]", 10, 1},
        {"[{name: a, count: 3, units: [add, mul, dsq]}, {name: b, count: 1, units: [add]}]", 10, 1},
        {"[{name: a, count: 1, units: [add0, add1]}, {name: b, count: 1, units: [add1, add2]}]", 12, 2},
    };

    Arena arena = {0};
    double all[MAX_INSTANCES], adders[MAX_INSTANCES] = {1, 1, 1};
    for (uint32_t u = 0; u < MAX_INSTANCES; u++) all[u] = 1;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Machine *machine =
            with_setting(&arena, "imagine", arena_format(&arena, "cluster.slots=%s", cases[i].slots));
        assert_float_equal(machine_issue_rate(machine, all, NULL), cases[i].all, 0);
        assert_float_equal(machine_issue_rate(machine, adders, NULL), cases[i].adders, 0);
    }
    arena_free(&arena);
}

static void immediates_have_a_range(void **state) {
    (void)state;
    Arena arena = {0};
    const Machine *machine = with_setting(&arena, "tiny", "cluster.units.alu.immediate=5");
    const Unit *alu = machine->units.items;
    assert_true(unit_takes_immediate(alu, 0, 15) && unit_takes_immediate(alu, 2, (Word)-16));
    assert_false(unit_takes_immediate(alu, 0, 16) || unit_takes_immediate(alu, 0, (Word)-17));
    assert_false(unit_takes_immediate(&machine->units.items[1], 0, 0));

    static const char *const narrower[] = {"cluster.units.alu.immediate.signed=false",
                                           "cluster.units.alu.immediate.inputs=[1]"};
    Diagnostics diag = {0};
    alu = machine_vary(&arena, machine, narrower, COUNT_OF(narrower), &diag)->units.items;
    assert_true(unit_takes_immediate(alu, 1, 31));
    assert_false(unit_takes_immediate(alu, 1, (Word)-1) || unit_takes_immediate(alu, 0, 1));

    assert_true(
        unit_takes_immediate(with_setting(&arena, "tiny", "cluster.units.*.immediate=32")->units.items, 0, 1U << 31));
    assert_false(unit_takes_immediate(with_setting(&arena, "tiny", "cluster.units.*.immediate=0")->units.items, 0, 0));
    arena_free(&arena);
}

static void bad_settings_are_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"imagin", "lanes=8", "did you mean 'imagine'?"},
        {"imagine", "lanes", "expected PATH=VALUE"},
        {"imagine", "lanes=3", "--set lanes=3: error: lanes must be a power of two"},
        {"imagine", "lanes=", "not nothing"},
        {"imagine", "lanes.x=1", "single value"},
        {"imagine", "lane=8", "did you mean 'lanes'?"},
        {"imagine", "cluster.units.ad.count=1", "did you mean 'add'?"},
        {"imagine", "cluster.buses.count=1", "'buses' has no item 'count'; expected bus"},
        {"imagine", "cluster.units.mul.ops.multiply=1", "in ops; expected copy, logic,"},
        {"imagine", "cluster.units.add.count=2000000000", "from 1 to 256"},
        {"imagine", "cluster.units.add.count=247", "this makes 257 units"},
        {"imagine", "cluster.units.add.ops.fad=2", "did you mean 'fadd'?"},
        {"imagine", "cluster.units.add.ops.fadd=0", "a latency must be"},
        {"imagine", "cluster.slots.packet.count=4", "add a group first"},
        {"imagine", "cluster.slots.packet={count: 0}", "count must be a whole number from 1"},
        {"imagine", "cluster.slots.packet={units: [add]}", "lacks the key 'count'"},
        {"imagine", "cluster.slots.packet={count: 1, units: [mull]}", "did you mean 'mul'?"},
        {"imagine", "cluster.slots=[{name: a, count: 1}, {name: a, count: 2}]", "two groups of slots would be named"},
        {"imagine", "cluster.slots=4", "slots must be a list"},
        {"imagine", "cluster.units.add.immediate=33", "from 0 to 32"},
        {"imagine", "cluster.units.add.immediate.signed=true", "lacks the key 'bits'"},
        {"imagine", "cluster.units.add.immediate={bits: 4, signed: 1}", "must be true or false"},
        {"imagine", "cluster.units.add.immediate={bits: 4, inputs: [3]}", "from 0 to 2, not '3'"},
        {"imagine", "srf.words=16", "smaller than one block"},
        {"imagine", "srf.words=0100", "leading zero"},
        {"imagine", "cluster.units.add.ops.iadd=none", "no unit has the class 'iadd'"},
        {"imagine", "cluster.units.pad.inputs=[4, 4]", "'store' needs 3 inputs"},
        {"imagine", "cluster.buses.bus.to=[add, mul]", "cannot reach file 'dsq0.0'"},
        {"imagine", "cluster.buses.bus.from=[add, mull]", "did you mean 'mul'?"},
        {"imagine", "cluster.units.mul.name=add", "two units would be named 'add0'"},
        {"tiny", "cluster.buses.bus.from=[alu]", "a result of misc0 cannot reach"},
        {"clustered2", "cluster.buses.cross.from=[a_move]", "a result of b_add0 cannot reach file 'a'"},
        {"dsp", "cluster.files.v.read_ports=2", "needs 3 read ports of file 'v'"},
        {"dsp", "cluster.files.v.registers=2", "needs 3 registers of file 'v'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Arena arena = {0};
        Diagnostics diag = {0};
        assert_null(machine_load(&arena, cases[i][0], &cases[i][1], 1, &diag));
        expect_error(&diag, cases[i][2]);
        arena_free(&arena);
    }
}

static const char *replaced(Arena *arena, const char *text, const char *from, const char *to) {
    const char *at = strstr(text, from);
    assert_non_null(at);
    return arena_format(arena, "%.*s%s%s", (int)(at - text), text, to, at + strlen(from));
}

static void errors_in_files_have_places(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"lanes: 4", "Lanes: 4", "m.yaml:2:1: error: unknown key 'Lanes' in a machine; did you mean 'lanes'?"},
        {"lanes: 4\n", "", "m.yaml:1:1: error: a machine lacks the key 'lanes'"},
        {"lanes: 4", "lanes: 4\nlanes: 8", "m.yaml:3:1: error: the key 'lanes' is given twice"},
        {"name: tiny", "name:\xc2\xa0tiny", "m.yaml:1:6: error: YAML needs a plain space"},
        {"name: tiny", "```yaml\nname: tiny", "m.yaml:1:1: error: a Markdown fence"},
        {"lanes: 4", "lanes:4", "m.yaml:2:1: error: bad YAML: could not find expected ':'"},
        {"  scratchpad", "   scratchpad", "must be indented alike"},
        {"{name: bus}", "{name:bus}", "unknown key 'name:bus' in a bus; YAML needs a space after ':'"},
        {"window: 1}", "window: 1,000}", "a number has no comma"},
        {"lanes: 4", "lanes: 4.0", "m.yaml:2:8: error: lanes must be a whole number"},
        {"lanes: 4", "lanes: *four", "m.yaml:2:8: error: no anchor"},
        {"lanes: 4", "lanes: [[[[[[[[[[[[[[[[[[[[", "nested more than"},
        {"  scratchpad", "\tscratchpad", "m.yaml:5:1: error: YAML is indented with spaces"},
        {"[8, 8, 8]", "[8, 8, main]", "m.yaml:7:34: error: no file is named 'main'"},
        {"[8, 8, 8]", "[8, 8]", "m.yaml:7:7: error: impossible machine: 'select' needs 3 inputs"},
        {"{name: bus}", "{name: a.b}", "m.yaml:10:14: error: a name is"},
        {"{name: bus}", "bus", "m.yaml:10:7: error: a bus must be a map"},
        {"window: 1}\n", "window: 1}\n---\nname: x\n", "m.yaml:15:1: error: a second YAML document"},
        {"name: tiny", "name: t\xe9ny", "m.yaml:1:9: error: a machine is UTF-8"},
    };
    Arena arena = {0};
    const char *tiny = machine_text(&arena, with_setting(&arena, "tiny", NULL));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Diagnostics diag = {0};
        assert_null(parse(&arena, replaced(&arena, tiny, cases[i][0], cases[i][1]), &diag));
        expect_error(&diag, cases[i][2]);
    }
    arena_free(&arena);
}

static void anchors_and_merges_work(void **state) {
    (void)state;
    Arena arena = {0};
    Diagnostics diag = {0};
    const char *text = machine_text(&arena, with_setting(&arena, "tiny", NULL));
    text = replaced(&arena, text, "{name: alu", "&alu {name: alu");
    const Machine *machine =
        parse(&arena, replaced(&arena, text, "  buses:", "    - {<<: *alu, name: more}\n  buses:"), &diag);
    assert_string_equal(machine->units.items[2].name, "more0");
    assert_int_equal(machine->units.items[2].timing[CLASS_FMUL].latency, 2);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stock_machines_print_and_read_back),
        cmocka_unit_test(instances_are_spelt_out),
        cmocka_unit_test(settings_change_one_key),
        cmocka_unit_test(slots_limit_the_issue_rate),
        cmocka_unit_test(immediates_have_a_range),
        cmocka_unit_test(bad_settings_are_refused),
        cmocka_unit_test(errors_in_files_have_places),
        cmocka_unit_test(anchors_and_merges_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
