#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "class_splitter.hpp"
#include "prefix.hpp"
#include "scanner.hpp"

namespace lexigraft {
namespace {

nb::capsule class_splitter(const Ranges& members, const Ranges& dropped, bool cut_before, bool cut_after, uint32_t most,
                           bool words) {
  auto splitter =
      std::make_unique<ClassSplitter>(members, dropped, ClassSplitter::Options{cut_before, cut_after, most});
  uint32_t flags = splitter->flags() | (words ? LG_WORDS : 0);
  return split_kernel(std::move(splitter), flags);
}

template <Family kFamily>
nb::capsule scanner_of(CharTable table, ScannerOptions options) {
  return split_kernel(std::make_unique<Scanner<kFamily>>(std::move(table), options), LG_LOCAL | LG_WORDS);
}

nb::capsule scanner(std::string_view name, bool contractions, uint32_t most_digits, bool slash_follows_newline,
                    bool whole_trailing_space, const Ranges& letter, const Ranges& number, const Ranges& space,
                    const Ranges& upper, const Ranges& lower, const Ranges& mark) {
  auto make = name == "gpt2"     ? scanner_of<Family::kGpt2>
              : name == "cl100k" ? scanner_of<Family::kCl100k>
                                 : scanner_of<Family::kO200k>;
  return make({&letter, &number, &space, &upper, &lower, &mark},
              {contractions, most_digits, slash_follows_newline, whole_trailing_space});
}

}  // namespace

NB_MODULE(_native, m) {
  using namespace nb::literals;
  nb::set_leak_warnings(false);
  m.def("class_splitter", class_splitter, "members"_a, "dropped"_a, "cut_before"_a, "cut_after"_a, "most"_a, "words"_a);
  m.def("scanner", scanner, "name"_a, "contractions"_a, "most_digits"_a, "slash_follows_newline"_a,
        "whole_trailing_space"_a, "letter"_a, "number"_a, "space"_a, "upper"_a = Ranges(), "lower"_a = Ranges(),
        "mark"_a = Ranges());
  m.def("prefix_if_missing", [](uint32_t prefix) {
    return rewrite_kernel(std::make_unique<PrefixIfMissing>(PrefixIfMissing{prefix}), LG_ADJACENT);
  });
}

}  // namespace lexigraft
