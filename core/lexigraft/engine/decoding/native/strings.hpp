// From bytes to a Python str, sixteen bytes at a time. The vectors are the compiler's, so any processor will do.
#pragma once

#include <algorithm>

#include "lexigraft/buffer.hpp"

namespace lexigraft {

using Block = uint8_t __attribute__((vector_size(16)));
constexpr size_t kBlock = sizeof(Block);

LG_INLINE bool any(Block block, uint64_t bits = ~uint64_t{0}) {
  return (load<uint64_t>(&block) | load<uint64_t>(reinterpret_cast<uint8_t*>(&block) + 8)) & bits;
}
LG_INLINE bool is_ascii(Block block) { return !any(block, 0x8080808080808080); }

// What Python must know of UTF-8 before it allocates a string for it.
struct Survey {
  bool valid;
  size_t chars;
  uint8_t largest_byte;  // exact only above 0x7F
};

// Writes zeros into the padding.
inline Survey survey(const Buffer<uint8_t>& text) {
  if (text.empty()) return {true, 0, 0};
  const uint8_t* data = text.data();
  std::memset(text.end(), 0, kBlock);
  Block faults{}, largest{};
  size_t continuations = 0;
  // Judges each byte by the three before it.
  auto inspect = [&](const uint8_t* at) {
    Block byte = load<Block>(at), back1 = load<Block>(at - 1), back2 = load<Block>(at - 2), back3 = load<Block>(at - 3);
    if (is_ascii(byte | back3)) return;
    auto continues = (byte & 0xC0) == 0x80;
    auto must_continue = (back1 >= 0xC0) | (back2 >= 0xE0) | (back3 >= 0xF0);
    auto overlong = ((byte & 0xFE) == 0xC0) | ((back1 == 0xE0) & (byte <= 0x9F)) | ((back1 == 0xF0) & (byte <= 0x8F));
    auto no_character = ((back1 == 0xED) & (byte >= 0xA0)) | ((back1 == 0xF4) & (byte >= 0x90));
    faults |= Block((continues ^ must_continue) | overlong | no_character);
    largest = byte > largest ? byte : largest;
    Block ones = Block(continues) & 1;
    uint64_t sums = load<uint64_t>(&ones) + load<uint64_t>(reinterpret_cast<uint8_t*>(&ones) + 8);
    continuations += sums * 0x0101010101010101 >> 56;
  };
  uint8_t opening[3 + kBlock] = {};
  std::memcpy(opening + 3, data, kBlock);
  inspect(opening + 3);
  // At least one zero is inspected, which exposes a character that the end cuts short.
  for (size_t at = kBlock, size = text.size(); at <= size; at += kBlock) inspect(data + at);
  uint8_t largest_byte = 0;
  for (size_t i = 0; i < kBlock; ++i) largest_byte = std::max<uint8_t>(largest_byte, largest[i]);
  return {!any(faults) && largest_byte <= 0xF4, text.size() - continuations, largest_byte};
}

// How many of the bytes that start with a broken character could have begun a sound one; at least 1.
inline size_t broken_size(const uint8_t* bytes, size_t available) {
  for (size_t size = std::min(available, char_size(bytes[0]) - 1); size > 1; --size) {
    uint8_t completed[4] = {0x80, 0x80, 0x80, 0x80};
    std::memcpy(completed, bytes, size);
    if (valid_char_size(completed, 4)) return size;
  }
  return 1;
}

// Copies bytes, with U+FFFD for each broken character, or for each of its bytes.
inline void repair(Text bytes, bool each_byte, Output<uint8_t> out) {
  size_t done = 0;
  for (size_t at = 0; at < bytes.size;) {
    if (size_t size = valid_char_size(bytes.data + at, bytes.size - at)) {
      at += size;
      continue;
    }
    out.append(bytes.data + done, at - done);
    out.commit(put_char(out.room(3), 0xFFFD));
    done = at += each_byte ? 1 : broken_size(bytes.data + at, bytes.size - at);
  }
  out.append(bytes.data + done, bytes.size - done);
}

// Reads each of eight bytes as the start of a character of up to three, and writes those that are one. No branch
// depends on the text, so mixed scripts cost no mispredictions. There must be room for eight.
template <class Unit>
LG_INLINE Unit* transcode_eight(const uint8_t* text, Unit* out) {
  using Eight = uint8_t __attribute__((vector_size(8)));
  using Units = int16_t __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));
  auto widen = [](const uint8_t* from) { return __builtin_convertvector(load<Eight>(from), Units); };
  Units lead = widen(text);
  Units two = (lead & 0x1F) << 6 | (widen(text + 1) & 0x3F);
  Units three = Units(Halves(two & 0x3FF) << 6) | (widen(text + 2) & 0x3F);
  Halves units = Halves(lead < 0x80 ? lead : lead < 0xE0 ? two : three);
  uint64_t bytes = load<uint64_t>(text);
  // Byte i holds the number of characters that start before byte i + 1.
  uint64_t counts = ((~bytes >> 7 | bytes >> 6) & 0x0101010101010101) * 0x0101010101010101;
  for (size_t i = 0; i < 8; ++i) out[uint8_t(counts << 8 >> 8 * i)] = Unit(uint16_t(units[i / 4] >> i % 4 * 16));
  return out + (counts >> 56);
}

// Writes the `chars` characters of valid UTF-8.
template <class Unit>
void transcode(const uint8_t* text, size_t chars, Unit* out) {
  using Wide [[gnu::vector_size(kBlock * sizeof(Unit))]] = Unit;
  size_t at = 0;
  Unit* const end = out + chars;
  while (size_t(end - out) >= kBlock) {
    Block block = load<Block>(text + at);
    if (is_ascii(block)) {
      Wide wide = __builtin_convertvector(block, Wide);
      std::memcpy(out, &wide, sizeof wide);
      at += kBlock, out += kBlock;
    } else if (sizeof(Unit) == 4 && any(Block(block >= 0xF0))) {
      while (is_continuation(text[at])) ++at;
      for (size_t stop = at + kBlock - 3; at < stop;) *out++ = Unit(next_char(text, at));
    } else {
      out = transcode_eight(text + at + 8, transcode_eight(text + at, out));
      at += kBlock;
    }
  }
  while (out < end && is_continuation(text[at])) ++at;
  while (out < end) *out++ = Unit(next_char(text, at));
}

// `text` is valid, and `facts` is its survey.
inline nb::object make_str(Text text, Survey facts) {
  uint8_t lead = facts.largest_byte;
  Py_UCS4 largest = lead < 0x80 ? 0x7F : lead < 0xC4 ? 0xFF : lead < 0xF0 ? 0xFFFF : 0x10FFFF;
  nb::object result = nb::steal(PyUnicode_New(Py_ssize_t(facts.chars), largest));
  if (!result) throw nb::python_error();
  void* data = PyUnicode_DATA(result.ptr());
  if (largest == 0x7F)
    std::memcpy(data, text.data, text.size);
  else if (largest == 0xFF)
    transcode(text.data, facts.chars, static_cast<Py_UCS1*>(data));
  else if (largest == 0xFFFF)
    transcode(text.data, facts.chars, static_cast<Py_UCS2*>(data));
  else
    transcode(text.data, facts.chars, static_cast<Py_UCS4*>(data));
  return result;
}

}  // namespace lexigraft
