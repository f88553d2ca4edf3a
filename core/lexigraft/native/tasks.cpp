#include "tasks.hpp"

#include <string>

namespace lexigraft {
namespace {

// Small enough for every buffer of a task to stay in the second-level cache.
constexpr size_t kTaskChars = 1 << 15;
constexpr size_t kTextCost = 16, kSearched = 4096, kWindow = 64, kTries = 8;

// Lists the words of a short text, and notes the bytes at the ends of what each matcher saw.
class Probe : public Walk<Probe> {
 public:
  struct Part {
    std::string text;
    uint32_t id;
    bool opens_word;

    bool operator==(const Part& other) const { return text == other.text && id == other.id; }
  };

  Probe(const Cutter& cutter, const Cutter* splitter, std::vector<Scratch>& scratch)
      : Walk(cutter, scratch), first(cutter.steps.size(), -1), last(first), splitter_(splitter) {}

  void before_match(size_t index, Text text) {
    if (first[index] < 0) first[index] = text[0];
    last[index] = text[text.size - 1];
  }
  void added(uint32_t id, Text text) { parts.push_back({std::string(text.view()), id, true}); }
  void word(Text text) {
    if (!splitter_ || splitter_->steps.empty()) return added(LG_NO_ID, text);
    Pieces pieces = pieces_of(splitter_->steps[0], text, bounds_);
    for (size_t i = 0; i < pieces.count; ++i)
      parts.push_back({std::string(text.slice(pieces[i].start, pieces[i].end).view()), LG_NO_ID, i == 0});
  }

  std::vector<Part> parts;
  std::vector<int> first, last;

 private:
  const Cutter* splitter_;
  Buffer<uint32_t> bounds_;
};

// Surely not white space, a control or a mark. Those come in runs, and steps look across a run of any length.
bool is_solid(uint32_t c) {
  constexpr uint32_t kRanges[][2] = {{0x21, 0x7E},     {0xC0, 0x2FF},    {0x370, 0x482},  {0x5D0, 0x5EA},
                                     {0x621, 0x64A},   {0x904, 0x939},   {0xE01, 0xE30},  {0x3001, 0x3029},
                                     {0x3041, 0x3096}, {0x30A0, 0x9FFF}, {0xAC00, 0xD7A3}};
  return std::any_of(std::begin(kRanges), std::end(kRanges),
                     [c](auto range) { return range[0] <= c && c <= range[1]; });
}

class Seams {
 public:
  Seams(const Cutter& cutter, const Cutter* splitter) : cutter_(cutter), splitter_(splitter) {}

  // A seam among the characters `from` to `to`, or 0. Since every step is LG_LOCAL, a window around it is proof.
  size_t find(const PythonText& text, size_t from, size_t to, bool& mid_word) {
    for (size_t at = from, tries = 0; at < to && tries < kTries; ++at) {
      uint32_t c = text[at];
      if ((c != ' ' && c != '\n') || !is_solid(text[at - 1]) || !is_solid(text[at + 1])) continue;
      size_t seam = at + (c == '\n');
      if (!separable_as_given(text, seam)) continue;
      if (holds(text, seam, mid_word)) return seam;
      ++tries;
    }
    return 0;
  }

 private:
  // A cheap early test, for when many added tokens rule out most places.
  bool separable_as_given(const PythonText& text, size_t seam) const {
    if (cutter_.steps.empty() || cutter_.steps[0].kind != Step::kMatch || (text[seam - 1] | text[seam]) >= 0x80)
      return true;
    return cutter_.steps[0].matcher->separable(uint8_t(text[seam - 1]), uint8_t(text[seam]));
  }

  Probe probe(const PythonText& text, size_t start, size_t end, bool continued) {
    Probe result(cutter_, splitter_, scratch_);
    result.walk(text.utf8(start, end, utf8_), continued);
    return result;
  }

  bool holds(const PythonText& text, size_t seam, bool& mid_word) {
    Probe left = probe(text, seam - kWindow, seam, false), right = probe(text, seam, seam + kWindow, true);
    Probe whole = probe(text, seam - kWindow, seam + kWindow, false);
    for (size_t i = 0; i < cutter_.steps.size(); ++i) {
      const Matcher* matcher = cutter_.steps[i].matcher;
      if (matcher && (left.last[i] < 0 || right.first[i] < 0 || !matcher->separable(left.last[i], right.first[i])))
        return false;
    }
    size_t count = left.parts.size();
    left.parts.insert(left.parts.end(), right.parts.begin(), right.parts.end());
    if (!count || right.parts.empty() || left.parts != whole.parts) return false;
    return mid_word = !whole.parts[count].opens_word, true;
  }

  const Cutter& cutter_;
  const Cutter* splitter_;
  std::vector<Scratch> scratch_;
  Buffer<uint8_t> utf8_;
};

}  // namespace

Tasks::Tasks(const std::vector<PythonText>& texts, const Cutter& cutter, const Cutter* splitter, bool divide_texts,
             Watch& watch) {
  divide_texts &= cutter.local && (!splitter || splitter->local);
  Seams seams(cutter, splitter);
  size_t load = kTaskChars;
  auto add = [&](size_t text, size_t start, size_t end, bool mid_word) {
    if (load >= kTaskChars) firsts.push_back(segments.size()), load = 0;
    segments.push_back({uint32_t(text), uint32_t(start), uint32_t(end), mid_word});
    load += end - start + kTextCost, characters += end - start;
  };
  segments.reserve(texts.size());
  for (size_t index = 0; index < texts.size(); ++index) {
    size_t start = 0, size = texts[index].size();
    bool mid_word = false, next_mid_word = false;
    for (size_t from = 2 * kTaskChars; divide_texts && from + kTaskChars < size; from += 2 * kTaskChars) {
      watch.poll();
      if (size_t seam = seams.find(texts[index], from, from + kSearched, next_mid_word))
        add(index, start, seam, mid_word), start = seam, mid_word = next_mid_word;
    }
    add(index, start, size, mid_word);
  }
  firsts.push_back(segments.size());
}

}  // namespace lexigraft
