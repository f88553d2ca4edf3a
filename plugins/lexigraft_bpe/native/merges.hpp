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
  // `take(ids)` is given the bytes of the triples, a part at a time.
  MergeReader(nb::capsule vocab, size_t prefix_size, nb::handle take)
      : vocab_(vocab), prefix_size_(prefix_size), take_(take) {}

  // False for whatever Python must look at.
  bool read(nb::handle raw) {
    Borrowed json(raw);
    JsonReader reader(json.text());
    bool read = reader.each('[', ']', [&] { return read_one(reader) && (pending_ < kBatch || look_up()); });
    return read && look_up() && !reader.peek() && (hand_over(), true);
  }

 private:
  static constexpr size_t kBatch = 64, kPart = 4096;

  // Leaves the two tokens side by side in `text_`.
  LG_INLINE bool read_one(JsonReader& reader) {
    size_t start = text_.size(), middle = 0;
    if (reader.take('[')) {
      if (!reader.string(text_, false) || !reader.take(',')) return false;
      middle = text_.size();
      if (!reader.string(text_, false) || !reader.take(']')) return false;
    } else {
      if (!reader.string(text_, false)) return false;
      std::string_view line = text_.text().slice(start, text_.size()).view();
      if (line.substr(0, 8) == "#version") return text_.resize(start), true;
      if (!remove_space(start, middle)) return false;
    }
    bounds_[2 * pending_ + 1] = middle, bounds_[2 * ++pending_] = text_.size();
    return true;
  }

  // False unless the text from `start` on has one space, whose place becomes `middle`.
  LG_INLINE bool remove_space(size_t start, size_t& middle) {
    uint8_t* line = &text_[start];
    size_t size = text_.size() - start, spaces = 0;
    for (size_t at = 0; at == 0 || at < size; at += 32) {
      uint32_t found = 0;
      for (size_t half = 0; half < 32; half += 16)
        found |= simd::top_bits(simd::Sixteen(load<simd::Sixteen>(line + at + half) == ' ')) << half;
      found &= uint32_t((uint64_t{1} << std::min<size_t>(size - at, 32)) - 1);
      if (found) spaces += 1 + bool(found & (found - 1)), middle = start + at + size_t(__builtin_ctz(found));
    }
    if (spaces != 1) return false;
    uint8_t* rest = &text_[middle];
    size <= 32 ? std::memmove(rest, rest + 1, 32) : std::memmove(rest, rest + 1, text_.size() - middle - 1);
    return text_.resize(text_.size() - 1), true;
  }

  bool look_up() {
    Text text = text_.text();
    uint32_t ids[2 * kBatch];
    vocab_.find_all(2 * pending_, [&](size_t at) { return text.slice(bounds_[at], bounds_[at + 1]); }, ids);
    for (size_t at = 0; at < 2 * pending_; at += 2) {
      size_t start = bounds_[at], middle = bounds_[at + 1], end = bounds_[at + 2];
      if (ids[at] == LG_NO_ID || ids[at + 1] == LG_NO_ID || end - middle < prefix_size_) return false;
      if (prefix_size_) std::memmove(&text_[middle], &text_[middle + prefix_size_], end - middle - prefix_size_);
      if (!find_made(text.slice(start, end - prefix_size_))) return false;
      merges_.push({ids[at], ids[at + 1], made_});
    }
    text_.clear(), pending_ = 0;
    if (merges_.size() >= kPart) hand_over();
    return true;
  }

  void hand_over() { take_(to_bytes(merges_.data(), merges_.size())), merges_.clear(); }

  // A merge usually makes the same token as the one before it, or the next; comparing spares a cache miss.
  LG_INLINE bool find_made(Text token) {
    if (vocab_.has_id(made_) && vocab_.has_id(made_ + 1)) {
      bool is_same = same_text(vocab_.token(made_), token), is_next = same_text(vocab_.token(made_ + 1), token);
      if (is_same | is_next) return made_ += is_next, true;
    }
    return (made_ = vocab_.find(token)) != LG_NO_ID;
  }

  Vocab vocab_;
  size_t prefix_size_;
  nb::handle take_;
  Buffer<uint8_t> text_;
  Buffer<Triple> merges_;
  size_t bounds_[2 * kBatch + 1] = {};  // of the tokens in `text_`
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

// The twin of Merges.involve.
inline bool involve(nb::handle ids, nb::capsule capsule, const std::vector<uint32_t>& tokens) {
  Vocab vocab(capsule);
  std::vector<uint8_t> wanted(vocab.id_limit());
  for (uint32_t id : tokens)
    if (id < wanted.size()) wanted[id] = true;
  Triples merges(ids, vocab);
  return std::any_of(merges.begin(), merges.end(), [&](const Triple& merge) {
    return wanted[merge.left] | wanted[merge.right] | wanted[merge.made];
  });
}

// The twin of Merges.boundary_counts.
inline nb::dict count_seams(nb::handle ids, nb::capsule capsule) {
  Vocab vocab(capsule);
  struct Ends {
    uint32_t first, last;  // characters, plus one; 0 for a token with none
  };
  std::vector<Ends> ends(vocab.id_limit());
  for (uint32_t row = 0; row < vocab.rows(); ++row)
    if (Text token = vocab.row(row); token.size)
      ends[vocab.id_of_row(row)] = {first_char(token) + 1, last_char(token) + 1};
  std::unordered_map<uint64_t, size_t> counts;
  std::pair<const uint64_t, size_t>* recent[4096] = {};  // nearly all merges have one of a few seams
  for (const Triple& merge : Triples(ids, vocab)) {
    if (!ends[merge.left].last || !ends[merge.right].first) continue;
    uint64_t chars = uint64_t{ends[merge.left].last - 1} << 32 | (ends[merge.right].first - 1);
    auto*& entry = recent[chars * 0x9E3779B97F4A7C15 >> 52];
    if (!entry || entry->first != chars) entry = &*counts.try_emplace(chars).first;
    ++entry->second;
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
