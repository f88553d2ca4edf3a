// Arithmetic on masks. A mask describes 64 bytes of text: bit i stands for byte i, so a carry runs forward in the text.
#pragma once

#include "lexigraft/text.hpp"

namespace lexigraft {

using Mask = uint64_t;
constexpr size_t kBlock = 64;

LG_INLINE unsigned first_bit(Mask mask) { return unsigned(__builtin_ctzll(mask)); }
LG_INLINE Mask bit(unsigned at) { return Mask{1} << at; }

// The bytes that come right after one of `mask`. `earlier` is the same mask for the block before.
LG_INLINE Mask after(Mask mask, Mask earlier) { return mask << 1 | earlier >> 63; }

// Each seed that lies in `runs`, and the rest of its run. `earlier` is the result for the block before.
LG_INLINE Mask spread(Mask seeds, Mask runs, Mask earlier) {
  seeds = (seeds | earlier >> 63) & runs;
  return (((runs + seeds) ^ runs) | seeds) & runs;
}

// Divides runs of characters into groups of at most `most`, or of any length if that is 0.
class Groups {
 public:
  explicit Groups(uint32_t most) : most_(most) {}

  // Where groups start, given the bytes of the runs, and where their characters and the runs themselves start. Call it
  // for each block in turn.
  LG_INLINE Mask starts(Mask runs, Mask characters, Mask run_starts) {
    if (most_ <= 1) return most_ ? characters : run_starts;
    // Short groups of single bytes, in runs that lie inside the block, are found in all the runs at once.
    Mask inner = runs & ~run_starts;
    if (LG_LIKELY(most_ <= 3 && !((runs ^ characters) | runs >> 63 | (inner & 1)))) {
      Mask after_group = inner & inner << 1 & inner << (most_ - 1);
      for (Mask next = run_starts; (next = next << most_ & after_group);) run_starts |= next;
      return run_starts;
    }
    Mask found = 0;
    for (; characters; characters &= characters - 1) {
      Mask character = characters & -characters;
      Mask opens = -Mask(!room_ | bool(run_starts & character));
      found |= character & opens;
      room_ = ((room_ & ~opens) | (most_ & opens)) - 1;
    }
    return found;
  }

 private:
  uint64_t most_, room_ = 0;
};

}  // namespace lexigraft
