/* The little of NumPy's C interface that the extension needs.
 *
 * NumPy's own headers tie a module to the major version that it was built with. What is declared here is the same in
 * versions 1 and 2, so one wheel serves both. Everything about a dtype is asked in Python, since that structure
 * changed.
 */
#ifndef STREAMC_DRIVER_PYTHON_NUMPY_H
#define STREAMC_DRIVER_PYTHON_NUMPY_H

#include <Python.h>
#include <stdbool.h>
#include <stdlib.h>

/* The start of a `numpy.ndarray`. */
typedef struct {
    PyObject head;
    char *data;
    int dimensions;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} NumpyArray;

enum { NUMPY_CONTIGUOUS = 0x1, NUMPY_WRITEABLE = 0x400, NUMPY_MOST_DIMENSIONS = 64 };

/* Comes before the rest. False after an exception. */
bool numpy_import(void);

/* Null if the object is no array, or is of a subclass, which may mean something else by its bytes. */
const NumpyArray *numpy_plain_array(PyObject *object);

/* Copies the bytes of a NumPy number. */
void numpy_scalar_bytes(PyObject *scalar, void *bytes);

/* A contiguous array whose elements are not set. */
PyObject *numpy_empty(PyObject *dtype, int dimensions, const Py_ssize_t *shape);

/* A contiguous array that takes over memory from `malloc`. After an exception that memory has been freed. */
PyObject *numpy_adopt(void *memory, PyObject *dtype, int dimensions, const Py_ssize_t *shape);

#endif
