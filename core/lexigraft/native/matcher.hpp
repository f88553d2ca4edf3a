// The twin of cutting/matcher.py.
#pragma once

#include <atomic>
#include <bitset>
#include <string>
#include <vector>

#include "lexigraft/buffer.hpp"
#include "lexigraft/trie.hpp"

namespace lexigraft {

struct Match {
  uint32_t start, end, id;  // the id is LG_NO_ID for text between tokens
};

// Three sieves, each dearer than the last, find where tokens start: the sets of their first three bytes, tested 32
// positions at a time; a bit for the hash of their first few bytes; and a trie.
class Matcher {
 public:
  Matcher(nb::list patterns, std::vector<uint32_t> word, std::vector<uint32_t> space);
  ~Matcher();

  // Fills `out` with the text's spans, or leaves it empty if there is no token in it.
  void cut(Text text, bool skip_special, Buffer<Match>& out) const;

  // Whether some token has these two bytes side by side.
  bool may_span(uint8_t before, uint8_t after) const { return pairs_[before << 8 | after]; }

 private:
  struct Pattern {
    std::string text;
    uint32_t id;
    bool single_word, lstrip, rstrip, special;
  };
  class Backward;
  static constexpr size_t kSieved = 3, kHashBits = 18;

  size_t hash(const uint8_t* at) const {
    return (load<uint64_t>(at) & masks_[*at]) * 0x9E3779B97F4A7C15 >> (64 - kHashBits);
  }
  size_t candidates(Text text, size_t& at, uint32_t* out) const;
  template <class Found>
  void search(Text text, Found found) const;
  const Backward& backward() const;

  std::vector<Pattern> patterns_;
  std::vector<uint32_t> word_, space_;
  Trie trie_;
  // Bit h of nibbles_[i][l] is set if a pattern's byte i may have the low nibble l and the high nibble h or h + 8.
  // The first half is for ASCII, and the second for other bytes.
  uint8_t nibbles_[kSieved][2][16] = {};
  uint64_t masks_[256] = {};  // by first byte: keeps as many bytes as the shortest such pattern has; 0 if there is none
  int only_first_ = -1;       // the first byte of every pattern, if they share it
  std::bitset<1 << kHashBits> hashes_;
  std::bitset<1 << 16> pairs_;
  mutable std::atomic<const Backward*> backward_{nullptr};
};

}  // namespace lexigraft
