#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "lattices.hpp"
#include "model.hpp"
#include "pieces.hpp"
#include "seeds.hpp"

namespace lexigraft::unigram {
namespace {

template <class T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
const T* one_per_piece(const Lattices& lattices, const Column<T>& column) {
  if (column.size() != lattices.size()) throw nb::value_error("there must be one entry for each piece");
  return column.data();
}

template <class T>
nb::object to_numpy(std::vector<T> values) {
  return nb::ndarray<nb::numpy, T>(values.data(), {values.size()}).cast(nb::rv_policy::copy);
}

template <class Work>
auto without_gil(Work work) {
  nb::gil_scoped_release release;
  return work();
}

void bind_training(nb::module_& module) {
  nb::class_<Corpus>(module, "Corpus")
      .def(nb::init<nb::bytes, nb::bytes, nb::bytes, int, size_t, size_t>())
      .def("alphabet", &Corpus::alphabet, nb::call_guard<nb::gil_scoped_release>())
      .def(
          "seeds",
          [](const Corpus& corpus, const Shape::Kinds& kinds, const Shape::Pairs& neighbours, size_t max_length,
             uint64_t min_weight,
             size_t limit) { return seed_pieces(corpus, Shape(kinds, neighbours, max_length), min_weight, limit); },
          nb::call_guard<nb::gil_scoped_release>())
      .def(
          "lattices",
          [](const Corpus& corpus, const std::vector<std::string_view>& pieces) {
            return std::make_unique<Lattices>(corpus, pieces);
          },
          nb::keep_alive<0, 1>(), nb::call_guard<nb::gil_scoped_release>());

  nb::class_<Lattices>(module, "Lattices")
      .def("occurrences", [](Lattices& self) { return to_numpy(without_gil([&] { return self.occurrences(); })); })
      .def("expected_counts",
           [](Lattices& self, Column<double> chances) {
             return to_numpy(without_gil([&] { return self.expected_counts(one_per_piece(self, chances)); }));
           })
      .def("best_counts",
           [](Lattices& self, Column<double> scores) {
             return to_numpy(without_gil([&] { return self.best_counts(one_per_piece(self, scores)); }));
           })
      .def("detours",
           [](Lattices& self, Column<double> scores) {
             auto [totals, lengths] = without_gil([&] { return self.detours(one_per_piece(self, scores)); });
             return nb::make_tuple(to_numpy(std::move(totals)), to_numpy(std::move(lengths)));
           })
      .def("keep",
           [](Lattices& self, Column<bool> kept) { without_gil([&] { self.keep(one_per_piece(self, kept)); }); });
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);
  translate_failures();
  module.def("read_pieces", &read_pieces);
  module.def(
      "model",
      [](nb::capsule vocab, nb::bytes scores, std::optional<uint32_t> unk_id, bool byte_fallback, double alpha,
         bool carries) {
        Vocab table(vocab);
        if (scores.size() != table.rows() * sizeof(double)) throw nb::value_error("each piece must have one score");
        auto* values = static_cast<const double*>(scores.data());
        return model_kernel(
            std::make_unique<Model>(table, values, unk_id.value_or(LG_NO_ID), byte_fallback, alpha, carries));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  bind_training(module);
}

}  // namespace lexigraft::unigram
