// A hash table from words to 32-bit values, which is searched a block of words at a time.
#pragma once

#include <utility>

#include "lexigraft/buffer.hpp"
#include "lexigraft/table.hpp"
#include "lexigraft/vector_loops.hpp"

namespace lexigraft {

// Words that are looked up together, so that their waits for memory overlap. They may come from many texts, of which
// the block keeps a copy.
class WordBlock {
 public:
  static constexpr size_t kCapacity = 512;

  size_t size() const { return count_; }
  size_t room() const { return kCapacity - count_; }
  size_t memory() const { return text_.capacity_bytes(); }
  Text operator[](size_t at) const { return {text_.data() + starts_[at], sizes_[at]}; }
  void clear() { text_.clear(), text_.room(1), count_ = 0; }

  // Takes from one to `room()` pieces.
  LG_INLINE void add(Text text, Pieces pieces) {
    uint32_t first = pieces[0].start, size = pieces[pieces.count - 1].end - first;
    Four offset = Four{} + (uint32_t(text_.size()) - first);
    uint8_t* copy = text_.room(size + 1);
    size <= LG_PADDING ? std::memcpy(copy, text.data + first, LG_PADDING) : std::memcpy(copy, text.data + first, size);
    text_.commit(copy + size);
    // Four at a time, which the padding of the bounds allows.
    uint32_t *starts = starts_ + count_, *sizes = sizes_ + count_;
    auto put = [&](size_t at, Four start, Four end) {
      store(starts + at, start + offset), store(sizes + at, end - start);
    };
    if (pieces.stride == 1) {
      for (size_t at = 0; at < pieces.count; at += 4)
        put(at, load<Four>(pieces.bounds + at), load<Four>(pieces.bounds + at + 1));
    } else {
      for (size_t at = 0; at < pieces.count; at += 4) {
        Four a = load<Four>(pieces.bounds + 2 * at), b = load<Four>(pieces.bounds + 2 * at + 4);
        put(at, Four{a[0], a[2], b[0], b[2]}, Four{a[1], a[3], b[1], b[3]});
      }
    }
    count_ += pieces.count;
  }
  void add_empty() { starts_[count_] = sizes_[count_] = 0, ++count_; }

 private:
  friend class WordTable;
  using Four = uint32_t __attribute__((vector_size(16)));

  LG_INLINE static void store(uint32_t* to, Four four) { std::memcpy(to, &four, sizeof four); }

  Buffer<uint8_t> text_;
  uint32_t starts_[kCapacity + 8], sizes_[kCapacity + 8];
  size_t count_ = 0;
};

// Open addressing, four slots to a cache line. The empty word always has the value 0. It is only for caches: it may
// refuse a word, and zeroing a slot, which erases its word, may hide others.
class WordTable {
 public:
  // A word of up to 12 bytes is its own key: its bytes inverted, then zeros. UTF-8 has neither 0xFF nor 0xFE, so no
  // such key starts with 0 or ends in 1. A longer word's key is its hash, the place of its text, and kLong | its size.
  struct Slot {
    uint32_t key[3], value;

    bool vacant() const { return !key[0]; }
  };
  static constexpr size_t kMaxWordBytes = 255;

  // Sets a value for each word of a block, and may write seven more. `missing(index, slot)` gives that of a word that
  // is not here. It may `fill` the slot, which is null if there is no place for the word.
  //
  // A word that is found away from its home changes places with the word there, if both values are below `pinned`. So
  // the words that a text uses most come to be at home, whichever came first.
  template <class Missing>
  LG_INLINE void look_up(WordBlock& block, uint32_t* values, Missing missing, uint32_t pinned = 0) {
    with_vectors([&](auto vectors) LG_LOOP { look_up_with<decltype(vectors)>(block, values, missing, pinned); });
  }

  // The slot of a word that is not empty, or the vacant one where it would go, or null.
  Slot* find(Text word) const {
    if (word.size > kShort) return find_long(word, long_hash(word));
    Slot key = short_key(word);
    return find_short(key, home(short_hash(key)));
  }

  LG_INLINE void fill(Slot& slot, Text word, uint32_t value) {
    if (word.size <= kShort) {
      slot = short_key(word);
    } else {
      slot = {{long_hash(word), uint32_t(texts_.size()), kLong | uint32_t(word.size)}, 0};
      texts_.append(word.data, word.size);
    }
    slot.value = value, ++words_;
  }

  // For an empty table: lets it take so many words before it is crowded, as far as it can.
  void reserve(size_t words) {
    while (crowded(words) && can_grow()) ++bits_;
    slots_ = Table<Slot>(size_t{1} << bits_);
  }

