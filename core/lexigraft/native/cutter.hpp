// The twin of cutting/cutter.py. It walks the steps depth first, so each piece is finished while it is in the cache.
#pragma once

#include <bitset>
#include <vector>

#include "lexigraft/buffer.hpp"
#include "matcher.hpp"

namespace lexigraft {

struct Step {
  enum Kind { kMatch, kRewrite, kSplit } kind;
  enum Scope { kAll, kAtStart, kFirstOnly } scope;
  enum Anchor { kStart, kEnd, kOutput } anchor;
  const Matcher* matcher;
  const lg_kernel* kernel;  // null if it has only Python
  nb::object owner, python, error;

  // These take the GIL.
  void rewrite_in_python(Text text, size_t limit, Buffer<uint8_t>& out, Buffer<lg_edit>* edits) const;
  void split_in_python(Text text, Buffer<uint32_t>& bounds) const;
};

// A list of steps, as cutting/native.py describes them.
struct Cutter {
  Cutter(nb::list descriptions, bool cache_last);

  std::vector<Step> steps;
  size_t cached = SIZE_MAX;  // the splitter whose pieces are looked up before any later step runs
  bool follows_lead = false;
};

// One thread's memory for one step.
struct Scratch {
  Buffer<uint8_t> text;
  Buffer<lg_edit> edits;
  Buffer<uint32_t> bounds;
  Buffer<Match> matches;
  std::bitset<128> stays_whole;  // the characters that a splitter was seen to keep, when one was the whole text
};

struct Piece {
  Text text;
  uint32_t lead = 0;       // how many bytes stand at the very start of the input
  bool continued = false;  // it is the rest of a piece whose start another task has

  Piece slice(uint32_t start, uint32_t end) const { return {text.slice(start, end), lead > start ? lead - start : 0}; }
};

// Throws for a kernel's negative status, other than LG_DEFER.
[[noreturn]] void raise_status(int status);
uint32_t lead_after(const Step& step, Piece before, const Buffer<lg_edit>& edits);
// Carries spans from a step's output back to its input.
void spans_to_source(const Buffer<lg_edit>& edits, lg_span* first, lg_span* last);

// `Sink` derives from this and has `added(id, text)` and `word(text)`. It may replace the other hooks. If it wants
// offsets, each step leaves the spans that it caused relative to its own input.
template <class Sink, bool kOffsets = false>
class Walk {
 public:
  // With `skip_last`, the words are those that the last step would get.
  Walk(const Cutter& cutter, std::vector<Scratch>& scratch, bool skip_special = false, bool skip_last = false)
      : cutter_(cutter), end_(cutter.steps.size() - skip_last), scratch_(scratch), skip_special_(skip_special) {
    if (scratch.size() < cutter.steps.size()) scratch.resize(cutter.steps.size());
  }

  void walk(Text text, bool continued = false) {
    if (!text.size) return;
    uint32_t lead = cutter_.follows_lead && !continued ? uint32_t(char_size(text[0])) : 0;
    walk_from(0, {text, lead, continued});
  }

  // Starts at step `index`, with a fresh allowance for growth.
  void walk_from(size_t index, Piece piece) {
    budget_ = int64_t(piece.text.size * kMaxExpansion + kExpansionSlack);
    run(index, piece);
  }

 protected:
  static constexpr size_t kMaxExpansion = 64, kExpansionSlack = 1 << 16, kMaxBytes = INT32_MAX;  // as in limits.py

  LG_INLINE void run(size_t index, const Piece& piece) {
    if (index == end_) return sink().word(piece.text);
    switch (cutter_.steps[index].kind) {
      case Step::kMatch:
        return match(index, piece);
      case Step::kRewrite:
        return rewrite(index, piece);
      case Step::kSplit:
        return split(index, piece);
    }
  }

  // Runs `action`, and moves the spans that it adds `offset` bytes on.
  template <class Action>
  LG_INLINE void shifted(uint32_t offset, Action action) {
    if constexpr (kOffsets) {
      Buffer<lg_span>& spans = sink().spans();
      size_t mark = spans.size();
      action();
      for (lg_span* span = spans.begin() + mark; span < spans.end(); ++span) span->start += offset, span->end += offset;
    } else {
      action();
    }
  }

  LG_INLINE static Pieces pieces_of(const Step& step, Text text, Buffer<uint32_t>& bounds) {
    bounds.clear();
    int status = step.kernel ? step.kernel->split(step.kernel->self, text.data, text.size, bounds.buffer()) : LG_DEFER;
    if (status == LG_CUTS) return {bounds.data(), bounds.size() - 1, 1};
    if (status == LG_UNCHANGED)
      bounds.clear(), bounds.push(0), bounds.push(uint32_t(text.size));
    else if (status == LG_DEFER)
      bounds.clear(), step.split_in_python(text, bounds);
    else if (status < 0)
      raise_status(status);
    return {bounds.data(), bounds.size() / 2, 2};
  }

