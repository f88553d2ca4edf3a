// The twin of PythonEngine in encoding/engine.py.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <structmember.h>

#include "bindings.hpp"
#include "detail_walk.hpp"
#include "id_walk.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/parallel.hpp"
#include "line_walk.hpp"
#include "native_method.hpp"
#include "results.hpp"

namespace lexigraft {

void Model::tokenize_in_python(Text word, uint64_t seed, bool plain, Buffer<uint32_t>& ids,
                               Buffer<lg_span>* spans) const {
  KeptThreadState::keep();
  nb::gil_scoped_acquire gil;
  Borrowed numbers(python(to_str(word), seed, plain));
  ByteCursor cursor(word);
  for (size_t at = 0; at + 3 <= numbers.count<int64_t>(); at += 3) {
    const int64_t* token = numbers.data<int64_t>() + at;
    ids.push(uint32_t(token[0]));
    if (lg_span span; spans) cursor.seek(token[1], span.start), cursor.seek(token[2], span.end), spans->push(span);
  }
  if (carries) ids.push(uint32_t(numbers.data<int64_t>()[numbers.count<int64_t>() - 1]));
}

namespace {

// A Call of encoding/engine.py.
struct Call {
  explicit Call(const nb::tuple& call)
      : plain(nb::cast<bool>(call[0])),
        details(nb::cast<bool>(call[5])),
        trim(nb::cast<bool>(call[6])),
        only_offsets(nb::cast<bool>(call[7])),
        before(nb::cast<std::vector<uint32_t>>(call[1])),
        after(nb::cast<std::vector<uint32_t>>(call[2])),
        seed(nb::cast<uint64_t>(call[3])),
        first_index(nb::cast<uint64_t>(call[4])) {}

  bool plain, details, trim, only_offsets;
  std::vector<uint32_t> before, after;
  uint64_t seed, first_index;
};

// Turns spans in bytes of `text` into spans in characters from `base`. A span covers each character that it touches.
void spans_to_characters(Text text, size_t characters, uint32_t base, lg_span* first, lg_span* last,
                         Buffer<uint32_t>& scratch) {
  if (characters == text.size) {
    for (lg_span* span = first; base && span < last; ++span) span->start += base, span->end += base;
    return;
  }
  scratch.clear();
  uint32_t *started = scratch.room(text.size + 2), count = base;  // started[i]: the characters that start before byte i
  for (size_t at = 0; at < text.size; ++at) started[at] = count, count += !is_continuation(text[at]);
  started[text.size] = count, started[text.size + 1] = count + 1;
  for (lg_span* span = first; span < last; ++span) *span = {started[span->start + 1] - 1, started[span->end]};
}

// Keeps the cycle collector from starting. It starts when a program has made some hundreds of containers, and now and
// then it walks all that the program has. Lists of ids hold no cycle, so they should not be what sets it off.
class CollectorPause {
 public:
  CollectorPause() = default;
  CollectorPause(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable();
};

// `int_at(index)` gives each item, as a borrowed reference.
template <class IntAt>
nb::object list_of(size_t count, IntAt int_at) {
  CollectorPause pause;
  nb::object list = nb::steal(PyList_New(Py_ssize_t(count)));
  if (!list) throw nb::python_error();
  for (size_t at = 0; at < count; ++at) PyList_SET_ITEM(list.ptr(), Py_ssize_t(at), Py_NewRef(int_at(at)));
  // The collector would walk every list that a program keeps, again and again, and find only ints.
  PyObject_GC_UnTrack(list.ptr());
  return list;
}

class Encoder {
 public:
  using Trimmers = std::vector<std::pair<nb::object, nb::object>>;

