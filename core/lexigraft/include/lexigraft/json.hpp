// Just enough JSON to read the long arrays of a tokenizer.json without making a Python object of each entry.
// It reports no errors: on anything unexpected the caller gives up, and msgspec reads the same bytes and names the
// fault.
#pragma once

#include "lexigraft/kernel.hpp"
#include "lexigraft/simd.hpp"

namespace lexigraft {

// The bytes of any Python object that has the buffer protocol, such as msgspec.Raw.
class Borrowed {
 public:
  explicit Borrowed(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE)) throw nb::python_error();
  }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { PyBuffer_Release(&view_); }
  Text text() const { return {static_cast<const uint8_t*>(view_.buf), size_t(view_.len)}; }
  template <class T>
  const T* data() const {
    return static_cast<const T*>(view_.buf);
  }
  template <class T>
  size_t count() const {
    return size_t(view_.len) / sizeof(T);
  }

 private:
  Py_buffer view_;
};

class JsonReader {
 public:
  explicit JsonReader(Text json) : at_(json.data), end_(json.data + json.size) {}

  // The next byte that is not white space, or 0 at the end.
  LG_INLINE uint8_t peek() {
    while (at_ < end_ && *at_ <= ' ') ++at_;
    return at_ < end_ ? *at_ : 0;
  }
  LG_INLINE bool take(uint8_t punctuation) { return peek() == punctuation && (++at_, true); }

  // Appends a string's value. `check_utf8` may be false if the value is only compared with checked text.
  LG_INLINE bool string(Output<uint8_t> out, bool check_utf8 = true) {
    if (!take('"')) return false;
    size_t start = out.size();
    uint64_t seen = 0;
    // Nearly every token ends within one step, so there is no branch on its size.
    constexpr size_t kStep = 32;
    for (;;) {
      uint8_t *to = out.room(kStep), last[kStep];
      const uint8_t* from = at_;
      if (LG_UNLIKELY(size_t(end_ - at_) < kStep))
        std::memset(last, '"', kStep), std::memcpy(last, at_, end_ - at_), from = last;
      uint64_t stops = uint64_t{1} << kStep, wide = 0;
      for (size_t half = 0; half < kStep; half += 16) {
        auto bytes = load<simd::Sixteen>(from + half);
        std::memcpy(to + half, &bytes, 16);
        stops |= simd::top_bits(simd::Sixteen((bytes == '"') | (bytes == '\\'))) << half;
        if (check_utf8) wide |= simd::top_bits(bytes) << half;
      }
      size_t plain = size_t(__builtin_ctzll(stops));
      at_ += plain, out.commit(to + plain), seen |= wide & (stops ^ (stops - 1));
      if (plain == kStep) continue;
      if (at_ == end_) return false;
      if (*at_++ == '"') break;
      if (!escape(out)) return false;
    }
    return !seen || is_utf8({out.data() + start, out.size() - start});
  }

  // A whole number of at most nine digits.
  LG_INLINE bool small_integer(uint32_t& value) {
    Text digits = number();
    value = 0;
    for (size_t i = 0; i < digits.size; ++i) {
      if (uint8_t(digits[i] - '0') > 9) return false;
      value = value * 10 + (digits[i] - '0');
    }
    return digits.size && digits.size <= 9;
  }

  // The characters of a number, unchecked.
  LG_INLINE Text number() {
    peek();
    const uint8_t* start = at_;
    while (at_ < end_ && (uint8_t(*at_ - '-') <= '9' - '-' || (*at_ | 0x20) == 'e' || *at_ == '+')) ++at_;
    return {start, size_t(at_ - start)};
  }

  // Calls `item`, which returns whether it read one, for each entry of an array or object.
  template <class Item>
  LG_INLINE bool each(uint8_t open, uint8_t close, Item item) {
    if (!take(open)) return false;
    if (take(close)) return true;
    do
      if (!item()) return false;
    while (take(','));
    return take(close);
  }

 private:
  // For padded bytes. Most tokens are short, and have only characters of one or two bytes.
  static LG_INLINE bool is_utf8(Text text) {
    auto bytes = load<simd::Sixteen>(text.data);
    uint32_t inside = (1u << std::min<size_t>(text.size, 16)) - 1;
    uint32_t leads = simd::top_bits(simd::Sixteen(bytes - 0xC2 < 0xE0 - 0xC2)) & inside;
    uint32_t rest = simd::top_bits(simd::Sixteen(bytes - 0x80 < 0x40)) & inside;
    if ((text.size <= 16) & (leads << 1 == rest) & ((leads | rest) == (simd::top_bits(bytes) & inside))) return true;
    for (size_t at = 0, step; at < text.size; at += step)
      if (!(step = valid_char_size(text.data + at, text.size - at))) return false;
    return true;
  }

  bool hex(uint32_t& value) {
    if (end_ - at_ < 4) return false;
    value = 0;
    for (int i = 0; i < 4; ++i, ++at_) {
      uint8_t digit = *at_ - '0', letter = (*at_ | 0x20) - 'a';
      if (digit > 9 && letter > 5) return false;
      value = value * 16 + (digit <= 9 ? digit : letter + 10);
    }
    return true;
  }

  bool escape(Output<uint8_t> out) {
    if (at_ == end_) return false;
    constexpr std::string_view names = "\"\\/bfnrt", values = "\"\\/\b\f\n\r\t";
    char name = char(*at_++);
    if (size_t which = names.find(name); which != names.npos) return out.push(values[which]), true;
    uint32_t c, low;
    if (name != 'u' || !hex(c)) return false;
    if (c >= 0xD800 && c < 0xE000) {
      if (c >= 0xDC00 || end_ - at_ < 2 || *at_++ != '\\' || *at_++ != 'u') return false;
      if (!hex(low) || low < 0xDC00 || low >= 0xE000) return false;
      c = 0x10000 + ((c - 0xD800) << 10) + (low - 0xDC00);
    }
    return out.commit(put_char(out.room(4), c)), true;
  }

  const uint8_t *at_, *end_;
};

}  // namespace lexigraft
