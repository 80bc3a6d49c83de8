/* Loads a compiler's file, which is source, IR text, microcode or its text, and settles its lane count. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/microcode/microcode.h"
#include "driver/api/compiler.h"

enum { DEFAULT_LANES = 8, LARGEST_INPUT = 1 << 28 };

/* `head` is the file's first bytes. It decides only if the ending does not, since microcode may have any name. */
static StreamcFileKind kind_of(const char *path, const char head[MICROCODE_HEAD_SIZE + 1]) {
    if (path_has_ending(path, "kc") || frontend_is_c(path)) return STREAMC_FILE_SOURCE;
    if (path_has_ending(path, "ir")) return STREAMC_FILE_IR;
    if (path_has_ending(path, "uc")) return STREAMC_FILE_MICROCODE;
    if (path_has_ending(path, "asm")) return STREAMC_FILE_ASSEMBLY;

    if (microcode_starts_bytes(head)) return STREAMC_FILE_MICROCODE;
    return microcode_starts_text(head) ? STREAMC_FILE_ASSEMBLY : STREAMC_FILE_SOURCE;
}

/* A pipe can be read only once, so its first bytes are not looked at. */
StreamcFileKind streamc_file_kind(const char *path) {
    char head[MICROCODE_HEAD_SIZE + 1] = "";
    struct stat status;
    int file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        if (read(file, head, MICROCODE_HEAD_SIZE) < 0) head[0] = '\0';
        close(file);
    }
    return kind_of(path, head);
}

/* The lanes that the options ask for, if they ask nothing else of the machine; otherwise zero. This spares a native
 * run the reading of a machine. */
static uint32_t lanes_alone(StreamcCompiler *compiler, uint32_t usual) {
    TextList settings = compiler->settings;
    if (compiler->options.machine || settings.count > 1) return 0;
    if (!settings.count) return usual;

    for (uint32_t lanes = 1; lanes <= MAX_LANES; lanes *= 2)
        if (strcmp(settings.items[0], arena_format(&compiler->scratch, "lanes=%u", lanes)) == 0) return lanes;
    return 0;
}

static bool refuse_lanes(const LoadedFile *file, uint32_t lanes, Diagnostics *diag) {
    return diag_error(diag, NOWHERE, "%s was made for %u lanes, not %u; for other lanes start from its source",
                      file->source->path, file->lanes, lanes);
}

FrontendOptions compiler_frontend_options(const StreamcCompiler *compiler, TextList defines, uint32_t lanes) {
    return (FrontendOptions){lanes, defines.items, defines.count, compiler->includes,
                             .char_is_unsigned = native_has_unsigned_char(compiler->options.cpu)};
}

static const Checked *check_source(const StreamcCompiler *compiler, Arena *arena, const Source *source, uint32_t lanes,
                                   Diagnostics *diag) {
    return frontend_check(arena, source, compiler_frontend_options(compiler, compiler->defines, lanes), diag);
}

const Checked *compiler_check_for_lanes(const StreamcCompiler *compiler, Arena *arena, uint32_t lanes,
                                        Diagnostics *diag) {
    if (compiler->file->checked) return check_source(compiler, arena, compiler->file->source, lanes, diag);
    refuse_lanes(compiler->file, lanes, diag);
    return NULL;
}

static bool load_source(StreamcCompiler *compiler, Arena *arena, LoadedFile *file) {
    file->lanes = lanes_alone(compiler, DEFAULT_LANES);
    if (!file->lanes) {
        const Machine *machine = compiler_machine(compiler);
        if (!machine) return false;
        file->lanes = machine->lanes;
    }

    file->checked = check_source(compiler, arena, file->source, file->lanes, &compiler->diag);
    return file->checked;
}

static bool load_ir(StreamcCompiler *compiler, Arena *arena, LoadedFile *file) {
    Module *module = ir_parse(arena, file->source, &compiler->diag);
    if (!module) return false;

    for (uint32_t i = 0; i < module->functions.count; i++) {
        Function *function = module->functions.items[i];
        if (!ir_find_lowered(function)) passes_admit(arena, module, function);
        passes_add_cache(arena, function, (PassWatch){.dump = compiler->options.dump_passes});
    }
    file->ir = module;
    file->lanes = module->lanes;

    uint32_t lanes = lanes_alone(compiler, file->lanes);
    if (!lanes) {
        const Machine *machine = compiler_machine_for(compiler, file->lanes);
        if (!machine) return false;
        lanes = machine->lanes;
    }
    return lanes == file->lanes || refuse_lanes(file, lanes, &compiler->diag);
}

static bool load_microcode(StreamcCompiler *compiler, Arena *arena, LoadedFile *file, bool is_text) {
    file->microcode = (is_text ? microcode_assemble : microcode_read)(arena, file->source, &compiler->diag);
    if (!file->microcode) return false;

    file->lanes = file->microcode->machine->lanes;
    uint32_t lanes = lanes_alone(compiler, file->lanes);
    return lanes == file->lanes || refuse_lanes(file, lanes, &compiler->diag);
}

typedef struct {
    const char *path;
    const char *text; /* null if the file is to be read */
    size_t size;
} LoadRequest;

