// From 64 bytes to masks, and from masks to positions: once in plain C++ and once in AVX2.
#pragma once

#include "char_table.hpp"
#include "lexigraft/cpu.hpp"
#include "masks.hpp"

namespace lexigraft {

struct Portable {
  // The bytes whose bit `k` is set.
  static Mask with_bit(const uint8_t* bytes, int k) {
    return gather(bytes, [k](uint64_t word) { return word >> k; });
  }

  static Mask equal(const uint8_t* bytes, uint8_t value) {
    constexpr uint64_t kLow = kOnes * 0x7F;
    return gather(bytes, [value](uint64_t word) {
      word ^= kOnes * value;
      return ~(((word & kLow) + kLow) | word) >> 7;
    });
  }

  // The ASCII bytes in each of the first sets of a table. The bits of other bytes mean nothing.
  template <size_t kSets>
  static std::array<Mask, kSets> ascii_members(const uint8_t* bytes, const CharTable& table) {
    uint8_t entries[kBlock];
    for (size_t i = 0; i < kBlock; ++i) entries[i] = table.first_plane()[bytes[i]];
    std::array<Mask, kSets> sets;
    for (size_t k = 0; k < kSets; ++k) sets[k] = with_bit(entries, int(k));
    return sets;
  }

  // Some of the bytes that start a character with the table's usual entry. They only save work.
  static Mask usual_leads(const uint8_t*, const CharTable&) { return 0; }

  // Writes `base` plus the position of each bit, and returns the end.
  static uint32_t* positions(Mask mask, uint32_t base, uint32_t* out) {
    for (; mask; mask &= mask - 1) *out++ = base + first_bit(mask);
    return out;
  }

  // The same for two masks at once. A position that is in both is written twice.
  static uint32_t* positions(Mask one, Mask other, uint32_t base, uint32_t* out) {
    for (Mask mask = one | other; mask; mask &= mask - 1) {
      out[0] = out[1] = base + first_bit(mask);
      out += 1 + bool(one & other & mask & -mask);
    }
    return out;
  }

 private:
  static constexpr uint64_t kOnes = 0x0101010101010101;

  // Collects the lowest bit of each byte of what `test` makes of each eight bytes.
  template <class Test>
  static Mask gather(const uint8_t* bytes, Test test) {
    Mask mask = 0;
    for (size_t i = 0; i < kBlock; i += 8)
      mask |= (test(load<uint64_t>(bytes + i)) & kOnes) * 0x0102040810204080 >> 56 << i;
    return mask;
  }
};

#if LG_X86

// For each byte, the positions of its bits in order, if bit i stands for position i % width.
constexpr std::array<uint64_t, 256> position_table(unsigned width) {
  std::array<uint64_t, 256> table{};
  for (unsigned byte = 0; byte < 256; ++byte)
    for (unsigned position = width; position--;)
      for (unsigned i = position; i < 8; i += width)
        if (byte >> i & 1) table[byte] = table[byte] << 8 | position;
  return table;
}

// As Portable, but `positions` may write eight entries past the end.
struct Avx2 {
  LG_AVX2 static Mask with_bit(const uint8_t* bytes, int k) {
    return signs(_mm256_slli_epi16(half(bytes, 0), 7 - k), _mm256_slli_epi16(half(bytes, 1), 7 - k));
  }

  LG_AVX2 static Mask equal(const uint8_t* bytes, uint8_t value) {
    __m256i values = _mm256_set1_epi8(char(value));
    return signs(_mm256_cmpeq_epi8(half(bytes, 0), values), _mm256_cmpeq_epi8(half(bytes, 1), values));
  }

  template <size_t kSets>
  LG_AVX2 static std::array<Mask, kSets> ascii_members(const uint8_t* bytes, const CharTable& table) {
    std::array<Mask, kSets> sets;
    for (size_t k = 0; k < kSets; ++k) {
      __m256i columns = _mm256_broadcastsi128_si256(load<__m128i>(table.ascii(k).data()));
      sets[k] = signs(members(half(bytes, 0), columns), members(half(bytes, 1), columns));
    }
    return sets;
  }

  LG_AVX2 static Mask usual_leads(const uint8_t* bytes, const CharTable& table) {
    __m256i columns = _mm256_broadcastsi128_si256(load<__m128i>(table.usual_leads().data()));
    __m256i top = _mm256_set1_epi8(char(0x80));
    return signs(members(_mm256_xor_si256(half(bytes, 0), top), columns),
                 members(_mm256_xor_si256(half(bytes, 1), top), columns));
  }

  LG_AVX2 static uint32_t* positions(Mask mask, uint32_t base, uint32_t* out) {
    __m256i bases = _mm256_set1_epi32(int(base));
    for (int i = 0; i < 64; i += 8) out = write(kByEights, uint8_t(mask >> i), bases, 8, out);
    return out;
  }

  LG_AVX2 static uint32_t* positions(Mask one, Mask other, uint32_t base, uint32_t* out) {
    constexpr Mask kLow = 0x0F0F0F0F0F0F0F0F;
    Mask even = (one & kLow) | (other & kLow) << 4, odd = (one >> 4 & kLow) | (other & ~kLow);
    __m256i bases = _mm256_set1_epi32(int(base));
    for (int i = 0; i < 64; i += 8) {
      out = write(kByFours, uint8_t(even >> i), bases, 4, out);
      out = write(kByFours, uint8_t(odd >> i), bases, 4, out);
    }
    return out;
  }

 private:
  static constexpr std::array<uint64_t, 256> kByEights = position_table(8), kByFours = position_table(4);

  LG_AVX2 static __m256i half(const uint8_t* bytes, int which) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes + 32 * which));
  }
  LG_AVX2 static Mask signs(__m256i low, __m256i high) {
    return uint32_t(_mm256_movemask_epi8(low)) | Mask(uint32_t(_mm256_movemask_epi8(high))) << 32;
  }
  // The low half of a byte picks a column, and the high half a bit of it.
  LG_AVX2 static __m256i members(__m256i bytes, __m256i columns) {
    __m256i high = _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(15));
    __m256i row = _mm256_shuffle_epi8(_mm256_set1_epi64x(int64_t(0x8040201008040201)), high);
    return _mm256_cmpeq_epi8(_mm256_and_si256(_mm256_shuffle_epi8(columns, bytes), row), row);
  }
  LG_AVX2 static uint32_t* write(const std::array<uint64_t, 256>& table, uint8_t bits, __m256i& bases, int width,
                                 uint32_t* out) {
    __m256i offsets = _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(&table[bits])));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_add_epi32(offsets, bases));
    bases = _mm256_add_epi32(bases, _mm256_set1_epi32(width));
    asm("" : "+x"(bases));  // or the compiler adds to the scalar, and broadcasts it anew each time
    return out + __builtin_popcountll(bits);
  }
};

template <class Splitter, class... Arguments>
LG_AVX2 __attribute__((flatten)) int scan_with_avx2(const Splitter& splitter, Arguments... arguments) {
  return splitter.template scan<Avx2>(arguments...);
}

#endif

// Calls `splitter.scan<Instructions>` with the best instructions that the processor has.
template <class Splitter, class... Arguments>
int scan_with_best(const Splitter& splitter, Arguments... arguments) {
#if LG_X86
  if (use_avx2()) return scan_with_avx2(splitter, arguments...);
#endif
  return splitter.template scan<Portable>(arguments...);
}

}  // namespace lexigraft
