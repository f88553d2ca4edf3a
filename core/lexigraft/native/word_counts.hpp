// The tables in which words are counted.
#pragma once

#include "lexigraft/word_table.hpp"

namespace lexigraft {

// What is kept of a word: the sum of its amounts, or else the one number that they all are, and 1 if they differ.
enum class Keep { kSum, kPlace };

LG_INLINE uint64_t combined(Keep keep, uint64_t kept, uint64_t amount) {
  return keep == Keep::kSum ? kept + amount : (kept == 0) | (kept == amount) ? amount : 1;
}

// Words with their counts, laid out as in a PackedCounts. It does not own them. The text is padded.
struct CountedWords {
  const uint8_t* text;
  const uint64_t *starts, *counts;
  size_t size;

  Text operator[](size_t at) const { return {text + starts[at], size_t(starts[at + 1] - starts[at])}; }
};

// The same, in memory of its own. A word may be listed twice.
class WordList {
 public:
  WordList() { starts_.push(0); }
  size_t size() const { return counts_.size(); }
  size_t bytes() const { return text_.size(); }
  size_t memory() const { return text_.capacity_bytes() + starts_.capacity_bytes() + counts_.capacity_bytes(); }
  CountedWords view() const { return {text_.text().data, starts_.data(), counts_.data(), size()}; }
  uint64_t* counts() { return counts_.data(); }

  LG_INLINE void push(Text word, uint64_t count) {
    text_.append(word.data, word.size), starts_.push(text_.size()), counts_.push(count);
  }
  void clear() { text_.clear(), starts_.resize(1), counts_.clear(); }

 private:
  Buffer<uint8_t> text_;
  Buffer<uint64_t> starts_, counts_;
};

// Fast counts of frequent words. A word that the table has no room for is listed again each time that it comes.
class RoughCounts {
 public:
  RoughCounts() { list_.push({}, 0); }  // the table gives the empty word the place 0
  const WordList& list() const { return list_; }
  size_t memory() const { return table_.memory() + list_.memory(); }
  bool full() const { return full_ || list_.bytes() > kMaxBytes; }

  // Counts the words of a block, and empties it. `amounts` has one for each word, or is null if all are 1.
  void add(WordBlock& block, const uint64_t* amounts, Keep keep) {
    if (table_.crowded() && table_.can_grow()) table_.grow();
    if (table_.crowded()) table_ = WordTable(), full_ = true;
    uint32_t places[WordBlock::kCapacity + 8];
    table_.look_up(block, places, [&](size_t at, WordTable::Slot* slot) {
      list_.push(block[at], 0);
      if (slot) table_.fill(*slot, block[at], uint32_t(list_.size() - 1));
      return uint32_t(list_.size() - 1);
    });
    uint64_t* counts = list_.counts();
    for (size_t at = 0; at < block.size(); ++at) __builtin_prefetch(counts + places[at]);
    if (amounts)
      for (size_t at = 0; at < block.size(); ++at) counts[places[at]] = combined(keep, counts[places[at]], amounts[at]);
    else
      for (size_t at = 0; at < block.size(); ++at) ++counts[places[at]];
    block.clear();
  }

 private:
  static constexpr size_t kMaxBytes = 1 << 25;

  WordTable table_;
  WordList list_;
  bool full_ = false;
};

// Lists each word once, in the order in which they came. That keeps words of one language together, which makes
// training on them faster.
class Counts {
 public:
  const WordList& list() const { return list_; }
  size_t memory() const { return slots_.memory() + list_.memory(); }

  // Returns the bitwise or of the words' new counts.
  uint64_t add(CountedWords words, Keep keep) {
    constexpr size_t kAtOnce = 64;
    uint64_t sums = 0;
    for (size_t first = 0; first < words.size; first += kAtOnce) {
      uint32_t hashes[kAtOnce];
      size_t count = std::min(kAtOnce, words.size - first);
      reserve(list_.size() + count);
      for (size_t i = 0; i < count; ++i)
        __builtin_prefetch(&slot_at(hashes[i] = uint32_t(hash_text(words[first + i]))));
      // A word that is here already is mostly in its first slot. What that leads to is fetched a step at a time.
      uint32_t places[kAtOnce];
      size_t found = 0;
      CountedWords known = list_.view();
      for (size_t i = 0; i < count; ++i) {
        Slot slot = slot_at(hashes[i]);
        places[found] = slot.number - 1, found += (slot.hash == hashes[i]) & (slot.number != 0);
      }
      for (size_t i = 0; i < found; ++i)
        __builtin_prefetch(known.starts + places[i]), __builtin_prefetch(known.counts + places[i]);
      for (size_t i = 0; i < found; ++i) __builtin_prefetch(known.text + known.starts[places[i]]);
      for (size_t i = 0; i < count; ++i) sums |= add(words[first + i], hashes[i], words.counts[first + i], keep);
    }
    return sums;
  }

  // 0 for a word that is not here.
  uint64_t count_of(Text word) const {
    Slot slot = slot_of(word, uint32_t(hash_text(word)));
    return slot.number ? list_.view().counts[slot.number - 1] : 0;
  }

  // Makes room for so many words in all.
  void reserve(size_t words) {
    if (words + words / 2 <= slots_.size()) return;
    if (words >= UINT32_MAX / 2) throw std::bad_alloc();
    for (Slot slot : std::exchange(slots_, Table<Slot>(power_of_two_at_least(words + words / 2)))) {
      if (!slot.number) continue;
      size_t at = slot.hash;
      while (slot_at(at).number) ++at;
      slot_at(at) = slot;
    }
  }

 private:
  struct Slot {
    uint32_t hash, number;  // the word's place in the list plus one, or 0
  };

  Slot& slot_at(size_t at) const { return slots_[at & (slots_.size() - 1)]; }

  LG_INLINE Slot& slot_of(Text word, uint32_t hash) const {
    for (size_t at = hash;; ++at)
      if (Slot& slot = slot_at(at);
          !slot.number || (slot.hash == hash && list_.view()[slot.number - 1].view() == word.view()))
        return slot;
  }

  LG_INLINE uint64_t add(Text word, uint32_t hash, uint64_t amount, Keep keep) {
    Slot& slot = slot_of(word, hash);
    if (slot.number) return list_.counts()[slot.number - 1] = combined(keep, list_.counts()[slot.number - 1], amount);
    list_.push(word, amount), slot = {hash, uint32_t(list_.size())};
    return amount;
  }

  Table<Slot> slots_{256};
  WordList list_;
};

}  // namespace lexigraft
