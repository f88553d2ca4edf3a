// The twin of `take_merges` in learning.py, for the index of the most frequent pairs.
#pragma once

#include <string>

#include "pairs.hpp"

namespace lexigraft::bpe {

// At most so many distinct tokens, end to end as `Vocab.from_packed` takes them.
class TokenList {
 public:
  explicit TokenList(size_t most) : slots_(power_of_two_at_least(most + most / 2 + 1)) {
    text.room(1), starts.room(most + 1), starts.push(0);
  }
  uint32_t size() const { return uint32_t(starts.size() - 1); }
  Text operator[](uint32_t at) const { return text.text().slice(starts[at], starts[at + 1]); }

  bool has(Text token, uint64_t hash) const { return slot_of(token, uint32_t(hash)).number; }

  // Writes a token past the last one, where `keep` may then take it. `part(0)` and `part(1)` give its padded halves,
  // which may be tokens of this list.
  template <class Part>
  LG_INLINE Text draft(size_t size, Part part) {
    if (text.size() + size > UINT32_MAX) throw std::bad_alloc();
    uint8_t *start = text.room(size), *end = start;
    for (Text half : {part(0), part(1)}) {
      for (size_t at = 0; at < half.size; at += 16) {
        auto run = load<std::array<uint8_t, 16>>(half.data + at);
        std::memcpy(end + at, &run, 16);
      }
      end += half.size;
    }
    return {start, size};
  }

  // A token that is not `findable` is only listed.
  LG_INLINE void keep(Text draft, bool findable = true) {
    text.commit(draft.data + draft.size), starts.push(uint32_t(text.size()));
    if (!findable) return;
    uint32_t hash = uint32_t(hash_text(draft));
    slot_of(draft, hash) = {hash, size()};
  }

  void push(Text token) {
    if (text.size() + token.size > UINT32_MAX) throw std::bad_alloc();
    uint8_t* copy = text.room(token.size);
    std::copy_n(token.data, token.size, copy), keep({copy, token.size});
  }

  Buffer<uint8_t> text;
  Buffer<uint32_t> starts;

 private:
  struct Slot {
    uint32_t hash, number;  // the token's place plus one, or 0
  };

  Slot& slot_of(Text token, uint32_t hash) const {
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (!slot.number || (slot.hash == hash && (*this)[slot.number - 1].view() == token.view())) return slot;
    }
  }

  Table<Slot> slots_;
};

// The twin of `MergeRule`.
class MergeRule {
 public:
  MergeRule(std::string prefix, std::string suffix, std::vector<uint32_t> fixed,
            const std::vector<std::string>& forbidden, size_t longest, nb::object accepts)
      : prefix(std::move(prefix)),
        suffix(std::move(suffix)),
        fixed_(std::move(fixed)),
        forbidden_(forbidden.size()),
        longest_(longest),
        accepts_(std::move(accepts)) {
    std::sort(fixed_.begin(), fixed_.end());
    for (const std::string& token : forbidden) forbidden_.push(Text(token));
  }

  bool allows(uint32_t left, uint32_t right, Text token) const {
    if (is_fixed(left) || is_fixed(right) || (forbidden_.size() && forbidden_.has(token, hash_text(token))))
      return false;
    if (token.size <= longest_ && accepts_.is_none()) return true;
    std::string_view text = stripped(token.view());
    if (size_t(std::count_if(text.begin(), text.end(), [](char c) { return !is_continuation(uint8_t(c)); })) > longest_)
      return false;
    return accepts_.is_none() || nb::bool_(accepts_(nb::str(text.data(), text.size())));
  }

  const std::string prefix, suffix;

 private:
  bool is_fixed(uint32_t symbol) const {
    return !fixed_.empty() && symbol <= fixed_.back() && std::binary_search(fixed_.begin(), fixed_.end(), symbol);
  }
  std::string_view stripped(std::string_view token) const {
    std::string_view text = token.substr(token.substr(0, prefix.size()) == prefix ? prefix.size() : 0);
    if (text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix)
      text.remove_suffix(suffix.size());
    return text.empty() ? token : text;
  }

  std::vector<uint32_t> fixed_;
  TokenList forbidden_;
  size_t longest_;
  nb::object accepts_;
};

// Returns the merges, their counts, and the text and the starts of the alphabet and the new tokens.
inline nb::tuple take_merges(PairIndex& index, nb::capsule vocab_capsule, const std::vector<std::string>& alphabet,
                             size_t count, const MergeRule& rule, uint64_t min_frequency, size_t max_token_bytes,
                             const PairIndex* kept, nb::handle advance) {
  Vocab vocab(vocab_capsule);
  count = std::min(count, index.most_merges());
  TokenList tokens(alphabet.size() + count);
  for (const std::string& token : alphabet) tokens.push(Text(token));
  auto token_of = [&](uint32_t symbol) {
    if (symbol - vocab.id_limit() < tokens.size()) return tokens[symbol - vocab.id_limit()];
    if (!vocab.has_id(symbol)) throw nb::value_error("each symbol must have a token");
    return vocab.token(symbol);
  };
  auto is_taken = [&](Text token) {
    uint64_t hash = hash_text(token);
    return vocab.prefetch(hash), tokens.has(token, hash) || vocab.find(token, hash) != LG_NO_ID;
  };
  // Between two boundaries that last, the same symbols always merge alike. So where a text has only one spelling in
  // symbols, no second pair can make its token.
  bool may_repeat = vocab.rows() || !rule.prefix.empty() || !rule.suffix.empty() ||
                    std::any_of(alphabet.begin(), alphabet.end(),
                                [](const std::string& token) { return token.size() != char_size(uint8_t(token[0])); });
  Buffer<uint32_t> ids;
  Buffer<uint64_t> counts;
  ids.room(3 * count), counts.room(count);
  for (size_t tried = 0; counts.size() < count; ++tried) {
    if (tried % 1024 == 0 && (advance(counts.size()), PyErr_CheckSignals())) throw nb::python_error();
    auto best = index.pop();
    if (!best || std::get<0>(*best) < min_frequency) break;
    uint32_t left = std::get<1>(*best), right = std::get<2>(*best);
    Text first = token_of(left), second = token_of(right);
    if (!rule.prefix.empty() && second.view().substr(0, rule.prefix.size()) != rule.prefix) continue;
    size_t size = first.size + second.size - rule.prefix.size();
    if (size > max_token_bytes || (kept && kept->has(left, right))) continue;
    Text token = tokens.draft(
        size, [&](int half) { return half ? token_of(right).slice(rule.prefix.size(), second.size) : token_of(left); });
    if ((may_repeat && is_taken(token)) || !rule.allows(left, right, token)) continue;
    ids.push(left), ids.push(right), ids.push(vocab.id_limit() + tokens.size());
    tokens.keep(token, may_repeat), counts.push(std::get<0>(*best));
    if (counts.size() < count) index.merge();
  }
  auto bytes = [](Text text) { return nb::bytes(text.data, text.size); };
  return nb::make_tuple(bytes(ids.text()), bytes(counts.text()), bytes(tokens.text.text()),
                        bytes(tokens.starts.text()));
}

}  // namespace lexigraft::bpe