  // Adds padded words while it is not crowded. It skips those for which `value(index)` is 0.
  template <class Value>
  void add_all(Text text, Pieces words, Value value) {
    WordBlock block;
    uint32_t values[WordBlock::kCapacity + kWidestVector];
    for (size_t first = 0; first < words.count && !crowded(); first += WordBlock::kCapacity) {
      block.clear(), block.add(text, words.slice(first, std::min(first + WordBlock::kCapacity, words.count)));
      look_up(block, values, [&](size_t at, Slot* slot) LG_LOOP {
        if (uint32_t known = value(first + at); known && slot) fill(*slot, block[at], known);
        return 0u;
      });
    }
  }

  // Whether it must grow, or be replaced, before it takes so many more words.
  bool crowded(size_t more = WordBlock::kCapacity) const {
    return (words_ + more) * 8 > size_t{5} << bits_ || texts_.size() > kMaxText;
  }
  size_t memory() const { return slots_.memory() + texts_.capacity_bytes(); }
  bool can_grow() const { return bits_ < kMaxBits && texts_.size() <= kMaxText; }

  // Of two words with one home, the one with the lower value gets it: older words are the more frequent.
  void grow() {
    size_t bits = bits_ + (bits_ < 18 ? 2 : 1);
    Table<Slot> old = std::exchange(slots_, Table<Slot>(size_t{1} << bits));
    bits_ = bits;
    for (Slot moved : old) {
      if (moved.vacant()) continue;
      Slot* slot = home(moved.key[2] >> 24 == kLong >> 24 ? moved.key[0] : short_hash(moved));
      for (; slot < slots_.end() && !slot->vacant(); ++slot)
        if (moved.value < slot->value) std::swap(moved, *slot);
      if (slot < slots_.end()) *slot = moved;
    }
  }

 private:
  static constexpr size_t kShort = 12, kProbes = 32, kFirstBits = 12, kMaxBits = 21, kMaxText = 1 << 24;
  static constexpr uint32_t kLong = 1 << 24;

  LG_INLINE static Slot short_key(Text word) {
    static constexpr uint8_t kMasks[2 * kShort] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t* mask = kMasks + kShort - word.size;
    uint64_t head = ~load<uint64_t>(word.data) & load<uint64_t>(mask);
    return {{uint32_t(head), uint32_t(head >> 32), ~load<uint32_t>(word.data + 8) & load<uint32_t>(mask + 8)}, 0};
  }
  LG_INLINE static bool same_key(const Slot& a, const Slot& b) {
    return !((a.key[0] ^ b.key[0]) | (a.key[1] ^ b.key[1]) | (a.key[2] ^ b.key[2]));
  }

  // For one key, or for a vector of them.
  template <class T>
  LG_INLINE static void hash_parts(const T* parts, T& hash) {
    hash = parts[0] * 0x9E3779B1u;
    hash = ((hash ^ hash >> 15) + parts[1]) * 0x85EBCA77u;
    hash = ((hash ^ hash >> 15) + parts[2]) * 0xC2B2AE3Du;
  }
  LG_INLINE static uint32_t short_hash(const Slot& key) {
    uint32_t hash;
    return hash_parts(key.key, hash), hash;
  }
  // Never 0. Most long words have at most 32 bytes, and for those the loop does not run.
  LG_INLINE static uint32_t long_hash(Text word) {
    auto eight = [&](size_t at) { return load<uint64_t>(word.data + at); };
    size_t size = std::min(word.size, kMaxWordBytes), last = size - 8;
    uint64_t hash = mix(eight(0), eight(std::min<size_t>(last, 8)));
    for (size_t at = 16; at + 16 < size; at += 16) hash = mix(eight(at) ^ hash, eight(at + 8));
    return uint32_t(mix(eight(last - std::min<size_t>(last, 8)) ^ hash, eight(last) + size)) | 1;
  }
  // The subtraction leaves room for kProbes slots from the last home on.
  LG_INLINE Slot* home(uint32_t hash) const { return &slots_[(hash >> (32 - bits_)) - (hash >> 27)]; }

