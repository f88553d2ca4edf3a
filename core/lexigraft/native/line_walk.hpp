// The twin of PythonEngine._tokens in encoding/engine.py, for one short text whose ids go into a list.
//
// IdWalk waits for memory several times on the way from a word to an int, and overlaps the waits of thousands of
// words. A line has too few words for that, so here a cache leads from a word straight to its ints.
#pragma once

#include "id_walk.hpp"

namespace lexigraft {

// For a model that gives a word the same tokens each time. It holds the GIL.
class LineWalk : public Walk<LineWalk> {
  using Level = WordCache::Level;

 public:
  // The ints are appended to the worker's.
  LineWalk(const Job& job, Worker& worker, SharedInts& shared)
      : Walk(job.cutter, worker.scratch, job.plain, job.model.byte_kernel),
        job_(job),
        model_(job.model),
        worker_(worker),
        backlog_(worker.backlog),
        shared_(shared) {}

  void added(uint32_t id, Text) { worker_.ints.push(shared_[id]); }

  // Only a word that did not pass the cached step comes here.
  void word(Text word) {
    if (!word.size) return;  // from a splitter that breaks the rule of kernel.h
    if (model_.splitter) return look_up(Level::kParts, word, pieces_of(*model_.splitter, word, worker_.parts));
    backlog_.clear_words(), queue_word(backlog_, word);
    append_new(0, 1, run_model_at_once(model_, backlog_));
  }

  LG_INLINE void cached_pieces(size_t next, Text text, Pieces pieces) {
    size_t done = 0;
    for (size_t at = 0; model_.splitter && text.size > Model::kLongWord && at < pieces.count; ++at) {
      if (pieces[at].end - pieces[at].start <= Model::kLongWord) continue;
      look_up(Level::kPieces, text, pieces.slice(std::exchange(done, at + 1), at));
      run(next, {text.slice(pieces[at].start, pieces[at].end)});
    }
    look_up(Level::kPieces, text, pieces.slice(done, pieces.count));
  }

 private:
  static constexpr size_t kBlock = 128;

  LG_INLINE void look_up(Level level, Text text, Pieces pieces) {
    for (size_t at = 0; at < pieces.count; at += kBlock)
      look_up_block(level, text, pieces.slice(at, std::min(at + kBlock, pieces.count)));
  }

  __attribute__((noinline)) void look_up_block(Level level, Text text, Pieces pieces) {
    IntCache& cache = worker_.int_cache(level);
    cache.make_room(pieces.count);
    auto piece = [&](size_t at) { return text.slice(pieces[at].start, pieces[at].end); };
    IntCache::Key keys[kBlock];
    IntCache::Slot* slots[kBlock];
    for (size_t at = 0; at < pieces.count; ++at)
      __builtin_prefetch(slots[at] = cache.home(keys[at] = IntCache::key_of(piece(at))));

    struct NewPiece {
      uint32_t at, end_word, id;  // the id is LG_NO_ID unless the piece is known to be one token
      bool cacheable;
    } fresh[kBlock];
    size_t fresh_count = 0;
    for (size_t at = 0; at < pieces.count; ++at) {
      slots[at] = cache.find(piece(at), keys[at], slots[at]);
      if (LG_LIKELY(slots[at] && !slots[at]->vacant())) {
        cache.prefetch(*slots[at]);
      } else {
        if (!fresh_count) backlog_.clear_words();
        uint32_t id = known_id(level, piece(at));
        bool cacheable = id != LG_NO_ID || queue(level, piece(at));
        fresh[fresh_count++] = {uint32_t(at), uint32_t(backlog_.words()), id, cacheable};
      }
    }

    bool has_run = fresh_count && backlog_.words() && run_model_at_once(model_, backlog_);
    for (size_t i = 0; has_run && i < backlog_.ids.size(); ++i) shared_.prefetch_pointer(backlog_.ids[i]);
    Buffer<PyObject*>& ints = worker_.ints;
    size_t at = 0;
    for (size_t i = 0, first_word = 0; i < fresh_count; first_word = fresh[i++].end_word, ++at) {
      for (; at < fresh[i].at; ++at) cache.append_ints(*slots[at], ints);
      size_t first = ints.size();
      if (fresh[i].id != LG_NO_ID) ints.push(shared_[fresh[i].id]);
      if (append_new(first_word, fresh[i].end_word, has_run) && fresh[i].cacheable)
        cache.add(piece(at), keys[at], ints.data() + first, ints.size() - first);
    }
    for (; at < pieces.count; ++at) cache.append_ints(*slots[at], ints);
  }

  // Asks the cache of IdWalk, which may have been seeded with the vocabulary.
  __attribute__((noinline)) uint32_t known_id(Level level, Text piece) const {
    const WordTable::Slot* slot =
        worker_.caches[false] && piece.size ? worker_.cache(false).tables[level].find(piece) : nullptr;
    if (!slot || Handle::count(slot->value) != 1) return LG_NO_ID;
    return shared_.prefetch_pointer(Handle::place(slot->value)), Handle::place(slot->value);
  }

  // Returns whether the cache may keep the piece.
  __attribute__((noinline)) bool queue(Level level, Text piece) {
    if (level == Level::kParts) return queue_word(backlog_, piece), true;
    return NewPieceWalk(job_, backlog_).queue(piece, budget_);
  }

  // Appends the ints of some words of the backlog, and returns whether a cache may keep them.
  __attribute__((noinline)) bool append_new(size_t first_word, size_t end_word, bool model_has_run) {
    Buffer<uint32_t>& ids = backlog_.ids;
    bool cacheable = true;
    if (!model_has_run) {
      ids.clear();
      for (size_t word = first_word; word < end_word; ++word) cacheable &= run_model_on(job_, backlog_, word);
    }
    size_t start = model_has_run ? backlog_.starts[first_word] : 0;
    size_t end = model_has_run ? backlog_.starts[end_word] : ids.size();
    for (size_t at = start; at < end; ++at) worker_.ints.push(shared_[ids[at]]);
    return cacheable;
  }

  const Job& job_;
  const Model& model_;
  Worker& worker_;
  Backlog& backlog_;
  SharedInts& shared_;
};

}  // namespace lexigraft
