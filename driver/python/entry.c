/* `Entry`: a kernel or program that Python can call. */
#include "driver/python/extension.h"

#include <structmember.h>

/* Vectorcall joined the stable ABI in 3.12, just as it already was in 3.11, whose headers leave it out of that. */
#ifndef Py_TPFLAGS_HAVE_VECTORCALL
#define Py_TPFLAGS_HAVE_VECTORCALL (1UL << 11)
PyAPI_FUNC(PyObject *) PyVectorcall_Call(PyObject *callable, PyObject *tuple, PyObject *dict);
#endif

/* The top bit of a vectorcall's count is a flag. */
#define POSITIONAL_COUNT(count) ((Py_ssize_t)((count) & SIZE_MAX >> 1))

const StreamcCode *entry_code(Entry *entry, bool in_blocks) {
    const StreamcCode **code = in_blocks ? &entry->code_in_blocks : &entry->code;
    if (*code) return *code;

    PyObject *capsule = PyObject_CallMethod(&entry->head, "_compile", "O", in_blocks ? Py_True : Py_False);
    if (!capsule) return NULL;
    *code = PyCapsule_GetPointer(capsule, CODE_NAME);
    Py_DECREF(capsule);
    return *code;
}

PyObject *entry_fail(Entry *entry, const StreamcCode *code, StreamcStatus status, const StreamcFailure *failure,
                     const StreamcBuffer *buffers, PyObject *outputs) {
    PyObject *capsule = code ? PyCapsule_New((void *)code, CODE_NAME, NULL) : Py_NewRef(Py_None);
    return PyObject_CallMethod(&entry->head, "_fail", "iN(sIi)NN", (int)status, capsule, failure->text, failure->site,
                               (int)failure->by_assert, describe_lengths(buffers, entry->entry->param_count),
                               outputs ? outputs : Py_NewRef(Py_None));
}

/* ---- Calls ---- */

static bool inputs_have_one_length(const BoundCall *call) {
    const StreamcEntry *entry = call->entry->entry;
    const StreamcBuffer *first = NULL;
    for (size_t i = 0; i < entry->param_count; i++) {
        if (entry->params[i].kind != STREAMC_PARAM_INPUT || entry->params[i].is_table) continue;
        if (first && first->length != call->buffers[i].length) return false;
        first = &call->buffers[i];
    }
    return true;
}

/* Warns of inputs that are read in step but differ in length. */
static bool check_lengths(const BoundCall *call) {
    Entry *entry = call->entry;
    if (entry->has_no_inputs_in_step || inputs_have_one_length(call)) return true;

    PyObject *lengths = describe_lengths(call->buffers, entry->entry->param_count);
    PyObject *has_some = PyObject_CallMethod(&entry->head, "_check_lengths", "(N)", lengths);
    entry->has_no_inputs_in_step = has_some == Py_False;
    Py_XDECREF(has_some);
    return has_some;
}

static bool bind(BoundCall *call, Entry *entry, const PassedArguments *passed) {
    return call_start(call, entry) && call_match(call, passed, NULL) && call_take_data(call) && check_lengths(call);
}

static PyObject *run_natively(BoundCall *call) {
    const StreamcCode *code = entry_code(call->entry, false);
    if (!code || !call_make_known_outputs(call, code)) return NULL;

    StreamcFailure failure;
    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_call(code, call->buffers, &failure);
    PyEval_RestoreThread(thread);

    if (status == STREAMC_SUCCESS) return call_outputs(call, true);
    return entry_fail(call->entry, code, status, &failure, call->buffers, NULL);
}

static PyObject *entry_call(PyObject *self, PyObject *const *values, size_t count, PyObject *names) {
    BoundCall call;
    PassedArguments passed = {values, POSITIONAL_COUNT(count), names};
    PyObject *outputs = bind(&call, (Entry *)self, &passed) ? run_natively(&call) : NULL;
    call_end(&call);
    return outputs;
}

static PyObject *run_on_simulator(BoundCall *call, uint64_t max_cycles) {
    Entry *entry = call->entry;
    WrittenText stats;
    if (!written_open(&stats)) return NULL;

    StreamcRunOptions options = {.engine = STREAMC_ON_SIM, .stats_json = stats.file, .max_cycles = max_cycles};
    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status =
        streamc_run(entry->compiler->library, entry->entry, call->buffers, entry->entry->param_count, &options);
    PyEval_RestoreThread(thread);

    if (status == STREAMC_ERROR_SPACE) {
        StreamcFailure failure = {0};
        snprintf(failure.text, sizeof failure.text, "%s", streamc_message(entry->compiler->library, 0)->text);
        written_close(&stats, false);
        return entry_fail(entry, NULL, status, &failure, call->buffers, NULL);
    }

    PyObject *json = written_close(&stats, compiler_judge(entry->compiler, status, true));
    return json ? Py_BuildValue("(NN)", call_outputs(call, true), json) : NULL;
}

/* The first argument is the limit on cycles, and the rest are those of a call. */
static PyObject *simulate(Entry *self, PyObject *const *values, Py_ssize_t count, PyObject *names) {
    if (count < 1) return PyErr_Format(PyExc_TypeError, "the limit on cycles is missing");
    uint64_t max_cycles = PyLong_AsUnsignedLongLong(values[0]);
    if (PyErr_Occurred()) return NULL;

    BoundCall call;
    PassedArguments passed = {values + 1, count - 1, names};
    PyObject *outcome = bind(&call, self, &passed) ? run_on_simulator(&call, max_cycles) : NULL;
    call_end(&call);
    return outcome;
}

