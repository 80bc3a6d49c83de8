/* `streamc._native`, the part of the Python package that is in C. streamc/_native.pyi describes it as Python sees it.
 *
 * It does only what Python cannot, or what a call must do quickly: take arrays that are right as they are, and run the
 * code without the GIL. For all that is rare (compiling, converting an argument, wording a failure) it calls methods
 * that the package's classes supply. It keeps to Python's stable ABI, so one build serves every version from 3.11 on.
 *
 * A function that gives null or false has raised an exception.
 */
#ifndef STREAMC_DRIVER_PYTHON_EXTENSION_H
#define STREAMC_DRIVER_PYTHON_EXTENSION_H

#include "driver/python/numpy.h"

#include "driver/api/streamc.h"

/* ---- module.c ---- */

/* Set once, by the import. */
typedef struct {
    PyTypeObject *compiler_type, *entry_type, *blocks_type;
    PyObject *out_name; /* interned */
} Extension;

extern Extension extension;
extern PyType_Spec compiler_spec, entry_spec, blocks_spec;

/* The last step of freeing an object of any of these types. */
void object_free(PyObject *self);

/* Any function of a method, as a table of methods wants it. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* ---- texts.c ---- */

/* Collects what the library writes. */
typedef struct {
    FILE *file;
    char *bytes;
    size_t size;
} WrittenText;

bool written_open(WrittenText *text);
/* Gives the bytes, unless `is_wanted` is false because of an exception. */
PyObject *written_close(WrittenText *text, bool is_wanted);

/* For `O&`. The first takes bytes or None, as a `const char *`. */
int optional_text(PyObject *object, void *text);
/* Takes a tuple of bytes, as a `const char **` that ends with null and points into the tuple. Free it with
 * `PyMem_Free`, unless the parsing has failed. */
int text_list(PyObject *object, void *list);

/* ---- compiler.c ---- */

/* Python holds a lock while it uses one. */
typedef struct {
    PyObject head;
    StreamcCompiler *library;
} Compiler;

/* Hands the status and messages of the latest call to `_judge`, which warns, or raises an exception. */
bool compiler_judge(Compiler *compiler, StreamcStatus status, bool was_running);
/* Null, with no exception, if there is none. The library then says so, or takes it for a suite. */
const StreamcEntry *compiler_entry_at(const Compiler *compiler, Py_ssize_t index);

/* The name of the capsules in which Python holds a `StreamcCode`. */
#define CODE_NAME "streamc.code"

/* ---- describe.c: each gives a list ---- */

PyObject *describe_entries(const StreamcCompiler *compiler);
PyObject *describe_messages(const StreamcCompiler *compiler);
PyObject *describe_names(const StreamcCompiler *compiler, const char *(*name_at)(const StreamcCompiler *, size_t));
PyObject *describe_inputs_in_step(const StreamcInStep *pairs, size_t count);
PyObject *describe_lengths(const StreamcBuffer *buffers, size_t count);

/* ---- entry.c ---- */

/* A parameter as Python passes it. */
typedef struct {
    const StreamcParam *param;
    PyObject *name;
    const NumpyArray *model; /* has no records, and the dtype and other dimensions of those */
    PyObject *scalar_type;   /* NumPy's, of that dtype */
    size_t alignment;
    bool needs_checking; /* not every array of the dtype is valid, since a `bool` must be 0 or 1 */
} ParamForm;

typedef PyObject *Vectorcall(PyObject *callable, PyObject *const *arguments, size_t count, PyObject *names);

/* The base of `streamc.Function`. */
typedef struct {
    PyObject head;
    Vectorcall *vectorcall;
    Compiler *compiler;
    const StreamcEntry *entry;
    ParamForm *forms; /* by parameter */
    size_t stream_outputs, results;
    PyObject *outputs_type, *streams_type; /* named tuples: of all that is written, and of the output streams alone */
    const StreamcCode *code, *code_in_blocks; /* null until they are first needed */
    bool has_no_inputs_in_step;               /* as far as is known */
} Entry;

/* Compiles it if need be. */
const StreamcCode *entry_code(Entry *entry, bool in_blocks);
/* Raises the exception for a failed call, push or finish. It takes over `outputs`. That and the code may be null. */
PyObject *entry_fail(Entry *entry, const StreamcCode *code, StreamcStatus status, const StreamcFailure *failure,
                     const StreamcBuffer *buffers, PyObject *outputs);
PyObject *entry_with_vectorcall(PyObject *module, PyObject *subclass);

/* ---- arguments.c, outputs.c ---- */

enum { USUAL_PARAMS = 12 };

typedef struct {
    PyObject *given; /* borrowed; null if it was left out */
    PyObject *array; /* owned: that itself or what it was converted to, if the data is in an array */
    union {
        uint64_t bits;
        float single;
        double wide;
    } number; /* the data of a value or result that is one number */
} Argument;

/* One call's arguments, with an item of both arrays for each parameter. It must not move. */
typedef struct {
    Entry *entry;
    Argument *arguments;
    StreamcBuffer *buffers;
    Argument usual_arguments[USUAL_PARAMS];
    StreamcBuffer usual_buffers[USUAL_PARAMS];
} BoundCall;

/* As a vectorcall gets them. */
typedef struct {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *names; /* of the values that follow those; may be null */
} PassedArguments;

static inline bool is_written(const StreamcParam *param) {
    return param->kind == STREAMC_PARAM_OUTPUT || param->kind == STREAMC_PARAM_RESULT;
}

/* Whether a record is one number that C can convert, which a `float16` is not. */
static inline bool is_plain_number(const StreamcType *type) {
    return type->kind <= STREAMC_TYPE_BOOL && type->count == 1 && (type->kind != STREAMC_TYPE_FLOAT || type->size > 2);
}

/* Call `call_end` even after a failure of any of these. */
bool call_start(BoundCall *call, Entry *entry);
/* Finds each argument's parameter. Positions pass over those that `is_preset` marks, if that is not null. */
bool call_match(BoundCall *call, const PassedArguments *passed, const bool *is_preset);
/* Fills in the buffers. */
bool call_take_data(BoundCall *call);
void call_end(BoundCall *call);

/* Makes an array for each output that has none, if its length is known. It then counts as given. */
bool call_make_known_outputs(BoundCall *call, const StreamcCode *code);
/* After the code has run: None, the one output or result, or a named tuple of them. */
PyObject *call_outputs(BoundCall *call, bool with_results);

#endif
