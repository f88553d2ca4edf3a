// Reading the core's vocabulary table from a kernel.
#pragma once

#include <algorithm>

#include "lexigraft/kernel.hpp"

namespace lexigraft {

LG_INLINE Text vocab_row(const lg_vocab& vocab, uint32_t row) {
  return {vocab.text + vocab.starts[row], vocab.starts[row + 1] - vocab.starts[row]};
}

LG_INLINE uint32_t slot_size_code(size_t size) { return uint32_t(std::min<size_t>(size, 254)) + 1; }

// The slot that holds `token`, or the empty one where it would go. Reads up to eight bytes past the token.
LG_INLINE const lg_vocab_slot& vocab_slot(const lg_vocab& vocab, Text token, uint64_t hash) {
  uint64_t head = load_head(token.data, token.size);
  uint32_t code = slot_size_code(token.size);
  for (size_t at = hash;; ++at) {
    const lg_vocab_slot& slot = vocab.slots[at & vocab.slot_mask];
    if (!slot.id_and_size) return slot;
    if (slot.head == head && (slot.id_and_size & 0xFF) == code &&
        (token.size <= 8 || vocab_row(vocab, slot.row).view() == token.view()))
      return slot;
  }
}

// Keeps the table alive, so create and destroy it with the GIL held.
class Vocab {
 public:
  explicit Vocab(nb::capsule capsule)
      : owner_(capsule), table_(*static_cast<lg_vocab*>(capsule.data(LG_VOCAB_CAPSULE))) {
    if (table_.version != LG_ABI_VERSION) throw nb::value_error("this kernel was built for another lexigraft");
  }

  uint32_t rows() const { return table_.rows; }
  uint32_t id_limit() const { return table_.id_limit; }
  Text row(uint32_t row) const { return vocab_row(table_, row); }
  uint32_t id_of_row(uint32_t row) const { return table_.ids[row]; }
  bool has_id(uint32_t id) const { return id < table_.id_limit && table_.row_of_id[id] != LG_NO_ID; }
  Text token(uint32_t id) const { return row(table_.row_of_id[id]); }

  // The id, or LG_NO_ID. `token` is followed by eight readable bytes, and `hash` is its hash_text.
  LG_INLINE uint32_t find(Text token, uint64_t hash) const {
    uint32_t found = vocab_slot(table_, token, hash).id_and_size;
    return found ? found >> 8 : LG_NO_ID;
  }
  LG_INLINE uint32_t find(Text token) const { return find(token, hash_text(token)); }
  LG_INLINE void prefetch(uint64_t hash) const { __builtin_prefetch(&table_.slots[hash & table_.slot_mask]); }

  // `find` for many words, one step at a time, so that the waits for memory overlap. `word(i)` gives each.
  template <class Word>
  void find_all(size_t count, Word word, uint32_t* ids) const {
    constexpr size_t kBatch = 64;
    for (size_t first = 0; first < count; first += kBatch) {
      uint64_t hashes[kBatch];
      size_t size = std::min(kBatch, count - first);
      for (size_t i = 0; i < size; ++i) prefetch(hashes[i] = hash_text(word(first + i)));
      // Text is compared only for a word of more than eight bytes whose slot fits. The others fetch row 0.
      const uint32_t* starts[kBatch];
      for (size_t i = 0; i < size; ++i) {
        const lg_vocab_slot& slot = table_.slots[hashes[i] & table_.slot_mask];
        bool fits = (word(first + i).size > 8) & (slot.head == load<uint64_t>(word(first + i).data));
        __builtin_prefetch(starts[i] = &table_.starts[slot.row * fits]);
      }
      for (size_t i = 0; i < size; ++i) __builtin_prefetch(table_.text + *starts[i]);
      for (size_t i = 0; i < size; ++i) ids[first + i] = find(word(first + i), hashes[i]);
    }
  }

 private:
  nb::object owner_;
  lg_vocab table_;
};

}  // namespace lexigraft
