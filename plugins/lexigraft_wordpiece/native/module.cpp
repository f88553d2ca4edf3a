// The twin of WordPiece.tokenize.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>

#include "backward.hpp"
#include "lexigraft/trie.hpp"
#include "lexigraft/vocab.hpp"
#include "segmenter.hpp"

namespace lexigraft {
namespace {

// Eight bytes, so that the busy part of a trie stays in the processor's cache.
struct Node {
  uint64_t base : 30, label : 9;
  uint64_t id_plus_one : 25;
};

class WordPiece {
  using Match = BackwardMatcher::Match;

 public:
  WordPiece(const TrieKeys& tokens, std::string_view prefix, uint32_t unknown, size_t max_chars)
      : trie_(tokens, [](Node& node, uint32_t id) { node.id_plus_one = id + 1; }),
        unknown_(unknown),
        max_chars_(max_chars) {
    for (char byte : prefix) continues_ = continues_ && trie_.step(inside_, uint8_t(byte));
    if (max_chars <= kLong) return;
    TrieKeys insides;
    for (auto [token, id] : tokens)
      if (token.size > prefix.size() && token.view().substr(0, prefix.size()) == prefix)
        insides.emplace_back(token.slice(prefix.size(), token.size), id);
    if (std::any_of(insides.begin(), insides.end(), [](auto& key) { return key.first.size > kLong; }))
      backward_.emplace(std::move(insides));
  }

  int tokenize(Text word, uint64_t, Output<uint32_t> ids, Output<lg_span> spans) const {
    if (LG_LIKELY(!is_too_long(word))) {
      if (LG_UNLIKELY(backward_ && word.size > kLong)) {
        std::vector<Match> matches = backward_->matches(word);
        if (cut(word, ids, spans, [&](size_t start) { return matches[start]; })) return LG_OK;
      } else {
        auto inside = [&](size_t start) { return continues_ ? walk(inside_, word.slice(start, word.size)) : Match{}; };
        if (cut(word, ids, spans, inside)) return LG_OK;
      }
    }
    if (unknown_ == LG_NO_ID) return LG_DEFER;
    ids.push(unknown_);
    if (spans) spans.push({0, uint32_t(word.size)});
    return LG_OK;
  }

 private:
  // A walk may read a whole token's length in vain. Where both words and tokens can be longer than this, that would
  // make the time quadratic, so the backward matcher takes over.
  static constexpr size_t kLong = 128;

  bool is_too_long(Text word) const {
    if (LG_LIKELY(word.size <= max_chars_)) return false;
    return word.size / 4 > max_chars_ ||
           word.size - size_t(std::count_if(word.data, word.data + word.size, is_continuation)) > max_chars_;
  }

  // The longest token below `node` that `text` starts with.
  LG_INLINE Match walk(uint32_t node, Text text) const {
    uint32_t found = 0, size = 0;
    for (uint32_t at = 0; at < text.size && trie_.step(node, text[at]);) {
      uint32_t here = trie_[node].id_plus_one;
      ++at, size = here ? at : size, found = here ? here : found;
    }
    return {found - 1, size};
  }

  // `inside(start)` is the longest match inside the word. Writes nothing, and returns false, if the word is unknown.
  template <class Inside>
  LG_INLINE bool cut(Text word, Output<uint32_t> ids, Output<lg_span> spans, Inside inside) const {
    uint32_t* next_id = ids.room(word.size);
    lg_span* next_span = spans ? spans.room(word.size) : nullptr;
    for (uint32_t start = 0; start < word.size;) {
      Match match = start ? inside(start) : walk(Trie::kRoot, word);
      if (!match.size) return false;
      *next_id++ = match.id;
      if (next_span) *next_span++ = {start, start + match.size};
      start += match.size;
    }
    ids.commit(next_id);
    if (spans) spans.commit(next_span);
    return true;
  }

  BasicTrie<Node> trie_;
  uint32_t inside_ = Trie::kRoot;  // the node of the prefix
  bool continues_ = true;          // whether there is one
  std::optional<BackwardMatcher> backward_;
  uint32_t unknown_;
  size_t max_chars_;
};

}  // namespace
}  // namespace lexigraft

NB_MODULE(_native, module) {
  using namespace lexigraft;
  nb::set_leak_warnings(false);
  // `unknown` is -1 if the vocabulary lacks the unknown token.
  module.def("wordpiece", [](nb::capsule table, const std::string& prefix, int64_t unknown, size_t max_chars) {
    Vocab vocab(table);
    TrieKeys tokens(vocab.rows());
    for (uint32_t row = 0; row < vocab.rows(); ++row) tokens[row] = {vocab.row(row), vocab.id_of_row(row)};
    return model_kernel(std::make_unique<WordPiece>(tokens, prefix, uint32_t(unknown), max_chars));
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
