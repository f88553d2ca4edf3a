// Runs any program, by trying its alternatives in order. It serves wherever the automaton cannot.
//
// Once a search has taken more steps than a linear one would, the outcome of each fork at each position is remembered.
// No fork then runs twice in one place, so the time is linear for most patterns.
#pragma once

#include "program.hpp"

namespace lexigraft::patterns {

class Backtracker {
 public:
  Backtracker(const Program& program, Text text, Effort& effort)
      : program_(program), text_(text), effort_(effort), registers_(program.registers, kNowhere) {
    choices_.reserve(64);
  }

  // The end of the match that starts at `start`, or kNowhere.
  uint32_t match(uint32_t start, uint32_t search_start) {
    search_start_ = search_start;
    uint32_t end = run(program_.entry, start);
    undo(0);
    return end;
  }

 private:
  enum Outcome : uint8_t { kUnknown, kFailed, kSucceeded };
  static constexpr size_t kMostRemembered = size_t{1} << 28;  // bytes
  static constexpr uint32_t kExhausted = 1u << 31;

  // A fork on the current path. Its place has kExhausted once its second branch has been taken.
  struct Choice {
    uint32_t place, at, changes;
  };
  struct Change {
    uint32_t which, before;
  };

  uint32_t run(uint32_t place, size_t at) {
    const Instruction* code = program_.code.data();
    for (size_t floor = choices_.size(), changes = changes_.size();;) {
      effort_.spend(1);
      const Instruction& step = code[place];
      bool passed = true;
      switch (step.op) {
        case Op::kMatch:
          for (size_t i = floor; remembers() && i < choices_.size(); ++i)
            remember(choices_[i], kSucceedsAlike, kSucceeded);
          choices_.resize(floor);
          return uint32_t(at);
        case Op::kChar:
          passed = program_.sets[step.operand].contains(read(at, step));
          break;
        case Op::kPeek: {
          size_t from = at;
          passed = program_.passes(step, read(from, step));
          break;
        }
        case Op::kFork:
          if (Outcome outcome = recall(place, at); outcome == kSucceeded) {
            place = 0;
            continue;
          } else if ((passed = outcome == kUnknown)) {
            if (cannot_start(code[step.then], at)) {
              if (remembers()) push(choices_, {place | kExhausted, uint32_t(at), 0});
              place = step.other;
              continue;
            }
            push(choices_, {place, uint32_t(at), uint32_t(changes_.size())});
          }
          break;
        case Op::kLook:
          passed = (run(step.other, at) != kNowhere) != bool(step.flags & kNegated);
          break;
        case Op::kAtomic:
          passed = (at = run(step.other, at)) != kNowhere;
          break;
        case Op::kSave:
          set(step.operand, uint32_t(at));
          break;
        case Op::kCopy:
          set(step.operand, registers_[step.limit]);
          break;
        case Op::kReset:
          set(step.operand, 0), set(step.operand + 1, kNowhere);
          break;
        case Op::kCount:
          set(step.operand, registers_[step.operand] + 1);
          break;
        case Op::kBelow:
          place = registers_[step.operand] < step.limit ? step.then : step.other;
          continue;
        case Op::kMoved:
          place = registers_[step.operand] != at ? step.then : step.other;
          continue;
        case Op::kRefer:
          passed = take_copy(step, at);
          break;
        case Op::kSearchStart:
          passed = at == search_start_;
          break;
        case Op::kDefer:
          throw Failure{LG_DEFER};
      }
      place = step.then;
      if (passed) continue;
      for (; choices_.size() > floor && choices_.back().place & kExhausted; choices_.pop_back())
        remember(choices_.back(), kFailsAlike, kFailed);
      if (choices_.size() == floor) return undo(changes), kNowhere;
      Choice& choice = choices_.back();
      undo(choice.changes), place = code[choice.place].other, at = choice.at;
      remembers() ? void(choice.place |= kExhausted) : choices_.pop_back();
    }
  }

  // The character on the side of `at` that an instruction reads. Moves past it.
  LG_INLINE uint32_t read(size_t& at, const Instruction& step) const {
    if (step.flags & kBackward) return at ? previous_char(text_.data, at) : kNoChar;
    return at < text_.size ? next_char(text_.data, at) : kNoChar;
  }

  LG_INLINE bool cannot_start(const Instruction& step, size_t at) const {
    return step.op == Op::kChar && !program_.sets[step.operand].contains(read(at, step));
  }

  bool take_copy(const Instruction& step, size_t& at) {
    size_t start = registers_[step.operand], end = registers_[step.operand + 1];
    if (end == kNowhere) return false;
    if (step.flags & kBackward) std::swap(start, end);
    while (start != end) {
      effort_.spend(1);
      uint32_t wanted = read(start, step), found = read(at, step);
      if (wanted == found) continue;
      const auto& pairs = program_.case_pairs;
      if (!(step.flags & kAnyCase) || !std::binary_search(pairs.begin(), pairs.end(), std::pair(wanted, found)))
        return false;
    }
    return true;
  }

  template <class T>
  LG_INLINE void push(std::vector<T>& stack, T value) {
    if (LG_UNLIKELY(stack.size() > std::min<size_t>(8 * text_.size + (1 << 20), INT32_MAX))) throw Failure{LG_DEFER};
    stack.push_back(value);
  }
  void set(uint32_t which, uint32_t value) { push(changes_, {which, std::exchange(registers_[which], value)}); }
  LG_INLINE void undo(size_t kept) {
    for (; changes_.size() > kept; changes_.pop_back()) registers_[changes_.back().which] = changes_.back().before;
  }

  LG_INLINE bool remembers() const { return effort_.spent() > 2048 + 16 * text_.size; }

  LG_INLINE Outcome recall(uint32_t place, size_t at) const {
    if (outcomes_.empty() || outcomes_[place].empty()) return kUnknown;
    return Outcome(outcomes_[place][at / 4] >> at % 4 * 2 & 3);
  }

  void remember(Choice choice, Flag needed, Outcome outcome) {
    uint32_t place = choice.place & ~kExhausted;
    if (!(program_.code[place].flags & needed)) return;
    outcomes_.resize(program_.code.size());
    std::vector<uint8_t>& row = outcomes_[place];
    if (size_t size = text_.size / 4 + 1; row.empty()) {
      if (remembered_ + size > kMostRemembered) return;
      row.resize(size), remembered_ += size;
    }
    row[choice.at / 4] |= uint8_t(outcome << choice.at % 4 * 2);
  }

  const Program& program_;
  Text text_;
  Effort& effort_;
  uint32_t search_start_ = 0;
  std::vector<uint32_t> registers_;
  std::vector<Choice> choices_;
  std::vector<Change> changes_;
  std::vector<std::vector<uint8_t>> outcomes_;  // for each fork, two bits for each position
  size_t remembered_ = 0;
};

}  // namespace lexigraft::patterns
