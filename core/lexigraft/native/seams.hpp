// Proving that a place in a text is a seam: cutting the text and cutting its two sides give the same words and offsets.
//
// The proof follows the piece that has the place through the steps, until one of them cuts there. It knows only a
// window of that piece. Each step runs on the window and on its two halves, and the results must agree. That speaks for
// the whole piece only if nothing outside the window can reach the place, so in the step's own input each half needs
// the piece's true edge or a fence: a character across which the step does not look. What the step makes of the text
// between the two fences is exact, and is the next step's window.
#pragma once

#include <optional>
#include <string>

#include "cutter.hpp"

namespace lexigraft {

// Surely not white space, a control or a mark. Those come in runs, and steps look across a run of any length.
inline bool is_solid(uint32_t c) {
  constexpr uint32_t kRanges[][2] = {{0x21, 0x7E},     {0xC0, 0x2FF},    {0x370, 0x482},  {0x5D0, 0x5EA},
                                     {0x621, 0x64A},   {0x904, 0x939},   {0xE01, 0xE30},  {0x3001, 0x3029},
                                     {0x3041, 0x3096}, {0x30A0, 0x9FFF}, {0xAC00, 0xD7A3}};
  return std::any_of(std::begin(kRanges), std::end(kRanges),
                     [c](auto range) { return range[0] <= c && c <= range[1]; });
}

inline bool is_lone_space(uint32_t before, uint32_t c, uint32_t after) {
  return (c == ' ' || c == '\n') && is_solid(before) && is_solid(after);
}

class SeamProof {
 public:
  enum Verdict { kNoSeam, kTooNarrow, kBetweenWords, kMidWord, kOpen };  // kOpen: no step has cut there yet

  // `splitter` has the model's own cuts as its only step, or no step. Every step is a matcher or has a kernel.
  SeamProof(const Cutter& cutter, const Cutter* splitter) : cutter_(cutter), splitter_(splitter) {}

  // The place is between `left` and `right`. A call may take special tokens for plain text, so both ways must hold.
  Verdict of(Text left, Text right) {
    met_tokens_ = false;
    Verdict verdict = follow(left, right, false);
    if (verdict < kBetweenWords || !met_tokens_) return verdict;
    Verdict plain = follow(left, right, true);
    return plain == verdict || plain == kTooNarrow ? plain : kNoSeam;
  }

 private:
  static constexpr size_t kLocalReach = 32, kMostBytes = 1 << 20;  // the first as in kernel.h

  // What a step makes of a text: spans from a matcher or a splitter, or a new text with its edits.
  struct Result {
    std::vector<Match> spans;
    std::string text;
    std::vector<lg_edit> edits;
  };

  Verdict follow(Text left, Text right, bool skip_special) {
    window_.assign(left.view()).append(right.view());
    place_ = left.size, starts_ = ends_ = false, continued_ = true, skip_special_ = skip_special;
    for (const Step& step : cutter_.steps)
      if (Verdict verdict = pass(step); verdict != kOpen) return verdict;
    if (!splitter_ || splitter_->steps.empty()) return kNoSeam;
    Verdict verdict = pass(splitter_->steps[0]);
    return verdict == kBetweenWords ? kMidWord : verdict == kOpen ? kNoSeam : verdict;
  }

  Verdict pass(const Step& step) {
    // The driver skips such a step on the right, and on the left it only puts text before the piece.
    if (step.kind == Step::kRewrite && (step.scope == Step::kFirstOnly || (step.scope == Step::kAtStart && continued_)))
      return starts_ = false, kOpen;
    Text whole(window_), left = whole.slice(0, place_), right = whole.slice(place_, whole.size);
    std::optional<lg_span> exact = between_fences(step, left, right);
    if (!exact) return kTooNarrow;
    Result first, second, both;
    if (!run(step, left, first) || !run(step, right, second) || !run(step, whole, both)) return kNoSeam;
    return step.kind == Step::kRewrite ? compare_texts(first, second, both, *exact)
                                       : compare_spans(step, first.spans, second.spans, both.spans, *exact);
  }

  std::optional<lg_span> between_fences(const Step& step, Text left, Text right) const {
    std::vector<lg_span> before = fences(step, left), after = fences(step, right);
    if ((!starts_ && before.empty()) || (!ends_ && after.empty())) return {};
    return lg_span{starts_ ? 0 : before.front().end, uint32_t(place_ + (ends_ ? right.size : after.back().start))};
  }

  // The first and the last fence that have, within this text, all that the step reads around them.
  static std::vector<lg_span> fences(const Step& step, Text text) {
    uint32_t flags = step.matcher ? 0 : step.kernel->flags;
    size_t from = 0, to = text.size;
    for (size_t n = step.matcher || flags & LG_ADJACENT ? 1 : kLocalReach; n && from < to; --n)
      next_char(text.data, from), previous_char(text.data, to);
    auto is_fence = [&](size_t start, size_t end) {
      if (flags & LG_ADJACENT) return true;
      size_t back = start, on = start;
      uint32_t before = previous_char(text.data, back), c = next_char(text.data, on), after = next_char(text.data, on);
      if (!step.matcher) return flags & LG_LOCAL && is_lone_space(before, c, after);
      return is_solid(before) && is_solid(after) && !step.matcher->may_span(text[start - 1], text[start]) &&
             !step.matcher->may_span(text[end - 1], text[end]);
    };
    std::vector<lg_span> found;
    for (size_t start = from, end = from; found.empty() && start < to; start = end)
      if (next_char(text.data, end), is_fence(start, end)) found.push_back({uint32_t(start), uint32_t(end)});
    for (size_t start = to, end = to; found.size() == 1; end = start)
      if (previous_char(text.data, start), is_fence(start, end)) found.push_back({uint32_t(start), uint32_t(end)});
    return found;
  }

