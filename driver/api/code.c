/* `StreamcCode`: gives out an entry's native code, saves it with a key for a cache, and explains its failures. */
#include <link.h>

#include "driver/api/compiler.h"

typedef struct {
    const StreamcEntry *entry;
    StreamcCodeOptions options;
    const StreamcCode *made;
} CodeRequest;

static void find_length_rules(Arena *arena, const Function *kernel, LengthRule *rules) {
    const Signature *signature = &kernel->signature;
    const KernelSummary *summary = passes_summarize(arena, kernel);

    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param->kind != PARAM_OUTPUT || !summary->streams[param->index].length.exact) continue;

        LengthTerm term = summary->streams[param->index].length.terms.items[0];
        rules[i] =
            (LengthRule){(uint32_t)(signature_stream(signature, term.input) - signature->params.items), term.rows_out};
    }
}

/* Saved code starts with its rules. */
static bool restore(StreamcCompiler *compiler, CompiledEntry *entry, StreamcCodeOptions options, LengthRule *rules) {
    size_t bytes = MIN(options.saved_size, entry->signature->params.count * sizeof *rules);
    memcpy(rules, options.saved, bytes);
    return pipeline_restore_native(compiler, entry, options.blocks, (const char *)options.saved + bytes,
                                   options.saved_size - bytes);
}

static bool compile(StreamcCompiler *compiler, CompiledEntry *entry, bool blocks, LengthRule *rules) {
    if (!pipeline_reach(compiler, entry, blocks ? STAGE_NATIVE_BLOCKS : STAGE_NATIVE)) return false;
    if (!blocks && !entry->public.is_program) find_length_rules(&compiler->scratch, entry->made.function, rules);
    return true;
}

static bool make_code(StreamcCompiler *compiler, void *context) {
    CodeRequest *request = context;
    StreamcCodeOptions options = request->options;
    CompiledEntry *entry = compiler_entry(compiler, request->entry);
    if (!entry) return false;

    StreamcCode *code = options.blocks ? &entry->code_in_blocks : &entry->code;
    request->made = code;
    if (code->native) return true;

    Arena arena = {0};
    LengthRule *rules = ARENA_ARRAY(&arena, LengthRule, entry->signature->params.count);
    if (!(options.saved ? restore(compiler, entry, options, rules) : compile(compiler, entry, options.blocks, rules))) {
        arena_free(&arena);
        return false;
    }

    arena_keep(&compiler->kept, &arena);
    const NativeCode *native = options.blocks ? entry->made.native_blocks : entry->made.native;
    *code = (StreamcCode){entry->signature, native, options.blocks, rules};
    return true;
}

StreamcStatus streamc_code(StreamcCompiler *compiler, const StreamcEntry *entry, const StreamcCodeOptions *options,
                           const StreamcCode **code) {
    CodeRequest request = {.entry = entry, .options = options ? *options : (StreamcCodeOptions){0}};
    StreamcStatus status = compiler_call(compiler, make_code, &request);

    *code = status == STREAMC_SUCCESS ? request.made : NULL;
    return status;
}

void streamc_code_save(const StreamcCode *code, FILE *out) {
    fwrite(code->lengths, sizeof *code->lengths, code->signature->params.count, out);
    native_save(code->native, out);
}

bool streamc_output_length(const StreamcCode *code, const StreamcBuffer *buffers, size_t param, size_t *length) {
    LengthRule rule = param < code->signature->params.count ? code->lengths[param] : (LengthRule){0};
    return rule.factor && !__builtin_mul_overflow(buffers[rule.input].length, rule.factor, length);
}

/* ---- The key ---- */

