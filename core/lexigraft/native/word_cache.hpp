// What one thread remembers of the words that it has encoded.
#pragma once

#include <vector>

#include "word_key.hpp"

namespace lexigraft {

// Maps a word to a few numbers, each below 2^24 but for the first. Every word has a packed record, found through a
// small index. In front of that, recent short words have one entry each in a table that fits the processor's cache.
// When the records are full it starts again.
//
// A wait for main memory costs as much as a hundred look-ups that need none. So a block of words is taken through one
// step at a time, with no branch or store address that depends on what is still being fetched.
class WordCache {
 public:
  struct Numbers {
    const uint32_t* data;  // null at a miss
    size_t count;
  };
  // Up to four numbers, with their count in the top byte of the last.
  using Few = uint32_t __attribute__((vector_size(16)));
  struct Sought {
    WordKey key;
    uint32_t hash, at, record;  // `at` is its place in the block
  };
  struct Block {
    Few numbers[kWordBlock];
    Sought rest[kWordBlock];  // the words, in order, that are left for `find`
    size_t rest_count;
  };
  static constexpr size_t kMaxWordBytes = 255;

  WordCache() { reset(256); }

  // Finds the short words of a block that have few numbers. An empty piece is left too.
  void find_most(Text text, Pieces pieces, Block& block) {
    size_t count = pieces.stride == 1 ? find_recent<1>(text, pieces, block) : find_recent<2>(text, pieces, block);
    for (Sought* word = block.rest; word < block.rest + count; ++word) {
      word->record = likely_record(word->hash);
      __builtin_prefetch(records_.data() + word->record), __builtin_prefetch(records_.data() + word->record + 7);
    }
    block.rest_count = 0;
    for (Sought* word = block.rest; word < block.rest + count; ++word) {
      if (WordKey::of_short(word_at(word->record)) == word->key && numbers_at(word->record).count <= 4)
        block.numbers[word->at] = make_recent(word->key, word->record);
      else
        block.rest[block.rest_count++] = *word;
    }
  }

  LG_INLINE Numbers find(WordKey key, uint32_t hash, Text word) const {
    for (size_t probe = 0; probe < kProbes; ++probe) {
      uint32_t slot = home(hash)[probe], record = slot & ~kTag;
      if (!slot) break;
      if ((slot ^ hash) & kTag) continue;
      Text stored = word_at(record);
      if (key.high == WordKey::kLong ? stored.view() == word.view() : WordKey::of_short(stored) == key)
        return numbers_at(record);
    }
    return {nullptr, 0};
  }

  // For a word that `find` has just missed.
  void insert(WordKey key, uint32_t hash, Text word, const uint32_t* numbers, size_t count) {
    size_t length = 1 + (word.size + 3) / 4 + count;
    if (records_.size() + length > kMaxRecords || words_ * 2 >= kMaxSlots) reset(slots_);
    if (words_ * 2 >= slots_) grow();
    uint32_t record = uint32_t(records_.size()), *out = records_.room(length);
    out[0] = uint32_t(count << 8 | word.size);
    for (size_t at = 0; at < word.size; at += 16) std::memcpy(out + 1 + at / 4, word.data + at, 16);
    std::copy(numbers, numbers + count, out + length - count);
    records_.commit(out + length), ++words_;
    enter(hash, record);
    if (key.high != WordKey::kLong && count <= 4) make_recent(key, record);
  }

 private:
  struct alignas(32) Entry {
    WordKey key{0, WordKey::kLong};  // at first, one that no short or empty word has
    Few numbers{};
  };
  static constexpr size_t kMaxRecent = 1 << 14, kMaxSlots = 1 << 21, kMaxRecords = 1 << 23, kProbes = 32;
  static constexpr uint32_t kTag = ~uint32_t(kMaxRecords - 1);  // a slot has these bits of the hash, and a place

  // A record is the count of numbers and the word's size, then the word, then the numbers.
  Text word_at(uint32_t record) const {
    return {reinterpret_cast<const uint8_t*>(records_.data() + record + 1), records_[record] & 0xFF};
  }
  Numbers numbers_at(uint32_t record) const {
    return {records_.data() + record + 1 + (word_at(record).size + 3) / 4, records_[record] >> 8};
  }

  // A collision among recent words costs little, so this hash is cheaper than the index's.
  LG_INLINE static size_t quick_hash(WordKey key) {
    return (key.high * 0xD1B54A32D192ED03 + key.low) * 0x9E3779B97F4A7C15 / (UINT64_MAX / kMaxRecent + 1);
  }
  LG_INLINE const uint32_t* home(uint32_t hash) const { return &index_[hash & (slots_ - 1)]; }

