// merge_by_scan for many words at once. One word's look-ups each wait for main memory in turn; here every word makes
// one merge in each round, so the waits of all words overlap.
#pragma once

#include <memory>

#include "lexigraft/simd.hpp"
#include "merging.hpp"

namespace lexigraft::bpe {

// Stands before, between and after the words in a row of ids.
constexpr uint32_t kGap = (1u << 24) - 1;

// For a regular model in which no token has the id kGap.
class Lanes {
 public:
  // Merges from the rank `limit` on are not made.
  Lanes(const Ranks& ranks, const Triple* merges, uint32_t limit = Merge::kNoRank)
      : ranks_(ranks), merges_(merges), limit_(limit) {}

  // Appends the tokens of each word of a row to `out`, and sets `ends` to where they end there. The row is overwritten.
  // Under a limit, a very long word is passed on as it is.
  void merge(uint32_t* row, size_t size, Output<uint32_t> out, uint32_t* ends) {
    size_t places = std::min(size, kBatch) + 2 * kNarrow;
    std::unique_ptr<uint32_t[]> memory(new uint32_t[10 * places + size]);
    uint32_t* next = memory.get();
    for (uint32_t** array : {&turns_, &made_, &before_, &after_, &asked_, &lefts_, &rights_, &gone_, &narrow_, &wide_})
      *array = std::exchange(next, next + places);
    std::fill_n(turns_, places, kNever);
#if LG_SIMD
    if (use_simd()) return merge_row_simd(row, size, next, out, ends);
#endif
    merge_row(row, size, next, out, ends);
  }

 private:
  static constexpr size_t kBatch = 4096, kNarrow = 16, kWidth = 256;
  // A pair's turn is its rank, and then in the lowest byte its place in the word.
  static constexpr uint32_t kNever = UINT32_MAX;

  // Calls `action` for each number below `count` that passes `test`. The tests of a group have no branch between them,
  // and no store whose address depends on them, so they overlap.
  template <class Test, class Action>
  static LG_INLINE void each_that(size_t count, Test test, Action action) {
    for (size_t first = 0; first < count; first += 64) {
      uint64_t passed = 0;
#pragma GCC unroll 4
      for (size_t i = std::min(first + 64, count); i > first; --i) passed += passed + test(i - 1);
      for (; passed; passed &= passed - 1) action(first + __builtin_ctzll(passed));
    }
  }

#if LG_SIMD
  LG_SIMD_CODE __attribute__((flatten)) void merge_row_simd(uint32_t* row, size_t size, uint32_t* gaps,
                                                            Output<uint32_t> out, uint32_t* ends) {
    merge_row(row, size, gaps, out, ends);
  }
#endif

  LG_INLINE void merge_row(uint32_t* row, size_t size, uint32_t* gaps, Output<uint32_t> out, uint32_t* ends) {
    uint32_t* last = gaps;
    each_that(size, [&](size_t at) { return row[at] == kGap; }, [&](size_t at) { *last++ = uint32_t(at); });
    for (--last; gaps < last;) {
      size_t words = 0;
      while (gaps + words < last && gaps[words + 1] - gaps[words] <= kWidth + 1 && gaps[words + 1] - gaps[0] < kBatch)
        ++words;
      ids_ = row + gaps[0];
      if (words) {
        merge_words(gaps, words);
        ends = write_words(gaps[words] - gaps[0] + 1, out, ends), gaps += words;
      } else {
        merge_long_word(ids_ + 1, gaps[1] - gaps[0] - 1, out);
        *ends++ = uint32_t(out.size()), ++gaps;
      }
    }
  }

