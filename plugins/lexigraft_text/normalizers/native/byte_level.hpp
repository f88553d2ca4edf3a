// ByteLevel. It also runs on every word that misses the cache, so it sets nothing up.
#pragma once

#include "lexigraft/kernel.hpp"

namespace lexigraft::normalizers {

class ByteLevel {
 public:
  // 256 characters of one or two bytes. Those of one byte stand for themselves.
  explicit ByteLevel(Text alphabet) {
    size_t at = 0;
    for (Spelling& spelling : spellings_) {
      spelling.size = uint16_t(char_size(alphabet[at]));
      std::memcpy(spelling.bytes, alphabet.data + at, spelling.size);
      at += spelling.size;
    }
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    uint8_t *start = out.room(2 * text.size), *cursor = start;
    for (size_t at = 0; at < text.size; ++at) {
      const Spelling& spelling = spellings_[text[at]];
      std::memcpy(cursor, spelling.bytes, 2);
      cursor += spelling.size;
    }
    if (size_t(cursor - start) == text.size) return LG_UNCHANGED;
    out.commit(cursor);
    if (edits) list_edits(text, edits);
    return LG_OK;
  }

 private:
  struct Spelling {
    uint8_t bytes[2];
    uint16_t size;
  };

  void list_edits(Text text, Output<lg_edit> edits) const {
    for (uint32_t at = 0, to = 0; at < text.size;) {
      auto size = uint32_t(char_size(text[at]));
      uint32_t new_size = size * spellings_[text[at]].size;
      if (new_size != size) edits.push({{at, at + size}, {to, to + new_size}});
      at += size, to += new_size;
    }
  }

  Spelling spellings_[256] = {};
};

}  // namespace lexigraft::normalizers
