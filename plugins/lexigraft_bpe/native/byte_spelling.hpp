// Byte-level vocabularies, in which each byte of the text is written as one character.
#pragma once

#include "lexigraft/buffer.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft::bpe {

// UTF-8 never has this byte, so it can stand between words.
constexpr uint8_t kNoByte = 0xFF;

class ByteAlphabet {
 public:
  // 256 characters of one or two bytes.
  explicit ByteAlphabet(Text alphabet) {
    std::fill(std::begin(bytes_), std::end(bytes_), kNoByte);
    size_t at = 0;
    for (size_t byte = 0; byte < 256; ++byte) {
      size_t size = at < alphabet.size ? valid_char_size(alphabet.data + at, alphabet.size - at) : 0;
      if (size != 1 && size != 2) throw nb::value_error("the alphabet must be 256 characters below U+0800");
      std::memcpy(characters_[byte], alphabet.data + at, size);
      bytes_[next_char(alphabet.data, at)] = byte == 0xFE ? kNoByte : uint8_t(byte);
    }
  }

  // It is followed by eight readable bytes.
  Text character(uint8_t byte) const { return {characters_[byte], char_size(characters_[byte][0])}; }

  void spell(Text bytes, Output<uint8_t> out) const {
    uint8_t* next = out.room(2 * bytes.size);
    for (size_t at = 0; at < bytes.size; ++at)
      std::memcpy(next, characters_[bytes[at]], 2), next += 1 + (characters_[bytes[at]][0] >> 7);
    out.commit(next);
  }

  // Writes a byte for each character of a padded text, kNoByte for one that no word can have. Sets `counts[i]` to how
  // many characters start before byte i.
  void read(Text text, uint8_t* out, uint32_t* counts) const {
    uint32_t count = 0;
    for (size_t at = 0; at < text.size; ++at) {
      uint32_t first = text[at], wide = -(first >> 7);
      counts[at] = count;
      out[count] = bytes_[(first & ~wide) | (((first & 0x3F) << 6 | (text[at + 1] & 0x3F)) & wide)];
      count += !is_continuation(uint8_t(first));
    }
    counts[text.size] = count;
  }

 private:
  uint8_t characters_[256 + 8][2] = {};
  uint8_t bytes_[0x1000];  // by character; the upper half is for those of three bytes or more
};

// The bytes of every token.
class TokenBytes {
 public:
  TokenBytes(const Vocab& vocab, const ByteAlphabet& alphabet) {
    constexpr size_t kAtOnce = 4096;
    Buffer<uint32_t> counts;
    uint32_t* starts = starts_.room(vocab.rows() + 1);
    if (vocab.rows()) text_.room(vocab.row(vocab.rows() - 1).data - vocab.row(0).data + 1);
    starts[0] = 0;
    // The rows lie end to end, so one loop reads many, with no branch at the end of each.
    for (uint32_t row = 0, end; row < vocab.rows();) {
      const uint8_t* first = vocab.row(row).data;
      auto end_of = [&](uint32_t some) { return size_t(vocab.row(some).data + vocab.row(some).size - first); };
      for (end = row + 1; end < vocab.rows() && end_of(end) < kAtOnce;) ++end;
      size_t size = end_of(end - 1), base = text_.size();
      uint32_t* before = counts.room(size + 1);
      alphabet.read({first, size}, text_.room(size + 1), before);
      for (; row < end; ++row) starts[row + 1] = uint32_t(base + before[end_of(row)]);
      text_.resize(base + before[size]);
    }
  }

  // It is padded.
  Text row(uint32_t row) const { return text_.text().slice(starts_[row], starts_[row + 1]); }
  const uint32_t* starts() const { return starts_.data(); }

 private:
  Buffer<uint8_t> text_;
  Buffer<uint32_t> starts_;
};

// For padded bytes.
LG_INLINE bool has_no_byte(Text bytes) {
  if (LG_UNLIKELY(bytes.size > 16)) return std::memchr(bytes.data, kNoByte, bytes.size);
  return simd::top_bits(simd::Sixteen(load<simd::Sixteen>(bytes.data) == kNoByte)) & ((1u << bytes.size) - 1);
}

// Whether some padded bytes are UTF-8, and not empty. Only those can be a word.
LG_INLINE bool is_word(Text bytes) {
  uint64_t head = load_head(bytes.data, bytes.size);
  uint64_t tail = load_head(bytes.data + 8, bytes.size - std::min<size_t>(bytes.size, 8));
  if (LG_LIKELY(!((head | tail) & 0x8080808080808080) & (bytes.size <= 16))) return bytes.size;
  for (size_t at = 0, size; at < bytes.size; at += size)
    if (!(size = valid_char_size(bytes.data + at, bytes.size - at))) return false;
  return true;
}

}  // namespace lexigraft::bpe
