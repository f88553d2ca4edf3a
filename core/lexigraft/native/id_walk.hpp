// The twin of PythonEngine._tokens in encoding/engine.py, where only ids are wanted.
//
// A wait for main memory costs as much as a hundred steps that need none, so work is put off until there is enough for
// the waits to overlap. Pieces are gathered in a block, and each then gets a handle from the cache. The words of new
// pieces are queued for the model. Only when the model has run are the ids of all the handles written out.
#pragma once

#include "encoding_state.hpp"

namespace lexigraft {

inline void queue_word(Backlog& backlog, Text word) {
  if (backlog.text.size() + word.size > UINT32_MAX) raise_status(LG_TOO_LARGE);
  uint8_t* copy = backlog.text.room(word.size);
  word.size <= 32 ? std::memcpy(copy, word.data, 32) : std::memcpy(copy, word.data, word.size);
  backlog.text.commit(copy + word.size), backlog.bounds.push(uint32_t(backlog.text.size()));
}

constexpr size_t kMaxBytesAtOnce = 1 << 20;

// Gives the model all the words of a backlog together. False if it must take them one at a time.
inline bool run_model_at_once(const Model& model, Backlog& backlog) {
  const lg_kernel* kernel = model.kernel;
  Buffer<uint32_t>& ids = backlog.ids;
  Text text = backlog.text.text();
  size_t words = backlog.words();
  uint32_t* starts = backlog.starts.room(words + 1);
  bool worth_it = words > 2 || text.size > Model::kLongWord;
  starts[0] = 0, ids.clear(), ids.room(1);
  return kernel && kernel->tokenize_all && worth_it && !model.samples && text.size <= kMaxBytesAtOnce &&
         kernel->tokenize_all(kernel->self, text.data, backlog.bounds.data(), words, ids.buffer(), starts + 1) ==
             LG_OK &&
         !model.spells_special(text, ids.begin(), ids.end());
}

// Runs the steps after the cached one on a new piece, and queues its words.
class NewPieceWalk : public Walk<NewPieceWalk> {
 public:
  NewPieceWalk(const Job& job, Backlog& backlog) : Walk(job.cutter, backlog.scratch), job_(job), backlog_(backlog) {}

  // Charges the piece's growth to `budget`, and returns whether the cache may keep it.
  bool queue(Text piece, int64_t& budget) {
    budget_ = budget;
    run(cutter_.cached + 1, {piece});
    return grew_little(piece, std::exchange(budget, budget_));
  }

  void added(uint32_t, Text) {}  // no step after the cached one finds any
  void word(Text word) {
    if (word.size) queue_word(backlog_, word);
  }
  void heartbeat() { job_.heartbeat(); }

 private:
  const Job& job_;
  Backlog& backlog_;
};

class IdWalk : public Walk<IdWalk> {
  using Level = WordCache::Level;

 public:
  // `sizes`, unless it is null, gets the number of ids of each text.
  IdWalk(const Job& job, Worker& worker, std::vector<uint32_t>* sizes)
      : Walk(job.cutter, worker.scratch, job.plain),
        job_(job),
        model_(job.model),
        worker_(worker),
        backlog_(worker.backlog),
        cache_(worker.cache(false)),
        new_pieces_(job, backlog_),
        sizes_(sizes) {
    backlog_.block.clear(), backlog_.inserts.clear(), clear_backlog();
  }
  IdWalk(const IdWalk&) = delete;
  // After an error, the cache must not keep pieces whose ids never came.
  ~IdWalk() {
    for (const Backlog::NewPiece& piece : backlog_.pieces) forget(piece);
  }

  // The ids reach the worker's tokens by the time that `finish` returns.
  void encode(const std::vector<uint32_t>& before, Text text, const std::vector<uint32_t>& after, bool continued,
              uint64_t seed) {
    words_ = 0, seed_ = seed;
    for (uint32_t id : before) insert_id(id);
    walk(text, continued);
    for (uint32_t id : after) insert_id(id);
    look_up();
    backlog_.text_ends.push(uint32_t(backlog_.handles.size()));
    if (model_.carries) finish();  // its ids are written at once, so this only notes how many there are
  }

