#include "tasks.hpp"

#include <nanobind/stl/vector.h>

#include <atomic>

#include "bindings.hpp"
#include "seams.hpp"

namespace lexigraft {
namespace {

// Small enough for every buffer of a task to stay in the second-level cache.
constexpr size_t kTaskChars = 1 << 15;
constexpr size_t kTextCost = 16, kSearched = 4096, kTries = 8, kNarrowest = 128, kWidest = 2048;

std::atomic<size_t> seam_distance{2 * kTaskChars};  // only tests change it

// Threads that wait for the GIL would only slow each other, so a step in Python keeps a text whole.
bool is_native(const Cutter& cutter) {
  return std::all_of(cutter.steps.begin(), cutter.steps.end(),
                     [](const Step& step) { return step.matcher || step.kernel; });
}

// Looks for seams where words usually part: before a lone space, and after a lone line feed.
class SeamSearch {
 public:
  SeamSearch(const Cutter& cutter, const Cutter* splitter) : proof_(cutter, splitter) {}

  // A seam among the characters `from` to `to` of the text that is left after the seam `start`, or 0.
  size_t find(const PythonText& text, size_t start, size_t from, size_t to, bool& mid_word) {
    size_t width = kNarrowest;
    for (size_t at = from, tries = 0; at < to && tries < kTries; ++at) {
      if (!is_lone_space(text[at - 1], text[at], text[at + 1])) continue;
      size_t seam = at + (text[at] == '\n');
      auto prove = [&] {
        return proof_.of(text.utf8(seam - std::min(width, seam - start), seam, left_),
                         text.utf8(seam, std::min(seam + width, text.size()), right_));
      };
      SeamProof::Verdict verdict;
      while ((verdict = prove()) == SeamProof::kTooNarrow)
        if ((width *= 4) > kWidest) return 0;
      if (verdict != SeamProof::kNoSeam) return mid_word = verdict == SeamProof::kMidWord, seam;
      tries += width / kNarrowest;
    }
    return 0;
  }

 private:
  SeamProof proof_;
  Buffer<uint8_t> left_, right_;
};

}  // namespace

Tasks::Tasks(const std::vector<PythonText>& texts, const Cutter& cutter, const Cutter* splitter, bool divide_texts,
             Watch& watch) {
  divide_texts &= is_native(cutter) && (!splitter || is_native(*splitter));
  SeamSearch search(cutter, splitter);
  size_t load = kTaskChars, distance = seam_distance, searched = std::min(kSearched, distance / 2);
  auto add = [&](size_t text, size_t start, size_t end, bool mid_word) {
    if (load >= kTaskChars) firsts.push_back(segments.size()), load = 0;
    segments.push_back({uint32_t(text), uint32_t(start), uint32_t(end), mid_word});
    load += end - start + kTextCost, characters += end - start;
  };
  segments.reserve(texts.size());
  for (size_t index = 0; index < texts.size(); ++index) {
    size_t start = 0, size = texts[index].size();
    bool mid_word = false, next_mid_word = false;
    for (size_t from = distance; divide_texts && from + distance / 2 < size; from += distance) {
      watch.poll();
      if (size_t seam = search.find(texts[index], start, from, from + searched, next_mid_word))
        add(index, start, seam, mid_word), start = seam, mid_word = next_mid_word;
    }
    add(index, start, size, mid_word);
  }
  firsts.push_back(segments.size());
}

void bind_tasks(nb::module_& module) {
  module.def("set_seam_distance", [](size_t chars) { return seam_distance.exchange(std::max<size_t>(chars, 2)); });
  module.def("seams", [](const Cutter& cutter, const Cutter& splitter, nb::str text) {
    std::vector<PythonText> texts{PythonText(text.ptr(), -1)};
    std::vector<uint32_t> places;
    nb::gil_scoped_release released;
    Watch watch;
    for (Segment segment : Tasks(texts, cutter, &splitter, true, watch).segments)
      if (segment.start) places.push_back(segment.start);
    return places;
  });
}

}  // namespace lexigraft
