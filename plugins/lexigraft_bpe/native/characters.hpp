// A short cut for byte-level vocabularies, in which a character of most scripts comes as two or three symbols.
#pragma once

#include "ranks.hpp"

namespace lexigraft::bpe {

// The tokens that start with a lead byte and have two or three symbols, by their text. Each has the neighbours beside
// which all the merges that build it are certain, and there it can stand for its symbols from the start. A token that
// finds its slot taken is left out, and is built by merging.
class WholeCharacters {
 public:
  struct Entry {
    uint64_t text;
    uint32_t code;
    uint16_t rivals_before, rivals_after;
  };

  // Whether the text starts with the symbol for a lead byte from 0xC0 on.
  static LG_INLINE bool may_start(const uint8_t* text) { return text[0] == 0xC3; }

  WholeCharacters() : slots_(1) {}

  // `code_of(c)` gives the code of a character, or kAbsent. Merges from the rank `limit` on are not made.
  template <class CodeOf>
  WholeCharacters(const Vocab& vocab, const Ranks& ranks, CodeOf code_of, uint32_t limit = Merge::kNoRank) {
    std::vector<Entry> entries;
    for (uint32_t row = 0; row < vocab.rows(); ++row) {
      Text token = vocab.row(row);
      if ((token.size != 4 && token.size != 6) || !may_start(token.data)) continue;
      Symbol parts[3] = {};
      size_t count = 0;
      for (size_t at = 0; at < token.size && char_size(token[at]) == 2;)
        if ((parts[count++].code = code_of(next_char(token.data, at))) == Symbol::kAbsent) count = 0, at = token.size;
      if (count * 2 != token.size) continue;
      Entry entry{key(token.data, token.size), 0, 0, 0};
      if (build(ranks, limit, parts, count, entry)) entries.push_back(entry);
    }
    slots_ = Table<Entry>(power_of_two_at_least(entries.size() * 4));
    for (const Entry& entry : entries)
      if (Entry& slot = slots_[home(entry.text)]; !slot.text) slot = entry;
  }

  bool empty() const { return slots_.size() == 1; }

  LG_INLINE void prefetch(const uint8_t* text, size_t size) const {
    __builtin_prefetch(&slots_[home(key(text, size))]);
  }

  // The entry for the first `size` bytes, or null.
  LG_INLINE const Entry* find(const uint8_t* text, size_t size) const {
    uint64_t head = key(text, size);
    const Entry& slot = slots_[home(head)];
    return slot.text == head ? &slot : nullptr;
  }

 private:
  static LG_INLINE uint64_t key(const uint8_t* text, size_t size) { return load_head(text, size) << 8 | size; }
  LG_INLINE size_t home(uint64_t text) const { return text * 0x9E3779B97F4A7C15 >> 40 & (slots_.size() - 1); }

  // Merges the parts alone. Within the token the neighbours are known; those outside it become conditions.
  static bool build(const Ranks& ranks, uint32_t limit, Symbol* parts, size_t count, Entry& entry) {
    for (; count > 1; --count) {
      size_t at =
          count == 3 && ranks.find(parts[1].id(), parts[2].id()).rank < ranks.find(parts[0].id(), parts[1].id()).rank;
      Merge merge = ranks.find(parts[at].id(), parts[at + 1].id());
      if (merge.rank >= limit) return false;
      Symbol outside{Symbol::kBoundary, 0};
      Rivals rivals = ranks.rivals(merge);
      if (!rivals.spare(at ? parts[0] : outside, at + 2 < count ? parts[2] : outside)) return false;
      if (at == 0) entry.rivals_before |= rivals.before;
      if (at + 2 == count) entry.rivals_after |= rivals.after;
      parts[at].code = Symbol::joined(parts[at], parts[at + 1], merge.made);
      if (at == 0) parts[1] = parts[2];
    }
    entry.code = parts[0].code;
    return true;
  }

  Table<Entry> slots_;
};

}  // namespace lexigraft::bpe
