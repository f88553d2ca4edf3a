// Vectors, and the few operations on them that C++ has no operator for: AVX2 on x86-64, and NEON on 64-bit Arm. No
// other file names an instruction.
//
// Write a loop once, for vectors of kBytes bytes. Put it inside `#if LG_SIMD`, mark it LG_SIMD_CODE, and call it only
// where use_simd() is true. Whatever takes or returns a whole vector needs the mark too, and a lambda does not inherit
// it. The types, `least` and `top_bits(Sixteen)` work on every CPU and need none of this.
#pragma once

#include <array>
#include <cstdlib>

#include "lexigraft/text.hpp"

// On Windows, GCC does not align the stack as AVX2 needs.
#if defined(__x86_64__) && (defined(__clang__) || !defined(_WIN32))
#include <immintrin.h>
#define LG_AVX2 1
#define LG_SIMD_CODE __attribute__((target("avx2,bmi,bmi2,popcnt,lzcnt")))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LG_NEON 1
#define LG_SIMD_CODE
#endif

#if defined(LG_AVX2) || defined(LG_NEON)
#define LG_SIMD 1
#else
#define LG_SIMD 0
#endif

namespace lexigraft {
namespace simd {

#ifdef LG_AVX2
constexpr size_t kBytes = 32;
#else
constexpr size_t kBytes = 16;
#endif
constexpr size_t kWords = kBytes / 4, kPerBlock = 64 / kBytes;

using Bytes = uint8_t __attribute__((vector_size(kBytes)));
using Words = uint32_t __attribute__((vector_size(kBytes)));
using Ints = int32_t __attribute__((vector_size(kBytes)));
using Longs = uint64_t __attribute__((vector_size(kBytes)));
using Sixteen = uint8_t __attribute__((vector_size(16)));

inline bool cpu_has_vectors() {
#ifdef LG_AVX2
  // __builtin_cpu_supports needs a library that Clang does not link on Windows.
  uint32_t a, b, c, d;
  auto cpuid = [&](uint32_t leaf) { asm volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(leaf), "c"(0)); };
  constexpr uint32_t kXgetbvAndAvx = 3 << 27, kWideRegistersSaved = 6, kBmiAvx2Bmi2 = 1 << 3 | 1 << 5 | 1 << 8;
  if (cpuid(1); ~c & kXgetbvAndAvx) return false;
  asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if (~a & kWideRegistersSaved) return false;
  return cpuid(7), !(~b & kBmiAvx2Bmi2);
#else
  return LG_SIMD;
#endif
}

LG_INLINE uint32_t least(const Words& words) {
#ifdef LG_NEON
  return vminvq_u32(uint32x4_t(words));
#else
  using Four = uint32_t __attribute__((vector_size(16)));
  auto lesser = [](Four a, Four b) __attribute__((always_inline)) { return a < b ? a : b; };
  constexpr size_t kLast = kWords - 4;
  Four four = lesser(Four{words[0], words[1], words[2], words[3]},
                     Four{words[kLast], words[kLast + 1], words[kLast + 2], words[kLast + 3]});
  four = lesser(four, Four{four[2], four[3], four[0], four[1]});
  return lesser(four, Four{four[1], four[0], four[3], four[2]})[0];
#endif
}

#ifdef LG_NEON
// Byte i is bit i % 8 alone where its top bit is set, and else 0.
LG_INLINE uint8x16_t weighted(Sixteen bytes) {
  return vcltzq_s8(int8x16_t(bytes)) & uint8x16_t(vdupq_n_u64(0x8040201008040201));
}
#endif

// Bit i is the top bit of element i. A comparison sets all the bits of an element, or none.
LG_INLINE uint32_t top_bits(Sixteen bytes) {
#if defined(LG_AVX2)
  return uint32_t(_mm_movemask_epi8(__m128i(bytes)));
#elif defined(LG_NEON)
  uint8x16_t bits = weighted(bytes);
  return vaddvq_u16(uint16x8_t(vzip1q_u8(bits, vextq_u8(bits, bits, 8))));
#else
  uint32_t bits = 0;
  for (size_t at = 0; at < 16; ++at) bits |= uint32_t(bytes[at] >> 7) << at;
  return bits;
#endif
}

#if LG_SIMD
#define LG_PRIMITIVE LG_SIMD_CODE LG_INLINE

// Neither needs an aligned address.
template <class Vector = Bytes>
LG_PRIMITIVE Vector load(const void* from) {
  Vector vector;
  return std::memcpy(&vector, from, sizeof vector), vector;
}
template <class Vector>
LG_PRIMITIVE void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

#ifdef LG_AVX2

LG_PRIMITIVE uint32_t top_bits(Bytes bytes) { return uint32_t(_mm256_movemask_epi8(__m256i(bytes))); }
LG_PRIMITIVE uint32_t top_bits(Ints words) { return uint32_t(_mm256_movemask_ps(__m256(words))); }
// For 64 bytes. NEON does this in fewer steps than it takes for each vector alone.
LG_PRIMITIVE uint64_t top_bits(const Bytes (&block)[kPerBlock]) {
  return top_bits(block[0]) | uint64_t{top_bits(block[1])} << 32;
}
// Whether any byte of a comparison is true.
LG_PRIMITIVE bool any(Bytes tests) { return top_bits(tests); }

// The same 16 bytes in each part of a vector, and one such part.
LG_PRIMITIVE Bytes repeat(const void* sixteen) { return Bytes(_mm256_broadcastsi128_si256(load<__m128i>(sixteen))); }
LG_PRIMITIVE Sixteen part(Bytes bytes, size_t which) {
  return Sixteen(which ? _mm256_extracti128_si256(__m256i(bytes), 1) : _mm256_castsi256_si128(__m256i(bytes)));
}

// Byte i is byte indices[i] % 16 of the same part of the table, or 0 where the index has its top bit set.
LG_PRIMITIVE Bytes shuffle(Bytes table, Bytes indices) {
  return Bytes(_mm256_shuffle_epi8(__m256i(table), __m256i(indices)));
}
LG_PRIMITIVE Sixteen shuffle(Sixteen table, Sixteen indices) {
  return Sixteen(_mm_shuffle_epi8(__m128i(table), __m128i(indices)));
}
// The same, but every index from 16 on gives 0.
LG_PRIMITIVE Bytes look_up(Bytes table, Bytes indices) {
  return shuffle(table, Bytes(_mm256_adds_epu8(__m256i(indices), _mm256_set1_epi8(0x70))));
}

// Reads kWords numbers.
LG_PRIMITIVE Words widen(const uint8_t* from) {
  return Words(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}
LG_PRIMITIVE Words widen(const uint16_t* from) { return Words(_mm256_cvtepu16_epi32(load<__m128i>(from))); }

// Reads 16 bytes at each of kWords offsets. Column k has the k-th four bytes of each.
LG_PRIMITIVE void read_columns(const uint8_t* base, const uint32_t* offsets, Words* columns) {
  auto at = [&](size_t i) { return reinterpret_cast<const __m128i*>(base + offsets[i]); };
  __m256i a = _mm256_loadu2_m128i(at(4), at(0)), b = _mm256_loadu2_m128i(at(5), at(1));
  __m256i c = _mm256_loadu2_m128i(at(6), at(2)), d = _mm256_loadu2_m128i(at(7), at(3));
  __m256i ab = _mm256_unpacklo_epi32(a, b), cd = _mm256_unpacklo_epi32(c, d);
  columns[0] = Words(_mm256_unpacklo_epi64(ab, cd)), columns[1] = Words(_mm256_unpackhi_epi64(ab, cd));
  ab = _mm256_unpackhi_epi32(a, b), cd = _mm256_unpackhi_epi32(c, d);
  columns[2] = Words(_mm256_unpacklo_epi64(ab, cd)), columns[3] = Words(_mm256_unpackhi_epi64(ab, cd));
}
// The bytes of column k that lie inside texts of these sizes. It means nothing for a size of 8,192 or more.
LG_PRIMITIVE Words column_mask(Words sizes, int k) {
  __m256i unused = _mm256_subs_epu16(_mm256_set1_epi32(32 * (k + 1)), __m256i(sizes << 3));
  return Words(_mm256_srlv_epi32(_mm256_set1_epi32(-1), unused));
}

// For each eight bits, the places of those that are set.
inline constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> table{};
  for (size_t bits = 0; bits < 256; ++bits)
    for (size_t at = 0, count = 0; at < 8; ++at)
      if (bits >> at & 1) table[bits][count++] = uint8_t(at);
  return table;
}();
// Moves the words whose bits are set to the front, in order. The rest of the result means nothing.
LG_PRIMITIVE Words compress(Words words, uint32_t bits) {
  return Words(_mm256_permutevar8x32_epi32(__m256i(words), __m256i(widen(kSetBits[bits].data()))));
}

// Hides a value from the optimizer, which must then keep it as a vector.
LG_PRIMITIVE void keep_as_vector(Words& words) { asm("" : "+x"(words)); }

#else  // The same in NEON, where Bytes is Sixteen.

LG_PRIMITIVE uint32_t top_bits(Ints words) { return vaddvq_u32(uint32x4_t(Words(words >> 31) & Words{1, 2, 4, 8})); }
LG_PRIMITIVE uint64_t top_bits(const Bytes (&block)[kPerBlock]) {
  uint8x16_t fours =
      vpaddq_u8(vpaddq_u8(weighted(block[0]), weighted(block[1])), vpaddq_u8(weighted(block[2]), weighted(block[3])));
  return Longs(vpaddq_u8(fours, fours))[0];
}
LG_PRIMITIVE bool any(Bytes tests) { return Longs(vpmaxq_u8(uint8x16_t(tests), uint8x16_t(tests)))[0]; }

LG_PRIMITIVE Bytes repeat(const void* sixteen) { return load(sixteen); }
LG_PRIMITIVE Sixteen part(Bytes bytes, size_t) { return bytes; }

LG_PRIMITIVE Bytes look_up(Bytes table, Bytes indices) {
  return Bytes(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
}
LG_PRIMITIVE Bytes shuffle(Bytes table, Bytes indices) { return look_up(table, indices & 0x8F); }

LG_PRIMITIVE Words widen(const uint8_t* from) {
  return Words(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load<uint32_t>(from))))));
}
LG_PRIMITIVE Words widen(const uint16_t* from) { return Words(vmovl_u16(vld1_u16(from))); }

