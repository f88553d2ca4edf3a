// The twin of WordPiece.tokenize.
//
// Tokens are looked up in the vocabulary's own table, so loading has little to build. The first two, four and eight
// bytes of a text tell which sizes are worth a try. Only the few long tokens are in a trie.
#pragma once

#include <optional>
#include <string>

#include "backward.hpp"
#include "lexigraft/buffer.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft {

class WordPiece {
  using Match = BackwardMatcher::Match;

 public:
  WordPiece(Vocab vocab, const std::string& prefix, uint32_t unknown, size_t max_chars)
      : vocab_(std::move(vocab)),
        prefix_(prefix.begin(), prefix.end()),
        hints_(power_of_two_at_least(4 * size_t{vocab_.rows()} + 1)),
        unknown_(unknown),
        max_chars_(max_chars) {
    TrieKeys long_tokens, insides;
    for (uint32_t row = 0; row < vocab_.rows(); ++row) {
      Text token = vocab_.row(row);
      note(token, false);
      if (token.size > kShort) long_tokens.emplace_back(token, vocab_.id_of_row(row));
      if (token.size <= prefix_.size() ||
          std::mismatch(prefix_.begin(), prefix_.end(), token.data).first != prefix_.end())
        continue;
      Text inside = token.slice(prefix_.size(), token.size);
      note(inside, true);
      if (max_chars > kLong) insides.emplace_back(inside, vocab_.id_of_row(row));
    }
    trie_ = Trie(long_tokens);
    for (uint8_t byte : prefix_) continues_ = continues_ && trie_.step(inside_, byte);
    if (std::any_of(insides.begin(), insides.end(), [](auto& key) { return key.first.size > kLong; }))
      backward_.emplace(std::move(insides));
  }

  int tokenize(Text word, uint64_t, Output<uint32_t> ids, Output<lg_span> spans) const {
    if (LG_LIKELY(!is_too_long(word))) {
      if (LG_UNLIKELY(backward_ && word.size > kLong)) {
        std::vector<Match> matches = backward_->matches(word);
        if (cut(word, ids, spans, [&](size_t start) { return matches[start]; })) return LG_OK;
      } else {
        uint8_t few[2 * kLong];
        size_t size = prefix_.size() + word.size + LG_PADDING;
        std::unique_ptr<uint8_t[]> many(size > sizeof few ? new uint8_t[size] : nullptr);
        uint8_t* copy = (many ? many.get() : few) + prefix_.size();
        copy_padded(word, copy);
        auto inside = [&](size_t start) {
          return put_prefix(copy + start), longest({copy + start, word.size - start}, true);
        };
        if (cut(word, ids, spans, inside)) return LG_OK;
      }
    }
    if (unknown_ == LG_NO_ID) return LG_DEFER;
    ids.push(unknown_);
    if (spans) spans.push({0, uint32_t(word.size)});
    return LG_OK;
  }

  // Each word tries one size in each round, so that the waits for memory overlap.
  int tokenize_all(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    if (prefix_.size() > kLong) return LG_DEFER;
    Batch batch;
    for (size_t first = 0, end = 0; first < count; first = end) {
      size_t used = 0, waiting = 0;
      for (; end < count && end - first < Batch::kWords && used <= Batch::kBytes; ++end) {
        Text word = text.slice(bounds[end], bounds[end + 1]);
        Search& search = batch.searches[end - first];
        search.failed = !word.size || word.size > std::min(kLong, max_chars_);
        if (LG_UNLIKELY(search.failed)) continue;
        search.first = search.start = search.next_id = uint16_t(used + prefix_.size());
        search.end = uint16_t(used = search.first + word.size);
        copy_padded(word, batch.text + search.first), batch.fresh[waiting++] = uint16_t(end - first);
      }
      search_all(batch, waiting);
      for (size_t at = first; at < end; ends[at++] = uint32_t(ids.size())) {
        const Search& search = batch.searches[at - first];
        if (LG_LIKELY(!search.failed)) {
          size_t size = search.next_id - search.first;
          uint32_t* out = ids.room(size);
          size <= 8 ? std::memcpy(out, batch.ids + search.first, 32)
                    : std::memcpy(out, batch.ids + search.first, 4 * size);
          ids.commit(out + size);
        } else if (tokenize(text.slice(bounds[at], bounds[at + 1]), 0, ids, nullptr) != LG_OK) {
          return LG_DEFER;
        }
      }
    }
    return LG_OK;
  }

