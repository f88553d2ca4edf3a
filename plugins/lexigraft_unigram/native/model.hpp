// The twin of model.py, lattice.py and single_precision.py.
#pragma once

#include <cmath>
#include <cstdio>

#include "automaton.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft::unigram {

class Model {
 public:
  // `scores` has an entry for each row. `alpha` is 0 for a model that does not sample.
  Model(const Vocab& vocab, const double* scores, uint32_t unk_id, bool byte_fallback, double alpha, bool carries)
      : vocab_(vocab),
        pieces_(vocab.id_limit()),
        automaton_(keys_of(vocab), [&](uint32_t id, uint32_t shorter) { pieces_[id].shorter = shorter; }),
        unk_id_(unk_id),
        unknown_score_(lowest(vocab, scores) - kUnknownPenalty),
        alpha_(alpha),
        carries_(carries) {
    if (carries) unknown_score_ = single(single(lowest(vocab, scores)) - kUnknownPenalty);
    for (uint32_t row = 0; row < vocab.rows(); ++row) {
      Piece& piece = pieces_[vocab.id_of_row(row)];
      piece.score = carries ? single(scores[row]) : scores[row], piece.size = uint32_t(vocab.row(row).size);
    }
    for (unsigned byte = 0; byte < 256; ++byte) {
      char name[16] = {};
      std::snprintf(name, sizeof name, "<0x%02X>", byte);
      byte_ids_[byte] = byte_fallback ? vocab.find(std::string_view(name)) : LG_NO_ID;
    }
  }

