// Precompiled. The trie is untrusted: wherever it is damaged the kernel defers to Python, which names the fault.
#pragma once

#include "char_table.hpp"
#include "graphemes.hpp"

namespace lexigraft::normalizers {

class Precompiled {
 public:
  // `trie` has at least one unit, and `values` is valid UTF-8.
  Precompiled(const UnicodeTables& tables, Text trie, Text values) : units_(trie.size / 4), graphemes_(tables) {
    std::memcpy(units_.data(), trie.data, units_.size() * 4);
    table_.replacements.append(values);
    add_characters();
    // A short cluster of several characters has one of these.
    auto make_contextual = [](Entry& entry) { entry.flags |= Entry::kContextual; };
    tables.update("grapheme_mark", table_.entries, make_contextual);
    tables.update("grapheme_prepend", table_.entries, make_contextual);
    make_contextual(table_.entries.at('\r'));
    table_.index();
  }

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    return table_.rewrite(text, out, edits,
                          [this](Splicer& splicer, size_t at) { return replace_cluster(splicer, at); });
  }

 private:
  static constexpr size_t kShortCluster = 5;
  static constexpr size_t kLongestValue = 1024;  // bounds the time to build the table; Python does longer ones
  static constexpr uint32_t kHasValue = 1u << 8, kIsValue = 1u << 31;

  struct Match {
    Entry entry;  // without flags if no prefix has a value
    size_t size;  // how many bytes of the key the trie has
  };

  static uint32_t offset(uint32_t unit) { return unit >> 10 << (unit & 1u << 9 ? 8 : 0); }

  Match shortest_match(Text key) const {
    constexpr Entry kDamaged{0, 0, Entry::kDeferred};
    size_t node = offset(units_[0]), size = 0;
    for (; size < key.size && key[size]; ++size) {
      if ((node ^= key[size]) >= units_.size()) return {kDamaged, size};
      uint32_t unit = units_[node];
      if ((unit & (kIsValue | 0xFF)) != key[size]) break;
      node ^= offset(unit);
      if (!(unit & kHasValue)) continue;
      if (node >= units_.size()) return {kDamaged, size};
      Text values = table_.replacements.text();
      uint32_t start = units_[node] & ~kIsValue;
      if (start > values.size || is_continuation(values[start])) return {kDamaged, size};
      // The padding ends the last value, if nothing else does.
      size_t length = strnlen(values.view().data() + start, kLongestValue);
      return {length == kLongestValue ? kDamaged : Entry{start, uint16_t(length), Entry::kReplaced}, size + 1};
    }
    return {{}, size};
  }

  // The characters of a page differ only in their last byte, so one search rules out most pages.
  void add_characters() {
    constexpr uint32_t kPage = CodeMap<Entry>::kPage;
    uint8_t bytes[4];
    auto encode = [&](uint32_t c) { return Text(bytes, size_t(put_char(bytes, c) - bytes)); };
    for (uint32_t page = 0; page < kCodeLimit; page += kPage) {
      Text stem = encode(page);
      --stem.size;
      if (Match match = shortest_match(stem); !match.entry.flags && match.size < stem.size) continue;
      for (uint32_t c = page; c < page + kPage; ++c)
        if (Entry entry = shortest_match(encode(c)).entry; entry.flags) table_.entries.at(c) = entry;
    }
  }

  // Replaces the cluster around `at` if it is short and in the trie, and returns its end; else 0.
  LG_INLINE size_t replace_cluster(Splicer& splicer, size_t at) const {
    Text text = splicer.text();
    size_t start = at, end = at + char_size(text[at]);
    while (start > 0 && graphemes_.continues(text, start)) {
      previous_char(text.data, start);
      if (end - start > kShortCluster) return 0;
    }
    while (end < text.size && graphemes_.continues(text, end)) {
      end += char_size(text[end]);
      if (end - start > kShortCluster) return 0;
    }
    auto [entry, size] = shortest_match(text.slice(start, end));
    if (entry.flags & Entry::kDeferred) throw Failure{LG_DEFER};
    if (!entry.flags) return 0;
    size_t matched = start + size;
    while (matched < end && is_continuation(text[matched])) ++matched;
    splicer.rewind(start);
    splicer.replace(start, matched, table_.replacement(entry));
    if (matched < end) splicer.open(matched, end, 0);
    return end;
  }

  std::vector<uint32_t> units_;
  Graphemes graphemes_;
  CharTable table_;
};

}  // namespace lexigraft::normalizers
