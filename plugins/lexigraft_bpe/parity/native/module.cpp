// The twin of pairs.py. The words are one linked list, so a merge touches only the places of its pair.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>

#include "../../native/numbering.hpp"
#include "lexigraft/buffer.hpp"
#include "lexigraft/json.hpp"

namespace lexigraft::bpe {
namespace {

class LanguagePairs {
 public:
  LanguagePairs(nb::handle symbols_object, nb::handle counts_object, std::vector<std::string> names)
      : names_(std::move(names)), numbers_(UINT32_MAX) {
    Borrowed symbols(symbols_object), counts(counts_object);
    const uint32_t* data = symbols.data<uint32_t>();
    uint32_t size = uint32_t(symbols.count<uint32_t>());
    if (size_t(std::count(data, data + size, kNone)) != counts.count<uint64_t>() || (size && data[size - 1] != kNone))
      throw nb::value_error("each word must have an end and a count");
    const uint64_t* weight = counts.data<uint64_t>();
    cells_.push_back({kNone, 0, 1, 0});
    for (uint32_t at = 0; at < size; weight += data[at++] == kNone) {
      if (data[at] != kNone && data[at] >= names_.size()) throw nb::value_error("a symbol has no name");
      if (data[at] != kNone && __builtin_add_overflow(length, *weight, &length)) throw std::overflow_error("too large");
      cells_.push_back({data[at], at, at + 2, *weight});
    }
    for (uint32_t at = 1; at < size; ++at) enter(at);
  }

  std::optional<std::tuple<uint64_t, uint32_t, uint32_t>> pop() {
    auto worse = [this](Entry a, Entry b) {
      if (a.count != b.count) return a.count < b.count;
      const Pair &x = pairs_[a.pair], &y = pairs_[b.pair];
      return x.left != y.left ? names_[x.left] < names_[y.left] : names_[x.right] < names_[y.right];
    };
    auto enqueue = [&](uint32_t pair) {
      if (!pairs_[pair].count) return;
      heap_.push_back({pairs_[pair].count, pair});
      std::push_heap(heap_.begin(), heap_.end(), worse);
    };
    while (queued_ < pairs_.size()) enqueue(queued_++);
    while (!heap_.empty()) {
      std::pop_heap(heap_.begin(), heap_.end(), worse);
      Entry top = heap_.back();
      heap_.pop_back();
      if (const Pair& pair = pairs_[top.pair]; pair.count == top.count)
        return std::tuple(pair.count, pair.left, pair.right);
      enqueue(top.pair);
    }
    return std::nullopt;
  }

  void merge(uint32_t left, uint32_t right, std::string name) {
    uint32_t symbol = uint32_t(names_.size());
    names_.push_back(std::move(name));
    if (left == kNone || right == kNone || !numbers_.has(left, right)) return;
    // The places of a pair are in ascending order, which makes a run of one symbol merge from the left.
    for (uint32_t at : std::exchange(pairs_[numbers_.number(left, right)].places, {})) {
      Cell& cell = cells_[at];
      uint32_t gone = cell.after;
      if (cell.symbol != left || cells_[gone].symbol != right) continue;
      leave(cell.before), leave(at), leave(gone);
      cell.symbol = symbol, cell.after = cells_[gone].after, cells_[cell.after].before = at;
      cells_[gone].symbol = kNone;
      enter(cell.before), enter(at);
      length -= cell.weight;
    }
  }

  uint64_t length = 0;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  struct Cell {
    uint32_t symbol, before, after;
    uint64_t weight;
  };
  struct Pair {
    uint64_t count;
    uint32_t left, right;
    std::vector<uint32_t> places;
  };
  struct Entry {
    uint64_t count;
    uint32_t pair;
  };

  Pair* pair_at(uint32_t at) {
    uint32_t left = cells_[at].symbol;
    if (left == kNone || cells_[cells_[at].after].symbol == kNone) return nullptr;
    uint32_t right = cells_[cells_[at].after].symbol, number = numbers_.number(left, right);
    if (number == pairs_.size()) pairs_.push_back({0, left, right, {}});
    return &pairs_[number];
  }
  void enter(uint32_t at) {
    if (Pair* pair = pair_at(at)) pair->count += cells_[at].weight, pair->places.push_back(at);
  }
  void leave(uint32_t at) {
    if (Pair* pair = pair_at(at)) pair->count -= cells_[at].weight;
  }

  std::vector<std::string> names_;
  PairNumbers numbers_;
  std::vector<Cell> cells_;
  std::vector<Pair> pairs_;
  std::vector<Entry> heap_;
  uint32_t queued_ = 0;
};

}  // namespace
}  // namespace lexigraft::bpe

NB_MODULE(_native, module) {
  using lexigraft::bpe::LanguagePairs;
  nanobind::set_leak_warnings(false);
  lexigraft::translate_failures();
  nanobind::class_<LanguagePairs>(module, "LanguagePairs")
      .def(nanobind::init<nanobind::handle, nanobind::handle, std::vector<std::string>>())
      .def_ro("length", &LanguagePairs::length)
      .def("pop", &LanguagePairs::pop)
      .def("merge", &LanguagePairs::merge);
}
