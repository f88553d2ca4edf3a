// The twin of encoder.py.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "phrases.hpp"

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
    if (options_.unk_token) unknown_ = code_of(*options_.unk_token);
    for (size_t byte = 0; byte < 256; ++byte) {
      constexpr char kHex[] = "0123456789ABCDEF";
      bytes_[byte] = options_.byte_fallback ? code_of({'<', '0', 'x', kHex[byte / 16], kHex[byte % 16], '>'}) : kAbsent;
    }
  }

  ~Encoder() { delete phrases_.load(), delete whole_characters_.load(); }

  int tokenize(Text word, double dropout, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const {
    if (!word.size) return LG_OK;
    bool may_be_whole = options_.ignore_merges && !dropout && word.size <= longest_;
    uint64_t hash = may_be_whole ? hash_text(word) : 0;
    if (may_be_whole) vocab_.prefetch(hash);

    size_t most = most_symbols(word.size, 1);
    if (most >= kGone) return LG_TOO_LARGE;
    Symbol few[kFew + 2];
    Table<Symbol> many = most > kFew ? Table<Symbol>(most + 2) : Table<Symbol>();
    Symbol* symbols = (most > kFew ? many.data() : few) + 1;
    lg_span* sources = spans ? spans.room(most) : nullptr;
    symbols[-1].code = Symbol::kBoundary;
    const WholeCharacters* whole = dropout || whole_characters().empty() ? nullptr : &whole_characters();
    bool known = true;
    std::optional<size_t> spelt = sources ? spell<true>(word, symbols, sources, whole, known)
                                          : spell<false>(word, symbols, nullptr, whole, known);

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

  // `tokenize` for many words, with no dropout and no spans. Only for a model that `merges_in_lanes`.
  int tokenize_all(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    if (merges_plainly() && are_phrases(text, bounds, count) && tokenize_phrases(text, bounds, count, ids, ends))
      return LG_OK;
    if (options_.ignore_merges) find_words(text, bounds, count, ends);
    bool known = true;
    Buffer<uint32_t> row;
    if (!spell_all(text, bounds, count, options_.ignore_merges ? ends : nullptr, whole_characters(), known, row))
      return LG_DEFER;
    Lanes::merge(ranks_, merges_.begin(), row.data(), row.size(), ids, ends);
    return LG_OK;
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

  bool merges_in_lanes() const { return ranks_.size() && ranks_.regular() && ranks_.pairs().has_buckets(); }
  bool ignores_merges() const { return options_.ignore_merges; }
  const Vocab& vocab() const { return vocab_; }
  const Triples& merges() const { return merges_; }
  const Ranks& ranks() const { return ranks_; }

 private:
  static constexpr uint32_t kAbsent = Symbol::kAbsent;
  static constexpr size_t kFew = 1024;

  // For words with so many bytes in all. Byte fallback spells the markers too.
  size_t most_symbols(size_t bytes, size_t words) const {
    return bytes + options_.byte_fallback * (bytes * options_.prefix.size() + words * options_.suffix.size());
  }

  // Sets the id of each word that is a token, and LG_NO_ID for the others.
  void find_words(Text text, const uint32_t* bounds, size_t count, uint32_t* ids) const {
    auto word = [&](size_t i) {
      return text.slice(bounds[i], std::min<size_t>(bounds[i + 1], bounds[i] + longest_ + 1));
    };
    vocab_.find_all(count, word, ids);
  }

  // Makes the row that Lanes takes. A word with an id in `found`, unless that is null, is that token.
  bool spell_all(Text text, const uint32_t* bounds, size_t count, const uint32_t* found, const WholeCharacters& whole,
                 bool& known, Buffer<uint32_t>& row) const {
    constexpr Symbol kBetween{kGap << 8 | Symbol::kBoundary, 0};
    std::unique_ptr<Symbol[]> symbols(new Symbol[most_symbols(text.size, count) + count + 1]);
    size_t size = 0;
    symbols[size++] = kBetween;
    for (size_t i = 0; i < count; symbols[size++] = kBetween, ++i) {
      if (found && found[i] != LG_NO_ID) {
        symbols[size++] = {found[i] << 8, 0};
      } else if (bounds[i] < bounds[i + 1]) {
        std::optional<size_t> spelt = spell<false>(text.slice(bounds[i], bounds[i + 1]), &symbols[size], nullptr,
                                                   whole.empty() ? nullptr : &whole, known);
        if (!spelt) return false;
        size += *spelt;
      }
    }
    uint32_t* ids = row.room(size);
    for (size_t at = 0; at < size; ++at) ids[at] = symbols[at].id();
    return row.commit(ids + size), true;
  }

  // `tokenize_all` as phrases.hpp describes it. False if it cannot be done so, or would not pay.
  bool tokenize_phrases(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    Phrases* phrases = this->phrases(text.size);
    if (!phrases) return false;
    uint32_t limit = phrases->cuts.limit();
    Buffer<uint32_t> parts, row, merged;
    parts.room(text.size / 2), parts.push(0), row.push(kGap);
    for (size_t i = 0; i < count; ++i) phrases->cuts.cut(text, bounds[i], bounds[i + 1], parts);

    auto encode = [&](Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) {
      bool known = true;  // what becomes of an unknown character depends on its neighbours
      Buffer<uint32_t> row;
      if (!spell_all(text, bounds, count, nullptr, phrases->whole_characters, known, row) || !known) return false;
      return Lanes::merge(ranks_, merges_.begin(), row.data(), row.size(), ids, ends, limit), true;
    };
    std::unique_ptr<PartCache> cache = phrases->borrow();
    if (!cache->append_tokens(text, {parts.data(), parts.size() - 1, 1}, row, encode)) return false;
    phrases->give_back(std::move(cache));

    Lanes::merge(ranks_, merges_.begin(), row.data(), row.size(), options_.ignore_merges ? merged : ids, ends);
    if (!options_.ignore_merges) return true;
    uint32_t* found = (parts.clear(), parts.room(count));
    find_words(text, bounds, count, found);
    for (size_t i = 0, start = 0; i < count; ++i) {
      found[i] == LG_NO_ID ? ids.append(&merged[start], ends[i] - start) : ids.push(found[i]);
      start = std::exchange(ends[i], uint32_t(ids.size()));
    }
    return true;
  }

  // Made on first use, since words that come as bytes have no need of it. Threads may each make one.
  LG_INLINE const WholeCharacters& whole_characters() const {
    const WholeCharacters* made = whole_characters_.load();
    return LG_LIKELY(made) ? *made : make_whole_characters();
  }
  __attribute__((noinline)) const WholeCharacters& make_whole_characters() const {
    auto code_of = [this](uint32_t c) { return code_of_char(c); };
    auto made = merges_plainly() ? std::make_unique<WholeCharacters>(vocab_, ranks_, code_of)
                                 : std::make_unique<WholeCharacters>();
    if (WholeCharacters* none = nullptr; whole_characters_.compare_exchange_strong(none, made.get())) made.release();
    return *whole_characters_.load();
  }

  // Null if the model has no use for it, or has not yet seen enough text to repay the making. Threads may each make
  // one.
  Phrases* phrases(size_t bytes) const {
    if (!phrases_.load() && (phrase_bytes_ += int64_t(bytes)) > int64_t(merges_.size() / 4)) {
      auto stands_in = [&](uint32_t id) { return !vocab_.has_id(id) || (options_.byte_fallback && is_byte(id)); };
      for (const Triple& merge : merges_)
        if (stands_in(merge.left) || stands_in(merge.right)) return phrase_bytes_ = INT64_MIN, nullptr;
      PartCuts cuts(vocab_, merges_, ranks_);
      if (cuts.limit() < merges_.size() / 8) return phrase_bytes_ = INT64_MIN, nullptr;
      WholeCharacters whole(vocab_, ranks_, [this](uint32_t c) { return code_of_char(c); }, cuts.limit());
      auto made = std::make_unique<Phrases>(std::move(cuts), std::move(whole));
      if (Phrases* none = nullptr; phrases_.compare_exchange_strong(none, made.get())) made.release();
    }
    return phrases_.load();
  }
  bool is_byte(uint32_t id) const {
    Text token = vocab_.token(id);
    return token.size == 6 && token.view().substr(0, 3) == "<0x" && token[5] == '>';
  }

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
  // Unless `whole` is null, its characters stand for their bytes where that is certain to come. An unknown character
  // clears `known`.
  template <bool kSpans>
  LG_INLINE std::optional<size_t> spell(Text word, Symbol* symbols, lg_span* spans, const WholeCharacters* whole,
                                        bool& known) const {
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
      if (whole && WholeCharacters::may_start(word.data + start) && !unknown_end) {
        if (uint32_t code = take_whole_character(*whole, word, end, (symbols + count)[-1]); code != kAbsent) {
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
          known = false;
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
  LG_INLINE uint32_t take_whole_character(const WholeCharacters& whole, Text word, size_t& at, Symbol before) const {
    whole.prefetch(word.data + at + 18, 6);  // the scripts with many characters have three bytes in each
    // From 0xE0 on, a lead byte has two more after it.
    for (size_t size = word[at + 1] >= 0xA0 ? 6 : 4; size >= 4; size -= 2) {
      size_t end = at + size, beyond = end;
      const auto* entry = end <= word.size ? whole.find(word.data + at, size) : nullptr;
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
  std::vector<uint32_t> chars_;  // the code of each character up to U+FFFF
  uint32_t bytes_[256], unknown_ = kAbsent;
  size_t longest_ = 0;
  mutable std::atomic<WholeCharacters*> whole_characters_{nullptr};
  mutable std::atomic<Phrases*> phrases_{nullptr};
  mutable std::atomic<int64_t> phrase_bytes_{0};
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
