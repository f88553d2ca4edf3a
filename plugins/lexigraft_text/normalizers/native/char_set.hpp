// Finds the characters of a set in a text.
#pragma once

#include <vector>

#include "bytes.hpp"

namespace lexigraft::normalizers {

// Two sieves: the first byte of a character, a block at a time, and then its first three bytes, without a branch on
// the text. Characters of four bytes share a bit in groups of 64, so some that are not members are found too.
class CharSet {
 public:
  // Adds `count` characters from `c` on, which differ only in their last byte.
  void add(uint32_t c, uint32_t count) {
    uint8_t bytes[4] = {};
    size_t size = size_t(put_char(bytes, c) - bytes);
    leads_.add(bytes[0]);
    uint64_t* rows = &thirds_[row(bytes)];
    if (size <= 2)
      std::fill_n(rows, size == 1 ? 64 : count, ~uint64_t{0});
    else
      *rows |= (size == 3 ? ~uint64_t{0} >> (64 - count) : 1) << (bytes[2] & 63);
  }

  // Bit i tells whether a member starts at text[at + i], for one block.
  LG_INLINE uint64_t find(Text text, size_t at) const {
    uint64_t leads = leads_.find(text, at), found = 0;
    for (const uint64_t* thirds = thirds_.data(); leads; leads &= leads - 1) {
      const uint8_t* bytes = text.data + at + __builtin_ctzll(leads);
      found |= (leads & -leads) * (thirds[row(bytes)] >> (bytes[2] & 63) & 1);
    }
    return found;
  }

 private:
  static size_t row(const uint8_t* bytes) { return size_t{bytes[0]} << 6 | (bytes[1] & 63); }

  ByteSet leads_;
  std::vector<uint64_t> thirds_ = std::vector<uint64_t>(256 * 64);  // a bit for each third byte
};

}  // namespace lexigraft::normalizers
