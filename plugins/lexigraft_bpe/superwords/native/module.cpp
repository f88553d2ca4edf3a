// The faster versions of what is in runs.py.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "lexigraft/parallel.hpp"
#include "run_encoder.hpp"

namespace lexigraft::bpe {
namespace {

constexpr uint32_t kEnd = UINT32_MAX;
constexpr uint64_t kScatter = 0x9E3779B97F4A7C15;

// Distinct sequences of ids with their total counts, laid out as Segments.
class Fragments {
 public:
  struct Found {
    const uint32_t* ids;
    uint32_t size, hash;
    uint64_t count;
  };

  static uint32_t hash_of(const uint32_t* ids, size_t size) {
    return uint32_t(((uint64_t{ids[0]} << 21 ^ ids[1] ^ uint64_t{ids[size - 1]} << 42) * kScatter +
                     (uint64_t{ids[size / 2]} << 8 ^ size)) *
                        kScatter >>
                    32);
  }

  // Looking ahead lets the cache misses overlap.
  void add(const Buffer<Found>& found) {
    while (2 * (counts.size() + found.size()) >= slots_.size()) grow();
    for (size_t at = 0; at < found.size(); ++at) {
      if (at + 16 < found.size()) {
        __builtin_prefetch(&home(found[at + 16].hash));
        const Slot& soon = home(found[at + 8].hash);
        __builtin_prefetch(symbols.data() + soon.start), __builtin_prefetch(counts.data() + soon.number);
      }
      add(found[at]);
    }
  }

  Buffer<uint32_t> symbols;
  Buffer<uint64_t> counts;

 private:
  struct Slot {
    uint32_t hash, size, start, number;
  };
  // Past so many slots a fragment is listed again, which does no harm and bounds the time.
  static constexpr uint32_t kProbes = 16;

  Slot& home(uint32_t hash) const { return slots_[hash & (slots_.size() - 1)]; }

  // Most fragments have two or three ids, which a call of memcmp would take longer to compare.
  static bool same_ids(const Found& found, const uint32_t* ids) {
    size_t last = found.size - 1;
    return !((found.ids[0] ^ ids[0]) | (found.ids[1] ^ ids[1]) | (found.ids[last] ^ ids[last])) &&
           (found.size <= 3 || std::equal(found.ids, found.ids + last, ids));
  }

  void add(const Found& found) {
    for (uint32_t probe = 0; probe < kProbes; ++probe) {
      Slot& slot = home(found.hash + probe);
      if (!slot.size) {
        if (symbols.size() < UINT32_MAX)
          slot = {found.hash, found.size, uint32_t(symbols.size()), uint32_t(counts.size())};
        break;
      }
      if (slot.hash == found.hash && slot.size == found.size && same_ids(found, &symbols[slot.start])) {
        if (__builtin_add_overflow(counts[slot.number], found.count, &counts[slot.number]))
          throw std::overflow_error("too large");
        return;
      }
    }
    symbols.append(found.ids, found.size), symbols.push(kEnd), counts.push(found.count);
  }

  void grow() {
    for (const Slot& old : std::exchange(slots_, Table<Slot>(2 * slots_.size())))
      for (uint32_t probe = 0; old.size && probe < kProbes; ++probe)
        if (Slot& slot = home(old.hash + probe); !slot.size) {
          slot = old;
          break;
        }
  }

