// What one thread remembers of the words that it has encoded.
#pragma once

#include "word_table.hpp"

namespace lexigraft {

// Maps a word to a few numbers, each below 2^24 but for the first. It is bounded: when it is full it starts again.
class WordCache {
 public:
  // Up to four numbers, with their count in the top byte of the last. Otherwise where they are, and their count.
  struct Value {
    uint32_t numbers[4];

    uint32_t inline_count() const { return numbers[3] >> 24; }
  };
  using Words = WordTable<Value>;
  struct Numbers {
    const uint32_t* data;  // null at a miss
    size_t count;          // if it is 4, the top byte of the last is not part of it
  };
  static constexpr size_t kMaxWordBytes = 255;

  Words words;

  LG_INLINE Numbers find(WordKey key, Text word) const {
    const Words::Entry* entry = words.find(key, word, kProbes);
    if (!entry || !entry->key.high) return {nullptr, 0};
    const Value& value = entry->value;
    if (value.inline_count() <= 4) return {value.numbers, value.inline_count()};
    return {spilled_.data() + value.numbers[0], value.numbers[1]};
  }

  void insert(WordKey key, Text word, const uint32_t* numbers, size_t count) {
    if (words.size() * 2 >= kMaxSlots || words.text_bytes() + spilled_.size() * 4 > kMaxSpilledBytes)
      words.clear(words.slots()), spilled_.clear();
    Words::Entry* entry = words.find(key, word, kProbes);
    if (!entry || entry->key.high) return;
    Value value{{uint32_t(spilled_.size()), uint32_t(count), 0, 0xFFu << 24}};
    if (count <= 4) {
      value = {};
      std::copy(numbers, numbers + count, value.numbers);
      value.numbers[3] |= uint32_t(count) << 24;
    } else {
      spilled_.append(numbers, count);
    }
    words.insert(*entry, key, word, value,
                 std::min<size_t>(kMaxSlots / words.slots(), words.slots() < 1 << 16 ? 16 : 4));
  }

 private:
  static constexpr size_t kMaxSlots = 1 << 20, kMaxSpilledBytes = 32 << 20, kProbes = 32;
  Buffer<uint32_t> spilled_;
};

}  // namespace lexigraft
