/* The inside of a `StreamcCompiler`, shared by the files of the library.
 *
 * Each public function does its work through `compiler_call`, which may end at any allocation (see
 * ir/support/memory.h). So what is to last is built in an arena of its own, and is entered in the compiler only when it
 * is complete. A function here that gives false or null has left a message in `diag`.
 */
#ifndef STREAMC_DRIVER_API_COMPILER_H
#define STREAMC_DRIVER_API_COMPILER_H

#include <jansson.h>

#include "backend/llvm/llvm.h"
#include "driver/api/gpu.h"
#include "driver/api/streamc.h"
#include "driver/api/suite.h"
#include "frontend/frontend.h"
#include "ir/cost/cost.h"
#include "ir/passes/passes.h"
#include "sched/sched.h"

/* The steps of pipeline.c. */
typedef enum {
    STAGE_IR,
    STAGE_MICROCODE,
    STAGE_LAUNCHERS,
    STAGE_NATIVE,
    STAGE_NATIVE_BLOCKS,
    STAGE_GPU_PLANS,
    STAGE_PTX,
} PipelineStage;

/* What those steps have made. */
typedef struct {
    uint32_t stages;                /* a bit for each that is done */
    const Module *as_written;       /* unoptimised; an entry comes after the kernels that it calls */
    const Module *module;           /* the same for the backends: a kernel has its own lanes only if it needs them */
    const Function *function;       /* the entry itself, or null for the whole file */
    const ModuleSchedule *schedule; /* null if the file is microcode already */
    const UcFile *microcode;
    const UcFile *runnable; /* the same, with host code for every kernel */
    NativeCode *native, *native_blocks;
    ModulePlacement gpu;
    const GpuKernel **ptx;      /* by placement; null for a kernel that is never launched on a GPU */
    NativeCode **cpu_fallbacks; /* by placement; each is compiled when a run first needs it */
} PipelineProducts;

/* An output that always has `factor` records for each of an input. */
typedef struct {
    uint32_t input;  /* its place among the parameters */
    uint32_t factor; /* 0 if there is no such rule */
} LengthRule;

/* What a caller holds of an entry's native code. It never changes once it has been given out. */
struct StreamcCode {
    const Signature *signature;
    const NativeCode *native;
    bool in_blocks;
    const LengthRule *lengths; /* by parameter */
};

/* One entry, or the whole file. */
typedef struct {
    StreamcEntry public; /* first, so that a pointer to it is one to the whole */
    const Signature *signature;
    PipelineProducts made;
    StreamcCode code, code_in_blocks;
} CompiledEntry;

/* What loading gives. Of `checked`, `ir` and `microcode`, one is set. */
typedef struct {
    const Source *source;
    const Checked *checked;
    const Module *ir;
    const UcFile *microcode;
    uint32_t lanes;
    LIST(CompiledEntry) entries;
    CompiledEntry whole; /* has no name and no signature */
} LoadedFile;

struct StreamcCompiler {
    Arena kept; /* of all that lasts; it grows only by `arena_keep` */
    StreamcOptions options;
    TextList defines, settings; /* the lanes of the options are the last setting */
    TextList includes;
    const Machine *machine;       /* see `compiler_machine` */
    const Technology *technology; /* see `compiler_technology` */
    LoadedFile *file;
    const Suite *suite;     /* in place of a file */
    double compile_seconds; /* that no run's statistics have counted yet */

    /* Of the latest call. */
    Arena scratch; /* freed at its end */
    Diagnostics diag;
    const StreamcMessage *messages;
    size_t message_count;
    StreamcStatus failure; /* what it gives if it fails */
};

/* ---- compiler.c ---- */

/* Does the work of a public function: in the C locale, in the default floating-point mode, and with an error for lack
 * of memory. */
StreamcStatus compiler_call(StreamcCompiler *compiler, bool (*work)(StreamcCompiler *compiler, void *request),
                            void *request);

/* Reports a mistake of the caller, and returns false. */
bool compiler_misuse(StreamcCompiler *compiler, const char *format, ...) PRINTF_LIKE(2, 3);

/* Copies a list of the caller's. */
TextList texts_of(Arena *arena, const char *const *texts);

/* Fails unless each text is `NAME=VALUE`. */
bool compiler_check_assignments(StreamcCompiler *compiler, TextList texts);

/* Of a clock that never goes back. */
double seconds_now(void);

/* ---- machines.c ---- */

/* The machine of the options, or the one that loaded microcode holds. */
const Machine *compiler_machine(StreamcCompiler *compiler);

