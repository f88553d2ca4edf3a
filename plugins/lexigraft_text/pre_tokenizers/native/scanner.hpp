// The patterns of GPT-2, cl100k and o200k, as arithmetic on masks. Time is linear, and no branch depends on a word.
//
// Each byte is given to a word, a number, punctuation or white space, or else is glued to the piece before it. A piece
// starts where a run of one of the four does, unless the character before is its prefix. Two rules look ahead without
// bound; for those a cut is made on trial, and withdrawn if the run that it opens ends in the wrong way.
#pragma once

#include "blocks.hpp"
#include "lexigraft/kernel.hpp"

namespace lexigraft {

enum class Family { kGpt2, kCl100k, kO200k };

// As in patterns/families.py.
struct ScannerOptions {
  bool contractions;
  uint32_t most_digits;
  bool slash_follows_newline, whole_trailing_space;
};

// The sets of a scanner's table. Only o200k has the last three, and it reads the last two only beyond ASCII.
enum ScannerSet { kLetter, kNumber, kSpace, kUpper, kLower, kMark };

// The size of the "s", "ll" and so on at `at`, which is just after an apostrophe; 0 if there is none.
inline unsigned contraction_size(Text text, size_t at, bool any_case) {
  uint8_t first = at < text.size ? text[at] : 0, second = at + 1 < text.size ? text[at + 1] : 0;
  if (any_case) {
    if (first == 0xC5 && second == 0xBF) return 2;  // the long s
    first |= 0x20, second |= 0x20;
  }
  if (first == 's' || first == 't' || first == 'm' || first == 'd') return 1;
  return (first == 'l' && second == 'l') || ((first == 'r' || first == 'v') && second == 'e') ? 2 : 0;
}

// One pass over one text.
template <Family kFamily, class Instructions>
class Scan {
  static constexpr bool kGpt2 = kFamily == Family::kGpt2, kO200k = kFamily == Family::kO200k;

 public:
  Scan(Text text, const CharTable& table, Entries& entries, ScannerOptions options, Output<uint32_t> out)
      : text_(text), block_(text, table, entries), options_(options), digits_(options.most_digits), out_(out) {}

  LG_INLINE void run() {
    while (block_.next()) {
      was_ = now_;
      classify();
      if (options_.contractions) glue_contractions();
      Mask cuts = cut_runs();
      if constexpr (kO200k) cut_at_capitals(cuts);
      if constexpr (!kGpt2) cut_after_line_breaks(cuts);
      cut_before_last_blanks(cuts);
      out_.commit(Instructions::positions(cuts, uint32_t(block_.base), out_.room(kBlock)));
    }
    if (options_.whole_trailing_space && now_.indent >> (text_.size - 1) % kBlock & 1) out_.resize(out_.size() - 1);
    out_.push(uint32_t(text_.size));
  }

 private:
  struct Masks {
    Mask word, number, punctuation;
    Mask line_break, blank;  // white space is one or the other; to GPT-2 it is all blank
    Mask space;              // U+0020
    Mask tail;               // the line breaks that punctuation takes with it
    Mask unprefixing;        // punctuation that cannot be the prefix of a word, and the marks that follow it
    Mask lowered;            // the part of a word from a small letter up to a capital
    Mask caseless;           // letters of no case, before any small letter
    Mask capitals, indent;   // runs that start with a cut on trial
  };

  LG_INLINE Mask after(Mask Masks::* mask) const { return lexigraft::after(now_.*mask, was_.*mask); }
  LG_INLINE Mask starts(Mask Masks::* mask) const { return now_.*mask & ~after(mask); }

  LG_INLINE void classify() {
    now_.word = block_.sets[kLetter], now_.number = block_.sets[kNumber], now_.blank = block_.sets[kSpace];
    now_.punctuation = block_.valid & ~(now_.word | now_.number | now_.blank);
    now_.space = block_.equal(' ');
    if constexpr (kGpt2) return;
    Mask breaks = block_.equal('\n') | block_.equal('\r');
    Mask slashes = options_.slash_follows_newline ? block_.equal('/') : 0;
    if (!kO200k || !block_.high)
      find_tails<false>(breaks, slashes);
    else
      find_tails<true>(breaks, slashes);
    now_.line_break = breaks & ~now_.tail, now_.blank &= ~breaks;
  }

  template <bool kMarks>
  LG_INLINE void find_tails(Mask breaks, Mask slashes) {
    Mask rest = now_.punctuation, marks = 0, taken = 0, assumed;
    if constexpr (kMarks) marks = block_.sets[kMark];
    // A mark counts as a letter unless it is inside punctuation. That can depend on a slash that a tail took, and a
    // tail on a mark, but only ever on an earlier one, so this settles. Nearly always it takes one round.
    do {
      assumed = taken;
      now_.punctuation = rest & ~marks & ~assumed;
      if constexpr (kO200k) {
        Mask seeds = now_.punctuation & block_.leads & (after(&Masks::punctuation) | after(&Masks::space));
        now_.unprefixing = kMarks ? spread(seeds, rest & ~assumed, was_.unprefixing) : seeds;
        now_.punctuation |= now_.unprefixing;
      }
      now_.tail = spread(breaks & after(&Masks::punctuation), breaks | slashes, was_.tail);
      taken = now_.tail & slashes;
    } while (LG_UNLIKELY(taken != assumed));
    now_.word |= marks & ~now_.punctuation;
  }

