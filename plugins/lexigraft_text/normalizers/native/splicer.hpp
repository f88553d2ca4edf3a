// Builds a rewritten text from its edits.
#pragma once

#include "bytes.hpp"
#include "lexigraft/kernel.hpp"

namespace lexigraft::normalizers {

// Takes edits in order. The text between them is copied late, so one that needs no edit is never copied.
class Splicer {
 public:
  // `ascii`, if given, is applied to the text between edits.
  Splicer(Text text, Output<uint8_t> out, Output<lg_edit> edits, const AsciiMap* ascii = nullptr)
      : text_(text), out_(out), edits_(edits), ascii_(ascii) {}

  Text text() const { return text_; }

  // Returns where the caller must write the `size` bytes that take the place of text[start:end].
  LG_INLINE uint8_t* open(size_t start, size_t end, size_t size) {
    uint8_t* place = copy_up_to(start, size);
    last_start_ = start, last_place_ = place;
    done_ = end, cursor_ = place + size;
    if (edits_) {
      auto to = uint32_t(place - out_.data());
      edits_.push({{uint32_t(start), uint32_t(end)}, {to, to + uint32_t(size)}});
    }
    return place;
  }

  // `padded` must be followed by LG_PADDING readable bytes.
  LG_INLINE void replace(size_t start, size_t end, Text padded) { copy_padded(padded, open(start, end, padded.size)); }

  // Takes back the last edit if it reaches past `start`, for a character that turns out to belong with the next.
  void rewind(size_t start) {
    if (done_ <= start) return;
    done_ = last_start_, cursor_ = last_place_;
    if (edits_) edits_.resize(edits_.size() - 1);
  }

  // The kernel's status.
  int finish() {
    if (!cursor_ && !(ascii_ && ascii_->changes(text_))) return LG_UNCHANGED;
    out_.commit(copy_up_to(text_.size, 0));
    return LG_OK;
  }

 private:
  // Also makes room for `more` bytes after the copy, and returns where they go.
  LG_INLINE uint8_t* copy_up_to(size_t end, size_t more) {
    Text kept = text_.slice(done_, end);
    if (LG_UNLIKELY(kept.size + more >= size_t(limit_ - cursor_))) {
      if (cursor_) out_.commit(cursor_);
      cursor_ = out_.room(text_.size - done_ + more + 1);
      limit_ = out_.data() + out_.buffer()->capacity;
    }
    if (!ascii_) return copy_padded(kept, cursor_);
    if (kept.size) ascii_->copy(kept, cursor_);
    return cursor_ + kept.size;
  }

  Text text_;
  Output<uint8_t> out_;
  Output<lg_edit> edits_;
  const AsciiMap* ascii_;
  size_t done_ = 0, last_start_ = 0;
  uint8_t *cursor_ = nullptr, *limit_ = nullptr, *last_place_ = nullptr;  // null until the first edit
};

}  // namespace lexigraft::normalizers