/* The machine of the options, with these lanes unless a setting gives others. An `.ir` file has its lanes fixed. */
const Machine *compiler_machine_for(StreamcCompiler *compiler, uint32_t lanes);

/* The technology of the options. */
const Technology *compiler_technology(StreamcCompiler *compiler);

/* ---- load.c ---- */

/* How to check a source with these constants and lanes. */
FrontendOptions compiler_frontend_options(const StreamcCompiler *compiler, TextList defines, uint32_t lanes);

/* The loaded source, checked again for other lanes. Safe on many threads. */
const Checked *compiler_check_for_lanes(const StreamcCompiler *compiler, Arena *arena, uint32_t lanes,
                                        Diagnostics *diag);

/* ---- entries.c ---- */

/* Fills in `file->entries`. */
void entries_describe(Arena *arena, LoadedFile *file);

/* The caller's entry, once it is known to be one of this compiler's. */
CompiledEntry *compiler_entry(StreamcCompiler *compiler, const StreamcEntry *entry);

/* The same, but null stands for the whole file. */
CompiledEntry *compiler_entry_or_all(StreamcCompiler *compiler, const StreamcEntry *entry);

/* ---- pipeline.c ---- */

/* Takes the entry through a stage and those that it needs, unless that has been done. The results are in `made`. */
bool pipeline_reach(StreamcCompiler *compiler, CompiledEntry *entry, PipelineStage stage);
/* Takes it to STAGE_NATIVE or STAGE_NATIVE_BLOCKS by what `native_save` wrote, unless it is there already. */
bool pipeline_restore_native(StreamcCompiler *compiler, CompiledEntry *entry, bool blocks, const char *saved,
                             size_t size);
void pipeline_free(PipelineProducts *made);

/* For work that runs passes. It is one while those are dumped, since several threads would mix up their dumps. */
uint32_t pipeline_threads(const StreamcCompiler *compiler);

/* Gives STREAMC_ERROR_BUG, with messages, if the microcode breaks its machine's rules. */
StreamcStatus pipeline_verify_schedule(const ModuleSchedule *schedule, Diagnostics *diag);

/* Schedules and verifies for any machine, without caching. The entry has reached STAGE_IR. Safe on many threads. */
StreamcStatus pipeline_schedule_on(const StreamcCompiler *compiler, const CompiledEntry *entry, Arena *arena,
                                   const Machine *machine, uint32_t threads, ModuleSchedule *schedule,
                                   Diagnostics *diag);

/* The same for an entry of any checked source, which has the machine's lanes. */
StreamcStatus pipeline_schedule_checked(const StreamcCompiler *compiler, const Checked *checked, const char *entry,
                                        Arena *arena, const Machine *machine, uint32_t threads,
                                        ModuleSchedule *schedule, Diagnostics *diag);

/* The module after the passes, for the engines and outputs that take a whole one. It lasts for the call. */
const Module *pipeline_optimized(StreamcCompiler *compiler, const Module *module, StreamcOptimization optimization);

SchedMethod pipeline_method(const StreamcCompiler *compiler);
/* The IR that native code and SVM C are made from. In blocks a kernel keeps its own lanes, whose rows set its delay. */
const Module *pipeline_module_for(const PipelineProducts *made, bool blocks);
NativeOptions pipeline_native_options(const StreamcCompiler *compiler);
PtxOptions pipeline_ptx_options(const StreamcCompiler *compiler);

/* ---- The engines: engines.c, sim.c and gpu.c ---- */

/* One run of an entry on one engine. */
typedef struct {
    StreamcCompiler *compiler;
    CompiledEntry *entry;
    const StreamcRunOptions *options;
    Binding *bindings;
    const NativeRoute *routes; /* null unless the engine is the native one */
    StreamcStats stats;        /* the engine sets all but `compile_seconds` */
    json_t *json;              /* gets the engine's own statistics; null if nobody asks for them */
} EngineRun;

/* Runs, and completes the statistics. */
bool engine_run(StreamcEngine engine, EngineRun *run);

/* Takes the entry through the stages that the engine starts from. */
bool engine_prepare(StreamcCompiler *compiler, CompiledEntry *entry, StreamcEngine engine);

bool run_on_native(EngineRun *run);
bool run_on_sim(EngineRun *run);
bool run_on_gpu(EngineRun *run);
bool run_on_emulated_gpu(EngineRun *run);

/* customs.c: the machine, with the meanings that the source gives its custom operations. `names` gets each one's name,
 * or null if it has no meaning. */
const Machine *customs_defined_by(Arena *arena, const Checked *checked, const Machine *machine, TextList *names,
                                  Diagnostics *diag);

#endif
