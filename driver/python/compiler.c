/* `Compiler`: a method for each call of streamc.h that the package makes. Those that take time release the GIL. */
#include "driver/python/extension.h"

static PyObject *compiler_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    StreamcOptions options = {0};
    int scheduler = 0, fast_math = 0, flush_subnormals = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&O&O&iIpp", text_list, &options.defines, text_list, &options.includes,
                          text_list, &options.settings, optional_text, &options.machine, optional_text,
                          &options.technology, optional_text, &options.cpu, &scheduler, &options.threads, &fast_math,
                          &flush_subnormals))
        return NULL;
    options.scheduler = (StreamcScheduler)scheduler;
    options.fast_math = fast_math;
    options.flush_subnormals = flush_subnormals;

    Compiler *compiler = (Compiler *)PyType_GenericAlloc(type, 0);
    if (compiler) compiler->library = streamc_new(&options);
    PyMem_Free((void *)options.defines);
    PyMem_Free((void *)options.includes);
    PyMem_Free((void *)options.settings);
    if (!compiler || compiler->library) return (PyObject *)compiler;

    Py_DECREF(compiler);
    return PyErr_NoMemory();
}

static void compiler_dealloc(PyObject *self) {
    streamc_free(((Compiler *)self)->library);
    object_free(self);
}

bool compiler_judge(Compiler *compiler, StreamcStatus status, bool was_running) {
    if (status == STREAMC_SUCCESS && !streamc_message(compiler->library, 0)) return true;

    PyObject *none = PyObject_CallMethod(&compiler->head, "_judge", "iNO", (int)status,
                                         describe_messages(compiler->library), was_running ? Py_True : Py_False);
    Py_XDECREF(none);
    return none;
}

static PyObject *none_if(bool ok) { return ok ? Py_NewRef(Py_None) : NULL; }

const StreamcEntry *compiler_entry_at(const Compiler *compiler, Py_ssize_t index) {
    return index < 0 ? NULL : streamc_entry(compiler->library, (size_t)index);
}

static PyObject *load(Compiler *self, PyObject *arguments) {
    const char *path = NULL, *text = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "yy#", &path, &text, &size)) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_load_text(self->library, path, text, (size_t)size);
    PyEval_RestoreThread(thread);
    return none_if(compiler_judge(self, status, false));
}

static PyObject *load_suite(Compiler *self, PyObject *arguments) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &path)) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_load_suite(self->library, path);
    PyEval_RestoreThread(thread);
    return none_if(compiler_judge(self, status, false));
}

static PyObject *check(Compiler *self, PyObject *unused) {
    (void)unused;
    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_check(self->library);
    PyEval_RestoreThread(thread);
    return none_if(compiler_judge(self, status, false));
}

static PyObject *entries(Compiler *self, PyObject *unused) {
    (void)unused;
    return describe_entries(self->library);
}

static PyObject *source_paths(Compiler *self, PyObject *unused) {
    (void)unused;
    return describe_names(self->library, streamc_source_path);
}

static PyObject *c_functions(Compiler *self, PyObject *unused) {
    (void)unused;
    return describe_names(self->library, streamc_c_function);
}

static PyObject *find_entry(Compiler *self, PyObject *arguments) {
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &name)) return NULL;

    const StreamcEntry *found = streamc_find_entry(self->library, name);
    if (!compiler_judge(self, found ? STREAMC_SUCCESS : STREAMC_ERROR_FAULT, false)) return NULL;

    size_t index = 0;
    while (streamc_entry(self->library, index) != found) index++;
    return PyLong_FromSize_t(index);
}

static PyObject *inputs_in_step(Compiler *self, PyObject *arguments) {
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "n", &index)) return NULL;

    const StreamcInStep *pairs = NULL;
    size_t count = 0;
    StreamcStatus status = streamc_inputs_in_step(self->library, compiler_entry_at(self, index), &pairs, &count);
    PyObject *list = describe_inputs_in_step(pairs, count);
    if (list && !compiler_judge(self, status, false)) Py_CLEAR(list);
    return list;
}

static PyObject *code_key(Compiler *self, PyObject *arguments) {
    Py_ssize_t index = 0;
    int blocks = 0;
    WrittenText key;
    if (!PyArg_ParseTuple(arguments, "np", &index, &blocks) || !written_open(&key)) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_code_key(self->library, compiler_entry_at(self, index), blocks, key.file);
    PyEval_RestoreThread(thread);
    return written_close(&key, compiler_judge(self, status, false));
}

static PyObject *code(Compiler *self, PyObject *arguments) {
    Py_ssize_t index = 0, size = 0;
    int blocks = 0;
    const char *saved = NULL;
    if (!PyArg_ParseTuple(arguments, "npz#", &index, &blocks, &saved, &size)) return NULL;

    StreamcCodeOptions options = {blocks, saved, (size_t)size};
    const StreamcCode *made = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_code(self->library, compiler_entry_at(self, index), &options, &made);
    PyEval_RestoreThread(thread);
    return compiler_judge(self, status, false) ? PyCapsule_New((void *)made, CODE_NAME, NULL) : NULL;
}

