#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "model.hpp"
#include "segmenter.hpp"

NB_MODULE(_native, module) {
  using namespace lexigraft;
  nb::set_leak_warnings(false);
  // `unknown` is -1 if the vocabulary lacks the unknown token.
  module.def("wordpiece", [](nb::capsule table, const std::string& prefix, int64_t unknown, size_t max_chars) {
    return model_kernel<true>(std::make_unique<WordPiece>(Vocab(table), prefix, uint32_t(unknown), max_chars));
  });
  nb::class_<Segmenter>(module, "Segmenter")
      .def(nb::init<nb::bytes, nb::bytes, std::string_view, size_t>())
      .def("enter", &Segmenter::enter)
      .def("cut", [](Segmenter& self) {
        auto [pieces, sizes] = [&] {
          nb::gil_scoped_release release;
          return self.cut();
        }();
        auto packed = [](const std::vector<int32_t>& column) { return nb::bytes(column.data(), 4 * column.size()); };
        return nb::make_tuple(packed(pieces), packed(sizes));
      });
}