 private:
  // A walk may read a whole token's length in vain. Where both words and tokens can be longer than this, that would
  // make the time quadratic, so the backward matcher takes over.
  static constexpr size_t kLong = 128;
  // A set of sizes has a bit for each up to kShort, and one for all that are larger.
  static constexpr size_t kShort = 14;
  static constexpr uint32_t kLarger = 1 << (kShort + 1);

  // A word of a batch, by places in its text. The word's ids are at the same places.
  struct Search {
    uint16_t first, start, end, next_id;
    uint16_t sizes;  // those left to try at `start`
    bool failed;     // `tokenize` must take it: it is unknown, is long, or has a long token
  };
  struct Batch {
    static constexpr size_t kWords = 256, kBytes = 3072, kRoom = kBytes + 2 * kLong + LG_PADDING;

    Search searches[kWords];
    uint16_t fresh[kWords + 1], trying[kWords + 1];  // the words that start a piece, and those that have a size to try
    uint8_t text[kRoom];
    uint32_t ids[kRoom];
  };

  bool is_too_long(Text word) const {
    if (LG_LIKELY(word.size <= max_chars_)) return false;
    return word.size / 4 > max_chars_ ||
           word.size - size_t(std::count_if(word.data, word.data + word.size, is_continuation)) > max_chars_;
  }

  static LG_INLINE void copy_padded(Text word, uint8_t* to) {
    word.size <= 32 ? std::memcpy(to, word.data, 48) : std::memcpy(to, word.data, word.size + 16);
  }
  // Writes the prefix over the part of a word that is done, so that it stands before the rest.
  LG_INLINE void put_prefix(uint8_t* rest) const {
    if (LG_LIKELY(prefix_.size() == 2))
      std::memcpy(rest - 2, prefix_.data(), 2);
    else
      std::copy(prefix_.begin(), prefix_.end(), rest - prefix_.size());
  }

  // For the tokens that start with the same `head` bytes as a text, and have fewer than twice as many: bit size % 8.
  LG_INLINE uint8_t& hint(Text text, size_t head, bool inside) const {
    uint64_t key = (load<uint64_t>(text.data) << (64 - 8 * head)) + head + inside;
    return hints_[(key ^ key >> 32) * 0x9E3779B97F4A7C15 >> 36 & (hints_.size() - 1)];
  }
  LG_INLINE void note(Text token, bool inside) {
    size_t size = std::min(token.size, kShort + 1), head = size_t{2} << ((size >= 4) + (size >= 8));
    if (size >= 2) hint(token, head, inside) |= uint8_t(1 << size % 8);
  }
  // The sizes that a token at the start of a text may have.
  LG_INLINE uint32_t sizes_to_try(Text text, bool inside) const {
    uint32_t sizes = 2 | (hint(text, 2, inside) & 0x0C) | (hint(text, 4, inside) & 0xF0) | hint(text, 8, inside) << 8;
    uint32_t cut_characters = simd::top_bits(simd::Sixteen((load<simd::Sixteen>(text.data) & 0xC0) == 0x80));
    uint32_t within = (1u << std::min(text.size, kShort + 1)) - 1;
    return sizes & (2 * within + 1) & ~(cut_characters & within);
  }
  static LG_INLINE uint32_t largest(uint32_t sizes) { return 31 - uint32_t(__builtin_clz(sizes)); }

  // The longest token that a text starts with, if that is longer than kShort.
  Match long_match(Text text, bool inside) const {
    Match found{};
    if (inside && !continues_) return found;
    for (uint32_t at = 0, node = inside ? inside_ : Trie::kRoot; at < text.size && trie_.step(node, text[at++]);)
      if (trie_.value(node) != LG_NO_ID && at > kShort) found = {trie_.value(node), at};
    return found;
  }

