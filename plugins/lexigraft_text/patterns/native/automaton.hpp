// A deterministic automaton over classes of characters, which finds the match that the backtracker would find.
//
// It is built once, breadth first and within a bound. A move that lies beyond the bound, or that needs backtracking, is
// marked hard, and the backtracker makes each attempt that meets one. So every program has an automaton.
#pragma once

#include <tuple>

#include "alphabet.hpp"
#include "threads.hpp"

namespace lexigraft::patterns {

// What a state does on a class. An attempt is the search for a match at one position.
struct Move {
  enum : uint8_t {
    kAccepts = 1,  // a match ends before this character
    kEnds = 2,     // the attempt is over
    kHard = 4,
    kStops = 8,  // the next attempt does not start at this character, or may not, so `next` and `marks` mean nothing
    kGap = 128,  // what ends here is not a match
  };

  uint16_t next = 0;  // after kEnds, the state of the next attempt, which has taken this character
  uint8_t marks = 0;  // 1 if a match or a gap ends before this character
  uint8_t flags = kHard | kStops;
};

class Automaton {
 public:
  explicit Automaton(const Program& program) : alphabet(program.sets) {
    Builder builder(program, alphabet);
    starts_ = builder.starts, states_ = builder.states.size();
    moves_.resize(states_ * alphabet.size());
    for (size_t state = 0; state < states_; ++state) {
      skipping_.push_back(builder.states[state]->threads.empty());
      for (size_t c = 0; c < alphabet.size(); ++c) moves_[c * states_ + state] = builder.chained(state, c);
    }
  }

  const Alphabet alphabet;

  size_t states() const { return states_; }
  // The moves of all the states on one class.
  LG_INLINE const Move* on(size_t c) const { return moves_.data() + c * states_; }
  // The state in which an attempt starts at `at`.
  LG_INLINE size_t start(Text text, size_t at) const {
    return starts_.empty() ? 0 : starts_[at ? alphabet[previous_char(text.data, at)] : alphabet.edge()];
  }
  // Whether a state is in no attempt, because no match can start with the last character.
  bool is_skipping(size_t state) const { return skipping_[state]; }

  // Whether the matches in a text are those of its two parts, if it is divided where LG_LOCAL allows: before a space
  // or after a line feed that stands between two characters which are not `spaces`.
  bool is_divisible(const CharSet& spaces) const {
    if (!starts_.empty()) return false;
    std::vector<size_t> visible = alphabet.classes_beyond(spaces);
    std::set<size_t> after_visible, after_line_feed{0};
    for (size_t c : visible)
      for (size_t state = 0; state < states_; ++state)
        if (!add_next(state, c, after_visible)) return false;
    for (size_t state : after_visible)
      if (!ends_as_at_edge(state, alphabet[' ']) || !add_next(state, alphabet['\n'], after_line_feed)) return false;
    if (!add_next(0, alphabet['\n'], after_line_feed)) return false;
    for (size_t state : after_line_feed)
      for (size_t c : visible)
        if (state && !ends_as_at_edge(state, c)) return false;
    return true;
  }

  // Whether an attempt that starts with this character always finds a match.
  bool always_matches(uint32_t character) const {
    Move first = on(alphabet[character])[0];
    for (size_t c = 0; c < alphabet.size(); ++c)
      if (first.flags || !(on(c)[first.next].flags & Move::kAccepts)) return false;
    return true;
  }

 private:
  bool add_next(size_t state, size_t c, std::set<size_t>& found) const {
    Move move = on(c)[state];
    if (!(move.flags & (Move::kEnds | Move::kHard))) found.insert(move.next);
    return !(move.flags & Move::kHard);
  }

  bool ends_as_at_edge(size_t state, size_t c) const {
    constexpr uint8_t kOutcome = Move::kAccepts | Move::kEnds | Move::kHard;
    uint8_t outcome = on(c)[state].flags & kOutcome;
    return outcome & Move::kEnds && outcome == (on(alphabet.edge())[state].flags & kOutcome);
  }

  struct Builder {
    static constexpr size_t kMostStates = 1 << 14, kMostMoves = 1 << 20, kMostSteps = 2'000'000;