  LG_INLINE void merge_words(const uint32_t* gaps, size_t words) {
    uint32_t places = gaps[words] - gaps[0] + 1;
    for (uint32_t at = 0; at < places; ++at) before_[at] = at - 1;
    for (uint32_t at = 0; at < places; ++at) after_[at] = at + 1;
    answer(start(places - 1));

    // A word that is still merging is its start and its size.
    size_t narrow = 0, wide = 0;
    for (size_t word = 0; word < words; ++word) {
      uint32_t size = gaps[word + 1] - gaps[word] - 1;
      narrow_[narrow] = wide_[wide] = (gaps[word] - gaps[0] + 1) << 16 | size;
      narrow += size - 2 <= kNarrow - 2, wide += size > kNarrow;
    }
    while (narrow + wide) {
      size_t count = 0;
      narrow = choose<false>(narrow_, narrow, count), wide = choose<true>(wide_, wide, count);
      for (size_t i = 0; i < count; i += 2) {
        uint32_t before = asked_[i], at = asked_[i + 1], made = rights_[i], gone = gone_[i], after = gone_[i + 1];
        ids_[at] = made, after_[at] = after, before_[after] = at;
        turns_[before] = turns_[at] = turns_[gone] = kNever;
      }
      answer(count);
    }
  }

  // Looks up the pairs of characters, lists the other pairs, and returns how many those are.
  LG_INLINE size_t start(size_t pairs) const {
    constexpr uint32_t kOutside = Ranks::Square::kSize, kAtGap = kOutside + 1;
    const uint32_t *ranks = ranks_.square().inverted_ranks.data(), *made = ranks_.square().made.data();
    uint32_t first = ranks_.square().first, *entries = gone_;
    for (size_t at = 0; at < pairs; ++at) {
      uint32_t row = ids_[at] - first, column = ids_[at + 1] - first;
      uint32_t inside = -uint32_t((row | column) < 256), at_gap = (ids_[at] == kGap) | (ids_[at + 1] == kGap);
      entries[at] = ((row << 8 | column) & inside) | ((at_gap ? kAtGap : kOutside) & ~inside);
    }
    for (size_t at = 0; at < pairs; ++at) turns_[at] = ranks[entries[at]], made_[at] = made[entries[at]];
    for (size_t at = 0; at < pairs; ++at) turns_[at] = ~turns_[at] << 8;
    size_t count = 0;
    each_that(
        pairs, [&](size_t at) { return entries[at] == kOutside; },
        [&](size_t at) { lefts_[count] = ids_[at], rights_[count] = ids_[at + 1], asked_[count++] = uint32_t(at); });
    return count;
  }

  // Keeps the words that have another merge, and lists the two pairs that it will change. One with a gap has no merge.
  template <bool kWide>
  LG_INLINE size_t choose(uint32_t* words, size_t count, size_t& asked) const {
    static constexpr auto kLast = [] {  // by how many places of 16 are in the word: their numbers, and then kNever
      std::array<std::array<uint32_t, kNarrow>, kNarrow + 1> table{};
      for (uint32_t size = 0; size <= kNarrow; ++size)
        for (uint32_t at = 0; at < kNarrow; ++at) table[size][at] = at < size ? at : kNever;
      return table;
    }();
    uint32_t firsts[kBatch / 2], limit = limit_ << 8;
    for (size_t i = 0; i < count; ++i) {
      const uint32_t* turns = turns_ + (words[i] >> 16);
      uint32_t size = words[i] & 0xFFFF, done = 0;
      simd::Words least = simd::Words{} + kNever;
      auto take = [&](size_t in_word) __attribute__((always_inline)) {
        for (size_t part = 0; part < kNarrow; part += simd::kWords) {
          simd::Words some, numbers;
          std::memcpy(&some, turns + done + part, simd::kBytes),
              std::memcpy(&numbers, &kLast[in_word][part], simd::kBytes);
          some |= numbers | done, least = some < least ? some : least;
        }
      };
      for (; kWide && size - done > kNarrow; done += kNarrow) take(kNarrow);
      take(size - done);
      firsts[i] = simd::least(least);
    }
    size_t kept = 0;
    each_that(
        count, [&](size_t i) { return firsts[i] < limit; },
        [&](size_t i) {
          uint32_t word = words[i], at = (word >> 16) + (firsts[i] & 0xFF), made = made_[at];
          uint32_t before = before_[at], gone = after_[at], after = after_[gone], left = ids_[before],
                   right = ids_[after];
          asked_[asked] = before, lefts_[asked] = left, rights_[asked] = made, gone_[asked++] = gone;
          asked_[asked] = at, lefts_[asked] = made, rights_[asked] = right, gone_[asked++] = after;
          words[kept++] = word;
        });
    return kept;
  }