/* The hash that the linker made of the file that this library is part of. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} BuildId;

static size_t padded(size_t size, size_t alignment) { return (size + alignment - 1) / alignment * alignment; }

static void search_notes(const uint8_t *notes, const ElfW(Phdr) * segment, BuildId *id) {
    size_t alignment = MAX(segment->p_align, sizeof(ElfW(Word)));
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t contents = padded(at + sizeof *note + note->n_namesz, alignment);

        bool is_gnu = note->n_namesz == sizeof ELF_NOTE_GNU && memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0;
        if (is_gnu && note->n_type == NT_GNU_BUILD_ID) *id = (BuildId){notes + contents, note->n_descsz};
        at = padded(contents + note->n_descsz, alignment);
    }
}

/* Called for each loaded file, until it gives 1 for the one that holds this very function. */
static int find_build_id(struct dl_phdr_info *file, size_t size, void *id) {
    (void)size;
    const ElfW(Phdr) *end = file->dlpi_phdr + file->dlpi_phnum;
    uintptr_t here = (uintptr_t)find_build_id - file->dlpi_addr;
    bool is_ours = false;
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < end; segment++)
        is_ours |= segment->p_type == PT_LOAD && here - segment->p_vaddr < segment->p_memsz;

    for (const ElfW(Phdr) *segment = file->dlpi_phdr; is_ours && segment < end; segment++)
        if (segment->p_type == PT_NOTE)
            search_notes((const uint8_t *)(file->dlpi_addr + segment->p_vaddr), segment, id); // NOLINT(*-int-to-ptr)
    return is_ours;
}

/* Each part says how long it is, so that different parts never make the same key. */
static void write_part(const char *name, const void *bytes, size_t size, FILE *out) {
    fprintf(out, "%s %zu\n", name, size);
    fwrite(bytes, 1, size, out);
    fputc('\n', out);
}

static void write_sources(const LoadedFile *file, FILE *out) {
    write_part(file->checked ? "source" : "ir", file->source->text, file->source->size, out);
    for (uint32_t i = 1; file->checked && frontend_source(file->checked, i); i++) {
        const Source *source = frontend_source(file->checked, i);
        write_part("import", source->text, source->size, out);
    }
}

typedef struct {
    const StreamcEntry *entry;
    bool blocks;
    FILE *out;
} KeyRequest;

/* The IR stands for whatever else the frontend has gone by, such as which file each import found. The sources are still
 * needed: a failure names an instruction by a number that the IR's text does not keep. */
static bool write_key(StreamcCompiler *compiler, void *context) {
    const KeyRequest *request = context;
    FILE *out = request->out;
    CompiledEntry *entry = compiler_entry(compiler, request->entry);
    if (!entry || !pipeline_reach(compiler, entry, STAGE_IR)) return false;

    BuildId id = {0};
    dl_iterate_phdr(find_build_id, &id);
    if (!id.size) return compiler_misuse(compiler, "code has no key, since streamc was linked without --build-id");
    write_part("build", id.bytes, id.size, out);

    NativeOptions options = pipeline_native_options(compiler);
    options.blocks = request->blocks;
    if (!native_describe_target(entry->made.module, options, out, &compiler->diag)) return false;

    write_part("entry", entry->public.name, strlen(entry->public.name), out);
    for (uint32_t i = 0; i < compiler->defines.count; i++)
        write_part("define", compiler->defines.items[i], strlen(compiler->defines.items[i]), out);
    write_sources(compiler->file, out);
    ir_print(entry->made.as_written, out);
    return true;
}

StreamcStatus streamc_code_key(StreamcCompiler *compiler, const StreamcEntry *entry, bool blocks, FILE *out) {
    return compiler_call(compiler, write_key, &(KeyRequest){entry, blocks, out});
}

/* ---- Failures ---- */

typedef struct {
    const StreamcCode *code;
    const StreamcFailure *failure;
} ExplainRequest;

static bool explain_failure(StreamcCompiler *compiler, void *context) {
    const ExplainRequest *request = context;
    NativeFailure failure = {.by_assert = request->failure->by_assert, .site = request->failure->site};
    snprintf(failure.text, sizeof failure.text, "%.*s", (int)sizeof failure.text - 1, request->failure->text);

    native_explain(request->code->native, &failure, &compiler->diag);
    return false;
}

StreamcStatus streamc_explain(StreamcCompiler *compiler, const StreamcCode *code, const StreamcFailure *failure) {
    return compiler_call(compiler, explain_failure, &(ExplainRequest){code, failure});
}
