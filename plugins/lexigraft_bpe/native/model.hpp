// The twin of encoder.py.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "characters.hpp"
#include "lanes.hpp"

namespace lexigraft::bpe {

struct Options {
  std::string prefix, suffix;
  std::optional<std::string> unk_token;
  bool fuse_unk, byte_fallback, ignore_merges;
};

class Encoder {
 public:
  Encoder(nb::capsule vocab, nb::handle merges, const Ties& ties, Options options, bool shared_ids)
      : vocab_(vocab),
        merges_(merges, vocab_),
        options_(std::move(options)),
        ranks_(vocab_, merges_, ties, options_.prefix.size(), shared_ids) {
    for (uint32_t row = 0; row < vocab_.rows(); ++row) {
      Text token = vocab_.row(row);
      longest_ = std::max(longest_, token.size);
      if (!token.size || token.size > 3 || token.size != char_size(token[0])) continue;
      uint32_t c = first_char(token);
      if (c >= chars_.size()) chars_.resize(c + 1, kAbsent);
      chars_[c] = ranks_.code(vocab_.id_of_row(row));
    }
    if (merges_plainly())
      whole_characters_ = WholeCharacters(vocab_, ranks_, [this](uint32_t c) { return code_of_char(c); });
    if (options_.unk_token) unknown_ = code_of(*options_.unk_token);
    for (size_t byte = 0; byte < 256; ++byte) {
      constexpr char kHex[] = "0123456789ABCDEF";
      bytes_[byte] = options_.byte_fallback ? code_of({'<', '0', 'x', kHex[byte / 16], kHex[byte % 16], '>'}) : kAbsent;
    }
  }

