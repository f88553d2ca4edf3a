// merge_by_scan for many words at once. One word's look-ups each wait for main memory in turn; here every word makes
// one merge in each round, so the waits of all words overlap, and no branch depends on a word.
#pragma once

#include "merging.hpp"

namespace lexigraft::bpe {

// Stands before, between and after the words in a row of ids.
constexpr uint32_t kGap = (1u << 24) - 1;

// For a regular model whose pairs have buckets. It takes about 60 KB of the stack.
class Lanes {
 public:
  // Appends the tokens of each word of a padded row to `out`, and sets `ends` to where they end there. Merges from the
  // rank `limit` on are not made, and under a limit a very long word is passed on as it is.
  static void merge(const Ranks& ranks, const Triple* merges, const uint32_t* row, size_t size, Output<uint32_t> out,
                    uint32_t* ends, uint32_t limit = Merge::kNoRank) {
    if (size <= kTooFew && limit == Merge::kNoRank) return merge_in_turn(ranks, merges, row, size, out, ends);
    with_vectors([&](auto vectors) LG_LOOP {
      Lanes lanes(ranks, merges, limit);
      for (size_t done = 0; done + 1 < size;)
        done += lanes.merge_some<decltype(vectors)>(row + done, size - done, out, ends);
    });
  }

 private:
  static constexpr size_t kPlaces = 3072, kNarrow = 16, kWidth = 256, kLag = 32, kTooFew = 20;
  // The lists are filled up to whole vectors with a place that is its own neighbour.
  static constexpr uint32_t kIdle = kPlaces + kNarrow, kRoom = kIdle + 2 * kWidestVector, kWords = kPlaces / 3 + 24;
  static constexpr uint32_t kNever = PairTable::kNever;

  LG_INLINE Lanes(const Ranks& ranks, const Triple* merges, uint32_t limit)
      : ranks_(ranks), merges_(merges), limit_(limit) {
    before_[kIdle] = after_[kIdle] = kIdle, made_[kIdle] = 0;
  }

  // For a row that is too short to fill a vector, as that of a line of text is.
  static void merge_in_turn(const Ranks& ranks, const Triple* merges, const uint32_t* row, size_t size,
                            Output<uint32_t> out, uint32_t* ends) {
    Symbol symbols[kTooFew];
    for (uint32_t at = 1, count = 0; at < size; ++at) {
      if (row[at] != kGap) {
        symbols[count++] = {row[at] << 8, at};
        continue;
      }
      size_t tokens = merge_piece(ranks, merges, symbols, std::exchange(count, 0));
      out.commit(std::transform(symbols, symbols + tokens, out.room(tokens), [](Symbol each) { return each.id(); }));
      *ends++ = uint32_t(out.size());
    }
  }

  // Takes the first words of a row, and returns the place of the gap after them.
  template <class V>
  LG_INLINE size_t merge_some(const uint32_t* row, size_t size, Output<uint32_t> out, uint32_t*& ends) {
    uint32_t* gaps = turns_;
    size_t words = list_places<V>(row, std::min(size, kPlaces), gaps,
                                  [](auto& ids, auto& is_gap) LG_LOOP { is_gap = ids == kGap; }) -
                   1;
    if (!words) {
      size_t count = std::find(row + 1, row + size, kGap) - row - 1;
      uint32_t* ids = std::copy_n(row + 1, count, out.room(count)) - count;
      out.commit(ids + merge_long_word(ids, count)), *ends++ = uint32_t(out.size());
      return count + 1;
    }
    uint32_t last = gaps[words];
    std::memcpy(ids_, row, 4 * (last + 1)), std::fill_n(ids_ + last + 1, kWidestVector, kGap);
    for (uint16_t at = 0; at <= uint16_t(last); ++at) before_[at] = at - 1, after_[at] = at + 1;
    size_t live = list_words(gaps, words);
    start<V>(last);
    while ((live = choose<V>(live))) apply<V>(live);

    uint32_t *next = out.room(last), *first = out.data();
    for (uint32_t at = 1; at <= last; at = after_[at]) {
      uint32_t id = ids_[at];
      *ends = uint32_t(next - first), *next = id;
      ends += id == kGap, next += id != kGap;
    }
    return out.commit(next), last;
  }

