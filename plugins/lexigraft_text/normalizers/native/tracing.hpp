// The twin of tracing.py.
#pragma once

#include "code_map.hpp"
#include "splicer.hpp"

namespace lexigraft::normalizers {

// A character, and the source bytes that made it.
struct Traced {
  uint32_t c, start, end;
};

// Makes the smallest edits that turn text[start:end] into `chars`, whose starts it overwrites.
inline void splice_traced(Splicer& splicer, size_t start, size_t end, std::vector<Traced>& chars) {
  // An edit ends where no later character has an earlier source.
  for (size_t i = chars.size(); i-- > 1;) chars[i - 1].start = std::min(chars[i - 1].start, chars[i].start);
  std::string bytes;
  size_t done = start;
  for (size_t i = 0; i < chars.size();) {
    uint32_t low = chars[i].start, high = chars[i].end;
    for (bytes.clear(); i < chars.size() && chars[i].start < high; ++i) {
      append_char(bytes, chars[i].c);
      high = std::max(high, chars[i].end);
    }
    if (done < low) splicer.open(done, low, 0);
    if (bytes != splicer.text().slice(low, high).view())
      std::memcpy(splicer.open(low, high, bytes.size()), bytes.data(), bytes.size());
    done = high;
  }
  if (done < end) splicer.open(done, end, 0);
}

}  // namespace lexigraft::normalizers
