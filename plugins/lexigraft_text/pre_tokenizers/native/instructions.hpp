// From 64 bytes to masks, and from masks to positions: once in plain C++ and once with vectors.
#pragma once

#include "char_table.hpp"
#include "lexigraft/simd.hpp"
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

#if LG_SIMD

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
struct Vectors {
  LG_SIMD_CODE static Mask with_bit(const uint8_t* bytes, int k) {
    Block block;
    for (size_t i = 0; i < simd::kPerBlock; ++i) block[i] = simd::Bytes(simd::Words(part(bytes, i)) << (7 - k));
    return simd::top_bits(block);
  }

  LG_SIMD_CODE static Mask equal(const uint8_t* bytes, uint8_t value) {
    Block block;
    for (size_t i = 0; i < simd::kPerBlock; ++i) block[i] = simd::Bytes(part(bytes, i) == value);
    return simd::top_bits(block);
  }

  template <size_t kSets>
  LG_SIMD_CODE static std::array<Mask, kSets> ascii_members(const uint8_t* bytes, const CharTable& table) {
    std::array<Mask, kSets> sets;
    for (size_t k = 0; k < kSets; ++k) sets[k] = members(bytes, table.ascii(k), 0);
    return sets;
  }

  LG_SIMD_CODE static Mask usual_leads(const uint8_t* bytes, const CharTable& table) {
    return members(bytes, table.usual_leads(), 0x80);
  }

  LG_SIMD_CODE static uint32_t* positions(Mask mask, uint32_t base, uint32_t* out) {
    simd::Words bases = simd::Words{} + base;
    for (int i = 0; i < 64; i += 8) out = write(kByEights, uint8_t(mask >> i), bases, 8, out);
    return out;
  }

  LG_SIMD_CODE static uint32_t* positions(Mask one, Mask other, uint32_t base, uint32_t* out) {
    constexpr Mask kLow = 0x0F0F0F0F0F0F0F0F;
    Mask even = (one & kLow) | (other & kLow) << 4, odd = (one >> 4 & kLow) | (other & ~kLow);
    simd::Words bases = simd::Words{} + base;
    for (int i = 0; i < 64; i += 8) {
      out = write(kByFours, uint8_t(even >> i), bases, 4, out);
      out = write(kByFours, uint8_t(odd >> i), bases, 4, out);
    }
    return out;
  }

 private:
  static constexpr std::array<uint64_t, 256> kByEights = position_table(8), kByFours = position_table(4);

  using Block = simd::Bytes[simd::kPerBlock];

  LG_SIMD_CODE static simd::Bytes part(const uint8_t* bytes, size_t which) {
    return simd::load(bytes + simd::kBytes * which);
  }
  // `top` is the top bit of the bytes that the set stands for.
  LG_SIMD_CODE static Mask members(const uint8_t* bytes, const ByteSet& set, uint8_t top) {
    Block block;
    for (size_t i = 0; i < simd::kPerBlock; ++i) block[i] = simd::in_set(part(bytes, i) ^ top, set.data());
    return simd::top_bits(block);
  }
  LG_SIMD_CODE static uint32_t* write(const std::array<uint64_t, 256>& table, uint8_t bits, simd::Words& bases,
                                      uint32_t width, uint32_t* out) {
    for (size_t i = 0; i < 8; i += simd::kWords)
      simd::store(out + i, simd::widen(reinterpret_cast<const uint8_t*>(&table[bits]) + i) + bases);
    simd::keep_as_vector(bases += width);  // or the compiler adds to the scalar, and broadcasts it anew each time
    return out + __builtin_popcountll(bits);
  }
};

template <class Splitter, class... Arguments>
LG_SIMD_CODE __attribute__((flatten)) int scan_with_simd(const Splitter& splitter, Arguments... arguments) {
  return splitter.template scan<Vectors>(arguments...);
}

#endif

// Calls `splitter.scan<Instructions>` with the best instructions that the processor has.
template <class Splitter, class... Arguments>
int scan_with_best(const Splitter& splitter, Arguments... arguments) {
#if LG_SIMD
  if (use_simd()) return scan_with_simd(splitter, arguments...);
#endif
  return splitter.template scan<Portable>(arguments...);
}

}  // namespace lexigraft
