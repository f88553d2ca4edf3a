// The twin of PythonEngine._tokens in encoding/engine.py: from one text to its tokens, through the word cache.
#pragma once

#include <bitset>
#include <tuple>

#include "encoding_state.hpp"
#include "lexigraft/parallel.hpp"

namespace lexigraft {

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
    if (!word.size) return;  // from a splitter that breaks the rule of kernel.h
    if (model_.splitter && !queueing_ && (word.size > kLongWord || this->cutter_.cached == SIZE_MAX))
      look_up(1, word, this->pieces_of(*model_.splitter, word, worker_.parts), [&](Text part) { tokenize(part); });
    else
      tokenize(word);
    ++words_;
  }

  void cached_pieces(size_t next, Text text, Pieces pieces) {
    if (model_.samples) return this->each_piece(next, {text}, pieces);
    look_up(0, text, pieces, [&](Text piece) { this->run(next, {piece}); });
  }

  // Added tokens may be only a few words apart, and the cache needs long blocks. So the texts between them are split
  // into one list, in which each token is an empty piece at the place where the token starts.
  bool cached_matches(size_t index, Text text, const Buffer<Match>& matches) {
    if (kDetails || model_.samples) return false;
    Buffer<uint32_t>& bounds = worker_.scratch[index].bounds;
    matches_end_ = matches.end();
    for (const Match* match = next_match_ = matches.begin(); match < matches.end();) {
      for (bounds.clear(); match < matches.end() && bounds.size() < 16 * kWordBlock; ++match) {
        if (match->id != LG_NO_ID) {
          bounds.push(match->start), bounds.push(match->start);
          continue;
        }
        Pieces pieces = this->pieces_of(this->cutter_.steps[index + 1], text.slice(match->start, match->end),
                                        worker_.scratch[index + 1].bounds);
        uint32_t *out = bounds.room(2 * pieces.count), offset = match->start;
        for (size_t i = 0; i < pieces.count; ++i)
          out[2 * i] = offset + pieces[i].start, out[2 * i + 1] = offset + pieces[i].end;
        bounds.commit(out + 2 * pieces.count);
      }
      cached_pieces(index + 2, text, {bounds.data(), bounds.size() / 2, 2});
    }
    next_match_ = matches_end_;
    return true;
  }

 private:
  static constexpr size_t kLongWord = 64;

  void tokenize(Text word) {
    if (Queue& queue = worker_.queue; queueing_)
      return queue.text.append(word.data, word.size), queue.bounds.push(uint32_t(queue.text.size()));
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
    if (spells_special(word, out_.ids.begin() + first, out_.ids.end())) {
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

  bool spells_special(Text word, const uint32_t* id, const uint32_t* end) const {
    bool special = false, unknown = false;
    for (; id < end; ++id)
      special |= *id < model_.special.size() && model_.special[*id], unknown |= *id == model_.unknown;
    return special || (unknown && model_.unknown_is_special &&
                       word.view().find(model_.name(model_.unknown).view()) != std::string_view::npos);
  }

  template <class Compute>
  void look_up(size_t level, Text text, Pieces all, Compute compute) {
    std::optional<WordCache>& slot = worker_.caches[kDetails][level];
    WordCache& cache = slot ? *slot : slot.emplace();
    WordCache::Block block;
    in_blocks(all, [&](Pieces pieces) {
      if (++blocks_ % 16 == 0) heartbeat();
      cache.find_most(text, pieces, block);
      if (!kDetails && block.rest_count > 1 && model_.kernel && model_.kernel->tokenize_all)
        fill_cache(cache, text, pieces, block, compute);
      size_t done = 0;
      for (const WordCache::Sought* word = block.rest; word < block.rest + block.rest_count; done = word++->at + 1) {
        copy_found(block, pieces, done, word->at);
        lg_span span = pieces[word->at];
        Text piece = text.slice(span.start, span.end);
        if (!piece.size)
          empty_piece(level, span.start);
        else if (WordCache::Numbers hit = cache.find(word->key, word->hash, piece); hit.data)
          copy_hit(hit, span.start);
        else
          this->shifted(span.start, [&] { miss(cache, word->key, piece, compute); });
      }
      copy_found(block, pieces, done, pieces.count);
    });
  }

  // An empty piece stands for the next added token only if it lies where that token starts. Any other comes from a
  // splitter that breaks the rule of kernel.h, and is dropped. If such a piece lies at the token, it ends the text
  // before the token, so it gives the token in the right order and the piece of `cached_matches` is dropped instead.
  void empty_piece(size_t level, uint32_t start) {
    if (level) return;  // the parts of one word have no added token between them
    while (next_match_ != matches_end_ && next_match_->id == LG_NO_ID) ++next_match_;
    if (next_match_ != matches_end_ && next_match_->start == start) out_.ids.push(next_match_++->id);
  }

  // Gives the model a block's new pieces in one call. This only fills the cache, so it may leave any piece to `miss`.
  template <class Compute>
  __attribute__((noinline)) void fill_cache(WordCache& cache, Text text, const Pieces& pieces,
                                            const WordCache::Block& block, Compute compute) {
    Queue& queue = worker_.queue;
    std::vector<Queue::Entry>& queued = queue.entries;
    std::bitset<4096> seen;
    queued.clear(), queue.text.clear(), queue.bounds.clear(), queue.ids.clear(), queue.bounds.push(0);
    auto before = std::pair(words_, this->budget_);
    queueing_ = true;
    for (const WordCache::Sought* word = block.rest; word < block.rest + block.rest_count; ++word) {
      Text piece = text.slice(pieces[word->at].start, pieces[word->at].end);
      if (word->record || !piece.size || piece.size > WordCache::kMaxWordBytes || seen[word->hash >> 20] ||
          cache.find(word->key, word->hash, piece).data)
        continue;
      seen[word->hash >> 20] = true;
      compute(piece);
      queued.push_back({word, piece, queue.bounds.size() - 1});
    }
    queueing_ = false, std::tie(words_, this->budget_) = before;

    size_t words = queue.bounds.size() - 1;
    if (!words) return;
    uint32_t* starts = queue.starts.room(words + 1);
    starts[0] = 0;
    int status = model_.kernel->tokenize_all(model_.kernel->self, queue.text.data(), queue.bounds.data(), words,
                                             queue.ids.buffer(), starts + 1);
    if (status != LG_OK) return;
    size_t first = 0;
    for (const Queue::Entry& entry : queued) {
      const uint32_t *ids = queue.ids.data() + starts[first], *end = queue.ids.data() + starts[entry.words_end];
      Text all_words = queue.text.text().slice(queue.bounds[first], queue.bounds[entry.words_end]);
      if (fits_cache(entry.piece, end - ids) && !spells_special(all_words, ids, end))
        cache.insert(entry.sought->key, entry.sought->hash, entry.piece, ids, end - ids);
      first = entry.words_end;
    }
  }

  // A hit is not charged to the budget for growth, so a piece that grew too much is never one.
  static bool fits_cache(Text piece, size_t tokens) {
    return piece.size <= WordCache::kMaxWordBytes && tokens <= piece.size * Base::kMaxExpansion;
  }

  LG_INLINE void copy_found(const WordCache::Block& block, const Pieces& pieces, size_t at, size_t end) {
    using Few = WordCache::Few;
    auto count = [&](size_t at) { return size_t{block.numbers[at][3]} >> 24; };
    if constexpr (kDetails) {
      for (; at < end; ++at)
        copy_hit({reinterpret_cast<const uint32_t*>(&block.numbers[at]), count(at)}, pieces[at].start);
    } else {
      uint32_t* out = out_.ids.room(4 * (end - at));
      auto put = [&](Few few, size_t count) {
        few &= 0xFFFFFF;
        std::memcpy(out, &few, sizeof few), out += count;
      };
      // Loads go first, since some processors hold a load back until they know where each earlier store goes.
      for (; at + 4 <= end; at += 4) {
        Few a = block.numbers[at], b = block.numbers[at + 1], c = block.numbers[at + 2], d = block.numbers[at + 3];
        size_t counts[] = {count(at), count(at + 1), count(at + 2), count(at + 3)};
        put(a, counts[0]), put(b, counts[1]), put(c, counts[2]), put(d, counts[3]);
      }
      for (; at < end; ++at) put(block.numbers[at], count(at));
      out_.ids.commit(out);
    }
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
      for (size_t i = 0; i < count; i += 16) std::memcpy(ids + i, hit.data + i, 64);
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
    if (cacheable_ && fits_cache(piece, count)) {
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
  bool plain_, cacheable_ = true, queueing_ = false;
  const Match *next_match_ = nullptr, *matches_end_ = nullptr;
  Watch* watch_;
  size_t thread_, blocks_ = 0;
  uint32_t words_ = 0;
  uint64_t seed_ = 0;
};

}  // namespace lexigraft
