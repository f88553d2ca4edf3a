// Which two tokens merge, at what rank, and beside which neighbours a merge is certain to happen.
#pragma once

#include <array>

#include "lexigraft/table.hpp"
#include "merges.hpp"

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
class Merge {
 public:
  static constexpr uint32_t kNoRank = (1u << 24) - 1;

  Merge() = default;
  constexpr Merge(uint64_t key, uint32_t rank, uint32_t made, uint16_t rivals_before, uint16_t rivals_after)
      : head_(key << 16 | rivals_before), tail_(uint64_t{rank} << 40 | uint64_t{made} << 16 | rivals_after) {}

  bool vacant() const { return !head_; }  // a merge of id 0 with itself is its own rival, so it is not 0
  uint64_t key() const { return head_ >> 16; }
  constexpr uint32_t rank() const { return uint32_t(tail_ >> 40); }
  uint32_t made() const { return tail_ >> 16 & 0xFFFFFF; }
  uint16_t rivals_before() const { return uint16_t(head_); }
  uint16_t rivals_after() const { return uint16_t(tail_); }
  bool certain_between(Symbol before, Symbol after) const {
    return !((head_ >> before.last_class() | tail_ >> after.first_class()) & 1);
  }

 private:
  uint64_t head_, tail_;
};

// The start and the end of each run of merges that share the rank of the first of them, in order.
using Ties = std::vector<std::pair<size_t, size_t>>;

// An open-addressed table behind a Bloom filter that fits in the cache: most pairs that are asked for have no merge.
// The first merges, which are the most used, get the first choice of slots.
class Ranks {
 public:
  static constexpr size_t kLine = 64 / sizeof(Merge);
  static constexpr Merge kNone{0, Merge::kNoRank, 0, 0xFFFF, 0xFFFF};

