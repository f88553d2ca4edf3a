// The faster versions of what is in runs.py.
#include <algorithm>
#include <deque>
#include <stdexcept>
#include <vector>

#include "lexigraft/buffer.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/table.hpp"

namespace lexigraft::bpe {
namespace {

constexpr uint32_t kEnd = UINT32_MAX;
constexpr uint64_t kScatter = 0x9E3779B97F4A7C15;

nb::list decoded(nb::handle text_object, nb::handle starts_object) {
  Borrowed text(text_object), starts(starts_object);
  const uint64_t* at = starts.data<uint64_t>();
  nb::list texts;
  for (size_t i = 1; i < starts.count<uint64_t>(); ++i) {
    if (at[i - 1] > at[i] || at[i] > text.count<char>()) throw nb::value_error("a run lies outside the text");
    texts.append(nb::str(text.data<char>() + at[i - 1], at[i] - at[i - 1]));
  }
  return texts;
}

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
  void add(const std::vector<Found>& found) {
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

  void add(const Found& found) {
    for (uint32_t probe = 0; probe < kProbes; ++probe) {
      Slot& slot = home(found.hash + probe);
      if (!slot.size) {
        if (symbols.size() < UINT32_MAX)
          slot = {found.hash, found.size, uint32_t(symbols.size()), uint32_t(counts.size())};
        break;
      }
      if (slot.hash == found.hash && slot.size == found.size &&
          std::equal(found.ids, found.ids + found.size, &symbols[slot.start])) {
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
  explicit PairSieve(size_t cells) : bounds_(power_of_two_at_least(cells)) {}

  void add(nb::handle ids_object, nb::handle starts_object, nb::handle counts_object) {
    Borrowed ids(ids_object), starts(starts_object), counts(counts_object);
    const uint64_t* start = starts.data<uint64_t>();
    size_t runs = counts.count<uint64_t>();
    if (starts.count<uint64_t>() != runs + 1 || !std::is_sorted(start, start + runs + 1) ||
        start[runs] > ids.count<uint32_t>())
      throw nb::value_error("each run must have ids and a count");
    const uint32_t* id = ids.data<uint32_t>();
    std::vector<uint16_t> packed;
    packed.reserve(start[runs] + 2 * runs);
    for (size_t run = 0; run < runs; ++run) {
      if (start[run + 1] - start[run] < 2) continue;
      uint64_t count = counts.data<uint64_t>()[run];
      pack(packed, count), pack(packed, start[run + 1] - start[run]), pack(packed, id[start[run]]);
      for (size_t at = start[run] + 1; at < start[run + 1]; ++at) {
        uint32_t& cell = bounds_[cell_of(id[at - 1], id[at])];
        cell += uint32_t(std::min<uint64_t>(count, UINT32_MAX - cell));
        pack(packed, id[at]);
      }
    }
    batches_.push_back(std::move(packed));
  }

  uint32_t count_of_pair(size_t rank) const {
    if (rank >= bounds_.size()) return 0;
    std::vector<uint32_t> counts(bounds_.begin(), bounds_.end());
    std::nth_element(counts.begin(), counts.begin() + rank, counts.end(), std::greater<>());
    return counts[rank];
  }

  nb::tuple fragments(uint64_t least) const {
    least = std::min<uint64_t>(least, UINT32_MAX);
    std::vector<uint8_t> is_rare(bounds_.size());
    std::transform(bounds_.begin(), bounds_.end(), is_rare.begin(), [&](uint32_t count) { return count < least; });
    Fragments found;
    std::vector<uint32_t> ids;
    std::vector<Fragments::Found> stretches;
    for (const auto& batch : batches_) {
      if (PyErr_CheckSignals()) throw nb::python_error();
      ids.resize(batch.size()), stretches.resize(batch.size());
      uint32_t* id = ids.data();
      Fragments::Found* out = stretches.data();
      for (const uint16_t* next = batch.data(); next < batch.data() + batch.size();) {
        uint64_t count = unpack(next), size = unpack(next);
        uint32_t length = 1;
        for (*id++ = uint32_t(unpack(next)); --size; ++id) {  // with no branch, since cuts cannot be predicted
          *id = uint32_t(unpack(next));
          uint32_t cuts = is_rare[cell_of(id[-1], *id)];
          *out = {id - length, length, 0, count};
          out += cuts & (length > 1), length = (length & (cuts - 1)) + 1;
        }
        *out = {id - length, length, 0, count};
        out += length > 1;
      }
      stretches.resize(out - stretches.data());
      for (auto& stretch : stretches) stretch.hash = Fragments::hash_of(stretch.ids, stretch.size);
      found.add(stretches);
    }
    auto bytes = [](Text text) { return nb::bytes(text.data, text.size); };
    return nb::make_tuple(bytes(found.symbols.text()), bytes(found.counts.text()));
  }

 private:
  // Fifteen bits at a time, the lowest first; the sixteenth says that more follow.
  static void pack(std::vector<uint16_t>& packed, uint64_t number) {
    for (; number >> 15; number >>= 15) packed.push_back(uint16_t(number | 0x8000));
    packed.push_back(uint16_t(number));
  }
  static uint64_t unpack(const uint16_t*& next) {
    uint64_t number = 0;
    for (int shift = 0;; shift += 15) {
      number |= uint64_t{*next & 0x7FFFu} << shift;
      if (!(*next++ >> 15)) return number;
    }
  }

  // Pairs share these cells by a hash, which can only make a count too high.
  size_t cell_of(uint32_t left, uint32_t right) const {
    return ((uint64_t{left} << 25 ^ right) * kScatter >> 32) & (bounds_.size() - 1);
  }

  Table<uint32_t> bounds_;
  std::deque<std::vector<uint16_t>> batches_;  // of each run: its count, its size and its ids
};

}  // namespace
}  // namespace lexigraft::bpe

NB_MODULE(_native, module) {
  using lexigraft::bpe::PairSieve;
  nanobind::set_leak_warnings(false);
  lexigraft::translate_failures();
  module.def("decoded", &lexigraft::bpe::decoded);
  nanobind::class_<PairSieve>(module, "PairSieve")
      .def(nanobind::init<size_t>())
      .def("add", &PairSieve::add)
      .def("count_of_pair", &PairSieve::count_of_pair)
      .def("fragments", &PairSieve::fragments);
}