  // In o200k a contraction ends a word. In the others it is a piece, if its apostrophe starts one.
  LG_INLINE void glue_contractions() {
    Mask glued = std::exchange(glued_ahead_, 0);
    Mask places = kO200k ? after(&Masks::word) : ~(after(&Masks::punctuation) | after(&Masks::space));
    for (Mask mask = block_.equal('\'') & places; mask; mask &= mask - 1) {
      unsigned at = first_bit(mask), size = contraction_size(text_, block_.base + at + 1, !kGpt2);
      if (!size || (kO200k && glued << 1 & bit(at))) continue;
      __uint128_t bytes = __uint128_t(bit(size + 1) - (kO200k ? 1 : 2)) << at;
      glued |= Mask(bytes), glued_ahead_ = Mask(bytes >> kBlock);
    }
    now_.word &= ~glued, now_.punctuation &= ~glued;
  }

  LG_INLINE Mask cut_runs() {
    Mask spaced = after(&Masks::space), punctuation = starts(&Masks::punctuation) & ~spaced;
    if constexpr (kGpt2) {
      return ((starts(&Masks::word) | starts(&Masks::number)) & ~spaced) | punctuation | starts(&Masks::blank);
    } else {
      // Adding carries each start of punctuation over the rest of its character, to the next one.
      Mask second;
      bool overflow = __builtin_add_overflow(punctuation << 1 | prefix_ahead_, ~block_.leads, &second);
      prefix_ahead_ = punctuation >> 63 | overflow;
      Mask words = starts(&Masks::word) & ~(second | after(&Masks::blank));
      Mask white = (now_.blank | now_.line_break) & ~(after(&Masks::blank) | after(&Masks::line_break));
      return words | digits_.starts(now_.number, now_.number & block_.leads, starts(&Masks::number)) | punctuation |
             white;
    }
  }

  // A capital starts a word after a small letter. After a caseless one it does if only capitals are left in the word.
  LG_INLINE void cut_at_capitals(Mask& cuts) {
    Mask upper = block_.sets[kUpper] & now_.word, others = now_.word & ~upper;
    if (!(block_.high | (was_.caseless | was_.capitals) >> 63)) {  // every letter of ASCII has a case
      now_.lowered = others, now_.caseless = now_.capitals = 0;
      cuts |= upper & after(&Masks::lowered);
      return;
    }
    now_.lowered = spread(block_.sets[kLower] | ~block_.high, others, was_.lowered);
    now_.caseless = others & ~now_.lowered;
    Mask on_trial = upper & after(&Masks::caseless);
    now_.capitals = spread(on_trial, upper, was_.capitals);
    cuts |= (upper & after(&Masks::lowered)) | on_trial;
    withdraw(cuts, after(&Masks::capitals) & others);
  }

  // White space is cut after its last line break.
  LG_INLINE void cut_after_line_breaks(Mask& cuts) {
    Mask on_trial = now_.blank & after(&Masks::line_break);
    now_.indent = spread(on_trial, now_.blank, was_.indent);
    cuts |= on_trial;
    withdraw(cuts, after(&Masks::indent) & now_.line_break);
  }

  // Takes back the last cut before each of some places, from an earlier block if need be.
  LG_INLINE void withdraw(Mask& cuts, Mask places) {
    for (; places; places &= places - 1) {
      if (Mask earlier = cuts & (bit(first_bit(places)) - 1))
        cuts ^= bit(63 - unsigned(__builtin_clzll(earlier)));
      else
        out_.resize(out_.size() - 1);
    }
  }

  // The last blank before anything but white space leaves its run.
  LG_INLINE void cut_before_last_blanks(Mask& cuts) {
    Mask ends = after(&Masks::blank) & block_.valid & ~block_.sets[kSpace], after_one_byte = block_.leads << 1;
    cuts |= (ends & after_one_byte) >> 1;
    for (Mask mask = ends & ~after_one_byte; mask; mask &= mask - 1) {
      size_t at = block_.base + first_bit(mask);
      previous_char(text_.data, at);
      if (at >= block_.base) {
        cuts |= bit(unsigned(at - block_.base));
      } else {
        uint32_t* end = out_.room(1);
        *end = uint32_t(at), out_.commit(end + (end[-1] != at));
      }
    }
  }

  Text text_;
  Blocks<Instructions, kO200k ? 6 : 3, kO200k ? 4 : 3> block_;
  ScannerOptions options_;
  Groups digits_;
  Output<uint32_t> out_;
  Masks now_{}, was_{};
  Mask glued_ahead_ = 0, prefix_ahead_ = 0;  // what reaches into the next block
};

template <Family kFamily>
class Scanner {
 public:
  Scanner(CharTable table, ScannerOptions options) : table_(std::move(table)), options_(options) {}

  int split(Text text, Output<uint32_t> cuts) const { return scan_with_best(*this, text, cuts); }

  template <class Instructions>
  int scan(Text text, Output<uint32_t> cuts) const {
    Entries entries;
    Scan<kFamily, Instructions>(text, table_, entries, options_, cuts).run();
    return LG_CUTS;
  }

 private:
  CharTable table_;
  ScannerOptions options_;
};

}  // namespace lexigraft
