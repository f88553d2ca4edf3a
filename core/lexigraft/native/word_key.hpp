// How the word counter identifies a word.
#pragma once

#include <array>

#include "cutter.hpp"
#include "lexigraft/cpu.hpp"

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
    const Shape& shape = shape_of(std::min(word.size, kShort + 1));
    return {load<uint64_t>(word.data) & shape.mask[0], (load<uint64_t>(word.data + 8) & shape.mask[1]) | shape.size[1]};
  }
  // The same with vectors, for a key that goes to memory. `size` is at most kShort + 1.
  LG_INLINE void set_short(const uint8_t* word, size_t size) {
    Halves key = (load<Halves>(word) & shape_of(size).mask) | shape_of(size).size;
    std::memcpy(this, &key, sizeof key);
  }
  // `!=`, for keys that are both in memory.
  LG_INLINE bool differs_from(const WordKey& other) const {
#if LG_X86
    return unsigned(_mm_movemask_epi8(_mm_cmpeq_epi8(load<__m128i>(this), load<__m128i>(&other)))) < 0xFFFF;
#else
    return !(*this == other);
#endif
  }
  LG_INLINE uint32_t hash() const { return uint32_t(mix(low, high)); }
  LG_INLINE bool operator==(const WordKey& other) const { return !((low ^ other.low) | (high ^ other.high)); }

 private:
  using Halves = uint64_t __attribute__((vector_size(16)));
  struct Shape {
    Halves mask, size;
  };

  static constexpr Shape shape(size_t size) {
    auto bytes = [](size_t count) { return count >= 8 ? ~uint64_t{0} : (uint64_t{1} << 8 * count) - 1; };
    return {size > kShort ? Halves{0, 0} : Halves{bytes(size), bytes(size - std::min<size_t>(size, 8))},
            Halves{0, size << 56}};
  }
  template <size_t... kSizes>
  static constexpr std::array<Shape, sizeof...(kSizes)> shapes(std::index_sequence<kSizes...>) {
    return {shape(kSizes)...};
  }
  LG_INLINE static const Shape& shape_of(size_t size) {
    static constexpr auto table = shapes(std::make_index_sequence<kShort + 2>());
    return table[size];
  }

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
