// The twin of WordPiece.tokenize.
#include <nanobind/stl/string.h>

#include <string>

#include "lexigraft/trie.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft {
namespace {

// Eight bytes, so that the busy part of a trie stays in the processor's cache.
struct Node {
  uint64_t base : 30, label : 9;
  uint64_t id_plus_one : 25;
};

class WordPiece {
 public:
  WordPiece(const Vocab& vocab, const std::string& prefix, uint32_t unknown, size_t max_chars)
      : trie_(keys(vocab), [](Node& node, uint32_t id) { node.id_plus_one = id + 1; }),
        unknown_(unknown),
        max_chars_(max_chars) {
    for (char byte : prefix) continues_ = continues_ && trie_.step(inside_, uint8_t(byte));
  }

  int tokenize(Text word, uint64_t, Output<uint32_t> ids, Output<lg_span> spans) const {
    if (LG_LIKELY(!is_too_long(word)) && (spans ? match<true>(word, ids, spans) : match<false>(word, ids, spans)))
      return LG_OK;
    if (unknown_ == LG_NO_ID) return LG_DEFER;
    ids.push(unknown_);
    if (spans) spans.push({0, uint32_t(word.size)});
    return LG_OK;
  }

 private:
  using Trie = BasicTrie<Node>;

  static TrieKeys keys(const Vocab& vocab) {
    TrieKeys keys(vocab.rows());
    for (uint32_t row = 0; row < vocab.rows(); ++row) keys[row] = {vocab.row(row), vocab.id_of_row(row)};
    return keys;
  }

  bool is_too_long(Text word) const {
    if (LG_LIKELY(word.size <= max_chars_)) return false;
    return word.size / 4 > max_chars_ ||
           word.size - size_t(std::count_if(word.data, word.data + word.size, is_continuation)) > max_chars_;
  }

  // Writes nothing, and returns false, if the word is unknown. A walk ends where no token goes on, so it reads at most
  // the longest token's length past a piece.
  template <bool kSpans>
  LG_INLINE bool match(Text word, Output<uint32_t> ids, Output<lg_span> spans) const {
    uint32_t* next_id = ids.room(word.size);
    lg_span* next_span = kSpans ? spans.room(word.size) : nullptr;
    uint32_t root = Trie::kRoot;
    for (size_t start = 0, end = 0; start < word.size; start = end, root = inside_) {
      if (start && !continues_) return false;
      uint32_t node = root, found = 0;
      for (size_t at = start; at < word.size && trie_.step(node, word[at]);) {
        uint32_t here = trie_[node].id_plus_one;
        ++at, end = here ? at : end, found = here ? here : found;
      }
      if (!found) return false;
      *next_id++ = found - 1;
      if (kSpans) *next_span++ = {uint32_t(start), uint32_t(end)};
    }
    ids.commit(next_id);
    if (kSpans) spans.commit(next_span);
    return true;
  }

  Trie trie_;
  uint32_t inside_ = Trie::kRoot;  // the node of the prefix
  bool continues_ = true;          // whether there is one
  uint32_t unknown_;
  size_t max_chars_;
};

}  // namespace
}  // namespace lexigraft

NB_MODULE(_native, module) {
  using namespace lexigraft;
  nb::set_leak_warnings(false);
  // `unknown` is -1 if the vocabulary lacks the unknown token.
  module.def("wordpiece", [](nb::capsule vocab, const std::string& prefix, int64_t unknown, size_t max_chars) {
    return model_kernel(std::make_unique<WordPiece>(Vocab(vocab), prefix, uint32_t(unknown), max_chars));
  });
}