  void finish() {
    if (!backlog_.pieces.empty()) run_model(), remember();
    backlog_.handles.room(Handle::kAhead);
    size_t done = 0, first = worker_.tokens.ids.size();
    for (uint32_t end : backlog_.text_ends) {
      write(std::exchange(done, end), end);
      size_t written = worker_.tokens.ids.size();
      if (sizes_) sizes_->push_back(uint32_t(written - std::exchange(text_start_, written)));
    }
    write(done, backlog_.handles.size());
    backlog_.few_ids = (worker_.tokens.ids.size() - first) * 4 < backlog_.handles.size() * 5;
    clear_backlog();
  }

  void heartbeat() { job_.heartbeat(); }
  void added(uint32_t id, Text) { insert_id(id), ++words_; }

  // Only a word that did not pass the cached step comes here.
  void word(Text word) {
    if (!word.size) return;  // from a splitter that breaks the rule of kernel.h
    if (model_.carries) return void(model_.tokenize(word, seed_, job_.plain, worker_.tokens.ids, nullptr));
    if (model_.splitter) return gather(Level::kParts, word, pieces_of(*model_.splitter, word, worker_.parts));
    uint32_t first_word = uint32_t(backlog_.words());
    queue_word(backlog_, word);
    if (model_.samples) backlog_.seeds.push(derive_seed(seed_, words_++));
    backlog_.pieces.push({first_word, first_word + 1, nullptr});
    insert(Handle::of(backlog_.pieces.size() - 1, Handle::kNew));
  }

  LG_INLINE void cached_pieces(size_t next, Text text, Pieces pieces) {
    if (model_.varies()) return each_piece(next, {text}, pieces);
    size_t done = 0;
    for (size_t at = 0; model_.splitter && at < pieces.count; ++at) {
      if (pieces[at].end - pieces[at].start <= Model::kLongWord) continue;
      gather(Level::kPieces, text, pieces.slice(std::exchange(done, at + 1), at));
      run(next, {text.slice(pieces[at].start, pieces[at].end)});
    }
    gather(Level::kPieces, text, pieces.slice(done, pieces.count));
  }

 private:
  // A backlog of this size still fits the processor's second-level cache.
  static constexpr size_t kMaxHandles = 1 << 14, kMaxQueuedBytes = 1 << 15;

  LG_INLINE void gather(Level level, Text text, Pieces pieces) {
    if (level != level_) look_up(), level_ = level;
    for (size_t done = 0; done < pieces.count;) {
      size_t end = std::min(done + backlog_.block.room(), pieces.count);
      backlog_.block.add(text, pieces.slice(std::exchange(done, end), end));
      if (!backlog_.block.room() || text.size > kMaxBytesAtOnce) look_up();
    }
  }

  void insert(uint32_t handle) {
    backlog_.inserts.push({uint32_t(backlog_.block.size()), handle}), backlog_.block.add_empty();
    if (!backlog_.block.room() || backlog_.text.size() > kMaxQueuedBytes) look_up();
  }
  void insert_id(uint32_t id) {
    if (!model_.carries) return insert(cache_.handle_of(id));
    worker_.tokens.ids.push(id), seed_ = 0;
  }

  // Turns the block into handles.
  __attribute__((noinline)) void look_up() {
    WordBlock& block = backlog_.block;
    if (!block.size()) return;
    if (++blocks_ % 16 == 0) heartbeat();
    uint32_t* handles = backlog_.handles.room(block.size());
    cache_.tables[level_].look_up(block, handles,
                                  [&](size_t at, WordTable::Slot* slot) { return queue(block[at], slot); });
    for (Backlog::Insert insert : backlog_.inserts) handles[insert.at] = insert.handle;
    backlog_.handles.commit(handles + block.size());
    block.clear(), backlog_.inserts.clear();

    bool crowded = cache_.crowded(level_);
    if (crowded || backlog_.handles.size() > kMaxHandles || backlog_.text.size() > kMaxQueuedBytes) finish();
    if (crowded) cache_.make_room(level_);
  }

