/* libstreamc: compiles stream kernels and programs, and runs, writes and explains them. docs/library.md is the manual.
 *
 *     StreamcCompiler *compiler = streamc_new(NULL);
 *     streamc_load(compiler, "saxpy.kc");
 *     StreamcBuffer buffers[] = {{&a}, {x, n}, {y, n}, {z, .capacity = n}};
 *     streamc_run(compiler, streamc_find_entry(compiler, "saxpy"), buffers, 4, NULL);
 *     streamc_free(compiler);
 *
 * A zeroed structure of options, or a null pointer to one, asks for the defaults. A list of strings ends with a null
 * pointer, and a null list is empty. The library writes only to the streams that it is given; as with `fprintf`, the
 * caller checks those for errors. One thread at a time may use a compiler, and different compilers share nothing.
 */
#ifndef STREAMC_H
#define STREAMC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STREAMC_VERSION "0.1.0"

/* The version of the library that is running, which may be later than that of this header. */
const char *streamc_version(void);

/* These names differ from those in the headers that streamc writes, so that a program can include both. */
typedef enum {
    STREAMC_SUCCESS,
    STREAMC_ERROR_FAULT,  /* in the source, the machine, the data or the run */
    STREAMC_ERROR_USAGE,  /* the arguments of the call do not go together */
    STREAMC_ERROR_MEMORY, /* the compiler is as it was before the call, which may be tried again */
    STREAMC_ERROR_SPACE,  /* an output did not fit its buffer, whose length now says how much it needs */
    STREAMC_ERROR_BUG,    /* one of streamc's checks of itself has failed */
} StreamcStatus;

/* ---- The compiler ---- */

/* Holds one source, and all that has been compiled from it. */
typedef struct StreamcCompiler StreamcCompiler;

typedef enum { STREAMC_SCHED_MODULO, STREAMC_SCHED_LIST, STREAMC_SCHED_EXACT } StreamcScheduler;

typedef struct {
    const char *const *defines;  /* each `NAME=VALUE` replaces a constant of the source, or is a macro of C */
    uint32_t lanes;              /* 0 for the machine's */
    const char *machine;         /* a stock machine's name or a YAML file's path; null for `imagine` */
    const char *const *settings; /* each `PATH=VALUE` changes a key of the machine */
    StreamcScheduler scheduler;
    const char *cpu;        /* of native code: "haswell", a list of such, or "portable"; null for this one */
    bool fast_math;         /* native and GPU code may fuse a multiply and an add */
    uint32_t threads;       /* the most to use; 0 for STREAMC_THREADS, or else every core */
    FILE *dump_passes;      /* gets the IR after each pass that runs */
    bool flush_subnormals;  /* native and GPU code may take and give zero in place of a subnormal number */
    const char *technology; /* of area and energy: a stock technology's name or a YAML file's path; null for `45nm` */
    const char *const *includes; /* the folders of a C file's headers */
} StreamcOptions;

/* Copies the options. Null only for lack of memory. */
StreamcCompiler *streamc_new(const StreamcOptions *options);
void streamc_free(StreamcCompiler *compiler);

/* ---- Messages ---- */

typedef enum { STREAMC_SEVERITY_ERROR, STREAMC_SEVERITY_WARNING, STREAMC_SEVERITY_NOTE } StreamcSeverity;

/* Both count from 1, and columns count characters. Zero means unknown. */
typedef struct {
    uint32_t line, column;
} StreamcPosition;

typedef struct {
    StreamcSeverity severity;
    const char *text;
    const char *path;           /* null if it is about no file */
    StreamcPosition start, end; /* the end is just past the last character */
    const char *printed;        /* as the command prints it: with the place, the source line and a caret */
} StreamcMessage;

/* The messages of the latest call that took the compiler without `const`, which last until the next returns. Null past
 * the last. Every failure has at least one error, and a success may have warnings and notes. */
const StreamcMessage *streamc_message(const StreamcCompiler *compiler, size_t index);

/* ---- Loading ---- */

