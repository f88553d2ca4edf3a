// The loop behind every normalizer that mostly works one character at a time.
//
// It stops only at characters that have an entry. ASCII that becomes other ASCII is no stop: the
// splicer changes it while copying. The few characters whose result depends on their neighbours go to a callback.
#pragma once

#include "char_set.hpp"
#include "code_map.hpp"
#include "splicer.hpp"

namespace lexigraft::normalizers {

struct Entry {
  enum Flag : uint8_t {
    kReplaced = 1,
    kPadded = 2,      // gets a space on each side
    kContextual = 4,  // may be rewritten together with its neighbours
    kDeferred = 8,    // left to Python
  };

  uint32_t offset = 0;  // of the replacement
  uint16_t size = 0;
  uint8_t flags = 0;
};

class CharTable {
 public:
  CodeMap<Entry> entries;
  PaddedText replacements;

  void replace(uint32_t first, uint32_t last, Text replacement) {
    Entry entry{uint32_t(replacements.size()), uint16_t(replacement.size), Entry::kReplaced};
    replacements.append(replacement);
    entries.update(first, last, [&](Entry& old) { old = entry; });
  }
  Text replacement(Entry entry) const { return replacements.text().slice(entry.offset, entry.offset + entry.size); }
  LG_INLINE bool is_contextual(Text text, size_t at) const {
    return at < text.size && entries[char_at(text, at)].flags & Entry::kContextual;
  }

  // Call it after the last change to `entries`.
  void index() {
    entries.for_each([&](uint32_t c, uint32_t count, Entry entry) {
      if (c < 0x80 && entry.flags == Entry::kReplaced && entry.size == 1)
        ascii_.set(uint8_t(c), replacement(entry)[0]);
      else if (entry.flags)
        stops_.add(c, count);
    });
  }

  // `in_context(splicer, at)` is offered each contextual character. It returns the end of the text that it has dealt
  // with, or 0 to let the character's own entry apply.
  template <class InContext>
  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits, InContext in_context) const {
    Splicer splicer(text, out, edits, ascii_.empty() ? nullptr : &ascii_);
    for (size_t block = 0, done = 0; block < text.size; block = std::max(block + kBlock, done)) {
      for (uint64_t stops = stops_.find(text, block); stops; stops &= stops - 1) {
        size_t start = block + size_t(__builtin_ctzll(stops)), end = start;
        Entry entry = entries[next_char(text.data, end)];
        if (start < done || (entry.flags & Entry::kContextual && (done = in_context(splicer, start)))) continue;
        if (entry.flags & Entry::kPadded) {
          Text middle = entry.flags & Entry::kReplaced ? replacement(entry) : text.slice(start, end);
          uint8_t* place = splicer.open(start, end, middle.size + 2);
          *place = ' ';
          *copy_padded(middle, place + 1) = ' ';
        } else if (entry.flags & Entry::kReplaced) {
          splicer.replace(start, end, replacement(entry));
        } else if (entry.flags & Entry::kDeferred) {
          return LG_DEFER;
        }
      }
    }
    return splicer.finish();
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    return rewrite(text, out, edits, [](Splicer&, size_t) { return size_t{0}; });
  }

 private:
  CharSet stops_;
  AsciiMap ascii_;
};

}  // namespace lexigraft::normalizers
