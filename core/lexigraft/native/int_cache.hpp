// Ids as Python's ints, and a cache from words straight to those. The GIL must be held for all of it.
#pragma once

#include <unordered_map>

#include "lexigraft/buffer.hpp"
#include "lexigraft/table.hpp"

namespace lexigraft {

// One int for each id, made when it is first needed. Lists that share them are spared most of their time and memory.
class SharedInts {
 public:
  explicit SharedInts(size_t id_limit) : dense_(std::min(id_limit, kMostDense)) {}
  ~SharedInts() {
    for (PyObject* number : dense_) Py_XDECREF(number);
    for (auto [id, number] : sparse_) Py_XDECREF(number);
  }

  LG_INLINE void prefetch_pointer(uint32_t id) const {
    __builtin_prefetch(dense_.data() + std::min<size_t>(id, dense_.size()));
  }
  LG_INLINE void prefetch_int(uint32_t id) const {
    if (id < dense_.size()) __builtin_prefetch(dense_[id]);
  }

  // The int lives as long as this object.
  LG_INLINE PyObject* operator[](uint32_t id) {
    PyObject*& number = LG_LIKELY(id < dense_.size()) ? dense_[id] : sparse_[id];
    if (!number && !(number = PyLong_FromUnsignedLong(id))) throw nb::python_error();
    return number;
  }

 private:
  static constexpr size_t kMostDense = 1 << 19;

  Table<PyObject*> dense_;
  std::unordered_map<uint32_t, PyObject*> sparse_;
};

// Open addressing, two slots to a cache line. Most words are in their slot together with their ints, so that finding
// them waits for memory only once. When it is full it starts again.
class IntCache {
 public:
  static constexpr size_t kMaxWordBytes = 255, kMaxInts = 255;

  // The bytes of a word of up to 15, or the hash of a longer one. The last byte is the size, so no key is zero.
  struct Key {
    uint64_t head, tail;

    size_t size() const { return tail >> 56; }
    bool operator==(Key other) const { return !((head ^ other.head) | (tail ^ other.tail)); }
  };

  // A short word with one or two ints has them here. Any other has null, and the place of its record.
  struct Slot {
    Key key;
    PyObject* first;
    union {
      PyObject* second;  // or null
      size_t record;
    };

    bool vacant() const { return !key.tail; }
  };

  // For a word that is not empty. All that are too long for the cache share a key that it never holds.
  static LG_INLINE Key key_of(Text word) {
    static constexpr uint8_t kMasks[32] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    uint64_t size = uint64_t{word.size} << 56;
    if (LG_UNLIKELY(word.size > kShort)) return word.size > kMaxWordBytes ? Key{0, 1} : Key{hash_text(word), size};
    const uint8_t* mask = kMasks + kShort - word.size;
    return {load<uint64_t>(word.data) & load<uint64_t>(mask),
            (load<uint64_t>(word.data + 8) & load<uint64_t>(mask + 8)) | size};
  }

  // The first slot of a cache line.
  LG_INLINE Slot* home(Key key) const { return &slots_[mix(key.head, key.tail) >> shift_ << 1]; }

  // The word's slot, or the vacant one where it would go, or null.
  LG_INLINE Slot* find(Text word, Key key, Slot* slot) const {
    slot += (slot[1].key == key) & (key.size() <= kShort);  // too hard to predict for a branch
    for (Slot* end = slot + kProbes; slot < end; ++slot) {
      if (LG_LIKELY(slot->key == key) && (LG_LIKELY(key.size() <= kShort) || has_text(*slot, word))) return slot;
      if (slot->vacant()) return slot;
    }
    return nullptr;
  }

  LG_INLINE void prefetch(const Slot& slot) const {
    __builtin_prefetch(slot.first ? static_cast<const void*>(slot.first) : records_.data() + slot.record);
  }

  LG_INLINE void append_ints(const Slot& slot, Output<PyObject*> out) const {
    if (LG_LIKELY(slot.first)) {
      PyObject** next = out.room(2);
      PyObject *first = slot.first, *second = slot.second;
      next[0] = first, next[1] = second;
      return out.commit(next + 1 + bool(second));
    }
    const uint8_t* record = records_.data() + slot.record;
    size_t count = *record;
    PyObject** next = out.room(count + 1);
    const uint8_t* ints = record + 1 + (slot.key.size() > kShort ? slot.key.size() : 0);
    count * sizeof *next <= LG_PADDING ? std::memcpy(next, ints, LG_PADDING)
                                       : std::memcpy(next, ints, count * sizeof *next);
    for (size_t at = 0; at < count; ++at) __builtin_prefetch(next[at]);
    out.commit(next + count);
  }

  // It may refuse the word. No other slot changes.
  void add(Text word, Key key, PyObject* const* ints, size_t count) {
    Slot* slot = word.size <= kMaxWordBytes && count <= kMaxInts ? find(word, key, home(key)) : nullptr;
    if (!slot || !slot->vacant()) return;
    if (word.size <= kShort && (count == 1 || count == 2)) {
      slot->first = ints[0], slot->second = count == 2 ? ints[1] : nullptr;
    } else {
      slot->record = records_.size();
      records_.push(uint8_t(count));
      if (word.size > kShort) records_.append(word.data, word.size);
      records_.append(reinterpret_cast<const uint8_t*>(ints), count * sizeof *ints);
    }
    slot->key = key, ++words_;
  }

  // Voids all slots.
  LG_INLINE void make_room(size_t words) {
    if (LG_UNLIKELY((words_ + words) * 2 > capacity() || records_.size() > kMaxRecordBytes)) grow();
  }

 private:
  static constexpr size_t kShort = 15, kProbes = 32, kFirstBits = 10, kMaxBits = 20, kMaxRecordBytes = 1 << 25;

  size_t capacity() const { return size_t{2} << (64 - shift_); }
  bool has_text(const Slot& slot, Text word) const {
    return !std::memcmp(records_.data() + slot.record + 1, word.data, word.size);
  }

  __attribute__((noinline)) void grow() {
    if (capacity() >= size_t{1} << kMaxBits || records_.size() > kMaxRecordBytes) return void(*this = IntCache());
    size_t more_bits = capacity() < size_t{1} << 16 ? 3 : 1;
    Table<Slot> old = std::exchange(slots_, Table<Slot>((capacity() << more_bits) + kProbes));
    shift_ -= more_bits;
    for (const Slot& moved : old) {
      if (moved.vacant()) continue;
      Slot* slot = home(moved.key);
      while (slot < slots_.end() && !slot->vacant()) ++slot;
      if (slot < slots_.end()) *slot = moved;
    }
  }

  size_t shift_ = 65 - kFirstBits, words_ = 0;
  Table<Slot> slots_{(size_t{1} << kFirstBits) + kProbes};
  Buffer<uint8_t> records_;  // each is a count, the text of a long word, and the ints
};

}  // namespace lexigraft
