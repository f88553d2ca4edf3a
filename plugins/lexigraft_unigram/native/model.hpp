// The twin of model.py and lattice.py.
#pragma once

#include <cmath>
#include <cstdio>
#include <vector>

#include "lexigraft/buffer.hpp"
#include "lexigraft/trie.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft::unigram {

class Model {
 public:
  // `scores` has an entry for each row. `alpha` is 0 for a model that does not sample.
  Model(const Vocab& vocab, const double* scores, uint32_t unk_id, bool byte_fallback, double alpha)
      : trie_(keys_of(vocab),
              [&](Node& node, uint32_t row) {
                node.id = vocab.id_of_row(row), node.score = scores[row] == 0 ? -0.0 : scores[row];
              }),
        unk_id_(unk_id),
        unknown_score_((vocab.rows() ? *std::min_element(scores, scores + vocab.rows()) : 0) - kUnknownPenalty),
        alpha_(alpha) {
    for (unsigned byte = 0; byte < 256; ++byte) {
      char name[8];
      std::snprintf(name, sizeof name, "<0x%02X>", byte);
      byte_ids_[byte] = byte_fallback ? find(std::string_view(name)) : LG_NO_ID;
    }
  }

  int tokenize(Text word, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const {
    if (LG_UNLIKELY(alpha_)) return sample(word, seed, ids, spans);
    Cell few[kShortWord];
    std::vector<Cell> many(word.size < kShortWord ? 0 : word.size + 1);
    Cell* cells = many.empty() ? few : many.data();
    cells[0].sum = 0;
    for (size_t at = 1; at <= word.size; ++at) cells[at] = {NAN, 0};
    bool needs_unknown = false;
    each_edge(word, [&](size_t start, size_t end, double score, uint32_t id) {
      double sum = score + cells[start].sum;
      Cell& cell = cells[end];
      // The first candidate wins too, against NaN. Masks, because this is too hard to predict for a branch.
      uint64_t wins = -uint64_t(!(sum <= cell.sum));
      cell.sum = cell.sum >= sum ? cell.sum : sum;
      cell.last ^= (cell.last ^ Cell::piece(start, id)) & wins;
      needs_unknown |= id == LG_NO_ID && wins;
    });
    return needs_unknown && unk_id_ == LG_NO_ID ? LG_DEFER : write(word, cells, ids, spans);
  }

 private:
  static constexpr double kUnknownPenalty = 10;
  static constexpr size_t kShortWord = 512, kBlock = 128;

  // A node is a piece unless its score is +0.0; a piece's zero is stored as -0.0, which adds up the same.
  struct Node {
    uint64_t label : 9, id : 24, base : 31;
    double score;

    bool is_piece() const { return load<uint64_t>(&score); }
  };

  // The chosen split of the text up to a position.
  struct Cell {
    double sum;
    uint64_t last;

    static uint64_t piece(size_t start, uint32_t id) { return uint64_t(start) << 32 | id; }
    uint32_t start() const { return uint32_t(last >> 32); }
    uint32_t id() const { return uint32_t(last); }
  };

  struct Edge {
    uint32_t node, end, shorter;  // `shorter` is the next edge from the same start, or 0
  };

  static TrieKeys keys_of(const Vocab& vocab) {
    TrieKeys keys;
    keys.reserve(vocab.rows());
    for (uint32_t row = 0; row < vocab.rows(); ++row) keys.emplace_back(vocab.row(row), row);
    return keys;
  }

  uint32_t find(Text text) const {
    uint32_t node = trie_.kRoot;
    for (size_t at = 0; at < text.size; ++at)
      if (!trie_.step(node, text[at])) return LG_NO_ID;
    return trie_[node].is_piece() ? uint32_t(trie_[node].id) : LG_NO_ID;
  }

  // Calls visit(start, end, score, id) for each piece in a word, in order of start; an unknown character has LG_NO_ID.
  //
  // A large trie does not fit in the cache. So the walks from a block of starts advance together, a byte at a time and
  // without branches, and the processor waits for all their nodes at once.
  template <class Visit>
  LG_INLINE void each_edge(Text word, Visit visit) const {
    struct Walk {
      uint32_t base, start;
    };
    static thread_local Buffer<Edge> scratch;
    Output<Edge> edges = scratch;
    for (size_t from = 0; from < word.size; from += kBlock) {
      Text rest = word.slice(from, word.size);
      Walk walks[kBlock + 1];
      uint32_t starts[kBlock + 1], longest[kBlock], count = 0, found = 1;
      for (uint32_t at = 0; at < std::min(rest.size, kBlock); ++at) {
        walks[count] = {uint32_t(trie_[trie_.kRoot].base), at}, starts[count] = at, longest[at] = 0;
        count += !is_continuation(rest[at]);
      }
      edges.resize(0);
      for (uint32_t depth = 0, active = count; active; ++depth) {
        Edge* edge = edges.room(found + active + 1);
        uint32_t going = 0;
        for (uint32_t i = 0; i < active; ++i) {
          uint32_t start = walks[i].start, at = start + depth, byte = rest[at], index = walks[i].base + byte;
          const Node& node = trie_[index];
          uint32_t steps = node.label == byte + 1, ends = steps & node.is_piece(), shorter = longest[start];
          edge[found] = {index, at + 1, shorter};
          longest[start] = shorter ^ ((shorter ^ found) & -ends), found += ends;
          walks[going] = {uint32_t(node.base), start};
          going += steps & (node.base != 0) & (at + 1 < rest.size);
        }
        active = going;
      }
      for (uint32_t i = 0; i < count; ++i) {
        size_t start = starts[i], next = start + char_size(rest[start]), end = 0;
        for (uint32_t at = longest[start]; at; at = edges.data()[at].shorter) {
          const Node& node = trie_[edges.data()[at].node];
          visit(from + start, from + (end = edges.data()[at].end), node.score, uint32_t(node.id));
        }
        if (LG_UNLIKELY(end != next)) visit(from + start, from + next, unknown_score_, LG_NO_ID);
      }
    }
  }

  int sample(Text word, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const {
    constexpr uint64_t kUnset = UINT64_MAX;
    std::vector<Cell> cells(word.size + 1, {0, kUnset});
    std::vector<Random> randoms(word.size + 1, Random(0));
    Random seeds(seed);
    for (size_t end = 0; end < word.size;) end += char_size(word[end]), randoms[end] = Random(seeds.bits());
    each_edge(word, [&](size_t start, size_t end, double score, uint32_t id) {
      double log_odds = alpha_ * score + cells[start].sum;
      Cell& cell = cells[end];
      if (cell.last == kUnset) return void(cell = {log_odds, Cell::piece(start, id)});
      cell.sum = std::max(cell.sum, log_odds) + std::log1p(std::exp(-std::abs(cell.sum - log_odds)));
      if (randoms[end].uniform() < std::exp(log_odds - cell.sum)) cell.last = Cell::piece(start, id);
    });
    return write(word, cells.data(), ids, spans);
  }

  // Writes the tokens from the last to the first, and then turns them round.
  int write(Text word, const Cell* cells, Output<uint32_t> ids, Output<lg_span> spans) const {
    size_t first_id = ids.size(), first_span = spans ? spans.size() : 0;
    auto is_unknown = [&](uint32_t id) { return id == LG_NO_ID || id == unk_id_; };
    for (uint32_t end = uint32_t(word.size), start; end; end = start) {
      uint32_t id = cells[end].id();
      start = cells[end].start();
      auto push = [&](uint32_t token) {
        ids.push(token);
        if (spans) spans.push({start, end});
      };
      if (LG_UNLIKELY(is_unknown(id))) {
        while (start && is_unknown(cells[start].id())) start = cells[start].start();
        id = find(word.slice(start, end));
      }
      if (LG_LIKELY(id != LG_NO_ID)) {
        push(id);
      } else if (unk_id_ == LG_NO_ID) {
        ids.resize(first_id);
        if (spans) spans.resize(first_span);
        return LG_DEFER;
      } else if (std::all_of(word.data + start, word.data + end, [&](uint8_t b) { return byte_ids_[b] != LG_NO_ID; })) {
        for (uint32_t at = end; at > start; --at) push(byte_ids_[word[at - 1]]);
      } else {
        push(unk_id_);
      }
    }
    std::reverse(ids.data() + first_id, ids.data() + ids.size());
    if (spans) std::reverse(spans.data() + first_span, spans.data() + spans.size());
    return LG_OK;
  }

  BasicTrie<Node> trie_;
  uint32_t unk_id_, byte_ids_[256];
  double unknown_score_, alpha_;
};

}  // namespace lexigraft::unigram