  // The longest token that a text starts with. Inside a word, the prefix must stand before the text.
  LG_INLINE Match longest(Text text, bool inside) const {
    size_t before = inside ? prefix_.size() : 0;
    auto token_of = [&](size_t size) { return Text{text.data - before, before + size}; };
    // All of the text is the likeliest token, and its slot can arrive together with the hints.
    vocab_.prefetch(hash_padded_text(token_of(std::min(text.size, kShort))));
    uint32_t sizes = sizes_to_try(text, inside);
    if (LG_UNLIKELY(sizes & kLarger))
      if (Match match = long_match(text, inside); match.size) return match;
    for (sizes &= ~kLarger; sizes; sizes ^= 1u << largest(sizes)) {
      Text token = token_of(largest(sizes));
      vocab_.prefetch(hash_padded_text(token_of(largest((sizes ^ 1u << largest(sizes)) | 1))));
      if (uint32_t id = vocab_.find(token, hash_padded_text(token)); id != LG_NO_ID) return {id, largest(sizes)};
    }
    return {};
  }

  // `inside(start)` is the longest match inside the word. Writes nothing, and returns false, if the word is unknown.
  template <class Inside>
  LG_INLINE bool cut(Text word, Output<uint32_t> ids, Output<lg_span> spans, Inside inside) const {
    uint32_t* next_id = ids.room(word.size);
    lg_span* next_span = spans ? spans.room(word.size) : nullptr;
    for (uint32_t start = 0; start < word.size;) {
      Match match = start ? inside(start) : longest(word, false);
      if (!match.size) return false;
      *next_id++ = match.id;
      if (next_span) *next_span++ = {start, start + match.size};
      start += match.size;
    }
    ids.commit(next_id);
    if (spans) spans.commit(next_span);
    return true;
  }

  void search_all(Batch& batch, size_t fresh) const {
    const size_t prefix_size = prefix_.size();
    for (size_t trying = 0, round = 0; fresh + trying; ++round) {
      for (size_t i = 0; i < fresh; ++i) {
        Search& search = batch.searches[batch.fresh[i]];
        Text rest{batch.text + search.start, size_t(search.end - search.start)};
        uint32_t sizes = sizes_to_try(rest, round);
        if (LG_UNLIKELY(sizes & kLarger) && long_match(rest, round).size) sizes = 0;
        if (round) put_prefix(batch.text + search.start);
        search.sizes = uint16_t(sizes & ~kLarger), search.failed = !search.sizes;
        batch.trying[trying] = batch.fresh[i], trying += !search.failed;
      }
      Text tokens[Batch::kWords];
      uint32_t found[Batch::kWords];
      for (size_t i = 0; i < trying; ++i) {
        const Search& search = batch.searches[batch.trying[i]];
        size_t before = prefix_size & -size_t(search.start != search.first);
        tokens[i] = {batch.text + search.start - before, before + largest(search.sizes)};
      }
      vocab_.find_all(trying, [&](size_t i) { return tokens[i]; }, found);
      size_t tried = std::exchange(trying, fresh = 0);
      for (size_t i = 0; i < tried; ++i) {
        uint16_t word = batch.trying[i];
        Search search = batch.searches[word];
        uint32_t size = largest(search.sizes), is_token = found[i] != LG_NO_ID;
        batch.ids[search.next_id] = found[i];
        search.next_id += is_token, search.start += size & -is_token, search.sizes ^= 1u << size;
        search.failed = !is_token & !search.sizes;
        batch.fresh[fresh] = word, fresh += is_token & (search.start < search.end);
        batch.trying[trying] = word, trying += !is_token & (search.sizes != 0);
        batch.searches[word] = search;
      }
    }
  }

  Vocab vocab_;
  std::vector<uint8_t> prefix_;
  Table<uint8_t> hints_;
  Trie trie_;                      // of the tokens that are longer than kShort
  uint32_t inside_ = Trie::kRoot;  // the node of the prefix
  bool continues_ = true;          // whether there is one
  std::optional<BackwardMatcher> backward_;
  uint32_t unknown_;
  size_t max_chars_;
};

}  // namespace lexigraft
