// The two forms in which a row of ids comes. A negative or huge id reads as a value above every token's.
#pragma once

#include <algorithm>

#include "lexigraft/json.hpp"

namespace lexigraft {

constexpr uint64_t kNotInteger = uint64_t{1} << 62;

// A list or a tuple. Whenever Python code runs it may change a list, so take a new view afterwards.
class ListRow {
 public:
  struct View {
    PyObject** items;
    size_t size;

    LG_INLINE uint64_t operator[](size_t at) const {
      // Each int is an object of its own, and fetching them is most of the work.
      if (LG_LIKELY(at + 96 < size)) __builtin_prefetch(items[at + 96]);
      __builtin_prefetch(items + std::min(at + 224, size));
      PyObject* item = items[at];
      if (LG_UNLIKELY(!PyLong_CheckExact(item))) return kNotInteger;
      auto* number = reinterpret_cast<PyLongObject*>(item);
#if PY_VERSION_HEX >= 0x030C0000
      return PyUnstable_Long_IsCompact(number) ? uint64_t(PyUnstable_Long_CompactValue(number)) : UINT64_MAX;
#else
      return LG_LIKELY(Py_SIZE(item) == 1) ? number->ob_digit[0] : Py_SIZE(item) ? UINT64_MAX : 0;
#endif
    }
  };

  explicit ListRow(nb::handle list) : list_(list) {}
  View view() const { return {PySequence_Fast_ITEMS(list_.ptr()), size_t(PySequence_Fast_GET_SIZE(list_.ptr()))}; }

 private:
  nb::handle list_;
};

// A buffer of int64.
class ArrayRow {
 public:
  struct View {
    const uint8_t* data;
    size_t size;

    LG_INLINE uint64_t operator[](size_t at) const { return load<uint64_t>(data + at * 8); }
  };

  explicit ArrayRow(nb::handle array) : array_(array) {}
  View view() const { return {array_.data<uint8_t>(), array_.count<uint64_t>()}; }

 private:
  Borrowed array_;
};

}  // namespace lexigraft
