// The twin of `find_spans`: divides a text into matches and the gaps between them.
#pragma once

#include <array>
#include <optional>

#include "automaton.hpp"
#include "backtracker.hpp"

namespace lexigraft::patterns {

// The result is a list of marks. Each is the position where a match or a gap ends, with kGapMark if it is a gap, and
// the first is an empty gap at 0. Several gaps may follow one another.
constexpr uint32_t kGapMark = 1u << 31;
LG_INLINE uint32_t position(uint32_t mark) { return mark & ~kGapMark; }

class Search {
 public:
  Search(const Program& program, const Automaton& automaton, Text text, Output<uint32_t> marks)
      : program_(program), automaton_(automaton), text_(text), marks_(marks), effort_(text.size) {}

  void run() {
    marks_.push(kGapMark);
    for (size_t at = 0;;) {
      if (at >= read_until_ && at < text_.size) at = stream(at);
      if (at == text_.size && !program_.may_be_empty) return;
      uint32_t end = attempt(at);
      // An empty match does not count at the end of another match.
      if (end != kNowhere && (end > at || last_mark() != at)) marks_.push(end);
      if (at == text_.size) return;
      if (end != kNowhere && end > at)
        at = end;
      else
        at += char_size(text_[at]), marks_.push(uint32_t(at) | kGapMark);
    }
  }

 private:
  static constexpr size_t kStretch = 4096, kFar = 32, kSpacing = 16;

  uint32_t last_mark() const { return marks_.data()[marks_.size() - 1]; }

  // Makes attempt after attempt, with no branch between them, for as long as each starts where the one before ended.
  // Returns the start of the first attempt that it could not finish.
  LG_INLINE size_t stream(size_t at) {
    const uint8_t* text = text_.data;
    const uint16_t* plane = automaton_.alphabet.first_plane();
    const Move* moves = automaton_.on(0);
    size_t state = automaton_.start(text_, at), states = automaton_.states();
    auto stop = [&](size_t here) {
      if (automaton_.is_skipping(state)) marks_.push(uint32_t(here) | kGapMark);
      return position(last_mark());
    };
    while (at < text_.size) {
      size_t end = std::min(text_.size, at + kStretch);
      uint32_t* out = marks_.room(end - at);
      while (at < end) {
        size_t here = at;
        size_t c = LG_LIKELY(text[at] < 0x80) ? plane[text[at++]] : automaton_.alphabet[next_char(text, at)];
        const Move* column = moves + c * states;
        asm("" : "+r"(column));  // or the compiler adds the state first, which makes each character wait longer
        const Move& move = column[state];
        uint32_t flags = move.flags;
        if (LG_UNLIKELY(flags & Move::kStops)) return marks_.commit(out), stop(here);
        state = move.next;
        size_t marks = move.marks;
        *out = uint32_t(here) | (flags & Move::kGap) << 24, out += marks;
      }
      marks_.commit(out);
    }
    Move move = automaton_.on(automaton_.alphabet.edge())[state];
    if (move.flags & Move::kStops) return stop(at);
    marks_.push(uint32_t(at) | uint32_t(move.flags & Move::kGap) << 24);
    return at;
  }

  // The end of the match that starts at `start`, or kNowhere.
  //
  // An attempt may read far past the end of its match, and so could each of the next ones. To keep the time linear,
  // the states that led to nothing are noted at every sixteenth byte, and a later attempt stops when it meets one.
  uint32_t attempt(size_t start) {
    if (start < hard_until_) return backtrack(start);
    size_t at = start, state = automaton_.start(text_, start), last_state = state;
    uint32_t end = kNowhere;
    for (;;) {
      size_t next = at;
      Move move = move_at(next, state);
      if (move.flags & Move::kHard) {
        if (at - start > kFar) hard_until_ = read_until_ = std::max(read_until_, at);
        return backtrack(start);
      }
      if (move.flags & Move::kAccepts) end = uint32_t(at), last_state = state;
      if (move.flags & Move::kEnds) break;
      bool is_noted = next <= read_until_ && next / kSpacing != at / kSpacing && !dead_ends_.empty();
      at = next, state = move.next;
      if (is_noted && std::count(dead_ends_[at / kSpacing].begin(), dead_ends_[at / kSpacing].end(), state)) break;
    }
    size_t useful = end == kNowhere ? start : end;
    effort_.spend(at - useful);
    if (at - useful > kFar) note_dead_end(useful, at, last_state);
    return end;
  }

  LG_INLINE Move move_at(size_t& at, size_t state) const {
    const Alphabet& alphabet = automaton_.alphabet;
    return automaton_.on(at < text_.size ? alphabet[next_char(text_.data, at)] : alphabet.edge())[state];
  }

  void note_dead_end(size_t at, size_t end, size_t state) {
    dead_ends_.resize(text_.size / kSpacing + 1);
    for (read_until_ = std::max(read_until_, end); at < end;) {
      size_t before = at;
      state = move_at(at, state).next;
      if (at / kSpacing == before / kSpacing) continue;
      auto& states = dead_ends_[at / kSpacing];
      std::copy_backward(states.begin(), states.end() - 1, states.end());
      states[0] = uint16_t(state);
    }
  }

  uint32_t backtrack(size_t start) {
    if (!backtracker_) backtracker_.emplace(program_, text_, effort_);
    for (; marks_read_ < marks_.size(); ++marks_read_)
      if (uint32_t mark = marks_.data()[marks_read_]; !(mark & kGapMark)) search_start_ = mark;
    return backtracker_->match(uint32_t(start), search_start_);
  }

  const Program& program_;
  const Automaton& automaton_;
  Text text_;
  Output<uint32_t> marks_;
  Effort effort_;
  size_t read_until_ = 0;  // an attempt has read this far in vain, so `stream`, which heeds no notes, must wait
  size_t hard_until_ = 0;  // an attempt has read this far only to meet a hard move
  size_t marks_read_ = 0;
  uint32_t search_start_ = 0;
  std::vector<std::array<uint16_t, 8>> dead_ends_;  // 0 is a start state, which no move leads to
  std::optional<Backtracker> backtracker_;
};

}  // namespace lexigraft::patterns
