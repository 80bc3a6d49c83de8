/* Stubs of libpthread and libdl as they were in glibc 2.28, for the linker alone to read.
 *
 * glibc 2.34 moved their functions into libc and gave each a new version, so a library that is linked with it loads on
 * nothing older. One that is linked with these stubs asks for the old versions, from the old libraries. That suits
 * every glibc, since the new ones keep the old versions, and the old libraries as empty shells.
 *
 * A stub is the least ELF that linkers take for a shared library: a name, symbols and their version, but no code.
 */
#include <elf.h>

#include "backend/llvm/cpu/object.h"

enum { MOST_FUNCTIONS = 16, STRING_BYTES = 512 };

/* Each function has had one version from its architecture's first glibc up to 2.33. Those of threads that are not
 * listed, such as `pthread_mutex_lock`, were in libc already. */
static const struct {
    const char *name;
    const char *functions[MOST_FUNCTIONS];
} libraries[] = {
    {"libpthread.so.0",
     {"pthread_create", "pthread_join", "pthread_detach", "pthread_attr_setstacksize", "pthread_once",
      "pthread_mutex_trylock", "pthread_key_create", "pthread_key_delete", "pthread_getspecific",
      "pthread_setspecific"}},
    {"libdl.so.2", {"dlopen", "dlsym", "dlclose", "dlerror"}},
};

enum { SECTION_TEXT = 1, SECTION_STRINGS, SECTION_SYMBOLS, SECTION_VERSIONS, SECTION_DEFINITIONS, SECTION_DYNAMIC };

/* The first version of any library is its own name. */
enum { VERSION_OF_LIBRARY = 1, VERSION_OF_FUNCTIONS };

typedef struct {
    Elf64_Verdef definition;
    Elf64_Verdaux name;
} StubVersion;

/* The file, as it lies in memory: streamc and both architectures are little-endian. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_DYNAMIC + 1];
    Elf64_Sym symbols[1 + MOST_FUNCTIONS];
    Elf64_Dyn dynamic[2];
    StubVersion definitions[2];
    Elf64_Half versions[1 + MOST_FUNCTIONS];
    char text[MOST_FUNCTIONS];  /* a byte for each function, to give it an address */
    char strings[STRING_BYTES]; /* the names of sections too */
} StubFile;

static Elf64_Word add_string(StubFile *file, const char *text) {
    Elf64_Word at = 1;
    while (file->strings[at]) at += (Elf64_Word)strlen(file->strings + at) + 1;
    snprintf(file->strings + at, sizeof file->strings - at, "%s", text);
    return at;
}

/* As the System V ABI defines it. */
static Elf64_Word elf_hash(const char *name) {
    Elf64_Word hash = 0;
    for (; *name; name++) {
        hash = (hash << 4) + (unsigned char)*name;
        hash ^= hash >> 24 & 0xf0;
    }
    return hash & 0x0fffffff;
}

static void define_version(StubFile *file, Elf64_Half index, const char *name) {
    bool is_base = index == VERSION_OF_LIBRARY;
    file->definitions[index - 1] = (StubVersion){{.vd_version = VER_DEF_CURRENT,
                                                  .vd_flags = is_base ? VER_FLG_BASE : 0,
                                                  .vd_ndx = index,
                                                  .vd_cnt = 1,
                                                  .vd_hash = elf_hash(name),
                                                  .vd_aux = offsetof(StubVersion, name),
                                                  .vd_next = is_base ? sizeof(StubVersion) : 0},
                                                 {.vda_name = add_string(file, name)}};
}

/* Gives the number of symbols, with the null one that comes first. */
static uint32_t define_functions(StubFile *file, const char *const *functions) {
    uint32_t i = 0;
    for (; i < MOST_FUNCTIONS && functions[i]; i++) {
        file->symbols[1 + i] = (Elf64_Sym){.st_name = add_string(file, functions[i]),
                                           .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                           .st_shndx = SECTION_TEXT,
                                           .st_value = offsetof(StubFile, text) + i};
        file->versions[1 + i] = VERSION_OF_FUNCTIONS;
    }
    return 1 + i;
}

static void describe_sections(StubFile *file, uint32_t symbols) {
    const struct {
        const char *name;
        Elf64_Word type, link, info;
        size_t at, size, item;
    } rows[] = {
        [SECTION_TEXT] = {".text", SHT_PROGBITS, 0, 0, offsetof(StubFile, text), sizeof file->text, 0},
        [SECTION_STRINGS] = {".dynstr", SHT_STRTAB, 0, 0, offsetof(StubFile, strings), sizeof file->strings, 0},
        [SECTION_SYMBOLS] = {".dynsym", SHT_DYNSYM, SECTION_STRINGS, 1, offsetof(StubFile, symbols),
                             symbols * sizeof(Elf64_Sym), sizeof(Elf64_Sym)},
        [SECTION_VERSIONS] = {".gnu.version", SHT_GNU_versym, SECTION_SYMBOLS, 0, offsetof(StubFile, versions),
                              symbols * sizeof(Elf64_Half), sizeof(Elf64_Half)},
        [SECTION_DEFINITIONS] = {".gnu.version_d", SHT_GNU_verdef, SECTION_STRINGS, COUNT_OF(file->definitions),
                                 offsetof(StubFile, definitions), sizeof file->definitions, 0},
        [SECTION_DYNAMIC] = {".dynamic", SHT_DYNAMIC, SECTION_STRINGS, 0, offsetof(StubFile, dynamic),
                             sizeof file->dynamic, sizeof(Elf64_Dyn)},
    };

    for (size_t i = SECTION_TEXT; i < COUNT_OF(rows); i++)
        file->sections[i] = (Elf64_Shdr){.sh_name = add_string(file, rows[i].name),
                                         .sh_type = rows[i].type,
                                         .sh_flags = SHF_ALLOC | (i == SECTION_TEXT ? SHF_EXECINSTR : 0),
                                         .sh_addr = rows[i].at,
                                         .sh_offset = rows[i].at,
                                         .sh_size = rows[i].size,
                                         .sh_link = rows[i].link,
                                         .sh_info = rows[i].info,
                                         .sh_addralign = 1,
                                         .sh_entsize = rows[i].item};
}

GlibcStub glibc_stub(Arena *arena, const Cpu *cpu, uint32_t index) {
    if (index >= COUNT_OF(libraries)) return (GlibcStub){0};
    const char *name = libraries[index].name;
    bool is_arm = cpu->level == CPU_AARCH64;

    StubFile *file = ARENA_NEW(arena, StubFile);
    file->header = (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                .e_type = ET_DYN,
                                .e_machine = is_arm ? EM_AARCH64 : EM_X86_64,
                                .e_version = EV_CURRENT,
                                .e_shoff = offsetof(StubFile, sections),
                                .e_ehsize = sizeof(Elf64_Ehdr),
                                .e_shentsize = sizeof(Elf64_Shdr),
                                .e_shnum = COUNT_OF(file->sections),
                                .e_shstrndx = SECTION_STRINGS};
    file->dynamic[0] = (Elf64_Dyn){DT_SONAME, {add_string(file, name)}};

    define_version(file, VERSION_OF_LIBRARY, name);
    define_version(file, VERSION_OF_FUNCTIONS, is_arm ? "GLIBC_2.17" : "GLIBC_2.2.5");
    describe_sections(file, define_functions(file, libraries[index].functions));
    return (GlibcStub){name, (const char *)file, sizeof *file};
}
