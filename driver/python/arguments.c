/* Matches a call's arguments to parameters, and finds their data.
 *
 * An array that is right as it is, and a number that plainly fits, are taken here. Anything else goes to the entry's
 * `_convert`, which has the rules: it gives an array that is right, or raises the error that names the parameter.
 */
#include "driver/python/extension.h"

#include <float.h>

static size_t param_count(const BoundCall *call) { return call->entry->entry->param_count; }

static const char *entry_name(const BoundCall *call) { return call->entry->entry->name; }

bool call_start(BoundCall *call, Entry *entry) {
    size_t count = entry->entry->param_count;
    call->entry = entry;

    if (count > USUAL_PARAMS) {
        call->arguments = PyMem_Calloc(count, sizeof *call->arguments);
        call->buffers = PyMem_Calloc(count, sizeof *call->buffers);
        return (call->arguments && call->buffers) || PyErr_NoMemory();
    }

    call->arguments = call->usual_arguments;
    call->buffers = call->usual_buffers;
    for (size_t i = 0; i < count; i++) {
        call->arguments[i] = (Argument){0};
        call->buffers[i] = (StreamcBuffer){0};
    }
    return true;
}

/* Memory that the library gave for an output is still there only if no array was made of it. */
void call_end(BoundCall *call) {
    for (size_t i = 0; call->arguments && call->buffers && i < param_count(call); i++) {
        Argument *argument = &call->arguments[i];
        void *data = call->buffers[i].data;
        if (data && !argument->array && data != &argument->number) free(data);
        Py_XDECREF(argument->array);
    }

    if (call->arguments == call->usual_arguments) return;
    PyMem_Free(call->arguments);
    PyMem_Free(call->buffers);
}

/* ---- Matching ---- */

static bool match_positions(BoundCall *call, const PassedArguments *passed, const bool *is_preset) {
    Py_ssize_t places = 0;
    for (size_t i = 0; i < param_count(call); i++) {
        if (is_written(call->entry->forms[i].param) || (is_preset && is_preset[i])) continue;
        if (places < passed->positional) call->arguments[i].given = passed->values[places];
        places++;
    }

    return passed->positional <= places ||
           PyErr_Format(PyExc_TypeError, "%s() takes %zd argument%s by position, not %zd%s", entry_name(call), places,
                        places == 1 ? "" : "s", passed->positional,
                        call->entry->stream_outputs ? "; a buffer for an output goes in out=" : "");
}

/* The names in a caller's code are interned, as the forms' are, so the first loop nearly always finds it. */
static size_t place_of_name(const BoundCall *call, PyObject *name) {
    const ParamForm *forms = call->entry->forms;
    for (size_t i = 0; i < param_count(call); i++)
        if (forms[i].name == name) return i;
    if (name == extension.out_name) return SIZE_MAX;

    for (size_t i = 0; i < param_count(call); i++)
        if (PyUnicode_Compare(name, forms[i].name) == 0 ||
            PyUnicode_CompareWithASCIIString(name, forms[i].param->name) == 0)
            return i;
    return SIZE_MAX;
}

static bool give(BoundCall *call, size_t index, PyObject *value) {
    const ParamForm *form = &call->entry->forms[index];
    if (form->param->kind == STREAMC_PARAM_RESULT)
        return PyErr_Format(PyExc_TypeError, "%s() returns its result '%U', which takes no argument", entry_name(call),
                            form->name);
    if (form->param->kind == STREAMC_PARAM_OUTPUT && value == Py_None) return true;
    if (call->arguments[index].given)
        return PyErr_Format(PyExc_TypeError, "%s() got '%U' twice", entry_name(call), form->name);

    call->arguments[index].given = value;
    return true;
}

/* `out` is a buffer for the one output stream, or a tuple with a buffer or None for each. */
static bool give_out(BoundCall *call, PyObject *out) {
    size_t streams = call->entry->stream_outputs;
    bool is_tuple = !numpy_plain_array(out) && PyTuple_Check(out);
    if (out == Py_None) return true;
    if (!streams) return PyErr_Format(PyExc_TypeError, "%s() has no output stream for 'out'", entry_name(call));
    if ((is_tuple ? (size_t)PyTuple_Size(out) : 1) != streams)
        return PyErr_Format(PyExc_TypeError,
                            "%s() needs 'out' to be a tuple of %zu: an array or None for each output stream",
                            entry_name(call), streams);

    Py_ssize_t next = 0;
    for (size_t i = 0; i < param_count(call); i++)
        if (call->entry->forms[i].param->kind == STREAMC_PARAM_OUTPUT &&
            !give(call, i, is_tuple ? PyTuple_GetItem(out, next++) : out))
            return false;
    return true;
}

/* An output that is itself called `out` does not stand in the way of a tuple for all. */
static bool match_name(BoundCall *call, PyObject *name, PyObject *value) {
    size_t index = place_of_name(call, name);
    bool may_be_for_all = index == SIZE_MAX || (is_written(call->entry->forms[index].param) && PyTuple_Check(value));
    if (may_be_for_all && (name == extension.out_name || PyUnicode_Compare(name, extension.out_name) == 0))
        return give_out(call, value);

    if (index != SIZE_MAX) return give(call, index, value);
    return PyErr_Format(PyExc_TypeError, "%s() has no parameter '%U'; it is %S", entry_name(call), name, call->entry);
}

