// The twin of SafeCuts.split.
#pragma once

#include <vector>

#include "lexigraft/kernel.hpp"
#include "lexigraft/simd.hpp"

namespace lexigraft::bpe {

class SafeCuts {
 public:
  explicit SafeCuts(Text table) : table_(table.data, table.data + table.size) {
    if (table.size != 256 * 256) throw nb::value_error("the table must have an entry for each two codes");
  }

  int split(Text text, Output<uint32_t> bounds) const {
    if (!text.size) return LG_OK;
    bounds.push(0);
    uint32_t previous = code(text.data);
    for (size_t block = 1; block < text.size; block += kBlock) {
      uint32_t places = candidates(text.data + block);
      if (text.size - block < kBlock) places &= (1u << (text.size - block)) - 1;
      uint32_t cuts = 0;
      for (; places; places &= places - 1) {
        size_t at = block + __builtin_ctz(places);
        uint32_t left = text[at - 1] < 0x80 ? text[at - 1] : previous;
        previous = code(text.data + at);
        cuts |= places & -places & -uint32_t(table_[left << 8 | previous] != 0);
      }
      uint32_t* out = bounds.room(kBlock);
      for (; cuts; cuts &= cuts - 1) *out++ = uint32_t(block + __builtin_ctz(cuts));
      bounds.commit(out);
    }
    bounds.push(uint32_t(text.size));
    return LG_CUTS;
  }

 private:
  static constexpr size_t kBlock = 32;

  static LG_INLINE uint32_t code(const uint8_t* at) {
    uint32_t bytes = load<uint32_t>(at);
    return (bytes & 0xFF) | 0xFF * ((bytes & 0xFFFFFF) == 0x8196E2);
  }

  // A bit for each character that starts in a block, unless it and the one before are ASCII letters.
  static LG_INLINE uint32_t candidates(const uint8_t* block) {
#if LG_SIMD
    if (use_simd()) return candidates_simd(block);
#endif
    auto letter = [](uint8_t byte) { return uint8_t((byte | 0x20) - 'a') < 26; };
    uint32_t places = 0;
    for (int at = 0; at < int{kBlock}; ++at)
      places |= uint32_t(!is_continuation(block[at]) & !(letter(block[at]) & letter(block[at - 1]))) << at;
    return places;
  }

#if LG_SIMD
  LG_SIMD_CODE static uint32_t candidates_simd(const uint8_t* block) {
    uint32_t inside = 0;
    for (size_t at = 0; at < kBlock; at += simd::kBytes) {
      simd::Bytes here = simd::load(block + at), before = simd::load(block + at - 1);
      auto letters = ((here | 0x20) - 'a' < 26) & ((before | 0x20) - 'a' < 26);
      inside |= simd::top_bits(simd::Bytes(((here & 0xC0) == 0x80) | letters)) << at;
    }
    return ~inside;
  }
#endif

  std::vector<uint8_t> table_;
};

}  // namespace lexigraft::bpe
