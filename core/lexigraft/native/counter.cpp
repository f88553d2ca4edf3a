// The twin of counting/counter.py. It counts the pieces of the first word-level splitter, and runs the later steps
// only once for each distinct piece, at the end.
#include "bindings.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/pages.hpp"
#include "lexigraft/parallel.hpp"
#include "tasks.hpp"
#include "word_counts.hpp"

namespace lexigraft {
namespace {

// The buffers of a PackedCounts, checked.
class PackedCounts {
 public:
  PackedCounts(nb::handle text, nb::handle starts, nb::handle counts) : text_(text), starts_(starts), counts_(counts) {
    CountedWords words = view();
    if (starts_.count<uint64_t>() != words.size + 1) throw nb::value_error("there must be one count for each word");
    for (size_t i = 0; i < words.size; ++i)
      if (words.starts[i] >= words.starts[i + 1] || words.starts[i + 1] + LG_PADDING > text_.text().size ||
          words[i].size > INT32_MAX)
        throw nb::value_error("starts are out of order");
  }
  CountedWords view() const {
    return {text_.text().data, starts_.data<uint64_t>(), counts_.data<uint64_t>(), counts_.count<uint64_t>()};
  }

 private:
  Borrowed text_, starts_, counts_;
};

// The counts of all threads. A thread never waits for them: if they stay busy, it uses its own.
struct Total {
  Counts words;
  std::mutex mutex;
  Keep keep = Keep::kSum;
};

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
  CountingWalk(const Cutter& cutter, Total& total, Tally& tally, Watch& watch, size_t thread)
      : Walk(cutter, tally.scratch), total_(total), tally_(tally), watch_(watch), thread_(thread) {
    const lg_kernel* cached = cutter.cached < cutter.steps.size() ? cutter.steps[cutter.cached].kernel : nullptr;
    pieces_repeat_ = cached && cached->flags & LG_WORDS;
  }

  // Counts the words of a text so many times. A walk that calls this must do so for all its texts.
  void walk_counted(Text text, uint64_t amount, bool continued = false) {
    amount_ = amount, is_counted_ = true, walk(text, continued);
  }

  void added(uint32_t, Text) {}
  void word(Text word) {
    if (!word.size) return;
    tally_.waiting.push(word, amount_);
    if (tally_.waiting.size() % WordBlock::kCapacity == 0 || tally_.waiting.bytes() > kMaxWaitingBytes)
      count_waiting(/*may_wait=*/true);
  }
  void heartbeat() { watch_.check(thread_); }

  void cached_pieces(size_t next, Text text, Pieces pieces) {
    // Whole phrases seldom come twice, so counting them first would only store them twice.
    if (!pieces_repeat_ && next == cutter_.steps.size()) return each_piece(next, {text}, pieces);
    WordBlock& block = tally_.block;
    for (size_t done = 0; done < pieces.count;) {
      size_t end = std::min(done + block.room(), pieces.count);
      for (size_t at = 0; is_counted_ && at < end - done; at += kAtOnce)
        std::fill_n(amounts_ + block.size() + at, kAtOnce, amount_);
      block.add(text, pieces.slice(std::exchange(done, end), end));
      if (block.room() && text.size <= kMaxWaitingBytes) continue;
      if (++blocks_ % 64 == 0) heartbeat();
      count_block();
    }
  }

  void finish_task() {
    if (tally_.block.size()) count_block();
    tally_.pieces.full() ? finish_pieces() : count_waiting(/*may_wait=*/true);
  }

  // Runs the steps after the cached one on each piece that was counted.
  void finish_pieces() {
    CountedWords pieces = tally_.pieces.list().view();
    if (std::unique_lock lock{total_.mutex, std::try_to_lock}) total_.words.reserve(pieces.size);
    for (size_t at = 1; at < pieces.size; ++at) {
      if (at % 4096 == 0) heartbeat();
      amount_ = pieces.counts[at];
      walk_from(cutter_.cached + 1, {pieces[at]});
    }
    count_waiting(/*may_wait=*/false);
    tally_.pieces = RoughCounts(), amount_ = 1;
  }

 private:
  static constexpr size_t kMaxWaitingWords = 1 << 13, kMaxWaitingBytes = 1 << 20, kAtOnce = 16;

  void count_block() { tally_.pieces.add(tally_.block, is_counted_ ? amounts_ : nullptr, total_.keep); }
  void count_waiting(bool may_wait) {
    WordList& waiting = tally_.waiting;
    if (std::unique_lock lock{total_.mutex, std::try_to_lock})
      total_.words.add(waiting.view(), total_.keep);
    else if (may_wait && waiting.size() < kMaxWaitingWords && waiting.bytes() <= kMaxWaitingBytes)
      return;
    else
      tally_.words.add(waiting.view(), total_.keep);
    waiting.clear();
  }

