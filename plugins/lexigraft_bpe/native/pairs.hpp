// The twin of pairs.py. Each place in the text names the pair that starts there, so a merge needs no hashing.
#pragma once

#include <optional>
#include <stdexcept>
#include <tuple>

#include "numbering.hpp"
#include "segments.hpp"

namespace lexigraft::bpe {

class PairIndex {
 public:
  // There are at most 2^30 symbols, which keeps the number of every place and pair within 32 bits.
  PairIndex(nb::handle symbols_object, nb::handle counts_object, uint32_t next_symbol)
      : first_symbol_(next_symbol), initial_(next_symbol) {
    Borrowed symbols(symbols_object), counts(counts_object);
    size_t size = symbols.count<uint32_t>(), words = counts.count<uint64_t>();
    const uint32_t* data = symbols.data<uint32_t>();
    uint32_t ends = 0, limit = 0;
    for (size_t at = 0; at < size; ++at) ends += data[at] == kEnd, limit = std::max(limit, data[at] + 1);
    if (size > 1u << 30 || ends != words || limit > next_symbol || (size && data[size - 1] != kEnd))
      throw nb::value_error("each word must have known symbols, an end and a count");
    nb::gil_scoped_release released;
    cells_ = Table<Cell>(size + 1 + kAhead);
    places_ = Table<uint32_t>(3 * size + 1);  // a merge removes one symbol and lists at most two places
    pairs_ = Table<Pair>(std::min<size_t>(size / 2, 1 << 24));  // mostly enough, and untouched pages cost nothing
    count_pairs(data, size, counts.data<uint64_t>());
  }

  bool has(uint32_t left, uint32_t right) const { return initial_.has(left, right); }

  std::optional<std::tuple<uint64_t, uint32_t, uint32_t>> pop() {
    while (!heap_.empty() || lower_floor()) {
      Entry top = heap_.top();
      heap_.pop();
      Pair& pair = pairs_[top.pair];
      if (pair.count == top.count) {
        popped_ = top.pair, popped_size_ = std::exchange(pair.size, 0);
        __builtin_prefetch(&places_[pair.start]);
        if (!heap_.empty())
          __builtin_prefetch(&pairs_[heap_.top().pair]), __builtin_prefetch(&places_[heap_.top().start]);
        return std::tuple(pair.count, pair.left, pair.right);
      }
      enqueue(top.pair);
    }
    return std::nullopt;
  }

  void merge() {
    if (!popped_size_) throw nb::value_error("pop a pair first");
    std::optional<nb::gil_scoped_release> released;
    std::optional<Watch> watch;
    if (popped_size_ > 4096) released.emplace(), watch.emplace();
    const Pair merged = pairs_[popped_];
    uint32_t symbol = first_symbol_ + uint32_t(widths_.size()), first_new = pair_count_;
    uint32_t left_width = width(merged.left), whole_width = left_width + width(merged.right);
    widths_.push_back(whole_width);

    // Moves one occurrence from the pair that starts in a cell to the pair that replaces it.
    auto replace = [&](uint32_t old, int side, uint32_t at, uint64_t weight) __attribute__((always_inline)) {
      if (pairs_[old].heirs[side] < first_new) {
        uint32_t heir = side ? add_pair(symbol, pairs_[old].right) : add_pair(pairs_[old].left, symbol);
        pairs_[old].heirs[side] = heir;
      }
      uint32_t heir = pairs_[old].heirs[side];
      pairs_[old].count -= weight, pairs_[heir].count += weight, ++pairs_[heir].size;
      cells_[at].pair = heir;
      if ((side ? pairs_[old].right : pairs_[old].left) != kEnd) fresh_.push({heir, at});
    };
    fresh_.clear();
    const uint32_t* places = &places_[merged.start];
    for (uint32_t done = 0, size = std::exchange(popped_size_, 0); done < size; done += kBlock) {
      if (LG_UNLIKELY(done % 65536 == 65536 - kBlock)) watch->poll();
      // Three loops over a block, so that the cache misses of each overlap: the cells, their pairs, and the work.
      const uint32_t* block = places + done;
      uint64_t live = 0;
      for (uint32_t i = 0; i < std::min(size - done, kBlock); ++i)
        live |= uint64_t{cells_[block[i]].pair == popped_} << i;
      for (uint64_t rest = live; rest; rest &= rest - 1) {
        uint32_t at = block[__builtin_ctzll(rest)];
        __builtin_prefetch(&pairs_[cells_[token_before(at)].pair]);
        __builtin_prefetch(&pairs_[cells_[at + left_width].pair]);
      }
      uint32_t ahead = done + kBlock;
      for (; live; live &= live - 1) {
        if (ahead < size) __builtin_prefetch(&cells_[places[ahead++]]);
        uint32_t at = block[__builtin_ctzll(live)];
        if (cells_[at].pair != popped_) continue;  // in a run of one symbol, the merge before took it
        uint64_t weight = weight_of(cells_[at].weight);
        uint32_t before = token_before(at);
        replace(cells_[before].pair, 0, before, weight);
        replace(cells_[at + left_width].pair, 1, at, weight);
        cells_[at + left_width].pair = kInside;
        cells_[at + whole_width - 1] = {kInside, at};
      }
      for (; ahead < std::min(size, done + 2 * kBlock); ++ahead) __builtin_prefetch(&cells_[places[ahead]]);
    }
    // Most merges have so few places that their time goes into waiting for the first. So fetch those of the likely
    // next.
    if (!heap_.empty())
      for (uint32_t i = 0, size = std::min(pairs_[heap_.top().pair].size, kAhead); i < size; ++i)
        __builtin_prefetch(&cells_[places_[heap_.top().start + i]]);
    make_lists(first_new);
    for (auto [pair, at] : fresh_) list(pair, at);
    for (uint32_t pair = first_new; pair < pair_count_; ++pair) enqueue(pair);
  }