  Table<Slot> slots_{1 << 10};
};

// A merge across some place is never more frequent than the pair that stood there at the start. So to find the merges
// that reach some count, the runs may be cut at every rarer pair, which leaves few and short fragments.
class PairSieve {
 public:
  // Takes a PackedCounts, and then the parts of a RunModel.
  PairSieve(nb::bytes text, nb::bytes starts, nb::bytes counts, nb::capsule kernel, nb::bytes cuts,
            std::vector<std::string> alphabet, std::optional<nb::capsule> whole, size_t threads)
      : counts_(counts), threads_(threads), bounds_(power_of_two_at_least(text.size() / 64 + 1024)) {
    RunModel model{static_cast<const lg_kernel*>(kernel.data(LG_KERNEL_CAPSULE)),
                   {static_cast<const uint8_t*>(cuts.data()), cuts.size()},
                   std::move(alphabet),
                   {}};
    if (whole) model.whole.emplace(*whole);
    auto is_flag = [](uint8_t byte) { return byte <= 1; };
    if (!model.kernel->tokenize || cuts.size() != 1 << 16 ||
        !std::all_of(model.cuts.data, model.cuts.data + cuts.size(), is_flag) ||
        (model.alphabet.size() && model.alphabet.size() != 256))
      throw nb::value_error("this is not a model for runs");
    auto* start = static_cast<const uint64_t*>(starts.data());
    size_t runs = counts.size() / 8;
    if (starts.size() != 8 * runs + 8 || start[runs] + LG_PADDING > text.size())
      throw nb::value_error("each run must have a text and a count");
    for (size_t run = 0; run < runs; ++run) {
      if (start[run] >= start[run + 1] || start[run + 1] - start[run] > INT32_MAX)
        throw nb::value_error("starts are out of order");
      if (!run || start[run] - start[batches_.back().first_run] > kBatchBytes) batches_.push_back({run, {}, {}});
    }

    nb::gil_scoped_release released;
    Watch watch;
    std::mutex mutex;
    std::vector<std::unique_ptr<RunEncoder>> encoders(std::max<size_t>(threads, 1));
    parallel_for(batches_.size(), threads, watch, [&](size_t at, size_t thread) {
      if (!encoders[thread]) encoders[thread] = std::make_unique<RunEncoder>(model);
      Batch& batch = batches_[at];
      size_t end = at + 1 < batches_.size() ? batches_[at + 1].first_run : runs;
      const Buffer<uint32_t>& ids = encoders[thread]->encode(static_cast<const uint8_t*>(text.data()),
                                                             start + batch.first_run, end - batch.first_run);
      batch.store(ids);
      std::lock_guard lock(mutex);
      count_pairs(ids, counts_of(batch));
    });
  }

  uint32_t count_of_pair(size_t rank) const {
    if (rank >= bounds_.size()) return 0;
    std::vector<uint16_t> counts(bounds_.begin(), bounds_.end());
    std::nth_element(counts.begin(), counts.begin() + rank, counts.end(), std::greater<>());
    return counts[rank];
  }

  // The order of the fragments depends on the threads, but no merge depends on that order.
  nb::tuple fragments(uint64_t least) const {
    least = std::min<uint64_t>(least, UINT16_MAX);
    Fragments found;
    {
      nb::gil_scoped_release released;
      Watch watch;
      std::vector<uint64_t> is_rare(bounds_.size() / 64);
      for (size_t cell = 0; cell < bounds_.size(); ++cell)
        is_rare[cell / 64] |= uint64_t{bounds_[cell] < least} << cell % 64;
      std::mutex mutex;
      std::vector<std::pair<Buffer<uint32_t>, Buffer<Fragments::Found>>> scratch(std::max<size_t>(threads_, 1));
      parallel_for(batches_.size(), threads_, watch, [&](size_t at, size_t thread) {
        auto& [ids, stretches] = scratch[thread];
        batches_[at].load(ids);
        cut(ids, counts_of(batches_[at]), is_rare.data(), stretches);
        std::lock_guard lock(mutex);
        found.add(stretches);
      });
    }
    auto bytes = [](Text text) { return nb::bytes(text.data, text.size); };
    return nb::make_tuple(bytes(found.symbols.text()), bytes(found.counts.text()));
  }

 private:
  static constexpr size_t kBatchBytes = 1 << 16;

  // The ids of some runs, each followed by kGap. A number has 24 bits, and is stored plus one, so that
  // kGap is 0 and most vocabularies need no high part.
  struct Batch {
    size_t first_run;
    std::vector<uint16_t> low;
    std::vector<uint8_t> high;

