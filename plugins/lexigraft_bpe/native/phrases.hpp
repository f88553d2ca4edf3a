// Encoding words that are really phrases, as a model gets them if its tokens may span several words.
//
// Such a model has learned to join words only after many merges inside them. Until the rank of the first merge that
// joins a word to the space after it, each part of a phrase merges on its own, so the result for a part can be cached.
// The later merges then start from a few tokens, not from many characters.
#pragma once

#include <atomic>

#include "characters.hpp"
#include "lanes.hpp"
#include "lexigraft/handles.hpp"
#include "lexigraft/word_table.hpp"

namespace lexigraft::bpe {

// The size of the space that starts at `at`, in any of its spellings, or 0.
LG_INLINE size_t space_size(const uint8_t* at) {
  uint32_t bytes = load<uint32_t>(at);
  return ((bytes & 0xFF) == ' ') + 2 * ((bytes & 0xFFFF) == 0xA0C4) + 3 * ((bytes & 0xFFFFFF) == 0x8196E2);  // Ġ and ▁
}

// Whether a sample of the text often has a space after something visible, inside a word.
inline bool are_phrases(Text text, const uint32_t* bounds, size_t count) {
  constexpr size_t kPlaces = 8, kWindow = 32;
  size_t found = 0;
  if (!text.size || text.size < 8 * count) return false;
  for (size_t place = 0; place < kPlaces; ++place) {
    size_t at = text.size * place / kPlaces;
    size_t end = std::min<size_t>(*std::upper_bound(bounds, bounds + count, at), at + kWindow);
    while (is_continuation(text[at])) --at;
    for (bool visible = false; at < end; at += char_size(text[at])) {
      found += visible && space_size(text.data + at);
      visible = !space_size(text.data + at) && load<uint16_t>(text.data + at) != 0x8AC4;  // Ċ
    }
  }
  return found >= 2;
}

// Where a phrase falls into parts that no merge below `limit()` crosses.
class PartCuts {
 public:
  // For a regular model with no markers, all of whose merges join tokens that are named by their text.
  PartCuts(const Vocab& vocab, const Triples& merges, const Ranks& ranks) : cuts_(256 * 256) {
    std::vector<uint32_t> first_ranks(cuts_.size(), Merge::kNoRank);
    for (uint32_t place = 0; place < merges.size(); ++place) {
      Triple merge = merges[place];
      Text left = vocab.token(merge.left), right = vocab.token(merge.right);
      uint32_t& rank = first_ranks[left[left.size - 1] << 8 | code(right.data)];
      rank = std::min(rank, ranks.has_ties() ? ranks.find(merge.left, merge.right).rank : place);
    }
    for (uint32_t letter = 'a'; letter <= 'z'; ++letter) limit_ = std::min(limit_, first_ranks[letter << 8 | ' ']);
    for (size_t at = 0; at < cuts_.size(); ++at) cuts_[at] = first_ranks[at] >= limit_;
    // Other scripts are cut only at spaces, since parts of a character or two would gain nothing.
    for (size_t left = 0; left < 256; ++left) std::fill_n(&cuts_[left << 8 | 0x80], 0x80, 0);
  }

  uint32_t limit() const { return limit_; }

  // Appends the end of each part of text[start : end], and then `end` again, which makes an empty part.
  void cut(Text text, uint32_t start, uint32_t end, Output<uint32_t> bounds) const {
    for (uint32_t block = start + 1; block < end; block += 32) {
      uint32_t places = candidates(text.data + block), *out = bounds.room(32);
      if (end - block < 32) places &= (1u << (end - block)) - 1;
      for (; places; places &= places - 1) {
        uint32_t at = block + __builtin_ctz(places);
        *out = at, out += cuts_[text[at - 1] << 8 | code(text.data + at)];
      }
      bounds.commit(out);
    }
    if (start < end) bounds.push(end);
    bounds.push(end);
  }

 private:
  using Bytes = simd::Sixteen;

  // The first byte of a character, but that of the plain character for a space or a line feed.
  static LG_INLINE uint32_t code(const uint8_t* at) {
    uint32_t bytes = load<uint32_t>(at), two = bytes & 0xFFFF, first = bytes & 0xFF;
    return first - (two == 0xA0C4) * (0xC4 - ' ') - (two == 0x8AC4) * (0xC4 - '\n') -
           ((bytes & 0xFFFFFF) == 0x8196E2) * (0xE2 - ' ');
  }

