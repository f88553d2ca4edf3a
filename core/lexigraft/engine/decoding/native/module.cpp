// Decoding as a copy loop: a table keeps the bytes that each id gives in the middle of a text.
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <unordered_map>

#include "chain.hpp"
#include "lexigraft/table.hpp"
#include "lexigraft/vocab.hpp"
#include "rows.hpp"

namespace lexigraft {
namespace {

enum Kind : uint8_t {
  kUnseen = 0,  // a token of the model, or a gap
  kShort = 1,   // plus the size; the bytes are in the entry
  kLong = 17,   // the entry holds their Place
  kSpecial,     // the same, for a special token
  kUnseenAdded,
};

struct Entry {
  uint8_t bytes[15];
  uint8_t kind;
};

struct Place {
  uint32_t start, end;
};

struct Added {
  std::string text;
  bool literal, special;
};

// The state of one call.
struct Call {
  bool skip_special, skip_unknown;
  nb::handle resolve;  // `Decoding._resolve`
  Pair joined, token;
};

// The GIL guards the table, since reading a list needs it anyway. Other threads may get it while `resolve` runs, and
// between batches of ids.
class Decoder {
 public:
  Decoder(nb::capsule vocab, nb::list added, Chain chain) : vocab_(vocab), chain_(std::move(chain)) {
    size_t id_limit = vocab_.id_limit();
    for (nb::handle id : added) id_limit = std::max<size_t>(id_limit, size_t{nb::cast<uint32_t>(id)} + 1);
    entries_ = Table<Entry>(id_limit);
    long_bytes_.limit(UINT32_MAX / 2);
    for (nb::handle id : added) entries_[nb::cast<uint32_t>(id)].kind = kUnseenAdded;
  }

  // None leaves the row to Python. `ids` is a list, a tuple, or a buffer of int64.
  nb::object decode(nb::handle ids, bool skip_special, bool skip_unknown, nb::handle resolve) {
    Call call{skip_special, skip_unknown, resolve, std::move(spare_joined_), std::move(spare_token_)};
    nb::object text = nb::none();
    try {
      call.joined.text.clear();
      PyList_Check(ids.ptr()) || PyTuple_Check(ids.ptr()) ? join(ListRow(ids), call) : join(ArrayRow(ids), call);
      text = chain_.decode_text(call.joined);
    } catch (const Failure& failure) {
      if (failure.status == LG_NO_MEMORY) throw std::bad_alloc();
    }
    if (call.joined.text.capacity_bytes() + call.joined.next.capacity_bytes() <= kSpareBytes)
      spare_joined_ = std::move(call.joined);
    spare_token_ = std::move(call.token);
    return text;
  }

 private:
  static constexpr size_t kSpareBytes = 4 << 20, kRun = 1024, kIdsPerTurn = 1 << 20;

  // The first and the last token go through the kernels each time, since they may decode in their own way.
  template <class Row>
  void join(const Row& row, Call& call) {
    size_t size = row.view().size, first = 0, last = size;
    auto view = [&] {
      if (auto ids = row.view(); ids.size == size) return ids;
      throw Failure{LG_DEFER};
    };
    uint64_t id = 0, last_id = 0;
    while (first < last && skips(id = view()[first], call)) ++first;
    if (first == last) return;
    while (--last > first && skips(last_id = view()[last], call)) continue;
    Output<uint8_t> out = call.joined.text;
    append(out, decode_token(id, first == last ? LG_FIRST | LG_LAST : LG_FIRST, call));
    for (size_t at = first + 1, next_turn = kIdsPerTurn; at < last;) {
      size_t stop = std::min(last, at + kRun);
      at = copy_short(view(), at, stop, out);
      if (at < stop) append(out, look_up(view()[at++], call));
      if (at >= next_turn) let_others_run(), next_turn += kIdsPerTurn;
    }
    if (first < last) append(out, decode_token(last_id, LG_LAST, call));
  }

