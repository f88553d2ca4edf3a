// Encoding runs of words. They hardly repeat, but their parts between cuts that no merge crosses do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../native/phrases.hpp"

namespace lexigraft::bpe {

// What `EncodedRuns` in runs.py knows of a model. None of its ids is kGap.
struct RunModel {
  const lg_kernel* kernel;
  Text cuts;                          // the result of `_safe_cuts`
  std::vector<std::string> alphabet;  // the character for each byte, or none
  std::optional<Vocab> whole;         // with `ignore_merges`, a run that is in here is one token
};

// One thread's cache.
class RunEncoder {
 public:
  explicit RunEncoder(const RunModel& model) : model_(model) { spelt_.limit(INT32_MAX); }

  // The ids of each run and then kGap. Run i is text[starts[i] : starts[i + 1]], and the text is padded.
  const Buffer<uint32_t>& encode(const uint8_t* text, const uint64_t* starts, size_t count) {
    Text all(text + starts[0], starts[count] - starts[0]);
    ids_.clear(), bounds_.clear(), bounds_.push(0);
    for (size_t run = 0; run < count; ++run) {
      uint32_t start = uint32_t(starts[run] - starts[0]), end = uint32_t(starts[run + 1] - starts[0]);
      if (model_.whole && is_one_token(all.slice(start, end)))
        add_parts(all), bounds_[0] = end;  // one token has no pairs, so it is left out
      else
        cut(all, start, end);
      bounds_.push(end);  // an empty part, which stands for kGap
    }
    return add_parts(all), ids_;
  }

 private:
  static constexpr size_t kMaxBytesAtOnce = 1 << 20;

  LG_INLINE void cut(Text text, uint32_t start, uint32_t end) {
    constexpr uint32_t kSpaceMark = 0x8196E2;  // ▁
    const uint8_t* cuts = model_.cuts.data;
    uint32_t* out = bounds_.room(end - start);
    for (uint32_t at = start + 1; at < end; ++at) {
      uint32_t bytes = load<uint32_t>(text.data + at - 1);
      *out = at, out += cuts[(bytes & 0xFFFF) | (bytes >> 8 == kSpaceMark) * 0xFF00];
    }
    *out = end, bounds_.commit(out + 1);
  }

  // Appends the ids of the parts in `bounds_`, and leaves only the last bound there.
  void add_parts(Text text) {
    auto encode = [&](Text parts, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) {
      spelt_.clear(), spelt_bounds_.clear(), spelt_bounds_.push(0);
      for (size_t i = 0; i < count; ++i)
        spell(parts.slice(bounds[i], bounds[i + 1])), spelt_bounds_.push(uint32_t(spelt_.size()));
      return tokenize(spelt_.text(), spelt_bounds_.data(), count, ids, ends), true;
    };
    cache_.append_tokens(text, {bounds_.data(), bounds_.size() - 1, 1}, ids_, encode);
    bounds_[0] = bounds_[bounds_.size() - 1], bounds_.resize(1);
  }

  void spell(Text text) {
    if (model_.alphabet.empty()) return spelt_.append(text.data, text.size);
    for (size_t at = 0; at < text.size; ++at)
      for (char byte : model_.alphabet[text[at]]) spelt_.push(uint8_t(byte));
  }

  bool is_one_token(Text run) { return spelt_.clear(), spell(run), model_.whole->find(spelt_.text()) != LG_NO_ID; }

  void tokenize(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    const lg_kernel& kernel = *model_.kernel;
    if (kernel.tokenize_all && text.size <= kMaxBytesAtOnce &&
        kernel.tokenize_all(kernel.self, text.data, bounds, count, ids.buffer(), ends) == LG_OK)
      return;
    ids.resize(0), ids.room(1);  // the cache reads there even if no part has a token
    for (size_t i = 0; i < count; ends[i++] = uint32_t(ids.size())) {
      Text part = text.slice(bounds[i], bounds[i + 1]);
      if (int status = kernel.tokenize(kernel.self, part.data, part.size, 0, ids.buffer(), nullptr))
        throw Failure{status};
    }
  }

  const RunModel& model_;
  PartCache cache_;
  Buffer<uint32_t> bounds_, ids_, spelt_bounds_;
  Buffer<uint8_t> spelt_;
};

}  // namespace lexigraft::bpe
