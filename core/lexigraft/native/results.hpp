// The flat output of a call. Tasks finish in any order and are appended in theirs.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "column.hpp"
#include "encoding_state.hpp"
#include "tasks.hpp"

namespace lexigraft {

// How many tokens and words a segment gave.
struct Yield {
  uint32_t tokens, words;
};

class Results {
 public:
  // Without `all_columns`, details are only spans. `fixed_after` tokens end each text.
  Results(const Tasks& tasks, size_t texts, bool all_columns, size_t fixed_after)
      : tasks_(tasks), all_columns_(all_columns), fixed_after_(fixed_after) {
    size_t bytes = (texts + 1) * sizeof(int64_t);
    std::memset(starts.bytes.room(bytes), 0, bytes), starts.bytes.resize(bytes);
  }

  // Leaves `tokens` ready for another task. One that is early waits here, so that its thread need not. Only finding
  // a task's place is serial; threads copy at the same time.
  void add(size_t task, Tokens& tokens, std::vector<Yield> yields) {
    std::unique_lock lock(mutex_);
    waiting_.emplace(task, Finished{std::move(tokens), std::move(yields)});
    while (!waiting_.empty() && waiting_.begin()->first == next_) {
      Finished finished = std::move(waiting_.begin()->second);
      waiting_.erase(waiting_.begin());
      size_t at = place(finished);
      std::shared_lock copying(moving_);
      lock.unlock();
      spans.write(at, finished.tokens.spans);
      if (all_columns_) ids.write(at, finished.tokens.ids), words.write(at, finished.tokens.words);
      copying.unlock();
      lock.lock();
      spare_.push_back(std::move(finished.tokens));
    }
    if (!spare_.empty()) tokens = std::move(spare_.back()), spare_.pop_back();
    tokens.clear();
  }

  Column ids, starts, spans, words;
  std::vector<std::pair<size_t, std::string>> texts;

 private:
  static constexpr double kGenerosity = 1.5;

  struct Finished {
    Tokens tokens;
    std::vector<Yield> yields;
  };

  // Makes room for the next task, and returns the position of its first token.
  size_t place(Finished& finished) {
    Tokens& tokens = finished.tokens;
    size_t base = tokens_, index = tasks_.firsts[next_++];
    for (Yield yield : finished.yields) {
      const Segment& segment = tasks_.segments[index++];
      bool last = index == tasks_.segments.size() || tasks_.segments[index].start == 0;
      words_before_ = segment.start ? words_before_ - segment.mid_word : 0;
      if (words_before_ && !tokens.words.empty())
        for (size_t k = 0; k < yield.tokens - (last ? fixed_after_ : 0); ++k)
          tokens.words[tokens_ - base + k] += words_before_;
      words_before_ += yield.words, characters_ += segment.end - segment.start, tokens_ += yield.tokens;
      starts.data<int64_t>()[segment.text + 1] = int64_t(tokens_);
    }
    extend(spans, tokens.spans);
    if (all_columns_) extend(ids, tokens.ids), extend(words, tokens.words);
    for (auto& [position, text] : tokens.texts) texts.emplace_back(base + position, std::move(text));
    return base;
  }

  template <class T>
  void extend(Column& column, const Buffer<T>& values) {
    size_t needed = column.bytes.size() + values.size() * sizeof(T);
    if (needed > column.bytes.capacity_bytes()) {
      // Room that is never touched costs nothing, so the guess at the whole is generous.
      double growth =
          next_ == tasks_.size() ? 1 : kGenerosity * double(tasks_.characters + 1000) / double(characters_ + 1000);
      std::unique_lock moving(moving_);
      column.reserve(size_t(double(needed) * growth), size_t(double(needed) * growth / kGenerosity));
    }
    column.bytes.resize(needed);
  }

  const Tasks& tasks_;
  bool all_columns_;
  size_t fixed_after_, next_ = 0, characters_ = 0, tokens_ = 0;
  uint32_t words_before_ = 0;
  std::mutex mutex_;
  std::shared_mutex moving_;  // shared while a task is copied into the columns
  std::map<size_t, Finished> waiting_;
  std::vector<Tokens> spare_;
};

}  // namespace lexigraft
