// The kernels of Split and of the two Replace classes, for any pattern.
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "lexigraft/buffer.hpp"
#include "lexigraft/find.hpp"
#include "search.hpp"

namespace lexigraft::patterns {
namespace {

struct Compiled {
  Compiled(Program given, const CharSet& spaces)
      : program(std::move(given)),
        automaton(program),
        is_divisible(!program.may_be_empty && automaton.is_divisible(spaces)) {}

  Program program;
  Automaton automaton;
  bool is_divisible;
};

// A regular expression, or else a literal string that is not empty.
struct Searcher {
  std::shared_ptr<const Compiled> compiled;
  std::string literal;

  // Writes the marks of search.hpp into an empty buffer, with no gap after another but the first.
  LG_INLINE void find(Text text, Output<uint32_t> marks) const {
    compiled ? Search(compiled->program, compiled->automaton, text, marks).run() : find_literal(text, marks);
    uint32_t *first = marks.data() + 1, *last = marks.data() + marks.size(), *out = first;
    for (uint32_t previous = 0; first < last; ++first) {
      uint32_t mark = *first;
      out -= (previous & mark) >> 31;
      *out++ = previous = mark;
    }
    marks.commit(out);
  }

  void find_literal(Text text, Output<uint32_t> marks) const {
    marks.push(kGapMark);
    size_t done = 0;
    for_each_match(text, literal, [&](size_t start) {
      if (start > done) marks.push(uint32_t(start) | kGapMark);
      marks.push(uint32_t(done = start + literal.size()));
    });
    if (text.size > done) marks.push(uint32_t(text.size) | kGapMark);
  }

  bool may_be_empty() const { return compiled && compiled->program.may_be_empty; }
  bool is_divisible() const { return compiled && compiled->is_divisible; }
};

// The twin of `cut` in pre_tokenizers/behavior.py. A segment is of kind 0 if it is a match, and 1 if it is a gap.
class Splitter {
 public:
  // `keeps` is indexed by a kind, and `joins` by twice the kind on the left plus the kind on the right.
  Splitter(Searcher searcher, std::array<bool, 2> keeps, std::array<bool, 4> joins)
      : searcher_(std::move(searcher)),
        keeps_(keeps),
        joins_(joins),
        never_joins_(joins == std::array<bool, 4>{}),
        isolates_(never_joins_ && keeps[0] && keeps[1]) {}

  int split(Text text, Output<uint32_t> bounds) const {
    if (!text.size) return LG_OK;
    searcher_.find(text, bounds);
    size_t count = bounds.size();
    if (isolates_ && !searcher_.may_be_empty()) {
      for (uint32_t *mark = bounds.data(), *end = mark + count; mark < end; ++mark) *mark = position(*mark);
      return LG_CUTS;
    }
    // The pieces are written after the marks, and then moved to the front.
    uint32_t *pieces = bounds.room(2 * count), *marks = bounds.data();
    uint32_t* end = never_joins_ ? select(marks, count, pieces) : join(marks, count, pieces);
    bounds.commit(std::copy(pieces, end, marks));
    return LG_OK;
  }

  uint32_t flags() const { return (is_local() ? LG_LOCAL : 0) | (makes_words() ? LG_WORDS : 0); }

 private:
  uint32_t* select(const uint32_t* marks, size_t count, uint32_t* out) const {
    for (size_t i = 1; i < count; ++i) {
      uint32_t start = position(marks[i - 1]), end = position(marks[i]);
      out[0] = start, out[1] = end;
      out += 2 * (keeps_[marks[i] >> 31] & (start < end));
    }
    return out;
  }

  // No behaviour both joins and removes, so the pieces cover the text.
  uint32_t* join(const uint32_t* marks, size_t count, uint32_t* out) const {
    uint32_t start = 0;
    for (size_t i = 1; i < count; ++i) {
      uint32_t end = position(marks[i]);
      bool cuts = i + 1 == count || !joins_[2 * (marks[i] >> 31) + (marks[i + 1] >> 31)];
      out[0] = start, out[1] = end;
      out += 2 * (cuts & (start < end)), start = cuts ? end : start;
    }
    return out;
  }

  // Whether a gap or a match lies beside a space can depend on text far away. That does not matter if gaps are dropped,
  // or if the space is always in a match that is cut on both sides.
  bool is_local() const {
    if (!searcher_.is_divisible() || !never_joins_) return false;
    const Automaton& automaton = searcher_.compiled->automaton;
    return !keeps_[1] || (automaton.always_matches(' ') && automaton.always_matches('\n'));
  }

