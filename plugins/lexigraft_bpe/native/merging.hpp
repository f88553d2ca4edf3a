// merging.py three times over: passes that make every certain merge, a scan for short words, a queue for the rest.
// Each rewrites the symbols in place and returns how many are left.
#pragma once

#include <functional>
#include <queue>

#include "ranks.hpp"

namespace lexigraft::bpe {

constexpr uint32_t kGone = UINT32_MAX;  // as the origin of a symbol: it has joined the one before it

inline size_t close_gaps(Symbol* symbols, size_t count) {
  size_t kept = 0;
  for (size_t at = 0; at < count; ++at) {
    Symbol symbol = symbols[at];
    symbols[kept] = symbol;
    kept += symbol.origin != kGone;
  }
  return kept;
}

// One pass of the merges that are certain. No look-up depends on another, so their cache misses overlap. There
// is room for a symbol on either side of the word.
inline size_t merge_certain(const Ranks& ranks, Symbol* symbols, size_t count) {
  constexpr size_t kBlock = 64;
  symbols[-1].code = symbols[count].code = Symbol::kBoundary;
  for (size_t start = 0; start + 1 < count; start += kBlock) {
    Symbol* block = symbols + start;
    Merge merges[kBlock];
    uint64_t found = 0;
    size_t end = std::min(kBlock, count - 1 - start);
    for (size_t at = 0; at < end; ++at) ranks.prefetch(block[at].id(), block[at + 1].id());
    for (size_t at = 0; at < end; ++at) {
      merges[at] = ranks.find(block[at].id(), block[at + 1].id());
      __builtin_prefetch(&ranks.rivals(merges[at]));
      found |= uint64_t{merges[at].rank != Merge::kNoRank} << at;
    }
    for (; found; found &= found - 1) {
      Symbol* pair = block + __builtin_ctzll(found);
      Merge merge = merges[pair - block];
      uint32_t certain = -uint32_t(ranks.rivals(merge).spare(pair[-1], pair[2]) & (pair[0].origin != kGone));
      pair[0].code ^= (pair[0].code ^ Symbol::joined(pair[0], pair[1], merge.made)) & certain;
      pair[1].origin |= certain;
    }
  }
  return close_gaps(symbols, count);
}

constexpr size_t kScanLimit = 64;

// A pair's turn is its rank, and then its place. The constant is added so that as a float it is not subnormal.
LG_INLINE constexpr uint32_t turn_of(Merge merge, size_t at) { return (merge.rank << 6 | uint32_t(at)) + (1u << 23); }
constexpr uint32_t kNever = turn_of(Merge{}, 0);

// The least of some numbers, with no branch. Positive floats order as their bits do, and every processor has a vector
// minimum for those.
template <size_t kSize>
LG_INLINE uint32_t least(const uint32_t* bits) {
  using Floats = float __attribute__((vector_size(16)));
  auto lesser = [](auto a, auto b) { return a < b ? a : b; };
  Floats even = load<Floats>(bits), odd = load<Floats>(bits + 4);
  for (size_t at = 8; at < kSize; at += 8)
    even = lesser(even, load<Floats>(bits + at)), odd = lesser(odd, load<Floats>(bits + at + 4));
  even = lesser(even, odd);
  even = lesser(even, Floats{even[2], even[3], even[0], even[1]});
  even = lesser(even, Floats{even[1], even[0], even[3], even[2]});
  return load<uint32_t>(&even);
}

// For 2 to kSize symbols: O(n²), but with no queue to keep.
template <size_t kSize>
size_t merge_by_scan(const Ranks& ranks, Symbol* symbols, size_t count) {
  alignas(16) uint32_t turns[kSize];  // for the pair that starts at each place
  uint32_t made[kSize];
  auto look_up = [&](size_t left, size_t right) {
    Merge merge = ranks.find(symbols[left].id(), symbols[right].id());
    made[left] = merge.made;
    return turn_of(merge, left);
  };
  auto prefetch = [&](size_t left, size_t right)
                      __attribute__((always_inline)) { ranks.prefetch(symbols[left].id(), symbols[right].id()); };
  for (size_t at = 0; at + 1 < count; ++at) prefetch(at, at + 1);
  std::fill_n(turns, kSize, kNever);
  uint32_t turn = kNever;
  for (size_t at = 0; at + 1 < count; ++at) turn = std::min(turn, turns[at] = look_up(at, at + 1));

  uint64_t alive = ~uint64_t{0} >> (64 - count);
  while (turn < kNever) {
    size_t at = turn & 63;
    uint64_t earlier = alive & ((uint64_t{1} << at) - 1), later = alive & ~uint64_t{1} << at;
    size_t gone = __builtin_ctzll(later), before = earlier ? 63 - __builtin_clzll(earlier) : at;
    alive ^= uint64_t{1} << gone, later &= later - 1;
    symbols[at].code = made[at] << 8;
    // The scan of the pairs that stay runs while the two new ones are fetched.
    prefetch(before, at), prefetch(at, later ? __builtin_ctzll(later) : at);
    turns[before] = turns[at] = turns[gone] = kNever;
    turn = least<kSize>(turns);
    // That pair is often the next to merge, so what it would ask for is fetched now too.
    if (size_t next = turn & 63; turn < kNever) {
      uint64_t left = alive & ((uint64_t{1} << next) - 1), right = alive & ~uint64_t{1} << next;
      right &= right - 1;
      ranks.prefetch(symbols[63 - __builtin_clzll(left | 1)].id(), made[next]);
      ranks.prefetch(made[next], symbols[__builtin_ctzll(right | uint64_t{1} << (count - 1))].id());
    }
    if (earlier) turn = std::min(turn, turns[before] = look_up(before, at));
    if (later) turn = std::min(turn, turns[at] = look_up(at, __builtin_ctzll(later)));
  }
  size_t kept = 0;
  for (; alive; alive &= alive - 1) symbols[kept++] = symbols[__builtin_ctzll(alive)];
  return kept;
}

// Gives turns, each a rank << 32 | a place, in ascending order. A heap of millions misses the cache at every level, so
// for a huge word the turns of each later rank wait in a list of their own, which is sorted when its time comes.
class TurnQueue {
 public:
  TurnQueue(size_t ranks, size_t symbols) : lists_(symbols > 256 + ranks / 8 ? ranks : 0) {}

