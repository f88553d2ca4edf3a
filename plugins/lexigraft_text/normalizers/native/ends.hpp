// Strip and Prepend.
#pragma once

#include "code_map.hpp"
#include "splicer.hpp"

namespace lexigraft::normalizers {

class Strip {
 public:
  Strip(const UnicodeTables& tables, bool left, bool right)
      : spaces_(tables.members("white_space")), left_(left), right_(right) {}

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    size_t start = 0, end = text.size;
    for (size_t at = start; left_ && at < end && spaces_[next_char(text.data, at)];) start = at;
    for (size_t at = end; right_ && at > start && spaces_[previous_char(text.data, at)];) end = at;
    Splicer splicer(text, out, edits);
    if (start > 0) splicer.open(0, start, 0);
    if (end < text.size) splicer.open(end, text.size, 0);
    return splicer.finish();
  }

 private:
  CodeMap<uint8_t> spaces_;
  bool left_, right_;
};

class Prepend {
 public:
  explicit Prepend(Text prefix) : prefix_(prefix) {}

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    if (text.size == 0 || prefix_.size() == 0) return LG_UNCHANGED;
    Text first = text.slice(0, char_size(text[0]));
    Splicer splicer(text, out, edits);
    copy_padded(first, copy_padded(prefix_.text(), splicer.open(0, first.size, prefix_.size() + first.size)));
    return splicer.finish();
  }

 private:
  PaddedText prefix_;
};

}  // namespace lexigraft::normalizers
