// The table behind vocab.py.
#include "lexigraft/vocab.hpp"

#include <nanobind/stl/unique_ptr.h>

#include <vector>

#include "bindings.hpp"
#include "lexigraft/buffer.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/table.hpp"
#include "python_text.hpp"

namespace lexigraft {
namespace {

class VocabTable {
 public:
  using Result = std::unique_ptr<VocabTable>;

  // Null for whatever Python must look at: a fault, a passed limit, or a repeated key.
  static Result from_json(nb::handle raw, uint32_t max_id, size_t max_size) {
    Borrowed json(raw);
    JsonReader reader(json.text());
    auto self = std::make_unique<VocabTable>();
    self->text_.room(json.text().size);
    self->starts_.push(0);
    bool read = reader.each('{', '}', [&] {
      uint32_t id;
      if (!reader.string(self->text_) || !reader.take(':') || !reader.small_integer(id)) return false;
      return self->starts_.push(uint32_t(self->text_.size())), self->ids_.push(id), true;
    });
    return read && self->index(max_id, max_size) && self->distinct == self->view.rows ? std::move(self) : nullptr;
  }

  static Result from_packed(nb::handle text, nb::handle starts, nb::handle ids, uint32_t max_id, size_t max_size) {
    auto self = std::make_unique<VocabTable>();
    self->starts_.push(0);
    self->append(text, starts, ids);
    return self->index(max_id, max_size) ? std::move(self) : nullptr;
  }

  Result plus(nb::handle text, nb::handle starts, nb::handle ids) const {
    auto self = std::make_unique<VocabTable>();
    self->text_.append(text_.data(), text_.size());
    self->starts_.append(starts_.data(), starts_.size());
    self->ids_.append(ids_.data(), ids_.size());
    self->append(text, starts, ids);
    self->index(UINT32_MAX >> 8, SIZE_MAX);
    return self;
  }

  nb::object find(nb::handle token) {
    Py_ssize_t size;
    const char* utf8 = PyUnicode_AsUTF8AndSize(token.ptr(), &size);
    if (!utf8) return PyErr_Clear(), nb::none();
    padded_.clear();
    padded_.append(reinterpret_cast<const uint8_t*>(utf8), size);
    uint32_t found = vocab_slot(view, padded_.text(), hash_text(padded_.text())).id_and_size;
    return found ? nb::object(nb::int_(found >> 8)) : nb::none();
  }

  nb::dict among(nb::iterable tokens) {
    nb::dict entries;
    for (nb::handle token : tokens)
      if (nb::object id = find(token); !id.is_none()) entries[token] = id;
    return entries;
  }

  nb::object token(uint32_t id) const {
    if (id >= view.id_limit || view.row_of_id[id] == LG_NO_ID) return nb::none();
    return to_str(vocab_row(view, view.row_of_id[id]));
  }

  nb::tuple rows() const {
    nb::list tokens, ids;
    for (uint32_t row = 0; row < view.rows; ++row) tokens.append(to_str(vocab_row(view, row))), ids.append(ids_[row]);
    return nb::make_tuple(tokens, ids);
  }

  lg_vocab view{};
  uint32_t distinct = 0, distinct_ids = 0;

 private:
  void append(nb::handle text_object, nb::handle starts_object, nb::handle ids_object) {
    Borrowed text(text_object), starts(starts_object);
    size_t base = text_.size(), bounds = starts.count<uint32_t>();
    text_.append(text.text().data, text.text().size);
    for (size_t i = 1; i < bounds; ++i) {
      size_t end = base + starts.data<uint32_t>()[i];
      if (end > text_.size() || end < starts_[starts_.size() - 1]) throw nb::value_error("starts are out of order");
      starts_.push(uint32_t(end));
      if (ids_object.is_none()) ids_.push(uint32_t(ids_.size()));
    }
    if (!ids_object.is_none()) {
      Borrowed ids(ids_object);
      ids_.append(ids.data<uint32_t>(), ids.count<uint32_t>());
    }
    if (ids_.size() + 1 != starts_.size()) throw nb::value_error("there must be one id for each token");
  }

  bool index(uint32_t max_id, size_t max_size) {
    uint32_t rows = uint32_t(ids_.size()), id_limit = 0;
    for (uint32_t row = 0; row < rows; ++row) {
      if (ids_[row] > max_id || starts_[row + 1] - starts_[row] > max_size) return false;
      id_limit = std::max(id_limit, ids_[row] + 1);
    }
    row_of_id_.assign(id_limit, LG_NO_ID);
    slots_ = Table<lg_vocab_slot>(power_of_two_at_least(rows + rows / 2 + 2));
    view = {LG_ABI_VERSION,    rows,           id_limit,    uint32_t(slots_.size() - 1),
            text_.text().data, starts_.data(), ids_.data(), row_of_id_.data(),
            slots_.data()};
    constexpr uint32_t kAhead = 16;
    uint64_t hashes[kAhead];
    for (uint32_t next = 0; next < rows + kAhead; ++next) {
      uint64_t& hash = hashes[next % kAhead];
      if (next >= kAhead) insert(next - kAhead, hash);
      if (next < rows) __builtin_prefetch(&slots_[(hash = hash_text(vocab_row(view, next))) & view.slot_mask]);
    }
    return true;
  }

  void insert(uint32_t row, uint64_t hash) {
    Text token = vocab_row(view, row);
    auto& slot = const_cast<lg_vocab_slot&>(vocab_slot(view, token, hash));
    distinct += !slot.id_and_size;
    slot = {load_head(token.data, token.size), ids_[row] << 8 | slot_size_code(token.size), row};
    distinct_ids += row_of_id_[ids_[row]] == LG_NO_ID;
    row_of_id_[ids_[row]] = row;
  }

  Buffer<uint8_t> text_, padded_;  // the GIL guards padded_
  Buffer<uint32_t> starts_, ids_;
  std::vector<uint32_t> row_of_id_;
  Table<lg_vocab_slot> slots_;
};

// The capsule holds a reference to the table, so that it can outlive the Python Vocab.
nb::capsule capsule_of(nb::handle table) {
  struct Holder : lg_vocab {
    nb::object table;
  };
  lg_vocab* holder = new Holder{nb::cast<const VocabTable&>(table).view, nb::borrow(table)};
  return nb::capsule(holder, LG_VOCAB_CAPSULE,
                     [](void* p) noexcept { delete static_cast<Holder*>(static_cast<lg_vocab*>(p)); });
}

}  // namespace

void bind_vocab(nb::module_& module) {
  nb::class_<VocabTable>(module, "Vocab")
      .def_static("from_json", &VocabTable::from_json)
      .def_static("from_packed", &VocabTable::from_packed, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("plus", &VocabTable::plus)
      .def("find", &VocabTable::find, nb::arg().none())
      .def("among", &VocabTable::among)
      .def("token", &VocabTable::token)
      .def("rows", &VocabTable::rows)
      .def("capsule", &capsule_of)
      .def_ro("distinct", &VocabTable::distinct)
      .def_ro("distinct_ids", &VocabTable::distinct_ids)
      .def_prop_ro("row_count", [](const VocabTable& self) { return self.view.rows; })
      .def_prop_ro("id_limit", [](const VocabTable& self) { return self.view.id_limit; });
}

}  // namespace lexigraft
