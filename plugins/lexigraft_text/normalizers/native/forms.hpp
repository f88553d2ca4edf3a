// NFC, NFD, NFKC and NFKD.
#pragma once

#include "char_table.hpp"
#include "equivalence.hpp"

namespace lexigraft::normalizers {

// A character that stands alone is looked up. One that leans back is normalized with its segment: the whole run of
// such characters, and the one before the run.
class NormalForm {
 public:
  NormalForm(const UnicodeTables& tables, bool compatible, bool composed)
      : equivalence_(tables, compatible, composed), composed_(composed) {
    std::vector<Traced> chars;
    auto add = [&](uint32_t c) {
      chars.clear();
      equivalence_.decompose({c, 0, 1}, chars);
      if (composed) equivalence_.compose(chars);
      if (chars.size() > 1 || chars[0].c != c) {
        std::string bytes;
        for (Traced part : chars) append_char(bytes, part.c);
        table_.replace(c, c, Text(bytes));
      }
      if (equivalence_.leans_back(c)) table_.entries.at(c).flags |= Entry::kContextual;
    };
    equivalence_.for_each(add);
    for (uint32_t c = hangul::kSyllable; !composed && hangul::is_syllable(c); ++c) add(c);
    table_.index();
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    std::vector<Traced> chars;
    return table_.rewrite(text, out, edits, [&](Splicer& splicer, size_t start) {
      if (start > 0) previous_char(text.data, start);
      size_t end = end_if_normal(text, start);
      return end ? end : normalize_segment(splicer, start, chars);
    });
  }

 private:
  // The end of a segment in which nothing decomposes, moves or composes, as is usual in Indic scripts; else 0.
  size_t end_if_normal(Text text, size_t at) const {
    uint32_t starter = 0, last_class = 0;
    do {
      uint32_t c = next_char(text.data, at);
      Equivalence::Properties properties = equivalence_[c];
      if (properties.size || hangul::is_syllable(c)) return 0;
      if (properties.is_second && equivalence_.composite(starter, c)) return 0;
      if (properties.combining_class == 0)
        starter = c;
      else if (properties.combining_class < last_class)
        return 0;
      last_class = properties.combining_class;
    } while (table_.is_contextual(text, at));
    return at;
  }

  size_t normalize_segment(Splicer& splicer, size_t start, std::vector<Traced>& chars) const {
    Text text = splicer.text();
    size_t end = start;
    chars.clear();
    do {
      uint32_t from = uint32_t(end), c = next_char(text.data, end);
      equivalence_.decompose({c, from, uint32_t(end)}, chars);
    } while (table_.is_contextual(text, end));
    equivalence_.sort_marks(chars);
    if (composed_) equivalence_.compose(chars);
    splicer.rewind(start);
    splice_traced(splicer, start, end, chars);
    return end;
  }

  Equivalence equivalence_;
  bool composed_;
  CharTable table_;
};

}  // namespace lexigraft::normalizers
