// merge_by_scan for many words at once. One word's look-ups each wait for main memory in turn; here every word makes
// one merge in each round, so the waits of all words overlap.
#pragma once

#include <memory>

#include "lexigraft/cpu.hpp"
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
    size_t places = std::min(size, kBatch + kWidth + 2) + 2 * kNarrow;
    std::unique_ptr<uint32_t[]> memory(new uint32_t[8 * places]);
    uint32_t* next = memory.get();
    for (uint32_t** array : {&turns_, &made_, &before_, &after_, &asked_, &starts_, &narrow_, &wide_})
      *array = std::exchange(next, next + places);
    std::fill_n(turns_, places, kNever);

    for (size_t done = 0; done + 1 < size;) {  // `done` is at a gap
      ids_ = row + done;
      size_t words = find_words(std::min(size - done, kBatch + kWidth + 2));
      if (words) {
#if LG_X86
        use_avx2() ? merge_words_avx2(words) : merge_words(words);
#else
        merge_words(words);
#endif
        ends = write_words(words, out, ends), done += starts_[words] - 1;
      } else {
        size_t count = std::find(ids_ + 1, row + size, kGap) - (ids_ + 1);
        merge_long_word(ids_ + 1, count, out);
        *ends++ = uint32_t(out.size()), done += count + 1;
      }
    }
  }

 private:
  static constexpr size_t kBatch = 6144, kNarrow = 16, kWidth = 256;
  // A pair's turn is its rank, and then in the lowest byte its place in the word.
  static constexpr uint32_t kNever = UINT32_MAX;
  using Eight = uint32_t __attribute__((vector_size(32)));

  // Lists the words that end among the next places, up to the first that is too long, and returns how many.
  size_t find_words(size_t places) {
    size_t gaps = 0, words = 0;
    for (uint32_t at = 0; at < places; ++at) starts_[gaps] = at + 1, gaps += ids_[at] == kGap;
    while (words + 1 < gaps && starts_[words + 1] - starts_[words] <= kWidth + 1) ++words;
    return words;
  }

#if LG_X86
  LG_AVX2 void merge_words_avx2(size_t words) { merge_words(words); }