  template <class Action>
  LG_INLINE static void unrolled(size_t count, Action action) {
    size_t at = 0;
    for (; at + 4 <= count; at += 4) action(at), action(at + 1), action(at + 2), action(at + 3);
    for (; at < count; ++at) action(at);
  }

  // The hottest loop. It lists the words that it does not find, starts to fetch their slots, and returns how many.
  template <size_t kStride>
  LG_INLINE size_t find_recent(Text text, Pieces pieces, Block& __restrict block) const {
    const uint32_t* bounds = pieces.bounds;
    auto size = [&](size_t at) { return bounds[at * kStride + 1] - bounds[at * kStride]; };
    uint32_t sizes[kWordBlock];
    for (size_t at = 0; at < pieces.count; ++at) sizes[at] = std::min<int32_t>(size(at), WordKey::kShort + 1);

    alignas(16) WordKey keys[kWordBlock];
    const Entry *recent = recent_.data(), *entries[kWordBlock];
    size_t count = 0, mask = recent_.size() - 1;
    unrolled(pieces.count, [&](size_t at) { keys[at].set_short(text.data + bounds[at * kStride], sizes[at]); });
    unrolled(pieces.count, [&](size_t at) { __builtin_prefetch(entries[at] = &recent[quick_hash(keys[at]) & mask]); });

    for (size_t first = 0; first < pieces.count; first += 64) {
      uint64_t absent = 0;
      size_t end = std::min(first + 64, pieces.count);
      unrolled(end - first, [&](size_t back) {
        size_t at = end - 1 - back;
        const Entry& entry = *entries[at];
        absent += absent + entry.key.differs_from(keys[at]), block.numbers[at] = entry.numbers;
      });
      for (; absent; absent &= absent - 1) {
        size_t at = first + __builtin_ctzll(absent);
        WordKey key = keys[at];
        if (sizes[at] > WordKey::kShort) key = WordKey::of({text.data + bounds[at * kStride], size(at)});
        if (!sizes[at]) key.high = WordKey::kLong;
        __builtin_prefetch(home(key.hash()));
        block.rest[count++] = {key, key.hash(), uint32_t(at), 0};
      }
    }
    return count;
  }

  // The first of the nearest slots with this hash's tag gives it; or else it is the empty record.
  LG_INLINE uint32_t likely_record(uint32_t hash) const {
    uint32_t record = 0;
    for (size_t probe = 4; probe--;) {
      uint32_t rest = home(hash)[probe] ^ (hash & kTag);
      record = rest & kTag ? record : rest;
    }
    return record;
  }

  LG_INLINE Few make_recent(WordKey key, uint32_t record) {
    Numbers numbers = numbers_at(record);
    Few few = (load<Few>(numbers.data) & Few{~0u, ~0u, ~0u, 0xFFFFFF}) | Few{0, 0, 0, uint32_t(numbers.count) << 24};
    recent_[quick_hash(key) & (recent_.size() - 1)] = {key, few};
    return few;
  }

  void enter(uint32_t hash, uint32_t record) {
    for (size_t at = hash & (slots_ - 1), end = at + kProbes; at < end; ++at)
      if (!index_[at]) return void(index_[at] = (hash & kTag) | record);
  }

  void resize(size_t slots) {
    slots_ = slots, index_.assign(slots + kProbes, 0);
    if (recent_.size() < std::min(slots, kMaxRecent)) recent_.assign(std::min(slots, kMaxRecent), Entry());
  }

  void reset(size_t slots) {
    recent_.clear(), resize(slots);
    records_.clear(), records_.push(0), words_ = 0;  // the record at 0 is empty, so no slot in use is 0
  }

  void grow() {
    resize(std::min(slots_ * (slots_ < 1 << 16 ? 8 : 4), kMaxSlots));
    for (uint32_t record = 1; record < records_.size();) {
      uint32_t records[64], hashes[64];
      size_t count = 0;
      for (; count < 64 && record < records_.size(); ++count) {
        records[count] = record, hashes[count] = WordKey::of(word_at(record)).hash();
        __builtin_prefetch(home(hashes[count]));
        record = uint32_t(numbers_at(record).data + numbers_at(record).count - records_.data());
      }
      for (size_t i = 0; i < count; ++i) enter(hashes[i], records[i]);
    }
  }

  std::vector<Entry> recent_;
  std::vector<uint32_t> index_;
  Buffer<uint32_t> records_;
  size_t slots_ = 0, words_ = 0;
};

}  // namespace lexigraft