  Total& total_;
  Tally& tally_;
  Watch& watch_;
  size_t thread_, blocks_ = 0;
  bool pieces_repeat_, is_counted_ = false;
  uint64_t amount_ = 1, amounts_[WordBlock::kCapacity + kAtOnce];  // the latter for the pieces of the block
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
      CountingWalk walk(cutter_, total_, tally, watch, thread);
      for (size_t at = tasks.firsts[task]; at < tasks.firsts[task + 1]; ++at) {
        const Segment& segment = tasks.segments[at];
        Text text = texts[segment.text].utf8(segment.start, segment.end, tally.utf8);
        total_.keep == Keep::kSum ? walk.walk(text, segment.start > 0)
                                  : walk.walk_counted(text, uint64_t{segment.text} + 2, segment.start > 0);
      }
      walk.finish_task();
    });
  }

  void add_counted(nb::handle text, nb::handle starts, nb::handle counts, size_t threads) {
    constexpr size_t kTask = 1024;
    PackedCounts packed(text, starts, counts);
    CountedWords texts = packed.view();
    size_t tasks = (texts.size + kTask - 1) / kTask;
    nb::gil_scoped_release released;
    Watch watch;
    tallies_.resize(std::max(tallies_.size(), std::min(threads, tasks)));
    parallel_for(tasks, threads, watch, [&](size_t task, size_t thread) {
      CountingWalk walk(cutter_, total_, tallies_[thread], watch, thread);
      for (size_t at = task * kTask; at < std::min(texts.size, (task + 1) * kTask); ++at)
        walk.walk_counted(texts[at], texts.counts[at]);
      walk.finish_task();
    });
  }

  // Adds packed counts; false if a sum passes 2^63 - 1.
  bool update(nb::handle text, nb::handle starts, nb::handle counts) {
    return total_.words.add(PackedCounts(text, starts, counts).view(), Keep::kSum) <= INT64_MAX;
  }

  size_t memory() const {
    size_t bytes = total_.words.memory();
    for (const Tally& tally : tallies_) bytes += tally.pieces.memory() + tally.words.memory();
    return bytes;
  }

  nb::tuple drain() { return pack(gather().list()); }

  nb::bytes places_of(nb::handle text, nb::handle starts, nb::handle counts, nb::tuple places, size_t threads) {
    PackedCounts packed(text, starts, counts);
    total_.keep = Keep::kPlace;
    add(places, 0, threads);
    Counts found = gather();
    std::vector<uint64_t> numbers(packed.view().size);
    for (size_t at = 0; at < numbers.size(); ++at) numbers[at] = found.count_of(packed.view()[at]);
    return nb::bytes(numbers.data(), 8 * numbers.size());
  }

 private:
  // All the counts; counting then starts from nothing.
  Counts gather() {
    std::vector<Tally> tallies(1);
    tallies.swap(tallies_);
    Total total{std::exchange(total_.words, Counts()), {}, std::exchange(total_.keep, Keep::kSum)};
    {
      nb::gil_scoped_release released;
      Watch watch;
      parallel_for(tallies.size(), tallies.size(), watch, [&](size_t task, size_t thread) {
        CountingWalk(cutter_, total, tallies[task], watch, thread).finish_pieces();
      });
      for (Tally& tally : tallies) total.words.add(tally.words.list().view(), total.keep), tally = Tally();
    }
    return std::move(total.words);
  }

  // For memory that is about to be filled, where a fault for each small page would take longer than the copy.
  static void prefer_huge_pages(char* data, size_t size) {
    uintptr_t start = reinterpret_cast<uintptr_t>(data), skipped = -start % kHugePage;
    if (size >= skipped + kHugePage)
      advise(Advice::kHugePages, start + skipped, (size - skipped) / kHugePage * kHugePage);
  }

  static nb::tuple pack(const WordList& list) {
    CountedWords words = list.view();
    nb::bytes text(static_cast<const void*>(nullptr), list.bytes() + LG_PADDING);
    prefer_huge_pages(PyBytes_AS_STRING(text.ptr()), list.bytes());
    std::fill_n(std::copy_n(words.text, list.bytes(), PyBytes_AS_STRING(text.ptr())), LG_PADDING, 0);
    return nb::make_tuple(text, nb::bytes(words.starts, 8 * words.size + 8), nb::bytes(words.counts, 8 * words.size));
  }

  nb::object owner_;
  const Cutter& cutter_;
  Total total_;
  std::vector<Tally> tallies_;
};

}  // namespace

void bind_counter(nb::module_& module) {
  nb::class_<Counter>(module, "Counter")
      .def(nb::init<nb::object>())
      .def("add", &Counter::add)
      .def("add_counted", &Counter::add_counted)
      .def("update", &Counter::update)
      .def("places_of", &Counter::places_of)
      .def("drain", &Counter::drain)
      .def_prop_ro("memory", &Counter::memory);
}

}  // namespace lexigraft
