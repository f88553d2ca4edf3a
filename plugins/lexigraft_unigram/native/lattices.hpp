// The twin of lattices.py.
//
// A lattice is stored as the longest piece at each character: four bytes, however many edges end there.
#pragma once

#include <cmath>

#include "automaton.hpp"
#include "corpus.hpp"

namespace lexigraft::unigram {

class Lattices {
 public:
  using Counts = std::vector<uint64_t>;

  // The pieces are distinct and not empty.
  Lattices(const Corpus& corpus, const std::vector<std::string_view>& pieces)
      : corpus_(corpus), workers_(corpus.threads()), links_(pieces.size()) {
    TrieKeys keys(pieces.size());
    for (uint32_t piece = 0; piece < size(); ++piece) keys[piece] = {pieces[piece], piece};
    Automaton automaton(keys, [&](uint32_t piece, uint32_t shorter) { links_[piece].shorter = shorter; });
    words_ = match(automaton, corpus.size(), [&](size_t index) { return corpus.word(index); });
    pieces_ = match(automaton, size(), [&](size_t index) { return Text(pieces[index]); });
    for (size_t piece = 0; piece < size(); ++piece) {
      links_[piece].length = uint32_t(pieces_[piece].length);
      longest_ = std::max(longest_, pieces_[piece].length);
      if (pieces_[piece].length > 1) checked(links_[piece].shorter);
    }
  }

  size_t size() const { return links_.size(); }

  Counts occurrences() {
    Counts longest = count([](Worker& worker, Lattice word, uint64_t weight) {
      for (size_t at = 0; at < word.length; ++at) worker.counts[word.heads[at]] += weight;
    });
    Counts counts(size());
    for (uint32_t head = 0; head < size(); ++head)
      for (uint32_t piece = head; piece != LG_NO_ID; piece = links_[piece].shorter) counts[piece] += longest[head];
    return counts;
  }

  Counts expected_counts(const double* chances) {
    set_values(chances);
    return count([&](Worker& worker, Lattice word, uint64_t weight) {
      const Term* last = forward(worker, word);
      double* flow = worker.sums.data();
      std::fill_n(flow, word.length, 0.0), flow[word.length] = double(weight);
      for (const Term* term = last; term-- != worker.terms.data();) {
        double share = term->value * (flow[term->end] / worker.totals[term->end]);
        flow[term->start] += share, worker.counts[term->piece] += uint64_t(int64_t(share));
      }
    });
  }

  Counts best_counts(const double* scores) {
    set_values(scores);
    return count([&](Worker& worker, Lattice word, uint64_t weight) {
      viterbi(worker, word, LG_NO_ID);
      for (size_t end = word.length; end; end -= links_[worker.chosen[end]].length)
        worker.counts[worker.chosen[end]] += weight;
    });
  }

  std::pair<std::vector<double>, std::vector<uint32_t>> detours(const double* scores) {
    set_values(scores);
    std::vector<double> totals(size(), -INFINITY);
    std::vector<uint32_t> lengths(size());
    for_each_index(size(), workers_.size(), [&](size_t piece, size_t thread) {
      Worker& worker = workers_[thread];
      if (links_[piece].length == 1) return void(lengths[piece] = 1);
      totals[piece] = viterbi(worker, pieces_[piece], uint32_t(piece));
      for (size_t end = links_[piece].length; end; end -= links_[worker.chosen[end]].length) ++lengths[piece];
    });
    return {std::move(totals), std::move(lengths)};
  }

  void keep(const bool* kept) {
    // For each piece, the new index of its longest suffix that stays.
    std::vector<uint32_t> heir(size(), LG_NO_ID);
    for (uint32_t piece = 0, next = 0; piece < size(); ++piece)
      if (kept[piece]) heir[piece] = next++;
    for (uint32_t piece = 0; piece < size(); ++piece)
      for (uint32_t suffix = piece; heir[piece] == LG_NO_ID && (suffix = links_[suffix].shorter) != LG_NO_ID;)
        heir[piece] = heir[suffix];
    auto inherit = [&](uint32_t piece) { return checked(heir[piece]); };
    std::vector<Link> links;
    Texts pieces;
    for (uint32_t piece = 0; piece < size(); ++piece) {
      if (!kept[piece]) continue;
      auto [value, shorter, length] = links_[piece];
      links.push_back({value, shorter == LG_NO_ID ? shorter : inherit(shorter), length});
      for (size_t at = 0; at < length; ++at) pieces.heads.push_back(inherit(pieces_[piece].heads[at]));
      pieces.starts.push_back(pieces.heads.size());
    }
    for_each_index(corpus_.size(), workers_.size(), [&](size_t word, size_t) {
      for (size_t at = words_.starts[word]; at < words_.starts[word + 1]; ++at)
        words_.heads[at] = inherit(words_.heads[at]);
    });
    links_ = std::move(links), pieces_ = std::move(pieces);
  }

 private:
  static constexpr double kRange = 0x1p256;
  static constexpr size_t kAhead = 2;

  struct Link {
    double value;  // the probability or the score, for the pass that is running
    uint32_t shorter, length;
  };

