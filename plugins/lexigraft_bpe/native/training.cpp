#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "learning.hpp"

namespace lexigraft::bpe {

void bind_training(nb::module_& module) {
  using namespace nb::literals;
  using Strings = const std::vector<std::string>&;
  module.def("count_characters", &count_characters);
  nb::class_<Speller>(module, "Speller")
      .def(nb::init<nb::capsule, nb::handle, std::string, std::string, bool, nb::handle, nb::handle>(), "kernel"_a,
           "alphabet"_a.none(), "prefix"_a, "suffix"_a, "byte_fallback"_a, "text"_a, "starts"_a)
      .def("segment", &Speller::segment);
  nb::class_<MergeRule>(module, "MergeRule")
      .def(nb::init<std::string, std::string, std::vector<uint32_t>, Strings, size_t, nb::object>(), "prefix"_a,
           "suffix"_a, "fixed"_a, "forbidden"_a, "longest"_a, "accepts"_a.none());
  nb::class_<PairIndex>(module, "PairIndex")
      .def(nb::init<nb::handle, nb::handle, uint32_t, nb::handle>(), "symbols"_a, "counts"_a, "next_symbol"_a,
           "origins"_a.none())
      .def(nb::init<const Speller&, nb::handle, uint32_t, nb::handle, size_t>(), "speller"_a, "counts"_a,
           "next_symbol"_a, "origins"_a.none(), "threads"_a)
      .def("has", &PairIndex::has)
      .def("pop", &PairIndex::pop)
      .def("merge", [](PairIndex& index) { index.merge(); })
      .def("take_merges", &take_merges, "vocab"_a, "alphabet"_a, "count"_a, "rule"_a, "min_frequency"_a,
           "max_token_bytes"_a, "kept"_a.none(), "advance"_a);
}

}  // namespace lexigraft::bpe
