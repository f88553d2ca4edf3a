// The twin of pairs.py. Each boundary between two symbols names the pair that meets there, so a merge needs no hashing.
// Many virtual machines hold a load back until they know where each earlier store goes, so the loops load first.
#pragma once

#include <stdexcept>
#include <tuple>

#include "numbering.hpp"
#include "queue.hpp"
#include "segments.hpp"

namespace lexigraft::bpe {

class PairIndex {
 public:
  // From the symbols and the counts of a Segments. `origins` is None, or has the place in the corpus of each word.
  PairIndex(nb::handle symbols_object, nb::handle counts, uint32_t next_symbol, nb::handle origins)
      : first_symbol_(next_symbol), initial_(next_symbol) {
    Borrowed symbols(symbols_object);
    const uint32_t *next = symbols.data<uint32_t>(), *end = next + symbols.count<uint32_t>();
    size_t words = size_t(std::count(next, end, kEnd));
    if (next < end && end[-1] != kEnd) throw nb::value_error("each word must have an end");
    build(words, size_t(end - next), counts, origins, 1, [&](size_t, Spelled& out, Watch&, size_t) {
      out.symbols.clear();
      for (size_t i = 0; i < kTaskWords && next < end; ++next)
        *next == kEnd ? void(out.ends[i++] = uint32_t(out.symbols.size())) : out.symbols.push(*next);
    });
  }

  // The same from words that are not yet encoded, which spares the memory of their symbols.
  PairIndex(const Speller& speller, nb::handle counts, uint32_t next_symbol, nb::handle origins, size_t threads)
      : first_symbol_(next_symbol), initial_(next_symbol) {
    build(speller.words.size(), speller.most_symbols(), counts, origins, threads,
          [&](auto&&... arguments) { speller.spell(arguments...); });
  }

  bool has(uint32_t left, uint32_t right) const { return initial_.has(left, right); }
  size_t most_merges() const { return cell_count_; }

  std::optional<std::tuple<uint64_t, uint32_t, uint32_t>> pop() {
    do popped_ = queue_.pop(pairs_.data(), [this](const auto& entries) { fetch(entries); });
    while (popped_ != PairQueue::kNone && origins_.size() && has_one_origin(popped_));
    if (popped_ == PairQueue::kNone) return std::nullopt;
    return std::tuple(pairs_[popped_].count, pairs_[popped_].left, pairs_[popped_].right);
  }

  void merge() {
    if (popped_ == PairQueue::kNone) throw nb::value_error("pop a pair first");
    uint32_t number = std::exchange(popped_, PairQueue::kNone);
    if (pairs_[number].size <= 256) return merge<true>(number, nullptr);
    if (pairs_[number].size <= 16384) return merge<false>(number, nullptr);
    nb::gil_scoped_release released;
    Watch watch;
    merge<false>(number, &watch);
  }

 private:
  // This keeps the number of every cell and pair within 32 bits.
  static constexpr size_t kMaxSymbols = size_t{1} << 30;
  // Pairs 0 and 1 stand for the edge of a word. They are their own heirs, one for each side, so no loop asks for an
  // edge.
  static constexpr uint32_t kEdges = 2;
  static constexpr uint32_t kHeavy = 1u << 31, kBlock = 64, kFetched = 32;
  static constexpr uint32_t kNowhere = 0, kSeveral = 1;  // as in `WordCounter.places_of`

  // The boundary after one of the symbols that the words began with. Inside a token its pair is 0.
  struct Cell {
    uint32_t pair;
    uint32_t weight;  // the word's count, or kHeavy plus where `heavy_` has it
  };
  struct Change {
    uint32_t at, left, right;
  };

  // The pairs that one thread has met, under numbers of its own.
  struct alignas(64) Tally {
    struct Entry {
      uint64_t count;
      uint32_t left, right, size, pair;
    };
    explicit Tally(uint32_t symbols) : numbers(symbols) { numbers.number(kEnd, kEnd), entries.push({0, 0, 0, 0, 0}); }

    PairNumbers numbers;
    Buffer<Entry> entries;
    std::vector<lg_span> cells;
    Spelled spelled;
    __uint128_t total = 0;
  };

  // Calls action(at, count), where the count is a constant: 4, and 1 for what is left.
  template <class Action>
  LG_INLINE static void by_fours(size_t at, size_t end, Action action) {
    for (; at + 4 <= end; at += 4) action(at, std::integral_constant<size_t, 4>());
    for (; at < end; ++at) action(at, std::integral_constant<size_t, 1>());
  }

