// A hash table from words to 32-bit values, which is searched a block of words at a time.
#pragma once

#include <utility>

#include "lexigraft/buffer.hpp"
#include "lexigraft/simd.hpp"
#include "lexigraft/table.hpp"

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

  // Sets a value for each word of a block that is not empty, and may write seven more. `missing(index, slot)` gives
  // that of a word that is not here. It may `fill` the slot, which is null if there is no place for the word.
  template <class Missing>
  LG_INLINE void look_up(WordBlock& block, uint32_t* values, Missing missing) {
    Leftovers left;
    try_homes(block, values, left);
    uint32_t rest[WordBlock::kCapacity], hashes[WordBlock::kCapacity];
    size_t count = 0;
    each_bit(left.longs, block.size(), [&](size_t at) {
      const Slot* slot = home(hashes[count] = long_hash(block[at]));
      __builtin_prefetch(slot), __builtin_prefetch(slot + 3), rest[count++] = uint32_t(at);
    });
    size_t longs = count;
    each_bit(left.shorts, block.size(), [&](size_t at) {
      __builtin_prefetch(home(hashes[count] = left.hashes[at]) + 3), rest[count++] = uint32_t(at);
    });
    auto settle = [&](size_t at, Slot* slot) {
      values[at] = slot && !slot->vacant() ? slot->value : missing(at, slot);
    };
    for (size_t i = 0; i < longs; ++i) prefetch_text(hashes[i]);
    for (size_t i = longs; i < count; ++i) settle(rest[i], find_short(block[rest[i]], hashes[i]));
    for (size_t i = 0; i < longs; ++i) settle(rest[i], find_long(block[rest[i]], hashes[i]));
  }

  // The slot of a word that is not empty, or the vacant one where it would go, or null.
  Slot* find(Text word) const {
    return word.size <= kShort ? find_short(word, short_hash(short_key(word))) : find_long(word, long_hash(word));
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

  // A bit for each word that is not in its home, and the hashes of the short words.
  struct Leftovers {
    alignas(32) uint32_t hashes[WordBlock::kCapacity];
    uint64_t shorts[WordBlock::kCapacity / 64], longs[WordBlock::kCapacity / 64];
  };

  template <class Action>
  LG_INLINE static void each_bit(const uint64_t* bits, size_t count, Action action) {
    for (size_t first = 0; first < count; first += 64)
      for (uint64_t rest = bits[first / 64]; rest; rest &= rest - 1) action(first + __builtin_ctzll(rest));
  }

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

  LG_INLINE Slot* find_short(Text word, uint32_t hash) const {
    Slot key = short_key(word);
    for (Slot *slot = home(hash), *end = slot + kProbes; slot < end; ++slot)
      if (slot->vacant() | same_key(*slot, key)) return slot;
    return nullptr;
  }
  LG_INLINE Slot* find_long(Text word, uint32_t hash) const {
    if (word.size > kMaxWordBytes) return nullptr;
    for (Slot *slot = home(hash), *end = slot + kProbes; slot < end; ++slot) {
      if (slot->vacant()) return slot;
      if (slot->key[0] == hash && slot->key[2] == (kLong | word.size) &&
          !std::memcmp(texts_.data() + slot->key[1], word.data, word.size))
        return slot;
    }
    return nullptr;
  }
  // Has no branch, and tries only the nearest slots.
  LG_INLINE void prefetch_text(uint32_t hash) const {
    uint32_t place = 0;
    for (const Slot *slot = home(hash), *end = slot + 3; slot < end; ++slot)
      place |= slot->key[1] & -uint32_t(slot->key[0] == hash);
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(texts_.data()) + place));
  }

  // The hottest loops. They give each word the value in its home, and note the words for which that is wrong.
  void try_homes(WordBlock& block, uint32_t* values, Leftovers& left) const {
    std::fill(std::begin(left.shorts), std::end(left.shorts), 0),
        std::fill(std::begin(left.longs), std::end(left.longs), 0);
#if LG_SIMD
    if (use_simd()) return try_homes_simd(block, values, left);
#endif
    Slot keys[WordBlock::kCapacity];
    for (size_t at = 0; at < block.size(); ++at) {
      keys[at] = short_key({block[at].data, std::min(block[at].size, kShort)});
      __builtin_prefetch(home(left.hashes[at] = short_hash(keys[at])));
    }
    for (size_t at = 0; at < block.size(); ++at) {
      const Slot& slot = *home(left.hashes[at]);
      bool is_long = block[at].size > kShort, is_empty = !block[at].size;
      values[at] = is_empty ? 0 : slot.value;
      left.longs[at / 64] |= uint64_t{is_long} << at % 64;
      left.shorts[at / 64] |= uint64_t(!(is_long | is_empty | same_key(slot, keys[at]))) << at % 64;
    }
  }

