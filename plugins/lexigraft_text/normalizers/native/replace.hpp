// Replace, for a string and for a run of certain characters.
#pragma once

#include <memory>

#include "code_map.hpp"
#include "splicer.hpp"

namespace lexigraft::normalizers {

// Finds where matches may start, a block at a time: a byte of `first`, with one of `later` at `distance` from it.
struct Candidates {
  ByteSet first, later;
  size_t distance = 0;

  // `try_at(start)` returns where to go on: the end of a match, or `start`.
  template <class Try>
  LG_INLINE void for_each(Text text, Try try_at) const {
    for (size_t block = 0, done = 0; block + distance < text.size; block = std::max(block + kBlock, done)) {
      uint64_t found = first.find(text, block);
      if (found && distance) found &= later.find(text, block + distance);
      for (; found; found &= found - 1)
        if (size_t start = block + size_t(__builtin_ctzll(found)); start >= done) done = try_at(start);
    }
  }
};

#if LG_X86
// Replaces one byte by up to four with no branch on the text, for the spaces of SentencePiece-style pipelines.
class ByteExpander {
 public:
  static constexpr size_t kLongest = 4;

  ByteExpander(uint8_t byte, Text content) : byte_(byte), content_(load_head(content.data, content.size)) {
    // Each shuffle draws on eight bytes of text, followed by the content.
    for (size_t found = 0; found < 256; ++found) {
      uint8_t size = 0;
      for (uint8_t at = 0; at < 8; ++at) {
        if (found >> at & 1)
          for (uint8_t i = 0; i < content.size; ++i) shuffles_[found][size++] = 8 + i;
        else
          shuffles_[found][size++] = at;
      }
      sizes_[found] = size;
    }
  }

  LG_AVX2 void expand(Text text, Output<uint8_t> out) const {
    constexpr size_t kStretch = 2048;
    const __m256i wanted = _mm256_set1_epi8(char(byte_)), content = _mm256_set1_epi64x(int64_t(content_));
    out.room(text.size);
    for (size_t at = 0; at < text.size;) {
      size_t end = std::min(text.size, at + kStretch);
      uint8_t* cursor = out.room((end - at) * kLongest);
      for (; at < end; at += 32) {
        auto found = uint32_t(_mm256_movemask_epi8(_mm256_cmpeq_epi8(load_32(text.data + at), wanted)));
        found = _bzhi_u32(found, unsigned(std::min<size_t>(32, end - at)));
        for (size_t part = 0; part < 32; part += 8, found >>= 8) {
          __m256i source = _mm256_unpacklo_epi64(_mm256_set1_epi64x(load<int64_t>(text.data + at + part)), content);
          store_32(cursor, _mm256_shuffle_epi8(source, load_32(shuffles_[found & 0xFF])));
          cursor += sizes_[found & 0xFF];
        }
      }
      out.commit(cursor - (at - end));  // without the padding that the last round copied
    }
  }

 private:
  uint8_t byte_;
  uint64_t content_;
  alignas(32) uint8_t shuffles_[256][32] = {};
  uint8_t sizes_[256];
};
#endif

class StringReplacer {
 public:
  // The pattern is not empty.
  StringReplacer(std::string_view pattern, Text content) : pattern_(pattern), content_(content) {
    candidates_.first.add(uint8_t(pattern.front()));
    candidates_.later.add(uint8_t(pattern.back()));
    candidates_.distance = pattern.size() - 1;
#if LG_X86
    if (use_avx2() && pattern.size() == 1 && content.size <= ByteExpander::kLongest)
      expander_ = std::make_unique<ByteExpander>(uint8_t(pattern[0]), content_.text());
#endif
  }

  // A match that can contain a space or a line feed could overlap another, and so depend on text far away.
  uint32_t flags() const {
    if (pattern_.size() == char_size(uint8_t(pattern_[0]))) return LG_ADJACENT;
    return !is_long() && pattern_.find_first_of(" \n") == pattern_.npos ? LG_LOCAL : 0;
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
#if LG_X86
    if (expander_ && !edits) {
      if (!candidates_.first.occurs_in(text)) return LG_UNCHANGED;
      expander_->expand(text, out);
      return LG_OK;
    }
#endif
    Splicer splicer(text, out, edits);
    Text content = content_.text();
    size_t size = pattern_.size();
    auto replace_at = [&](size_t start) { return splicer.replace(start, start + size, content), start + size; };
    if (is_long()) {
      // Comparing a long pattern at every candidate could take quadratic time.
      for (size_t at = 0; const void* found = memmem(text.data + at, text.size - at, pattern_.data(), size);)
        at = replace_at(size_t(static_cast<const uint8_t*>(found) - text.data));
    } else {
      candidates_.for_each(text, [&](size_t start) {
        return size <= 2 || text.slice(start, start + size).view() == pattern_ ? replace_at(start) : start;
      });
    }
    return splicer.finish();
  }

 private:
  bool is_long() const { return pattern_.size() > 32; }

  std::string pattern_;
  PaddedText content_;
  Candidates candidates_;
#if LG_X86
  std::unique_ptr<ByteExpander> expander_;
#endif
};

// Replaces each run of at least `least` of `chars`.
class RunReplacer {
 public:
  RunReplacer(Text chars, size_t least, Text content) : least_(least), content_(content) {
    for (size_t at = 0; at < chars.size;) {
      candidates_.first.add(chars[at]);
      candidates_.later.add(chars[chars[at] < 0x80 ? at : at + 1]);
      members_.at(next_char(chars.data, at)) = true;
    }
    // A space that stands alone and becomes a space needs no visit, and in prose nearly every run is one.
    skips_lone_spaces_ = least == 1 && content.view() == " " && members_[' '];
    space_.add(' ');
    if (least > 1) {
      // The second byte of a run is in its first character, or starts its second.
      for (size_t at = 0; at < chars.size; at += char_size(chars[at])) candidates_.later.add(chars[at]);
      candidates_.distance = 1;
    }
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    Splicer splicer(text, out, edits);
    Text content = content_.text();
    auto try_at = [&](size_t start) {
      size_t end = start, count = 0;
      for (size_t next = start; next < text.size && members_[next_char(text.data, next)]; end = next) ++count;
      bool stays = end - start == 1 && content.size == 1 && content[0] == text[start];
      if (count >= least_ && !stays) splicer.replace(start, end, content);
      return end;
    };
    if (!skips_lone_spaces_) return candidates_.for_each(text, try_at), splicer.finish();
    for (size_t block = 0, done = 0; block < text.size; block = std::max(block + kBlock, done)) {
      uint64_t found = candidates_.first.find(text, block), followed = found >> 1 | uint64_t{1} << (kBlock - 1);
      for (found &= followed | ~space_.find(text, block); found; found &= found - 1)
        if (size_t start = block + size_t(__builtin_ctzll(found)); start >= done) done = try_at(start);
    }
    return splicer.finish();
  }

 private:
  size_t least_;
  PaddedText content_;
  Candidates candidates_;
  CodeMap<uint8_t> members_;
  bool skips_lone_spaces_;
  ByteSet space_;
};

}  // namespace lexigraft::normalizers
