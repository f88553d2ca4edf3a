// The twin of counting/counter.py. It counts the pieces of the first word-level splitter, and runs the later steps
// only once for each distinct piece, at the end.
#include "bindings.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/parallel.hpp"
#include "tasks.hpp"
#include "word_counts.hpp"

namespace lexigraft {
namespace {

// One thread's counts.
struct Tally {
  RoughCounts pieces;
  Counts words;
  WordBlock block;   // pieces that wait to be counted
  WordList waiting;  // and words
  std::vector<Scratch> scratch;
  Buffer<uint8_t> utf8;
};

class CountingWalk : public Walk<CountingWalk> {
 public:
  CountingWalk(const Cutter& cutter, Tally& tally, Watch& watch, size_t thread)
      : Walk(cutter, tally.scratch), tally_(tally), watch_(watch), thread_(thread) {}

  void added(uint32_t, Text) {}
  void word(Text word) {
    if (word.size) tally_.waiting.push(word, amount_);
    if (tally_.waiting.size() == WordBlock::kCapacity || tally_.waiting.bytes() > kMaxWaitingBytes) count_waiting();
  }
  void heartbeat() { watch_.check(thread_); }

  void cached_pieces(size_t, Text text, Pieces pieces) {
    WordBlock& block = tally_.block;
    for (size_t done = 0; done < pieces.count;) {
      size_t end = std::min(done + block.room(), pieces.count);
      block.add(text, pieces.slice(std::exchange(done, end), end));
      if (block.room() && text.size <= kMaxWaitingBytes) continue;
      if (++blocks_ % 64 == 0) heartbeat();
      tally_.pieces.add(block);
    }
  }

  void finish_task() {
    if (tally_.block.size()) tally_.pieces.add(tally_.block);
    tally_.pieces.full() ? finish_pieces() : count_waiting();
  }

  // Runs the steps after the cached one on each piece that was counted.
  void finish_pieces() {
    CountedWords pieces = tally_.pieces.list().view();
    tally_.words.reserve(pieces.size);
    for (size_t at = 1; at < pieces.size; ++at) {
      if (at % 4096 == 0) heartbeat();
      amount_ = pieces.counts[at];
      walk_from(cutter_.cached + 1, {pieces[at]});
    }
    count_waiting();
    tally_.pieces = RoughCounts(), amount_ = 1;
  }

 private:
  static constexpr size_t kMaxWaitingBytes = 1 << 20;

  void count_waiting() { tally_.words.add(tally_.waiting.view()), tally_.waiting.clear(); }

  Tally& tally_;
  Watch& watch_;
  size_t thread_, blocks_ = 0;
  uint64_t amount_ = 1;
};

// Not for use by two threads at once.
class Counter {
 public:
  Counter(const Counter&) = delete;
  explicit Counter(nb::object cutter) : owner_(cutter), cutter_(nb::cast<const Cutter&>(cutter)), tallies_(1) {}

  void add(nb::tuple objects, size_t first_index, size_t threads) {
    std::vector<PythonText> texts = python_texts(objects, ptrdiff_t(first_index));
    nb::gil_scoped_release released;
    Watch watch;
    Tasks tasks(texts, cutter_, nullptr, true, watch);
    tallies_.resize(std::max(tallies_.size(), std::min(threads, tasks.size())));
    parallel_for(tasks.size(), threads, watch, [&](size_t task, size_t thread) {
      Tally& tally = tallies_[thread];
      CountingWalk walk(cutter_, tally, watch, thread);
      for (size_t at = tasks.firsts[task]; at < tasks.firsts[task + 1]; ++at) {
        const Segment& segment = tasks.segments[at];
        walk.walk(texts[segment.text].utf8(segment.start, segment.end, tally.utf8), segment.start > 0);
      }
      walk.finish_task();
    });
  }

  // Adds packed counts; false if a sum passes 2^63 - 1.
  bool update(nb::handle text_object, nb::handle starts_object, nb::handle counts_object) {
    Borrowed text(text_object), starts(starts_object), counts(counts_object);
    size_t size = counts.count<uint64_t>();
    const uint64_t* bounds = starts.data<uint64_t>();
    if (starts.count<uint64_t>() != size + 1) throw nb::value_error("there must be one count for each word");
    for (size_t i = 0; i < size; ++i)
      if (bounds[i] >= bounds[i + 1] || bounds[i + 1] + LG_PADDING > text.text().size)
        throw nb::value_error("starts are out of order");
    return tallies_[0].words.add({text.text().data, bounds, counts.data<uint64_t>(), size}) <= INT64_MAX;
  }

  size_t memory() const {
    size_t bytes = 0;
    for (const Tally& tally : tallies_) bytes += tally.pieces.memory() + tally.words.memory();
    return bytes;
  }

  nb::tuple drain() {
    std::vector<Tally> tallies(1);
    tallies.swap(tallies_);
    Counts& total = tallies[0].words;
    {
      nb::gil_scoped_release released;
      Watch watch;
      parallel_for(tallies.size(), tallies.size(), watch, [&](size_t task, size_t thread) {
        CountingWalk(cutter_, tallies[task], watch, thread).finish_pieces();
      });
      for (size_t i = 1; i < tallies.size(); ++i) total.add(tallies[i].words.list().view()), tallies[i] = Tally();
    }
    return pack(total.list());
  }

 private:
  static nb::tuple pack(const WordList& list) {
    CountedWords words = list.view();
    nb::bytes text(static_cast<const void*>(nullptr), list.bytes() + LG_PADDING);
    std::fill_n(std::copy_n(words.text, list.bytes(), PyBytes_AS_STRING(text.ptr())), LG_PADDING, 0);
    return nb::make_tuple(text, nb::bytes(words.starts, 8 * words.size + 8), nb::bytes(words.counts, 8 * words.size));
  }

  nb::object owner_;
  const Cutter& cutter_;
  std::vector<Tally> tallies_;
};

}  // namespace

void bind_counter(nb::module_& module) {
  nb::class_<Counter>(module, "Counter")
      .def(nb::init<nb::object>())
      .def("add", &Counter::add)
      .def("update", &Counter::update)
      .def("drain", &Counter::drain)
      .def_prop_ro("memory", &Counter::memory);
}

}  // namespace lexigraft
