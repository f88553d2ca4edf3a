// What one thread remembers of the words that it has encoded.
#pragma once

#include <vector>

#include "word_key.hpp"

namespace lexigraft {

// Maps a word to a few numbers, each below 2^24 but for the first. Every word has a packed record, found through a
// small index. In front of that, recent words have one entry each in a table that fits the second-level cache, so
// most look-ups never wait for main memory. When the records are full it starts again.
class WordCache {
 public:
  struct Numbers {
    const uint32_t* data;  // null at a miss
    size_t count;
  };
  struct Sought {
    WordKey keys[kWordBlock];
    uint32_t hashes[kWordBlock];
  };
  static constexpr size_t kMaxWordBytes = 255;

  WordCache() { reset(256); }

  // Works out the keys of a block of pieces, and starts to fetch the records that will be needed.
  LG_INLINE void prepare(Text text, Pieces pieces, Sought& __restrict sought) const {
    const Entry* recent = recent_.data();
    const uint32_t *bounds = pieces.bounds, mask = uint32_t(recent_.size() - 1);
    uint32_t absent[kWordBlock + 1];
    size_t count = 0;
    for (size_t i = 0; i < pieces.count; ++i, bounds += pieces.stride) {
      WordKey key = WordKey::of(text.slice(bounds[0], bounds[1]));
      uint32_t hash = key.hash();
      sought.keys[i] = key, sought.hashes[i] = absent[count] = hash;
      count += !(recent[hash & mask].key == key);
    }
    for (size_t i = 0; i < count; ++i) {
      uint32_t slot = index_[absent[i] & (index_.size() - 1)];
      __builtin_prefetch(records_.data() + ((slot ^ absent[i]) & kTag ? 0 : slot & ~kTag));
    }
  }

  // The hottest loop. It copies numbers from word `i` on, and stops at the first that is not recent and inline.
  LG_INLINE size_t copy_recent(const Sought& sought, size_t i, size_t count, Output<uint32_t> numbers) const {
    const Entry* recent = recent_.data();
    size_t mask = recent_.size() - 1;
    uint32_t* out = numbers.room(4 * count);
    for (; i < count; ++i) {
      const Entry& entry = recent[sought.hashes[i] & mask];
      uint32_t last = entry.numbers[3];
      if (!(entry.key == sought.keys[i]) || last >= kNotInline) break;
      std::memcpy(out, entry.numbers, sizeof entry.numbers);
      out[3] = last & 0xFFFFFF, out += last >> 24;
    }
    return numbers.commit(out), i;
  }

  // If there are four numbers, the top byte of the last may not be part of it.
  LG_INLINE Numbers find(WordKey key, uint32_t hash, Text word) {
    Entry& entry = recent_[hash & (recent_.size() - 1)];
    if (entry.key == key) {
      if (entry.numbers[3] < kNotInline) return {entry.numbers, entry.numbers[3] >> 24};
      if (key.high != WordKey::kLong || word_at(entry.numbers[0]).view() == word.view())
        return numbers_at(entry.numbers[0]);
    }
    for (size_t probe = 0; probe < kProbes; ++probe) {
      uint32_t slot = index_[(hash + probe) & (index_.size() - 1)], record = slot & ~kTag;
      if (!slot) break;
      if ((slot ^ hash) & kTag) continue;
      Text stored = word_at(record);
      if (key.high == WordKey::kLong ? stored.view() == word.view() : WordKey::of(stored) == key)
        return make_recent(key, hash, record), numbers_at(record);
    }
    return {nullptr, 0};
  }

  // For a word that `find` has just missed.
  void insert(WordKey key, uint32_t hash, Text word, const uint32_t* numbers, size_t count) {
    size_t length = 1 + (word.size + 3) / 4 + count;
    if (records_.size() + length > kMaxRecords || words_ * 2 >= kMaxSlots) reset(index_.size());
    if (words_ * 2 >= index_.size()) grow();
    uint32_t record = uint32_t(records_.size()), *out = records_.room(length);
    out[0] = uint32_t(count << 8 | word.size);
    for (size_t at = 0; at < word.size; at += 16) std::memcpy(out + 1 + at / 4, word.data + at, 16);
    std::copy(numbers, numbers + count, out + length - count);
    records_.commit(out + length), ++words_;
    enter(hash, record), make_recent(key, hash, record);
  }

 private:
  // Up to four numbers of a short word are inline, with their count in the top byte of the last. For any other word
  // that byte is 0xFF, and the first number is the place of its record.
  struct alignas(32) Entry {
    WordKey key;
    uint32_t numbers[4];
  };
  static constexpr uint32_t kNotInline = 0xFFu << 24;
  static constexpr size_t kMaxRecent = 1 << 14, kMaxSlots = 1 << 21, kMaxRecords = 1 << 23, kProbes = 32;
  static constexpr uint32_t kTag = ~uint32_t(kMaxRecords - 1);  // a slot has these bits of the hash, and a place

  // A record is the count of numbers and the word's size, then the word, then the numbers.
  Text word_at(uint32_t record) const {
    return {reinterpret_cast<const uint8_t*>(records_.data() + record + 1), records_[record] & 0xFF};
  }
  Numbers numbers_at(uint32_t record) const {
    return {records_.data() + record + 1 + (word_at(record).size + 3) / 4, records_[record] >> 8};
  }

  LG_INLINE void make_recent(WordKey key, uint32_t hash, uint32_t record) {
    Entry& entry = recent_[hash & (recent_.size() - 1)];
    Numbers numbers = numbers_at(record);
    bool fits = numbers.count <= 4 && key.high != WordKey::kLong;
    entry.key = key;
    std::memcpy(entry.numbers, numbers.data, sizeof entry.numbers);
    entry.numbers[0] = fits ? numbers.data[0] : record;
    entry.numbers[3] = fits ? (numbers.data[3] & 0xFFFFFF) | uint32_t(numbers.count) << 24 : kNotInline;
  }

  void enter(uint32_t hash, uint32_t record) {
    for (size_t probe = 0; probe < kProbes; ++probe)
      if (uint32_t& slot = index_[(hash + probe) & (index_.size() - 1)]; !slot)
        return void(slot = (hash & kTag) | record);
  }

  void resize(size_t slots) {
    index_.assign(slots, 0);
    if (recent_.size() < std::min(slots, kMaxRecent)) recent_.assign(std::min(slots, kMaxRecent), {});
  }

  void reset(size_t slots) {
    recent_.clear(), resize(slots);
    records_.clear(), records_.push(0), words_ = 0;  // no record is at 0, so no slot in use is 0
  }

  void grow() {
    resize(std::min(index_.size() * (index_.size() < 1 << 16 ? 8 : 4), kMaxSlots));
    for (uint32_t record = 1; record < records_.size();) {
      enter(WordKey::of(word_at(record)).hash(), record);
      record = uint32_t(numbers_at(record).data + numbers_at(record).count - records_.data());
    }
  }

  std::vector<Entry> recent_;
  std::vector<uint32_t> index_;
  Buffer<uint32_t> records_;
  size_t words_ = 0;
};

}  // namespace lexigraft
