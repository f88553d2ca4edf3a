// What encoding works with: the model, which threads share, and each thread's own buffers and caches.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "lexigraft/vocab.hpp"
#include "word_cache.hpp"

namespace lexigraft {

// A WordEncoder of encoding/engine.py.
struct Model {
  Vocab vocab;
  const lg_kernel* kernel;  // null if it has only Python
  nb::object owner, python;
  const Step* splitter;  // its own safe cuts, or null
  std::unordered_map<uint32_t, std::string> added;
  std::vector<bool> special;  // by id of the model; false for the unknown token
  uint32_t unknown;
  bool unknown_is_special, keeps_unknown_text, samples;

  Text name(uint32_t id) const {
    if (auto found = added.find(id); found != added.end()) return Text(found->second);
    return vocab.has_id(id) ? vocab.token(id) : Text(std::string_view(""));
  }
  // Takes the GIL.
  void tokenize_in_python(Text word, uint64_t seed, bool plain, Buffer<uint32_t>& ids, Buffer<lg_span>* spans) const;
};

// The tokens of some texts. All but `ids` stay empty unless details are wanted.
struct Tokens {
  Buffer<uint32_t> ids, words;
  Buffer<lg_span> spans;
  std::vector<std::pair<size_t, std::string>> texts;  // by position, where it is not the token's name

  void clear() { ids.clear(), words.clear(), spans.clear(), texts.clear(); }
};

// New words that wait for the model.
struct Queue {
  struct Entry {
    const WordCache::Sought* sought;
    Text piece;
    size_t words_end;  // a piece may give any number of words
  };

  std::vector<Entry> entries;
  Buffer<uint8_t> text;
  Buffer<uint32_t> bounds, ids, starts;
};

// What one thread needs to encode. It outlives a call, so that its caches do.
struct Worker {
  std::vector<Scratch> scratch;
  Buffer<uint8_t> utf8;
  Buffer<uint32_t> parts, numbers;
  Tokens tokens;
  Queue queue;
  std::optional<WordCache> caches[2][2];  // without and with details; for the cutter's pieces and for the model's
};

}  // namespace lexigraft