  Encoder(const Encoder&) = delete;
  Encoder(nb::object cutter, nb::object splitter, nb::object kernel, nb::object python, nb::capsule vocab,
          nb::dict added, std::vector<uint32_t> special, std::optional<uint32_t> unknown, bool keeps_unknown_text,
          bool samples, bool carries, Trimmers trimmers, nb::object threads, nb::object for_bytes)
      : owners_(nb::make_tuple(cutter, splitter, for_bytes.is_none() ? for_bytes : nb::object(for_bytes[0]))),
        cutter_(nb::cast<const Cutter&>(cutter)),
        splitter_(nb::cast<const Cutter&>(splitter)),
        model_{Vocab(vocab),
               kernel_in(kernel),
               kernel,
               python,
               splitter_.steps.empty() ? nullptr : &splitter_.steps[0],
               {},
               {},
               unknown.value_or(LG_NO_ID),
               false,
               keeps_unknown_text,
               samples,
               carries},
        trimmers_(std::move(trimmers)),
        threads_(threads) {
    if (model_.kernel && !model_.kernel->tokenize) model_.kernel = nullptr;
    for (auto [id, content] : added) model_.added.emplace(nb::cast<uint32_t>(id), utf8_of(content).view());
    for (uint32_t id : special) {
      model_.unknown_is_special |= id == model_.unknown;
      if (id == model_.unknown || !model_.vocab.has_id(id)) continue;
      model_.special.resize(std::max<size_t>(model_.special.size(), id + 1));
      model_.special[id] = true;
    }
    if (for_bytes.is_none() || cutter_.steps.empty() || !cutter_.steps.back().kernel) return;
    model_.byte_kernel = kernel_in(nb::object(for_bytes[0]));
    if (model_.byte_kernel && cutter_.cached != SIZE_MAX && cutter_.cached + 2 == cutter_.steps.size())
      seed_cache(Borrowed(nb::object(for_bytes[1])), Borrowed(nb::object(for_bytes[2])),
                 Borrowed(nb::object(for_bytes[3])));
  }

  bool samples() const { return model_.samples; }

  nb::object encode_one(nb::handle object, const Call& call) {
    PythonText text(object.ptr(), -1);
    if (text.size() > kShortText) {
      std::unique_ptr<Results> results = run({text}, call);
      return to_list(results->ids.data<uint32_t>(), results->ids.count<uint32_t>());
    }
    // Short work keeps the GIL.
    Lease lease(*this);
    Worker& worker = *lease.worker;
    Job job{cutter_, model_, call.plain, nullptr, 0};
    Text utf8 = text.utf8(0, text.size(), worker.utf8);
    if (text.size() > kLine || model_.varies()) {
      IdWalk walk(job, worker, nullptr);
      walk.encode(call.before, utf8, call.after, false, seed_of(call, 0));
      walk.finish();
      return to_list(worker.tokens.ids.data(), worker.tokens.ids.size());
    }
    worker.ints.clear();
    for (uint32_t id : call.before) worker.ints.push(ints_[id]);
    LineWalk(job, worker, ints_).walk(utf8);
    for (uint32_t id : call.after) worker.ints.push(ints_[id]);
    return list_of(worker.ints.size(), [ints = worker.ints.data()](size_t at) { return ints[at]; });
  }

  nb::tuple encode(nb::tuple objects, nb::tuple options) {
    Call call(options);
    std::unique_ptr<Results> results = run(python_texts(objects, objects.size() > 1 ? 0 : -1), call);
    if (call.details && call.trim)
      for (const auto& [kernel, python] : trimmers_) trim(kernel_in(kernel), python, call, *results);
    nb::dict texts;
    for (const auto& [position, text] : results->texts)
      if (!call.only_offsets && text != model_.name(results->ids.data<uint32_t>()[position]).view())
        texts[nb::int_(position)] = to_str(Text(text));
    auto give = [](Column& column) { return nb::cast(std::move(column)); };
    return nb::make_tuple(give(results->ids), give(results->starts), give(results->spans), give(results->words), texts);
  }

 private:
  // In characters. IdWalk is the faster for a text that is longer than a line.
  static constexpr size_t kLine = 512, kShortText = 4096;
  static constexpr size_t kKeptScratchBytes = 4 << 20;

  // A worker on loan from the pool, which the GIL guards: there is no lock for a fork to inherit.
  struct Lease {
    explicit Lease(Encoder& encoder) : pool(encoder.idle_) {
      if (pool.empty()) pool.push_back(std::make_unique<Worker>());
      worker = std::move(pool.back()), pool.pop_back();
      worker->tokens.clear();
    }
    Lease(const Lease&) = delete;
    ~Lease() {
      if (worker->utf8.capacity_bytes() + worker->tokens.ids.capacity_bytes() + worker->ints.capacity_bytes() +
              worker->backlog.memory() >
          kKeptScratchBytes) {
        worker->scratch.clear(), worker->utf8 = {}, worker->parts = {}, worker->numbers = {}, worker->tokens = {};
        worker->backlog = Backlog(), worker->ints = {};
      }
      pool.push_back(std::move(worker));
    }

