// Loops over vectors of 32-bit numbers that are written once and run on every CPU.
//
//   with_vectors([&](auto vectors) LG_LOOP { using V = decltype(vectors); ... });
//
// The loop is compiled twice, with simd.hpp's instructions and with plain C++. All that it calls must be LG_INLINE, or
// it gets only the plain instructions. Vectors are passed by reference, so none of this needs the mark LG_SIMD_CODE.
#pragma once

#include "lexigraft/simd.hpp"

#define LG_LOOP __attribute__((always_inline))

namespace lexigraft {

// The most numbers in a vector. An array that a loop runs over needs so many more at its end.
constexpr size_t kWidestVector = 8;

// Neither needs an aligned address.
template <class Vector>
LG_INLINE void read(Vector& vector, const void* from) {
  std::memcpy(&vector, from, sizeof vector);
}
template <class Vector>
LG_INLINE void write(void* to, const Vector& vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// simd.hpp explains the functions that have the same name there.
struct PlainVectors {
  static constexpr size_t kSize = 4;
  using Words = uint32_t __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));

  static LG_INLINE uint32_t top_bits(const Ints& tests) {
    Ints bits = tests >> 31 & Ints{1, 2, 4, 8};
    return uint32_t(bits[0] | bits[1] | bits[2] | bits[3]);
  }
  static LG_INLINE uint32_t least(const Words& words) {
    return std::min(std::min(words[0], words[1]), std::min(words[2], words[3]));
  }
  static LG_INLINE void widen(Words& words, const uint8_t* from) { words = Words{from[0], from[1], from[2], from[3]}; }
  static LG_INLINE void read_columns(const void* base, const uint32_t* offsets, Words* columns) {
    Words a, b, c, d;
    auto row = [&](size_t i) { return static_cast<const uint8_t*>(base) + offsets[i]; };
    read(a, row(0)), read(b, row(1)), read(c, row(2)), read(d, row(3));
    for (int k = 0; k < 4; ++k) columns[k] = Words{a[k], b[k], c[k], d[k]};
  }
  static LG_INLINE void column_mask(Words& mask, const Words& sizes, int k) {
    Ints left = Ints(sizes) - 4 * k;
    mask = Words(((left > 0) & 0xFF) | ((left > 1) & 0xFF00) | ((left > 2) & 0xFF0000) | ((left > 3) & ~0xFFFFFF));
  }
  // Writes the words whose bits are set, and returns how many they are. It may write a whole vector.
  static LG_INLINE size_t compress(uint32_t* out, const Words& words, uint32_t bits) {
    size_t count = 0;
    for (size_t at = 0; at < kSize; ++at) out[count] = words[at], count += bits >> at & 1;
    return count;
  }
};

#if LG_SIMD
struct SimdVectors {
  static constexpr size_t kSize = simd::kWords;
  using Words = simd::Words;
  using Ints = simd::Ints;

  LG_SIMD_CODE static uint32_t top_bits(const Ints& tests) { return simd::top_bits(tests); }
  LG_SIMD_CODE static uint32_t least(const Words& words) { return simd::least(words); }
  LG_SIMD_CODE static void widen(Words& words, const uint8_t* from) { words = simd::widen(from); }
  LG_SIMD_CODE static void read_columns(const void* base, const uint32_t* offsets, Words* columns) {
    simd::read_columns(static_cast<const uint8_t*>(base), offsets, columns);
  }
  LG_SIMD_CODE static void column_mask(Words& mask, const Words& sizes, int k) { mask = simd::column_mask(sizes, k); }
  LG_SIMD_CODE static size_t compress(uint32_t* out, const Words& words, uint32_t bits) {
    return simd::store(out, simd::compress(words, bits)), size_t(__builtin_popcount(bits));
  }
};

template <class Loop>
LG_SIMD_CODE __attribute__((flatten, noinline)) auto with_simd_vectors(Loop& loop) {
  return loop(SimdVectors{});
}
#endif

template <class Loop>
__attribute__((noinline)) auto with_plain_vectors(Loop& loop) {
  return loop(PlainVectors{});
}

template <class Loop>
LG_INLINE auto with_vectors(Loop loop) {
#if LG_SIMD
  if (use_simd()) return with_simd_vectors(loop);
#endif
  return with_plain_vectors(loop);
}

inline constexpr uint32_t kFirstPlaces[kWidestVector] = {0, 1, 2, 3, 4, 5, 6, 7};

// The bits of a vector at `at` whose elements lie before `end`.
template <class V>
LG_INLINE uint32_t bits_before(size_t at, size_t end) {
  return (1u << std::min(end - at, V::kSize)) - 1;
}

// Lists the places of the numbers for which `test(numbers, passed)` holds, and returns how many they are.
template <class V, class Test>
LG_INLINE size_t list_places(const uint32_t* numbers, size_t count, uint32_t* list, Test test) {
  typename V::Words places, some;
  typename V::Ints passed;
  size_t found = 0;
  read(places, kFirstPlaces);
  auto take = [&](size_t at, uint32_t bits) LG_LOOP {
    read(some, numbers + at), test(some, passed);
    found += V::compress(list + found, places, V::top_bits(passed) & bits), places += uint32_t{V::kSize};
  };
  size_t at = 0;
  for (; at + V::kSize < count; at += V::kSize) take(at, UINT32_MAX);
  take(at, bits_before<V>(at, count));
  return found;
}

}  // namespace lexigraft
