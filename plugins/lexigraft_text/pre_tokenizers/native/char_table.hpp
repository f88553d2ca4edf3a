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

// A set of bytes, told apart by their low seven bits: bit r of entry c stands for 16 r + c.
using ByteSet = std::array<uint8_t, 16>;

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
      for (uint8_t c = 0; c < 0x80; ++c)
        if (entries_[c] >> k & 1) add(ascii_[k], c);
      ++k;
    }
    for (uint32_t lead = 0xC2; lead < 0xF0; ++lead) {
      uint32_t count = lead < 0xE0 ? 0x40 : 0x1000;
      auto first = entries_.begin() + (lead & (lead < 0xE0 ? 0x1F : 0x0F)) * count;
      if (uint32_t(std::count(first, first + count, usual())) == count) add(usual_leads_, uint8_t(lead));
    }
  }

  uint8_t operator[](uint32_t c) const { return entries_[std::min(c, last_)]; }
  // Indexed by any character below U+10000.
  const uint8_t* first_plane() const { return entries_.data(); }
  const ByteSet& ascii(size_t set) const { return ascii_[set]; }
  // The entry of letters that have no case, and the first bytes of UTF-8 that start no character with another entry.
  uint8_t usual() const { return entries_[0x4E00]; }
  const ByteSet& usual_leads() const { return usual_leads_; }

 private:
  static void add(ByteSet& set, uint8_t byte) { set[byte & 15] |= uint8_t(1 << (byte >> 4 & 7)); }

  uint32_t last_ = 0x10000;
  std::vector<uint8_t> entries_;
  std::array<ByteSet, 8> ascii_{};
  ByteSet usual_leads_{};
};

}  // namespace lexigraft
