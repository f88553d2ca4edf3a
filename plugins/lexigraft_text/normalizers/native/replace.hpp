// Replace, for a string and for a run of certain characters.
#pragma once

#include <memory>

#include "code_map.hpp"
#include "lexigraft/find.hpp"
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

#if LG_SIMD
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

  LG_SIMD_CODE void expand(Text text, Output<uint8_t> out) const {
    constexpr size_t kStretch = 2048;
    const simd::Bytes wanted = simd::Bytes{} + byte_;
    const uint64_t first_half[2] = {UINT64_MAX, 0}, second_half[2] = {0, content_};
    const simd::Bytes for_text = simd::repeat(first_half), content = simd::repeat(second_half);
    out.room(text.size);
    for (size_t at = 0; at < text.size;) {
      size_t end = std::min(text.size, at + kStretch);
      uint8_t* cursor = out.room((end - at) * kLongest);
      for (; at < end; at += simd::kBytes) {
        uint64_t found = simd::top_bits(simd::Bytes(simd::load(text.data + at) == wanted));
        found &= (uint64_t{1} << std::min(simd::kBytes, end - at)) - 1;
        for (size_t part = 0; part < simd::kBytes; part += 8, found >>= 8) {
          simd::Bytes source =
              (simd::Bytes(simd::Longs{} + load<uint64_t>(text.data + at + part)) & for_text) | content;
          for (size_t i = 0; i < 8 * kLongest; i += simd::kBytes)
            simd::store(cursor + i, simd::shuffle(source, simd::load(shuffles_[found & 0xFF] + i)));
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
#if LG_SIMD
    if (use_simd() && pattern.size() == 1 && content.size <= ByteExpander::kLongest)
      expander_ = std::make_unique<ByteExpander>(uint8_t(pattern[0]), content_.text());
#endif
  }

  // A match that can contain a space or a line feed could overlap another, and so depend on text far away.
  uint32_t flags() const {
    if (pattern_.size() == char_size(uint8_t(pattern_[0]))) return LG_ADJACENT;
    return !is_long() && pattern_.find_first_of(" \n") == pattern_.npos ? LG_LOCAL : 0;
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
#if LG_SIMD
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
      for_each_match(text, pattern_, replace_at);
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
#if LG_SIMD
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
