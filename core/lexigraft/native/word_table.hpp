// The hash table behind both the word cache and the word counter.
#pragma once

#include <array>

#include "cutter.hpp"
#include "lexigraft/table.hpp"

namespace lexigraft {

// A word of up to 15 bytes is its own key, with its size in the last byte. A longer one has its hash and then a mark;
// in the table, the bits below the mark say where its text is.
struct WordKey {
  uint64_t low, high;

  static constexpr uint64_t kLong = uint64_t{1} << 63;
  static constexpr size_t kShort = 15;

  LG_INLINE static WordKey of(Text word) {
    static constexpr auto masks = [] {
      std::array<std::array<uint64_t, 2>, kShort + 1> table{};
      for (size_t size = 0; size <= kShort; ++size)
        for (size_t at = 0; at < size; ++at) table[size][at / 8] |= uint64_t{0xFF} << at % 8 * 8;
      return table;
    }();
    if (LG_UNLIKELY(word.size > kShort)) return {hash_text(word), kLong};
    return {load<uint64_t>(word.data) & masks[word.size][0],
            (load<uint64_t>(word.data + 8) & masks[word.size][1]) | uint64_t(word.size) << 56};
  }
  LG_INLINE uint64_t hash() const { return mix(low, high); }
  LG_INLINE bool operator==(const WordKey& other) const { return !((low ^ other.low) | (high ^ other.high)); }
};

// Open addressing with 32-byte entries, so that a common word costs one cache line.
template <class Value>
class WordTable {
 public:
  struct alignas(32) Entry {
    WordKey key;  // all zero in an empty entry
    Value value;
  };

  WordTable() { clear(); }
  void clear(size_t slots = 256) {
    entries_ = Table<Entry>(slots), size_ = 0;
    texts_.clear(), texts_.push(0);  // no text is at 0, so a stored long key never equals one that is sought
  }
  size_t size() const { return size_; }
  size_t slots() const { return entries_.size(); }
  size_t text_bytes() const { return texts_.size(); }
  size_t memory() const { return slots() * sizeof(Entry) + texts_.capacity_bytes(); }

  // The word's entry, or the empty one where it would go; null after `probes` others.
  LG_INLINE Entry* find(WordKey key, Text word, size_t probes = SIZE_MAX) const {
    for (size_t at = key.hash(); probes--; ++at) {
      Entry& entry = entries_[at & (slots() - 1)];
      if (!entry.key.high || entry.key == key) return &entry;
      if (entry.key.low == key.low && entry.key.high & key.high & WordKey::kLong &&
          word_of(entry).view() == word.view())
        return &entry;
    }
    return nullptr;
  }

  // Fills the empty entry that `find` gave. Every pointer to an entry is invalid afterwards.
  void insert(Entry& entry, WordKey key, Text word, const Value& value, size_t growth) {
    if (key.high == WordKey::kLong) {
      key.high |= texts_.size();
      uint32_t size = uint32_t(word.size);
      texts_.append(reinterpret_cast<const uint8_t*>(&size), sizeof size), texts_.append(word.data, word.size);
    }
    entry = {key, value};
    if (++size_ * 2 > slots()) grow(growth);
  }

  // Makes room for `words` in all. Filling a smaller table in another's order would make one huge cluster.
  void reserve(size_t words) {
    if (size_t needed = power_of_two_at_least(words * 2 + 1); needed > slots()) grow(needed / slots());
  }

  static WordKey sought_key(const Entry& entry) { return {entry.key.low, std::min(entry.key.high, WordKey::kLong)}; }

  // It is followed by at least eight readable bytes.
  Text word_of(const Entry& entry) const {
    if (!(entry.key.high & WordKey::kLong)) return {reinterpret_cast<const uint8_t*>(&entry.key), entry.key.high >> 56};
    const uint8_t* stored = texts_.data() + (entry.key.high & ~WordKey::kLong);
    return {stored + sizeof(uint32_t), load<uint32_t>(stored)};
  }

  template <class Visit>
  void each_entry(Visit visit) const {
    for (const Entry& entry : entries_)
      if (entry.key.high) visit(entry);
  }

  static constexpr size_t kBlock = 128;

  // Works out the keys of up to kBlock pieces and starts to fetch their entries, so that the waits for memory overlap.
  LG_INLINE void prepare(Text text, Pieces pieces, WordKey* __restrict keys, uint32_t* __restrict hashes) const {
    const Entry* entries = entries_.data();
    size_t mask = slots() - 1;
    for (size_t i = 0; i < pieces.count; ++i) {
      WordKey key = WordKey::of(text.slice(pieces[i].start, pieces[i].end));
      uint32_t hash = uint32_t(key.hash());
      keys[i] = key, hashes[i] = hash;
      __builtin_prefetch(entries + (hash & mask));
    }
  }
  Entry* entries() const { return entries_.data(); }

 private:
  void grow(size_t growth) {
    Table<Entry> larger(slots() * growth);
    each_entry([&](const Entry& entry) {
      size_t at = sought_key(entry).hash();
      while (larger[at & (larger.size() - 1)].key.high) ++at;
      larger[at & (larger.size() - 1)] = entry;
    });
    entries_ = std::move(larger);
  }

  Table<Entry> entries_;
  Buffer<uint8_t> texts_;
  size_t size_ = 0;
};

// Calls `action` with each run of at most `size` pieces.
template <class Action>
LG_INLINE void in_blocks(Pieces pieces, size_t size, Action action) {
  for (size_t at = 0; at < pieces.count; at += size)
    action(Pieces{pieces.bounds + at * pieces.stride, std::min(size, pieces.count - at), pieces.stride});
}

}  // namespace lexigraft
