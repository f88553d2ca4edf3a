// The twin of graphemes.py.
#pragma once

#include "code_map.hpp"

namespace lexigraft::normalizers {

class Graphemes {
 public:
  explicit Graphemes(const UnicodeTables& tables) {
    constexpr std::pair<const char*, uint16_t> kTables[] = {
        {"grapheme_control", kControl},
        {"grapheme_mark", kMark},
        {"grapheme_extend", kExtend},
        {"grapheme_prepend", kPrepend},
        {"grapheme_pictograph", kPictograph},
        {"grapheme_l", kL},
        {"grapheme_v", kV},
        {"grapheme_t", kT},
        {"grapheme_lv", kLV},
        {"grapheme_lvt", kLVT},
        {"conjunct_consonant", kConsonant},
        {"conjunct_linker", kLinker},
        {"conjunct_extend", kConjunctExtend},
    };
    for (const auto& table : kTables) tables.update(table.first, kinds_, [&](uint16_t& kind) { kind |= table.second; });
  }

  // Whether the characters before and after `at`, which is inside the text, are in one cluster.
  LG_INLINE bool continues(Text text, size_t at) const {
    size_t start = at;
    uint32_t previous = previous_char(text.data, start), next = char_at(text, at);
    uint16_t before = kinds_[previous], after = kinds_[next];
    if ((before | after) & kControl) return previous == '\r' && next == '\n';
    if (after & kMark || before & kPrepend) return true;
    if (after & kPictograph) return previous == kJoiner && look_back(text, start, kExtend).base & kPictograph;
    if (after & kConsonant) {
      Run run = look_back(text, at, kConjunctExtend);
      return run.marks & kLinker && run.base & kConsonant;
    }
    if (before & kL) return after & (kL | kV | kLV | kLVT);
    return (before & (kV | kLV) && after & (kV | kT)) || (before & (kT | kLVT) && after & kT);
  }

 private:
  static constexpr uint16_t kControl = 0x1, kMark = 0x2, kExtend = 0x4, kPrepend = 0x8, kPictograph = 0x10;
  static constexpr uint16_t kL = 0x20, kV = 0x40, kT = 0x80, kLV = 0x100, kLVT = 0x200;
  static constexpr uint16_t kConsonant = 0x400, kLinker = 0x800, kConjunctExtend = 0x1000;
  static constexpr uint32_t kJoiner = 0x200D;

  // The kinds of the character before a run of marks, and those of all the marks together.
  struct Run {
    uint16_t base = 0, marks = 0;
  };

  Run look_back(Text text, size_t at, uint16_t mark) const {
    Run run;
    while (at > 0) {
      uint16_t kind = kinds_[previous_char(text.data, at)];
      if (!(kind & mark)) return {kind, run.marks};
      run.marks |= kind;
    }
    return run;
  }

  CodeMap<uint16_t> kinds_;
};

}  // namespace lexigraft::normalizers
