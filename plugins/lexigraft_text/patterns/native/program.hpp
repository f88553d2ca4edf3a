// A pattern as the instructions that program.py compiles it to.
#pragma once

#include <algorithm>
#include <bitset>
#include <utility>
#include <vector>

#include "lexigraft/kernel.hpp"

namespace lexigraft::patterns {

using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;  // sorted and inclusive

constexpr uint32_t kNoChar = 0x110000;  // what lies beyond either end of the text; it is in no set
constexpr uint32_t kNowhere = UINT32_MAX;

class CharSet {
 public:
  explicit CharSet(Ranges ranges) : ranges_(std::move(ranges)) {
    for (auto [first, last] : ranges_)
      for (uint32_t c = first; c <= last && c < 0x80; ++c) ascii_[c] = true;
  }

  const Ranges& ranges() const { return ranges_; }
  LG_INLINE bool contains(uint32_t c) const { return c < 0x80 ? ascii_[c] : covers(c, c); }
  bool covers(uint32_t first, uint32_t last) const {
    auto after = std::upper_bound(ranges_.begin(), ranges_.end(), std::pair(first, kNowhere));
    return after != ranges_.begin() && last <= after[-1].second;
  }

 private:
  Ranges ranges_;
  std::bitset<0x80> ascii_;
};

// An instruction goes on to `then` unless it fails or says otherwise. `operand` is a set or a register.
enum class Op : uint8_t {
  kMatch,        // the end of the pattern, of a look-around or of an atomic group
  kChar,         // takes one character of the set
  kPeek,         // tests one character without taking it
  kFork,         // tries `then`, and `other` if that fails
  kLook,         // tests the instructions at `other` without taking anything
  kAtomic,       // takes the first match of the instructions at `other`
  kSave,         // puts the position in the register
  kCopy,         // puts register `limit` in the register
  kReset,        // starts a loop: the register becomes 0, and the next one kNowhere
  kCount,        // adds one to the register
  kBelow,        // goes to `other` unless the register is below `limit`
  kMoved,        // goes to `other` if the register holds the position
  kRefer,        // takes a copy of the text between the register and the next one
  kSearchStart,  // tests that the previous match ended here
  kDefer,        // leaves the text to Python
};

enum Flag : uint8_t {
  kBackward = 1,
  kNegated = 2,
  kAnyCase = 4,
  kFailsAlike = 8,     // a fork that has failed at a position will always fail there
  kSucceedsAlike = 16  // and one that has succeeded need not run again, since the end of its match does not matter
};

struct Instruction {
  Op op;
  uint8_t flags;
  uint32_t then, other, operand, limit;
};

struct Program {
  std::vector<Instruction> code;
  std::vector<CharSet> sets;
  std::vector<std::pair<uint32_t, uint32_t>> case_pairs;  // sorted; what kAnyCase takes as equal
  uint32_t entry = 0, registers = 0;
  bool may_be_empty = false;

  // Whether a kPeek passes, given the character on the side that it looks to.
  LG_INLINE bool passes(const Instruction& peek, uint32_t c) const {
    return sets[peek.operand].contains(c) != bool(peek.flags & kNegated);
  }
};

// The steps that one search may take. They are a small part of the time that limits.py allows, and when they are spent
// the text goes to Python, which has the clock and raises the error.
class Effort {
 public:
  explicit Effort(size_t text_size) : most_(20'000'000 + 500 * uint64_t{text_size}) {}

  uint64_t spent() const { return spent_; }
  LG_INLINE void spend(uint64_t steps) {
    if (LG_UNLIKELY((spent_ += steps) > most_)) throw Failure{LG_DEFER};
  }

 private:
  uint64_t most_, spent_ = 0;
};

}  // namespace lexigraft::patterns