LG_PRIMITIVE void read_columns(const uint8_t* base, const uint32_t* offsets, Words* columns) {
  auto row = [&](size_t i) { return load<uint32x4_t>(base + offsets[i]); };
  uint32x4_t a = row(0), b = row(1), c = row(2), d = row(3), ac = vzip1q_u32(a, c), bd = vzip1q_u32(b, d);
  columns[0] = Words(vzip1q_u32(ac, bd)), columns[1] = Words(vzip2q_u32(ac, bd));
  ac = vzip2q_u32(a, c), bd = vzip2q_u32(b, d);
  columns[2] = Words(vzip1q_u32(ac, bd)), columns[3] = Words(vzip2q_u32(ac, bd));
}
LG_PRIMITIVE Words column_mask(Words sizes, int k) {
  uint32x4_t unused = vqsubq_u32(vdupq_n_u32(32 * (k + 1)), uint32x4_t(sizes << 3));
  return Words(vshlq_u32(vdupq_n_u32(UINT32_MAX), -int32x4_t(unused)));
}

inline constexpr auto kSetWords = [] {
  std::array<std::array<uint8_t, 16>, 16> table{};
  for (size_t bits = 0; bits < 16; ++bits)
    for (size_t at = 0, count = 0; at < 16; ++at)
      if (bits >> at / 4 & 1) table[bits][count++] = uint8_t(at);
  return table;
}();
LG_PRIMITIVE Words compress(Words words, uint32_t bits) {
  return Words(look_up(Bytes(words), load(kSetWords[bits].data())));
}

