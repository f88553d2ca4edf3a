#include "cutter.hpp"

#include "bindings.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/parallel.hpp"
#include "python_text.hpp"

namespace lexigraft {
namespace {

[[noreturn]] void raise_error(nb::handle error) {
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

// Collects what the steps leave of a text.
class Joiner : public Walk<Joiner> {
 public:
  using Walk::Walk;
  void added(uint32_t, Text text) { word(text); }
  void word(Text text) { joined_.append(text.view()); }
  nb::object result() const { return to_str(Text(joined_)); }

 private:
  std::string joined_;
};

// Lists the words of a text, with None for each added token.
class Lister : public Walk<Lister> {
 public:
  using Walk::Walk;
  void added(uint32_t, Text) { words_.append(nb::none()); }
  void word(Text text) { words_.append(to_str(text)); }
  nb::object result() const { return words_; }

 private:
  nb::list words_;
};

// With `kNumbered`, an error names the text by its index.
template <class Collector, bool kNumbered>
nb::list collect_each(const Cutter& cutter, nb::list texts) {
  std::vector<Scratch> scratch;
  Buffer<uint8_t> utf8;
  nb::list results;
  for (nb::handle object : texts) {
    PythonText text(object.ptr(), kNumbered ? ptrdiff_t(results.size()) : -1);
    Collector collector(cutter, scratch);
    collector.walk(text.utf8(0, text.size(), utf8));
    results.append(collector.result());
  }
  return results;
}

}  // namespace

Cutter::Cutter(nb::list descriptions, bool cache_last) {
  bool found_words = false;
  for (nb::handle description : descriptions) {
    auto is = [&](const char* field, const char* value) { return description.attr(field).equal(nb::str(value)); };
    Step step{};
    step.kind = is("kind", "match") ? Step::kMatch : is("kind", "split") ? Step::kSplit : Step::kRewrite;
    step.scope = is("scope", "start") ? Step::kAtStart : is("scope", "first") ? Step::kFirstOnly : Step::kAll;
    step.anchor = is("anchor", "end") ? Step::kEnd : is("anchor", "output") ? Step::kOutput : Step::kStart;
    step.owner = description.attr("kernel"), step.python = description.attr("python"),
    step.error = description.attr("error");
    if (step.kind == Step::kMatch) {
      step.matcher = nb::cast<const Matcher*>(step.owner);
      cached = SIZE_MAX, found_words = false;  // what a cache holds comes from the model alone
    } else {
      step.kernel = kernel_in(step.owner);
      if (step.kernel && !(step.kind == Step::kSplit ? bool(step.kernel->split) : bool(step.kernel->rewrite)))
        step.kernel = nullptr;
    }
    if (step.kind == Step::kSplit && (cache_last || !found_words)) {
      cached = steps.size();
      found_words = step.kernel && step.kernel->flags & LG_WORDS;
    }
    follows_lead |= step.scope == Step::kFirstOnly;
    steps.push_back(std::move(step));
  }
}

void Step::rewrite_in_python(Text text, size_t limit, Buffer<uint8_t>& out, Buffer<lg_edit>* edits) const {
  KeptThreadState::keep();
  nb::gil_scoped_acquire gil;
  nb::object result = python(to_str(text), edits != nullptr, limit), rewritten = result[0];
  out.limit(SIZE_MAX);  // Python has checked the size
  PythonText result_text(rewritten.ptr(), -1);
  result_text.utf8(0, result_text.size(), out);
  if (!edits) return;
  edits->clear();
  Borrowed numbers{nb::object(result[1])};
  ByteCursor from(text), to(out.text());
  int64_t shift = 0;
  for (size_t at = 0; at + 3 <= numbers.count<int64_t>(); at += 3) {
    const int64_t* edit = numbers.data<int64_t>() + at;
    lg_edit bytes;
    from.seek(edit[0], bytes.from.start), from.seek(edit[1], bytes.from.end);
    to.seek(edit[0] + shift, bytes.to.start), to.seek(edit[0] + shift + edit[2], bytes.to.end);
    shift += edit[2] - (edit[1] - edit[0]);
    edits->push(bytes);
  }
}

void Step::split_in_python(Text text, Buffer<uint32_t>& bounds) const {
  KeptThreadState::keep();
  nb::gil_scoped_acquire gil;
  Borrowed numbers(python(to_str(text)));
  size_t count = numbers.count<int64_t>();
  ByteCursor cursor(text);
  for (size_t at = 0, done = 0; at < count; at += 2) {
    uint32_t start, end;
    if (count % 2 || !cursor.seek(numbers.data<int64_t>()[at], start) ||
        !cursor.seek(numbers.data<int64_t>()[at + 1], end) || start < done || end < start)
      raise_error(error());
    if (start < end) bounds.push(start), bounds.push(end);
    done = end;
  }
}

void raise_status(int status) {
  if (status != LG_TOO_LARGE) throw std::bad_alloc();
  KeptThreadState::keep();
  nb::gil_scoped_acquire gil;
  raise_error(nb::module_::import_("lexigraft.protocols.alignment").attr("expansion_error")());
}

uint32_t lead_after(const Step& step, Piece before, const Buffer<lg_edit>& edits) {
  uint32_t lead = before.lead;
  if (step.anchor == Step::kOutput) {
    uint32_t deleted = 0;
    for (const lg_edit& edit : edits) {
      if (edit.from.start != deleted || edit.to.end) break;
      deleted = edit.from.end,
      lead = deleted + (deleted < before.text.size ? uint32_t(char_size(before.text[deleted])) : 0);
    }
  }
  uint32_t result = lead;
  for (const lg_edit& edit : edits) {
    if (edit.from.start >= lead) break;
    if (edit.from.end > lead && step.anchor == Step::kEnd) return edit.to.start;
    result = edit.to.end + (lead > edit.from.end ? lead - edit.from.end : 0);
  }
  return result;
}

void spans_to_source(const Buffer<lg_edit>& edits, lg_span* first, lg_span* last) {
  if (edits.empty()) return;
  // The last edit whose output starts before `limit`, or null. Spans mostly ascend, so the cursor moves little.
  const lg_edit *begin = edits.begin(), *end = edits.end(), *cursor = begin;
  auto last_before = [&](uint32_t limit) {
    while (cursor < end && cursor->to.start < limit) ++cursor;
    while (cursor > begin && cursor[-1].to.start >= limit) --cursor;
    return cursor > begin ? cursor - 1 : nullptr;
  };
  for (lg_span* span = first; span < last; ++span) {
    lg_span source = *span;
    if (const lg_edit* edit = last_before(span->start + 1))
      source.start = span->start < edit->to.end ? edit->from.start : edit->from.end + (span->start - edit->to.end);
    if (span->start == span->end)
      source.end = source.start;
    else if (const lg_edit* edit = last_before(span->end))
      source.end = edit->from.end + (span->end > edit->to.end ? span->end - edit->to.end : 0);
    *span = source;
  }
}

void bind_cutter(nb::module_& module) {
  nb::class_<Cutter>(module, "Cutter")
      .def(nb::init<nb::list, bool>(), nb::arg(), nb::arg("cache_last") = false)
      .def("join", &collect_each<Joiner, false>)
      .def("words", &collect_each<Lister, true>);
}

}  // namespace lexigraft
