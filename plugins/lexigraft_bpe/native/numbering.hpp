// Numbers pairs of symbols in the order in which they first come.
#pragma once

#include "lexigraft/table.hpp"
#include "lexigraft/text.hpp"

namespace lexigraft::bpe {

// A symbol is below `symbols`, or is UINT32_MAX. A small alphabet gets a square table, any other a hash table.
class PairNumbers {
 public:
  explicit PairNumbers(uint32_t symbols)
      : side_(symbols < 1024 ? symbols + 1 : 0), square_(side_ * side_), slots_(side_ ? 0 : 1 << 14) {}

  LG_INLINE uint32_t number(uint32_t left, uint32_t right) {
    uint32_t& found = entry(left, right);
    if (LG_LIKELY(found)) return found - 1;
    if (side_) return (found = ++count_) - 1;
    slot_of(left, right) = {left, right, ++count_};
    if (size_t{count_} * 2 > slots_.size()) grow();
    return count_ - 1;
  }

  bool has(uint32_t left, uint32_t right) const {
    return (!side_ || (left + 1 < side_ && right + 1 < side_)) && entry(left, right);
  }

  LG_INLINE void prefetch(uint32_t left, uint32_t right) const {
    if (!side_) __builtin_prefetch(&slots_[home(left, right)]);
  }

 private:
  struct Slot {
    uint32_t left, right, number;
  };

  // The number plus one, or 0.
  LG_INLINE uint32_t& entry(uint32_t left, uint32_t right) const {
    return side_ ? square_[(left + 1) * side_ + (right + 1)] : slot_of(left, right).number;
  }
  LG_INLINE size_t home(uint32_t left, uint32_t right) const { return mix(left, right) & (slots_.size() - 1); }
  LG_INLINE Slot& slot_of(uint32_t left, uint32_t right) const {
    size_t at = home(left, right);
    while (slots_[at].number && (slots_[at].left != left || slots_[at].right != right))
      at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, Table<Slot>(slots_.size() * 4)))
      if (slot.number) slot_of(slot.left, slot.right) = slot;
  }

  uint32_t side_, count_ = 0;
  Table<uint32_t> square_;
  Table<Slot> slots_;
};

}  // namespace lexigraft::bpe
