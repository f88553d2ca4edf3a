// Reading the core's vocabulary table from a kernel.
#pragma once

#include <algorithm>

#include "lexigraft/kernel.hpp"
#include "lexigraft/simd.hpp"

namespace lexigraft {

LG_INLINE Text vocab_row(const lg_vocab& vocab, uint32_t row) {
  return {vocab.text + vocab.starts[row], vocab.starts[row + 1] - vocab.starts[row]};
}

LG_INLINE uint32_t slot_size_code(size_t size) { return uint32_t(std::min<size_t>(size, 254)) + 1; }

// For padded texts. Up to 32 bytes, it takes no branch.
LG_INLINE bool same_text(Text a, Text b) {
  if (LG_UNLIKELY(b.size > 32)) return a.view() == b.view();
  auto equal = [&](size_t at) {
    return simd::top_bits(simd::Sixteen(load<simd::Sixteen>(a.data + at) == load<simd::Sixteen>(b.data + at))) << at;
  };
  return (a.size == b.size) & !(~(equal(0) | equal(16)) & ((uint64_t{1} << b.size) - 1));
}

// `hash_text`, with no branch up to 16 bytes.
LG_INLINE uint64_t hash_padded_text(Text text) {
  if (LG_UNLIKELY(text.size > 16)) return hash_text(text);
  uint64_t first = mix(load_head(text.data, text.size), text.size);
  uint64_t second = mix(load_head(text.data + 8, text.size - std::min<size_t>(text.size, 8)), first);
  return first ^ ((first ^ second) & -uint64_t(text.size > 8));
}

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

  // `find` for many padded words, one step at a time, so that the waits for memory overlap. `word(i)` gives each. A
  // word of up to 16 bytes that is in its first slot takes no branch.
  template <class Word>
  void find_all(size_t count, Word word, uint32_t* ids) const {
    constexpr size_t kBatch = 128;
    for (size_t first = 0; first < count; first += kBatch) {
      uint64_t hashes[kBatch];
      uint32_t rows[kBatch], longer[kBatch], unsure[kBatch + 1];
      size_t size = std::min(kBatch, count - first), longer_count = 0, unsure_count = 0;
      for (size_t i = 0; i < size; ++i) prefetch(hashes[i] = hash_padded_text(word(first + i)));
      for (uint32_t i = 0; i < size; ++i) {
        const lg_vocab_slot& slot = table_.slots[hashes[i] & table_.slot_mask];
        Text text = word(first + i);
        bool fits =
            (slot.head == load_head(text.data, text.size)) & ((slot.id_and_size & 0xFF) == slot_size_code(text.size));
        ids[first + i] = slot.id_and_size >> 8 | -uint32_t(!fits);
        rows[longer_count] = slot.row, longer[longer_count] = unsure[unsure_count] = i;
        longer_count += fits & (text.size > 8), unsure_count += !fits & (slot.id_and_size != 0);
      }
      for (size_t k = 0; k < longer_count; ++k) __builtin_prefetch(&table_.starts[rows[k]]);
      for (size_t k = 0; k < longer_count; ++k) __builtin_prefetch(table_.text + table_.starts[rows[k]]);
      for (size_t k = 0; k < longer_count; ++k)
        unsure[unsure_count] = longer[k], unsure_count += !same_text(row(rows[k]), word(first + longer[k]));
      for (size_t k = 0; k < unsure_count; ++k)
        ids[first + unsure[k]] = find(word(first + unsure[k]), hashes[unsure[k]]);
    }
  }

 private:
  nb::object owner_;
  lg_vocab table_;
};

}  // namespace lexigraft