    void store(const Buffer<uint32_t>& ids) {
      uint32_t all = 0;
      low.resize(ids.size());
      std::transform(ids.begin(), ids.end(), low.begin(), [&](uint32_t id) { return all |= (id + 1) & kGap, id + 1; });
      if (!(all >> 16)) return;
      high.resize(ids.size());
      std::transform(ids.begin(), ids.end(), high.begin(), [](uint32_t id) { return (id + 1) >> 16; });
    }
    void load(Buffer<uint32_t>& ids) const {
      ids.clear();
      uint32_t* out = ids.room(low.size());
      ids.commit(std::copy(low.begin(), low.end(), out));
      for (size_t at = 0; at < high.size(); ++at) out[at] |= uint32_t{high[at]} << 16;
      for (uint32_t& id : ids) id = (id - 1) & kGap;
    }
  };

  const uint64_t* counts_of(const Batch& batch) const {
    return static_cast<const uint64_t*>(counts_.data()) + batch.first_run;
  }

  // These two loops take no branch, since neither the ends of runs nor the cuts can be predicted.
  void count_pairs(const Buffer<uint32_t>& ids, const uint64_t* count) {
    constexpr size_t kAhead = 16;
    uint16_t* bounds = bounds_.data();
    size_t mask = bounds_.size() - 1;
    for (const uint32_t *id = ids.begin(), *last = ids.end() - 1; id < last; ++id) {
      if (size_t(last - id) > kAhead) __builtin_prefetch(bounds + (scatter(id + kAhead) & mask));
      uint16_t& cell = bounds[scatter(id) & mask];
      count += *id == kGap;
      uint64_t amount = *count & -uint64_t((id[0] != kGap) & (id[1] != kGap));
      cell = uint16_t(std::min<uint64_t>(cell + amount, UINT16_MAX));
    }
  }

  void cut(const Buffer<uint32_t>& ids, const uint64_t* count, const uint64_t* is_rare,
           Buffer<Fragments::Found>& stretches) const {
    stretches.clear();
    Fragments::Found* out = stretches.room(ids.size() / 2 + 1);
    size_t mask = bounds_.size() - 1;
    uint32_t length = 1;
    for (const uint32_t *id = ids.begin(), *last = ids.end() - 1; id < last; ++id) {
      size_t cell = scatter(id) & mask;
      uint32_t cuts = (is_rare[cell / 64] >> cell % 64 & 1) | (id[0] == kGap) | (id[1] == kGap);
      count += *id == kGap;
      *out = {id + 1 - length, length, 0, *count};
      out += cuts & (length > 1), length = (length & (cuts - 1)) + 1;
    }
    stretches.commit(out);
    for (auto& stretch : stretches) stretch.hash = Fragments::hash_of(stretch.ids, stretch.size);
  }

  // Pairs share the cells of `bounds_` by this hash, which can only make a count too high.
  static size_t scatter(const uint32_t* pair) { return (uint64_t{pair[0]} << 25 ^ pair[1]) * kScatter >> 32; }

  nb::bytes counts_;
  size_t threads_;
  Table<uint16_t> bounds_;  // the highest value also stands for any higher count
  std::vector<Batch> batches_;
};

}  // namespace
}  // namespace lexigraft::bpe

NB_MODULE(_native, module) {
  namespace nb = nanobind;
  using lexigraft::bpe::PairSieve;
  nb::set_leak_warnings(false);
  lexigraft::translate_failures();
  nb::class_<PairSieve>(module, "PairSieve")
      .def(nb::init<nb::bytes, nb::bytes, nb::bytes, nb::capsule, nb::bytes, std::vector<std::string>,
                    std::optional<nb::capsule>, size_t>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("count_of_pair", &PairSieve::count_of_pair)
      .def("fragments", &PairSieve::fragments);
}