  Ranks(const Vocab& vocab, const Triples& merges, const Ties& ties, size_t prefix_size, bool shared_ids)
      : homes_(merges.size() * 2 / 5 + 1),
        slots_((homes_ + 1) * kLine + merges.size()),
        filter_(power_of_two_at_least(merges.size() / 4 + 2)),
        tokens_(vocab.id_limit()),
        count_(merges.size()),
        regular_(!shared_ids),
        has_ties_(!ties.empty()) {
    for (uint32_t row = 0; row < vocab.rows(); ++row)
      if (Text text = vocab.row(row); text.size)
        tokens_[vocab.id_of_row(row)] = {edge(first_char(text)),  true, edge(last_char(text)),
                                         text.size > prefix_size, 0,    0};
    square_.first = vocab.id_limit();
    for (uint32_t row = 0; row < vocab.rows(); ++row)
      if (Text text = vocab.row(row); text.size && text.size == char_size(text[0]))
        square_.first = std::min(square_.first, vocab.id_of_row(row));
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
        uint32_t hashed = hash(soon.left, soon.right);
        __builtin_prefetch(home(hashed)), __builtin_prefetch(&filter_word(hashed));
        __builtin_prefetch(&tokens_[soon.left]), __builtin_prefetch(&tokens_[soon.right]);
      }
      insert(merges[rank], uint32_t(rank < end_of_run ? rank_of_run : rank));
    }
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

  // The merges of the tokens with the ids from `first` to `first + 255`, where most vocabularies have their commonest
  // characters. Two more entries at the end have no merge.
  struct Square {
    static constexpr uint32_t kSize = 256 * 256;

    uint32_t first = 0;
    Table<uint32_t> inverted_ranks{kSize + 2}, made{kSize + 2};  // inverted, so that 0 stands for no merge
  };
  const Square& square() const { return square_; }

  static LG_INLINE uint64_t key(uint32_t left, uint32_t right) { return uint64_t{left} << 24 | right; }
  // Of 32 bits, so that a loop can make eight at a time.
  static LG_INLINE uint32_t hash(uint32_t left, uint32_t right) {
    uint32_t sum = left * 0x9E3779B1u + right * 0x85EBCA77u;
    return (sum ^ sum >> 16) * 0xC2B2AE3Du;
  }
  // What a look-up reads. A loop keeps a copy of it in registers.
  struct View {
    uint32_t* filter;
    uint32_t filter_shift;
    size_t homes;
    const Merge* slots;

    LG_INLINE uint32_t filter_place(uint32_t hash) const { return hash >> filter_shift; }
    static LG_INLINE uint32_t filter_bits(uint32_t hash) { return 1u << (hash & 31) | 1u << (hash >> 5 & 31); }
    LG_INLINE const Merge* home(uint32_t hash) const { return slots + (hash * homes >> 32) * kLine; }
  };
  LG_INLINE View view() const { return {filter_.data(), 32u - __builtin_ctzll(filter_.size()), homes_, slots_.data()}; }
  LG_INLINE bool may_have(uint32_t hash) const { return !(~filter_word(hash) & View::filter_bits(hash)); }
  LG_INLINE const Merge* home(uint32_t hash) const { return view().home(hash); }

  // The merge with a key, from its home on, or kNone. Most are in the home's cache line, and that is searched with no
  // branch. A vacant slot has the key 0, but comes after all others, so the first match counts.
  static LG_INLINE const Merge& probe(const Merge* slot, uint64_t key) {
    unsigned matches = 1 << (kLine - 1);
    for (size_t at = 0; at + 1 < kLine; ++at) matches |= unsigned(slot[at].key() == key) << at;
    for (slot += __builtin_ctz(matches); !slot->vacant(); ++slot)
      if (LG_LIKELY(slot->key() == key)) return *slot;
    return kNone;
  }
  LG_INLINE void prefetch(uint32_t left, uint32_t right) const {
    uint32_t hashed = hash(left, right);
    __builtin_prefetch(&filter_word(hashed)), __builtin_prefetch(home(hashed));
  }
  LG_INLINE const Merge& find(uint32_t left, uint32_t right) const {
    uint32_t hashed = hash(left, right);
    return may_have(hashed) ? probe(home(hashed), key(left, right)) : kNone;
  }

 private:
  static constexpr size_t kEdges = 512;

  struct TokenFacts {
    uint16_t first : 15, has_text : 1, last : 15, outlasts_prefix : 1;
    uint16_t joins_before, joins_after;  // the classes of the neighbours that the merges so far join it to
  };

  static uint16_t edge(uint32_t c) { return c == U'▁' || c == U'Ġ' ? ' ' : (c ^ c >> 9) % kEdges; }
  // So many merges take a space that it has a class to itself.
  static uint32_t class_of(uint32_t edge) { return edge == ' ' ? 0 : 1 + edge % 14; }
  LG_INLINE uint32_t& filter_word(uint32_t hash) const { return filter_[view().filter_place(hash)]; }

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

    if (uint32_t row = merge.left - square_.first, column = merge.right - square_.first; (row | column) < 256)
      square_.inverted_ranks[row << 8 | column] = ~rank, square_.made[row << 8 | column] = merge.made;
    uint64_t wanted = key(merge.left, merge.right);
    uint32_t hashed = hash(merge.left, merge.right);
    filter_word(hashed) |= View::filter_bits(hashed);
    const Merge* slot = home(hashed);
    while (!slot->vacant() && slot->key() != wanted) ++slot;
    slots_[slot - slots_.data()] = {wanted, rank, merge.made, rivals_before, rivals_after};
  }

  size_t homes_;
  Table<Merge> slots_;  // with room after the last home for every merge, which is hardly ever touched
  Table<uint32_t> filter_;
  Square square_;
  Table<TokenFacts> tokens_;
  std::array<uint64_t, kEdges * kEdges / 64> seams_{};
  size_t count_;
  bool regular_, has_ties_;
};

}  // namespace lexigraft::bpe