  void push(uint64_t turn) {
    size_t rank = turn >> 32;
    rank >= opened_ && !lists_.empty() ? lists_[rank].push_back(uint32_t(turn)) : heap_.push(turn);
  }

  bool pop(uint64_t& turn) {
    if (next_ == open_.size() && heap_.empty()) {
      while (opened_ < lists_.size() && lists_[opened_].empty()) ++opened_;
      if (opened_ == lists_.size()) return false;
      open_ = std::move(lists_[opened_++]), next_ = 0;
      if (!std::is_sorted(open_.begin(), open_.end())) std::stable_sort(open_.begin(), open_.end());
    }
    turn = next_ < open_.size() ? uint64_t{opened_ - 1} << 32 | open_[next_] : UINT64_MAX;
    if (heap_.empty() || turn < heap_.top()) return ++next_, true;
    return turn = heap_.top(), heap_.pop(), true;
  }

  // A place that will come up soon, or 0.
  uint32_t soon() const { return next_ + 8 < open_.size() ? open_[next_ + 8] : 0; }

 private:
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> heap_;
  std::vector<std::vector<uint32_t>> lists_;
  std::vector<uint32_t> open_;
  size_t opened_ = 0, next_ = 0;
};

// The twin of apply_merges. `skip()` is dropout; `applied(rank)` is told of each merge.
template <class Skip, class Applied>
size_t merge_by_queue(const Ranks& ranks, const Triple* merges, Symbol* symbols, size_t count, Skip skip,
                      Applied applied) {
  struct Link {
    uint32_t before, after, id, rank;  // `rank` is that of the pair that starts here
  };
  Table<Link> links(count);
  TurnQueue queue(ranks.size(), count);
  auto offer = [&](uint32_t at) {
    Link& link = links[at];
    link.rank = link.after < count ? ranks.find(link.id, links[link.after].id).rank : Merge::kNoRank;
    if (link.rank != Merge::kNoRank) queue.push(uint64_t{link.rank} << 32 | at);
  };
  for (uint32_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1, symbols[at].id(), 0};
  for (uint32_t at = 0; at < count; ++at) offer(at);

  std::vector<uint64_t> waiting;
  for (uint64_t turn; queue.pop(turn);) {
    __builtin_prefetch(&links[queue.soon()]);
    if (skip()) {
      waiting.push_back(turn);
      continue;
    }
    for (; !waiting.empty(); waiting.pop_back()) queue.push(waiting.back());
    uint32_t at = uint32_t(turn), rank = uint32_t(turn >> 32);
    Link& link = links[at];
    // Only in an irregular model can another pair in the same place make the same token.
    if (link.rank != rank &&
        (ranks.regular() || link.rank == Merge::kNoRank || merges[link.rank].made != merges[rank].made))
      continue;
    Link& gone = links[link.after];
    link.id = ranks.has_ties() ? ranks.find(link.id, gone.id).made : merges[rank].made;
    link.after = gone.after, gone.rank = Merge::kNoRank;
    if (link.after < count) links[link.after].before = at;
    if (at) offer(link.before);
    offer(at);
    applied(rank);
  }
  size_t kept = 0;
  for (size_t at = 0; at < count; at = links[at].after) symbols[kept++] = {links[at].id << 8, symbols[at].origin};
  return kept;
}

inline size_t merge_piece(const Ranks& ranks, const Triple* merges, Symbol* symbols, size_t count) {
  if (count < 2) return count;
  if (count <= 8) return merge_by_scan<8>(ranks, symbols, count);
  if (count <= 16) return merge_by_scan<16>(ranks, symbols, count);
  if (count <= 32) return merge_by_scan<32>(ranks, symbols, count);
  if (count <= kScanLimit) return merge_by_scan<kScanLimit>(ranks, symbols, count);
  return merge_by_queue(ranks, merges, symbols, count, [] { return false; }, [](uint32_t) {});
}

// For a regular model. There is room for a symbol on either side of the word.
inline size_t merge_word(const Ranks& ranks, const Triple* merges, Symbol* symbols, size_t count) {
  constexpr size_t kShort = 8;
  // Passes pay while each takes away a quarter of the symbols, which also keeps their total linear.
  for (size_t before = 2 * count; count > kShort && count * 4 <= before * 3;)
    before = count, count = merge_certain(ranks, symbols, count);
  auto finish = [&](Symbol* piece, size_t size) {
    for (size_t at = merge_piece(ranks, merges, piece, size); at < size; ++at) piece[at].origin = kGone;
  };
  // A long word falls apart where no merge can cross.
  size_t start = 0;
  for (size_t end = 1; count > 2 * kShort && end < count; ++end)
    if (!ranks.may_meet(symbols[end - 1].id(), symbols[end].id())) finish(symbols + start, end - start), start = end;
  finish(symbols + start, count - start);
  return close_gaps(symbols, count);
}

}  // namespace lexigraft::bpe
