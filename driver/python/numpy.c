/* Reaches NumPy's functions through the table that it publishes. */
#include "driver/python/numpy.h"

/* Places in that table. */
enum {
    SLOT_ABI_VERSION = 0,
    SLOT_ARRAY_TYPE = 2,
    SLOT_SCALAR_AS_C = 62,
    SLOT_NEW_FROM_DTYPE = 94,
    SLOT_SET_BASE = 282
};

enum { NEWEST_MAJOR_VERSION = 2, MAJOR_VERSION_SHIFT = 24 };

/* Set once, by the import. */
static struct {
    PyTypeObject *array_type;
    void (*scalar_as_c)(PyObject *scalar, void *bytes);
    /* Each of these takes over the reference to its second argument. */
    PyObject *(*new_from_dtype)(PyTypeObject *type, PyObject *dtype, int dimensions, const Py_ssize_t *shape,
                                const Py_ssize_t *strides, void *data, int flags, PyObject *parent);
    int (*set_base)(PyObject *array, PyObject *base);
} numpy;

static void **find_table(void) {
    PyObject *module = PyImport_ImportModule("numpy._core._multiarray_umath");
    if (!module && PyErr_ExceptionMatches(PyExc_ImportError)) {
        PyErr_Clear();
        module = PyImport_ImportModule("numpy.core._multiarray_umath");
    }

    PyObject *capsule = module ? PyObject_GetAttrString(module, "_ARRAY_API") : NULL;
    void **table = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    return table;
}

bool numpy_import(void) {
    void **table = find_table();
    if (!table) return false;

    unsigned (*abi_version)(void) = table[SLOT_ABI_VERSION];
    if (abi_version() >> MAJOR_VERSION_SHIFT > NEWEST_MAJOR_VERSION) {
        PyErr_SetString(PyExc_ImportError, "streamc needs NumPy 1 or 2");
        return false;
    }

    numpy.array_type = table[SLOT_ARRAY_TYPE];
    numpy.scalar_as_c = table[SLOT_SCALAR_AS_C];
    numpy.new_from_dtype = table[SLOT_NEW_FROM_DTYPE];
    numpy.set_base = table[SLOT_SET_BASE];
    return true;
}

const NumpyArray *numpy_plain_array(PyObject *object) {
    return Py_IS_TYPE(object, numpy.array_type) ? (const NumpyArray *)object : NULL;
}

void numpy_scalar_bytes(PyObject *scalar, void *bytes) { numpy.scalar_as_c(scalar, bytes); }

PyObject *numpy_empty(PyObject *dtype, int dimensions, const Py_ssize_t *shape) {
    return numpy.new_from_dtype(numpy.array_type, Py_NewRef(dtype), dimensions, shape, NULL, NULL, 0, NULL);
}

/* The capsule has no name, which would have to be compared each time. */
static void free_memory(PyObject *owner) { free(PyCapsule_GetPointer(owner, NULL)); }

PyObject *numpy_adopt(void *memory, PyObject *dtype, int dimensions, const Py_ssize_t *shape) {
    PyObject *owner = PyCapsule_New(memory, NULL, free_memory);
    if (!owner) {
        free(memory);
        return NULL;
    }

    PyObject *array = numpy.new_from_dtype(numpy.array_type, Py_NewRef(dtype), dimensions, shape, NULL, memory,
                                           NUMPY_WRITEABLE, NULL);
    if (!array)
        Py_DECREF(owner);
    else if (numpy.set_base(array, owner) < 0)
        Py_CLEAR(array);
    return array;
}
