/* Sets the module up. */
#include "driver/python/extension.h"

Extension extension;

/* An object of a type that was made at run time holds a reference to that. */
void object_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

static PyMethodDef functions[] = {
    {"with_vectorcall", entry_with_vectorcall, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "streamc._native", .m_size = -1,
                                 .m_methods = functions};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

/* The package passes these back, and never knows their values. */
static bool add_constants(PyObject *module) {
#define CONSTANT(name) {#name, STREAMC_##name}
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        CONSTANT(SUCCESS),     CONSTANT(ERROR_FAULT), CONSTANT(ERROR_USAGE),  CONSTANT(ERROR_MEMORY),
        CONSTANT(ERROR_SPACE), CONSTANT(ERROR_BUG),   CONSTANT(SCHED_MODULO), CONSTANT(SCHED_LIST),
        CONSTANT(SCHED_EXACT), CONSTANT(ON_NATIVE),   CONSTANT(ON_SIM),       CONSTANT(ON_GPU),
        CONSTANT(FORMAT_TEXT), CONSTANT(FORMAT_JSON), CONSTANT(FORMAT_HTML),
    };
#undef CONSTANT

    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) < 0) return false;
    return PyModule_AddStringConstant(module, "VERSION", streamc_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    extension.out_name = PyUnicode_InternFromString("out");
    PyObject *module = extension.out_name && numpy_import() ? PyModule_Create(&definition) : NULL;
    if (module && add_constants(module) && add_type(module, &compiler_spec, &extension.compiler_type) &&
        add_type(module, &entry_spec, &extension.entry_type) && add_type(module, &blocks_spec, &extension.blocks_type))
        return module;

    Py_XDECREF(module);
    return NULL;
}
