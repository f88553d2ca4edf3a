// The twin of PythonEngine._tokens in encoding/engine.py, where each token's span and word are wanted too.
#pragma once

#include "encoding_state.hpp"

namespace lexigraft {

// In the cache a token is two numbers: its id, and a byte each for its start, its end and its word. The top byte of a
// piece's first number has how many words it gives.
class DetailWalk : public Walk<DetailWalk, true> {
  using Level = WordCache::Level;
  static constexpr uint32_t kNew = Handle::of(0, Handle::kNew);

 public:
  DetailWalk(const Job& job, Worker& worker)
      : Walk(job.cutter, worker.scratch, job.plain),
        job_(job),
        model_(job.model),
        worker_(worker),
        out_(worker.tokens),
        cache_(worker.cache(true)) {}

  // Appends the tokens, with spans in bytes, and returns the number of words.
  uint32_t encode(Text text, bool continued, uint64_t seed) {
    words_ = 0, seed_ = seed;
    walk(text, continued);
    return words_;
  }

  Buffer<lg_span>& spans() { return out_.spans; }
  void heartbeat() { job_.heartbeat(); }

  void added(uint32_t id, Text text) {
    if (text.view() != model_.name(id).view()) out_.texts.emplace_back(out_.ids.size(), text.view());
    out_.ids.push(id), out_.spans.push({0, uint32_t(text.size)}), out_.words.push(words_++);
    if (model_.carries) seed_ = 0;
  }

  void word(Text word) {
    if (!word.size) return;  // from a splitter that breaks the rule of kernel.h
    if (model_.splitter && (word.size > Model::kLongWord || cutter_.cached == SIZE_MAX))
      look_up(Level::kParts, word, pieces_of(*model_.splitter, word, worker_.parts),
              [&](Text part) { tokenize(part); });
    else
      tokenize(word);
    ++words_;
  }

  void cached_pieces(size_t next, Text text, Pieces pieces) {
    if (model_.varies()) return each_piece(next, {text}, pieces);
    look_up(Level::kPieces, text, pieces, [&](Text piece) { run(next, {piece}); });
  }

 private:
  void tokenize(Text word) {
    size_t first = out_.ids.size();
    uint64_t seed = model_.samples ? derive_seed(seed_, words_) : 0;
    cacheable_ &= model_.tokenize(word, model_.carries ? seed_ : seed, job_.plain, out_.ids, &out_.spans);
    for (size_t at = first; at < out_.ids.size(); ++at) {
      out_.words.push(words_);
      if (model_.keeps_unknown_text && out_.ids[at] == model_.unknown)
        out_.texts.emplace_back(at, word.slice(out_.spans[at].start, out_.spans[at].end).view()), cacheable_ = false;
    }
  }

  // `compute` may itself look up parts, and so empty the cache. That voids the handles and slots that are held here.
  template <class Compute>
  void look_up(Level level, Text text, Pieces all, Compute compute) {
    WordBlock& block = worker_.backlog.block;
    uint32_t handles[WordBlock::kCapacity + 8];
    for (size_t done = 0; done < all.count;) {
      if (++blocks_ % 16 == 0) heartbeat();
      if (cache_.crowded(level)) emptied_ += cache_.make_room(level);
      Pieces pieces = all.slice(done, std::min(done + WordBlock::kCapacity, all.count));
      block.clear(), block.add(text, pieces);
      cache_.tables[level].look_up(block, handles, [](size_t, WordTable::Slot*) { return kNew; }, kNew);
      for (size_t at = 0, emptied = emptied_; at < pieces.count && emptied == emptied_; ++at, ++done) {
        lg_span span = pieces[at];
        if (handles[at] != kNew)
          copy(handles[at], span.start);
        else
          shifted(span.start, [&] { encode_new(level, text.slice(span.start, span.end), compute); });
      }
    }
  }

  LG_INLINE void copy(uint32_t handle, uint32_t offset) {
    size_t count = Handle::count(handle);
    if (!count) return;
    const uint32_t* numbers = cache_.numbers.data() + Handle::place(handle);
    uint32_t *ids = out_.ids.room(count), *words = out_.words.room(count);
    lg_span* spans = out_.spans.room(count);
    for (size_t i = 0; i < count; ++i) {
      uint32_t place = numbers[2 * i + 1];
      ids[i] = numbers[2 * i] & 0xFFFFFF, words[i] = words_ + (place >> 16 & 0xFF);
      spans[i] = {offset + (place & 0xFF), offset + (place >> 8 & 0xFF)};
    }
    out_.ids.commit(ids + count), out_.words.commit(words + count), out_.spans.commit(spans + count);
    words_ += numbers[0] >> 24;
  }

  template <class Compute>
  __attribute__((noinline)) void encode_new(Level level, Text piece, Compute compute) {
    WordTable::Slot* slot = cache_.tables[level].find(piece);
    if (slot && !slot->vacant()) return copy(slot->value, 0);  // it came earlier in the same block
    size_t first = out_.ids.size(), emptied = emptied_;
    uint32_t first_word = words_;
    int64_t budget = budget_;
    bool outer = std::exchange(cacheable_, true);
    compute(piece);
    size_t count = out_.ids.size() - first;
    if (slot && emptied == emptied_ && cacheable_ && count && count < Handle::kNew && words_ - first_word <= 0xFF &&
        grew_little(piece, budget)) {
      Buffer<uint32_t>& numbers = cache_.numbers;
      size_t place = numbers.size();
      for (size_t at = first; at < first + count; ++at)
        numbers.push(out_.ids[at]),
            numbers.push(out_.spans[at].start | out_.spans[at].end << 8 | (out_.words[at] - first_word) << 16);
      numbers[place] |= (words_ - first_word) << 24;
      cache_.tables[level].fill(*slot, piece, Handle::of(place, count));
    }
    cacheable_ &= outer;
  }

  const Job& job_;
  const Model& model_;
  Worker& worker_;
  Tokens& out_;
  WordCache& cache_;
  bool cacheable_ = true;
  size_t blocks_ = 0, emptied_ = 0;
  uint32_t words_ = 0;
  uint64_t seed_ = 0;  // the text's, or the state of a model that carries
};

}  // namespace lexigraft
