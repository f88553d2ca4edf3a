// Groups the characters that belong to the same sets of a program into classes.
#pragma once

#include "program.hpp"

namespace lexigraft::patterns {

class Alphabet {
 public:
  explicit Alphabet(const std::vector<CharSet>& sets) {
    starts_ = {0, kNoChar};
    for (const CharSet& set : sets)
      for (auto [first, last] : set.ranges()) starts_.push_back(first), starts_.push_back(last + 1);
    std::sort(starts_.begin(), starts_.end());
    starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
    if (!(is_exact = classify(sets))) starts_ = {0, kNoChar}, classes_ = {0}, examples = {0};
    examples.push_back(kNoChar);
    for (size_t i = 0; starts_[i] < kPlane; ++i) plane_.resize(std::min(starts_[i + 1], kPlane), classes_[i]);
  }

  bool is_exact;                   // false if there were too many classes; then there is only one
  std::vector<uint32_t> examples;  // a character of each class

  size_t size() const { return examples.size(); }
  size_t edge() const { return size() - 1; }  // the class of kNoChar
  const uint16_t* first_plane() const { return plane_.data(); }
  LG_INLINE size_t operator[](uint32_t c) const { return LG_LIKELY(c < kPlane) ? plane_[c] : classes_[stretch_of(c)]; }

  // The classes that have a character outside `set`.
  std::vector<size_t> classes_beyond(const CharSet& set) const {
    std::vector<size_t> found;
    for (size_t i = 0; i < classes_.size(); ++i)
      if (!set.covers(starts_[i], starts_[i + 1] - 1)) found.push_back(classes_[i]);
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

 private:
  static constexpr uint32_t kPlane = 0x10000;
  static constexpr size_t kMostClasses = 4096, kMostSteps = 4'000'000;

  size_t stretch_of(uint32_t c) const {
    return size_t(std::upper_bound(starts_.begin(), starts_.end(), c) - starts_.begin()) - 1;
  }

  // Each set in turn moves its members out of their groups, into one new group for each old one.
  bool classify(const std::vector<CharSet>& sets) {
    std::vector<uint32_t> groups(starts_.size() - 1), moved_to(1);
    size_t steps = 0;
    for (const CharSet& set : sets) {
      size_t first_new = moved_to.size();
      for (auto [first, last] : set.ranges()) {
        for (size_t i = stretch_of(first); starts_[i] <= last; ++i, ++steps) {
          if (moved_to[groups[i]] < first_new) moved_to[groups[i]] = uint32_t(moved_to.size()), moved_to.push_back(0);
          groups[i] = moved_to[groups[i]];
        }
      }
      if (steps > kMostSteps) return false;
    }
    std::vector<uint32_t> class_of(moved_to.size(), kNowhere);
    for (size_t i = 0; i < groups.size(); ++i) {
      if (class_of[groups[i]] == kNowhere)
        class_of[groups[i]] = uint32_t(examples.size()), examples.push_back(starts_[i]);
      classes_.push_back(uint16_t(class_of[groups[i]]));
    }
    return examples.size() <= kMostClasses;
  }

  std::vector<uint32_t> starts_;   // of the stretches of characters in which no set starts or ends
  std::vector<uint16_t> classes_;  // of each stretch
  std::vector<uint16_t> plane_;    // the class of each character below U+10000
};

}  // namespace lexigraft::patterns
