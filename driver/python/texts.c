/* Text on its way to and from the library. It is bytes on Python's side, where it is encoded and decoded. */
#include "driver/python/extension.h"

bool written_open(WrittenText *text) {
    *text = (WrittenText){0};
    text->file = open_memstream(&text->bytes, &text->size);
    if (!text->file) PyErr_NoMemory();
    return text->file;
}

PyObject *written_close(WrittenText *text, bool is_wanted) {
    bool is_whole = !ferror(text->file);
    is_whole &= fclose(text->file) == 0;

    PyObject *bytes = NULL;
    if (is_wanted) bytes = is_whole ? PyBytes_FromStringAndSize(text->bytes, (Py_ssize_t)text->size) : PyErr_NoMemory();
    free(text->bytes);
    return bytes;
}

int optional_text(PyObject *object, void *text) {
    *(char **)text = NULL;
    return object == Py_None || PyBytes_AsStringAndSize(object, (char **)text, NULL) == 0;
}

/* Python calls it again with no object if a later argument is wrong. */
int text_list(PyObject *object, void *list) {
    char ***texts = (char ***)list;
    if (!object) {
        PyMem_Free((void *)*texts);
        return 0;
    }

    Py_ssize_t count = PyTuple_Size(object);
    if (count < 0) return 0;
    *texts = (char **)PyMem_Calloc((size_t)count + 1, sizeof **texts);
    if (!*texts) return PyErr_NoMemory() != NULL;

    for (Py_ssize_t i = 0; i < count; i++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(object, i), &(*texts)[i], NULL) < 0) return text_list(NULL, list);
    return Py_CLEANUP_SUPPORTED;
}