  template <class Spell>
  void build(size_t words, size_t most_symbols, nb::handle counts_object, nb::handle origins_object, size_t threads,
             Spell spell) {
    Borrowed counts(counts_object), origins(origins_object.is_none() ? counts_object : origins_object);
    if (counts.count<uint64_t>() != words || origins.count<uint64_t>() != words)
      throw nb::value_error("there must be one count for each word");
    nb::gil_scoped_release released;
    Watch watch;
    const uint64_t* weights = counts.data<uint64_t>();
    std::copy_if(weights, weights + words, std::back_inserter(heavy_), [](uint64_t count) { return count >= kHeavy; });
    std::sort(heavy_.begin(), heavy_.end());
    cells_ = Table<Cell>(std::min(most_symbols, kMaxSymbols) + 1);
    if (!origins_object.is_none()) origins_ = Table<uint32_t>(cells_.size());

    size_t tasks = (words + kTaskWords - 1) / kTaskWords;
    std::vector<Tally> tallies;
    while (tallies.size() < std::clamp<size_t>(tasks / 4, 1, threads)) tallies.emplace_back(first_symbol_);
    std::atomic<size_t> used{1};  // the first cell is the edge before the first word
    parallel_for(tasks, tallies.size(), watch, [&](size_t task, size_t thread) {
      Tally& tally = tallies[thread];
      spell(task, tally.spelled, watch, thread);
      size_t size = tally.spelled.symbols.size(), start = used.fetch_add(size), first = task * kTaskWords;
      if (start + size > cells_.size()) throw std::length_error("too many symbols");
      tally.cells.push_back({uint32_t(start), uint32_t(start + size)});
      count_pairs(tally, start, weights + first, origins.data<uint64_t>() + first, std::min(kTaskWords, words - first));
    });
    cell_count_ = used;
    list_pairs(tallies, watch);
  }

  // Fills the cells of the words that the tally has just spelled, from `start` on, with its own numbers of pairs.
  void count_pairs(Tally& tally, size_t start, const uint64_t* counts, const uint64_t* origins, size_t words) {
    const uint32_t* symbols = tally.spelled.symbols.data();
    uint32_t limit = 0;
    for (uint32_t symbol : tally.spelled.symbols) limit = std::max(limit, symbol + 1);
    if (limit > first_symbol_) throw std::invalid_argument("each word must have known symbols");
    Cell* cells = cells_.data() + start;
    size_t size = tally.spelled.symbols.size(), known = tally.entries.size();
    for (size_t word = 0, at = 0; word < words; ++word) {
      uint64_t count = counts[word];
      size_t end = tally.spelled.ends[word];
      tally.total += __uint128_t{count} * (end - at + 1);
      if (at == end) continue;
      uint32_t weight = uint32_t(count);
      if (count >= kHeavy)
        weight = kHeavy + uint32_t(std::lower_bound(heavy_.begin(), heavy_.end(), count) - heavy_.begin());
      if (origins_.size()) std::fill(&origins_[start + at], &origins_[start + end - 1], uint32_t(origins[word]));
      for (; at + 1 < end; ++at) {
        if (at + 16 < size) tally.numbers.prefetch(symbols[at + 15], symbols[at + 16]);
        uint32_t pair = tally.numbers.number(symbols[at], symbols[at + 1]);
        if (LG_UNLIKELY(pair == known)) tally.entries.push({0, symbols[at], symbols[at + 1], 0, 0}), ++known;
        cells[at] = {pair, weight};
      }
      ++at;
    }
    Tally::Entry* entries = tally.entries.data();
    by_fours(0, size, [&](size_t at, auto count) {
      Cell some[count];
      std::copy_n(cells + at, count, some);
      for (Cell cell : some) entries[cell.pair].count += weight_of(cell), ++entries[cell.pair].size;
    });
  }