typedef enum { STREAMC_FILE_SOURCE, STREAMC_FILE_IR, STREAMC_FILE_MICROCODE, STREAMC_FILE_ASSEMBLY } StreamcFileKind;

/* What `streamc_load` takes the file for: by its ending, or else by its first bytes. */
StreamcFileKind streamc_file_kind(const char *path);

/* Reads and checks a file. A compiler takes one; after a failure, another may be tried. */
StreamcStatus streamc_load(StreamcCompiler *compiler, const char *path);

/* The same for bytes in memory, which are copied. They are treated as if they were a file at `path`. */
StreamcStatus streamc_load_text(StreamcCompiler *compiler, const char *path, const char *text, size_t size);

/* In place of a file: reads a suite of applications, for `streamc_sweep` alone. See docs/exploring.md. */
StreamcStatus streamc_load_suite(StreamcCompiler *compiler, const char *path);

/* Translates every entry to IR, which finds the errors that loading does not, such as a kernel that is too large. */
StreamcStatus streamc_check(StreamcCompiler *compiler);

/* The file that was loaded, and then its imports, or the files that a suite names. Null past the last. */
const char *streamc_source_path(const StreamcCompiler *compiler, size_t index);

/* ---- Entries ---- */

typedef enum {
    STREAMC_TYPE_SIGNED,
    STREAMC_TYPE_UNSIGNED,
    STREAMC_TYPE_FLOAT, /* of 2, 4 or 8 bytes */
    STREAMC_TYPE_BOOL,  /* an unsigned integer that is 0 or 1 */
    STREAMC_TYPE_ARRAY,
    STREAMC_TYPE_RECORD,
} StreamcTypeKind;

typedef struct StreamcType StreamcType;

typedef struct {
    const char *name;
    const StreamcType *type;
    size_t offset; /* in bytes */
} StreamcField;

struct StreamcType {
    StreamcTypeKind kind;
    const char *name; /* as the language spells it */
    size_t size;      /* in bytes */
    size_t count;     /* an array's elements, a record's fields, or the numbers that are packed in a word */
    const StreamcType *element;
    const StreamcField *fields;
};

typedef enum { STREAMC_PARAM_VALUE, STREAMC_PARAM_INPUT, STREAMC_PARAM_OUTPUT, STREAMC_PARAM_RESULT } StreamcParamKind;

typedef struct {
    const char *name;
    StreamcParamKind kind;
    const StreamcType *type; /* of one record, for a stream */
    bool is_table;           /* an input that is declared `const T name[]`. It is bound as any input is */
} StreamcParam;

/* A kernel or a program. It lasts as long as its compiler. */
typedef struct {
    const char *name;
    bool is_program, is_imported;
    const StreamcParam *params;
    size_t param_count;
} StreamcEntry;

/* In the order of the source. Null past the last. */
const StreamcEntry *streamc_entry(const StreamcCompiler *compiler, size_t index);

/* A null name means the last entry of the file itself. Null, with a message, if there is none. */
const StreamcEntry *streamc_find_entry(StreamcCompiler *compiler, const char *name);

/* The name of each function that a C file defines. `streamc_find_entry` gives its program, or says why it is refused.
 * Null past the last, and if the file is not C. */
const char *streamc_c_function(const StreamcCompiler *compiler, size_t index);

/* Two inputs, by their places among the parameters, of which a kernel takes a record each in every round. */
typedef struct {
    size_t first, second;
    const char *kernel;
} StreamcInStep;

/* If such inputs differ in length, that is legal but most often a mistake. The pairs last as long as the messages do.
 */
StreamcStatus streamc_inputs_in_step(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcInStep **pairs,
                                     size_t *count);

/* ---- Running ---- */

typedef enum {
    STREAMC_ON_NATIVE,
    STREAMC_ON_SIM,
    STREAMC_ON_INTERP,
    STREAMC_ON_GPU,
    STREAMC_ON_GPU_EMULATED,
    STREAMC_ON_ALL, /* the first three, compared */
} StreamcEngine;

