// Which two tokens merge, at what rank, and beside which neighbours a merge is certain to happen.
#pragma once

#include <array>

#include "merges.hpp"
#include "pair_table.hpp"

namespace lexigraft::bpe {

// A token in a word. Its first and last characters fall into 15 classes, which merging never changes.
struct Symbol {
  static constexpr uint32_t kBoundary = 0xFF;      // the code of what stands beside a word: class 15 on both sides
  static constexpr uint32_t kAbsent = UINT32_MAX;  // the code of what the vocabulary lacks

  uint32_t code;    // id << 8 | the first class << 4 | the last class
  uint32_t origin;  // the place of its first symbol before any merge

  uint32_t id() const { return code >> 8; }
  uint32_t first_class() const { return code >> 4 & 15; }
  uint32_t last_class() const { return code & 15; }
  static uint32_t joined(Symbol left, Symbol right, uint32_t made) {
    return made << 8 | (left.code & 0xF0) | right.last_class();
  }
};

// While two tokens that merge are neighbours, only merges of the same or a lower rank can happen. If none of those
// joins either token, or their result, to a neighbour of the classes at hand, then this merge will happen, and making
// it at once changes nothing else. That spares the search for the lowest rank.
struct Rivals {
  uint16_t before, after;  // a bit for each class

  bool spare(Symbol left, Symbol right) const {
    return !((before >> left.last_class() | after >> right.first_class()) & 1);
  }
};

// The start and the end of each run of merges that share the rank of the first of them, in order.
using Ties = std::vector<std::pair<size_t, size_t>>;

class Ranks {
 public:
  Ranks(const Vocab& vocab, const Triples& merges, const Ties& ties, size_t prefix_size, bool shared_ids)
      : pairs_(vocab.id_limit(), merges.size()),
        rivals_(merges.size() + 1),
        tokens_(vocab.id_limit()),
        count_(merges.size()),
        regular_(!shared_ids),
        has_ties_(!ties.empty()) {
    for (uint32_t row = 0; row < vocab.rows(); ++row)
      if (Text text = vocab.row(row); text.size)
        tokens_[vocab.id_of_row(row)] = {edge(first_char(text)),  true, edge(last_char(text)),
                                         text.size > prefix_size, 0,    0};
    constexpr size_t kAhead = 16;
    auto tie = ties.begin();
    size_t rank_of_run = 0, end_of_run = 0;
    for (size_t rank = 0; rank < merges.size(); ++rank) {
      // Merges that share a rank are all rivals of one another, whichever is listed first.
      if (tie != ties.end() && tie->first == rank) {
        rank_of_run = rank, end_of_run = std::min(tie++->second, merges.size());
        for (size_t at = rank; at < end_of_run; ++at) note_joins(merges[at]);
      }
      if (rank + kAhead < merges.size()) {
        const Triple& soon = merges[rank + kAhead];
        pairs_.prefetch(soon.left, soon.right);
        __builtin_prefetch(&tokens_[soon.left]), __builtin_prefetch(&tokens_[soon.right]);
      }
      insert(merges[rank], uint32_t(rank < end_of_run ? rank_of_run : rank));
    }
    pairs_.finish(), rivals_[count_] = {0xFFFF, 0xFFFF};
  }

  size_t size() const { return count_; }
  // Whether every merge lengthens its left token and ids name one token each. If not, classes and seams mean nothing.
  bool regular() const { return regular_; }
  bool has_ties() const { return has_ties_; }
  uint32_t code(uint32_t id) const { return id << 8 | class_of(tokens_[id].first) << 4 | class_of(tokens_[id].last); }
  // False if no merge can ever join what ends in one token to what starts with the other.
  bool may_meet(uint32_t left, uint32_t right) const {
    size_t seam = tokens_[left].last * kEdges + tokens_[right].first;
    return seams_[seam / 64] >> seam % 64 & 1;
  }

  const PairTable& pairs() const { return pairs_; }
  LG_INLINE void prefetch(uint32_t left, uint32_t right) const { pairs_.prefetch(left, right); }
  LG_INLINE Merge find(uint32_t left, uint32_t right) const { return pairs_.find(left, right); }
  // No merge has every rival.
  LG_INLINE const Rivals& rivals(Merge merge) const { return rivals_[std::min<size_t>(merge.rank, count_)]; }

 private:
  static constexpr size_t kEdges = 512;

  struct TokenFacts {
    uint16_t first : 15, has_text : 1, last : 15, outlasts_prefix : 1;
    uint16_t joins_before, joins_after;  // the classes of the neighbours that the merges so far join it to
  };

  static uint16_t edge(uint32_t c) { return c == U'▁' || c == U'Ġ' ? ' ' : (c ^ c >> 9) % kEdges; }
  // So many merges take a space that it has a class to itself.
  static uint32_t class_of(uint32_t edge) { return edge == ' ' ? 0 : 1 + edge % 14; }

  LG_INLINE void note_joins(Triple merge) {
    tokens_[merge.left].joins_after |= 1 << class_of(tokens_[merge.right].first);
    tokens_[merge.right].joins_before |= 1 << class_of(tokens_[merge.left].last);
  }

  LG_INLINE void insert(Triple merge, uint32_t rank) {
    TokenFacts &left = tokens_[merge.left], &right = tokens_[merge.right], &made = tokens_[merge.made];
    regular_ &= left.has_text && right.outlasts_prefix;
    size_t seam = left.last * kEdges + right.first;
    seams_[seam / 64] |= uint64_t{1} << seam % 64;

    uint16_t rivals_before = left.joins_before | made.joins_before, rivals_after = right.joins_after | made.joins_after;
    note_joins(merge);
    if (merge.left == merge.right) rivals_before |= left.joins_before;  // in a run, the leftmost pair goes first

    rivals_[rank].before |= rivals_before, rivals_[rank].after |= rivals_after;
    pairs_.add(merge.left, merge.right, {rank, merge.made});
  }

  PairTable pairs_;
  Table<Rivals> rivals_;  // by rank
  Table<TokenFacts> tokens_;
  std::array<uint64_t, kEdges * kEdges / 64> seams_{};
  size_t count_;
  bool regular_, has_ties_;
};

}  // namespace lexigraft::bpe
