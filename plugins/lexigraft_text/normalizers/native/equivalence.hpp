// Unicode decomposition and composition, as forms.py defines them.
#pragma once

#include <unordered_map>

#include "tracing.hpp"

namespace lexigraft::normalizers {

namespace hangul {

constexpr uint32_t kSyllable = 0xAC00, kLead = 0x1100, kVowel = 0x1161, kNoTrail = 0x11A7;
constexpr uint32_t kLeads = 19, kVowels = 21, kTrails = 28, kSyllables = kLeads * kVowels * kTrails;

inline bool is_syllable(uint32_t c) { return c - kSyllable < kSyllables; }

// 0 if there is none.
inline uint32_t composite(uint32_t first, uint32_t second) {
  if (first - kLead < kLeads && second - kVowel < kVowels)
    return kSyllable + ((first - kLead) * kVowels + second - kVowel) * kTrails;
  bool is_trail = second > kNoTrail && second < kNoTrail + kTrails;
  return is_trail && is_syllable(first) && (first - kSyllable) % kTrails == 0 ? first + second - kNoTrail : 0;
}

}  // namespace hangul

class Equivalence {
 public:
  struct Properties {
    uint16_t offset = 0;  // of the decomposition
    uint8_t size = 0;     // 0 for a Hangul syllable too
    uint8_t combining_class = 0;
    bool is_first = false, is_second = false;  // of a pair that composes
  };

  Equivalence(const UnicodeTables& tables, bool compatible, bool composed) {
    tables.mapping("combining_class",
                   [&](uint32_t c, auto rank) { properties_.at(c).combining_class = uint8_t(rank[0]); });
    auto add_decomposition = [&](uint32_t c, std::u32string_view parts) {
      Properties& properties = properties_.at(c);
      properties.offset = uint16_t(parts_.size()), properties.size = uint8_t(parts.size());
      parts_ += parts;
    };
    tables.mapping("canonical", add_decomposition);
    if (compatible) tables.mapping("compatible", add_decomposition);
    if (!composed) return;
    tables.mapping("composite", [&](uint32_t c, std::u32string_view pair) {
      properties_.at(pair[0]).is_first = true;
      properties_.at(pair[1]).is_second = true;
      composites_[uint64_t{pair[0]} << 32 | pair[1]] = c;
    });
    auto make_second = [](Properties& properties) { properties.is_second = true; };
    properties_.update(hangul::kVowel, hangul::kVowel + hangul::kVowels - 1, make_second);
    properties_.update(hangul::kNoTrail + 1, hangul::kNoTrail + hangul::kTrails - 1, make_second);
  }

  Properties operator[](uint32_t c) const { return properties_[c]; }

  // Calls `visit(c)` for each character that decomposes, is a mark, or composes with one before it; but not for Hangul
  // syllables.
  template <class Visit>
  void for_each(Visit visit) const {
    properties_.for_each([&](uint32_t c, uint32_t, Properties properties) {
      if (properties.size || properties.combining_class || properties.is_second) visit(c);
    });
  }

  // Whether a character may change places or compose with those before it.
  bool leans_back(uint32_t c) const {
    Properties first = properties_[properties_[c].size ? parts_[properties_[c].offset] : c];
    return first.combining_class || first.is_second;
  }

  // Appends the parts of a character.
  void decompose(Traced whole, std::vector<Traced>& chars) const {
    auto add = [&](uint32_t part) { chars.push_back({part, whole.start, whole.end}); };
    if (hangul::is_syllable(whole.c)) {
      using namespace hangul;
      uint32_t index = whole.c - kSyllable;
      add(kLead + index / kTrails / kVowels);
      add(kVowel + index / kTrails % kVowels);
      if (index % kTrails) add(kNoTrail + index % kTrails);
    } else if (Properties properties = properties_[whole.c]; properties.size) {
      for (size_t i = 0; i < properties.size; ++i) add(parts_[properties.offset + i]);
    } else {
      add(whole.c);
    }
  }

  void sort_marks(std::vector<Traced>& chars) const {
    auto is_starter = [&](Traced one) { return class_of(one) == 0; };
    auto goes_before = [&](Traced one, Traced other) { return class_of(one) < class_of(other); };
    for (auto start = chars.begin(); start != chars.end();) {
      auto end = std::find_if(start, chars.end(), is_starter);
      if (!std::is_sorted(start, end, goes_before)) std::stable_sort(start, end, goes_before);
      start = std::find_if_not(end, chars.end(), is_starter);
    }
  }

  // 0 if there is none.
  uint32_t composite(uint32_t first, uint32_t second) const {
    if (!properties_[second].is_second) return 0;
    if (!properties_[first].is_first) return hangul::composite(first, second);
    auto found = composites_.find(uint64_t{first} << 32 | second);
    return found == composites_.end() ? 0 : found->second;
  }

  void compose(std::vector<Traced>& chars) const {
    Traced *starter = nullptr, *end = chars.data();
    for (Traced next : chars) {
      if (starter && (starter == end - 1 || class_of(end[-1]) < class_of(next))) {
        if (uint32_t both = composite(starter->c, next.c)) {
          *starter = {both, std::min(starter->start, next.start), std::max(starter->end, next.end)};
          continue;
        }
      }
      if (class_of(next) == 0) starter = end;
      *end++ = next;
    }
    chars.resize(size_t(end - chars.data()));
  }

 private:
  uint8_t class_of(Traced one) const { return properties_[one.c].combining_class; }

  CodeMap<Properties> properties_;
  std::u32string parts_;
  std::unordered_map<uint64_t, uint32_t> composites_;
};

}  // namespace lexigraft::normalizers