  int tokenize(Text word, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const {
    Cell few[kShortWord];
    std::unique_ptr<Cell[]> many(word.size < kShortWord ? nullptr : new Cell[word.size + 1]);
    Cell* cells = many ? many.get() : few;
    cells[0].sum = 0;
    // A pass of its own, so that the pieces reach the cache while the automaton waits for its nodes.
    automaton_.each_char(word, [&](size_t, size_t end, uint32_t longest) {
      cells[end].id = longest;
      __builtin_prefetch(pieces_.data() + (longest == LG_NO_ID ? 0 : longest));
    });
    if (carries_) {
      uint32_t state = uint32_t(seed);
      int status = viterbi_after(word, state, cells) ? write(word, cells, ids, spans) : LG_DEFER;
      if (status == LG_OK) ids.push(state);
      return status;
    }
    if (LG_UNLIKELY(alpha_))
      sample(word, seed, cells);
    else if (!viterbi(word, cells))
      return LG_DEFER;
    return write(word, cells, ids, spans);
  }

 private:
  static constexpr double kUnknownPenalty = 10, kLargestScore = 1e30;
  static constexpr float kRestartBeyond = 100000;
  static constexpr size_t kShortWord = 1024;

  struct Piece {
    double score;
    uint32_t size, shorter;
  };

  // The chosen split of the text up to a position, and its last piece. An unknown character has LG_NO_ID.
  struct Cell {
    double sum;
    uint32_t start, id;
  };

  static double lowest(const Vocab& vocab, const double* scores) {
    return vocab.rows() ? *std::min_element(scores, scores + vocab.rows()) : 0;
  }
  static double single(double score) { return float(std::clamp(score, -kLargestScore, kLargestScore)); }

  static TrieKeys keys_of(const Vocab& vocab) {
    TrieKeys keys(vocab.rows());
    for (uint32_t row = 0; row < vocab.rows(); ++row) keys[row] = {vocab.row(row), vocab.id_of_row(row)};
    return keys;
  }

  // False if it takes an unknown token that the model lacks.
  LG_INLINE bool viterbi(Text word, Cell* cells) const {
    bool possible = true;
    for (size_t last_char = 0, end; last_char < word.size; last_char = end) {
      end = last_char + char_size(word[last_char]);
      uint32_t longest = cells[end].id;
      double best = -INFINITY;
      uint32_t chosen = longest;
      size_t start = end;
      for (uint32_t id = longest; id != LG_NO_ID; id = pieces_[id].shorter) {
        start = end - pieces_[id].size;
        double sum = pieces_[id].score + cells[start].sum;
        chosen ^= (chosen ^ id) & -uint32_t(sum > best);  // too hard to predict for a branch
        best = sum > best ? sum : best;
      }
      if (LG_UNLIKELY(start != last_char))
        if (double sum = unknown_score_ + cells[last_char].sum; sum > best || chosen == LG_NO_ID) {
          cells[end] = {sum, uint32_t(last_char), LG_NO_ID}, possible &= unk_id_ != LG_NO_ID;
          continue;
        }
      cells[end] = {best, uint32_t(end - pieces_[chosen].size), chosen};
    }
    return possible;
  }

  // The same in single precision. Where the sum starts again from zero, the cell keeps the old sum, which is the shift.
  bool viterbi_after(Text word, uint32_t& state, Cell* cells) const {
    auto restarts = [](float sum) { return std::abs(sum) > kRestartBeyond; };
    bool possible = true;
    float last;
    std::memcpy(&last, &state, sizeof last), cells[0].sum = last;
    for (size_t last_char = 0, end, restarted = 0; last_char < word.size; last_char = end) {
      end = last_char + char_size(word[last_char]);
      uint32_t longest = cells[end].id, chosen = longest;
      float best = -INFINITY;
      size_t start = end;
      auto offer = [&](size_t from, double score, uint32_t id) __attribute__((always_inline)) {
        float before = float(cells[from].sum);
        if (LG_UNLIKELY(std::min(start, from) <= restarted && restarted)) {
          for (size_t at = start; at < from;)
            if (at += char_size(word[at]); restarts(float(cells[at].sum))) best -= float(cells[at].sum);
          if (restarts(before)) before = 0;
        }
        float sum = float(score) + before;
        chosen ^= (chosen ^ id) & -uint32_t(sum > best);
        best = sum > best ? sum : best, start = from;
      };
      for (uint32_t id = longest; id != LG_NO_ID; id = pieces_[id].shorter)
        offer(end - pieces_[id].size, pieces_[id].score, id);
      if (LG_UNLIKELY(start != last_char)) offer(last_char, unknown_score_, LG_NO_ID);
      possible &= chosen != LG_NO_ID || unk_id_ != LG_NO_ID;
      cells[end] = {best, uint32_t(chosen == LG_NO_ID ? last_char : end - pieces_[chosen].size), chosen};
      last = best;
      if (LG_UNLIKELY(restarts(best))) restarted = end, last = 0;
    }
    std::memcpy(&state, &last, sizeof last);
    return possible;
  }

  void sample(Text word, uint64_t seed, Cell* cells) const {
    Random seeds(seed);
    for (size_t last_char = 0, end; last_char < word.size; last_char = end) {
      end = last_char + char_size(word[last_char]);
      uint32_t longest = cells[end].id;
      Random random(seeds.bits());
      Cell& cell = cells[end];
      size_t previous = end;
      auto offer = [&](size_t start, double score, uint32_t id) {
        Cell way{alpha_ * score + cells[start].sum, uint32_t(start), id};
        if (std::exchange(previous, start) == end) return void(cell = way);
        cell.sum = std::max(cell.sum, way.sum) + std::log1p(std::exp(-std::abs(cell.sum - way.sum)));
        if (random.uniform() < std::exp(way.sum - cell.sum)) cell.start = way.start, cell.id = id;
      };
      for (uint32_t id = longest; id != LG_NO_ID; id = pieces_[id].shorter)
        offer(end - pieces_[id].size, pieces_[id].score, id);
      if (previous != last_char) offer(last_char, unknown_score_, LG_NO_ID);
    }
  }

  // Writes the tokens from the last to the first, and then turns them round.
  int write(Text word, const Cell* cells, Output<uint32_t> ids, Output<lg_span> spans) const {
    size_t first_id = ids.size(), first_span = spans ? spans.size() : 0;
    auto is_unknown = [&](uint32_t id) { return id == LG_NO_ID || id == unk_id_; };
    for (uint32_t end = uint32_t(word.size), start; end; end = start) {
      uint32_t id = cells[end].id;
      start = cells[end].start;
      auto push = [&](uint32_t token) {
        ids.push(token);
        if (spans) spans.push({start, end});
      };
      if (LG_UNLIKELY(is_unknown(id))) {
        while (start && is_unknown(cells[start].id)) start = cells[start].start;
        id = vocab_.find(word.slice(start, end));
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

  Vocab vocab_;
  Table<Piece> pieces_;  // by id
  Automaton automaton_;
  uint32_t unk_id_, byte_ids_[256];
  double unknown_score_, alpha_;
  bool carries_;
};

}  // namespace lexigraft::unigram
