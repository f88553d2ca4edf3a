// Follows all the paths through a program at once, one character at a time. The automaton is a table of the results.
#pragma once

#include <map>
#include <set>

#include "program.hpp"

namespace lexigraft::patterns {

// One path: its place in the program, and the number of the look-ahead that it still waits for, or 0.
using Thread = std::pair<uint32_t, uint32_t>;
using Threads = std::vector<Thread>;  // in the order in which the backtracker would try them

class ThreadStepper {
 public:
  struct Result {
    Threads threads;       // those that took the character
    bool accepts = false;  // a match ends before the character; later threads can no longer win, and are dropped
    bool is_hard = false;  // only the backtracker can tell what happens
  };

  explicit ThreadStepper(const Program& program) : program_(program), seen_(program.code.size()), looked_(seen_) {}

  uint64_t steps = 0;

  // Moves threads that stand between the characters `before` and `after` over the second.
  const Result& step(const Threads& threads, uint32_t before, uint32_t after) {
    before_ = before, after_ = after, ++round_, ++steps;
    result_.threads.clear(), result_.accepts = result_.is_hard = false, seen_waiting_.clear(), stack_.clear();
    for (auto [place, waits] : threads) {
      if (waits && (waits = advance(waiting_[waits - 1])) == kRefuted) continue;
      for (stack_.push_back({place, waits}); !stack_.empty() && !result_.accepts && !result_.is_hard; ++steps) {
        Thread thread = stack_.back();
        stack_.pop_back();
        follow(thread);
      }
      if (result_.accepts || result_.is_hard) break;
    }
    return result_;
  }

 private:
  static constexpr uint32_t kRefuted = kNowhere;

  // A look-ahead in progress: whether it is negated, and the places that it has reached.
  using LookAhead = std::pair<bool, std::vector<uint32_t>>;

  bool passes(const Instruction& peek) const {
    return program_.passes(peek, peek.flags & kBackward ? before_ : after_);
  }
  bool takes(const Instruction& step) const { return program_.sets[step.operand].contains(after_); }

  void follow(Thread thread) {
    auto [place, waits] = thread;
    if (seen_[place] == round_ || (waits && !seen_waiting_.insert(thread).second)) return;
    if (!waits) seen_[place] = round_;
    const Instruction& step = program_.code[place];
    switch (step.op) {
      case Op::kMatch:
        (waits ? result_.is_hard : result_.accepts) = true;
        break;
      case Op::kChar:
        if (takes(step)) result_.threads.push_back({step.then, waits});
        break;
      case Op::kPeek:
        if (passes(step)) stack_.push_back({step.then, waits});
        break;
      case Op::kFork:
        stack_.push_back({step.other, waits}), stack_.push_back({step.then, waits});
        break;
      case Op::kLook:
        if (step.flags & kBackward) {
          result_.is_hard = may_go_on(place);
        } else if (uint32_t more = advance({bool(step.flags & kNegated), {step.other}}); more != kRefuted) {
          result_.is_hard |= waits && more && waits != more;
          stack_.push_back({step.then, std::max(waits, more)});
        }
        break;
      case Op::kSave:
      case Op::kCopy:  // a group matters only to a back-reference, which is hard
        stack_.push_back({step.then, waits});
        break;
      default:
        result_.is_hard = may_go_on(place);
    }
  }

  // False if a thread can neither take the character nor match before it, whatever the hard instructions would say.
  bool may_go_on(uint32_t from) {
    std::vector<uint32_t> places{from};
    for (++look_round_; !places.empty(); ++steps) {
      uint32_t place = places.back();
      places.pop_back();
      if (std::exchange(looked_[place], look_round_) == look_round_) continue;
      const Instruction &step = program_.code[place], &next = program_.code[step.then];
      if (step.op == Op::kMatch || step.op == Op::kRefer || step.op == Op::kDefer) return true;
      if (step.op == Op::kChar && takes(step)) return true;
      if (step.op == Op::kChar || (step.op == Op::kPeek && !passes(step))) continue;
      if (step.op == Op::kFork || step.op == Op::kBelow || step.op == Op::kMoved) places.push_back(step.other);
      bool must_enter_loop = step.op == Op::kReset && next.limit;
      places.push_back(step.op == Op::kAtomic ? step.other : must_enter_loop ? next.then : step.then);
    }
    return false;
  }

  // Moves a look-ahead over the character. Returns 0 if it holds, kRefuted, or the number of what is left of it.
  uint32_t advance(LookAhead look) {
    bool negated = look.first;
    std::vector<uint32_t> reached;
    steps += 16;
    if (reaches_match(std::move(look.second), &reached) || reaches_match(reached, nullptr))
      return negated ? kRefuted : 0;
    if (reached.empty()) return negated ? 0 : kRefuted;
    std::sort(reached.begin(), reached.end());
    auto [entry, is_new] = numbers_.try_emplace({negated, std::move(reached)}, uint32_t(waiting_.size() + 1));
    if (is_new) waiting_.push_back(entry->first);
    return entry->second;
  }

  // Whether some places lead to the end of their look-ahead. With `reached` they stand before the character, and it
  // receives the places after it. Without, nothing is known of the text, so only forks are followed.
  bool reaches_match(std::vector<uint32_t> places, std::vector<uint32_t>* reached) {
    for (++look_round_; !places.empty(); ++steps) {
      uint32_t place = places.back();
      places.pop_back();
      if (std::exchange(looked_[place], look_round_) == look_round_) continue;
      const Instruction& step = program_.code[place];
      if (step.op == Op::kMatch) return true;
      if (step.op == Op::kFork) {
        places.push_back(step.then), places.push_back(step.other);
      } else if (reached && step.op == Op::kChar) {
        if (takes(step)) reached->push_back(step.then);
      } else if (reached && step.op == Op::kPeek) {
        if (passes(step)) places.push_back(step.then);
      } else if (reached) {
        result_.is_hard = true;
      }
    }
    return false;
  }

  const Program& program_;
  uint32_t before_ = 0, after_ = 0, round_ = 0, look_round_ = 0;
  std::vector<uint32_t> seen_, looked_;  // the round in which each place was last visited
  std::set<Thread> seen_waiting_;
  Threads stack_;
  Result result_;
  std::map<LookAhead, uint32_t> numbers_;
  std::vector<LookAhead> waiting_;
};

}  // namespace lexigraft::patterns
