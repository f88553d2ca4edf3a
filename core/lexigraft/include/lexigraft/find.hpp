// Searching a text for a string in linear time, which std::string_view::find does not promise.
#pragma once

#include <vector>

#include "lexigraft/text.hpp"

namespace lexigraft {

// Calls `found(start)` for each match of a pattern that is not empty, from the left. Matches do not overlap.
template <class Found>
void for_each_match(Text text, std::string_view pattern, Found found) {
  std::string_view view = text.view();
  size_t size = pattern.size();
  if (size <= 32 || size > text.size) {
    for (size_t at = 0; (at = view.find(pattern, at)) != view.npos; at += size) found(at);
    return;
  }
  // Knuth, Morris and Pratt: borders[n] is the longest proper prefix of the first n bytes that also ends them.
  std::vector<size_t> borders(size + 1);
  auto extend = [&](size_t matched, char next) {
    while (matched && pattern[matched] != next) matched = borders[matched];
    return matched + (pattern[matched] == next);
  };
  for (size_t at = 1; at < size; ++at) borders[at + 1] = extend(borders[at], pattern[at]);
  for (size_t at = 0, matched = 0; at < text.size; ++at) {
    if (!matched && (at = view.find(pattern[0], at)) == view.npos) return;
    if ((matched = extend(matched, view[at])) == size) found(at + 1 - size), matched = 0;
  }
}

}  // namespace lexigraft
