// The flat output of a call. Tasks finish in any order and are appended in theirs.
#pragma once

#include <map>
#include <mutex>

#include "encoding_walk.hpp"
#include "tasks.hpp"

namespace lexigraft {

// A growing array that Python can take over without a copy.
struct Column {
  Table<uint8_t> bytes{0};
  size_t size = 0;

  // `expected` is how many times its present size it is likely to reach.
  template <class T>
  void append(const T* values, size_t count, double expected) {
    size_t needed = size + count * sizeof(T);
    if (needed > bytes.size()) {
      Table<uint8_t> larger(size_t(double(needed) * expected));
      std::memcpy(larger.data(), bytes.data(), size);
      bytes = std::move(larger);
    }
    if (count) std::memcpy(bytes.data() + size, values, count * sizeof(T));
    size = needed;
  }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes.data());
  }
};

// How many tokens and words a segment gave.
struct Yield {
  uint32_t tokens, words;
};

class Results {
 public:
  Results(const Tasks& tasks, size_t texts) : tasks_(tasks) {
    starts.bytes = Table<uint8_t>(starts.size = (texts + 1) * sizeof(int64_t));
  }

  // Leaves `tokens` ready for another task. One that is early waits here, so that its thread need not.
  void add(size_t task, Tokens& tokens, std::vector<Yield> yields, size_t fixed_after) {
    std::lock_guard lock(mutex_);
    if (task != next_) {
      waiting_.emplace(task, std::pair(std::move(tokens), std::move(yields)));
      tokens = spare_.empty() ? Tokens() : std::move(spare_.back());
      if (!spare_.empty()) spare_.pop_back();
      return;
    }
    append(tokens, yields, fixed_after);
    for (auto early = waiting_.begin(); early != waiting_.end() && early->first == next_;
         early = waiting_.erase(early)) {
      append(early->second.first, early->second.second, fixed_after);
      spare_.push_back(std::move(early->second.first));
    }
  }

  Column ids, starts, spans, words;
  std::vector<std::pair<size_t, std::string>> texts;

 private:
  void append(Tokens& tokens, const std::vector<Yield>& yields, size_t fixed_after) {
    size_t base = ids.size / sizeof(uint32_t), at = 0;
    for (size_t i = 0; i < yields.size(); at += yields[i++].tokens) {
      size_t index = tasks_.firsts[next_] + i;
      const Segment& segment = tasks_.segments[index];
      bool last = index + 1 == tasks_.segments.size() || tasks_.segments[index + 1].start == 0;
      words_before_ = segment.start ? words_before_ - segment.mid_word : 0;
      if (words_before_ && !tokens.words.empty())
        for (size_t k = 0; k < yields[i].tokens - (last ? fixed_after : 0); ++k) tokens.words[at + k] += words_before_;
      words_before_ += yields[i].words, characters_ += segment.end - segment.start;
      starts.data<int64_t>()[segment.text + 1] = int64_t(base + at + yields[i].tokens);
    }
    // Room that is never touched costs nothing, and growing costs a copy, so the guess is generous.
    double expected = ++next_ == tasks_.size() ? 1 : 2 * double(tasks_.characters + 1000) / double(characters_ + 1000);
    ids.append(tokens.ids.data(), tokens.ids.size(), expected);
    spans.append(tokens.spans.data(), tokens.spans.size(), expected);
    words.append(tokens.words.data(), tokens.words.size(), expected);
    for (auto& [position, text] : tokens.texts) texts.emplace_back(base + position, std::move(text));
    tokens.clear();
  }

  const Tasks& tasks_;
  std::mutex mutex_;
  size_t next_ = 0, characters_ = 0;
  uint32_t words_before_ = 0;
  std::map<size_t, std::pair<Tokens, std::vector<Yield>>> waiting_;
  std::vector<Tokens> spare_;
};

}  // namespace lexigraft
