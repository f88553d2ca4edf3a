// The longest token that starts at each byte of a text, in linear time however long the tokens are.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "lexigraft/trie.hpp"

namespace lexigraft {

// Aho-Corasick on the reversed tokens, run from the end of the text to its start.
class BackwardMatcher {
 public:
  struct Match {
    uint32_t id, size;  // size 0: no token starts here
  };

  // The keys are not empty, and their numbers are ids.
  explicit BackwardMatcher(TrieKeys keys) {
    std::stable_sort(keys.begin(), keys.end(), [](auto& a, auto& b) { return a.first.size > b.first.size; });
    std::vector<std::string> reversed;
    reversed.reserve(keys.size());
    for (auto& [text, id] : keys) {
      std::string_view view = text.view();
      text = std::string_view(reversed.emplace_back(view.rbegin(), view.rend()));
    }
    trie_ = Trie(keys);
    links_.resize(trie_.size());
    // Level by level, since a node's link is shallower than the node.
    std::vector<uint32_t> nodes(keys.size(), Trie::kRoot);
    for (uint32_t depth = 0; !keys.empty() && depth < keys[0].first.size; ++depth)
      for (size_t key = 0; key < keys.size() && depth < keys[key].first.size; ++key) {
        uint8_t byte = keys[key].first[depth];
        uint32_t shorter = depth ? follow(links_[nodes[key]].shorter, byte) : Trie::kRoot;
        trie_.step(nodes[key], byte);
        uint32_t id = trie_.value(nodes[key]);
        links_[nodes[key]] = {shorter, id == LG_NO_ID ? links_[shorter].longest : Match{id, depth + 1}};
      }
  }

  std::vector<Match> matches(Text text) const {
    std::vector<Match> found(text.size);
    uint32_t node = Trie::kRoot;
    for (size_t at = text.size; at--;) found[at] = links_[node = follow(node, text[at])].longest;
    return found;
  }

 private:
  struct Link {
    uint32_t shorter;  // the node of the longest proper suffix of this node's text
    Match longest;
  };

  uint32_t follow(uint32_t node, uint8_t byte) const {
    while (!trie_.step(node, byte) && node != Trie::kRoot) node = links_[node].shorter;
    return node;
  }

  Trie trie_;
  std::vector<Link> links_;
};

}  // namespace lexigraft
