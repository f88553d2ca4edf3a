// The twin of WordLevel.tokenize.
#include "lexigraft/vocab.hpp"

namespace lexigraft {
namespace {

struct WordLevel {
  Vocab vocab;
  uint32_t unknown;

  int tokenize(Text word, uint64_t, Output<uint32_t> ids, Output<lg_span> spans) const {
    uint32_t id = vocab.find(word);
    if (id == LG_NO_ID && (id = unknown) == LG_NO_ID) return LG_DEFER;
    ids.push(id);
    if (spans) spans.push({0, uint32_t(word.size)});
    return LG_OK;
  }
};

}  // namespace
}  // namespace lexigraft

NB_MODULE(_native, module) {
  using namespace lexigraft;
  nb::set_leak_warnings(false);
  // `unknown` is -1 if the vocabulary lacks the unknown token.
  module.def("word_level", [](nb::capsule vocab, int64_t unknown) {
    return model_kernel(std::make_unique<WordLevel>(WordLevel{Vocab(vocab), uint32_t(unknown)}));
  });
}
