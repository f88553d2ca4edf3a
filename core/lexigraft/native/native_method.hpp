// A method that is defined in Python, and whose calls go to native code without a Python frame in between.
#pragma once

#include <nanobind/nanobind.h>
#include <structmember.h>

#include <algorithm>
#include <array>

#include "lexigraft/kernel.hpp"

namespace lexigraft {

// `Twin::kArguments` counts the function's parameters, `self` among them. `Twin::of(self)` gives the Python object that
// holds an instance's twin, or None, and the twin's `call` gets an argument for each parameter. The function itself
// takes the calls that have no twin, and those that do not fit its parameters, so that Python words the error. It is
// also what the class shows, for `help` and `inspect`.
template <class Twin>
class NativeMethod {
 public:
  static nb::object wrap(nb::handle function) {
    nb::tuple names = function.attr("__code__").attr("co_varnames"), defaults = function.attr("__defaults__");
    if (nb::cast<size_t>(function.attr("__code__").attr("co_argcount")) != kCount)
      throw nb::type_error("the function and its twin must have the same parameters");
    nb::object method = nb::steal(PyType_GenericAlloc(type(), 0));
    if (!method) throw nb::python_error();
    Object& self = *reinterpret_cast<Object*>(method.ptr());
    self.call = call, self.function = function.inc_ref().ptr();
    // A method lives as long as the program, so these references are never given back.
    for (size_t at = 0; at < kCount; ++at) self.names[at] = nb::object(names[at]).release().ptr();
    for (size_t at = 0; at < defaults.size(); ++at)
      self.defaults[kCount - defaults.size() + at] = nb::object(defaults[at]).release().ptr();
    return method;
  }

 private:
  static constexpr size_t kCount = Twin::kArguments;
  using Arguments = std::array<PyObject*, kCount>;

  struct Object {
    PyObject base;
    vectorcallfunc call;
    PyObject* function;
    Arguments names, defaults;  // a required parameter has null as its default
  };

  static PyTypeObject* type() {
    static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Object, call), READONLY, nullptr},
                                    {"__wrapped__", T_OBJECT, offsetof(Object, function), READONLY, nullptr},
                                    {}};
    static PyMethodDef methods[] = {{"__reduce_ex__", reduce, METH_O, nullptr}, {}};
    static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                  {Py_tp_descr_get, reinterpret_cast<void*>(bind)},
                                  {Py_tp_getattro, reinterpret_cast<void*>(attribute)},
                                  {Py_tp_members, members},
                                  {Py_tp_methods, methods},
                                  {}};
    static PyType_Spec spec{"lexigraft._native.NativeMethod", sizeof(Object), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                                Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            slots};
    static PyObject* made = PyType_FromSpec(&spec);
    if (!made) throw nb::python_error();
    return reinterpret_cast<PyTypeObject*>(made);
  }

  static PyObject* bind(PyObject* method, PyObject* instance, PyObject*) {
    return instance ? PyMethod_New(method, instance) : Py_NewRef(reinterpret_cast<Object*>(method)->function);
  }

  // It is pickled as the function, which `copy.copy` gives back as it is.
  static PyObject* reduce(PyObject* method, PyObject*) {
    nb::object copy = nb::steal(PyImport_ImportModule("copy"));
    if (!copy) return nullptr;
    return Py_BuildValue("N(O)", PyObject_GetAttrString(copy.ptr(), "copy"),
                         reinterpret_cast<Object*>(method)->function);
  }

  // Its name, its documentation and so on are the function's.
  static PyObject* attribute(PyObject* method, PyObject* name) {
    for (const char* own : {"__wrapped__", "__get__", "__call__", "__class__", "__reduce_ex__"})
      if (!PyUnicode_CompareWithASCIIString(name, own)) return PyObject_GenericGetAttr(method, name);
    return PyObject_GetAttr(reinterpret_cast<Object*>(method)->function, name);
  }

  // Puts the arguments in the order of the parameters. False if they do not fit.
  static bool arrange(const Object& self, PyObject* const* given, size_t positional, PyObject* keywords,
                      Arguments& arguments) {
    if (positional > kCount) return false;
    for (size_t at = 0; at < kCount; ++at) arguments[at] = at < positional ? given[at] : self.defaults[at];
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
      PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
      auto first = self.names.begin() + positional, name = std::find(first, self.names.end(), keyword);
      if (LG_UNLIKELY(name == self.names.end()))  // only a keyword that is written in source code is interned
        name = std::find_if(first, name, [&](PyObject* other) { return !PyUnicode_Compare(keyword, other); });
      if (name == self.names.end()) return false;
      arguments[size_t(name - self.names.begin())] = given[positional + size_t(i)];
    }
    return std::all_of(arguments.begin(), arguments.end(), [](PyObject* argument) { return argument; });
  }

  static PyObject* call(PyObject* method, PyObject* const* given, size_t count, PyObject* keywords) noexcept {
    const Object& self = *reinterpret_cast<Object*>(method);
    try {
      if (Arguments arguments; arrange(self, given, size_t(PyVectorcall_NARGS(count)), keywords, arguments))
        if (nb::object twin = Twin::of(arguments[0]); !twin.is_none())
          return nb::inst_ptr<Twin>(twin)->call(arguments.data()).release().ptr();
      return PyObject_Vectorcall(self.function, given, count, keywords);
    } catch (...) {
      return raise(std::current_exception());
    }
  }

  // nanobind turns exceptions into Python's only in the functions that it has bound.
  static PyObject* raise(std::exception_ptr error) noexcept {
    try {
      nb::object rethrow = nb::cpp_function([&error] { std::rethrow_exception(error); });
      return PyObject_CallNoArgs(rethrow.ptr());
    } catch (...) {
      return PyErr_NoMemory();
    }
  }
};

}  // namespace lexigraft
