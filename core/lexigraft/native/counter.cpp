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
  Counts pieces, words;
  std::vector<Scratch> scratch;
  Buffer<uint8_t> utf8;
};

class CountingWalk : public Walk<CountingWalk> {
 public:
  CountingWalk(const Cutter& cutter, Tally& tally, Watch& watch, size_t thread)
      : Walk(cutter, tally.scratch), tally_(tally), watch_(watch), thread_(thread) {}

  void added(uint32_t, Text) {}
  void word(Text word) { tally_.words.add(word, amount_); }
  void heartbeat() { watch_.check(thread_); }

  void cached_pieces(size_t, Text text, Pieces all) {
    WordKey keys[kWordBlock];
    uint32_t hashes[kWordBlock];
    Counts& counts = tally_.pieces;
    in_blocks(all, [&](Pieces pieces) {
      if (++blocks_ % 64 == 0) heartbeat();
      auto piece = [&](size_t i) { return text.slice(pieces[i].start, pieces[i].end); };
      for (size_t i = 0; i < pieces.count; ++i)
        keys[i] = WordKey::of(piece(i)), counts.prefetch(hashes[i] = keys[i].hash());
      for (size_t i = 0; i < pieces.count; ++i) counts.add(keys[i], hashes[i], piece(i), 1);
    });
  }

  // Runs the steps after the cached one on each piece that was counted.
  void finish_pieces() {
    tally_.pieces.each_entry([&](const Counts::Entry& entry) {
      if (++blocks_ % 4096 == 0) heartbeat();
      Text piece = tally_.pieces.word_of(entry);
      tally_.utf8.clear(), tally_.utf8.append(piece.data, piece.size);  // for the padding that kernels are promised
      amount_ = entry.count;
      walk_from(cutter_.cached + 1, {tally_.utf8.text()});
    });
    tally_.pieces = Counts();
  }

 private:
  Tally& tally_;
  Watch& watch_;
  size_t thread_, blocks_ = 0;
  uint64_t amount_ = 1;
};

template <class T>
T* contents(const nb::bytes& fresh) {
  return reinterpret_cast<T*>(PyBytes_AS_STRING(fresh.ptr()));
}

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
    });
  }

  // Adds packed counts; false if a sum passes 2^63 - 1.
  bool update(nb::handle text_object, nb::handle starts_object, nb::handle counts_object) {
    Borrowed text(text_object), starts(starts_object), counts(counts_object);
    size_t size = counts.count<uint64_t>();
    const uint64_t* bounds = starts.data<uint64_t>();
    if (starts.count<uint64_t>() != size + 1) throw nb::value_error("there must be one count for each word");
    Counts& words = tallies_[0].words;
    words.reserve(words.size() + size);
    uint64_t sums = 0;
    for (size_t i = 0; i < size; ++i) {
      if (bounds[i] >= bounds[i + 1] || bounds[i + 1] + LG_PADDING > text.text().size)
        throw nb::value_error("starts are out of order");
      Text word = text.text().slice(bounds[i], bounds[i + 1]);
      sums |= words.add(word, counts.data<uint64_t>()[i]);
    }
    return sums <= INT64_MAX;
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
      for (size_t i = 1; i < tallies.size(); ++i)
        tallies[0].pieces.absorb(tallies[i].pieces), total.absorb(tallies[i].words);
      if (cutter_.cached + 1 == cutter_.steps.size()) {
        total.absorb(tallies[0].pieces);
      } else {
        Watch watch;
        total.reserve(total.size() + tallies[0].pieces.size());
        CountingWalk(cutter_, tallies[0], watch, 0).finish_pieces();
      }
    }
    return pack(total);
  }

 private:
  static nb::tuple pack(const Counts& words) {
    size_t bytes = 0, at = 0;
    words.each_entry([&](const Counts::Entry& entry) { bytes += words.word_of(entry).size; });
    const char* unfilled = nullptr;
    nb::bytes text(unfilled, bytes + LG_PADDING), starts(unfilled, 8 * words.size() + 8),
        counts(unfilled, 8 * words.size());
    uint64_t* bounds = contents<uint64_t>(starts);
    bounds[0] = 0;
    words.each_entry([&](const Counts::Entry& entry) {
      Text word = words.word_of(entry);
      std::memcpy(contents<uint8_t>(text) + bounds[at], word.data, word.size);
      contents<uint64_t>(counts)[at] = entry.count, bounds[at + 1] = bounds[at] + word.size, ++at;
    });
    std::memset(contents<uint8_t>(text) + bytes, 0, LG_PADDING);
    return nb::make_tuple(text, starts, counts);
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
