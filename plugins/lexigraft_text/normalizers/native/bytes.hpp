// Work on many bytes at once. Everything here may read, and write, into the padding after a text.
#pragma once

#include <algorithm>
#include <string>

#include "lexigraft/cpu.hpp"
#include "lexigraft/kernel.h"
#include "lexigraft/text.hpp"

namespace lexigraft::normalizers {

constexpr size_t kBlock = 64;
static_assert(kBlock <= LG_PADDING);

#if LG_X86
LG_AVX2 LG_INLINE __m256i load_32(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }
LG_AVX2 LG_INLINE void store_32(void* to, __m256i bytes) { _mm256_storeu_si256(static_cast<__m256i*>(to), bytes); }
// Byte i is table[indices[i] & 15], or 0 where the index has its high bit set.
LG_AVX2 LG_INLINE __m256i look_up(const uint8_t* table, __m256i indices) {
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table)), indices);
}
#endif

class ByteSet {
 public:
  void add(uint8_t byte) {
    members_[byte] = true;
    columns_[byte >> 7][byte & 15] |= uint8_t(1 << (byte >> 4 & 7));
  }
  bool has(uint8_t byte) const { return members_[byte]; }

  // Bit i tells whether text[at + i] is a member, for one block and no further than the end.
  LG_INLINE uint64_t find(Text text, size_t at) const {
    size_t size = std::min(kBlock, text.size - at);
#if LG_X86
    if (avx2_) return find_avx2(text.data + at, size);
#endif
    uint64_t found = 0;
    for (size_t start = 0; start < size; start += 8) {
      uint64_t eight = 0;
      for (size_t i = 8; i-- > 0;) eight = eight * 2 + members_[text[at + start + i]];
      found |= eight << start;
    }
    return size < kBlock ? found & ((uint64_t{1} << size) - 1) : found;
  }

  bool occurs_in(Text text) const {
    for (size_t at = 0; at < text.size; at += kBlock)
      if (find(text, at)) return true;
    return false;
  }

 private:
#if LG_X86
  // The low four bits of a byte choose a column of the set, and the high four a bit of that column.
  LG_AVX2 uint64_t find_avx2(const uint8_t* from, size_t size) const {
    static constexpr uint8_t kBits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t found = 0;
    for (size_t half = 0; half < kBlock; half += 32) {
      __m256i bytes = load_32(from + half), flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(-128));
      __m256i column = _mm256_or_si256(look_up(columns_[0], bytes), look_up(columns_[1], flipped));
      __m256i bit = look_up(kBits, _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(15)));
      found |= uint64_t{uint32_t(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(column, bit), bit)))} << half;
    }
    return _bzhi_u64(found, unsigned(size));
  }
#endif

  bool members_[256] = {};
  uint8_t columns_[2][16] = {};
  [[maybe_unused]] bool avx2_ = use_avx2();
};

// Turns some ASCII characters into others while it copies.
class AsciiMap {
 public:
  void set(uint8_t from, uint8_t to) {
    changed_.add(from);
    differences_[from] = from ^ to;
    uint8_t row = from & 0xF0;
    if (std::find(rows_, rows_ + row_count_, row) == rows_ + row_count_) rows_[row_count_++] = row;
  }
  bool empty() const { return row_count_ == 0; }
  bool changes(Text text) const { return changed_.occurs_in(text); }

  LG_INLINE void copy(Text text, uint8_t* out) const {
#if LG_X86
    if (avx2_) return copy_avx2(text, out);
#endif
    for (size_t at = 0; at < text.size; ++at) out[at] = text[at] ^ differences_[text[at]];
  }

 private:
#if LG_X86
  LG_AVX2 void copy_avx2(Text text, uint8_t* out) const {
    for (size_t at = 0; at < text.size; at += 32) {
      __m256i bytes = load_32(text.data + at), result = bytes;
      for (size_t i = 0; i < row_count_; ++i) {
        // Only the sixteen bytes of this row come out of the saturating sum with their high bit clear.
        __m256i in_row = _mm256_xor_si256(bytes, _mm256_set1_epi8(char(rows_[i])));
        __m256i indices = _mm256_adds_epu8(in_row, _mm256_set1_epi8(0x70));
        result = _mm256_xor_si256(result, look_up(differences_ + rows_[i], indices));
      }
      store_32(out + at, result);
    }
  }
#endif

  ByteSet changed_;
  uint8_t differences_[256] = {};
  uint8_t rows_[8] = {};  // the first byte of each row of sixteen that has a change
  size_t row_count_ = 0;
  [[maybe_unused]] bool avx2_ = use_avx2();
};

// Quicker than memcpy for the few bytes between two edits. Returns the end of the copy.
LG_INLINE uint8_t* copy_padded(Text text, uint8_t* out) {
  if (LG_LIKELY(text.size <= 32))
    std::memcpy(out, text.data, 32);
  else
    std::memcpy(out, text.data, text.size);
  return out + text.size;
}

// Bytes that a kernel owns, padded as texts are.
class PaddedText {
 public:
  explicit PaddedText(Text text = {}) : bytes_(LG_PADDING, '\0') { append(text); }
  void append(Text text) { bytes_.insert(size(), text.view()); }
  size_t size() const { return bytes_.size() - LG_PADDING; }
  Text text() const { return Text(bytes_).slice(0, size()); }

 private:
  std::string bytes_;
};

}  // namespace lexigraft::normalizers
