// BertNormalizer, with its four steps folded into one table.
#pragma once

#include <optional>

#include "char_table.hpp"
#include "equivalence.hpp"

namespace lexigraft::normalizers {

class Bert {
 public:
  // The steps enter the table from the last to the first, since each acts on what the earlier ones leave.
  Bert(const UnicodeTables& tables, bool clean_text, bool handle_chinese_chars, bool strip_accents, bool lowercase) {
    if (lowercase) add_lowercase(tables);
    if (strip_accents) add_accents(tables);
    if (handle_chinese_chars)
      tables.update("bert_chinese", table_.entries, [](Entry& entry) { entry.flags |= Entry::kPadded; });
    if (clean_text) {
      replace_all(tables, "white_space", " ");
      replace_all(tables, "bert_control", "");
      controls_ = tables.members("bert_control");
    }
    table_.index();
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    std::vector<Traced> chars;
    return table_.rewrite(text, out, edits,
                          [&](Splicer& splicer, size_t start) { return sort_surviving_marks(splicer, start, chars); });
  }

 private:
  void replace_all(const UnicodeTables& tables, const char* name, std::string_view replacement) {
    tables.ranges(name, [&](uint32_t first, uint32_t last) { table_.replace(first, last, replacement); });
  }

  void add_lowercase(const UnicodeTables& tables) {
    tables.mapping("lowercase", [&](uint32_t c, std::u32string_view lower) {
      std::string bytes;
      for (uint32_t part : lower) append_char(bytes, part);
      table_.replace(c, c, Text(bytes));
    });
  }

  void add_accents(const UnicodeTables& tables) {
    replace_all(tables, "bert_accent", "");
    const Equivalence& equivalence = equivalence_.emplace(tables, false, false);
    std::vector<Traced> parts;
    auto add = [&](uint32_t c) {
      parts.clear();
      equivalence.decompose({c, 0, 1}, parts);
      std::string bytes;
      bool keeps_a_mark = false;
      for (Traced part : parts) {
        if (Entry entry = table_.entries[part.c]; entry.flags & Entry::kReplaced) {
          bytes += table_.replacement(entry).view();
        } else {
          append_char(bytes, part.c);
          keeps_a_mark |= equivalence[part.c].combining_class != 0;
        }
      }
      if (parts[0].c != c) table_.replace(c, c, Text(bytes));
      if (keeps_a_mark) table_.entries.at(c).flags |= Entry::kContextual;
    };
    equivalence.for_each(add);
    // The letters of a Hangul syllable are no marks, and have no case.
    for (uint32_t c = hangul::kSyllable; hangul::is_syllable(c); ++c) {
      uint32_t index = c - hangul::kSyllable, trail = index % hangul::kTrails, rest = index / hangul::kTrails;
      uint8_t bytes[9];
      put_char(
          put_char(put_char(bytes, hangul::kLead + rest / hangul::kVowels), hangul::kVowel + rest % hangul::kVowels),
          hangul::kNoTrail + trail);
      table_.replace(c, c, {bytes, size_t(trail ? 9 : 6)});
    }
  }

  // The order of marks shows only in the few that are not dropped as accents. They have no case.
  size_t sort_surviving_marks(Splicer& splicer, size_t start, std::vector<Traced>& chars) const {
    Text text = splicer.text();
    size_t end = start;
    chars.clear();
    for (size_t next = start; next < text.size; end = next) {
      uint32_t c = next_char(text.data, next);
      if (controls_[c]) continue;
      if (end > start && !equivalence_->leans_back(c)) break;
      equivalence_->decompose({c, uint32_t(end), uint32_t(next)}, chars);
    }
    equivalence_->sort_marks(chars);
    auto is_accent = [&](Traced part) { return table_.entries[part.c].flags & Entry::kReplaced; };
    chars.erase(std::remove_if(chars.begin(), chars.end(), is_accent), chars.end());
    splice_traced(splicer, start, end, chars);
    return end;
  }

  CharTable table_;
  CodeMap<uint8_t> controls_;
  std::optional<Equivalence> equivalence_;
};

}  // namespace lexigraft::normalizers