    std::vector<std::unique_ptr<Worker>>& pool;
    std::unique_ptr<Worker> worker;
  };

  // Tells the first worker's cache of some words that are one token each. The other workers start with none, since to
  // tell each of them would take longer than it saves.
  void seed_cache(const Borrowed& text, const Borrowed& bounds, const Borrowed& ids) {
    Buffer<uint32_t> padded;
    padded.append(bounds.data<uint32_t>(), bounds.count<uint32_t>());
    Pieces words{padded.data(), ids.count<uint32_t>(), 1};
    Lease lease(*this);
    WordTable& table = lease.worker->cache(false).tables[WordCache::kPieces];
    table.reserve(words.count + std::min<size_t>(2 * words.count, 96'000));
    table.add_all(text.text(), words, [&](size_t at) {
      uint32_t id = ids.data<uint32_t>()[at];
      bool left_out = id == LG_NO_ID || id == model_.unknown || (id < model_.special.size() && model_.special[id]);
      return left_out ? 0 : Handle::of(id, 1);
    });
  }

  nb::object to_list(const uint32_t* ids, size_t count) {
    for (size_t at = 0; at < count; ++at) ints_.prefetch_int(ids[at]);
    return list_of(count, [&](size_t at) { return ints_[ids[at]]; });
  }

  uint64_t seed_of(const Call& call, size_t text) const {
    return model_.samples ? derive_seed(call.seed, call.first_index + text) : 0;
  }

  std::vector<Yield> encode_ids(const std::vector<PythonText>& texts, const Segment* segment, const Segment* end,
                                const Call& call, const Job& job, Worker& worker) const {
    const std::vector<uint32_t> none;
    std::vector<uint32_t> sizes;
    IdWalk walk(job, worker, &sizes);
    for (; segment < end; ++segment) {
      const PythonText& text = texts[segment->text];
      walk.encode(segment->start ? none : call.before, text.utf8(segment->start, segment->end, worker.utf8),
                  segment->end < text.size() ? none : call.after, segment->start > 0, seed_of(call, segment->text));
    }
    walk.finish();
    std::vector<Yield> yields;
    for (uint32_t size : sizes) yields.push_back({size, 0});
    return yields;
  }

  std::vector<Yield> encode_details(const std::vector<PythonText>& texts, const Segment* segment, const Segment* end,
                                    const Call& call, const Job& job, Worker& worker) const {
    Tokens& out = worker.tokens;
    auto add_fixed = [&](const std::vector<uint32_t>& ids) {
      for (uint32_t id : ids) out.ids.push(id), out.spans.push({0, 0}), out.words.push(0);
    };
    std::vector<Yield> yields;
    for (DetailWalk walk(job, worker); segment < end; ++segment) {
      const PythonText& text = texts[segment->text];
      size_t first = out.ids.size();
      if (segment->start == 0) add_fixed(call.before);
      size_t first_span = out.spans.size();
      Text utf8 = text.utf8(segment->start, segment->end, worker.utf8);
      uint32_t words = walk.encode(utf8, segment->start > 0, seed_of(call, segment->text));
      spans_to_characters(utf8, segment->end - segment->start, segment->start, out.spans.begin() + first_span,
                          out.spans.end(), worker.numbers);
      if (segment->end == text.size()) add_fixed(call.after);
      yields.push_back({uint32_t(out.ids.size() - first), words});
    }
    return yields;
  }

  // Trimming reads the ids.
  bool all_columns(const Call& call) const { return !call.only_offsets || !trimmers_.empty(); }

  std::unique_ptr<Results> run(const std::vector<PythonText>& texts, const Call& call) {
    Watch watch;
    Tasks tasks = [&] {
      nb::gil_scoped_release released;
      // A word's seed or state depends on the words before it, so such a model takes each text whole.
      return Tasks(texts, cutter_, &splitter_, !model_.varies(), watch);
    }();
    size_t threads = tasks.size() > 1 ? std::min(tasks.size(), nb::cast<size_t>(threads_())) : 1;
    // They go back last first, so that the worker with the fullest cache is the next to be lent.
    auto leases = std::make_unique<std::optional<Lease>[]>(threads);
    for (size_t thread = 0; thread < threads; ++thread) leases[thread].emplace(*this);
    auto results = std::make_unique<Results>(tasks, texts.size(), all_columns(call), call.after.size());
    nb::gil_scoped_release released;
    parallel_for(tasks.size(), threads, watch, [&](size_t task, size_t thread) {
      Worker& worker = *leases[thread]->worker;
      const Segment *first = &tasks.segments[tasks.firsts[task]], *end = tasks.segments.data() + tasks.firsts[task + 1];
      Job job{cutter_, model_, call.plain, &watch, thread};
      std::vector<Yield> yields = call.details ? encode_details(texts, first, end, call, job, worker)
                                               : encode_ids(texts, first, end, call, job, worker);
      results->add(task, worker.tokens, std::move(yields));
    });
    return results;
  }

  void trim(const lg_kernel* kernel, nb::handle python, const Call& call, Results& results) const {
    const int64_t* starts = results.starts.data<int64_t>();
    auto shown = results.texts.begin();
    for (size_t row = 0; row + 1 < results.starts.count<int64_t>(); ++row) {
      for (size_t first = starts[row] + call.before.size(), at = first;
           at + call.after.size() < size_t(starts[row + 1]); ++at) {
        bool has_text = shown != results.texts.end() && shown->first == at;
        Text token = has_text ? Text((shown++)->second) : model_.name(results.ids.data<uint32_t>()[at]);
        lg_span& span = results.spans.data<lg_span>()[at];
        if (kernel && kernel->trim &&
            kernel->trim(kernel->self, token.data, token.size, at == first ? LG_FIRST : 0, &span) >= 0)
          continue;
        nb::object trimmed = python(to_str(token), nb::make_tuple(span.start, span.end), at == first);
        span = {nb::cast<uint32_t>(trimmed[0]), nb::cast<uint32_t>(trimmed[1])};
      }
    }
  }

  nb::tuple owners_;
  const Cutter &cutter_, &splitter_;
  Model model_;
  Trimmers trimmers_;
  nb::object threads_;
  std::vector<std::unique_ptr<Worker>> idle_;
  SharedInts ints_{model_.vocab.id_limit()};
};

// The twin of Tokenizer.encode, for one tokenizer. Running any Python would take as long as encoding a line. So it
// remembers the request that the same options gave before, and fills in the Encoding by itself.
class TextEncoder {
 public:
  static constexpr size_t kOptions = 6, kArguments = 3 + kOptions;

  TextEncoder(nb::handle encoding, nb::object encode_text)
      : encoding_(nb::borrow(encoding)), encode_text_(encode_text) {
    const char* names[] = {"ids", "_texts", "_request", "_first_index", "_length"};
    for (size_t i = 0; i < slots_.size(); ++i) {
      nb::object slot = encoding.attr(names[i]);
      if (!Py_IS_TYPE(slot.ptr(), &PyMemberDescr_Type)) throw nb::type_error("an Encoding must have slots");
      slots_[i] = reinterpret_cast<PyMemberDescrObject*>(slot.ptr())->d_member->offset;
    }
  }

  static nb::object of(nb::handle tokenizer) {
    static PyObject* name = PyUnicode_InternFromString("_text_encoder");
    // Once it is made it is in the tokenizer's dict, and looking there is the quicker way.
    nb::object dict = made(name ? PyObject_GenericGetDict(tokenizer.ptr(), nullptr) : PyErr_NoMemory());
    nb::object found = nb::borrow(PyDict_GetItem(dict.ptr(), name));
    if (!found) found = made(PyObject_GetAttr(tokenizer.ptr(), name));
    static nb::handle type = nb::type<TextEncoder>();
    return found.type().is(type) ? found : nb::none();
  }

  // The arguments are the tokenizer, the text, the pair and the options.
  nb::object call(PyObject* const* arguments) {
    nb::handle text = arguments[1], pair = arguments[2];
    // The characters follow the string's header, and arrive while the Encoding is made.
    for (size_t offset : {32, 96, 160})
      __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(text.ptr()) + offset));
    std::shared_ptr<const Known> known = request_for(arguments[0], arguments + 3);
    if (!known->call || !pair.is_none() || !PyUnicode_CheckExact(text.ptr()))
      return encode_text_(known->request, text, pair);
    nb::object encoding = blank_encoding(text);
    nb::object ids = known->encoder->encode_one(text, *known->call);
    slot(encoding, kLength) = made(PyLong_FromSsize_t(PyList_GET_SIZE(ids.ptr()))).release().ptr();
    slot(encoding, kIds) = ids.release().ptr();
    slot(encoding, kRequest) = known->request.inc_ref().ptr(), slot(encoding, kFirstIndex) = zero_.inc_ref().ptr();
    return encoding;
  }