    // An attempt is kUndecided if it has taken one character and has no empty match to fall back on.
    enum Age { kNew, kUndecided, kOlder };
    struct State {
      Age age;
      size_t behind;  // the first class that look-behinds cannot tell from that of the last character
      Threads threads;

      bool operator<(const State& other) const {
        return std::tie(age, behind, threads) < std::tie(other.age, other.behind, other.threads);
      }
    };

    Builder(const Program& program, const Alphabet& alphabet) : alphabet(alphabet), stepper(program) {
      find_contexts(program);
      for (size_t c = 0; c < alphabet.size(); ++c) starts.push_back(number({kNew, behind[c], {{program.entry, 0}}}));
      if (states.size() == 1) starts.clear();
      for (size_t state = 0; alphabet.is_exact && state < states.size(); ++state)
        for (size_t c = 0; c < alphabet.size() && stepper.steps < kMostSteps; ++c) moves.push_back(move(state, c));
    }

    void find_contexts(const Program& program) {
      std::set<uint32_t> sets;
      for (const Instruction& step : program.code)
        if (step.op == Op::kPeek && step.flags & kBackward) sets.insert(step.operand);
      std::map<std::vector<bool>, size_t> firsts;
      for (uint32_t example : alphabet.examples) {
        std::vector<bool> memberships;
        for (uint32_t set : sets) memberships.push_back(program.sets[set].contains(example));
        behind.push_back(firsts.try_emplace(memberships, behind.size()).first->second);
      }
      // Each context needs a state to start in. If those alone pass the bound, no move is built.
      if (firsts.size() * alphabet.size() > kMostMoves) behind.assign(behind.size(), 0), stepper.steps = kMostSteps;
    }

    uint16_t number(State state) {
      auto [entry, is_new] = numbers.try_emplace(std::move(state), uint16_t(states.size()));
      if (is_new) states.push_back(&entry->first);
      return entry->second;
    }

    Move move(size_t from, size_t c) {
      const State& state = *states[from];
      const auto& result = stepper.step(state.threads, alphabet.examples[state.behind], alphabet.examples[c]);
      if (result.is_hard) return {};
      uint8_t accepts = result.accepts ? Move::kAccepts : 0;
      bool is_undecided = state.age == kNew && !accepts && c != alphabet.edge();
      if (result.threads.empty() && !is_undecided) return {0, 0, uint8_t(accepts | Move::kEnds | Move::kStops)};
      State next{is_undecided ? kUndecided : kOlder, behind[c], result.threads};
      bool is_full = states.size() >= std::min(kMostStates, kMostMoves / alphabet.size());
      stepper.steps += 16;
      return is_full && !numbers.count(next) ? Move{} : Move{number(std::move(next)), 0, accepts};
    }

    Move built(size_t state, size_t c) const {
      size_t at = state * alphabet.size() + c;
      return at < moves.size() ? moves[at] : Move{};
    }

    // If an attempt ends and the next one must start at the same character, one move does both.
    Move chained(size_t from, size_t c) const {
      const State& state = *states[from];
      Move move = built(from, c);
      bool accepts = move.flags & Move::kAccepts;
      if (!(move.flags & Move::kEnds) || state.age == kNew || !(accepts || state.age == kUndecided)) return move;
      uint8_t flags = Move::kEnds | (accepts ? Move::kAccepts : Move::kGap);
      if (c == alphabet.edge()) return {0, 1, flags};
      Move first = built(starts.empty() ? 0 : starts[state.behind], c);
      if (first.flags & Move::kStops) return move;
      return {first.next, accepts || !states[first.next]->threads.empty(), flags};
    }

    const Alphabet& alphabet;
    ThreadStepper stepper;
    std::vector<size_t> behind;
    std::map<State, uint16_t> numbers;
    std::vector<const State*> states;
    std::vector<uint16_t> starts;
    std::vector<Move> moves;  // by state, then by class
  };

  size_t states_;
  std::vector<Move> moves_;       // by class, then by state, so that only one load depends on the previous state
  std::vector<uint16_t> starts_;  // by the class of the character before; empty if the start is always state 0
  std::vector<uint8_t> skipping_;
};

}  // namespace lexigraft::patterns