  // Gives the pairs of all threads their common numbers and their lists.
  void list_pairs(std::vector<Tally>& tallies, Watch& watch) {
    __uint128_t total = 0;
    size_t most_pairs = kEdges;
    for (const Tally& tally : tallies) total += tally.total, most_pairs += tally.entries.size();
    if (total > UINT64_MAX) throw std::overflow_error("the counts are too large");
    make_room(most_pairs + std::min<size_t>(cell_count_, 1 << 24));  // mostly enough; untouched pages cost nothing
    for (; pair_count_ < kEdges; ++pair_count_) pairs_[pair_count_] = {0, kEnd, kEnd, 0, 0, {0, 1}};
    initial_.number(kEnd, kEnd);
    for (Tally& tally : tallies) {
      for (Tally::Entry& entry : tally.entries) {
        entry.pair = &entry == tally.entries.data() ? 0 : initial_.number(entry.left, entry.right) + 1;
        if (entry.pair == pair_count_) pairs_[pair_count_++] = {0, entry.left, entry.right, 0, 0, {kEdges, kEdges}};
        // From here on the entry's size is where its part of the list goes on, counted from the list's start.
        Pair& pair = pairs_[entry.pair];
        pair.count += entry.count, pair.size += std::exchange(entry.size, pair.size);
      }
    }
    uint32_t longest = 0;
    for (uint32_t pair = 0; pair < pair_count_; ++pair) {
      pairs_[pair].start = std::exchange(listed_, listed_ + pairs_[pair].size);
      if (pair >= kEdges) longest = std::max(longest, pairs_[pair].size), queue_.push(pairs_.data(), pair);
    }
    places_ = Table<uint32_t>(2 * cell_count_);  // a merge ends one boundary, and needs new room for one place
    changes_ = Table<Change>(longest);
    parallel_for(tallies.size(), tallies.size(), watch, [&](size_t task, size_t thread) {
      Tally::Entry* entries = tallies[task].entries.data();
      for (Tally::Entry& entry : tallies[task].entries) entry.size += pairs_[entry.pair].start;
      Cell* cells = cells_.data();
      uint32_t* places = places_.data();
      for (lg_span span : tallies[task].cells) {
        by_fours(span.start, span.end, [&](size_t at, auto count) {
          uint32_t some[count];
          for (size_t i = 0; i < count; ++i) some[i] = cells[at + i].pair;
          for (size_t i = 0; i < count; ++i)
            cells[at + i].pair = entries[some[i]].pair, some[i] = entries[some[i]].size++;
          for (size_t i = 0; i < count; ++i) places[some[i]] = uint32_t(at + i);
        });
        watch.check(thread);
      }
    });
  }

  // In a merge with few places, most neighbours make a new pair, and a branch on that would often be missed.
  template <bool kFew>
  void merge(uint32_t number, Watch* watch) {
    const Pair merged = pairs_[number];
    const uint32_t symbol = first_symbol_ + uint32_t(widths_.size()), first_new = pair_count_;
    const uint32_t before = width(merged.left), after = width(merged.right);
    widths_.push_back(before + after);
    make_room(size_t{pair_count_} + 2 * std::min(merged.size, symbol + 1) + 1);
    Pair* pairs = pairs_.data();
    Cell* cells = cells_.data();
    uint32_t *places = places_.data(), pair_count = pair_count_;
    Change *changes = changes_.data(), *change = changes;

    // The pair that replaces `old`, whose heir so far is given.
    auto heir_of = [&](Pair& old, int side, uint32_t heir) __attribute__((always_inline)) {
      uint32_t is_new = heir - kEdges < first_new - kEdges;
      if (kFew || LG_UNLIKELY(is_new)) {
        pairs[pair_count] = {0, side ? symbol : old.left, side ? old.right : symbol, 0, 0, {kEdges, kEdges}};
        old.heirs[side] = heir += (pair_count - heir) & -is_new;
        pair_count += is_new;
      }
      return heir;
    };
    const uint32_t* list = places + merged.start;
    auto fetch_cells = [&](uint32_t at) __attribute__((always_inline)) {
      __builtin_prefetch(cells + at - before), __builtin_prefetch(cells + at + after);
    };
    if (merged.size > kFetched)
      for (uint32_t i = 0; i < std::min(kBlock, merged.size); ++i) fetch_cells(list[i]);
    for (uint32_t done = 0; done < merged.size; done += kBlock) {
      if (LG_UNLIKELY(done % 65536 == 65536 - kBlock)) watch->poll();
      // Separate loops over a block, so that the cache misses of each overlap: the cells, their pairs, and the work.
      const uint32_t* block = list + done;
      uint32_t size = std::min(kBlock, merged.size - done), ahead = done + size, live[kBlock + 1], count = 0;
      uint64_t mask = 0;
      for (uint32_t i = 0; i < size; ++i) mask |= uint64_t{cells[block[i]].pair == number} << i;
      for (; mask; mask &= mask - 1) live[count++] = block[__builtin_ctzll(mask)];
      if (merged.size > kFetched)
        for (uint32_t i = 0; i < count; ++i) fetch_neighbours(live[i], before, after);
      live[count] = 0;
      for (uint32_t i = 0, next = live[0]; i < count; ++i) {
        if (ahead < merged.size) fetch_cells(list[ahead++]);
        uint32_t at = std::exchange(next, live[i + 1]);
        Cell *cell = cells + at, *left_cell = cell - before, *right_cell = cell + after;
        if (LG_UNLIKELY(cell->pair != number)) continue;  // in a run of one symbol, the merge before took it
        uint64_t weight = weight_of(*cell);
        Pair &old_left = pairs[left_cell->pair], &old_right = pairs[right_cell->pair];
        uint32_t left = old_left.heirs[0], right = old_right.heirs[1];
        left = heir_of(old_left, 0, left), right = heir_of(old_right, 1, right);
        old_left.count -= weight, old_right.count -= weight;
        pairs[left].count += weight, pairs[right].count += weight, ++pairs[left].size, ++pairs[right].size;
        cell->pair = 0, left_cell->pair = left, right_cell->pair = right;
        *change++ = {at, left, right};
      }
      for (; ahead < std::min(merged.size, done + 2 * kBlock); ++ahead) fetch_cells(list[ahead]);
    }

    // The pairs on the left take over the merged pair's room. Lists are filled from their ends; an edge's is dropped.
    uint32_t left_end = merged.start, right_end = listed_, changed = uint32_t(change - changes);
    pairs[0].start = left_end + changed, pairs[1].start = right_end + changed;
    for (uint32_t pair = first_new; pair < pair_count; ++pair) {
      uint32_t size = pairs[pair].size, on_left = -uint32_t(pairs[pair].right == symbol);
      left_end += size & on_left, right_end += size & ~on_left;
      pairs[pair].start = (left_end & on_left) | (right_end & ~on_left);
      queue_.push(pairs, pair);
    }
    listed_ = right_end, pair_count_ = pair_count;
    for (; change - changes >= 2; change -= 2) {
      Change a = change[-1], b = change[-2];
      uint32_t to[] = {--pairs[a.left].start, --pairs[a.right].start, --pairs[b.left].start, --pairs[b.right].start};
      places[to[0]] = a.at - before, places[to[1]] = a.at + after;
      places[to[2]] = b.at - before, places[to[3]] = b.at + after;
    }
    if (Change first = *changes; change != changes)
      places[--pairs[first.left].start] = first.at - before, places[--pairs[first.right].start] = first.at + after;
  }

