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
  void add(const uint32_t* ids, size_t size, uint64_t count) {
    uint32_t& slot = slot_of(ids, size);
    if (slot) {
      if (__builtin_add_overflow(counts[slot - 1], count, &counts[slot - 1])) throw std::overflow_error("too large");
      return;
    }
    symbols.append(ids, size), symbols.push(kEnd), counts.push(count), starts_.push_back(symbols.size());
    slot = uint32_t(counts.size());
    if (2 * counts.size() < slots_.size()) return;
    slots_ = Table<uint32_t>(4 * slots_.size());
    for (uint32_t number = 0; number < counts.size(); ++number)
      slot_of(&symbols[starts_[number]], size_of(number)) = number + 1;
  }

  Buffer<uint32_t> symbols;
  Buffer<uint64_t> counts;

 private:
  size_t size_of(uint32_t number) const { return starts_[number + 1] - starts_[number] - 1; }
  uint32_t& slot_of(const uint32_t* ids, size_t size) {
    uint64_t hash = 0;
    for (size_t at = 0; at < size; ++at) hash = (hash + ids[at] + 1) * kScatter, hash ^= hash >> 32;
    for (;; ++hash) {
      uint32_t& slot = slots_[hash & (slots_.size() - 1)];
      if (!slot || (size_of(slot - 1) == size && std::equal(ids, ids + size, &symbols[starts_[slot - 1]]))) return slot;
    }
  }

  std::vector<size_t> starts_{0};
  Table<uint32_t> slots_{1 << 10};  // a fragment's number plus one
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
        uint32_t& cell = bound(id[at - 1], id[at]);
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
    Fragments found;
    std::vector<uint32_t> ids;
    for (const auto& batch : batches_) {
      if (PyErr_CheckSignals()) throw nb::python_error();
      for (const uint16_t* next = batch.data(); next < batch.data() + batch.size();) {
        uint64_t count = unpack(next);
        ids.resize(unpack(next));
        for (uint32_t& id : ids) id = uint32_t(unpack(next));
        for (size_t start = 0, end = 1; end <= ids.size(); ++end) {
          if (end < ids.size() && bound(ids[end - 1], ids[end]) >= least) continue;
          if (end - start > 1) found.add(&ids[start], end - start, count);
          start = end;
        }
      }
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
  uint32_t& bound(uint32_t left, uint32_t right) const {
    return bounds_[((uint64_t{left} << 25 ^ right) * kScatter >> 32) & (bounds_.size() - 1)];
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