typedef enum { STREAMC_UNOPTIMIZED, STREAMC_FOR_VECTOR, STREAMC_FOR_CLUSTER } StreamcOptimization;

/* The data of one parameter, laid out and aligned as its type is in C. Lengths count records.
 *
 *     Parameter   The caller sets                     The run sets
 *     value       data
 *     input       data, length
 *     output      data, capacity; or neither          length
 *     result      data; or not                        length, to 1
 *
 * Where an output or a result has no `data`, the run sets that and `capacity` too, and the caller gives it to `free`.
 * An output may overlap inputs and values, which count as read first. Its records past `length` may be changed. */
typedef struct {
    void *data;
    size_t length, capacity;
    FILE *file; /* natively, in place of the rest: a stream's raw records are read or written here as the run goes */
} StreamcBuffer;

/* The parts that area and energy are broken down into. `streamc_part_name` names them. */
enum { STREAMC_PART_COUNT = 10 };

/* Estimates for the machine in the options' technology. See docs/cost.md. */
typedef struct {
    double area_mm2, area_parts[STREAMC_PART_COUNT];
    double energy, energy_parts[STREAMC_PART_COUNT]; /* in joules */
} StreamcCost;

typedef struct {
    double seconds;                /* of the run alone */
    double compile_seconds;        /* of what was compiled since the compiler's last run */
    uint64_t cycles, memory_words; /* on the simulator */
    StreamcCost cost;              /* likewise */
} StreamcStats;

typedef struct {
    StreamcEngine engine;
    StreamcStats *stats;
    FILE *stats_json; /* gets all the engine's statistics */

    /* For the interpreter. */
    StreamcOptimization optimize;
    FILE *printed; /* gets what `print` prints */

    /* For the simulator. */
    uint64_t max_cycles;
    FILE *trace;     /* gets events for Perfetto */
    FILE *breakdown; /* gets where the time and the energy went */
    FILE *listing;   /* gets the operations of cycles `list_first` to `list_last` */
    uint64_t list_first, list_last;
    FILE *progress; /* a terminal */

    /* For native code: if not 0, the run pushes so many records of each input at a time. See docs/blocks.md. */
    size_t block;
} StreamcRunOptions;

/* Compiles an entry for an engine ahead of its first run, which would otherwise do so. */
StreamcStatus streamc_compile(StreamcCompiler *compiler, const StreamcEntry *entry, StreamcEngine engine);

/* Takes a buffer for each parameter, in order. */
StreamcStatus streamc_run(StreamcCompiler *compiler, const StreamcEntry *entry, StreamcBuffer *buffers,
                          size_t buffer_count, const StreamcRunOptions *options);

/* ---- Calling native code without the compiler ---- */

/* An entry's native code. It lasts as long as its compiler. Any threads may use it at once, even while another uses
 * the compiler. */
typedef struct StreamcCode StreamcCode;

typedef struct {
    bool blocks; /* the code is for `streamc_blocks_open`, and not for `streamc_call` */

    /* If not null, these bytes are loaded, and nothing is compiled. They must be just what `streamc_code_save` wrote
     * for the same key: like a shared library, they are trusted. */
    const void *saved;
    size_t saved_size;
} StreamcCodeOptions;

StreamcStatus streamc_code(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcCodeOptions *options,
                           const StreamcCode **code);

/* For a cache. The key is all that the code depends on: this build of the library, the CPU, the options and the text
 * of every source that was read. It is long, so hash it. */
StreamcStatus streamc_code_key(StreamcCompiler *compiler, const StreamcEntry *entry, bool blocks, FILE *out);
void streamc_code_save(const StreamcCode *code, FILE *out);

/* Gives the length that an output of a call will have, if that follows from the lengths of the inputs alone. */
bool streamc_output_length(const StreamcCode *code, const StreamcBuffer *buffers, size_t param, size_t *length);

/* Why a call of such code has failed. */
typedef struct {
    char text[256];
    uint32_t site; /* this and the rest are for `streamc_explain` */
    bool by_assert;
} StreamcFailure;

/* As a native `streamc_run` with no files, but quicker. A map may be written straight over its input, which is then
 * gone even after a failure. */
