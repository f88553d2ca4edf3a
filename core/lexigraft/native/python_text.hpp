// Reading Python strings without the GIL. Asking Python for UTF-8 would need it, and would keep a copy of every text.
#pragma once

#include <vector>

#include "lexigraft/buffer.hpp"
#include "utf8.hpp"

namespace lexigraft {

constexpr size_t kMaxTextChars = 500'000'000;  // limits.MAX_TEXT_CHARS: at four bytes each, under 2 GiB

// Raises the error that `lexigraft.cutting.cutter.check_text` has for a text.
[[noreturn]] inline void refuse_text(PyObject* text, ptrdiff_t index) {
  nb::gil_scoped_acquire gil;
  nb::object place = index < 0 ? nb::none() : nb::cast(index);
  nb::module_::import_("lexigraft.engine.cutting.cutter").attr("check_text")(nb::handle(text), place);
  throw nb::value_error("the text cannot be encoded");
}

// A borrowed str.
class PythonText {
 public:
  // `index` numbers it in errors; negative for none.
  PythonText(PyObject* text, ptrdiff_t index) : object_(text), index_(index) {
    if (!PyUnicode_Check(text) || PyUnicode_READY(text) || size() > kMaxTextChars) refuse_text(text, index);
  }

  size_t size() const { return size_t(PyUnicode_GET_LENGTH(object_)); }
  uint32_t operator[](size_t at) const { return PyUnicode_READ_CHAR(object_, Py_ssize_t(at)); }

  // Characters `start` to `end` as UTF-8, in place of what `out` held.
  Text utf8(size_t start, size_t end, Buffer<uint8_t>& out) const {
    out.clear();
    const void* data = PyUnicode_DATA(object_);
    if (PyUnicode_IS_ASCII(object_))
      out.append(static_cast<const uint8_t*>(data) + start, end - start);
    else if (PyUnicode_KIND(object_) == PyUnicode_1BYTE_KIND)
      transcode(static_cast<const uint8_t*>(data) + start, end - start, out);
    else if (PyUnicode_KIND(object_) == PyUnicode_2BYTE_KIND)
      transcode(static_cast<const uint16_t*>(data) + start, end - start, out);
    else
      transcode(static_cast<const uint32_t*>(data) + start, end - start, out);
    return out.text();
  }

 private:
  template <class Unit>
  void transcode(const Unit* chars, size_t count, Buffer<uint8_t>& out) const {
    uint8_t* end = to_utf8(chars, count, out.room(count * std::min<size_t>(sizeof(Unit) + 1, 4)));
    if (!end) refuse_text(object_, index_);
    out.commit(end);
  }

  PyObject* object_;
  ptrdiff_t index_;
};

// The texts of a tuple, which keeps them alive whatever other threads do.
inline std::vector<PythonText> python_texts(const nb::tuple& texts, ptrdiff_t first_index) {
  std::vector<PythonText> result;
  result.reserve(texts.size());
  for (nb::handle text : texts) result.emplace_back(text.ptr(), first_index < 0 ? -1 : first_index + result.size());
  return result;
}

inline Text utf8_of(nb::handle text) {
  Py_ssize_t size;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) throw nb::python_error();
  return std::string_view(data, size_t(size));
}

inline nb::str to_str(Text text) { return nb::str(text.view().data(), text.size); }

// Turns positions in characters into positions in bytes. It walks, so it is fast when they mostly ascend.
class ByteCursor {
 public:
  explicit ByteCursor(Text text) : text_(text) {}

  // False if the position is outside the text.
  bool seek(int64_t position, uint32_t& byte) {
    for (; char_ < position && byte_ < text_.size; ++char_) byte_ += char_size(text_[byte_]);
    for (; char_ > position && byte_ > 0; --char_) previous_char(text_.data, byte_);
    return byte = uint32_t(byte_), char_ == position;
  }

 private:
  Text text_;
  int64_t char_ = 0;
  size_t byte_ = 0;
};

}  // namespace lexigraft