 private:
  static constexpr size_t kRemembered = 8, kFlags = 3;

  enum Slot { kIds, kTexts, kRequest, kFirstIndex, kLength, kSlots };

  struct Known {
    nb::tuple options;
    nb::object request;  // it keeps the encoder alive
    Encoder* encoder;
    std::optional<Call> call;  // if the encoder finishes rows by itself
  };

  static nb::object made(PyObject* object) { return object ? nb::steal(object) : throw nb::python_error(); }

  PyObject*& slot(nb::handle encoding, Slot which) const {
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(encoding.ptr()) + slots_[which]);
  }

  nb::object blank_encoding(nb::handle text) const {
    CollectorPause pause;
    auto* type = reinterpret_cast<PyTypeObject*>(encoding_.ptr());
    nb::object encoding = made(type->tp_alloc(type, 0));
    slot(encoding, kTexts) = text.inc_ref().ptr();
    return encoding;
  }

  std::shared_ptr<const Known> request_for(nb::handle tokenizer, PyObject* const* given) {
    for (const auto& known : known_)
      if (std::equal(given, given + kOptions, &PyTuple_GET_ITEM(known->options.ptr(), 0))) return known;

    auto options = nb::borrow<nb::tuple>(made(PyTuple_New(kOptions)));
    for (size_t i = 0; i < kOptions; ++i) PyTuple_SET_ITEM(options.ptr(), i, Py_NewRef(given[i]));
    nb::object request = tokenizer.attr("_request")(*options), call = request.attr("whole_rows");
    auto known =
        std::make_shared<Known>(Known{options, request, nb::cast<Encoder*>(request.attr("engine").attr("driver")), {}});
    if (!call.is_none()) known->call.emplace(nb::borrow<nb::tuple>(call));
    // Any object can be given as a flag, and its truth may change. A model that samples needs a new seed for each call.
    auto is_constant = [](PyObject* flag) { return flag == Py_None || PyBool_Check(flag); };
    if (!known->encoder->samples() && std::all_of(given, given + kFlags, is_constant)) {
      std::shared_ptr<const Known> oldest;  // freed last, since that may run Python
      if (known_.size() == kRemembered) oldest = std::move(known_.back()), known_.pop_back();
      known_.insert(known_.begin(), known);
    }
    return known;
  }

