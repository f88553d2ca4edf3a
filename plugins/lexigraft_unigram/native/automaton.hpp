// Finding every piece in a text in one pass, after Aho and Corasick.
//
// The pieces that end at one place are suffixes of each other. So the longest stands for them all, if each piece links
// to the next shorter one.
#pragma once

#include "lexigraft/trie.hpp"

namespace lexigraft::unigram {

class Automaton {
 public:
  // The keys are valid UTF-8; an empty one is ignored. Calls `link(piece, shorter)` for each of the others, with the
  // longest piece that is a proper suffix of it, or LG_NO_ID.
  template <class Link>
  Automaton(const TrieKeys& keys, Link link) : Automaton(keys, link, {}) {}

  // Calls visit(start, end, piece) for each character, with the longest piece that ends in it, or LG_NO_ID.
  template <class Visit>
  LG_INLINE void each_char(Text text, Visit visit) const {
    uint32_t node = Trie::kRoot;
    for (size_t start = 0, at = 0; at < text.size;) {
      node = next(node, text[at++]);
      if (at < text.size && is_continuation(text[at])) continue;
      visit(start, at, trie_[node].longest_plus_one - 1);
      start = at;
    }
  }

 private:
  struct Node {
    uint32_t base, label;
    uint32_t fallback;  // the node of the longest proper suffix
    uint32_t longest_plus_one;
  };
  using Trie = BasicTrie<Node>;
  using Levels = std::vector<std::vector<std::pair<uint32_t, uint32_t>>>;

  template <class Link>
  Automaton(const TrieKeys& keys, Link link, Levels levels)
      : trie_(
            keys, [](Node& node, uint32_t piece) { node.longest_plus_one = piece + 1; },
            [&](uint32_t parent, uint32_t child, uint32_t depth) {
              if (depth == levels.size()) levels.emplace_back();
              levels[depth].emplace_back(parent, child);
            }) {
    trie_[Trie::kRoot].longest_plus_one = 0;
    for (const auto& level : levels)
      for (auto [parent, child] : level) {
        Node& node = trie_[child];
        if (parent != Trie::kRoot) node.fallback = next(trie_[parent].fallback, uint8_t(node.label - 1));
        uint32_t inherited = trie_[node.fallback].longest_plus_one;
        if (node.longest_plus_one)
          link(node.longest_plus_one - 1, inherited - 1);
        else
          node.longest_plus_one = inherited;
      }
  }

  LG_INLINE uint32_t next(uint32_t node, uint8_t byte) const {
    while (!trie_.step(node, byte) && node != Trie::kRoot) node = trie_[node].fallback;
    return node;
  }

  Trie trie_;
};

}  // namespace lexigraft::unigram
