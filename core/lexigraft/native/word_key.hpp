// How the word cache and the word counter identify a word.
#pragma once

#include <array>

#include "cutter.hpp"

namespace lexigraft {

// A word of up to 15 bytes is its own key, with its size in the last byte. A longer one has its hash, and a mark.
struct WordKey {
  uint64_t low, high;

  static constexpr uint64_t kLong = uint64_t{1} << 63;
  static constexpr size_t kShort = 15;

  LG_INLINE static WordKey of(Text word) {
    return LG_LIKELY(word.size <= kShort) ? of_short(word) : WordKey{long_hash(word), kLong};
  }
  // Has no branch. For a long word it gives a key that no short one has.
  LG_INLINE static WordKey of_short(Text word) {
    static constexpr auto masks = [] {
      std::array<std::array<uint64_t, 2>, kShort + 2> table{};
      for (size_t size = 0; size <= kShort; ++size)
        for (size_t at = 0; at < size; ++at) table[size][at / 8] |= uint64_t{0xFF} << at % 8 * 8;
      return table;
    }();
    size_t size = std::min(word.size, kShort + 1);
    return {load<uint64_t>(word.data) & masks[size][0], (load<uint64_t>(word.data + 8) & masks[size][1]) | size << 56};
  }
  LG_INLINE uint32_t hash() const { return uint32_t(mix(low, high)); }
  LG_INLINE bool operator==(const WordKey& other) const { return !((low ^ other.low) | (high ^ other.high)); }

 private:
  // The first and the last 16 bytes are all of most long words, so the loop seldom runs.
  LG_INLINE static uint64_t long_hash(Text word) {
    auto sixteen = [&](size_t at, uint64_t seed) {
      return mix(load<uint64_t>(word.data + at) ^ seed, load<uint64_t>(word.data + at + 8));
    };
    uint64_t hash = sixteen(0, word.size);
    for (size_t at = 16; at + 16 < word.size; at += 16) hash = sixteen(at, hash);
    return sixteen(word.size - 16, hash);
  }
};

// Words are looked up a block at a time, so that their waits for memory overlap.
constexpr size_t kWordBlock = 512;

template <class Action>
LG_INLINE void in_blocks(Pieces pieces, Action action) {
  for (size_t at = 0; at < pieces.count; at += kWordBlock)
    action(Pieces{pieces.bounds + at * pieces.stride, std::min(kWordBlock, pieces.count - at), pieces.stride});
}

}  // namespace lexigraft