  // A word that is still merging is its start and its size. The wide ones come last, in order of size, so that the
  // loop over a word's turns can be foreseen.
  LG_INLINE size_t list_words(const uint32_t* gaps, size_t words) {
    size_t count = 0, wide = 0;
    for (size_t word = 0; word < words; ++word) {
      uint32_t size = gaps[word + 1] - gaps[word] - 1;
      words_[count] = places_[wide] = (gaps[word] + 1) << 16 | size;
      count += size - 2 <= kNarrow - 2, wide += size > kNarrow;
    }
    if (!wide) return count;
    uint32_t firsts[kWidth / kNarrow + 1] = {0, uint32_t(count)};
    size_t kept = 0;
    for (size_t i = 0; i < wide; ++i) {
      uint32_t start = places_[i] >> 16, size = places_[i] & 0xFFFF;
      if (size <= kWidth)
        ++firsts[(size - 1) / kNarrow + 1], places_[kept++] = places_[i];
      else
        after_[start + merge_long_word(ids_ + start, size) - 1] = uint16_t(start + size);
    }
    for (size_t at = 1; at < std::size(firsts); ++at) firsts[at] += firsts[at - 1];
    for (size_t i = 0; i < kept; ++i) words_[firsts[((places_[i] & 0xFFFF) - 1) / kNarrow]++] = places_[i];
    return count + kept;
  }

  // Looks up every pair of neighbours.
  template <class V>
  LG_INLINE void start(size_t pairs) {
    const PairTable::Search<V> search(ranks_.pairs());
    typename V::Words left, right;
    size_t end = (pairs + V::kSize - 1) / V::kSize * V::kSize, lag = std::min(end, 2 * kLag);
    for (size_t at = 0; at < end + lag; at += V::kSize) {
      if (at < end) {
        uint32_t* offsets = offsets_[0] + at % kRing;
        read(left, ids_ + at), read(right, ids_ + at + 1), search.ask(left, right, offsets), search.prefetch(offsets);
      }
      if (size_t old = at - lag; at >= lag) {
        read(left, ids_ + old), read(right, ids_ + old + 1);
        search.answer(left, right, offsets_[0] + old % kRing, turns_ + old, made_ + old);
      }
    }
  }

  // Keeps the words that have another merge, and lists its place in each. Returns how many they are.
  template <class V>
  LG_INLINE size_t choose(size_t count) {
    using Words = typename V::Words;
    static constexpr auto kLast = [] {  // by how many places of 16 are in the word: their numbers, and then all ones
      std::array<std::array<uint32_t, kNarrow>, kNarrow + 1> table{};
      for (uint32_t size = 0; size <= kNarrow; ++size)
        for (uint32_t at = 0; at < kNarrow; ++at) table[size][at] = at < size ? at : UINT32_MAX;
      return table;
    }();
    for (size_t i = 0; i < count; ++i) {
      const uint32_t* turns = turns_ + (words_[i] >> 16);
      uint32_t size = words_[i] & 0xFFFF;
      Words least = ~Words{}, some, numbers;
      auto take = [&](uint32_t done, size_t in_word) LG_LOOP {
        for (size_t at = 0; at < kNarrow; at += V::kSize) {
          read(some, turns + done + at), read(numbers, &kLast[in_word][at]);
          some |= numbers | done, least = some < least ? some : least;
        }
      };
      if (LG_LIKELY(size <= kNarrow)) {
        take(0, size);
      } else {
        uint32_t done = 0;
        for (; size - done > kNarrow; done += kNarrow) take(done, kNarrow);
        take(done, size - done);
      }
      places_[i] = V::least(least);
    }
    uint32_t limit = std::min(limit_, kNever >> PairTable::kTurnShift) << PairTable::kTurnShift;
    size_t kept = 0;
    for (size_t i = 0; i < count; i += V::kSize) {
      Words words, turns;
      read(words, words_ + i), read(turns, places_ + i);
      uint32_t bits = V::top_bits(turns < limit) & bits_before<V>(i, count);
      V::compress(words_ + kept, words, bits);
      kept += V::compress(places_ + kept, (words >> 16) + (turns & 0xFF), bits);
    }
    std::fill_n(places_ + kept, V::kSize, kIdle);
    return kept;
  }

