/* Makes what a call returns. No record is copied.
 *
 * An output whose length is known beforehand is written into a new array, which is quickest. Any other grows in the
 * library's memory as the code runs, and an array then takes that over.
 */
#include "driver/python/extension.h"

#include <malloc.h>

/* An output gives back memory if it has this much more than twice what it needs. */
enum { SPARE_BYTES = 8192 };

static void set_shape(const ParamForm *form, size_t records, Py_ssize_t *shape) {
    shape[0] = (Py_ssize_t)records;
    for (int k = 1; k < form->model->dimensions; k++) shape[k] = form->model->shape[k];
}

bool call_make_known_outputs(BoundCall *call, const StreamcCode *code) {
    for (size_t i = 0; i < call->entry->entry->param_count; i++) {
        const ParamForm *form = &call->entry->forms[i];
        Argument *argument = &call->arguments[i];
        size_t records = 0;
        if (argument->given || !streamc_output_length(code, call->buffers, i, &records)) continue;

        Py_ssize_t shape[NUMPY_MOST_DIMENSIONS];
        set_shape(form, records, shape);
        argument->given = argument->array = numpy_empty(form->model->dtype, form->model->dimensions, shape);
        if (!argument->array) return false;
        call->buffers[i] = (StreamcBuffer){.data = ((NumpyArray *)argument->array)->data, .capacity = records};
    }
    return true;
}

static PyObject *number_of(const StreamcType *type, const Argument *argument) {
    uint64_t bits = argument->number.bits;
    if (type->kind == STREAMC_TYPE_BOOL) return PyBool_FromLong(bits != 0);
    if (type->kind == STREAMC_TYPE_UNSIGNED) return PyLong_FromUnsignedLongLong(bits);
    if (type->kind == STREAMC_TYPE_FLOAT)
        return PyFloat_FromDouble(type->size == sizeof(double) ? argument->number.wide : argument->number.single);

    uint64_t sign = UINT64_C(1) << (CHAR_BIT * type->size - 1);
    return PyLong_FromLongLong((long long)((bits ^ sign) - sign));
}

/* A filter reserves room for all its input, and may have kept little. */
static void *trimmed(void *memory, size_t bytes) {
    if (!memory) return malloc(1);
    void *smaller = malloc_usable_size(memory) > 2 * bytes + SPARE_BYTES ? realloc(memory, bytes + 1) : NULL;
    return smaller ? smaller : memory;
}

/* Takes the buffer's memory. */
static PyObject *array_of(const ParamForm *form, StreamcBuffer *buffer) {
    void *memory = trimmed(buffer->data, buffer->length * form->param->type->size);
    buffer->data = NULL;
    if (!memory) return PyErr_NoMemory();

    Py_ssize_t shape[NUMPY_MOST_DIMENSIONS];
    set_shape(form, buffer->length, shape);
    return numpy_adopt(memory, form->model->dtype, form->model->dimensions, shape);
}

static PyObject *output_of(BoundCall *call, size_t index) {
    const ParamForm *form = &call->entry->forms[index];
    const Argument *argument = &call->arguments[index];
    StreamcBuffer *buffer = &call->buffers[index];
    if (buffer->data == &argument->number) return number_of(form->param->type, argument);
    if (argument->given && buffer->length >= buffer->capacity) return Py_NewRef(argument->given);
    if (argument->given) return PySequence_GetSlice(argument->given, 0, (Py_ssize_t)buffer->length);

    PyObject *array = array_of(form, buffer);
    if (!array || form->param->kind == STREAMC_PARAM_OUTPUT) return array;

    PyObject *record = PySequence_GetItem(array, 0);
    Py_DECREF(array);
    return record;
}

/* Takes over the items. It is `tuple.__new__(type, items)`, without the named tuple's own constructor in Python. */
static PyObject *as_named_tuple(PyObject *type, PyObject *items) {
    newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *arguments = PyTuple_Pack(1, items);
    PyObject *named = arguments ? new_tuple((PyTypeObject *)type, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    Py_DECREF(items);
    return named;
}

PyObject *call_outputs(BoundCall *call, bool with_results) {
    const Entry *entry = call->entry;
    size_t count = entry->stream_outputs + (with_results ? entry->results : 0);
    if (!count) Py_RETURN_NONE;

    PyObject *items = count > 1 ? PyTuple_New((Py_ssize_t)count) : NULL;
    if (count > 1 && !items) return NULL;

    Py_ssize_t next = 0;
    for (size_t i = 0; i < entry->entry->param_count; i++) {
        StreamcParamKind kind = entry->forms[i].param->kind;
        if (kind != STREAMC_PARAM_OUTPUT && !(with_results && kind == STREAMC_PARAM_RESULT)) continue;

        PyObject *output = output_of(call, i);
        if (!items) return output;
        if (!output || PyTuple_SetItem(items, next++, output) < 0) {
            Py_DECREF(items);
            return NULL;
        }
    }
    return as_named_tuple(with_results ? entry->outputs_type : entry->streams_type, items);
}