LG_PRIMITIVE void keep_as_vector(Words& words) { asm("" : "+w"(words)); }

#endif

LG_PRIMITIVE Words widen(const uint32_t* from) { return load<Words>(from); }

// A set of 128 bytes is 16 columns: bit r of column c stands for the byte 16 r + c. Each function compares the bytes
// with such a set: that of the ASCII bytes, or that and the set of the others.
LG_PRIMITIVE Bytes in_columns(Bytes bytes, Bytes columns) {
  Bytes row = shuffle(Bytes(Longs{} + 0x8040201008040201), bytes >> 4);
  return Bytes((columns & row) == row);
}
LG_PRIMITIVE Bytes in_set(Bytes bytes, const uint8_t* ascii) {
  return in_columns(bytes, shuffle(repeat(ascii), bytes));
}
LG_PRIMITIVE Bytes in_set(Bytes bytes, const uint8_t* ascii, const uint8_t* others) {
  return in_columns(bytes, shuffle(repeat(ascii), bytes) | shuffle(repeat(others), bytes ^ 0x80));
}

#undef LG_PRIMITIVE
#endif

}  // namespace simd

// Set when the module is loaded. The guard of a static inside a function would be a lock that a fork could inherit.
inline const bool kUsesSimd = [] {
  const char* portable = std::getenv("LEXIGRAFT_PORTABLE");
  return !(portable && *portable == '1') && simd::cpu_has_vectors();
}();

inline bool use_simd() { return LG_SIMD && kUsesSimd; }

}  // namespace lexigraft
