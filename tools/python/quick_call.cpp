// The usual call, on dense NumPy arrays. Through ctypes it would cost more than a small model does.
#include <Python.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "tools/python/signals.hpp"

namespace {

using Owned = std::unique_ptr<PyObject, decltype([](PyObject* object) { Py_DECREF(object); })>;

PyArrayObject* asArray(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }
PyArray_Descr* asType(PyObject* object) { return reinterpret_cast<PyArray_Descr*>(object); }

/// A port is a tuple of these.
enum Field : uint8_t { kName, kType, kTypeNumber, kSpareArrays };

class QuickCall {
 public:
  QuickCall(PyObject* session, PyObject* inputPorts, PyObject* outputPorts)
      : session_(static_cast<ingot_session*>(PyLong_AsVoidPtr(session))),
        inputPorts_(inputPorts),
        outputPorts_(outputPorts),
        inputs_(PyTuple_Size(inputPorts), {.struct_size = sizeof(ingot_tensor)}),
        outputs_(PyTuple_Size(outputPorts), {.struct_size = sizeof(ingot_tensor)}) {}

  /// False for a feed that needs more care, or an error's message.
  bool take(PyObject* feed) {
    if (!PyDict_CheckExact(feed) || PyDict_Size(feed) != std::ssize(inputs_)) return false;
    // Another thread may empty the dict during the call.
    held_.reserve(inputs_.size());
    for (Py_ssize_t k = 0; k < std::ssize(inputs_); ++k) {
      PyObject* const port = PyTuple_GetItem(inputPorts_, k);
      PyObject* const value = PyDict_GetItem(feed, PyTuple_GetItem(port, kName));
      if (value == nullptr || !PyArray_CheckExact(value)) return false;
      PyArrayObject* const array = asArray(value);
      if (!PyArray_ISCARRAY_RO(array) || PyArray_NDIM(array) > INGOT_MAX_RANK ||
          PyArray_EquivTypes(PyArray_DESCR(array), asType(PyTuple_GetItem(port, kType))) == 0)
        return false;
      held_.emplace_back(Py_NewRef(value));
      inputs_[k].type = static_cast<int32_t>(PyLong_AsLong(PyTuple_GetItem(port, kTypeNumber)));
      inputs_[k].rank = PyArray_NDIM(array);
      std::copy_n(PyArray_DIMS(array), inputs_[k].rank, inputs_[k].shape);
      inputs_[k].data = PyArray_DATA(array);
    }
    return true;
  }

  /// The list of outputs, or the status of a failure.
  PyObject* run() {
    if (const ingot_status status = call(ingot_session_infer_shapes)) return PyLong_FromLong(status);
    Owned results(PyList_New(std::ssize(outputs_)));
    if (!results) return nullptr;
    for (Py_ssize_t k = 0; k < std::ssize(outputs_); ++k) {
      ingot_tensor& output = outputs_[k];
      if (std::count(output.shape, output.shape + output.rank, INGOT_UNKNOWN_SIZE) > 0) continue;
      PyArrayObject* const array = addArray(results.get(), k);
      if (array == nullptr) return nullptr;
      output.data = PyArray_DATA(array);
      output.capacity = PyArray_NBYTES(array);
    }
    const ingot_status status = call(ingot_python_run);
    if (PyErr_Occurred() != nullptr) return nullptr;
    if (status != INGOT_OK) return PyLong_FromLong(status);
    for (Py_ssize_t k = 0; k < std::ssize(outputs_); ++k) {
      if (PyList_GetItem(results.get(), k) != nullptr) continue;
      PyArrayObject* const array = addArray(results.get(), k);
      if (array == nullptr) return nullptr;
      std::copy_n(static_cast<char*>(outputs_[k].data), PyArray_NBYTES(array), PyArray_BYTES(array));
    }
    return results.release();
  }

 private:
  ingot_status call(decltype(&ingot_python_run) function) {
    return function(session_, inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size());
  }

  PyArrayObject* addArray(PyObject* results, Py_ssize_t k) const {
    // Below this size, memory comes from the heap and not in fresh pages.
    constexpr double kLeastSpareBytes = 1 << 17;
    const ingot_tensor& output = outputs_[k];
    PyObject* const port = PyTuple_GetItem(outputPorts_, k);
    PyArray_Descr* const type = asType(PyTuple_GetItem(port, kType));
    double bytes = PyDataType_ELSIZE(type);
    for (int axis = 0; axis < output.rank; ++axis) bytes *= output.shape[axis];
    PyObject* const array = bytes < kLeastSpareBytes
                                ? PyArray_Empty(output.rank, output.shape, asType(Py_NewRef(type)), 0)
                                : PyObject_CallMethod(PyTuple_GetItem(port, kSpareArrays), "take", "(N)",
                                                      PyArray_IntTupleFromIntp(output.rank, output.shape));
    if (array != nullptr) PyList_SetItem(results, k, array);
    return asArray(array);
  }

  ingot_session* session_;
  PyObject* inputPorts_;
  PyObject* outputPorts_;
  std::vector<ingot_tensor> inputs_;
  std::vector<ingot_tensor> outputs_;
  std::vector<Owned> held_;
};

PyObject* run(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) try {
  if (count != 4) return PyErr_Format(PyExc_TypeError, "run takes 4 arguments");
  QuickCall call(arguments[0], arguments[1], arguments[2]);
  return call.take(arguments[3]) ? call.run() : Py_NewRef(Py_None);
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
}

}  // namespace

PyMODINIT_FUNC PyInit__native() {  // NOLINT(readability-identifier-naming)
  static PyMethodDef functions[] = {
      {"run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(run)), METH_FASTCALL}, {}};
  static PyModuleDef definition = {
      .m_base = PyModuleDef_HEAD_INIT, .m_name = "_native", .m_size = -1, .m_methods = functions};
  if (PyArray_ImportNumPyAPI() < 0) return nullptr;
  Owned module(PyModule_Create(&definition));
  if (!module || PyModule_AddStringConstant(module.get(), "VERSION", INGOT_VERSION) < 0) return nullptr;
  return module.release();
}
