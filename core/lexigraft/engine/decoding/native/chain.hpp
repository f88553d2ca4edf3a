// The kernels of a decoder's steps: those that see one token at a time, and then those that see the joined text.
#pragma once

#include <optional>
#include <vector>

#include "lexigraft/buffer.hpp"
#include "strings.hpp"

namespace lexigraft {

// A text, and room for what the next step makes of it.
struct Pair {
  Buffer<uint8_t> text, next;
};

// Whatever it cannot do, it leaves to Python by throwing a Failure.
class Chain {
 public:
  // Nothing if a step would see a run of bytes as one piece among others; only Python keeps those apart.
  static std::optional<Chain> of(nb::list capsules) {
    Chain chain;
    chain.owner_ = nb::tuple(capsules);
    bool joined = false, in_runs = false;
    for (nb::handle capsule : capsules) {
      const lg_kernel* step = kernel_in(capsule);
      if (!step || !step->decode) return {};
      bool bytes = step->flags & LG_BYTES, joins = step->flags & LG_JOINS;
      if (in_runs && (bytes || !joins)) return {};
      if (bytes || !joins) (joined ? chain.on_text_ : chain.on_tokens_).push_back(step);
      in_runs = bytes && !joins, joined |= bytes || joins;
    }
    return chain;
  }

  // The bytes that a token adds to the joined text. They last until `pair` is used again.
  Text decode_token(Text token, uint32_t position, Pair& pair) const {
    pair.text.clear(), pair.text.append(token.data, token.size);
    for (const lg_kernel* step : on_tokens_) run(step, position, token.size, pair);
    return pair.text.text();
  }

  // The result for the joined bytes of all tokens, which are in `pair.text`.
  nb::object decode_text(Pair& pair) const {
    size_t given = pair.text.size();
    Survey facts = settle(on_tokens_.empty() ? 0 : on_tokens_.back()->flags, pair);
    for (const lg_kernel* step : on_text_) {
      run(step, LG_FIRST | LG_LAST, given, pair);
      facts = settle(step->flags, pair);
    }
    return make_str(pair.text.text(), facts);
  }

 private:
  static void run(const lg_kernel* step, uint32_t position, size_t given, Pair& pair) {
    // Growth well below the stated limit is left to Python, which applies that limit.
    size_t most = 16 * (given + 1);
    pair.next.clear(), pair.next.limit(most);
    Text text = pair.text.text();
    if (text.size > INT32_MAX) throw Failure{LG_DEFER};
    int status = step->decode(step->self, text.data, text.size, position, pair.next.buffer());
    pair.next.limit(SIZE_MAX);
    if (status != LG_OK || pair.next.size() > most) throw Failure{LG_DEFER};
    std::swap(pair.text, pair.next);
  }

  // Makes the text valid, as the `flags` of the step that wrote it ask.
  static Survey settle(uint32_t flags, Pair& pair) {
    if (Survey facts = survey(pair.text); facts.valid) return facts;
    pair.next.clear();
    repair(pair.text.text(), flags & LG_EACH_BAD_BYTE, pair.next);
    std::swap(pair.text, pair.next);
    return survey(pair.text);
  }

  nb::object owner_;
  std::vector<const lg_kernel*> on_tokens_, on_text_;
};

}  // namespace lexigraft