  struct Lattice {
    const uint32_t* heads;
    size_t length;
  };

  struct Texts {
    std::vector<size_t> starts{0};
    std::vector<uint32_t> heads;

    Lattice operator[](size_t index) const { return {heads.data() + starts[index], starts[index + 1] - starts[index]}; }
  };

  struct Term {
    double value;
    uint32_t piece;
    uint16_t start, end;  // a word for training has at most 4096 characters
  };

  struct alignas(64) Worker {
    Counts counts;
    std::vector<double> sums, totals;
    std::vector<uint32_t> chosen;
    std::vector<Term> terms;

    void fit(size_t length) {
      if (sums.size() <= length) sums.resize(length + 1), totals.resize(length + 1), chosen.resize(length + 1);
    }
  };

  static uint32_t checked(uint32_t piece) {
    if (piece == LG_NO_ID) throw nb::value_error("a character is not a piece");
    return piece;
  }

  template <class TextAt>
  Texts match(const Automaton& automaton, size_t count, TextAt text_at) const {
    Texts texts;
    for (size_t index = 0; index < count; ++index) {
      Text text = text_at(index);
      texts.starts.push_back(texts.starts.back() + text.size -
                             std::count_if(text.data, text.data + text.size, is_continuation));
    }
    texts.heads.resize(texts.starts.back());
    for_each_index(count, workers_.size(), [&](size_t index, size_t) {
      uint32_t* head = texts.heads.data() + texts.starts[index];
      automaton.each_char(text_at(index), [&](size_t, size_t, uint32_t longest) { *head++ = checked(longest); });
    });
    return texts;
  }

  void set_values(const double* values) {
    for (size_t piece = 0; piece < size(); ++piece) links_[piece].value = values[piece];
  }

  // The sums of what `add(worker, lattice, weight)` puts in the workers' counts for each word.
  template <class Add>
  Counts count(Add add) {
    for (Worker& worker : workers_) worker.counts.clear();
    for_each_index(corpus_.size(), workers_.size(), [&](size_t word, size_t thread) {
      if (workers_[thread].counts.empty()) workers_[thread].counts.resize(size());
      // The longest pieces are the rarest, so with a million pieces they are seldom in the cache.
      if (word + kAhead < corpus_.size()) {
        Lattice soon = words_[word + kAhead];
        for (size_t at = 0; at < soon.length; ++at)
          __builtin_prefetch(&links_[soon.heads[at]]), __builtin_prefetch(&workers_[thread].counts[soon.heads[at]]);
        soon = words_[word + 1];
        for (size_t at = 0; at < soon.length; ++at)
          if (uint32_t shorter = links_[soon.heads[at]].shorter; shorter != LG_NO_ID)
            __builtin_prefetch(&links_[shorter]), __builtin_prefetch(&workers_[thread].counts[shorter]);
      }
      add(workers_[thread], words_[word], corpus_.weight(word));
    });
    Counts counts(size());
    for (const Worker& worker : workers_)
      for (size_t piece = 0; piece < worker.counts.size(); ++piece) counts[piece] += worker.counts[piece];
    return counts;
  }

  // Fills `terms` and `totals`, and returns the end of the terms.
  const Term* forward(Worker& worker, Lattice word) const {
    worker.fit(word.length);
    double* sums = worker.sums.data();
    size_t used = 0;
    sums[0] = 1;
    for (size_t end = 1; end <= word.length; ++end) {
      if (worker.terms.size() < used + end) worker.terms.resize(2 * (used + end));
      double total = 0;
      for (uint32_t piece = word.heads[end - 1]; piece != LG_NO_ID; piece = links_[piece].shorter) {
        size_t start = end - links_[piece].length;
        double value = sums[start] * links_[piece].value;
        worker.terms[used++] = {value, piece, uint16_t(start), uint16_t(end)}, total += value;
      }
      worker.totals[end] = sums[end] = total;
      if (LG_UNLIKELY(!(1 / kRange < total && total < kRange)))
        for (size_t at = end - std::min(end, longest_); at <= end; ++at)
          sums[at] = std::min(sums[at] / total, kRange * kRange);
    }
    return worker.terms.data() + used;
  }

  // Fills `chosen` with the last piece of the best split up to each position, and returns the best sum.
  double viterbi(Worker& worker, Lattice word, uint32_t without) const {
    worker.fit(word.length);
    double* sums = worker.sums.data();
    sums[0] = 0;
    for (size_t end = 1; end <= word.length; ++end) {
      uint32_t piece = word.heads[end - 1];
      if (piece == without) piece = links_[piece].shorter;
      sums[end] = -INFINITY, worker.chosen[end] = piece;
      for (; piece != LG_NO_ID; piece = links_[piece].shorter)
        if (double sum = links_[piece].value + sums[end - links_[piece].length]; sum > sums[end])
          sums[end] = sum, worker.chosen[end] = piece;
    }
    return sums[word.length];
  }

  const Corpus& corpus_;
  std::vector<Worker> workers_;
  std::vector<Link> links_;
  Texts words_, pieces_;
  size_t longest_ = 0;
};

}  // namespace lexigraft::unigram
