// The twin of PythonEngine._tokens in encoding/engine.py, where only ids are wanted.
//
// A wait for main memory costs as much as a hundred steps that need none, so work is put off until there is enough for
// the waits to overlap. Pieces are gathered in a block, and each then gets a handle from the cache. The words of new
// pieces are queued for the model. Only when the model has run are the ids of all the handles written out.
#pragma once

#include "encoding_state.hpp"

namespace lexigraft {

LG_INLINE void queue_word(Backlog& backlog, Text word) {
  if (backlog.text.size() + word.size > UINT32_MAX) raise_status(LG_TOO_LARGE);
  uint8_t* copy = backlog.text.room(word.size);
  word.size <= 32 ? std::memcpy(copy, word.data, 32) : std::memcpy(copy, word.data, word.size);
  backlog.text.commit(copy + word.size), backlog.bounds.push(uint32_t(backlog.text.size()));
}

constexpr size_t kMaxBytesAtOnce = 1 << 20;

// Gives the model all the words of a backlog together. False if it must take them one at a time.
inline bool run_model_at_once(const Model& model, Backlog& backlog) {
  const lg_kernel* kernel = model.byte_kernel ? model.byte_kernel : model.kernel;
  Buffer<uint32_t>& ids = backlog.ids;
  Text text = backlog.text.text();
  size_t words = backlog.words();
  uint32_t* starts = backlog.starts.room(words + 1);
  bool worth_it = model.byte_kernel || words > 2 || text.size > Model::kLongWord;
  starts[0] = 0, ids.clear(), ids.room(1);
  return kernel && kernel->tokenize_all && worth_it && !model.samples && text.size <= kMaxBytesAtOnce &&
         kernel->tokenize_all(kernel->self, text.data, backlog.bounds.data(), words, ids.buffer(), starts + 1) ==
             LG_OK &&
         !model.spells_special(text, ids.begin(), ids.end());
}

// Appends the ids of one word of a backlog to its own. Returns whether a cache may keep them.
inline bool run_model_on(const Job& job, Backlog& backlog, size_t at) {
  Text word = backlog.word(at);
  if (job.model.byte_kernel) {
    const lg_kernel& last = *job.cutter.steps.back().kernel;
    backlog.respelt.clear(), backlog.respelt.limit(INT32_MAX);
    int status = last.rewrite(last.self, word.data, word.size, backlog.respelt.buffer(), nullptr);
    if (status == LG_DEFER) job.cutter.steps.back().rewrite_in_python(word, INT32_MAX, backlog.respelt, nullptr);
    if (status < LG_DEFER) raise_status(status);
    if (status != LG_UNCHANGED) word = backlog.respelt.text();
  }
  uint64_t seed = job.model.samples ? backlog.seeds[at] : 0;
  return job.model.tokenize(word, seed, job.plain, backlog.ids, nullptr);
}

// Runs the steps after the cached one on a new piece, and queues its words.
class NewPieceWalk : public Walk<NewPieceWalk> {
 public:
  NewPieceWalk(const Job& job, Backlog& backlog)
      : Walk(job.cutter, backlog.scratch, false, job.model.byte_kernel), job_(job), backlog_(backlog) {}

  // Charges the piece's growth to `budget`, and returns whether the cache may keep it.
  LG_INLINE bool queue(Text piece, int64_t& budget) {
    if (cutter_.cached + 1 == end_) return word(piece), true;
    budget_ = budget;
    run(cutter_.cached + 1, {piece});
    return grew_little(piece, std::exchange(budget, budget_));
  }

  void added(uint32_t, Text) {}  // no step after the cached one finds any
  LG_INLINE void word(Text word) {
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
      : Walk(job.cutter, worker.scratch, job.plain, job.model.byte_kernel),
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
    insert(Handle::kMark);
    if (model_.carries) finish();  // its ids are written at once, so this only notes how many there are
  }

