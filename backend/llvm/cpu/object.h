/* The steps from a unit to a file that a C program can link. */
#ifndef STREAMC_BACKEND_LLVM_CPU_OBJECT_H
#define STREAMC_BACKEND_LLVM_CPU_OBJECT_H

#include "backend/header.h"
#include "backend/llvm/cpu/blocks.h"
#include "backend/llvm/cpu/enclose.h"

enum { NO_DRIVER = INT32_MAX };

/* A short way through an entry, for streams that are short and in memory. */
typedef struct {
    Ref code; /* a `NativeEntryCode`; null if there is no such way */
    /* It is one loop, and also takes the number of records. All inputs must have that many, and the outputs room for
     * them. Any other code is bare, and may give up. */
    bool is_map;
    uint32_t driver;       /* an input, or NO_DRIVER */
    uint64_t least, limit; /* of its records, which must be below the second */
    bool uses_floats;      /* its bits depend on the floating-point mode */
} DirectCode;

/* An entry on its way to being a function of the header's form. */
typedef struct {
    const Signature *signature;
    Ref code;
    const Signature *borrower; /* for both kinds of code */
    DirectCode direct;
    const StreamUse *uses;
    CpuLevel checked_level; /* that its exports must make sure of; CPU_UNKNOWN if that is sure already */
    /* Constants that are known only once the machine code is: the run's `stack_bytes`, and the same for the direct
     * code, which is not used unless that is 0. */
    Ref stack_bytes, direct_stack_bytes;

    /* Only if it also runs in blocks. */
    BlockCode blocks;
    Ref block_stack_bytes;
} ExportedEntry;

/* direct.c. `plan` is null for a kernel. */
DirectCode direct_emit(CpuUnit *unit, const Function *function, const ChainPlan *plan, const Signature *borrower);
/* The same for a kernel that a program calls on short rows, if it is a map. It leaves the builder where it was. */
DirectCode direct_short_map(CpuUnit *unit, const Function *kernel);

typedef struct {
    const Function *kernel, *optimized;
    bool is_possible;
    uint32_t instructions;
    uint32_t driver; /* an input, which must have fewer records than `limit`, unless that is 0 */
    uint64_t limit;
} BareKernel;

/* bare.c. The second gives a `NativeEntryCode` to be inlined, and leaves the builder where it was. */
BareKernel bare_survey(CpuUnit *unit, const Function *kernel);
Ref bare_kernel(Emitter *e, const BareKernel *kernel, const Signature *borrower);

/* bare_program.c: the same for a program, or null if it cannot be bare. */
Ref bare_program(CpuUnit *unit, const ChainPlan *plan, const Signature *borrower);

/* in_place.c: by stream. `kernel` is the optimised one, or null for a program. */
const StreamUse *in_place_uses(Arena *arena, const Signature *signature, const Function *kernel);

/* export.c. Each gives a function of the header's form. The first calls the direct code, and is made before
 * `cpu_adopt`. */
Ref export_direct(CpuUnit *unit, const ExportedEntry *entry);
/* It has no name. It checks the CPU, opens ports and calls the code, unless the direct code, as exported, can take the
 * call. */
Ref export_entry(CpuUnit *unit, const ExportedEntry *entry, uint32_t usual_threads);

/* Also export.c: the parts of such a function. The first adds it, with no name, and moves to its first block. */
Ref export_declare(Emitter *e, const Signature *signature, bool takes_state);
/* How many of its parameters stand for this one. */
uint32_t export_parameter_count(const Param *param);
/* Returns RUN_CPU from it unless this machine has the level, or that is CPU_UNKNOWN. */
void export_check_cpu(Emitter *e, CpuLevel level);
Ref export_late_constant(Emitter *e, Ref address);
void export_take_value(Emitter *e, const Param *param, Ref given, Ref to);
void export_give_result(Emitter *e, const Param *param, Ref results, Ref place);
size_t export_result_bytes(const Param *param);

/* export_pointers.c. The first gives a `NativeEntryCode` that checks the CPU and encloses one variant's code. The
 * second gives a function with the C function's prototype and no name, which calls such code. */
Ref export_pointer_code(CpuUnit *unit, const ExportedEntry *entry, const char *name);
Ref export_pointer_entry(CpuUnit *unit, const PointerEntry *entry, Ref code, uint32_t usual_threads);

/* export_blocks.c. The functions have no names. */
void export_blocks(CpuUnit *unit, const ExportedEntry *entry, Ref exports[BLOCK_FUNCTION_COUNT]);

/* dispatch.c: the variable that remembers this machine's level, and its value, which at first is CPU_UNKNOWN. */
Ref dispatch_level_variable(Emitter *e);
Ref dispatch_known_level(Emitter *e);
/* Takes a function for each CPU, all of one type. Gives one without a name, which jumps to that of the newest CPU that
 * this machine can run, or else to the oldest one's. They are named for `name`. */
Ref dispatch_emit(Emitter *e, CpuList cpus, const Ref *variants, const char *name);
/* Sets a function's name to `name`, followed by the CPU's. */
void dispatch_name_variant(Emitter *e, Ref function, const char *name, const Cpu *cpu);

/* runtime_link.c: adds the runtime to a module whose code is for these CPUs. The second adds more of its kind. */
void runtime_link(Emitter *e, CpuList cpus);
void runtime_link_more(Emitter *e, const unsigned char *bitcode, size_t size);

/* object.c: the last steps. The exports have no names until the second, which takes them in the order of the
 * interface's symbols. `object_write` frees the object. */
void object_hide_all_but_exports(Emitter *e);
void object_name_exports(Emitter *e, const CInterface *interface, const Ref *exports);
void object_write_text(const Cpu *cpu, Emitter *e, FILE *out);
bool object_write(const Cpu *cpu, const CInterface *interface, LLVMMemoryBufferRef object, NativeOutput output,
                  const char *soname, FILE *out, Diagnostics *diag);

/* archive.c: a static library of one object, whose symbols are the interface's functions. */
void archive_write(const CInterface *interface, const char *object, size_t size, FILE *out);

/* shared.c: runs the system's linker on any object that needs only glibc. `soname` may be null. */
bool shared_link(const Cpu *cpu, const char *object, size_t size, const char *soname, FILE *out, Diagnostics *diag);

/* glibc_stubs.c: what the linker is given in place of the libraries that glibc has since merged into libc. */
typedef struct {
    const char *name; /* null past the last */
    const char *bytes;
    size_t size;
} GlibcStub;

GlibcStub glibc_stub(Arena *arena, const Cpu *cpu, uint32_t index);

/* Generated: runtime/host, runtime/native and runtime/blocks. */
extern const unsigned char runtime_bitcode[];
extern const size_t runtime_bitcode_size;

#endif