  nb::object encoding_, encode_text_, zero_ = nb::int_(0);
  std::array<Py_ssize_t, kSlots> slots_;  // their places in an Encoding
  std::vector<std::shared_ptr<const Known>> known_;
};

int expose_column(PyObject* self, Py_buffer* view, int flags) {
  const Column& column = *nb::inst_ptr<Column>(self);
  return PyBuffer_FillInfo(view, self, const_cast<uint8_t*>(column.bytes.text().data), Py_ssize_t(column.bytes.size()),
                           0, flags);
}

}  // namespace

void bind_encoder(nb::module_& module) {
  using namespace nb::literals;
  static PyType_Slot column_slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(expose_column)}, {0, nullptr}};
  nb::class_<Column>(module, "Column", nb::type_slots(column_slots));
  nb::class_<Encoder>(module, "Encoder")
      .def(nb::init<nb::object, nb::object, nb::object, nb::object, nb::capsule, nb::dict, std::vector<uint32_t>,
                    std::optional<uint32_t>, bool, bool, bool, Encoder::Trimmers, nb::object, nb::object>(),
           "cutter"_a, "splitter"_a, "kernel"_a.none(), "python"_a, "vocab"_a, "added"_a, "special"_a,
           "unknown"_a.none(), "keeps_unknown_text"_a, "samples"_a, "carries"_a, "trimmers"_a, "threads"_a,
           "for_bytes"_a.none())
      .def("encode", &Encoder::encode);
  nb::class_<TextEncoder>(module, "TextEncoder").def(nb::init<nb::handle, nb::object>());
  module.def("encode_method", &NativeMethod<TextEncoder>::wrap);
}

}  // namespace lexigraft
