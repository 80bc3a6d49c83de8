/* What the library describes in structures, as the lists and tuples of streamc/_native.pyi. */
#include "driver/python/extension.h"

/* Takes over the item, which is null after an exception. Then, or if it cannot be added, the list goes too. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0) Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* An array's one part is its element. */
static PyObject *describe_type(const StreamcType *type) {
    static const char *const kinds[] = {
        [STREAMC_TYPE_SIGNED] = "signed", [STREAMC_TYPE_UNSIGNED] = "unsigned", [STREAMC_TYPE_FLOAT] = "float",
        [STREAMC_TYPE_BOOL] = "bool",     [STREAMC_TYPE_ARRAY] = "array",       [STREAMC_TYPE_RECORD] = "record"};

    PyObject *parts = PyList_New(0);
    if (parts && type->kind == STREAMC_TYPE_ARRAY)
        append(&parts, Py_BuildValue("(siN)", "", 0, describe_type(type->element)));
    for (size_t i = 0; parts && type->kind == STREAMC_TYPE_RECORD && i < type->count; i++) {
        const StreamcField *field = &type->fields[i];
        append(&parts, Py_BuildValue("(snN)", field->name, (Py_ssize_t)field->offset, describe_type(field->type)));
    }

    return Py_BuildValue("(ssnnN)", kinds[type->kind], type->name, (Py_ssize_t)type->size, (Py_ssize_t)type->count,
                         parts);
}

static PyObject *describe_entry(const StreamcEntry *entry) {
    static const char *const kinds[] = {[STREAMC_PARAM_VALUE] = "value",
                                        [STREAMC_PARAM_INPUT] = "input",
                                        [STREAMC_PARAM_OUTPUT] = "output",
                                        [STREAMC_PARAM_RESULT] = "result"};

    PyObject *params = PyList_New(0);
    for (size_t i = 0; params && i < entry->param_count; i++) {
        const StreamcParam *param = &entry->params[i];
        const char *kind = param->is_table ? "table" : kinds[param->kind];
        append(&params, Py_BuildValue("(ssN)", param->name, kind, describe_type(param->type)));
    }
    return Py_BuildValue("(ssN)", entry->name, entry->is_program ? "program" : "kernel", params);
}

PyObject *describe_entries(const StreamcCompiler *compiler) {
    PyObject *entries = PyList_New(0);
    for (size_t i = 0; entries && streamc_entry(compiler, i); i++)
        append(&entries, describe_entry(streamc_entry(compiler, i)));
    return entries;
}

PyObject *describe_messages(const StreamcCompiler *compiler) {
    static const char *const severities[] = {
        [STREAMC_SEVERITY_ERROR] = "error", [STREAMC_SEVERITY_WARNING] = "warning", [STREAMC_SEVERITY_NOTE] = "note"};

    PyObject *messages = PyList_New(0);
    for (size_t i = 0; messages && streamc_message(compiler, i); i++) {
        const StreamcMessage *message = streamc_message(compiler, i);
        append(&messages, Py_BuildValue("(syyIIy)", severities[message->severity], message->text, message->path,
                                        message->start.line, message->start.column, message->printed));
    }
    return messages;
}

PyObject *describe_names(const StreamcCompiler *compiler, const char *(*name_at)(const StreamcCompiler *, size_t)) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && name_at(compiler, i); i++) append(&names, PyBytes_FromString(name_at(compiler, i)));
    return names;
}

PyObject *describe_inputs_in_step(const StreamcInStep *pairs, size_t count) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++)
        append(&list, Py_BuildValue("(nns)", (Py_ssize_t)pairs[i].first, (Py_ssize_t)pairs[i].second, pairs[i].kernel));
    return list;
}

PyObject *describe_lengths(const StreamcBuffer *buffers, size_t count) {
    PyObject *lengths = PyList_New(0);
    for (size_t i = 0; lengths && i < count; i++) append(&lengths, PyLong_FromSize_t(buffers[i].length));
    return lengths;
}
