/* Turns an object into a shared library with the system's linker, in a temporary folder. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/llvm/cpu/object.h"

static const char *linker_for(const Cpu *cpu) {
    const char *chosen = getenv("LD");
    if (chosen && *chosen) return chosen;
    if ((cpu->level == CPU_AARCH64) == (cpu_level() == CPU_AARCH64)) return "ld";
    return cpu->level == CPU_AARCH64 ? "aarch64-linux-gnu-ld" : "x86_64-linux-gnu-ld";
}

/* The files of a link. */
typedef struct {
    Arena arena;
    char *path;
    TextList inputs;
} LinkFolder;

static bool add_input(LinkFolder *folder, const char *name, const char *bytes, size_t size, Diagnostics *diag) {
    const char *path = arena_format(&folder->arena, "%s/%s", folder->path, name);
    LIST_PUSH(&folder->arena, folder->inputs, path);

    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if (file && fclose(file)) written = false;
    return written || diag_error(diag, NOWHERE, "cannot write %s: %s", path, strerror(errno));
}

static bool add_glibc_stubs(LinkFolder *folder, const Cpu *cpu, Diagnostics *diag) {
    for (uint32_t i = 0;; i++) {
        GlibcStub stub = glibc_stub(&folder->arena, cpu, i);
        if (!stub.name) return true;
        if (!add_input(folder, stub.name, stub.bytes, stub.size, diag)) return false;
    }
}

/* Ends with a null. The C library is named by its own file, so that no development package is needed. It comes after
 * the stubs, which must be the first to offer their functions. */
static TextList link_command(LinkFolder *folder, const char *linker, const char *library, const char *soname) {
    static const char *const options[] = {"-shared", "--eh-frame-hdr", "--build-id", "-znoexecstack", "-zrelro",
                                          "-znow",   "-ztext",         "-zdefs",     "--as-needed"};
    Arena *arena = &folder->arena;
    TextList words = {0};
    LIST_PUSH(arena, words, linker);
    for (size_t i = 0; i < COUNT_OF(options); i++) LIST_PUSH(arena, words, options[i]);
    if (soname) LIST_PUSH(arena, words, arena_format(arena, "-soname=%s", soname));
    LIST_PUSH(arena, words, "-o");
    LIST_PUSH(arena, words, library);

    for (uint32_t i = 0; i < folder->inputs.count; i++) LIST_PUSH(arena, words, folder->inputs.items[i]);
    LIST_PUSH(arena, words, "--no-as-needed");
    LIST_PUSH(arena, words, "-l:libc.so.6");
    LIST_PUSH(arena, words, NULL);
    return words;
}

/* The linker starts with no signal blocked, so it can be interrupted. */
static bool run_linker(TextList words, Diagnostics *diag) {
    const char *linker = words.items[0];
    pid_t child = 0;
    sigset_t none;
    sigemptyset(&none);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    int error = posix_spawnp(&child, linker, NULL, &attributes, (char *const *)words.items, environ);
    posix_spawnattr_destroy(&attributes);

    if (error)
        return diag_error(diag, NOWHERE, "cannot run the linker '%s': %s; install binutils, or name another in LD",
                          linker, strerror(error));

    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return (WIFEXITED(status) && WEXITSTATUS(status) == 0) ||
           diag_error(diag, NOWHERE, "the linker '%s' failed", linker);
}

/* Gives the signals that were blocked before. */
static sigset_t hold_interrupts(void) {
    sigset_t interrupts, before;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigaddset(&interrupts, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &interrupts, &before);
    return before;
}

/* An interrupt waits until the folder is gone. */
bool shared_link(const Cpu *cpu, const char *object, size_t size, const char *soname, FILE *out, Diagnostics *diag) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = P_tmpdir;
    LinkFolder folder = {0};
    folder.path = arena_format(&folder.arena, "%s/streamc-XXXXXX", parent);
    const Source *library = NULL;

    sigset_t blocked = hold_interrupts();
    if (mkdtemp(folder.path)) {
        const char *path = arena_format(&folder.arena, "%s/streamc.so", folder.path);
        if (add_input(&folder, "streamc.o", object, size, diag) && add_glibc_stubs(&folder, cpu, diag) &&
            run_linker(link_command(&folder, linker_for(cpu), path, soname), diag))
            library = source_read_bytes(&folder.arena, path, INT32_MAX, NOWHERE, diag);

        for (uint32_t i = 0; i < folder.inputs.count; i++) unlink(folder.inputs.items[i]);
        unlink(path);
        rmdir(folder.path);
    } else {
        diag_error(diag, NOWHERE, "cannot make a folder in %s: %s", parent, strerror(errno));
    }

    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    if (library) fwrite(library->text, 1, library->size, out);
    arena_free(&folder.arena);
    return library != NULL;
}
