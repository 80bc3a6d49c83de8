/* A machine file: read, printed and read again. A kernel is then scheduled on it, or refused. */
#include "backend/microcode/microcode.h"
#include "frontend/frontend.h"
#include "sched/sched.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_UNITS = 24 };

static const char kernel[] = "kernel k(istream<int> x, ostream<int> y) { int v; x >> v; y << v + 1; }";

static void schedule_on(Trial *trial, const Machine *machine) {
    Arena *arena = &trial->arena;
    Source source = {"k.kc", kernel, .size = sizeof kernel - 1};
    const Checked *checked = frontend_check(arena, &source, (FrontendOptions){.lanes = machine->lanes}, &trial->diag);
    const Module *module = frontend_lower(arena, checked, NULL, false, &trial->diag);
    ModuleSchedule schedule = {0};
    if (schedule_module(arena, module, NULL, machine, SCHED_MODULO, 1, &schedule, &trial->diag))
        require(trial, microcode_verify(&schedule.file, &trial->diag), "a schedule keeps the machine's rules");
}

bool fuzz_target(Trial *trial) {
    const Machine *machine = machine_parse(&trial->arena, &trial->input, NULL, 0, &trial->diag);
    if (!machine) return false;
    const char *text = machine_text(&trial->arena, machine);
    const Machine *again =
        machine_parse(&trial->arena, &(Source){"copy", text, .size = strlen(text)}, NULL, 0, &trial->diag);
    require(trial, again && strcmp(text, machine_text(&trial->arena, again)) == 0, "a printed machine reads back");
    if (machine->units.count <= MOST_UNITS) schedule_on(trial, machine);
    return true;
}