  // Looks up the listed pairs, first all in the filter and then the likely ones.
  LG_INLINE void answer(size_t count) const {
    const uint32_t *lefts = lefts_, *rights = rights_;
    constexpr size_t kAtOnce = 256, kFew = 16;
    const Ranks::View ranks = ranks_.view();
    for (size_t first = 0; first < count; first += kAtOnce) {
      uint32_t hashes[kAtOnce], places[kAtOnce], bits[kAtOnce], likely[kAtOnce];
      size_t size = std::min(kAtOnce, count - first), kept = 0;
      for (size_t i = 0; i < size; ++i) {
        hashes[i] = Ranks::hash(lefts[first + i], rights[first + i]);
        // Pairs with a gap all read one place, which stays in the processor's cache.
        uint32_t between_tokens = -uint32_t((lefts[first + i] != kGap) & (rights[first + i] != kGap));
        places[i] = ranks.filter_place(hashes[i]) & between_tokens;
        bits[i] = ranks.filter_bits(hashes[i]) | ~between_tokens;
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < size; ++i) __builtin_prefetch(ranks.filter + places[i]);
      // With few pairs it is the waits in turn that count, not the work.
      for (size_t i = 0; count <= kFew && i < size; ++i) __builtin_prefetch(ranks.home(hashes[i]));
      each_that(
          size, [&](size_t i) { return !(~ranks.filter[places[i]] & bits[i]); },
          [&](size_t i) { __builtin_prefetch(ranks.home(hashes[i])), likely[kept++] = uint32_t(i); });
      for (size_t k = 0; k < kept; ++k) {
        size_t i = first + likely[k];
        const Merge& merge = Ranks::probe(ranks.home(hashes[likely[k]]), Ranks::key(lefts[i], rights[i]));
        turns_[asked_[i]] = merge.rank() << 8, made_[asked_[i]] = merge.made();
      }
    }
  }

  uint32_t* write_words(uint32_t places, Output<uint32_t> out, uint32_t* ends) const {
    uint32_t *next = out.room(places), *first = out.data();
    for (uint32_t at = 1; at < places; at = after_[at]) {
      uint32_t id = ids_[at];
      *ends = uint32_t(next - first), *next = id;
      ends += id == kGap, next += id != kGap;
    }
    return out.commit(next), ends;
  }

  __attribute__((noinline)) void merge_long_word(const uint32_t* ids, size_t count, Output<uint32_t> out) const {
    if (limit_ != Merge::kNoRank) return out.append(ids, count);
    Table<Symbol> symbols(count + 2);
    for (uint32_t at = 0; at < count; ++at) symbols[at + 1] = {ranks_.code(ids[at]), at};
    count = merge_word(ranks_, merges_, &symbols[1], count);
    uint32_t* next = out.room(count);
    for (size_t at = 0; at < count; ++at) next[at] = symbols[at + 1].id();
    out.commit(next + count);
  }

  const Ranks& ranks_;
  const Triple* merges_;
  uint32_t limit_;
  // By place: a token, the turn and result of the pair that it starts, and the places of its neighbours.
  uint32_t *ids_ = nullptr, *turns_ = nullptr, *made_ = nullptr, *before_ = nullptr, *after_ = nullptr;
  // For each pair that a round changes: where it starts and its tokens. For each merge: the next two places.
  uint32_t *asked_ = nullptr, *lefts_ = nullptr, *rights_ = nullptr, *gone_ = nullptr;
  uint32_t *narrow_ = nullptr, *wide_ = nullptr;
};

}  // namespace lexigraft::bpe
