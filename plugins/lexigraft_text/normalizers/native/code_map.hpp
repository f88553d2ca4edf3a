// A value for every code point, and the Unicode tables that fill it.
#pragma once

#include <nanobind/stl/string.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "lexigraft/kernel.hpp"

namespace lexigraft::normalizers {

constexpr uint32_t kCodeLimit = 0x110000;

// Two levels. Pages that are alike are shared until one is written to, so wide ranges cost little time and cache.
template <class T>
class CodeMap {
 public:
  static constexpr uint32_t kPage = 64;

  LG_INLINE T operator[](uint32_t c) const { return values_[size_t{pages_[c / kPage]} * kPage + c % kPage]; }

  // The reference is valid until the next change.
  T& at(uint32_t c) {
    uint16_t& page = pages_[c / kPage];
    if (shared_[page]) page = add_page(values_[size_t{page} * kPage], false);
    return values_[size_t{page} * kPage + c % kPage];
  }

  // Calls `change(T&)` for an inclusive range. The pages of ASCII, which has no last byte to differ in, are not shared.
  template <class Change>
  void update(uint32_t first, uint32_t last, Change change) {
    uint16_t uniform = 0;
    for (uint32_t c = first; c <= last;) {
      if (c >= 0x80 && c % kPage == 0 && c + kPage - 1 <= last && pages_[c / kPage] == 0) {
        T value{};
        change(value);
        if (!uniform) uniform = add_page(value, true);
        pages_[c / kPage] = uniform, c += kPage;
      } else {
        change(at(c++));
      }
    }
  }

  // Calls `visit(c, count, value)` for every value that was set. `count` is 1, or a whole page that has that value.
  template <class Visit>
  void for_each(Visit visit) const {
    for (uint32_t start = 0; start < kCodeLimit; start += kPage) {
      if (uint16_t page = pages_[start / kPage]) {
        uint32_t count = shared_[page] ? kPage : 1;
        for (uint32_t c = start; c < start + kPage; c += count) visit(c, count, (*this)[c]);
      }
    }
  }

 private:
  uint16_t add_page(T value, bool shared) {
    values_.reserve(512 * kPage);  // growing would touch twice the memory
    values_.resize(values_.size() + kPage, value);
    shared_.push_back(shared);
    return uint16_t(shared_.size() - 1);
  }

  std::vector<uint16_t> pages_ = std::vector<uint16_t>(kCodeLimit / kPage);
  std::vector<T> values_ = std::vector<T>(kPage);
  std::vector<bool> shared_ = {true};
};

// Reads the tables of `lexigraft_text.unicode`, with the GIL held.
class UnicodeTables {
 public:
  explicit UnicodeTables(nb::callable table) : table_(std::move(table)) {}

  // Calls `visit(first, last)`.
  template <class Visit>
  void ranges(const char* name, Visit visit) const {
    entries(name, [&](const std::u32string& codes) { visit(codes.front(), codes.back()); });
  }

  // Calls `visit(key, value)`.
  template <class Visit>
  void mapping(const char* name, Visit visit) const {
    entries(name, [&](std::u32string_view codes) { visit(codes.front(), codes.substr(1)); });
  }

  // Calls `change(T&)` on the value of each member of a class.
  template <class T, class Change>
  void update(const char* name, CodeMap<T>& map, Change change) const {
    ranges(name, [&](uint32_t first, uint32_t last) { map.update(first, last, change); });
  }

  CodeMap<uint8_t> members(const char* name) const {
    CodeMap<uint8_t> map;
    update(name, map, [](uint8_t& member) { member = true; });
    return map;
  }

 private:
  template <class Visit>
  void entries(const char* name, Visit visit) const {
    std::u32string codes;
    for (char symbol : nb::cast<std::string>(table_(name)) + ' ') {
      if (symbol <= ' ') {
        if (!codes.empty()) visit(codes);
        codes.clear();
      } else if (symbol == '-' || symbol == ':' || symbol == ',') {
        codes.push_back(0);
      } else {
        if (codes.empty()) codes.push_back(0);
        codes.back() = codes.back() * 16 + uint32_t(symbol <= '9' ? symbol - '0' : symbol - 'A' + 10);
      }
    }
  }

  nb::callable table_;
};

LG_INLINE uint32_t char_at(Text text, size_t at) { return next_char(text.data, at); }

inline void append_char(std::string& text, uint32_t c) {
  uint8_t bytes[4];
  text.append(Text(bytes, size_t(put_char(bytes, c) - bytes)).view());
}

}  // namespace lexigraft::normalizers