  void finish() { look_up(), write_backlog(); }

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
    if (!model_.carries && id <= Handle::kMaxPlace) return insert(Handle::of(id, 1));
    finish(), worker_.tokens.ids.push(id);
    if (model_.carries) seed_ = 0;
  }

  // Turns the block into handles.
  __attribute__((noinline)) void look_up() {
    WordBlock& block = backlog_.block;
    if (!block.size()) return;
    if (++blocks_ % 16 == 0) heartbeat();
    uint32_t* handles = backlog_.handles.room(block.size());
    auto missing = [&](size_t at, WordTable::Slot* slot) LG_LOOP { return queue(block[at], slot); };
    cache_.tables[level_].look_up(block, handles, missing, Handle::of(0, Handle::kNew));
    for (Backlog::Insert insert : backlog_.inserts) handles[insert.at] = insert.handle;
    backlog_.handles.commit(handles + block.size());
    block.clear(), backlog_.inserts.clear();

    bool crowded = cache_.crowded(level_);
    if (crowded || backlog_.handles.size() > kMaxHandles || backlog_.text.size() > kMaxQueuedBytes) write_backlog();
    if (crowded) cache_.make_room(level_);
  }

  // The cache gets the new piece at once, so that it is queued only once.
  LG_INLINE uint32_t queue(Text piece, WordTable::Slot* slot) {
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
    uint32_t* starts = backlog_.starts.data();
    ids.clear();
    for (Backlog::NewPiece& piece : backlog_.pieces) {
      for (size_t word = piece.first_word; word < piece.end_word; ++word) {
        if (word % 1024 == 1023) heartbeat();
        if (!run_model_on(job_, backlog_, word)) forget(piece), piece.slot = nullptr;
        starts[word + 1] = uint32_t(ids.size());
      }
    }
  }

  LG_INLINE lg_span ids_of(const Backlog::NewPiece& piece) const {
    return {backlog_.starts[piece.first_word], backlog_.starts[piece.end_word]};
  }

  // Gives each new piece a lasting handle. One that the cache does not keep stays new.
  void remember() {
    uint32_t* settled = backlog_.settled.room(backlog_.pieces.size());
    for (size_t at = 0, count = backlog_.pieces.size(); at < count; ++at) {
      Backlog::NewPiece& piece = backlog_.pieces[at];
      auto [start, end] = ids_of(piece);
      if (piece.slot && end - start < Handle::kNew)
        settled[at] = piece.slot->value = keep_ids(cache_.numbers, backlog_.ids.data() + start, end - start);
      else
        settled[at] = Handle::of(at, Handle::kNew), forget(piece);
      piece.slot = nullptr;
    }
    settle_handles(backlog_.handles.data(), backlog_.handles.size(), settled);
  }

  static void forget(const Backlog::NewPiece& piece) {
    if (piece.slot) *piece.slot = {};
  }

  // Runs the model on the new pieces, and writes the ids of all the handles.
  void write_backlog() {
    if (!backlog_.pieces.empty()) run_model(), remember();
    Buffer<uint32_t>& ids = worker_.tokens.ids;
    backlog_.handles.room(Handle::kAhead);
    append_handles(backlog_.handles.data(), backlog_.handles.size(), cache_.numbers.data(), ids, backlog_.text_ends,
                   [&](uint32_t piece) {
                     lg_span made = ids_of(backlog_.pieces[piece]);
                     append_ids(ids, backlog_.ids.data() + made.start, made.end - made.start);
                   });
    for (uint32_t end : backlog_.text_ends)
      if (sizes_) sizes_->push_back(end - std::exchange(text_start_, end));
    clear_backlog();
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
  size_t blocks_ = 0;
  uint32_t text_start_ = 0;
  uint32_t words_ = 0;  // counted only for a model that samples
  uint64_t seed_ = 0;   // the text's, or the state of a model that carries
};

}  // namespace lexigraft
