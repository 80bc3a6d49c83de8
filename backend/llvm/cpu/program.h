/* A program while its CPU code is being built. program.c lowers its operations on streams, calls.c its kernels, and
 * chains.c those of either kind that are put off. */
#ifndef STREAMC_BACKEND_LLVM_CPU_PROGRAM_H
#define STREAMC_BACKEND_LLVM_CPU_PROGRAM_H

#include "backend/llvm/cpu/frame.h"
#include "backend/llvm/cpu/unit.h"
#include "ir/analysis/bulk_operands.h"
#include "runtime/native/chain.h"

/* How a slot's records are held. */
typedef enum {
    HELD_WHOLE,   /* as a stream value, or as a flow of a chain */
    HELD_IN_PORT, /* a parameter that is read once or only appended to, and so may be a pipe */
    HELD_NOWHERE, /* a variable that is only appended to */
} SlotHome;

/* What all the calls of a kernel that are put off share. */
typedef struct {
    Ref shape; /* its `StageShape` */
    Ref state; /* for a call that is short, and runs at once; null if none may */
    uint64_t state_words;
} StageCode;

typedef struct {
    Frame frame; /* first, so that the hook can find the rest */
    CpuUnit *unit;
    ChainPlan plan;
    bool has_views;                   /* see ir/pointer_entry.h */
    const SlotHome *homes;            /* by slot */
    const IndexList *dead_after;      /* by value */
    const IndexList *delivered_after; /* by value: the outputs that it is the last to use */
    BulkOperands bulk;
    Ref *saved_runs;   /* by a `get`, or the load that starts a run of operands: a copy of its words */
    Ref slots, chains; /* the `ChainSlot`s and the `PendingChain`s */
    Ref *answers;      /* by a call or a length that is put off: its `ChainAnswer` */
    StageCode *stages; /* by kernel of the catalog */
    LLVMBasicBlockRef stop;
    Ref site, by_assert; /* phis there */
} ProgramCode;

/* program.c. The first gives one whose frame is still to be started. */
ProgramCode program_code_of(CpuUnit *unit, const ChainPlan *plan);
Ref program_slot(ProgramCode *program, uint32_t slot);
Ref program_length(ProgramCode *program, uint32_t slot);
/* Stops the run at the instruction `site`, unless `ok`. */
void program_stop_unless(ProgramCode *program, Ref ok, Value site, bool by_assert);
/* Calls a function of the runtime, and stops the run if that gives false. */
void program_call_checked(ProgramCode *program, Value site, const char *name, Ref *operands, uint32_t count);
void program_check_length(ProgramCode *program, Ref records, Value site);
/* Sets aside the words of the run of operands that this load starts. */
void program_save_run(ProgramCode *program, Value load);
/* Puts the values in memory, at `words` or, if that is null, in scratch memory. Gives the address. */
Ref program_store_words(ProgramCode *program, Ref words, const Value *values, uint32_t count);
/* The address of the values, which are copied only if they are not in a row in memory already. */
Ref program_words_in_place(ProgramCode *program, const Value *values, uint32_t count);
/* The bytes of the record of the instruction's first slot that its operands are, from `first` on. */
Ref program_record(ProgramCode *program, const Instr *instr, uint32_t first);
/* The `fields` of `host_scatter_add`. */
Ref program_field_runs(ProgramCode *program, uint32_t slot);
Ref program_field_offset(ProgramCode *program, const Instr *projection);
/* Gives the fields of a `call` or `get` the words at that address. */
void program_define_fields(ProgramCode *program, Value value, Ref words, uint32_t count);
/* The same for the bytes of a record. */
void program_define_record(ProgramCode *program, Value value, const Type *type, Ref record);

/* calls.c */
const SlotHome *slot_homes(Arena *arena, const KernelCatalog *catalog, const ChainPlan *plan);
/* Gives the list of a call's ports. The second stops the program if the run has failed, or a stream is too long. */
Ref program_open_ports(ProgramCode *program, Value call, Ref *ports);
void program_close_ports(ProgramCode *program, Value call, const Ref *ports);
Ref program_arguments(ProgramCode *program, const Instr *call, const Signature *borrower);
void program_call(ProgramCode *program, Value call);

/* views.c: a plan that puts nothing off; and an instruction, unless it is one that runs as in any other program. */
ChainPlan views_plan(CpuUnit *unit, const Function *program);
bool views_run(ProgramCode *program, Value value, const Instr *instr);

/* chains.c */
Ref program_chain(ProgramCode *program, uint32_t chain);
void program_defer(ProgramCode *program, Value value);
/* Lowers a `field` of an instruction that is put off. */
void program_await(ProgramCode *program, Value field);

#endif