  // False if the kernel fails or leaves the text to Python.
  bool run(const Step& step, Text given, Result& result) {
    input_.clear(), input_.append(given.data, given.size);  // a kernel may read the padding
    Text text = input_.text();
    Match all{0, uint32_t(text.size), LG_NO_ID};
    if (step.kind == Step::kMatch) {
      step.matcher->cut(text, skip_special_, scratch_.matches);
      met_tokens_ |= !scratch_.matches.empty();
      if (scratch_.matches.empty()) scratch_.matches.push(all);
      return result.spans.assign(scratch_.matches.begin(), scratch_.matches.end()), true;
    }
    const lg_kernel& kernel = *step.kernel;
    if (step.kind == Step::kSplit) {
      Buffer<uint32_t>& bounds = scratch_.bounds;
      bounds.clear();
      int status = kernel.split(kernel.self, text.data, text.size, bounds.buffer());
      if (status == LG_UNCHANGED) return result.spans.push_back(all), true;
      for (size_t at = 0; status >= 0 && at + 1 < bounds.size(); at += status == LG_CUTS ? 1 : 2)
        result.spans.push_back({bounds[at], bounds[at + 1], LG_NO_ID});
      return status >= 0;
    }
    scratch_.text.clear(), scratch_.text.limit(kMostBytes), scratch_.edits.clear();
    int status = kernel.rewrite(kernel.self, text.data, text.size, scratch_.text.buffer(), scratch_.edits.buffer());
    result.text = (status == LG_OK ? scratch_.text.text() : text).view();
    if (status == LG_OK) result.edits.assign(scratch_.edits.begin(), scratch_.edits.end());
    return status >= 0;
  }

  Verdict compare_texts(Result& left, const Result& right, const Result& whole, lg_span exact) {
    auto place = uint32_t(left.text.size());
    for (lg_edit edit : right.edits) left.edits.push_back({moved(edit.from, place_), moved(edit.to, place)});
    if (left.text + right.text != whole.text || !same(left.edits, whole.edits)) return kNoSeam;
    size_t start = starts_ ? 0 : rewritten(whole.edits, exact.start).end;
    size_t end = ends_ ? whole.text.size() : rewritten(whole.edits, exact.end).start;
    if (start >= place || end <= place) return kNoSeam;
    window_ = whole.text.substr(start, end - start), place_ = place - start;
    return kOpen;
  }

  Verdict compare_spans(const Step& step, std::vector<Match>& spans, const std::vector<Match>& right,
                        const std::vector<Match>& whole, lg_span exact) {
    size_t count = spans.size();
    for (Match span : right) spans.push_back({uint32_t(span.start + place_), uint32_t(span.end + place_), span.id});
    bool text_follows = !right.empty() && right[0].start == 0 && right[0].id == LG_NO_ID;
    // After a token the text starts a piece, and the driver would take it for the rest of one.
    if (same(spans, whole)) return step.matcher && text_follows ? kNoSeam : kBetweenWords;
    if (!count || !text_follows || spans[count - 1].end != place_ || spans[count - 1].id != LG_NO_ID) return kNoSeam;
    spans[count - 1].end = spans[count].end, spans.erase(spans.begin() + count);
    if (!same(spans, whole)) return kNoSeam;
    Match piece = spans[count - 1];
    starts_ |= piece.start > exact.start, ends_ |= piece.end < exact.end, continued_ &= step.kind == Step::kMatch;
    size_t start = std::max(piece.start, exact.start), end = std::min(piece.end, exact.end);
    window_ = window_.substr(start, end - start), place_ -= start;
    return kOpen;
  }

  // Where a position of the input stands in the output: one place, or the whole of an edit that has it inside.
  static lg_span rewritten(const std::vector<lg_edit>& edits, uint32_t at) {
    uint32_t result = at;
    for (const lg_edit& edit : edits) {
      if (edit.from.start >= at) break;
      if (edit.from.end > at) return edit.to;
      result = edit.to.end + (at - edit.from.end);
    }
    return {result, result};
  }

  static lg_span moved(lg_span span, size_t by) { return {uint32_t(span.start + by), uint32_t(span.end + by)}; }

  template <class T>
  static bool same(const std::vector<T>& one, const std::vector<T>& other) {
    return one.size() == other.size() &&
           (one.empty() || !std::memcmp(one.data(), other.data(), one.size() * sizeof(T)));
  }

  const Cutter& cutter_;
  const Cutter* splitter_;
  std::string window_;
  size_t place_ = 0;
  bool starts_ = false, ends_ = false;  // whether the window's edges are those of the piece
  bool continued_ = true;               // as the driver will have it for the right side
  bool skip_special_ = false, met_tokens_ = false;
  Buffer<uint8_t> input_;
  Scratch scratch_;
};

}  // namespace lexigraft