  // Makes the listed merges, and looks up the two new pairs of each. The three stages run some way behind one another,
  // so that the CPU works while the buckets arrive.
  template <class V>
  LG_INLINE void apply(size_t count) {
    const PairTable::Search<V> search(ranks_.pairs());
    typename V::Words left, made, right;
    size_t end = (count + V::kSize - 1) / V::kSize * V::kSize, lag = std::min(end, kLag) + V::kSize;
    for (size_t first = 0; first < end + lag; first += V::kSize) {
      if (first < end) {
        const size_t ring = first % kRing;
        for (size_t i = 0; i < V::kSize; ++i) {
          size_t at = places_[first + i], before = before_[at], gone = after_[at], after = after_[gone];
          uint32_t id = made_[at];
          ids_[at] = id, after_[at] = uint16_t(after), before_[after] = uint16_t(at), turns_[gone] = kNever;
          asked_[0][ring + i] = ids_[before], asked_[1][ring + i] = id, asked_[2][ring + i] = ids_[after];
        }
      }
      if (size_t old = first - V::kSize; old < end) {
        size_t ring = old % kRing;
        read(left, asked_[0] + ring), read(made, asked_[1] + ring), read(right, asked_[2] + ring);
        search.ask(left, made, offsets_[0] + ring), search.ask(made, right, offsets_[1] + ring);
        search.prefetch(offsets_[0] + ring), search.prefetch(offsets_[1] + ring);
      }
      if (size_t old = first - lag; first >= lag) {
        size_t ring = old % kRing;
        uint32_t turns[2][V::kSize], results[2][V::kSize];
        read(left, asked_[0] + ring), read(made, asked_[1] + ring), read(right, asked_[2] + ring);
        search.answer(left, made, offsets_[0] + ring, turns[0], results[0]);
        search.answer(made, right, offsets_[1] + ring, turns[1], results[1]);
        for (size_t i = 0; i < V::kSize; ++i) {
          size_t at = places_[old + i], before = before_[at];
          turns_[before] = turns[0][i], made_[before] = results[0][i];
          turns_[at] = turns[1][i], made_[at] = results[1][i];
        }
      }
    }
  }

  // In place. Returns how many tokens are left.
  __attribute__((noinline)) size_t merge_long_word(uint32_t* ids, size_t count) const {
    if (limit_ != Merge::kNoRank) return count;
    Table<Symbol> symbols(count + 2);
    for (uint32_t at = 0; at < count; ++at) symbols[at + 1] = {ranks_.code(ids[at]), at};
    count = merge_word(ranks_, merges_, &symbols[1], count);
    for (size_t at = 0; at < count; ++at) ids[at] = symbols[at + 1].id();
    return count;
  }

  static constexpr size_t kRing = 4 * kLag;

  const Ranks& ranks_;
  const Triple* merges_;
  uint32_t limit_;
  // By place: a token, the turn and result of the pair that it starts, and the places of its neighbours.
  uint32_t ids_[kRoom], turns_[kRoom], made_[kRoom];
  uint16_t before_[kRoom], after_[kRoom];
  uint32_t words_[kWords], places_[kWords];
  // For the merges that are under way: the new token between its neighbours, and the buckets of the two pairs.
  uint32_t asked_[3][kRing], offsets_[2][kRing];
};

}  // namespace lexigraft::bpe
