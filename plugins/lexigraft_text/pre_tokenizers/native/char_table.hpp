// Which of a few sets each character is in.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>
#include <vector>

#include "lexigraft/text.hpp"

namespace lexigraft {

using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;  // inclusive

class CharTable {
 public:
  static constexpr uint32_t kLastChar = 0x10FFFF;

  // At most eight sets. Set k is bit k of an entry.
  CharTable(std::initializer_list<const Ranges*> sets) {
    // The table covers the first plane, and ends with the first character after which nothing changes.
    for (const Ranges* set : sets)
      for (auto [first, last] : *set) last_ = std::max(last_, last < kLastChar ? last + 1 : first);
    entries_.resize(last_ + 1);
    size_t k = 0;
    for (const Ranges* set : sets) {
      for (auto [first, last] : *set) {
        uint8_t *entry = entries_.data() + first, *end = entries_.data() + std::min(last, last_) + 1;
        for (; entry < end; ++entry) *entry |= uint8_t(1 << k);
      }
      for (uint32_t c = 0; c < 0x80; ++c) columns_[k][c & 15] |= uint8_t((entries_[c] >> k & 1) << (c >> 4));
      ++k;
    }
  }

  uint8_t operator[](uint32_t c) const { return entries_[std::min(c, last_)]; }
  // Indexed by any character below U+10000.
  const uint8_t* first_plane() const { return entries_.data(); }
  // The ASCII part of a set as 16 bytes: bit r of byte c stands for the character 16 r + c.
  const uint8_t* columns(size_t set) const { return columns_[set].data(); }

 private:
  uint32_t last_ = 0x10000;
  std::vector<uint8_t> entries_;
  std::array<std::array<uint8_t, 16>, 8> columns_{};
};

}  // namespace lexigraft