#endif

  LG_INLINE void merge_words(size_t words) {
    uint32_t places = starts_[words];
    for (uint32_t at = 0; at < places; ++at) turns_[at] = kNever;
    for (uint32_t at = 0; at < places; ++at) before_[at] = at - 1;
    for (uint32_t at = 0; at < places; ++at) after_[at] = at + 1;
    answer(places - 1, [](size_t at) { return at; }, [](size_t at) { return at + 1; });

    // A word that is still merging is its start and its size.
    size_t narrow = 0, wide = 0;
    for (size_t word = 0; word < words; ++word) {
      uint32_t size = starts_[word + 1] - starts_[word] - 1;
      narrow_[narrow] = wide_[wide] = starts_[word] << 16 | size;
      narrow += size - 2 <= kNarrow - 2, wide += size > kNarrow;
    }
    while (narrow + wide) {
      size_t count = 0;
      narrow = choose<false>(narrow_, narrow, count), wide = choose<true>(wide_, wide, count);
      for (size_t i = count; i--;) join(i);
      answer(2 * count, [this](size_t i) { return asked_[i]; }, [this](size_t at) { return after_[at]; });
    }
  }

  // Lists in `asked_` the place of each word's next merge, and keeps the words that have one.
  template <bool kWide>
  LG_INLINE size_t choose(uint32_t* words, size_t count, size_t& chosen) const {
    static constexpr auto kLast = [] {  // by how many places of 16 are in the word: their numbers, and then kNever
      std::array<std::array<uint32_t, kNarrow>, kNarrow + 1> table{};
      for (uint32_t size = 0; size <= kNarrow; ++size)
        for (uint32_t at = 0; at < kNarrow; ++at) table[size][at] = at < size ? at : kNever;
      return table;
    }();
    uint32_t *firsts = asked_ + chosen, limit = limit_ << 8;
    for (size_t i = 0; i < count; ++i) {
      const uint32_t* turns = turns_ + (words[i] >> 16);
      uint32_t size = words[i] & 0xFFFF, done = 0;
      Eight least = Eight{} + kNever;
      auto take = [&](size_t in_word) __attribute__((always_inline)) {
        for (size_t half = 0; half < kNarrow; half += 8) {
          Eight some, numbers;
          std::memcpy(&some, turns + done + half, 32), std::memcpy(&numbers, &kLast[in_word][half], 32);
          some |= numbers | done, least = some < least ? some : least;
        }
      };
      for (; kWide && size - done > kNarrow; done += kNarrow) take(kNarrow);
      take(size - done);
      using Four = uint32_t __attribute__((vector_size(16)));
      auto lesser = [](Four a, Four b) __attribute__((always_inline)) { return a < b ? a : b; };
      Four four = lesser(Four{least[0], least[1], least[2], least[3]}, Four{least[4], least[5], least[6], least[7]});
      four = lesser(four, Four{four[2], four[3], four[0], four[1]});
      firsts[i] = lesser(four, Four{four[1], four[0], four[3], four[2]})[0];
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      uint32_t word = words[i], turn = firsts[i];
      words[kept] = word, firsts[kept] = (word >> 16) + (turn & 0xFF), kept += turn < limit;
    }
    return chosen += kept, kept;
  }

  // Makes the i-th chosen merge, and asks about the two pairs that it changes. One with a gap will have no merge.
  LG_INLINE void join(size_t i) const {
    uint32_t at = asked_[i], before = before_[at], gone = after_[at], after = after_[gone];
    ids_[at] = made_[at], after_[at] = after, before_[after] = at;
    turns_[before] = turns_[at] = turns_[gone] = kNever;
    asked_[2 * i] = before, asked_[2 * i + 1] = at;
  }

  // Looks up the pairs that start at `place(0)` to `place(count - 1)`: first all in the filter, then the likely ones.
  template <class Place, class After>
  LG_INLINE void answer(size_t count, Place place, After after) const {
    constexpr size_t kAtOnce = 256;
    const Ranks::View ranks = ranks_.view();
    uint32_t *ids = ids_, *turns = turns_, *made = made_;
    for (size_t first = 0; first < count; first += kAtOnce) {
      struct Likely {
        uint64_t key;
        const Merge* slot;
        size_t at;
      } likely[kAtOnce];
      uint64_t keys[kAtOnce], found[kAtOnce / 64];
      size_t size = std::min(kAtOnce, count - first), kept = 0;
      for (size_t group = 0; group < size; group += 64) {
        uint64_t bits = 0;
        for (size_t i = std::min(group + 64, size); i-- > group;) {
          size_t at = place(first + i);
          bits = 2 * bits + ranks.may_have(Ranks::hash(keys[i] = Ranks::key(ids[at], ids[after(at)])));
        }
        found[group / 64] = bits;
      }
      for (size_t group = 0; group < size; group += 64) {
        for (uint64_t bits = found[group / 64]; bits; bits &= bits - 1) {
          size_t i = group + __builtin_ctzll(bits);
          const Merge* slot = ranks.home(Ranks::hash(keys[i]));
          __builtin_prefetch(slot), __builtin_prefetch(slot + 1), likely[kept++] = {keys[i], slot, place(first + i)};
        }
      }
      for (size_t i = 0; i < kept; ++i) {
        const Merge& merge = Ranks::probe(likely[i].slot, likely[i].key);
        turns[likely[i].at] = merge.rank() << 8, made[likely[i].at] = merge.made();
      }
    }
  }

  uint32_t* write_words(size_t words, Output<uint32_t> out, uint32_t* ends) const {
    uint32_t *next = out.room(starts_[words]), *first = out.data();
    for (uint32_t at = 1, end = starts_[words]; at < end; at = after_[at]) {
      uint32_t id = ids_[at];
      *ends = uint32_t(next - first), *next = id;
      ends += id == kGap, next += id != kGap;
    }
    return out.commit(next), ends;
  }

  void merge_long_word(const uint32_t* ids, size_t count, Output<uint32_t> out) const {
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
  uint32_t *asked_ = nullptr, *starts_ = nullptr, *narrow_ = nullptr, *wide_ = nullptr;
};

}  // namespace lexigraft::bpe