  // Returns the position of the first id that has no short entry, or `stop`.
  template <class View>
  LG_INLINE size_t copy_short(View ids, size_t at, size_t stop, Output<uint8_t> out) const {
    const Entry* entries = entries_.data();
    size_t id_limit = entries_.size();
    uint8_t* to = out.room((stop - at) * sizeof(Entry));
    for (; at < stop; ++at) {
      uint64_t id = ids[at];
      if (LG_UNLIKELY(id >= id_limit)) break;
      size_t size = entries[id].kind - size_t{kShort};
      if (LG_UNLIKELY(size > sizeof(Entry::bytes))) break;
      std::memcpy(to, &entries[id], sizeof(Entry));
      to += size;
    }
    return out.commit(to), at;
  }

  // The bytes of an id in the middle of a text, which are kept from now on.
  Text look_up(uint64_t id, Call& call) {
    if (skips(id, call)) return {};
    Entry& entry = entries_[id];
    if (entry.kind == kLong || entry.kind == kSpecial) {
      Place place = load<Place>(entry.bytes);
      return long_bytes_.text().slice(place.start, place.end);
    }
    Text bytes = decode_token(id, 0, call);
    auto added = added_.find(uint32_t(id));
    bool special = added != added_.end() && added->second.special;
    if (!special && bytes.size <= sizeof entry.bytes) {
      std::memcpy(entry.bytes, bytes.data, sizeof entry.bytes);
      entry.kind = uint8_t(kShort + bytes.size);
    } else {
      Place place = {uint32_t(long_bytes_.size()), uint32_t(long_bytes_.size() + bytes.size)};
      append(long_bytes_, bytes);
      std::memcpy(entry.bytes, &place, sizeof place);
      entry.kind = special ? kSpecial : kLong;
    }
    return bytes;
  }

  bool skips(uint64_t id, Call& call) {
    uint8_t kind = id < entries_.size() ? entries_[id].kind : uint8_t{kUnseen};
    if (kind == kUnseenAdded) return resolve(uint32_t(id), call).special && call.skip_special;
    if (kind != kUnseen) return kind == kSpecial && call.skip_special;
    if (id < entries_.size() && vocab_.has_id(uint32_t(id))) return false;
    if (id == kNotInteger || !call.skip_unknown) throw Failure{LG_DEFER};
    return true;
  }

  const Added& resolve(uint32_t id, Call& call) {
    if (auto known = added_.find(id); known != added_.end()) return known->second;
    nb::object token = call.resolve(id), text = token[0];
    Added added{nb::cast<std::string>(text), !PyUnicode_CheckExact(text.ptr()), nb::cast<bool>(token[1])};
    return added_.emplace(id, std::move(added)).first->second;
  }

  // For an id that `skips` has let pass.
  Text decode_token(uint64_t id, uint32_t position, Call& call) const {
    auto added = added_.find(uint32_t(id));
    if (added == added_.end()) return chain_.decode_token(vocab_.token(uint32_t(id)), position, call.token);
    const Added& token = added->second;
    return chain_.decode_token(std::string_view(token.text), token.literal ? position | LG_LITERAL : position,
                               call.token);
  }

  static void append(Output<uint8_t> out, Text bytes) { out.append(bytes.data, bytes.size); }

  static void let_others_run() {
    if (PyErr_CheckSignals()) throw nb::python_error();
    nb::gil_scoped_release turn;
  }

  Vocab vocab_;
  Chain chain_;
  Table<Entry> entries_;
  Buffer<uint8_t> long_bytes_;
  std::unordered_map<uint32_t, Added> added_;
  Pair spare_joined_, spare_token_;  // a call borrows them, which saves it allocations and page faults
};

struct Spaces {
  int decode(Text token, uint32_t position, Output<uint8_t> out) const {
    if (!(position & LG_FIRST)) out.push(' ');
    return out.append(token.data, token.size), LG_OK;
  }
};

}  // namespace
}  // namespace lexigraft

NB_MODULE(_native, module) {
  using namespace lexigraft;
  nb::set_leak_warnings(false);
  nb::class_<Decoder>(module, "Decoder").def("decode", &Decoder::decode);
  module.def("make_decoder", [](nb::capsule vocab, nb::list added, nb::list kernels) {
    std::optional<Chain> chain = Chain::of(kernels);
    return chain ? std::make_unique<Decoder>(vocab, added, std::move(*chain)) : nullptr;
  });
  module.def("spaces", [] { return decode_kernel(std::make_unique<Spaces>()); });
}