bool call_match(BoundCall *call, const PassedArguments *passed, const bool *is_preset) {
    if (!match_positions(call, passed, is_preset)) return false;

    Py_ssize_t named = passed->names ? PyTuple_Size(passed->names) : 0;
    for (Py_ssize_t k = 0; k < named; k++)
        if (!match_name(call, PyTuple_GetItem(passed->names, k), passed->values[passed->positional + k])) return false;
    return true;
}

/* ---- Numbers ---- */

static bool take_float(const StreamcType *type, double value, Argument *argument) {
    if (type->size == sizeof(double)) {
        argument->number.wide = value;
        return true;
    }

    argument->number.single = (float)value;
    return value == 0 || (fabs(value) >= FLT_MIN && fabs(value) <= FLT_MAX);
}

static bool take_integer(const StreamcType *type, PyObject *object, Argument *argument) {
    int overflow = 0;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) return false;
    if (type->kind == STREAMC_TYPE_FLOAT)
        return value >= -(1 << FLT_MANT_DIG) && value <= 1 << FLT_MANT_DIG && take_float(type, (double)value, argument);

    /* The low bytes of a number come first, so these bits serve for any size. */
    argument->number.bits = (uint64_t)value;
    size_t bits = type->kind == STREAMC_TYPE_BOOL ? 1 : CHAR_BIT * type->size - (type->kind == STREAMC_TYPE_SIGNED);
    if (value < 0 && type->kind != STREAMC_TYPE_SIGNED) return false;
    return bits >= 63 || (value < 0 ? ~value : value) >> bits == 0;
}

/* False, with no exception, if the rules must be asked. */
static bool take_number(const ParamForm *form, Argument *argument) {
    const StreamcType *type = form->param->type;
    PyObject *given = argument->given;
    if (PyLong_CheckExact(given) || PyBool_Check(given)) return take_integer(type, given, argument);
    if ((PyObject *)Py_TYPE(given) == form->scalar_type && !form->needs_checking) {
        numpy_scalar_bytes(given, &argument->number);
        return true;
    }
    return PyFloat_Check(given) && type->kind == STREAMC_TYPE_FLOAT &&
           take_float(type, PyFloat_AsDouble(given), argument);
}

/* ---- Arrays ---- */

static bool has_dtype(const NumpyArray *array, PyObject *dtype) {
    int is_equal = array->dtype == dtype ? 1 : PyObject_RichCompareBool(array->dtype, dtype, Py_EQ);
    if (is_equal < 0) PyErr_Clear();
    return is_equal > 0;
}

/* A value is one record, and so lacks the model's first dimension. */
static bool is_right(const ParamForm *form, PyObject *object) {
    const NumpyArray *array = numpy_plain_array(object);
    const NumpyArray *model = form->model;
    int lacked = form->param->kind == STREAMC_PARAM_VALUE;
    int flags = NUMPY_CONTIGUOUS | (is_written(form->param) ? NUMPY_WRITEABLE : 0);
    if (!array || array->dimensions != model->dimensions - lacked || (array->flags & flags) != flags) return false;

    for (int k = 1; k < model->dimensions; k++)
        if (array->shape[k - lacked] != model->shape[k]) return false;
    return ((uintptr_t)array->data & (form->alignment - 1)) == 0 && has_dtype(array, model->dtype);
}

static bool take_array(BoundCall *call, size_t index) {
    const ParamForm *form = &call->entry->forms[index];
    Argument *argument = &call->arguments[index];
    if (!form->needs_checking && is_right(form, argument->given)) {
        argument->array = Py_NewRef(argument->given);
    } else {
        argument->array = PyObject_CallMethod(&call->entry->head, "_convert", "nO", (Py_ssize_t)index, argument->given);
        if (!argument->array) return false;
        if (!is_right(form, argument->array))
            return PyErr_Format(PyExc_SystemError, "'%U' was converted wrongly", form->name);
    }

    const NumpyArray *array = numpy_plain_array(argument->array);
    size_t records = form->param->kind == STREAMC_PARAM_VALUE ? 1 : (size_t)array->shape[0];
    call->buffers[index] = (StreamcBuffer){.data = array->data, .length = records, .capacity = records};
    return true;
}

static bool take_data(BoundCall *call, size_t index) {
    const ParamForm *form = &call->entry->forms[index];
    Argument *argument = &call->arguments[index];
    StreamcParamKind kind = form->param->kind;
    if (!argument->given && !is_written(form->param))
        return PyErr_Format(PyExc_TypeError, "%s() is missing '%U'; it is %S", entry_name(call), form->name,
                            call->entry);

    bool is_one_number =
        kind != STREAMC_PARAM_INPUT && kind != STREAMC_PARAM_OUTPUT && is_plain_number(form->param->type);
    if (is_one_number && (kind == STREAMC_PARAM_RESULT || take_number(form, argument))) {
        call->buffers[index].data = &argument->number;
        return true;
    }
    return !argument->given || take_array(call, index);
}

bool call_take_data(BoundCall *call) {
    for (size_t i = 0; i < param_count(call); i++)
        if (!take_data(call, i)) return false;
    return true;
}
