// The twin of PythonEngine._tokens in encoding/engine.py: from one text to its tokens, through the word cache.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "lexigraft/parallel.hpp"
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

// What one thread needs to encode. It outlives a call, so that its caches do.
struct Worker {
  std::vector<Scratch> scratch;
  Buffer<uint8_t> utf8;
  Buffer<uint32_t> parts, numbers;
  Tokens tokens;
  std::optional<WordCache> caches[2][2];  // without and with details; for the cutter's pieces and for the model's
};

inline uint64_t derive_seed(uint64_t seed, uint64_t index) { return Random(Random(seed).bits() + index).bits(); }

template <bool kDetails>
class EncodingWalk : public Walk<EncodingWalk<kDetails>, kDetails> {
  using Base = Walk<EncodingWalk, kDetails>;

 public:
  // With `plain`, text gives no special token. `watch` may be null.
  EncodingWalk(const Cutter& cutter, const Model& model, Worker& worker, bool plain, Watch* watch = nullptr,
               size_t thread = 0)
      : Base(cutter, worker.scratch, plain),
        model_(model),
        worker_(worker),
        out_(worker.tokens),
        plain_(plain),
        watch_(watch),
        thread_(thread) {}

  // Appends the tokens, with spans in bytes, and returns the number of words.
  uint32_t encode(Text text, bool continued, uint64_t seed) {
    words_ = 0, seed_ = seed;
    this->walk(text, continued);
    return words_;
  }

  Buffer<lg_span>& spans() { return out_.spans; }
  void heartbeat() {
    if (watch_) watch_->check(thread_);
  }

  void added(uint32_t id, Text text) {
    if constexpr (kDetails) {
      if (text.view() != model_.name(id).view()) out_.texts.emplace_back(out_.ids.size(), text.view());
      out_.spans.push({0, uint32_t(text.size)}), out_.words.push(words_);
    }
    out_.ids.push(id), ++words_;
  }

  void word(Text word) {
    if (model_.splitter && (word.size > kLongWord || this->cutter_.cached == SIZE_MAX))
      look_up(1, word, this->pieces_of(*model_.splitter, word, worker_.parts), [&](Text part) { tokenize(part); });
    else
      tokenize(word);
    ++words_;
  }

  void cached_pieces(size_t next, Text text, Pieces pieces) {
    if (model_.samples) return this->each_piece(next, {text}, pieces);
    look_up(0, text, pieces, [&](Text piece) { this->run(next, {piece}); });
  }

 private:
  static constexpr size_t kLongWord = 64;

  void tokenize(Text word) {
    size_t first = out_.ids.size();
    uint64_t seed = model_.samples ? derive_seed(seed_, words_) : 0;
    int status = model_.kernel ? model_.kernel->tokenize(model_.kernel->self, word.data, word.size, seed,
                                                         out_.ids.buffer(), kDetails ? out_.spans.buffer() : nullptr)
                               : LG_DEFER;
    if (status < LG_DEFER) raise_status(status);
    auto in_python = [&](bool plain) {
      out_.ids.resize(first);
      if (kDetails) out_.spans.resize(first);
      model_.tokenize_in_python(word, seed, plain, out_.ids, kDetails ? &out_.spans : nullptr);
    };
    if (status == LG_DEFER) in_python(false);
    if (spells_special(word, first)) {
      cacheable_ = false;  // one cache serves calls with and without `plain`
      if (plain_) in_python(true);
    }
    if constexpr (kDetails) {
      for (size_t at = first; at < out_.ids.size(); ++at) {
        out_.words.push(words_);
        if (model_.keeps_unknown_text && out_.ids[at] == model_.unknown)
          out_.texts.emplace_back(at, word.slice(out_.spans[at].start, out_.spans[at].end).view()), cacheable_ = false;
      }
    }
  }

