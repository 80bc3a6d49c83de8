/* `Blocks`: the state of an entry that is given its inputs a block at a time. */
#include "driver/python/extension.h"

typedef struct {
    PyObject head;
    Entry *entry;
    StreamcBlocks *state; /* null once it is closed */
    bool is_busy;         /* a thread is in a push */

    /* By parameter. */
    PyObject **latest; /* the value or table that was last given, or null */
    bool *is_preset;   /* it was given at the start, so it has no position in a push */
} Blocks;

static size_t param_count(const Blocks *blocks) { return blocks->entry->entry->param_count; }

static bool lasts(const StreamcParam *param) { return param->kind == STREAMC_PARAM_VALUE || param->is_table; }

/* An argument that had to be converted is kept as its array, so that this is not done for every block. */
static void remember(Blocks *blocks, const BoundCall *call) {
    for (size_t i = 0; i < param_count(blocks); i++) {
        const Argument *argument = &call->arguments[i];
        if (!lasts(blocks->entry->forms[i].param)) continue;

        PyObject *earlier = blocks->latest[i];
        blocks->latest[i] = Py_NewRef(argument->array ? argument->array : argument->given);
        Py_XDECREF(earlier);
    }
}

/* A finish may be given no records, and a model has none. */
static void fill_gaps(const Blocks *blocks, BoundCall *call, bool is_last) {
    for (size_t i = 0; i < param_count(blocks); i++) {
        const ParamForm *form = &blocks->entry->forms[i];
        if (call->arguments[i].given) continue;

        if (lasts(form->param))
            call->arguments[i].given = blocks->latest[i];
        else if (is_last && form->param->kind == STREAMC_PARAM_INPUT)
            call->arguments[i].given = (PyObject *)form->model;
    }
}

static PyObject *run_block(Blocks *blocks, BoundCall *call, bool is_last) {
    StreamcFailure failure;
    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status =
        (is_last ? streamc_blocks_finish : streamc_blocks_push)(blocks->state, call->buffers, &failure);
    PyEval_RestoreThread(thread);

    PyObject *outputs = NULL;
    if (status == STREAMC_SUCCESS || status == STREAMC_ERROR_SPACE) {
        outputs = call_outputs(call, is_last);
        if (!outputs || status == STREAMC_SUCCESS) return outputs;
    }
    return entry_fail(blocks->entry, blocks->entry->code_in_blocks, status, &failure, call->buffers, outputs);
}

static bool check_idle(const Blocks *blocks) {
    return !blocks->is_busy || PyErr_Format(PyExc_RuntimeError, "another thread is pushing into these blocks of %s",
                                            blocks->entry->entry->name);
}

static PyObject *push_or_finish(Blocks *blocks, const PassedArguments *passed, bool is_last) {
    if (!blocks->state)
        return PyErr_Format(PyExc_ValueError, "these blocks of %s are closed", blocks->entry->entry->name);
    if (!check_idle(blocks)) return NULL;
    blocks->is_busy = true;

    BoundCall call;
    PyObject *outputs = NULL;
    if (call_start(&call, blocks->entry) && call_match(&call, passed, blocks->is_preset)) {
        fill_gaps(blocks, &call, is_last);
        if (call_take_data(&call)) {
            remember(blocks, &call);
            outputs = run_block(blocks, &call, is_last);
        }
    }

    call_end(&call);
    blocks->is_busy = false;
    return outputs;
}

static PyObject *push(Blocks *self, PyObject *const *values, Py_ssize_t count, PyObject *names) {
    return push_or_finish(self, &(PassedArguments){values, count, names}, false);
}

static PyObject *finish(Blocks *self, PyObject *const *values, Py_ssize_t count, PyObject *names) {
    return push_or_finish(self, &(PassedArguments){values, count, names}, true);
}

static PyObject *close_state(Blocks *self, PyObject *unused) {
    (void)unused;
    if (!check_idle(self)) return NULL;

    streamc_blocks_close(self->state);
    self->state = NULL;
    Py_RETURN_NONE;
}

static PyObject *enter(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_NewRef(self);
}

/* `presets` has an array or None for each parameter. */
static bool open_state(Blocks *blocks, const StreamcCode *code, PyObject *presets) {
    blocks->latest = (PyObject **)PyMem_Calloc(param_count(blocks), sizeof *blocks->latest);
    blocks->is_preset = PyMem_Calloc(param_count(blocks), sizeof *blocks->is_preset);
    blocks->state = streamc_blocks_open(code);
    if (!blocks->latest || !blocks->is_preset || !blocks->state) return PyErr_NoMemory();

    for (size_t i = 0; i < param_count(blocks); i++) {
        PyObject *preset = PyList_GetItem(presets, (Py_ssize_t)i);
        if (!preset) return false;
        blocks->is_preset[i] = preset != Py_None;
        if (blocks->is_preset[i]) blocks->latest[i] = Py_NewRef(preset);
    }
    return true;
}

static PyObject *blocks_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *entry = NULL, *presets = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", extension.entry_type, &entry, &PyList_Type, &presets)) return NULL;

    const StreamcCode *code = entry_code((Entry *)entry, true);
    Blocks *blocks = code ? (Blocks *)PyType_GenericAlloc(type, 0) : NULL;
    if (!blocks) return NULL;

    blocks->entry = (Entry *)Py_NewRef(entry);
    if (!open_state(blocks, code, presets)) Py_CLEAR(blocks);
    return (PyObject *)blocks;
}

static void blocks_dealloc(PyObject *self) {
    Blocks *blocks = (Blocks *)self;
    streamc_blocks_close(blocks->state);
    for (size_t i = 0; blocks->latest && i < param_count(blocks); i++) Py_XDECREF(blocks->latest[i]);
    PyMem_Free((void *)blocks->latest);
    PyMem_Free(blocks->is_preset);

    Py_DECREF(&blocks->entry->head);
    object_free(self);
}

static PyMethodDef methods[] = {
    {"push", AS_METHOD(push), METH_FASTCALL | METH_KEYWORDS,
     "push($self, /, *arguments, **named)\n--\n\n"
     "Takes the next block of each input, and returns the records of each output that are now decided.\n\n"
     "The arguments are those of a call. A value or table that is left out stays as it was."},
    {"finish", AS_METHOD(finish), METH_FASTCALL | METH_KEYWORDS,
     "finish($self, /, *arguments, **named)\n--\n\n"
     "Ends the inputs, with last blocks if there are any, and returns the rest of the outputs and the results.\n\n"
     "The next push starts new streams."},
    {"close", AS_METHOD(close_state), METH_NOARGS,
     "close($self, /)\n--\n\nFrees the state, and any records that it holds."},
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", AS_METHOD(close_state), METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "An entry that is given its inputs a block at a time. `Function.blocks` makes one."},
    {Py_tp_new, blocks_new},
    {Py_tp_dealloc, blocks_dealloc},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec blocks_spec = {"streamc.Blocks", sizeof(Blocks), 0, Py_TPFLAGS_DEFAULT, slots};
