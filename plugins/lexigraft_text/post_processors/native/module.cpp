// The twin of SpaceTrimming in byte_level.py.
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <vector>

#include "lexigraft/kernel.hpp"

namespace lexigraft {
namespace {

class SpaceTrimmer {
 public:
  SpaceTrimmer(Text spaces, bool add_prefix_space) : add_prefix_space_(add_prefix_space) {
    for (size_t at = 0; at < spaces.size;) {
      uint32_t c = next_char(spaces.data, at);
      spaces_.resize(std::max<size_t>(spaces_.size(), c + 1));
      spaces_[c] = true;
    }
  }

  lg_span trim(Text token, bool first, lg_span span) const {
    uint32_t leading = 0, trailing = 0;
    for (size_t at = 0; at < token.size && is_space(next_char(token.data, at));) ++leading;
    for (size_t at = token.size; at && is_space(previous_char(token.data, at));) ++trailing;
    if (!(leading == 1 && add_prefix_space_ && (first || !span.start)))
      span.start = std::min(span.start + leading, span.end);
    if (trailing <= span.end) span.end = std::max(span.end - trailing, span.start);
    return span;
  }

 private:
  bool is_space(uint32_t c) const { return c < spaces_.size() && spaces_[c]; }

  std::vector<uint8_t> spaces_;
  bool add_prefix_space_;
};

}  // namespace

NB_MODULE(_native, m) {
  nb::set_leak_warnings(false);
  m.def("space_trimmer", [](std::string_view spaces, bool add_prefix_space) {
    return trim_kernel(std::make_unique<SpaceTrimmer>(spaces, add_prefix_space));
  });
}

}  // namespace lexigraft
