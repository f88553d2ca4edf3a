// The twin of _Segmenter in segmentation.py: a trie that tokens can enter and leave, and the words that it has cut.
#pragma once

#include <string>
#include <vector>

#include "lexigraft/parallel.hpp"
#include "lexigraft/table.hpp"
#include "lexigraft/text.hpp"

namespace lexigraft {

class Segmenter {
 public:
  // `text` and `starts` are those of a PackedCounts.
  Segmenter(nb::bytes text, nb::bytes starts, std::string_view prefix, size_t max_chars)
      : text_(text), starts_(starts), max_chars_(max_chars), inside_(insert(prefix, false)) {}

  // A token whose number is -1 leaves.
  void enter(const std::vector<std::string_view>& tokens, const std::vector<int32_t>& numbers) {
    if (tokens.size() != numbers.size()) throw nb::value_error("each token must have one number");
    for (size_t at = 0; at < tokens.size(); ++at) {
      uint32_t node = insert(tokens[at], numbers[at] >= 0);
      nodes_[node] = {numbers[at], true};
    }
  }

  // The numbers of all the words' pieces, and how many each word has. Only a word with a stale piece is cut again.
  std::pair<std::vector<int32_t>, std::vector<int32_t>> cut() {
    auto* text = static_cast<const uint8_t*>(text_.data());
    auto* starts = static_cast<const uint64_t*>(starts_.data());
    bool is_first = sizes_.empty();
    sizes_.resize(starts_.size() / sizeof(uint64_t) - 1);
    std::vector<int32_t> pieces;
    Watch watch;
    for (size_t word = 0, old = 0; word < sizes_.size(); ++word) {
      auto first = pieces_.begin() + old, last = first + sizes_[word];
      size_t before = pieces.size();
      if (is_first || std::any_of(first, last, [&](int32_t piece) { return piece < 0 || nodes_[piece].is_stale; }))
        split({text + starts[word], starts[word + 1] - starts[word]}, pieces);
      else
        pieces.insert(pieces.end(), first, last);
      old += sizes_[word], sizes_[word] = int32_t(pieces.size() - before);
      if (word % 1024 == 0) watch.poll();
    }
    pieces_ = pieces;
    for (Node& node : nodes_) node.is_stale = false;
    for (int32_t& piece : pieces) piece = piece < 0 ? piece : nodes_[piece].number;
    return {std::move(pieces), sizes_};
  }

 private:
  struct Node {
    int32_t number = -1;
    bool is_stale = false;  // its token has gone, or one at it or below it has come
  };
  // The root is no node's child, so a child of 0 marks an empty slot.
  struct Edge {
    uint64_t parent : 28, byte : 8, child : 28;
  };

  void split(Text word, std::vector<int32_t>& pieces) const {
    if (word.size - size_t(std::count_if(word.data, word.data + word.size, is_continuation)) > max_chars_) return;
    for (size_t start = 0, end = 0; start < word.size; start = end) {
      int32_t piece = -1 - int32_t(2 * next_char(word.data, end) + (start > 0));
      uint32_t node = start ? inside_ : 0;
      for (size_t at = start; at < word.size && (node = edge(node, word[at++]).child);)
        if (nodes_[node].number >= 0) piece = int32_t(node), end = at;
      pieces.push_back(piece);
    }
  }

  Edge& edge(uint32_t parent, uint8_t byte) const {
    size_t at = (uint64_t(parent) << 8 | byte) * 0x9E3779B97F4A7C15 >> 32;
    for (;; ++at)
      if (Edge& slot = edges_[at & (edges_.size() - 1)]; !slot.child || (slot.parent == parent && slot.byte == byte))
        return slot;
  }

  // A token that comes may take the place of any that it starts with.
  uint32_t insert(std::string_view token, bool comes) {
    uint32_t node = 0;
    for (uint8_t byte : token) {
      if (2 * nodes_.size() > edges_.size()) grow();
      Edge& slot = edge(node, byte);
      if (!slot.child) slot = {node, byte, uint32_t(nodes_.size())}, nodes_.emplace_back();
      nodes_[node = slot.child].is_stale |= comes;
    }
    return node;
  }

  void grow() {
    if (nodes_.size() >= size_t{1} << 26) throw std::bad_alloc();
    Table<Edge> old = std::exchange(edges_, Table<Edge>(4 * edges_.size()));
    for (Edge slot : old)
      if (slot.child) edge(slot.parent, slot.byte) = slot;
  }

  nb::bytes text_, starts_;
  size_t max_chars_;
  std::vector<Node> nodes_ = std::vector<Node>(1);
  Table<Edge> edges_{256};
  uint32_t inside_;                      // the node of the prefix
  std::vector<int32_t> pieces_, sizes_;  // here a piece that is a token is its node
};

}  // namespace lexigraft