 private:
  static constexpr uint32_t kInside = UINT32_MAX, kHeavy = 1u << 31, kBlock = 64, kAhead = 16;

  // One for each symbol that the words began with. A token's first cell has its pair with the next token, or with the
  // word's end. Its other cells have kInside, and the last of those has the place of the first as its `weight`.
  struct Cell {
    uint32_t pair;
    uint32_t weight;  // the word's count, or kHeavy plus where `heavy_` has it
  };
  struct Pair {
    uint64_t count;
    uint32_t left, right;
    uint32_t start, size;  // its list in `places_`, ascending; none once it is popped or if it can never merge
    uint32_t heirs[2];     // what it became when its right, or its left, symbol last merged
  };
  struct Entry {
    uint64_t count, key;
    uint32_t pair, start;
    bool operator<(const Entry& other) const {
      return (__uint128_t{count} << 64 | other.key) < (__uint128_t{other.count} << 64 | key);
    }
  };
  struct Occurrence {
    uint32_t pair, at;
  };

  static uint64_t key(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }
  uint32_t width(uint32_t symbol) const { return symbol < first_symbol_ ? 1 : widths_[symbol - first_symbol_]; }
  LG_INLINE uint32_t token_before(uint32_t at) const {
    Cell last = cells_[at - 1];
    return at - 1 - ((at - 1 - last.weight) & -uint32_t(last.pair == kInside));
  }
  uint64_t weight_of(uint32_t weight) const { return LG_LIKELY(weight < kHeavy) ? weight : heavy_[weight - kHeavy]; }

  void count_pairs(const uint32_t* symbols, size_t size, const uint64_t* counts) {
    Watch watch;
    __uint128_t total = 0;
    // The cell before each word keeps pair 0, which is only ever a left neighbour.
    add_pair(kEnd, kEnd), initial_.number(kEnd, kEnd);
    for (size_t at = 0; at < size; ++at) {
      uint64_t count = *counts++;
      uint32_t weight = count < kHeavy ? uint32_t(count) : kHeavy + uint32_t(heavy_.size());
      if (count >= kHeavy) heavy_.push_back(count);
      size_t start = at;
      for (; symbols[at] != kEnd; ++at) {
        if (LG_UNLIKELY(at % 65536 == 0)) watch.poll();
        if (at + kAhead < size) initial_.prefetch(symbols[at + kAhead - 1], symbols[at + kAhead]);
        uint32_t pair = initial_.number(symbols[at], symbols[at + 1]);
        if (pair == pair_count_) add_pair(symbols[at], symbols[at + 1]);
        cells_[at + 1] = {pair, weight};
        pairs_[pair].count += count, ++pairs_[pair].size;
      }
      total += __uint128_t{count} * (at - start + 1);
    }
    if (total > UINT64_MAX) throw std::overflow_error("the counts are too large");
    floor_ = uint64_t(total);
    make_lists(0);
    for (uint32_t at = 1; at <= size; ++at) {
      if (LG_UNLIKELY(at % 65536 == 0)) watch.poll();
      __builtin_prefetch(&pairs_[cells_[at + kAhead].pair]);
      list(cells_[at].pair, at);
    }
  }

  LG_INLINE uint32_t add_pair(uint32_t left, uint32_t right) {
    if (LG_UNLIKELY(pair_count_ == pairs_.size())) {
      Table<Pair> larger(std::max<size_t>(1024, pairs_.size() * 4));
      std::copy(pairs_.begin(), pairs_.end(), larger.begin());
      pairs_ = std::move(larger);
    }
    pairs_[pair_count_] = {0, left, right, 0, 0, {0, 0}};
    return pair_count_++;
  }

  // Gives room in `places_` to the pairs from `first` on. Each list is then filled by `list`.
  void make_lists(uint32_t first) {
    for (Pair* pair = pairs_.data() + first; pair < pairs_.data() + pair_count_; ++pair) {
      bool wanted = pair->count && pair->left != kEnd && pair->right != kEnd;
      pair->start = wanted ? listed_ : kEnd;
      listed_ += std::exchange(pair->size, 0) * wanted;
    }
  }
  LG_INLINE void list(uint32_t number, uint32_t at) {
    if (Pair& pair = pairs_[number]; pair.start != kEnd) places_[pair.start + pair.size++] = at;
  }

  // Most pairs are too rare ever to be merged, so the heap holds only those that reach `floor_`.
  LG_INLINE void enqueue(uint32_t number) {
    if (const Pair& pair = pairs_[number]; pair.count >= floor_ && pair.size)
      heap_.push({pair.count, key(pair.left, pair.right), number, pair.start});
  }
  bool lower_floor() {
    while (heap_.empty() && floor_ > 1) {
      floor_ = std::max<uint64_t>(1, floor_ / 3);
      for (uint32_t pair = 0; pair < pair_count_; ++pair) enqueue(pair);
    }
    return !heap_.empty();
  }

  uint32_t first_symbol_, pair_count_ = 0, listed_ = 0, popped_ = 0, popped_size_ = 0;
  uint64_t floor_ = 0;
  Table<Cell> cells_;
  Table<uint32_t> places_;
  Table<Pair> pairs_;
  PairNumbers initial_;
  std::vector<uint32_t> widths_;  // in cells, of each symbol that a merge made
  std::vector<uint64_t> heavy_;
  Buffer<Occurrence> fresh_;
  std::priority_queue<Entry> heap_;
};

}  // namespace lexigraft::bpe
