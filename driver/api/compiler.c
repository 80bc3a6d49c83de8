/* Makes and frees a compiler, and stands between each public call and its work. */
#include "driver/api/compiler.h"

#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <time.h>

#include "driver/api/foreign_memory.h"

const char *streamc_version(void) { return STREAMC_VERSION; }

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static const char *copy_text(Arena *arena, const char *text) {
    return text ? arena_string(arena, text, strlen(text)) : NULL;
}

TextList texts_of(Arena *arena, const char *const *texts) {
    TextList list = {0};
    for (; texts && *texts; texts++) LIST_PUSH(arena, list, copy_text(arena, *texts));
    return list;
}

typedef struct {
    StreamcOptions options;
    StreamcCompiler *made;
} CompilerRequest;

/* The compiler lies in its own arena. */
static void make_compiler(void *context) {
    CompilerRequest *request = context;
    Arena arena = {0};
    StreamcCompiler *compiler = ARENA_NEW(&arena, StreamcCompiler);

    StreamcOptions options = request->options;
    compiler->defines = texts_of(&arena, options.defines);
    compiler->settings = texts_of(&arena, options.settings);
    if (options.lanes) LIST_PUSH(&arena, compiler->settings, arena_format(&arena, "lanes=%u", options.lanes));

    compiler->includes = texts_of(&arena, options.includes);

    options.defines = options.settings = options.includes = NULL;
    options.machine = copy_text(&arena, options.machine);
    options.technology = copy_text(&arena, options.technology);
    options.cpu = copy_text(&arena, options.cpu);
    compiler->options = options;

    arena_keep(&compiler->kept, &arena);
    request->made = compiler;
}

StreamcCompiler *streamc_new(const StreamcOptions *options) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, foreign_memory_catch);

    CompilerRequest request = {.options = options ? *options : (StreamcOptions){0}};
    return memory_attempt(make_compiler, &request) ? request.made : NULL;
}

/* LLVM allocates even while it frees compiled code. If that fails, the rest of that one entry's code is abandoned. */
static void free_products(void *entry) { pipeline_free(&((CompiledEntry *)entry)->made); }

void streamc_free(StreamcCompiler *compiler) {
    if (!compiler) return;

    LoadedFile *file = compiler->file;
    for (uint32_t i = 0; file && i < file->entries.count; i++) memory_attempt(free_products, &file->entries.items[i]);
    if (file) memory_attempt(free_products, &file->whole);
    for (uint32_t i = 0; file && file->ir && i < file->ir->functions.count; i++)
        passes_free_cache(file->ir->functions.items[i]);

    diag_free(&compiler->diag);
    Arena kept = compiler->kept;
    arena_free(&kept);
}

bool compiler_misuse(StreamcCompiler *compiler, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    diag_add(&compiler->diag, SEVERITY_ERROR, NOWHERE, format, arguments);
    va_end(arguments);

    compiler->failure = STREAMC_ERROR_USAGE;
    return false;
}

bool compiler_check_assignments(StreamcCompiler *compiler, TextList texts) {
    for (uint32_t i = 0; i < texts.count; i++)
        if (*texts.items[i] == '=' || !strchr(texts.items[i], '='))
            return compiler_misuse(compiler, "expected NAME=VALUE, saw '%s'", texts.items[i]);
    return true;
}

static StreamcMessage public_message(const Message *message) {
    static const StreamcSeverity severities[] = {[SEVERITY_ERROR] = STREAMC_SEVERITY_ERROR,
                                                 [SEVERITY_WARNING] = STREAMC_SEVERITY_WARNING,
                                                 [SEVERITY_NOTE] = STREAMC_SEVERITY_NOTE};
    return (StreamcMessage){.severity = severities[message->severity],
                            .text = message->text,
                            .path = message->path,
                            .start = {message->line, message->column},
                            .end = {message->line, message->end_column},
                            .printed = message->full};
}

static void publish_messages(StreamcCompiler *compiler) {
    Diagnostics *diag = &compiler->diag;
    StreamcMessage *messages =
        diag->messages.count ? ARENA_ARRAY(&diag->arena, StreamcMessage, diag->messages.count) : NULL;
    for (uint32_t i = 0; i < diag->messages.count; i++) messages[i] = public_message(&diag->messages.items[i]);

    compiler->messages = messages;
    compiler->message_count = diag->messages.count;
}

const StreamcMessage *streamc_message(const StreamcCompiler *compiler, size_t index) {
    return compiler && index < compiler->message_count ? &compiler->messages[index] : NULL;
}

typedef struct {
    StreamcCompiler *compiler;
    bool (*work)(StreamcCompiler *compiler, void *request);
    void *request;
    StreamcStatus status;
} PublicCall;

static void attempt_call(void *context) {
    PublicCall *call = context;
    StreamcCompiler *compiler = call->compiler;
    bool ok = call->work(compiler, call->request);

    call->status = ok ? STREAMC_SUCCESS : compiler->diag.lacked_memory ? STREAMC_ERROR_MEMORY : compiler->failure;
    publish_messages(compiler);
    arena_free(&compiler->scratch);
}

/* The attempt has freed the blocks of both arenas. The one message needs no memory. */
static void report_lack_of_memory(StreamcCompiler *compiler) {
    static const StreamcMessage message = {.text = "out of memory", .printed = "streamc: error: out of memory\n"};
    compiler->scratch = (Arena){0};
    compiler->diag = (Diagnostics){0};
    compiler->messages = &message;
    compiler->message_count = 1;
}

/* The caller's locale could make 0.5 into 0,5, and its floating-point mode could change what constants fold to. */
StreamcStatus compiler_call(StreamcCompiler *compiler, bool (*work)(StreamcCompiler *compiler, void *request),
                            void *request) {
    if (!compiler) return STREAMC_ERROR_MEMORY; /* which is why `streamc_new` gave null */

    /* An argument may be a string that the last call gave out, such as a message's path, so those go only at the end.
     */
    Diagnostics earlier = compiler->diag;
    compiler->diag = (Diagnostics){0};
    compiler->failure = STREAMC_ERROR_FAULT;

    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t callers_locale = uselocale(plain);
    femode_t callers_mode;
    fegetmode(&callers_mode);
    fesetmode(FE_DFL_MODE);

    PublicCall call = {compiler, work, request, STREAMC_SUCCESS};
    if (!plain || !memory_attempt(attempt_call, &call)) {
        report_lack_of_memory(compiler);
        call.status = STREAMC_ERROR_MEMORY;
    }

    fesetmode(&callers_mode);
    uselocale(callers_locale);
    if (plain) freelocale(plain);
    diag_free(&earlier);
    return call.status;
}
