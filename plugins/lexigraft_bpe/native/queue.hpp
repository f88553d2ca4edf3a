// The order in which pairs are merged: the most frequent first, and of equals the one with the lowest ids.
#pragma once

#include <array>
#include <vector>

#include "lexigraft/text.hpp"

namespace lexigraft::bpe {

struct Pair {
  uint64_t count;
  uint32_t left, right;
  uint32_t start, size;  // its list of places, ascending
  uint32_t heirs[2];     // what it became when its right, or its left, symbol last merged
};

// Most pairs are never merged, and most that are have a count that thousands share. So a pair waits in a bucket by its
// count, then in one by its left symbol, and only those whose turn is near are in a heap. A pair may have become rarer
// while it waited, and is then put back. None that is pushed may be more frequent than the last that was popped.
class PairQueue {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  LG_INLINE void push(const Pair* pairs, uint32_t number) {
    const Pair& pair = pairs[number];
    if (size_t bucket = bucket_of(pair.count); bucket < count_bucket_) {
      if (bucket) by_count_[bucket].push_back(number);
    } else if (bucket = bucket_of(pair.left); bucket >= left_bucket_) {
      by_left_[bucket].push_back(number);
    } else {
      heap_.emplace_back();
      lift(heap_.size() - 1, {pair.count, ~(uint64_t{pair.left} << 32 | pair.right), number});
    }
  }

  // `coming(entries)` is told of the pairs whose turn is near, so that it can fetch their memory together.
  template <class Coming>
  LG_INLINE uint32_t pop(const Pair* pairs, Coming coming) {
    while (true) {
      if (heap_.empty()) {
        if (!refill(pairs)) return kNone;
        coming(heap_);
      }
      Entry top = take_top();
      if (pairs[top.pair].count == top.count) return top.pair;
      push(pairs, top.pair);
    }
  }

 private:
  static constexpr size_t kExact = 64, kCountBuckets = 1920, kLeftBuckets = 896, kBatch = 24, kAhead = 16;

  struct Entry {
    uint64_t count, key;
    uint32_t pair;

    LG_INLINE bool before(const Entry& other) const {
      return (__uint128_t{count} << 64 | key) > (__uint128_t{other.count} << 64 | other.key);
    }
  };

  // A bucket for each number below kExact, and then 32 for each power of two.
  LG_INLINE static size_t bucket_of(uint64_t number) {
    size_t shift = size_t(58 - __builtin_clzll(number | 32));
    return 32 * shift + size_t(number >> shift);
  }

  bool refill(const Pair* pairs) {
    while (heap_.empty()) {
      if (left_bucket_ < kLeftBuckets) {
        batch_.clear();
        for (; left_bucket_ < kLeftBuckets && batch_.size() < kBatch; by_left_[left_bucket_++].clear())
          batch_.insert(batch_.end(), by_left_[left_bucket_].begin(), by_left_[left_bucket_].end());
      } else {
        if (count_bucket_ == 1) return false;
        batch_ = std::move(by_count_[--count_bucket_]);
        if (count_bucket_ < kExact && batch_.size() > kBatch) left_bucket_ = 0;
      }
      for (size_t at = 0; at < std::min(kAhead, batch_.size()); ++at) __builtin_prefetch(pairs + batch_[at]);
      for (size_t at = 0; at < batch_.size(); ++at) {
        if (at + kAhead < batch_.size()) __builtin_prefetch(pairs + batch_[at + kAhead]);
        push(pairs, batch_[at]);
      }
    }
    return true;
  }

  LG_INLINE void lift(size_t hole, Entry entry) {
    for (; hole && entry.before(heap_[(hole - 1) / 2]); hole = (hole - 1) / 2) heap_[hole] = heap_[(hole - 1) / 2];
    heap_[hole] = entry;
  }

  // The hole sinks to a leaf, so that no branch depends on a comparison.
  LG_INLINE Entry take_top() {
    Entry *heap = heap_.data(), top = heap[0];
    size_t last = heap_.size() - 1, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < last; hole = child)
      child += heap[child + 1].before(heap[child]), heap[hole] = heap[child];
    lift(hole, heap[last]);
    heap_.pop_back();
    return top;
  }

  // The heap has the pairs of this bucket of counts, less those in the buckets of left symbols from this one on.
  size_t count_bucket_ = kCountBuckets, left_bucket_ = kLeftBuckets;
  std::array<std::vector<uint32_t>, kCountBuckets> by_count_;
  std::array<std::vector<uint32_t>, kLeftBuckets> by_left_;
  std::vector<uint32_t> batch_;
  std::vector<Entry> heap_;
};

}  // namespace lexigraft::bpe