  // This only chooses the place of the word cache, so a trial on plain words in two scripts is enough.
  bool makes_words() const {
    constexpr std::string_view kSample = "some plain words in a row и ещё пять простых слов";
    constexpr size_t kWords = 11;
    Buffer<uint32_t> bounds;
    int status = detail::guarded([&] { return split(kSample, bounds); });
    size_t pieces = status == LG_CUTS ? bounds.size() - 1 : bounds.size() / 2;
    return status >= 0 && pieces >= kWords;
  }

  Searcher searcher_;
  std::array<bool, 2> keeps_;
  std::array<bool, 4> joins_;
  bool never_joins_, isolates_;
};

struct Replacer {
  Searcher searcher;
  std::string content;

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    Buffer<uint32_t> marks;
    if (text.size) searcher.find(text, marks);
    if (marks.empty() || (marks.size() == 2 && marks[1] & kGapMark)) return LG_UNCHANGED;
    write(text, marks, out, edits);
    return LG_OK;
  }

  int decode(Text token, uint32_t, Output<uint8_t> out) const {
    Buffer<uint32_t> marks;
    if (token.size) searcher.find(token, marks);
    // Python checks the limit on growth, in characters. This is below it however long the characters are.
    if (marks.size() * content.size() > 16 * token.size + (1 << 16)) return LG_DEFER;
    write(token, marks, out, nullptr);
    return LG_OK;
  }

  void write(Text text, const Buffer<uint32_t>& marks, Output<uint8_t> out, Output<lg_edit> edits) const {
    for (size_t i = 1; i < marks.size(); ++i) {
      size_t start = position(marks[i - 1]), end = position(marks[i]);
      if (edits && !(marks[i] & kGapMark)) {
        // What is put in for an empty match belongs to the character before it.
        size_t from = start;
        if (start == end && start) previous_char(text.data, from);
        edits.push({{uint32_t(from), uint32_t(end)},
                    {uint32_t(out.size() - (start - from)), uint32_t(out.size() + content.size())}});
      }
      Text part = marks[i] & kGapMark ? text.slice(start, end) : Text(content);
      out.append(part.data, part.size);
    }
  }
};

using Code = std::vector<std::tuple<uint8_t, uint32_t, uint32_t, uint32_t, uint32_t, uint8_t>>;

void compile(Searcher* searcher, const Code& code, uint32_t entry, uint32_t registers, std::vector<Ranges> sets,
             decltype(Program::case_pairs) case_pairs, bool may_be_empty, Ranges spaces) {
  Program program{{}, {}, std::move(case_pairs), entry, registers, may_be_empty};
  for (auto [op, then, other, operand, limit, flags] : code)
    program.code.push_back({Op(op), flags, then, other, operand, limit});
  for (Ranges& ranges : sets) program.sets.emplace_back(std::move(ranges));
  new (searcher) Searcher{std::make_shared<Compiled>(std::move(program), CharSet(std::move(spaces))), {}};
}

nb::capsule splitter(const Searcher& searcher, std::array<bool, 2> keeps, std::array<bool, 4> joins) {
  auto splitter = std::make_unique<Splitter>(searcher, keeps, joins);
  uint32_t flags = splitter->flags();
  return split_kernel(std::move(splitter), flags);
}

nb::capsule replacer(const Searcher& searcher, std::string content) {
  return rewrite_kernel(std::make_unique<Replacer>(Replacer{searcher, content}),
                        searcher.is_divisible() ? LG_LOCAL : 0);
}

nb::capsule decoder(const Searcher& searcher, std::string content) {
  return decode_kernel(std::make_unique<Replacer>(Replacer{searcher, content}));
}

}  // namespace

NB_MODULE(_native, m) {
  using namespace nb::literals;
  nb::set_leak_warnings(false);
  nb::class_<Searcher>(m, "Searcher")
      .def("__init__", [](Searcher* searcher, std::string literal) { new (searcher) Searcher{nullptr, literal}; })
      .def("__init__", compile)
      .def("splitter", splitter, "keeps"_a, "joins"_a)
      .def("replacer", replacer)
      .def("decoder", decoder);
}

}  // namespace lexigraft::patterns
