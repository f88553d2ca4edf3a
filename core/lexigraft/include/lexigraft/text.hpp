// UTF-8 text and its hash.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#define LG_INLINE inline __attribute__((always_inline))
#define LG_LIKELY(x) __builtin_expect(!!(x), 1)
#define LG_UNLIKELY(x) __builtin_expect(!!(x), 0)

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the kernels read words of bytes as little-endian");

namespace lexigraft {

struct Text {
  const uint8_t* data = nullptr;
  size_t size = 0;

  Text() = default;
  Text(const uint8_t* data, size_t size) : data(data), size(size) {}
  Text(std::string_view view) : data(reinterpret_cast<const uint8_t*>(view.data())), size(view.size()) {}
  uint8_t operator[](size_t at) const { return data[at]; }
  Text slice(size_t start, size_t end) const { return {data + start, end - start}; }
  std::string_view view() const { return {reinterpret_cast<const char*>(data), size}; }
};

template <class T>
LG_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// The first min(size, 8) bytes, padded with zeros. Reads eight.
LG_INLINE uint64_t load_head(const uint8_t* from, size_t size) {
  static constexpr uint8_t kMasks[16] = {255, 255, 255, 255, 255, 255, 255, 255};
  return load<uint64_t>(from) & load<uint64_t>(kMasks + 8 - std::min<size_t>(size, 8));
}

LG_INLINE bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }
LG_INLINE size_t char_size(uint8_t lead) { return lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4; }

// Reads the character at `at` of valid UTF-8 and moves past it.
LG_INLINE uint32_t next_char(const uint8_t* text, size_t& at) {
  const uint8_t* p = text + at;
  if (p[0] < 0x80) return at += 1, p[0];
  if (p[0] < 0xE0) return at += 2, (p[0] & 0x1Fu) << 6 | (p[1] & 0x3Fu);
  if (p[0] < 0xF0) return at += 3, (p[0] & 0x0Fu) << 12 | (p[1] & 0x3Fu) << 6 | (p[2] & 0x3Fu);
  return at += 4, (p[0] & 0x07u) << 18 | (p[1] & 0x3Fu) << 12 | (p[2] & 0x3Fu) << 6 | (p[3] & 0x3Fu);
}

// Reads the character that ends at `at` and moves to its start.
LG_INLINE uint32_t previous_char(const uint8_t* text, size_t& at) {
  do --at;
  while (is_continuation(text[at]));
  size_t from = at;
  return next_char(text, from);
}

// Writes a character and returns the end of it.
LG_INLINE uint8_t* put_char(uint8_t* out, uint32_t c) {
  if (c < 0x80) return *out = uint8_t(c), out + 1;
  if (c < 0x800) {
    *out++ = uint8_t(0xC0 | c >> 6);
  } else {
    if (c < 0x10000) {
      *out++ = uint8_t(0xE0 | c >> 12);
    } else {
      *out++ = uint8_t(0xF0 | c >> 18);
      *out++ = uint8_t(0x80 | (c >> 12 & 0x3F));
    }
    *out++ = uint8_t(0x80 | (c >> 6 & 0x3F));
  }
  return *out = uint8_t(0x80 | (c & 0x3F)), out + 1;
}

// The length of the well-formed character at the start of untrusted, non-empty bytes, or 0.
inline size_t valid_char_size(const uint8_t* p, size_t available) {
  if (p[0] < 0x80) return 1;
  size_t size = char_size(p[0]);
  if (p[0] < 0xC2 || p[0] > 0xF4 || size > available) return 0;
  uint8_t low = p[0] == 0xE0 ? 0xA0 : p[0] == 0xF0 ? 0x90 : 0x80;
  uint8_t high = p[0] == 0xED ? 0x9F : p[0] == 0xF4 ? 0x8F : 0xBF;
  if (p[1] < low || p[1] > high) return 0;
  for (size_t i = 2; i < size; ++i)
    if (!is_continuation(p[i])) return 0;
  return size;
}

LG_INLINE uint64_t mix(uint64_t a, uint64_t b) {
  __uint128_t product = __uint128_t(a ^ 0x9E3779B97F4A7C15) * (b ^ 0xD1B54A32D192ED03);
  return uint64_t(product) ^ uint64_t(product >> 64);
}

// Reads up to seven bytes past the end.
LG_INLINE uint64_t hash_text(Text text, uint64_t seed = 0) {
  uint64_t hash = mix(load_head(text.data, text.size) ^ seed, text.size);
  for (size_t at = 8; at < text.size; at += 8) hash = mix(load_head(text.data + at, text.size - at) ^ seed, hash);
  return hash;
}

// The twin of `lexigraft.plugin.Random`: SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }
  double uniform() { return double(bits() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace lexigraft
