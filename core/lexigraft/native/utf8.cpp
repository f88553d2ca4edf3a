#include "utf8.hpp"

#include <array>

#include "lexigraft/simd.hpp"
#include "lexigraft/text.hpp"

namespace lexigraft {
namespace {

template <class Unit>
uint8_t* one_by_one(const Unit* chars, size_t count, uint8_t* out) {
  for (size_t at = 0; at < count; ++at) {
    if ((chars[at] & ~0x7FFu) == 0xD800) return nullptr;
    out = put_char(out, chars[at]);
  }
  return out;
}

#if LG_SIMD
// For four characters in 32-bit lanes: the shuffle that packs their bytes. In the index, bit i says that character i
// has two bytes or more, and bit i + 4 that it has three.
constexpr auto kPackings = [] {
  std::array<std::array<uint8_t, 16>, 256> table{};
  for (size_t index = 0; index < 256; ++index)
    for (size_t lane = 0, size = 0; lane < 4; ++lane)
      for (size_t byte = 0; byte < 1 + (index >> lane & 1) + (index >> (lane + 4) & 1); ++byte)
        table[index][size++] = uint8_t(4 * lane + byte);
  return table;
}();

// Moves the upper four of eight bits to the next byte.
LG_INLINE uint32_t spread(uint32_t bits) { return (bits | bits << 4) & 0x0F0F; }

// Has no branch on the script, since scripts mix with ASCII at random.
template <class Unit>
LG_SIMD_CODE LG_INLINE uint8_t* by_vectors(const Unit* chars, size_t count, uint8_t* out) {
  using simd::Ints, simd::kWords;
  for (; count >= kWords && out; chars += kWords, count -= kWords) {
    Ints c = Ints(simd::widen(chars)), wide = c > 0x7F, wider = c > 0x7FF;
    if (simd::top_bits(Ints((c > 0xFFFF) | ((c & 0xF800) == 0xD800)))) {
      out = one_by_one(chars, kWords, out);
      continue;
    }
    Ints two = 0x80C0 | c >> 6 | (c & 0x3F) << 8, three = 0x8080E0 | c >> 12 | (c & 0xFC0) << 2 | (c & 0x3F) << 16;
    simd::Bytes bytes = simd::Bytes(wider ? three : wide ? two : c);
    uint32_t sizes = spread(simd::top_bits(wide)) | spread(simd::top_bits(wider)) << 4;
    for (size_t four = 0; four < kWords / 4; ++four, sizes >>= 8) {
      simd::store(out, simd::shuffle(simd::part(bytes, four), load<simd::Sixteen>(kPackings[sizes & 0xFF].data())));
      out += 4 + __builtin_popcount(sizes & 0xFF);
    }
  }
  return out ? one_by_one(chars, count, out) : nullptr;
}

// One rare character makes Python store a whole text wide, so long runs of ASCII are common here.
template <class Unit>
LG_SIMD_CODE uint8_t* in_runs(const Unit* __restrict chars, size_t count, uint8_t* __restrict out) {
  constexpr size_t kRun = 128;
  for (; count >= kRun && out; chars += kRun, count -= kRun) {
    for (size_t line = 0; line < kRun * sizeof(Unit); line += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(chars) + 2048 + line));
    Unit any = chars[0] | chars[kRun / 2] | chars[kRun - 1];
    if (any < 0x80)
      for (size_t at = 0; at < kRun; ++at) any |= chars[at], out[at] = uint8_t(chars[at]);
    out = any < 0x80 ? out + kRun : by_vectors(chars, kRun, out);
  }
  return by_vectors(chars, count, out);
}
#endif

}  // namespace

template <class Unit>
uint8_t* to_utf8(const Unit* chars, size_t count, uint8_t* out) {
#if LG_SIMD
  if (use_simd()) return in_runs(chars, count, out);
#endif
  return one_by_one(chars, count, out);
}

template uint8_t* to_utf8(const uint8_t*, size_t, uint8_t*);
template uint8_t* to_utf8(const uint16_t*, size_t, uint8_t*);
template uint8_t* to_utf8(const uint32_t*, size_t, uint8_t*);

}  // namespace lexigraft
