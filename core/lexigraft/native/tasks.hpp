// Dividing texts into tasks of even size. A long text is divided only at a seam, as seams.hpp proves them.
#pragma once

#include <vector>

#include "cutter.hpp"
#include "lexigraft/parallel.hpp"
#include "python_text.hpp"

namespace lexigraft {

struct Segment {
  uint32_t text, start, end;  // in characters
  bool mid_word;              // its first word began in the segment before
};

struct Tasks {
  // `splitter` has the model's own cuts as its only step, or no step.
  Tasks(const std::vector<PythonText>& texts, const Cutter& cutter, const Cutter* splitter, bool divide_texts,
        Watch& watch);

  size_t size() const { return firsts.size() - 1; }

  std::vector<Segment> segments;
  std::vector<size_t> firsts;  // task t has the segments firsts[t] to firsts[t + 1]
  size_t characters = 0;
};

}  // namespace lexigraft
