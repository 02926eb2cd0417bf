#include <Python.h>

#include "canarylib/common.h"

namespace {

PyObject* SumOfSquares(PyObject*, PyObject* argument) {
  double first = PyFloat_AsDouble(argument);
  return PyErr_Occurred() ? nullptr : PyFloat_FromDouble(canary::SumOfSquares(first));
}

PyObject* BuiltFor(PyObject*, PyObject*) {
  return Py_BuildValue("ii", PY_MAJOR_VERSION, PY_MINOR_VERSION);
}

PyMethodDef methods[] = {
    {"sum_of_squares", SumOfSquares, METH_O, "Sums the squares of 64 numbers in a row."},
    {"built_for", BuiltFor, METH_NOARGS, "The version of Python's headers."},
    {},
};

PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, nullptr},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_canary", nullptr, 0, methods, slots};

}  // namespace

PyMODINIT_FUNC PyInit__canary() { return PyModuleDef_Init(&definition); }
