// From two ids to the rank and the result of their merge, with one read of 16 bytes and no branch.
#pragma once

#include <vector>

#include "lexigraft/table.hpp"
#include "lexigraft/vector_loops.hpp"

namespace lexigraft::bpe {

struct Merge {
  static constexpr uint32_t kNoRank = (1u << 24) - 1;

  uint32_t rank = kNoRank, made = 0;
};

// A pair's bucket is its left id plus a hash of its right id. So the right id alone tells the two merges of a bucket
// apart, and the merges of the commonest tokens, whose ids are low, share cache lines. The first merges get the
// buckets. The few that find theirs full spill into an ordinary hash table, which has all the merges of a model that is
// too large for buckets.
class PairTable {
 public:
  // Ids and ranks in a bucket have 21 bits, and all are below this.
  static constexpr uint32_t kSmall = (1u << 21) - 2;
  // A turn is a rank in its top 21 bits, or has them all set.
  static constexpr uint32_t kTurnShift = 11, kNever = UINT32_MAX << kTurnShift;

  PairTable(uint32_t id_limit, size_t merges)
      : ids_(id_limit < kSmall && merges < kSmall ? id_limit : 0),
        size_(ids_ ? uint32_t(std::max<size_t>(ids_, merges * 8 / 5) / 256 + 1) * 256 : 0),
        buckets_(size_ + 1) {}

  bool has_buckets() const { return size_; }

  // A later merge of the same pair takes the place of the earlier. Call `finish` after the last.
  LG_INLINE void add(uint32_t left, uint32_t right, Merge merge) {
    Bucket& bucket = buckets_[place(left, right)];
    auto is_free = [&](Entry entry) { return !entry.turn_and_low | (entry.right_and_high >> kTurnShift == right); };
    Entry& entry = bucket.entries[!is_free(bucket.entries[0])];
    if (LG_LIKELY(has_buckets() && is_free(entry)))
      entry = {right << kTurnShift | merge.made >> 10,
               (~merge.rank << kTurnShift) | (entry.turn_and_low & kSpilled) | (merge.made & 1023)};
    else
      entry.turn_and_low |= has_buckets() * kSpilled, waiting_.push_back({key(left, right), merge});
  }
  void finish() {
    spills_ = Table<Spill>(power_of_two_at_least(2 * waiting_.size() + 1));
    for (const Spill& spill : std::exchange(waiting_, {})) slot_of(spill.key) = spill;
  }

  LG_INLINE void prefetch(uint32_t left, uint32_t right) const { __builtin_prefetch(&buckets_[place(left, right)]); }

  LG_INLINE Merge find(uint32_t left, uint32_t right) const {
    const Entry* entries = buckets_[place(left, right)].entries;
    Entry entry = entries[entries[0].right_and_high >> kTurnShift != right];
    uint32_t found = -uint32_t((entry.right_and_high >> kTurnShift == right) & (entry.turn_and_low != 0));
    if (LG_UNLIKELY((entry.turn_and_low & kSpilled & ~found) | !has_buckets())) return find_spilled(left, right);
    return {((~entry.turn_and_low >> kTurnShift) | ~found) & Merge::kNoRank,
            (entry.right_and_high & ~kNever) << 10 | (entry.turn_and_low & 1023)};
  }

  // `find` for vectors, in two halves between which the buckets can arrive. It needs buckets, and takes any numbers:
  // one that is no id has no merge. A loop keeps this in registers.
  template <class V>
  class Search {
    using Words = typename V::Words;

   public:
    LG_INLINE explicit Search(const PairTable& table)
        : table_(table),
          buckets_(reinterpret_cast<const uint8_t*>(table.buckets_.data())),
          ids_(table.ids_),
          size_(table.size_) {}

    LG_INLINE void ask(const Words& left, const Words& right, uint32_t* offsets) const {
      Words sum = left + ((right * kMultiplier >> 16) * (size_ >> 8) >> 8), wrapped = sum - size_;
      Words larger = left > right ? left : right;
      write(offsets, ((sum < wrapped ? sum : wrapped) + 1) * uint32_t{sizeof(Bucket)} & Words(larger < ids_));
    }
    LG_INLINE void prefetch(const uint32_t* offsets) const {
      for (size_t i = 0; i < V::kSize; ++i) __builtin_prefetch(buckets_ + offsets[i]);
    }
    LG_INLINE void answer(const Words& left, const Words& right, const uint32_t* offsets, uint32_t* turns,
                          uint32_t* made) const {
      Words columns[4];
      V::read_columns(buckets_, offsets, columns);
      Words first = Words(columns[0] >> kTurnShift == right), second = Words(columns[2] >> kTurnShift == right);
      Words high = (columns[0] & first) | (columns[2] & second), low = (columns[1] & first) | (columns[3] & second);
      write(turns, ~low & kNever), write(made, (high & ~kNever) << 10 | (low & 1023));
      uint32_t spilled = V::top_bits(typename V::Ints(columns[3] << 21 & ~(first | second)));
      if (LG_LIKELY(!spilled)) return;
      uint32_t lefts[V::kSize], rights[V::kSize];
      for (write(lefts, left), write(rights, right); spilled; spilled &= spilled - 1) {
        unsigned i = unsigned(__builtin_ctz(spilled));
        Merge merge = table_.find_spilled(lefts[i], rights[i]);
        turns[i] = merge.rank << kTurnShift, made[i] = merge.made;
      }
    }

   private:
    const PairTable& table_;
    const uint8_t* buckets_;
    uint32_t ids_, size_;
  };

 private:
  static constexpr uint32_t kMultiplier = 0x9E3779B1, kSpilled = 1 << 10;

  // The id that a merge makes is cut in two. The turn is inverted, so that an empty entry is all zeros.
  struct Entry {
    uint32_t right_and_high, turn_and_low;
  };
  struct Bucket {
    Entry entries[2];  // the second has the flag kSpilled
  };
  struct Spill {
    uint64_t key;
    Merge merge;
  };

  // Bucket 0 stays empty.
  LG_INLINE size_t place(uint32_t left, uint32_t right) const {
    uint32_t sum = left + ((right * kMultiplier >> 16) * (size_ >> 8) >> 8);
    return has_buckets() ? std::min(sum, sum - size_) + 1 : 0;
  }

  static LG_INLINE uint64_t key(uint32_t left, uint32_t right) { return ~(uint64_t{left} << 24 | right); }
  LG_INLINE Spill& slot_of(uint64_t key) const {
    for (size_t at = key * 0x9E3779B97F4A7C15 >> 32;; ++at)
      if (Spill& slot = spills_[at & (spills_.size() - 1)]; !slot.key | (slot.key == key)) return slot;
  }
  LG_INLINE Merge find_spilled(uint32_t left, uint32_t right) const {
    const Spill& slot = slot_of(key(left, right));
    return slot.key ? slot.merge : Merge{};
  }

  uint32_t ids_, size_;
  Table<Bucket> buckets_;
  Table<Spill> spills_;
  std::vector<Spill> waiting_;
};

}  // namespace lexigraft::bpe