  int tokenize(Text word, double dropout, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const {
    if (!word.size) return LG_OK;
    bool may_be_whole = options_.ignore_merges && !dropout && word.size <= longest_;
    uint64_t hash = may_be_whole ? hash_text(word) : 0;
    if (may_be_whole) vocab_.prefetch(hash);

    // Byte fallback spells the markers too.
    size_t most = word.size;
    if (options_.byte_fallback) most += word.size * options_.prefix.size() + options_.suffix.size();
    if (most >= kGone) return LG_TOO_LARGE;
    Symbol few[kFew + 2];
    Table<Symbol> many = most > kFew ? Table<Symbol>(most + 2) : Table<Symbol>();
    Symbol* symbols = (most > kFew ? many.data() : few) + 1;
    lg_span* sources = spans ? spans.room(most) : nullptr;
    symbols[-1].code = Symbol::kBoundary;
    bool may_merge = !dropout && !whole_characters_.empty();
    std::optional<size_t> spelt =
        sources ? spell<true>(word, symbols, sources, may_merge) : spell<false>(word, symbols, nullptr, may_merge);

    if (uint32_t id = may_be_whole ? vocab_.find(word, hash) : LG_NO_ID; id != LG_NO_ID) {
      ids.push(id);
      if (spans) spans.push({0, uint32_t(word.size)});
      return LG_OK;
    }
    if (!spelt) return LG_DEFER;
    size_t count = merge(symbols, *spelt, dropout, seed);

    uint32_t* out = ids.room(count);
    for (size_t at = 0; at < count; ++at) out[at] = symbols[at].id();
    ids.commit(out + count);
    if (spans) join_spans(symbols, count, sources, *spelt), spans.commit(sources + count);
    return LG_OK;
  }

  // `tokenize` for many words, with no dropout and no spans. Only for a model that `merges_plainly`.
  int tokenize_all(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    auto word = [&](size_t i) { return text.slice(bounds[i], bounds[i + 1]); };
    // Word i has its symbols from place bounds[i] + i + 1 on, so there is room for one between each two words.
    std::unique_ptr<Symbol[]> all(new Symbol[text.size + count + 1]);
    // Until the last loop, `ends` holds a word's id if it is a token, and then its number of symbols.
    auto symbols_of = [&](size_t i) { return all.get() + bounds[i] + i + 1; };
    if (options_.ignore_merges) vocab_.find_all(count, word, ends);

    Lanes lanes(ranks_);
    auto finish = [&](Symbol* piece, size_t size) {
      if (size > Lanes::kWidth) return finish_piece(ranks_, merges_.begin(), piece, size);
      if (size > 1) lanes.add(piece, size);
    };
    for (size_t i = 0; i < count; ++i) {
      Symbol* symbols = symbols_of(i);
      if (options_.ignore_merges && ends[i] != LG_NO_ID) {
        symbols[0] = {ends[i] << 8, 0}, ends[i] = 1;
        continue;
      }
      symbols[-1].code = Symbol::kBoundary;
      std::optional<size_t> spelt = spell<false>(word(i), symbols, nullptr, !whole_characters_.empty());
      if (!spelt) return LG_DEFER;
      ends[i] = uint32_t(start_merging(ranks_, symbols, *spelt, Lanes::kWidth, finish));
    }
    lanes.finish();

    uint32_t* out = ids.room(text.size + 1);
    for (size_t i = 0; i < count; ++i) {
      for (const Symbol *symbol = symbols_of(i), *end = symbol + ends[i]; symbol < end; ++symbol)
        *out = symbol->id(), out += symbol->origin != kGone;
      ends[i] = uint32_t(out - ids.data());
    }
    return ids.commit(out), LG_OK;
  }

  // The twin of pruning._final_merges.
  std::vector<uint32_t> final_merges() const {
    std::vector<uint32_t> final;
    std::vector<Symbol> symbols;
    for (uint32_t row = 0; row < vocab_.rows(); ++row) {
      Text token = vocab_.row(row);
      symbols.clear();
      for (size_t at = 0; at < token.size; at += char_size(token[at]))
        symbols.push_back({code_of(token.slice(at, at + char_size(token[at]))), 0});
      if (symbols.size() < 2 || std::any_of(symbols.begin(), symbols.end(), [](Symbol s) { return s.code == kAbsent; }))
        continue;
      uint32_t last = 0;
      auto applied = [&](uint32_t rank) { last = rank; };
      if (merge_by_queue(ranks_, merges_.begin(), symbols.data(), symbols.size(), [] { return false; }, applied) == 1)
        final.push_back(last);
    }
    return final;
  }

  // Whether it has merges, all regular, and no markers: what the short cuts need.
  bool merges_plainly() const {
    return ranks_.size() && ranks_.regular() && options_.prefix.empty() && options_.suffix.empty();
  }

 private:
  static constexpr uint32_t kAbsent = Symbol::kAbsent;
  static constexpr size_t kFew = 1024;

  LG_INLINE uint32_t code_of_char(uint32_t c) const { return c < chars_.size() ? chars_[c] : kAbsent; }
  uint32_t code_of(Text padded) const {
    uint32_t id = vocab_.find(padded);
    return id == LG_NO_ID ? kAbsent : ranks_.code(id);
  }
  uint32_t code_of(std::string token) const {
    size_t size = token.size();
    return code_of(Text(token.append(8, '\0')).slice(0, size));
  }

  // The twin of BPE._symbols: how many symbols there are, or nothing if it needs an unknown token that is absent.
  // With `may_merge`, whole characters stand for their bytes where that is certain to come.
  template <bool kSpans>
  LG_INLINE std::optional<size_t> spell(Text word, Symbol* symbols, lg_span* spans, bool may_merge) const {
    uint32_t count = 0;
    auto put = [&](uint32_t code, size_t start, size_t end) {
      if constexpr (kSpans) spans[count] = {uint32_t(start), uint32_t(end)};
      symbols[count] = {code, count};
      ++count;
    };
    // Characters from `marked` on may have a marker, and so are not in the direct table.
    size_t marked = word.size;
    if (!options_.suffix.empty()) previous_char(word.data, marked);
    if (!options_.prefix.empty()) marked = std::min<size_t>(marked, 1);
    size_t unknown_start = 0, unknown_end = 0;
    for (size_t start = 0, end = 0; start < word.size; start = end) {
      if (may_merge && WholeCharacters::may_start(word.data + start) && !unknown_end) {
        if (uint32_t code = take_whole_character(word, end, (symbols + count)[-1]); code != kAbsent) {
          put(code, start, end);
          continue;
        }
      }
      uint32_t c = next_char(word.data, end), code = start < marked ? code_of_char(c) : kAbsent;
      if (LG_UNLIKELY(code == kAbsent || unknown_end)) {
        Text text = word.slice(start, end);
        std::string written;
        if (start >= marked) text = write(written, text, start > 0, end == word.size);
        if (start >= marked || c > 0xFFFF) code = code_of(text);
        if (code == kAbsent && has_bytes(text)) {
          for (size_t at = 0; at < text.size; ++at) put(bytes_[text[at]], start, end);
          continue;
        }
        if (unknown_end && (code != kAbsent || !options_.fuse_unk))
          put(unknown_, unknown_start, unknown_end), unknown_end = 0;
        if (code == kAbsent) {
          if (!options_.unk_token) continue;
          if (unknown_ == kAbsent) return std::nullopt;
          if (!unknown_end) unknown_start = start;
          unknown_end = end;
          continue;
        }
      }
      put(code, start, end);
    }
    if (unknown_end) put(unknown_, unknown_start, unknown_end);
    return count;
  }

  // The code of the token that the symbols from `at` on are certain to become, with `at` moved past them; or kAbsent.
  LG_INLINE uint32_t take_whole_character(Text word, size_t& at, Symbol before) const {
    // From 0xE0 on, a lead byte has two more after it.
    for (size_t size = word[at + 1] >= 0xA0 ? 6 : 4; size >= 4; size -= 2) {
      size_t end = at + size, beyond = end;
      const auto* entry = end <= word.size ? whole_characters_.find(word.data + at, size) : nullptr;
      if (!entry) continue;
      Symbol after{end < word.size ? code_of_char(next_char(word.data, beyond)) : Symbol::kBoundary, 0};
      if (after.code == kAbsent) break;
      if (!((entry->rivals_before >> before.last_class() | entry->rivals_after >> after.first_class()) & 1))
        return at = end, entry->code;
    }
    return kAbsent;
  }

  Text write(std::string& out, Text character, bool continues, bool ends) const {
    if (continues) out += options_.prefix;
    out += character.view();
    if (ends) out += options_.suffix;
    size_t size = out.size();
    return Text(out.append(8, '\0')).slice(0, size);
  }

  bool has_bytes(Text text) const {
    return std::all_of(text.data, text.data + text.size, [&](uint8_t byte) { return bytes_[byte] != kAbsent; });
  }

  size_t merge(Symbol* symbols, size_t count, double dropout, uint64_t seed) const {
    if (!ranks_.size()) return count;
    if (!dropout && ranks_.regular()) return merge_word(ranks_, merges_.begin(), symbols, count);
    Random random(seed);
    auto skip = [&] { return random.uniform() < dropout; };
    return merge_by_queue(ranks_, merges_.begin(), symbols, count, skip, [](uint32_t) {});
  }

  // Replaces the spans of the symbols before merging by those of the tokens.
  static void join_spans(const Symbol* tokens, size_t count, lg_span* spans, size_t sources) {
    for (size_t at = 0, from = 0; at < count; ++at) {
      lg_span span = spans[from];
      for (size_t end = at + 1 < count ? tokens[at + 1].origin : sources; ++from < end;)
        span = {std::min(span.start, spans[from].start), std::max(span.end, spans[from].end)};
      spans[at] = span;
    }
  }

  Vocab vocab_;
  Triples merges_;
  Options options_;
  Ranks ranks_;
  WholeCharacters whole_characters_;
  std::vector<uint32_t> chars_;  // the code of each character up to U+FFFF
  uint32_t bytes_[256], unknown_ = kAbsent;
  size_t longest_ = 0;
};

struct ModelKernel {
  std::shared_ptr<const Encoder> encoder;
  double dropout;

  int tokenize(Text word, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const {
    return encoder->tokenize(word, dropout, seed, ids, spans);
  }
  int tokenize_all(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    return encoder->tokenize_all(text, bounds, count, ids, ends);
  }
};

}  // namespace lexigraft::bpe