  bool spells_special(Text word, size_t first) const {
    bool special = false, unknown = false;
    for (size_t at = first; at < out_.ids.size(); ++at) {
      uint32_t id = out_.ids[at];
      special |= id < model_.special.size() && model_.special[id], unknown |= id == model_.unknown;
    }
    return special || (unknown && model_.unknown_is_special &&
                       word.view().find(model_.name(model_.unknown).view()) != std::string_view::npos);
  }

  template <class Compute>
  void look_up(size_t level, Text text, Pieces all, Compute compute) {
    std::optional<WordCache>& slot = worker_.caches[kDetails][level];
    WordCache& cache = slot ? *slot : slot.emplace();
    WordCache::Sought sought;
    in_blocks(all, [&](Pieces pieces) {
      if (++blocks_ % 64 == 0) heartbeat();
      cache.prepare(text, pieces, sought);
      for (size_t i = 0; i < pieces.count; ++i) {
        if (!kDetails && (i = cache.copy_recent(sought, i, pieces.count, out_.ids)) == pieces.count) break;
        Text piece = text.slice(pieces[i].start, pieces[i].end);
        if (WordCache::Numbers hit = cache.find(sought.keys[i], sought.hashes[i], piece); hit.data)
          copy_hit(hit, pieces[i].start);
        else
          this->shifted(pieces[i].start, [&] { miss(cache, sought.keys[i], piece, compute); });
      }
    });
  }

  // With details a token is two numbers: its id, and a byte each for its start, its end and its word. The top byte of
  // the first has the number of words.
  LG_INLINE void copy_hit(WordCache::Numbers hit, uint32_t offset) {
    size_t count = kDetails ? hit.count / 2 : hit.count;
    uint32_t* ids = out_.ids.room(count);
    if constexpr (kDetails) {
      uint32_t* words = out_.words.room(count);
      lg_span* spans = out_.spans.room(count);
      for (size_t i = 0; i < count; ++i) {
        uint32_t place = hit.data[2 * i + 1];
        ids[i] = hit.data[2 * i] & 0xFFFFFF, words[i] = words_ + (place >> 16 & 0xFF);
        spans[i] = {offset + (place & 0xFF), offset + (place >> 8 & 0xFF)};
      }
      out_.words.commit(words + count), out_.spans.commit(spans + count), words_ += hit.data[0] >> 24;
    } else {
      // In whole runs, which the padding of both buffers allows.
      std::memcpy(ids, hit.data, 16);
      ids[3] &= 0xFFFFFF;
      for (size_t i = 4; i < count; i += 16) std::memcpy(ids + i, hit.data + i, 64);
    }
    out_.ids.commit(ids + count);
  }

  template <class Compute>
  __attribute__((noinline)) void miss(WordCache& cache, WordKey key, Text piece, Compute compute) {
    size_t first = out_.ids.size();
    uint32_t first_word = words_;
    bool outer = std::exchange(cacheable_, true);
    compute(piece);
    size_t count = out_.ids.size() - first;
    // A hit is not charged to the budget for growth, so a piece that grew too much is never one.
    if (cacheable_ && piece.size <= WordCache::kMaxWordBytes && count <= piece.size * Base::kMaxExpansion) {
      if (!kDetails) {
        cache.insert(key, key.hash(), piece, out_.ids.data() + first, count);
      } else if (count && words_ - first_word <= 0xFF) {
        Buffer<uint32_t>& numbers = worker_.numbers;
        numbers.clear();
        for (size_t at = first; at < first + count; ++at)
          numbers.push(out_.ids[at]),
              numbers.push(out_.spans[at].start | out_.spans[at].end << 8 | (out_.words[at] - first_word) << 16);
        numbers[0] |= (words_ - first_word) << 24;
        cache.insert(key, key.hash(), piece, numbers.data(), numbers.size());
      }
    }
    cacheable_ &= outer;
  }

  const Model& model_;
  Worker& worker_;
  Tokens& out_;
  bool plain_, cacheable_ = true;
  Watch* watch_;
  size_t thread_, blocks_ = 0;
  uint32_t words_ = 0;
  uint64_t seed_ = 0;
};

}  // namespace lexigraft
