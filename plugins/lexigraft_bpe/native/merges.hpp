// The list of merges as three ids each: reading it, and the passes over it that merges.py would make in Python.
#pragma once

#include <unordered_map>
#include <vector>

#include "lexigraft/buffer.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft::bpe {

struct Triple {
  uint32_t left, right, made;
};

// The merges in a buffer from Python, checked to name only ids that exist.
class Triples {
 public:
  Triples(nb::handle ids, const Vocab& vocab) : ids_(ids) {
    for (const Triple& merge : *this)
      if (std::max({merge.left, merge.right, merge.made}) >= vocab.id_limit())
        throw nb::value_error("a merge has an id that the vocabulary lacks");
  }
  size_t size() const { return ids_.count<Triple>(); }
  const Triple* begin() const { return size() ? ids_.data<Triple>() : nullptr; }
  const Triple* end() const { return begin() + size(); }
  const Triple& operator[](size_t rank) const { return begin()[rank]; }

 private:
  Borrowed ids_;
};

template <class T>
nb::bytes to_bytes(const T* values, size_t count) {
  return nb::bytes(count ? static_cast<const void*>(values) : "", count * sizeof(T));
}

inline uint32_t first_char(Text token) {
  size_t at = 0;
  return next_char(token.data, at);
}

inline uint32_t last_char(Text token) { return previous_char(token.data, token.size); }

// Reads merges a batch at a time, so that the look-ups of a batch wait for memory together.
class MergeReader {
 public:
  MergeReader(nb::capsule vocab, size_t prefix_size) : vocab_(vocab), prefix_size_(prefix_size) {}

  // The ids, or None for whatever Python must look at.
  nb::object read(nb::handle raw) {
    Borrowed json(raw);
    JsonReader reader(json.text());
    merges_.room(vocab_.rows());
    bool read = reader.each('[', ']', [&] { return read_one(reader) && (pending_ < kBatch || look_up()); });
    return read && look_up() && !reader.peek() ? nb::object(to_bytes(merges_.data(), merges_.size())) : nb::none();
  }

 private:
  static constexpr size_t kBatch = 32;

  struct Pending {
    size_t start, middle, end;
    uint64_t left_hash, right_hash;
  };

  // Leaves the two tokens side by side in `text_`.
  LG_INLINE bool read_one(JsonReader& reader) {
    size_t start = text_.size(), middle;
    if (reader.take('[')) {
      if (!reader.string(text_, false) || !reader.take(',')) return false;
      middle = text_.size();
      if (!reader.string(text_, false) || !reader.take(']')) return false;
    } else {
      if (!reader.string(text_, false)) return false;
      std::string_view line = text_.text().slice(start, text_.size()).view();
      if (line.substr(0, 8) == "#version") return text_.resize(start), true;
      size_t space = line.find(' ');
      if (space == line.npos || line.find(' ', space + 1) != line.npos) return false;
      middle = start + space;
      std::memmove(&text_[middle], &text_[middle + 1], line.size() - space - 1);
      text_.resize(text_.size() - 1);
    }
    batch_[pending_++] = {start, middle, text_.size(), 0, 0};
    return true;
  }

  bool look_up() {
    Text text = text_.text();
    for (Pending* merge = batch_; merge < batch_ + pending_; ++merge) {
      vocab_.prefetch(merge->left_hash = hash_text(text.slice(merge->start, merge->middle)));
      vocab_.prefetch(merge->right_hash = hash_text(text.slice(merge->middle, merge->end)));
    }
    for (const Pending* merge = batch_; merge < batch_ + pending_; ++merge) {
      uint32_t left = vocab_.find(text.slice(merge->start, merge->middle), merge->left_hash);
      uint32_t right = vocab_.find(text.slice(merge->middle, merge->end), merge->right_hash);
      if (left == LG_NO_ID || right == LG_NO_ID || merge->end - merge->middle < prefix_size_) return false;
      if (prefix_size_)
        std::memmove(&text_[merge->middle], &text_[merge->middle + prefix_size_],
                     merge->end - merge->middle - prefix_size_);
      if (!find_made(text.slice(merge->start, merge->end - prefix_size_))) return false;
      merges_.push({left, right, made_});
    }
    text_.clear(), pending_ = 0;
    return true;
  }

  // A merge usually makes the same token as the one before it, or the next; comparing spares a cache miss.
  LG_INLINE bool find_made(Text token) {
    for (uint32_t guess : {made_ + 1, made_})
      if (vocab_.has_id(guess) && vocab_.token(guess).view() == token.view()) return made_ = guess, true;
    return (made_ = vocab_.find(token)) != LG_NO_ID;
  }

  Vocab vocab_;
  size_t prefix_size_;
  Buffer<uint8_t> text_;
  Buffer<Triple> merges_;
  Pending batch_[kBatch];
  size_t pending_ = 0;
  uint32_t made_ = 0;
};

// The same merges under the ids of another vocabulary, or None if it lacks one of their tokens.
inline nb::object renumber(nb::handle ids, nb::capsule old_capsule, nb::capsule new_capsule) {
  Vocab from(old_capsule), to(new_capsule);
  std::vector<uint32_t> moved(from.id_limit(), LG_NO_ID);
  for (uint32_t row = 0; row < from.rows(); ++row) {
    uint32_t id = from.id_of_row(row);
    moved[id] = to.has_id(id) && to.token(id).view() == from.row(row).view() ? id : to.find(from.row(row));
  }
  Triples old_merges(ids, from);
  std::vector<Triple> merges(old_merges.begin(), old_merges.end());
  for (Triple& merge : merges) {
    merge = {moved[merge.left], moved[merge.right], moved[merge.made]};
    if (std::max({merge.left, merge.right, merge.made}) == LG_NO_ID) return nb::none();
  }
  return to_bytes(merges.data(), merges.size());
}

// The twin of Merges.seams.
inline nb::dict count_seams(nb::handle ids, nb::capsule capsule) {
  Vocab vocab(capsule);
  std::unordered_map<uint64_t, size_t> counts;
  for (const Triple& merge : Triples(ids, vocab)) {
    if (!vocab.has_id(merge.left) || !vocab.has_id(merge.right)) continue;
    Text left = vocab.token(merge.left), right = vocab.token(merge.right);
    if (left.size && right.size) ++counts[uint64_t{last_char(left)} << 32 | first_char(right)];
  }
  nb::dict seams;
  for (auto [chars, count] : counts) {
    uint8_t text[8];
    uint8_t* end = put_char(put_char(text, uint32_t(chars >> 32)), uint32_t(chars));
    seams[nb::str(reinterpret_cast<const char*>(text), end - text)] = count;
  }
  return seams;
}

}  // namespace lexigraft::bpe
