// What encoding works with: the model, which threads share, and each thread's own buffers and caches.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "cutter.hpp"
#include "int_cache.hpp"
#include "lexigraft/handles.hpp"
#include "lexigraft/parallel.hpp"
#include "lexigraft/vocab.hpp"
#include "lexigraft/word_table.hpp"

namespace lexigraft {

inline uint64_t derive_seed(uint64_t seed, uint64_t index) { return Random(Random(seed).bits() + index).bits(); }

// A WordEncoder of encoding/engine.py.
struct Model {
  static constexpr size_t kLongWord = 64;  // in bytes: a longer word is cut by the model's own splitter

  Vocab vocab;
  const lg_kernel* kernel;  // null if it has only Python
  nb::object owner, python;
  const Step* splitter;  // its own safe cuts, or null
  std::unordered_map<uint32_t, std::string> added;
  std::vector<bool> special;  // by id of the model; false for the unknown token
  uint32_t unknown;
  bool unknown_is_special, keeps_unknown_text, samples, carries;
  // Where the last step only writes each byte as a character, this kernel may take the words before that step.
  const lg_kernel* byte_kernel = nullptr;

  // Whether a word may have other tokens each time that it comes, so that no cache can hold them.
  bool varies() const { return samples || carries; }

  Text name(uint32_t id) const {
    if (auto found = added.find(id); found != added.end()) return Text(found->second);
    return vocab.has_id(id) ? vocab.token(id) : Text(std::string_view(""));
  }

  // Appends a word's tokens. Returns whether they hold with and without `plain`, as those in a cache must.
  // A model that carries leaves its next state in `state`.
  bool tokenize(Text word, uint64_t& state, bool plain, Buffer<uint32_t>& ids, Buffer<lg_span>* spans) const {
    size_t first = ids.size();
    uint64_t seed = state;
    int status = kernel ? kernel->tokenize(kernel->self, word.data, word.size, seed, ids.buffer(),
                                           spans ? spans->buffer() : nullptr)
                        : LG_DEFER;
    if (status < LG_DEFER) raise_status(status);
    auto take_state = [&] {
      if (carries && ids.size() > first) state = ids[ids.size() - 1], ids.resize(ids.size() - 1);
    };
    auto in_python = [&](bool plain) {
      ids.resize(first);
      if (spans) spans->resize(first);
      tokenize_in_python(word, seed, plain, ids, spans), take_state();
    };
    status == LG_DEFER ? in_python(false) : take_state();
    if (!spells_special(word, ids.begin() + first, ids.end())) return true;
    if (plain) in_python(true);
    return false;
  }

  bool spells_special(Text word, const uint32_t* id, const uint32_t* end) const {
    bool has_special = false, has_unknown = false;
    for (; id < end; ++id) has_special |= *id < special.size() && special[*id], has_unknown |= *id == unknown;
    return has_special ||
           (has_unknown && unknown_is_special && word.view().find(name(unknown).view()) != std::string_view::npos);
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

// What one thread remembers of the words that it has encoded. When it is full it starts again.
struct WordCache {
  enum Level { kPieces, kParts };  // the pieces of the cutter's cached step, and the parts of the model's splitter

  static constexpr size_t kMaxNumbers = 1 << 23;  // half of what a handle can reach

  WordCache() { numbers.room(1); }
  bool full() const { return numbers.size() > kMaxNumbers; }
  bool crowded(Level level) const { return tables[level].crowded() || full(); }
  // Voids the slots of that level. Returns whether it emptied the cache, which voids all slots and handles.
  bool make_room(Level level) {
    if (full() || !tables[level].can_grow()) return *this = WordCache(), true;
    return tables[level].grow(), false;
  }

  WordTable tables[2];  // by level; the values are handles
  Buffer<uint32_t> numbers;
};

// The words whose ids IdWalk has not yet written.
struct Backlog {
  // A piece that the cache lacks. It may give any number of words.
  struct NewPiece {
    uint32_t first_word, end_word;
    WordTable::Slot* slot;  // where the cache is to have it, or null
  };
  struct Insert {
    uint32_t at, handle;
  };

  size_t words() const { return bounds.size() - 1; }
  Text word(size_t at) const { return text.text().slice(bounds[at], bounds[at + 1]); }
  void clear_words() { text.clear(), seeds.clear(), bounds.clear(), bounds.push(0); }
  size_t memory() const {
    return block.memory() + text.capacity_bytes() + ids.capacity_bytes() + respelt.capacity_bytes();
  }

  WordBlock block;               // pieces that wait to be looked up
  Buffer<Insert> inserts;        // handles that take the place of empty pieces in the block
  Buffer<uint32_t> handles;      // one for each piece before the block; that of a new one has its number as the place
  Buffer<uint32_t> settled;      // the handle of each new piece, once the model has run
  Buffer<uint32_t> text_ends;    // places among the ids that are written
  Buffer<NewPiece> pieces;       // the new ones
  Buffer<uint8_t> text;          // their words, which wait for the model
  Buffer<uint32_t> bounds;       // of those words in `text`
  Buffer<uint64_t> seeds;        // for each of them, if the model samples
  Buffer<uint32_t> ids, starts;  // what the model made of them
  Buffer<uint8_t> respelt;       // one of the words, after the last step
  std::vector<Scratch> scratch;  // for the steps that run on new pieces
};

// What one thread needs to encode. It outlives a call, so that its caches do.
struct Worker {
  std::vector<Scratch> scratch;
  Buffer<uint8_t> utf8;
  Buffer<uint32_t> parts, numbers;
  Tokens tokens;
  Backlog backlog;
  std::optional<WordCache> caches[2];     // without and with details
  Buffer<PyObject*> ints;                 // borrowed from the encoder's SharedInts, like those in the caches below
  std::optional<IntCache> int_caches[2];  // by level

  IntCache& int_cache(WordCache::Level level) {
    return int_caches[level] ? *int_caches[level] : int_caches[level].emplace();
  }
  WordCache& cache(bool details) { return caches[details] ? *caches[details] : caches[details].emplace(); }
};

// What a walk knows of the call that it is part of.
struct Job {
  const Cutter& cutter;
  const Model& model;
  bool plain;    // text gives no special token
  Watch* watch;  // or null
  size_t thread;

  void heartbeat() const {
    if (watch) watch->check(thread);
  }
};

}  // namespace lexigraft