/* ---- The type ---- */

/* What the library asks of a buffer. The parts of a packed word may lie closer than that in NumPy's view. */
static size_t alignment_of(const StreamcType *type) {
    if (type->kind == STREAMC_TYPE_ARRAY) return alignment_of(type->element);
    if (type->kind != STREAMC_TYPE_RECORD) return type->size < sizeof(uint32_t) ? type->size : sizeof(uint32_t);

    size_t greatest = 1;
    for (size_t i = 0; i < type->count; i++) {
        size_t alignment = alignment_of(type->fields[i].type);
        if (alignment > greatest) greatest = alignment;
    }
    return greatest;
}

static bool take_form(Entry *entry, size_t index, PyObject *tuple) {
    PyObject *name = NULL, *model = NULL, *scalar_type = NULL;
    int needs_checking = 0;
    if (!tuple || !PyArg_ParseTuple(tuple, "UOOp", &name, &model, &scalar_type, &needs_checking)) return false;
    if (!numpy_plain_array(model)) return PyErr_Format(PyExc_TypeError, "a model must be an array");

    const StreamcParam *param = &entry->entry->params[index];
    entry->forms[index] = (ParamForm){.param = param,
                                      .name = Py_NewRef(name),
                                      .model = numpy_plain_array(Py_NewRef(model)),
                                      .scalar_type = Py_NewRef(scalar_type),
                                      .alignment = alignment_of(param->type),
                                      .needs_checking = needs_checking};
    entry->stream_outputs += param->kind == STREAMC_PARAM_OUTPUT;
    entry->results += param->kind == STREAMC_PARAM_RESULT;
    return true;
}

static PyObject *entry_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *compiler = NULL, *forms = NULL, *outputs_type = NULL, *streams_type = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "O!nO!O!O!", extension.compiler_type, &compiler, &index, &PyList_Type, &forms,
                          &PyType_Type, &outputs_type, &PyType_Type, &streams_type))
        return NULL;
    const StreamcEntry *described = compiler_entry_at((Compiler *)compiler, index);
    if (!described) return PyErr_Format(PyExc_IndexError, "there is no such entry");

    Entry *entry = (Entry *)PyType_GenericAlloc(type, 0);
    if (!entry) return NULL;
    entry->vectorcall = entry_call;
    entry->compiler = (Compiler *)Py_NewRef(compiler);
    entry->entry = described;
    entry->outputs_type = Py_NewRef(outputs_type);
    entry->streams_type = Py_NewRef(streams_type);
    entry->forms = PyMem_Calloc(described->param_count, sizeof *entry->forms);

    bool ok = entry->forms || PyErr_NoMemory();
    for (size_t i = 0; ok && i < described->param_count; i++)
        ok = take_form(entry, i, PyList_GetItem(forms, (Py_ssize_t)i));
    if (!ok) Py_CLEAR(entry);
    return (PyObject *)entry;
}

/* Nothing that it holds leads back to it, so the collector of cycles need not know of these. */
static void entry_dealloc(PyObject *self) {
    Entry *entry = (Entry *)self;
    for (size_t i = 0; entry->forms && i < entry->entry->param_count; i++) {
        Py_XDECREF(entry->forms[i].name);
        Py_XDECREF((PyObject *)entry->forms[i].model);
        Py_XDECREF(entry->forms[i].scalar_type);
    }
    PyMem_Free(entry->forms);

    Py_DECREF(entry->outputs_type);
    Py_DECREF(entry->streams_type);
    Py_DECREF(&entry->compiler->head);
    object_free(self);
}

static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Entry, vectorcall), READONLY, NULL}, {0}};

static PyMethodDef methods[] = {{"_simulate", AS_METHOD(simulate), METH_FASTCALL | METH_KEYWORDS, NULL}, {0}};

static PyType_Slot slots[] = {{Py_tp_new, entry_new},   {Py_tp_dealloc, entry_dealloc}, {Py_tp_call, PyVectorcall_Call},
                              {Py_tp_members, members}, {Py_tp_methods, methods},       {0}};

PyType_Spec entry_spec = {"streamc._native.Entry", sizeof(Entry), 0, Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
                          slots};

/* Before 3.12 a class that is written in Python does not inherit vectorcall, and each call would pack its arguments
 * into a tuple and a dictionary. This derives a type from such a class that has it again. */
PyObject *entry_with_vectorcall(PyObject *module, PyObject *subclass) {
    (void)module;
    if (!PyType_Check(subclass) || !PyType_IsSubtype((PyTypeObject *)subclass, extension.entry_type))
        return PyErr_Format(PyExc_TypeError, "expected a subclass of Entry");

    PyType_Slot call_slots[] = {{Py_tp_call, PyVectorcall_Call}, {Py_tp_members, members}, {0}};
    PyType_Spec spec = {"streamc.Function", 0, 0, Py_TPFLAGS_HAVE_VECTORCALL, call_slots};
    return PyType_FromSpecWithBases(&spec, subclass);
}
