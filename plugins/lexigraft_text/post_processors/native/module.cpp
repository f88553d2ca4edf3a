// The twin of SpaceTrimming in byte_level.py.
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <vector>

#include "lexigraft/kernel.hpp"

namespace lexigraft {
namespace {

class CharFlags {
 public:
  explicit CharFlags(Text members) {
    for (size_t at = 0; at < members.size;) {
      uint32_t c = next_char(members.data, at);
      flags_.resize(std::max<size_t>(flags_.size(), c + 1));
      flags_[c] = true;
    }
  }

  bool has(uint32_t c) const { return c < flags_.size() && flags_[c]; }

 private:
  std::vector<uint8_t> flags_;
};

class SpaceTrimmer {
 public:
  SpaceTrimmer(Text spaces, Text continuation_bytes, bool add_prefix_space)
      : spaces_(spaces), continuation_bytes_(continuation_bytes), add_prefix_space_(add_prefix_space) {}

  lg_span trim(Text token, bool first, lg_span span) const {
    uint32_t leading = 0, trailing = 0;
    for (size_t at = 0; at < token.size && spaces_.has(next_char(token.data, at));) ++leading;
    for (size_t at = token.size; at && spaces_.has(previous_char(token.data, at));) ++trailing;
    bool opens_text = add_prefix_space_ && (first || !span.start);
    if (!(leading == 1 && (opens_text || space_was_added(token, span))))
      span.start = std::min(span.start + leading, span.end);
    if (trailing <= span.end) span.end = std::max(span.end - trailing, span.start);
    return span;
  }

 private:
  static constexpr uint32_t kByteLevelSpace = 0x120;

  bool space_was_added(Text token, lg_span span) const {
    size_t at = 0, characters = 1;
    if (next_char(token.data, at) != kByteLevelSpace) return false;
    // The space takes two bytes, so this settles the usual case of an ASCII word after a real space without counting.
    if (span.end - span.start >= token.size - 1) return false;
    while (at < token.size) characters += !continuation_bytes_.has(next_char(token.data, at));
    return span.end - span.start + 1 == characters;
  }

  CharFlags spaces_, continuation_bytes_;
  bool add_prefix_space_;
};

}  // namespace

NB_MODULE(_native, m) {
  nb::set_leak_warnings(false);
  m.def("space_trimmer", [](std::string_view spaces, std::string_view continuation_bytes, bool add_prefix_space) {
    return trim_kernel(std::make_unique<SpaceTrimmer>(spaces, continuation_bytes, add_prefix_space));
  });
}

}  // namespace lexigraft
