// The twins of lists.py.
#include <vector>

#include "lexigraft/json.hpp"

namespace lexigraft::backend {
namespace {

PyObject* checked(PyObject* object) { return object ? object : throw nb::python_error(); }

// One object for each number. To share it takes a fraction of the time and the memory of making another.
class SharedInts {
 public:
  explicit SharedInts(size_t uses) : limit_(std::min<size_t>(64 * uses, 1 << 22)) {}
  SharedInts(const SharedInts&) = delete;
  ~SharedInts() {
    for (PyObject* object : objects_) Py_XDECREF(object);
  }

  // A new reference.
  LG_INLINE PyObject* operator()(uint32_t number) {
    return LG_LIKELY(number < objects_.size() && objects_[number]) ? Py_NewRef(objects_[number]) : make(number);
  }

 private:
  PyObject* make(uint32_t number) {
    if (number >= limit_) return checked(PyLong_FromUnsignedLong(number));
    if (number >= objects_.size()) objects_.resize(size_t{number} + 1);
    return Py_NewRef(objects_[number] = checked(PyLong_FromUnsignedLong(number)));
  }

  size_t limit_;
  std::vector<PyObject*> objects_;
};

// `item(ints, value)` gives a new reference.
template <class T, class Item>
nb::object lists(nb::handle values_object, nb::handle sizes_object, Item item) {
  Borrowed values(values_object), sizes(sizes_object);
  const T* next = values.data<T>();
  size_t left = values.count<T>();
  SharedInts ints(left);
  nb::list rows;
  for (size_t row = 0; row < sizes.count<uint64_t>(); ++row) {
    uint64_t size = sizes.data<uint64_t>()[row];
    if (size > left) throw nb::value_error("the rows have more items than there are values");
    nb::object list = nb::steal(checked(PyList_New(Py_ssize_t(size))));
    for (size_t at = 0; at < size; ++at) PyList_SET_ITEM(list.ptr(), at, item(ints, *next++));
    rows.append(list), left -= size;
  }
  return rows;
}

nb::object int_lists(nb::handle values, nb::handle sizes) {
  return lists<uint32_t>(values, sizes, [](SharedInts& ints, uint32_t value) { return ints(value); });
}

nb::object span_lists(nb::handle values, nb::handle sizes) {
  return lists<lg_span>(values, sizes, [](SharedInts& ints, lg_span span) {
    nb::object start = nb::steal(ints(span.start)), end = nb::steal(ints(span.end));
    PyObject* pair = checked(PyTuple_Pack(2, start.ptr(), end.ptr()));
    PyObject_GC_UnTrack(pair);  // as the collector would, on seeing that it can be part of no cycle
    return pair;
  });
}

}  // namespace
}  // namespace lexigraft::backend

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);
  module.def("int_lists", &lexigraft::backend::int_lists);
  module.def("span_lists", &lexigraft::backend::span_lists);
}