  // Most merges have so few places that their time would go into waiting for memory, one step after another.
  template <class Entries>
  void fetch(const Entries& entries) {
    size_t count = 0;
    for (const auto& entry : entries) __builtin_prefetch(&places_[pairs_[entry.pair].start]);
    for (size_t i = 0; i < entries.size() && count + kFetched <= fetched_.size(); ++i) {
      const Pair& pair = pairs_[entries[i].pair];
      uint32_t before = width(pair.left), after = width(pair.right);
      for (uint32_t k = 0; k < std::min(pair.size, kFetched); ++k) {
        uint32_t at = places_[pair.start + k];
        fetched_[count++] = {at - before, at + after};
        __builtin_prefetch(&cells_[at - before]), __builtin_prefetch(&cells_[at + after]),
            __builtin_prefetch(&cells_[at]);
      }
    }
    for (size_t i = 0; i < count; ++i)
      __builtin_prefetch(&pairs_[cells_[fetched_[i].start].pair]),
          __builtin_prefetch(&pairs_[cells_[fetched_[i].end].pair]);
  }
  LG_INLINE void fetch_neighbours(uint32_t at, uint32_t before, uint32_t after) const {
    __builtin_prefetch(&pairs_[cells_[at - before].pair]), __builtin_prefetch(&pairs_[cells_[at + after].pair]);
  }

  bool has_one_origin(uint32_t number) const {
    uint32_t seen = kNowhere;
    for (uint32_t i = 0; i < pairs_[number].size; ++i) {
      uint32_t at = places_[pairs_[number].start + i], origin = cells_[at].pair == number ? origins_[at] : kNowhere;
      if (origin == kSeveral || (origin != kNowhere && seen != kNowhere && origin != seen)) return false;
      seen = std::max(seen, origin);
    }
    return seen != kNowhere;
  }

  LG_INLINE uint64_t weight_of(Cell cell) const {
    return LG_LIKELY(cell.weight < kHeavy) ? cell.weight : heavy_[cell.weight - kHeavy];
  }
  LG_INLINE uint32_t width(uint32_t symbol) const {
    return symbol < first_symbol_ ? 1 : widths_[symbol - first_symbol_];
  }

  LG_INLINE void make_room(size_t pairs) {
    if (LG_LIKELY(pairs <= pairs_.size())) return;
    Table<Pair> larger(std::max(pairs, pairs_.size() * 4));
    std::copy_n(pairs_.data(), pair_count_, larger.data());
    pairs_ = std::move(larger);
  }

  uint32_t first_symbol_, pair_count_ = 0, listed_ = 0, popped_ = PairQueue::kNone;
  size_t cell_count_ = 0;
  Table<Cell> cells_;
  Table<uint32_t> places_,
      origins_;  // the lists of the pairs' cells; for each cell, where in the corpus its word stands
  Table<Pair> pairs_;
  Table<Change> changes_;
  PairNumbers initial_;
  std::vector<uint32_t> widths_;  // in cells, of each symbol that a merge made
  std::vector<uint64_t> heavy_;
  PairQueue queue_;
  std::array<lg_span, 1024> fetched_;
};

}  // namespace lexigraft::bpe