  // The cache gets the new piece at once, so that it is queued only once.
  __attribute__((noinline)) uint32_t queue(Text piece, WordTable::Slot* slot) {
    uint32_t first_word = uint32_t(backlog_.words()), handle = Handle::of(backlog_.pieces.size(), Handle::kNew);
    if (level_ == Level::kParts)
      queue_word(backlog_, piece);
    else if (!new_pieces_.queue(piece, budget_))
      slot = nullptr;
    backlog_.pieces.push({first_word, uint32_t(backlog_.words()), slot});
    if (slot) cache_.tables[level_].fill(*slot, piece, handle);
    return handle;
  }

  void run_model() {
    if (run_model_at_once(model_, backlog_)) return;
    Buffer<uint32_t>& ids = backlog_.ids;
    Text text = backlog_.text.text();
    uint32_t* starts = backlog_.starts.data();
    ids.clear();
    for (Backlog::NewPiece& piece : backlog_.pieces) {
      for (size_t word = piece.first_word; word < piece.end_word; ++word) {
        if (word % 1024 == 1023) heartbeat();
        uint64_t seed = model_.samples ? backlog_.seeds[word] : 0;
        if (!model_.tokenize(text.slice(backlog_.bounds[word], backlog_.bounds[word + 1]), seed, job_.plain, ids,
                             nullptr))
          forget(piece), piece.slot = nullptr;
        starts[word + 1] = uint32_t(ids.size());
      }
    }
  }

  LG_INLINE lg_span ids_of(const Backlog::NewPiece& piece) const {
    return {backlog_.starts[piece.first_word], backlog_.starts[piece.end_word]};
  }

  void remember() {
    for (Backlog::NewPiece& piece : backlog_.pieces) {
      auto [start, end] = ids_of(piece);
      if (piece.slot && end - start < Handle::kNew) {
        uint32_t handle = Handle::of(cache_.numbers.size(), end - start);
        append_ids(cache_.numbers, backlog_.ids.data() + start, end - start);
        piece.slot->value = handle;
      } else {
        forget(piece);
      }
      piece.slot = nullptr;
    }
  }

  static void forget(const Backlog::NewPiece& piece) {
    if (piece.slot) *piece.slot = {};
  }

  // Writes the ids of some of the handles.
  void write(size_t from, size_t to) {
    Buffer<uint32_t>& ids = worker_.tokens.ids;
    auto append_new = [&](uint32_t piece) {
      lg_span made = ids_of(backlog_.pieces[piece]);
      append_ids(ids, backlog_.ids.data() + made.start, made.end - made.start);
    };
    const uint32_t *handles = backlog_.handles.data(), *numbers = cache_.numbers.data();
    if (backlog_.few_ids)
      append_handles<4>(handles + from, handles + to, numbers, ids, append_new);
    else
      append_handles<8>(handles + from, handles + to, numbers, ids, append_new);
  }

  void clear_backlog() {
    backlog_.handles.clear(), backlog_.text_ends.clear(), backlog_.pieces.clear();
    backlog_.clear_words();
  }

  const Job& job_;
  const Model& model_;
  Worker& worker_;
  Backlog& backlog_;
  WordCache& cache_;
  NewPieceWalk new_pieces_;
  std::vector<uint32_t>* sizes_;
  Level level_ = Level::kPieces;
  size_t blocks_ = 0, text_start_ = 0;
  uint32_t words_ = 0;  // counted only for a model that samples
  uint64_t seed_ = 0;   // the text's, or the state of a model that carries
};

}  // namespace lexigraft