StreamcStatus streamc_call(const StreamcCode *code, StreamcBuffer *buffers, StreamcFailure *failure);

/* Gives STREAMC_ERROR_FAULT, with the message that `streamc_run` has for that failure of the compiler's code. */
StreamcStatus streamc_explain(StreamcCompiler *compiler, const StreamcCode *code, const StreamcFailure *failure);

/* The state of an entry that runs a block at a time, for one thread at a time. See docs/blocks.md. */
typedef struct StreamcBlocks StreamcBlocks;

/* Null without memory, or if the code is not for blocks. Close it before its compiler is freed. */
StreamcBlocks *streamc_blocks_open(const StreamcCode *code);
void streamc_blocks_close(StreamcBlocks *blocks);

/* Buffers are those of `streamc_call`, but only the finish sets results. After STREAMC_ERROR_SPACE all are set as after
 * a success: the full output holds what fits, its length counts all that was due, and the rest comes first next time.
 */
StreamcStatus streamc_blocks_push(StreamcBlocks *blocks, StreamcBuffer *buffers, StreamcFailure *failure);
StreamcStatus streamc_blocks_finish(StreamcBlocks *blocks, StreamcBuffer *buffers, StreamcFailure *failure);

/* ---- Data files ---- */

/* The buffers of a run, filled from bindings such as `gain=2`, `x=in.wav` and `y=out.csv`. */
typedef struct StreamcData StreamcData;

typedef struct {
    const char *const *bindings;
    uint32_t rate, channels; /* of sound outputs; 0 for what the inputs suggest */
    bool may_stream;         /* the run is native, so a raw pipe need not be read ahead of it */
} StreamcDataOptions;

/* Reads every value and input. Free the data before its compiler. */
StreamcStatus streamc_data_read(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcDataOptions *options,
                                StreamcData **data);

/* For `streamc_run`. The outputs that it allocates in them are freed with the data. */
StreamcBuffer *streamc_data_buffers(StreamcData *data);

/* The file that a parameter is bound to, which is "-" for standard input or output; or null. */
const char *streamc_data_path(const StreamcData *data, size_t param);

/* The file that gets what a parameter holds after the run, or null. An input `x` has one if `x.out` is bound, and it
 * has no output of that name: it is a pointer of C that the function does not write. */
const char *streamc_data_out_path(const StreamcData *data, size_t param);

/* Whether an output had better be written as the run goes, through its buffer's `file`, since an input is long. */
bool streamc_data_streams(const StreamcData *data, size_t param);

/* Writes an output, a result or such an input in the format of its file, or as text if it has none. The caller opens
 * `out`. */
StreamcStatus streamc_data_write(StreamcCompiler *compiler, const StreamcData *data, size_t param, FILE *out);
void streamc_data_free(StreamcData *data);

/* Both are null if the value names no file. They last as long as the messages do. */
typedef struct {
    const char *path, *format;
} StreamcDataFile;

/* What the VALUE of a binding names, without reading it. */
StreamcStatus streamc_data_file(StreamcCompiler *compiler, const char *value, StreamcDataFile *file);

/* ---- Writing code ---- */

typedef enum {
    STREAMC_EMIT_MICROCODE,
    STREAMC_EMIT_ASSEMBLY,
    STREAMC_EMIT_IR,
    STREAMC_EMIT_LLVM,
    STREAMC_EMIT_OBJECT,
    STREAMC_EMIT_ARCHIVE,
    STREAMC_EMIT_SHARED,
    STREAMC_EMIT_HEADER,
    STREAMC_EMIT_SVM,
    STREAMC_EMIT_PTX,
    STREAMC_EMIT_GRAPH,  /* the stream graph, for Graphviz */
    STREAMC_EMIT_SOURCE, /* what a C file has become, as a `.kc` file */
} StreamcEmitKind;