#if LG_SIMD
  LG_SIMD_CODE void try_homes_simd(WordBlock& block, uint32_t* __restrict values, Leftovers& __restrict left) const {
    using simd::Ints, simd::kWords, simd::Words;
    constexpr size_t kGroup = 8;  // the words that have their bits in one byte
    Words keys[WordBlock::kCapacity / kWords][3];
    alignas(32) uint32_t homes[WordBlock::kCapacity];  // in bytes
    const uint8_t *text = block.text_.data(), *slots = reinterpret_cast<const uint8_t*>(slots_.data());
    size_t groups = (block.size() + kGroup - 1) / kGroup, shift = 32 - bits_;
    std::fill_n(block.starts_ + block.size(), kGroup, 0), std::fill_n(block.sizes_ + block.size(), kGroup, 0);
    auto prefetch = [&](size_t group) __attribute__((always_inline)) {
      for (size_t i = 0; i < kGroup; ++i) __builtin_prefetch(slots + homes[kGroup * group + i]);
    };
    for (size_t group = 0; group < groups; ++group) {
      for (size_t i = 0; i < kGroup; i += kWords) {
        size_t at = kGroup * group + i;
        Words columns[4], hash, sizes = simd::load<Words>(block.sizes_ + at), *key = keys[at / kWords];
        simd::read_columns(text, block.starts_ + at, columns);
        for (int k = 0; k < 3; ++k) key[k] = ~columns[k] & simd::column_mask(sizes, k);
        hash_parts(key, hash);
        simd::store(left.hashes + at, hash);
        simd::store(homes + at, ((hash >> uint32_t(shift)) - (hash >> 27)) << 4);
      }
      if (group) prefetch(group - 1);
    }
    prefetch(groups - 1);
    for (size_t group = 0; group < groups; ++group) {
      uint32_t longs = 0, others = 0;
      for (size_t i = 0; i < kGroup; i += kWords) {
        size_t at = kGroup * group + i;
        Words columns[4], *key = keys[at / kWords];
        simd::read_columns(slots, homes + at, columns);
        Ints sizes = simd::load<Ints>(block.sizes_ + at), is_long = sizes > int{kShort}, is_empty = sizes == 0;
        Ints same = (columns[0] == key[0]) & (columns[1] == key[1]) & (columns[2] == key[2]);
        simd::store(values + at, columns[3] & ~Words(is_empty));
        longs |= simd::top_bits(is_long) << i, others |= simd::top_bits(same | is_long | is_empty) << i;
      }
      reinterpret_cast<uint8_t*>(left.longs)[group] = uint8_t(longs);
      reinterpret_cast<uint8_t*>(left.shorts)[group] = uint8_t(~others);
    }
  }
#endif

  size_t bits_ = kFirstBits, words_ = 0;
  Table<Slot> slots_{size_t{1} << kFirstBits};
  Buffer<uint8_t> texts_;  // of the long words
};

}  // namespace lexigraft