  LG_INLINE Slot* find_short(const Slot& key, Slot* slot) const {
    for (Slot* end = slot + kProbes; slot < end; ++slot)
      if (slot->vacant() | same_key(*slot, key)) return slot;
    return nullptr;
  }
  LG_INLINE Slot* find_long(Text word, uint32_t hash) const {
    if (word.size > kMaxWordBytes) return nullptr;
    for (Slot *slot = home(hash), *end = slot + kProbes; slot < end; ++slot) {
      if (slot->vacant()) return slot;
      if (slot->key[0] == hash && slot->key[2] == (kLong | word.size) && same_text(texts_.data() + slot->key[1], word))
        return slot;
    }
    return nullptr;
  }
  LG_INLINE static bool same_text(const uint8_t* text, Text word) {
    if (LG_UNLIKELY(word.size > 32)) return !std::memcmp(text, word.data, word.size);
    auto differs = [&](size_t at) { return load<uint64_t>(text + at) ^ load<uint64_t>(word.data + at); };
    size_t last = word.size - 8, second = std::min<size_t>(last, 8);
    return !(differs(0) | differs(second) | differs(last - second) | differs(last));
  }
  // Has no branch, and tries only the nearest slots.
  LG_INLINE void prefetch_text(uint32_t hash) const {
    uint32_t place = 0;
    for (const Slot *slot = home(hash), *end = slot + 3; slot < end; ++slot)
      place |= slot->key[1] & -uint32_t(slot->key[0] == hash);
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(texts_.data()) + place));
  }

  // The hottest loops. They give each word the value in its home, and then mend that where it is wrong.
  template <class V, class Missing>
  LG_INLINE void look_up_with(WordBlock& block, uint32_t* __restrict values, Missing& missing, uint32_t pinned) {
    using Words = typename V::Words;
    using Ints = typename V::Ints;
    constexpr size_t kMost = WordBlock::kCapacity + kWidestVector;
    Words keys[WordBlock::kCapacity / V::kSize][3], places, sizes, columns[4];
    uint32_t homes[kMost], long_hashes[kMost], longs[kMost], strays[kMost];  // the homes are in bytes
    const uint8_t *text = block.text_.data(), *slots = reinterpret_cast<const uint8_t*>(slots_.data());
    size_t count = block.size(), long_count = 0, stray_count = 0, at;
    uint32_t shift = uint32_t(32 - bits_);
    std::fill_n(block.starts_ + count, V::kSize, 0), std::fill_n(block.sizes_ + count, V::kSize, 0);

    read(places, kFirstPlaces);
    for (at = 0; at < count; at += V::kSize, places += uint32_t{V::kSize}) {
      Words hash, *key = keys[at / V::kSize];
      read(sizes, block.sizes_ + at), V::read_columns(text, block.starts_ + at, columns);
      for (int k = 0; k < 3; ++k) V::column_mask(key[k], sizes, k), key[k] &= ~columns[k];
      hash_parts(key, hash);
      Ints is_long = Ints(sizes) > int{kShort};
      write(homes + at, ((hash >> shift) - (hash >> 27)) << 4 & ~Words(is_long));
      long_count += V::compress(longs + long_count, places, V::top_bits(is_long));
      for (size_t i = 0; at && i < V::kSize; ++i) __builtin_prefetch(slots + homes[at - V::kSize + i]);
    }
    for (size_t i = 0; at && i < V::kSize; ++i) __builtin_prefetch(slots + homes[at - V::kSize + i]);
    for (size_t i = 0; i < long_count; ++i) __builtin_prefetch(home(long_hashes[i] = long_hash(block[longs[i]])));

    read(places, kFirstPlaces);
    for (at = 0; at < count; at += V::kSize, places += uint32_t{V::kSize}) {
      const Words* key = keys[at / V::kSize];
      read(sizes, block.sizes_ + at), V::read_columns(slots, homes + at, columns);
      Ints is_empty = sizes == 0, same = (columns[0] == key[0]) & (columns[1] == key[1]) & (columns[2] == key[2]);
      write(values + at, columns[3] & ~Words(is_empty));
      Ints is_stray = ~(same | is_empty | (Ints(sizes) > int{kShort}));
      stray_count += V::compress(strays + stray_count, places, V::top_bits(is_stray));
    }
    for (size_t i = 0; i < stray_count; ++i) __builtin_prefetch(slots + homes[strays[i]] + 3 * sizeof(Slot));
    for (size_t i = 0; i < long_count; ++i) prefetch_text(long_hashes[i]);

    auto settle = [&](size_t word, Slot* first, Slot* slot) LG_LOOP {
      if (!slot || slot->vacant()) return void(values[word] = missing(word, slot));
      values[word] = slot->value;
      if (std::max(first->value, slot->value) < pinned) std::swap(*first, *slot);
    };
    for (size_t i = 0; i < stray_count; ++i) {
      Slot* first = &slots_[homes[strays[i]] / sizeof(Slot)];
      settle(strays[i], first, find_short(short_key(block[strays[i]]), first));
    }
    for (size_t i = 0; i < long_count; ++i)
      settle(longs[i], home(long_hashes[i]), find_long(block[longs[i]], long_hashes[i]));
  }

  size_t bits_ = kFirstBits, words_ = 0;
  Table<Slot> slots_{size_t{1} << kFirstBits};
  Buffer<uint8_t> texts_;  // of the long words
};

}  // namespace lexigraft
