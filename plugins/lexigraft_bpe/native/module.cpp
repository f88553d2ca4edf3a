#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "byte_model.hpp"
#include "splitting.hpp"

namespace lexigraft::bpe {

void bind_training(nb::module_& module);

namespace {

void construct(Encoder* self, nb::capsule vocab, nb::handle merges, const Ties& ties, std::string prefix,
               std::string suffix, std::optional<std::string> unk_token, bool fuse_unk, bool byte_fallback,
               bool ignore_merges, bool shared_ids) {
  new (self)
      Encoder(vocab, merges, ties, {prefix, suffix, unk_token, fuse_unk, byte_fallback, ignore_merges}, shared_ids);
}

// The ids of one word, or None where Python must answer.
std::optional<std::vector<uint32_t>> ids_of(const Encoder& encoder, nb::bytes word) {
  Buffer<uint8_t> padded;
  Buffer<uint32_t> ids;
  padded.append(static_cast<const uint8_t*>(word.data()), word.size());
  if (encoder.tokenize(padded.text(), 0, 0, ids, nullptr) != LG_OK) return std::nullopt;
  return std::vector<uint32_t>(ids.begin(), ids.end());
}

void bind(nb::module_& module) {
  using namespace nb::literals;
  module.attr("MAX_MERGES") = Merge::kNoRank;
  module.def("read_merges", [](nb::handle raw, nb::capsule vocab, size_t prefix_size, nb::handle take) {
    return MergeReader(vocab, prefix_size, take).read(raw);
  });
  module.def("renumber", &renumber);
  module.def("involve", &involve);
  module.def("count_seams", &count_seams);
  module.def("safe_cuts", [](nb::handle table) {
    return split_kernel(std::make_unique<SafeCuts>(Borrowed(table).text()), LG_ADJACENT | LG_WORDS);
  });
  nb::class_<Encoder>(module, "Encoder")
      .def("__init__", &construct, "vocab"_a, "merges"_a, "ties"_a, "prefix"_a, "suffix"_a, "unk_token"_a.none(),
           "fuse_unk"_a, "byte_fallback"_a, "ignore_merges"_a, "shared_ids"_a)
      .def("kernel",
           [](std::shared_ptr<const Encoder> self, double dropout) {
             // A model that would always defer in `tokenize_all` does not offer it.
             bool many_at_once = !dropout && self->merges_in_lanes();
             auto owner = std::make_unique<ModelKernel>(ModelKernel{std::move(self), dropout});
             return many_at_once ? model_kernel<true>(std::move(owner)) : model_kernel(std::move(owner));
           })
      .def("byte_kernel", &byte_kernel)
      .def("merges_plainly", &Encoder::merges_plainly)
      .def("ids", &ids_of)
      .def("final_merges", &Encoder::final_merges, nb::call_guard<nb::gil_scoped_release>());
  bind_training(module);
}

}  // namespace
}  // namespace lexigraft::bpe

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);
  lexigraft::translate_failures();
  lexigraft::bpe::bind(module);
}
