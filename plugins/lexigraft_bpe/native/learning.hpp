// The twin of `take_merges` in learning.py, for the index of the most frequent pairs.
#pragma once

#include <string>

#include "pairs.hpp"

namespace lexigraft::bpe {

// Distinct tokens end to end, as `Vocab.from_packed` takes them.
class TokenList {
 public:
  TokenList() { text.room(1), starts.push(0); }
  uint32_t size() const { return uint32_t(starts.size() - 1); }
  Text operator[](uint32_t at) const { return text.text().slice(starts[at], starts[at + 1]); }

  // The token is padded.
  bool has(Text token) const { return slot_of(token, uint32_t(hash_text(token))).number; }

  void push(Text token) {
    if (text.size() + token.size > UINT32_MAX) throw std::bad_alloc();
    text.append(token.data, token.size), starts.push(uint32_t(text.size()));
    if (size_t{size()} * 2 <= slots_.size()) return enter(size() - 1);
    slots_ = Table<Slot>(slots_.size() * 4);
    for (uint32_t at = 0; at < size(); ++at) enter(at);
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
  void enter(uint32_t at) {
    uint32_t hash = uint32_t(hash_text((*this)[at]));
    slot_of((*this)[at], hash) = {hash, at + 1};
  }

  Table<Slot> slots_{1 << 10};
};

// Returns the merges, and the text and the starts of all the tokens.
inline nb::tuple take_merges(PairIndex& index, const std::vector<std::string>& alphabet, size_t count,
                             const std::string& prefix, const std::vector<std::string>& forbidden,
                             uint64_t min_frequency, size_t max_token_bytes, nb::handle allows, nb::handle advance) {
  TokenList tokens, taken;
  for (const std::string& token : alphabet) tokens.push(Text(token));
  for (const std::string& token : forbidden) taken.push(Text(token));
  Buffer<uint32_t> ids;
  Buffer<uint8_t> joined;
  for (size_t done = 0, tried = 0; done < count; ++tried) {
    if (tried % 256 == 0 && (advance(done), PyErr_CheckSignals())) throw nb::python_error();
    auto best = index.pop();
    if (!best || std::get<0>(*best) < min_frequency) break;
    uint32_t left = std::get<1>(*best), right = std::get<2>(*best);
    if (std::max(left, right) >= tokens.size()) throw nb::value_error("each symbol must have a token");
    Text first = tokens[left], second = tokens[right];
    if (second.view().substr(0, prefix.size()) != prefix) continue;
    joined.clear(), joined.append(first.data, first.size);
    joined.append(second.data + prefix.size(), second.size - prefix.size());
    Text token = joined.text();
    if (token.size > max_token_bytes || tokens.has(token) || taken.has(token)) continue;
    if (!allows.is_none() && !nb::bool_(allows(left, right, nb::str(token.view().data(), token.size)))) continue;
    ids.push(left), ids.push(right), ids.push(tokens.size()), tokens.push(token);
    if (++done < count) index.merge();
  }
  auto bytes = [](Text text) { return nb::bytes(text.data, text.size); };
  return nb::make_tuple(bytes(ids.text()), bytes(tokens.text.text()), bytes(tokens.starts.text()));
}

}  // namespace lexigraft::bpe
