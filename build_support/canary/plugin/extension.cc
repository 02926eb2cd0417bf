// Depends on both Python and CUDA, as JAX's plugin does.
#include <Python.h>
#include <cuda.h>

namespace {

PyObject* BuiltFor(PyObject*, PyObject*) {
  return Py_BuildValue("(ii)i", PY_MAJOR_VERSION, PY_MINOR_VERSION, CUDA_VERSION);
}

PyMethodDef methods[] = {
    {"built_for", BuiltFor, METH_NOARGS, "The versions of Python's and CUDA's headers."},
    {},
};

PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, nullptr},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cuda_plugin_extension", nullptr, 0, methods, slots};

}  // namespace

PyMODINIT_FUNC PyInit_cuda_plugin_extension() { return PyModuleDef_Init(&definition); }
