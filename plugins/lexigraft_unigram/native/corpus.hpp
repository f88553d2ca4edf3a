// The twin of corpus.py.
#pragma once

#include <algorithm>
#include <vector>

#include "lexigraft/parallel.hpp"

namespace lexigraft::unigram {

class Corpus {
 public:
  // The three columns of a PackedCounts, whose text is under 4 GiB.
  Corpus(nb::bytes text, nb::bytes starts, nb::bytes counts, int shift, size_t max_word_chars, size_t threads)
      : owner_(text), text_(static_cast<const uint8_t*>(text.data())), threads_(threads) {
    auto* bounds = static_cast<const uint64_t*>(starts.data());
    for (size_t word = 0; word < counts.size() / sizeof(uint64_t); ++word) {
      uint64_t count = static_cast<const uint64_t*>(counts.data())[word];
      uint64_t weight = shift >= 0 ? count << shift : std::max<uint64_t>(1, count >> -shift);
      for (size_t at = bounds[word], end = bounds[word + 1]; at < end;) {
        starts_.push_back(uint32_t(at)), weights_.push_back(weight);
        if (end - at <= max_word_chars) break;
        for (size_t chars = 0; chars < max_word_chars && at < end; ++chars) at += char_size(text_[at]);
      }
    }
    starts_.push_back(uint32_t(bounds[counts.size() / sizeof(uint64_t)]));
  }

  size_t size() const { return weights_.size(); }
  size_t threads() const { return threads_; }
  // Padded, like all of the text.
  Text word(size_t index) const { return {text_ + starts_[index], starts_[index + 1] - starts_[index]}; }
  uint64_t weight(size_t index) const { return weights_[index]; }

  std::vector<std::pair<uint32_t, uint64_t>> alphabet() const {
    std::vector<uint64_t> weights(128);
    Watch watch;
    for (size_t index = 0; index < size(); ++index) {
      Text text = word(index);
      for (size_t at = 0; at < text.size;) {
        uint32_t c = next_char(text.data, at);
        if (c >= weights.size()) weights.resize(c + 1);
        weights[c] += weight(index);
      }
      if (index % 256 == 0) watch.poll();
    }
    std::vector<std::pair<uint32_t, uint64_t>> found;
    for (uint32_t c = 0; c < weights.size(); ++c)
      if (weights[c]) found.emplace_back(c, weights[c]);
    return found;
  }

 private:
  nb::bytes owner_;
  const uint8_t* text_;
  size_t threads_;
  std::vector<uint32_t> starts_;
  std::vector<uint64_t> weights_;
};

// Calls work(index, thread) for each index below `count`, in batches.
template <class Work>
void for_each_index(size_t count, size_t threads, Work work) {
  constexpr size_t kBatch = 256;
  Watch watch;
  parallel_for((count + kBatch - 1) / kBatch, threads, watch, [&](size_t batch, size_t thread) {
    for (size_t index = batch * kBatch; index < std::min(count, (batch + 1) * kBatch); ++index) work(index, thread);
  });
}

}  // namespace lexigraft::unigram