  // A hit in a cache is not charged to the budget, so a piece that has grown much since then must never be one.
  bool grew_little(Text piece, int64_t budget_before) const {
    return size_t(budget_before - budget_) <= piece.size * kMaxExpansion;
  }

  // Hooks.
  void cached_pieces(size_t next, Text text, Pieces pieces) { each_piece(next, {text}, pieces); }
  void heartbeat() {}

  LG_INLINE void each_piece(size_t next, const Piece& piece, Pieces pieces) {
    for (size_t i = 0; i < pieces.count; ++i) {
      if (i % 4096 == 4095) sink().heartbeat();
      shifted(pieces[i].start, [&] { run(next, piece.slice(pieces[i].start, pieces[i].end)); });
    }
  }

  const Cutter& cutter_;
  size_t end_;  // of the steps that it runs
  int64_t budget_ = 0;

 private:
  Sink& sink() { return static_cast<Sink&>(*this); }

  __attribute__((noinline)) void match(size_t index, const Piece& piece) {
    Buffer<Match>& matches = scratch_[index].matches;
    cutter_.steps[index].matcher->cut(piece.text, skip_special_, matches);
    if (matches.empty()) return run(index + 1, piece);
    for (size_t i = 0; i < matches.size(); ++i) {
      if (i % 4096 == 4095) sink().heartbeat();
      Piece part = piece.slice(matches[i].start, matches[i].end);
      part.continued = piece.continued && matches[i].start == 0;
      shifted(matches[i].start,
              [&] { matches[i].id == LG_NO_ID ? run(index + 1, part) : sink().added(matches[i].id, part.text); });
    }
  }

  __attribute__((noinline)) void rewrite(size_t index, const Piece& piece) {
    const Step& step = cutter_.steps[index];
    if ((step.scope == Step::kAtStart && piece.continued) || (step.scope == Step::kFirstOnly && !piece.lead))
      return run(index + 1, piece);
    Buffer<uint8_t>& out = scratch_[index].text;
    Buffer<lg_edit>* edits = kOffsets || piece.lead ? &scratch_[index].edits : nullptr;
    // A kernel may reserve for the worst case, so this limit is loose; the budget below is the exact one.
    out.clear(), out.limit(std::min(size_t(budget_) + piece.text.size * kMaxExpansion, kMaxBytes));
    if (edits) edits->clear();
    int status = step.kernel ? step.kernel->rewrite(step.kernel->self, piece.text.data, piece.text.size, out.buffer(),
                                                    edits ? edits->buffer() : nullptr)
                             : LG_DEFER;
    if (status == LG_UNCHANGED) return run(index + 1, piece);
    if (status == LG_DEFER)
      step.rewrite_in_python(piece.text, std::min(size_t(budget_) + piece.text.size, kMaxBytes), out, edits);
    else if (status < 0)
      raise_status(status);
    if (out.size() > piece.text.size && (budget_ -= int64_t(out.size() - piece.text.size)) < 0)
      raise_status(LG_TOO_LARGE);
    if (out.empty()) return;
    Piece result{out.text(), piece.lead ? lead_after(step, piece, *edits) : 0, piece.continued};
    if constexpr (kOffsets) {
      Buffer<lg_span>& spans = sink().spans();
      size_t mark = spans.size();
      run(index + 1, result);
      spans_to_source(*edits, spans.begin() + mark, spans.end());
    } else {
      run(index + 1, result);
    }
  }

  __attribute__((noinline)) void split(size_t index, const Piece& piece) {
    Pieces pieces = pieces_of_step(index, piece.text);
    if (index != cutter_.cached) return each_piece(index + 1, piece, pieces);
    // What opens the input may be treated differently from the same text elsewhere, so it is not looked up.
    size_t leading = 0;
    while (leading < pieces.count && pieces[leading].start < piece.lead) ++leading;
    if (leading) each_piece(index + 1, piece, pieces.slice(0, leading));
    sink().cached_pieces(index + 1, piece.text, pieces.slice(leading, pieces.count));
  }

  // In a chain of splitters, much of what one hands to the next is a single digit or sign.
  LG_INLINE Pieces pieces_of_step(size_t index, Text text) {
    static constexpr uint32_t kOneByte[LG_PADDING / 4] = {0, 1};
    Scratch& scratch = scratch_[index];
    if (text.size == 1 && scratch.stays_whole[text[0] & 127]) return {kOneByte, 1, 1};
    Pieces pieces = pieces_of(cutter_.steps[index], text, scratch.bounds);
    if (text.size == 1 && pieces.count == 1 && pieces[0].start < pieces[0].end)
      scratch.stays_whole[text[0] & 127] = true;
    return pieces;
  }

  std::vector<Scratch>& scratch_;
  bool skip_special_;
};

}  // namespace lexigraft