  // A bit for each of 32 places at which a space, a line feed or ASCII starts, except inside a run of letters.
  static LG_INLINE uint32_t candidates(const uint8_t* block) {
    uint32_t places = 0;
    for (size_t half = 0; half < 32; half += 16) {
      Bytes before = load<Bytes>(block + half - 1), here = load<Bytes>(block + half),
            next = load<Bytes>(block + half + 1);
      auto in_run = (((here | 0x20) - 'a' < 26) & ((before | 0x20) - 'a' < 26)) | (here == before);
      auto wanted = ((here < 0x80) & ~in_run) | ((here == 0xC4) & ((next == 0xA0) | (next == 0x8A))) |
                    ((here == 0xE2) & (next == 0x96));
      places |= simd::top_bits(Bytes(wanted)) << half;
    }
    return places;
  }

  std::vector<uint8_t> cuts_;  // by the byte before a place, and the code of the character after it
  uint32_t limit_ = Merge::kNoRank;
};

// One thread's cache of the tokens of parts.
class PartCache {
 public:
  PartCache() { tokens_.room(1); }

  // Appends the tokens of each part to `row`, and a gap for each empty one. `encode(text, bounds, count, ids, ends)` is
  // given the new parts. If it returns false then so does this, and the cache must not be used again.
  template <class Encode>
  bool append_tokens(Text text, Pieces all, Output<uint32_t> row, Encode encode) {
    for (size_t done = 0; done < all.count; done += kAtOnce) {
      Pieces parts = all.slice(done, std::min(done + kAtOnce, all.count));
      if (tokens_.size() > kMaxTokens || (table_.crowded(parts.count) && !table_.can_grow())) *this = PartCache();
      while (table_.crowded(parts.count) && table_.can_grow()) table_.grow();
      look_up(text, parts);
      ids_.clear(), ends_.clear(), ends_.push(0), settled_.clear();
      if (!slots_.empty() && !encode(text_.text(), bounds_.data(), slots_.size(), ids_, ends_.room(slots_.size())))
        return false;
      for (size_t part = 0; part < slots_.size(); ++part) {
        uint32_t count = ends_[part + 1] - ends_[part], handle = Handle::of(part, Handle::kNew);
        if (slots_[part] && count < Handle::kNew)
          handle = slots_[part]->value = keep_ids(tokens_, &ids_[ends_[part]], count);
        else if (slots_[part])
          *slots_[part] = {};
        settled_.push(handle);
      }
      uint32_t* handles = handles_.data();
      for (size_t at = 0; at < parts.count; ++at) handles[at] |= -uint32_t(!handles[at]) & Handle::of(kGap, 1);
      settle_handles(handles, parts.count, settled_.data());
      append_handles(handles, parts.count, tokens_.data(), row, marks_,
                     [&](uint32_t part) { append_ids(row, &ids_[ends_[part]], ends_[part + 1] - ends_[part]); });
    }
    return true;
  }

 private:
  static constexpr size_t kAtOnce = 1 << 14, kMaxTokens = 1 << 23;

  void look_up(Text text, Pieces parts) {
    text_.clear(), bounds_.clear(), bounds_.push(0), slots_.clear();
    uint32_t* handles = handles_.room(parts.count + Handle::kAhead);
    for (size_t done = 0; done < parts.count; done += WordBlock::kCapacity) {
      block_.clear(), block_.add(text, parts.slice(done, std::min(done + WordBlock::kCapacity, parts.count)));
      table_.look_up(block_, handles + done, [&](size_t at, WordTable::Slot* slot) {
        uint32_t handle = Handle::of(slots_.size(), Handle::kNew);
        text_.append(block_[at].data, block_[at].size), bounds_.push(uint32_t(text_.size())), slots_.push(slot);
        if (slot) table_.fill(*slot, block_[at], handle);
        return handle;
      });
    }
  }

  WordTable table_;
  Buffer<uint32_t> tokens_, handles_, marks_;  // it has no marks
  WordBlock block_;
  // The new parts, and their tokens.
  Buffer<uint8_t> text_;
  Buffer<uint32_t> bounds_, ids_, ends_, settled_;
  Buffer<WordTable::Slot*> slots_;
};

// All that a model needs for phrases. It is made when the first of them come.
struct Phrases {
  Phrases(PartCuts cuts, WholeCharacters whole_characters)
      : cuts(std::move(cuts)), whole_characters(std::move(whole_characters)) {}
  ~Phrases() {
    for (auto& cache : idle) delete cache.load();
  }

  // These take no lock, which a fork could inherit.
  std::unique_ptr<PartCache> borrow() {
    for (auto& cache : idle)
      if (PartCache* found = cache.load() ? cache.exchange(nullptr) : nullptr) return std::unique_ptr<PartCache>(found);
    return std::make_unique<PartCache>();
  }
  void give_back(std::unique_ptr<PartCache> borrowed) {
    for (auto& cache : idle)
      if (PartCache* none = nullptr; cache.compare_exchange_strong(none, borrowed.get()))
        return void(borrowed.release());
  }

  PartCuts cuts;
  WholeCharacters whole_characters;  // those that the merges below the limit build
  std::atomic<PartCache*> idle[64] = {};
};

}  // namespace lexigraft::bpe