static StreamcFileKind requested_kind(const LoadRequest *request) {
    if (!request->text) return streamc_file_kind(request->path);

    char head[MICROCODE_HEAD_SIZE + 1] = "";
    memcpy(head, request->text, MIN(request->size, (size_t)MICROCODE_HEAD_SIZE));
    return kind_of(request->path, head);
}

static bool check_options(StreamcCompiler *compiler, const char *path, StreamcFileKind kind) {
    if (compiler->file || compiler->suite)
        return compiler_misuse(compiler, "this compiler has loaded %s already", streamc_source_path(compiler, 0));
    if (compiler->options.scheduler > STREAMC_SCHED_EXACT)
        return compiler_misuse(compiler, "there is no such scheduler");
    if (!frontend_is_c(path) && !compiler_check_assignments(compiler, compiler->defines)) return false;

    if (kind != STREAMC_FILE_SOURCE && compiler->defines.count)
        return compiler_misuse(compiler, "-D applies only to source, not to %s", path);
    bool is_microcode = kind == STREAMC_FILE_MICROCODE || kind == STREAMC_FILE_ASSEMBLY;
    if (is_microcode && (compiler->options.scheduler || !lanes_alone(compiler, DEFAULT_LANES)))
        return compiler_misuse(
            compiler, "%s holds its machine and its schedule, so --machine, --set and --sched do not apply", path);
    return true;
}

static const Source *read_request(Arena *arena, const LoadRequest *request, StreamcFileKind kind, Diagnostics *diag) {
    size_t limit = kind == STREAMC_FILE_SOURCE ? frontend_largest_source() : LARGEST_INPUT;
    Source *source = request->text ? source_copy(arena, request->path, request->text, request->size, limit, diag)
                                   : source_read_bytes(arena, request->path, limit, NOWHERE, diag);
    return source && kind != STREAMC_FILE_MICROCODE ? source_as_text(source, NOWHERE, diag) : source;
}

static bool load_kind(StreamcCompiler *compiler, Arena *arena, LoadedFile *file, StreamcFileKind kind) {
    if (kind == STREAMC_FILE_SOURCE) return load_source(compiler, arena, file);
    if (kind == STREAMC_FILE_IR) return load_ir(compiler, arena, file);
    return load_microcode(compiler, arena, file, kind == STREAMC_FILE_ASSEMBLY);
}

static bool load(StreamcCompiler *compiler, void *context) {
    const LoadRequest *request = context;
    if (!request->path) return compiler_misuse(compiler, "a file needs a path, if only for its messages");
    double start = seconds_now();
    StreamcFileKind kind = requested_kind(request);
    if (!check_options(compiler, request->path, kind)) return false;

    /* A machine that was made before may have other lanes than this file gives it. */
    compiler->machine = NULL;

    Arena arena = {0};
    LoadedFile *file = ARENA_NEW(&arena, LoadedFile);
    file->source = read_request(&arena, request, kind, &compiler->diag);
    if (!file->source || !load_kind(compiler, &arena, file, kind)) {
        arena_free(&arena);
        return false;
    }
    entries_describe(&arena, file);

    arena_keep(&compiler->kept, &arena);
    compiler->file = file;
    compiler->compile_seconds += seconds_now() - start;
    return true;
}

StreamcStatus streamc_load(StreamcCompiler *compiler, const char *path) {
    return compiler_call(compiler, load, &(LoadRequest){.path = path});
}

StreamcStatus streamc_load_text(StreamcCompiler *compiler, const char *path, const char *text, size_t size) {
    return compiler_call(compiler, load, &(LoadRequest){path, text ? text : "", text ? size : 0});
}

static bool load_suite(StreamcCompiler *compiler, void *context) {
    const LoadRequest *request = context;
    if (!request->path) return compiler_misuse(compiler, "a suite needs a path");
    if (!check_options(compiler, request->path, STREAMC_FILE_SOURCE)) return false;

    Arena arena = {0};
    compiler->suite = suite_read(&arena, request->path, &compiler->diag);
    if (compiler->suite) arena_keep(&compiler->kept, &arena);
    arena_free(&arena);
    return compiler->suite;
}

StreamcStatus streamc_load_suite(StreamcCompiler *compiler, const char *path) {
    return compiler_call(compiler, load_suite, &(LoadRequest){.path = path});
}

static bool check(StreamcCompiler *compiler, void *unused) {
    (void)unused;
    if (!compiler->file) return compiler_misuse(compiler, "no file has been loaded");
    if (compiler->file->checked && !frontend_is_whole(compiler->file->checked, &compiler->diag)) return false;
    return compiler->file->microcode || pipeline_reach(compiler, &compiler->file->whole, STAGE_IR);
}

StreamcStatus streamc_check(StreamcCompiler *compiler) { return compiler_call(compiler, check, NULL); }

const char *streamc_source_path(const StreamcCompiler *compiler, size_t index) {
    const Suite *suite = compiler ? compiler->suite : NULL;
    if (suite) return index < suite->paths.count ? suite->paths.items[index] : NULL;

    const LoadedFile *file = compiler ? compiler->file : NULL;
    if (!file) return NULL;
    if (!file->checked) return index == 0 ? file->source->path : NULL;

    const Source *source = frontend_source(file->checked, (uint32_t)MIN(index, UINT32_MAX));
    return source ? source->path : NULL;
}
