// The hash table in which words are counted.
#pragma once

#include "lexigraft/table.hpp"
#include "word_key.hpp"

namespace lexigraft {

// Open addressing. A short word is in its entry; for a long one, the bits below its key's mark say where its text is.
class Counts {
 public:
  struct Entry {
    WordKey key;  // all zero in an empty entry
    uint64_t count;
  };

  Counts() { texts_.push(0); }  // no text is at 0, so a stored long key never equals one that is sought
  size_t size() const { return size_; }
  size_t memory() const { return entries_.memory() + texts_.capacity_bytes(); }

  void prefetch(uint32_t hash) const { __builtin_prefetch(&entries_[hash & (entries_.size() - 1)]); }

  // Returns the word's new count.
  LG_INLINE uint64_t add(WordKey key, uint32_t hash, Text word, uint64_t amount) {
    for (size_t at = hash;; ++at) {
      Entry& entry = entries_[at & (entries_.size() - 1)];
      if (LG_LIKELY(entry.key == key)) return entry.count += amount;
      if (!entry.key.high) return insert(entry, key, word, amount), amount;
      if (entry.key.low == key.low && entry.key.high & key.high & WordKey::kLong &&
          word_of(entry).view() == word.view())
        return entry.count += amount;
    }
  }
  uint64_t add(Text word, uint64_t amount) {
    WordKey key = WordKey::of(word);
    return add(key, key.hash(), word, amount);
  }

  // Moves all counts of `other` here.
  void absorb(Counts& other) {
    if (other.size_ > size_) std::swap(*this, other);
    reserve(size_ + other.size_);
    other.each_entry([&](const Entry& entry) {
      add(sought_key(entry), sought_key(entry).hash(), other.word_of(entry), entry.count);
    });
    other = Counts();
  }

  // Makes room for `words` in all. Filling a smaller table in another's order would make one huge cluster.
  void reserve(size_t words) {
    size_t slots = power_of_two_at_least(words + words / 3 + 1);
    if (slots <= entries_.size()) return;
    Table<Entry> larger(slots);
    each_entry([&](const Entry& entry) {
      size_t at = sought_key(entry).hash();
      while (larger[at & (slots - 1)].key.high) ++at;
      larger[at & (slots - 1)] = entry;
    });
    entries_ = std::move(larger);
  }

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

 private:
  static WordKey sought_key(const Entry& entry) { return {entry.key.low, std::min(entry.key.high, WordKey::kLong)}; }

  void insert(Entry& entry, WordKey key, Text word, uint64_t count) {
    if (key.high == WordKey::kLong) {
      key.high |= texts_.size();
      uint32_t size = uint32_t(word.size);
      texts_.append(reinterpret_cast<const uint8_t*>(&size), sizeof size), texts_.append(word.data, word.size);
    }
    entry = {key, count};
    if (++size_ * 4 > entries_.size() * 3) reserve(size_);
  }

  Table<Entry> entries_{256};
  Buffer<uint8_t> texts_;
  size_t size_ = 0;
};

}  // namespace lexigraft
