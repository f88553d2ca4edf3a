// A text as blocks of 64 bytes, each with a mask for each set of a table. All bytes of a character are in its sets.
#pragma once

#include "instructions.hpp"

namespace lexigraft {

// The table's entry for each byte of a block that is not ASCII. It is kept outside Blocks because an array that is
// indexed at run time would keep all the other members out of registers.
using Entries = std::array<uint8_t, kBlock + 4>;

// Only the first `kAsciiSets` sets get their ASCII members.
template <class Instructions, size_t kSets, size_t kAsciiSets = kSets>
class Blocks {
 public:
  Blocks(Text text, const CharTable& table, Entries& entries) : text_(text), table_(table), entries_(entries.data()) {
    std::memset(entries_ + kBlock, table.usual(), 4);
  }

  // Moves to the next block, at first to the first. False if there is none.
  LG_INLINE bool next() {
    if ((base += kBlock) >= text_.size) return false;
    size_t left = text_.size - base;
    valid = left >= kBlock ? ~Mask{0} : bit(unsigned(left)) - 1;
    high = with_bit(7);
    auto ascii = Instructions::template ascii_members<kAsciiSets>(bytes(), table_);
    for (size_t k = 0; k < kSets; ++k) sets[k] = k < kAsciiSets ? ascii[k] & valid & ~high : 0;
    leads = valid;
    if (high) read_other_characters();
    return true;
  }

  LG_INLINE Mask equal(uint8_t byte) const { return Instructions::equal(bytes(), byte) & valid; }

  size_t base = -kBlock;  // the position of the block in the text
  Mask valid = 0;         // the bytes that are in the text
  Mask leads = 0;         // those that start a character
  Mask high = 0;          // those that are not ASCII
  std::array<Mask, kSets> sets{};

 private:
  LG_INLINE const uint8_t* bytes() const { return text_.data + base; }
  LG_INLINE Mask with_bit(int k) const { return Instructions::with_bit(bytes(), k) & valid; }

  // There is one loop for each length of character, so that none has a branch inside.
  LG_INLINE void read_other_characters() {
    Mask two_up = high & with_bit(6), three_up = two_up & with_bit(5), four = three_up & with_bit(4);
    Mask unusual = ~Instructions::usual_leads(bytes(), table_);
    leads = (valid & ~high) | two_up;
    const uint8_t *text = bytes(), *plane = table_.first_plane();
    std::memcpy(entries_, entries_ + kBlock, 4);  // the rest of a character that began in the block before
    std::memset(entries_ + 4, table_.usual(), kBlock);
    for (Mask mask = two_up & ~three_up & unusual; mask; mask &= mask - 1) {
      size_t at = first_bit(mask);
      std::memset(entries_ + at, plane[(text[at] & 0x1Fu) << 6 | (text[at + 1] & 0x3Fu)], 2);
    }
    for (Mask mask = three_up & ~four & unusual; mask; mask &= mask - 1) {
      size_t at = first_bit(mask);
      std::memset(entries_ + at, plane[(text[at] & 0x0Fu) << 12 | (text[at + 1] & 0x3Fu) << 6 | (text[at + 2] & 0x3Fu)],
                  3);
    }
    for (Mask mask = four; mask; mask &= mask - 1) {
      size_t at = first_bit(mask), end = at;
      std::memset(entries_ + at, table_[next_char(text, end)], 4);
    }
    for (size_t k = 0; k < kSets; ++k) sets[k] |= Instructions::with_bit(entries_, int(k)) & high;
  }

  Text text_;
  const CharTable& table_;
  uint8_t* entries_;
};

}  // namespace lexigraft
