// Work on many bytes at once. Everything here may read, and write, into the padding after a text.
#pragma once

#include <algorithm>
#include <string>

#include "lexigraft/kernel.h"
#include "lexigraft/simd.hpp"
#include "lexigraft/text.hpp"

namespace lexigraft::normalizers {

constexpr size_t kBlock = 64;
static_assert(kBlock <= LG_PADDING);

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
#if LG_SIMD
    if (simd_) return find_simd(text.data + at, size);
#endif
    uint64_t found = 0;
    for (size_t start = 0; start < size; start += 8) {
      uint64_t eight = 0;
      for (size_t i = 8; i-- > 0;) eight = eight * 2 + members_[text[at + start + i]];
      found |= eight << start;
    }
    return within(found, size);
  }

  bool occurs_in(Text text) const {
    for (size_t at = 0; at < text.size; at += kBlock)
      if (find(text, at)) return true;
    return false;
  }

 private:
  LG_INLINE static uint64_t within(uint64_t found, size_t size) {
    return size < kBlock ? found & ((uint64_t{1} << size) - 1) : found;
  }

#if LG_SIMD
  LG_SIMD_CODE uint64_t find_simd(const uint8_t* from, size_t size) const {
    simd::Bytes block[simd::kPerBlock];
    for (size_t i = 0; i < simd::kPerBlock; ++i)
      block[i] = simd::in_set(simd::load(from + simd::kBytes * i), columns_[0], columns_[1]);
    return within(simd::top_bits(block), size);
  }
#endif

  bool members_[256] = {};
  uint8_t columns_[2][16] = {};
  [[maybe_unused]] bool simd_ = use_simd();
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
#if LG_SIMD
    if (simd_) return copy_simd(text, out);
#endif
    for (size_t at = 0; at < text.size; ++at) out[at] = text[at] ^ differences_[text[at]];
  }

 private:
#if LG_SIMD
  LG_SIMD_CODE void copy_simd(Text text, uint8_t* out) const {
    for (size_t at = 0; at < text.size; at += simd::kBytes) {
      simd::Bytes bytes = simd::load(text.data + at), result = bytes;
      for (size_t i = 0; i < row_count_; ++i)
        result ^= simd::look_up(simd::repeat(differences_ + rows_[i]), bytes ^ rows_[i]);
      simd::store(out + at, result);
    }
  }
#endif

  ByteSet changed_;
  uint8_t differences_[256] = {};
  uint8_t rows_[8] = {};  // the first byte of each row of sixteen that has a change
  size_t row_count_ = 0;
  [[maybe_unused]] bool simd_ = use_simd();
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
