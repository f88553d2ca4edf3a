// merge_by_scan for many short words at once. One word's look-ups each wait for main memory in turn; here every word
// makes one merge in each round, so the waits of all words overlap.
#pragma once

#include "merging.hpp"

namespace lexigraft::bpe {

class Lanes {
 public:
  static constexpr size_t kWidth = 16;

  explicit Lanes(const Ranks& ranks) : ranks_(ranks) {}

  // Takes 2 to kWidth symbols. They are merged in place by the time `finish` returns; those that joined the one before
  // them are then marked as gone.
  LG_INLINE void add(Symbol* symbols, size_t count) {
    if (count_ == kLanes) finish();
    Lane& lane = lanes_[count_++];
    lane.symbols = symbols, lane.alive = ~0u >> (32 - count);
    std::fill_n(lane.turns, kWidth, kNever);
    for (size_t at = 0; at + 1 < count; ++at) questions_[asked_++] = question(lane, at, at + 1);
  }

  void finish() {
    Lane* active[kLanes];
    for (size_t i = 0; i < count_; ++i) active[i] = &lanes_[i];
    while (count_) {
      answer();
      size_t kept = 0;
      for (size_t i = 0; i < count_; ++i) {
        Lane* lane = active[i];
        if (uint32_t turn = least<kWidth>(lane->turns); turn < kNever) merge(*lane, turn & 63), active[kept++] = lane;
      }
      count_ = kept;
    }
  }

 private:
  static constexpr size_t kLanes = 48;

  struct Lane {
    alignas(16) uint32_t turns[kWidth];  // as in merge_by_scan
    uint32_t made[kWidth];
    Symbol* symbols;
    uint32_t alive;
  };
  // Does the pair that starts at a place merge?
  struct Question {
    uint64_t key, hash;
    Lane* lane;
    size_t at;
  };

  LG_INLINE Question question(Lane& lane, size_t left, size_t right) const {
    uint64_t key = Ranks::key(lane.symbols[left].id(), lane.symbols[right].id()), hash = Ranks::hash(key);
    return ranks_.prefetch_filter(hash), Question{key, hash, &lane, left};
  }

  LG_INLINE void answer() {
    uint64_t likely[kLanes * kWidth / 64];
    for (size_t first = 0; first < asked_; first += 64) {
      uint64_t found = 0;
      for (size_t at = std::min(first + 64, asked_); at-- > first;)
        found = 2 * found + ranks_.may_have(questions_[at].hash);
      for (likely[first / 64] = found; found; found &= found - 1)
        __builtin_prefetch(ranks_.home(questions_[first + __builtin_ctzll(found)].hash));
    }
    for (size_t first = 0; first < asked_; first += 64) {
      for (uint64_t found = likely[first / 64]; found; found &= found - 1) {
        const Question& asked = questions_[first + __builtin_ctzll(found)];
        const Merge& merge = ranks_.probe(ranks_.home(asked.hash), asked.key);
        asked.lane->turns[asked.at] = turn_of(merge, asked.at), asked.lane->made[asked.at] = merge.made();
      }
    }
    asked_ = 0;
  }

  // Has no branch: where a neighbour is missing, a question is written and not counted.
  LG_INLINE void merge(Lane& lane, size_t at) {
    uint32_t earlier = lane.alive & ((1u << at) - 1), later = lane.alive & ~1u << at;
    size_t gone = __builtin_ctz(later), before = 31 - __builtin_clz(earlier | uint32_t(!earlier) << at);
    lane.alive ^= 1u << gone, later &= later - 1;
    lane.symbols[at].code = lane.made[at] << 8, lane.symbols[gone].origin = kGone;
    lane.turns[before] = lane.turns[at] = lane.turns[gone] = kNever;
    Question left = question(lane, before, at), right = question(lane, at, __builtin_ctz(later | !later));
    questions_[asked_] = left, asked_ += earlier != 0;
    questions_[asked_] = right, asked_ += later != 0;
  }

  const Ranks& ranks_;
  Lane lanes_[kLanes];
  Question questions_[kLanes * kWidth];
  size_t count_ = 0, asked_ = 0;
};

}  // namespace lexigraft::bpe