static PyObject *saved_code(Compiler *self, PyObject *capsule) {
    (void)self;
    const StreamcCode *made = PyCapsule_GetPointer(capsule, CODE_NAME);
    WrittenText saved;
    if (!made || !written_open(&saved)) return NULL;

    streamc_code_save(made, saved.file);
    return written_close(&saved, true);
}

static PyObject *explain(Compiler *self, PyObject *arguments) {
    PyObject *capsule = NULL;
    const char *text = NULL;
    int by_assert = 0;
    StreamcFailure failure = {0};
    if (!PyArg_ParseTuple(arguments, "O(sIp)", &capsule, &text, &failure.site, &by_assert)) return NULL;
    snprintf(failure.text, sizeof failure.text, "%s", text);
    failure.by_assert = by_assert;

    const StreamcCode *made = PyCapsule_GetPointer(capsule, CODE_NAME);
    return none_if(made && compiler_judge(self, streamc_explain(self->library, made, &failure), true));
}

static PyObject *schedule(Compiler *self, PyObject *arguments) {
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "n", &index)) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_compile(self->library, compiler_entry_at(self, index), STREAMC_ON_SIM);
    PyEval_RestoreThread(thread);
    return none_if(compiler_judge(self, status, false));
}

static PyObject *report(Compiler *self, PyObject *arguments) {
    Py_ssize_t index = 0;
    int engine = 0, format = 0;
    unsigned long long max_cycles = 0;
    const char **bindings = NULL;
    if (!PyArg_ParseTuple(arguments, "niiO&K", &index, &engine, &format, text_list, &bindings, &max_cycles))
        return NULL;

    StreamcReportOptions options = {(StreamcEngine)engine, (StreamcFormat)format, bindings, max_cycles};
    PyObject *written = NULL;
    WrittenText text;
    if (written_open(&text)) {
        PyThreadState *thread = PyEval_SaveThread();
        StreamcStatus status = streamc_report(self->library, compiler_entry_at(self, index), &options, text.file);
        PyEval_RestoreThread(thread);
        written = written_close(&text, compiler_judge(self, status, false));
    }

    PyMem_Free((void *)bindings);
    return written;
}

static PyObject *sweep(Compiler *self, PyObject *arguments) {
    Py_ssize_t index = 0;
    unsigned long long max_cycles = 0;
    StreamcSweepOptions options = {.format = STREAMC_FORMAT_JSON};
    if (!PyArg_ParseTuple(arguments, "nO&O&KO&", &index, text_list, &options.vary, text_list, &options.bindings,
                          &max_cycles, optional_text, &options.front))
        return NULL;
    options.max_cycles = max_cycles;

    PyObject *written = NULL;
    WrittenText text;
    if (written_open(&text)) {
        PyThreadState *thread = PyEval_SaveThread();
        StreamcStatus status = streamc_sweep(self->library, compiler_entry_at(self, index), &options, text.file);
        PyEval_RestoreThread(thread);
        written = written_close(&text, compiler_judge(self, status, false));
    }

    PyMem_Free((void *)options.vary);
    PyMem_Free((void *)options.bindings);
    return written;
}

static PyObject *sweep_as(Compiler *self, PyObject *arguments) {
    const char *paths[] = {NULL, NULL};
    int format = 0;
    WrittenText text;
    if (!PyArg_ParseTuple(arguments, "yi", &paths[0], &format) || !written_open(&text)) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    StreamcStatus status = streamc_sweep_merge(self->library, paths, NULL, (StreamcFormat)format, text.file);
    PyEval_RestoreThread(thread);
    return written_close(&text, compiler_judge(self, status, false));
}

#define METHOD(name, flags) {#name, AS_METHOD(name), flags, NULL}

static PyMethodDef methods[] = {
    METHOD(load, METH_VARARGS),
    METHOD(load_suite, METH_VARARGS),
    METHOD(check, METH_NOARGS),
    METHOD(entries, METH_NOARGS),
    METHOD(source_paths, METH_NOARGS),
    METHOD(inputs_in_step, METH_VARARGS),
    METHOD(code_key, METH_VARARGS),
    METHOD(code, METH_VARARGS),
    METHOD(saved_code, METH_O),
    METHOD(explain, METH_VARARGS),
    METHOD(schedule, METH_VARARGS),
    METHOD(report, METH_VARARGS),
    METHOD(sweep, METH_VARARGS),
    METHOD(sweep_as, METH_VARARGS),
    METHOD(c_functions, METH_NOARGS),
    METHOD(find_entry, METH_VARARGS),
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, compiler_new}, {Py_tp_dealloc, compiler_dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec compiler_spec = {"streamc._native.Compiler", sizeof(Compiler), 0, Py_TPFLAGS_BASETYPE, slots};