typedef struct {
    StreamcEmitKind kind;
    const char *prefix; /* goes before the C names of entries and records */

    /* For IR. With `passes`, only those run, in that order, and `optimize` tells them their target. */
    StreamcOptimization optimize;
    const char *const *passes;

    StreamcEngine engine; /* for a graph, whose choices it shows; STREAMC_ON_GPU makes a library or header a GPU's */
    bool blocks;          /* native code, its header or SVM C also gets `open`, `push`, `finish` and `close` */
    const char *soname;   /* of a shared library; null for none */
} StreamcEmitOptions;

/* A null entry means all of them. */
StreamcStatus streamc_emit(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcEmitOptions *options,
                           FILE *out);

/* ---- Reports and sweeps ---- */

typedef enum { STREAMC_FORMAT_TEXT, STREAMC_FORMAT_JSON, STREAMC_FORMAT_HTML, STREAMC_FORMAT_CSV } StreamcFormat;

typedef struct {
    StreamcEngine engine;
    StreamcFormat format; /* CSV is only for sweeps */
    const char *const
        *bindings;       /* for the simulator: the data of the whole run, as for `streamc_run` but with no outputs */
    uint64_t max_cycles; /* of that run; 0 for no limit */
} StreamcReportOptions;

/* Explains what was made of an entry, or with a null one of all. */
StreamcStatus streamc_report(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcReportOptions *options,
                             FILE *out);

typedef enum {
    STREAMC_OUTCOME_DONE,   /* the code was improved */
    STREAMC_OUTCOME_MISSED, /* it might have been, and the reason says why it was not */
    STREAMC_OUTCOME_NOTED,  /* a cost or a measure */
} StreamcOutcome;

typedef struct {
    const char *name;
    double number;
    const char *text; /* if not null, it stands in place of the number */
} StreamcFigure;

/* One thing that the compiler did or did not do. docs/reports.md lists the kinds, with their figures. */
typedef struct {
    const char *kind;
    StreamcOutcome outcome;
    const char *entry; /* the name of the kernel or program */
    const char *text;  /* a sentence, without the place and the reason */
    const char *path;
    StreamcPosition position;
    const StreamcFigure *figures;
    size_t figure_count;
    const char *reason;      /* or null */
    const char *reason_path; /* null if the reason has no place of its own */
    StreamcPosition reason_position;
} StreamcRemark;

/* Gives the remarks of that engine's report, in its order. They last as long as the messages do. */
StreamcStatus streamc_remarks(StreamcCompiler *compiler, const StreamcEntry *entry, StreamcEngine engine,
                              const StreamcRemark **remarks, size_t *count);

typedef struct {
    const char *const *vary;     /* each `PATH=V1,V2,...` */
    const char *const *bindings; /* with these, each point is also simulated */
    uint64_t max_cycles;
    uint32_t shard, shard_count; /* does only this part, counting from 1 */
    StreamcFormat format;
    FILE *progress;    /* a terminal */
    const char *front; /* two of `time`, `area` and `energy`; null for "area,time" */
} StreamcSweepOptions;

/* Schedules an entry on every combination of the values, and writes the table. A suite takes a null entry. */
StreamcStatus streamc_sweep(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcSweepOptions *options,
                            FILE *out);

/* Joins the JSON files of a sweep's shards. The compiler need not have loaded anything. A null `front` is the first
 * shard's. */
StreamcStatus streamc_sweep_merge(StreamcCompiler *compiler, const char *const *paths, const char *front,
                                  StreamcFormat format, FILE *out);

/* ---- Machines and names ---- */

/* Checks the machine of the options, or takes that of loaded microcode, and writes it as YAML. */
StreamcStatus streamc_machine_write(StreamcCompiler *compiler, FILE *out);

/* Writes a line about each stock machine. */
StreamcStatus streamc_machine_list(StreamcCompiler *compiler, FILE *out);

/* The names that the command uses. Each gives null past the last. */
const char *streamc_machine_name(size_t index);
const char *streamc_part_name(size_t index);
const char *streamc_pass_name(size_t index);
const char *streamc_engine_name(size_t engine);
const char *streamc_emit_name(size_t kind);

#ifdef __cplusplus
}
#endif

#endif
