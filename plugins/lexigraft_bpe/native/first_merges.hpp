// From the bytes of many words to a row of ids, in which the merges that are sure to come have been made.
//
// While two bytes that merge are both still alone, no merge of a higher rank can happen. So their merge is sure if no
// earlier one could take either byte, which a look at the byte on each side decides; and making it at once changes
// nothing else if no earlier merge takes its result. The same holds for the two merges of a character of three bytes.
// This takes no branch, and makes a third to a half of all merges.
#pragma once

#include "byte_spelling.hpp"
#include "lanes.hpp"

namespace lexigraft::bpe {

// For a model that merges plainly, has no tied ranks, and whose pairs have buckets.
class FirstMerges {
 public:
  static constexpr size_t kMostBytes = 4096;

  FirstMerges(const Vocab& vocab, const TokenBytes& bytes, const ByteAlphabet& alphabet, const Triples& merges,
              const Ranks& ranks) {
    uint32_t ids[256];
    for (size_t byte = 0; byte < 256; ++byte) ids[byte] = std::min(vocab.find(alphabet.character(byte)), kAbsent);
    ids[kNoByte] = kBetween;
    for (size_t at = 0; at < borders_.size(); ++at)
      borders_[at] = {0, int32_t(ids[at % 256] & 2047), int32_t(ids[at % 256] >> 11), 0};

    Table<Token> tokens(vocab.id_limit());
    std::vector<uint32_t> short_rows;
    for (uint32_t row = 0; row < vocab.rows(); ++row) {
      Text token = bytes.row(row);
      if (!token.size) continue;
      bool is_head = (token.size == 1) | ((token.size == 2) & (token[0] >= 0xE0));
      bool is_tail = (token.size == 1) | ((token.size == 2) & is_continuation(token[0]) & is_continuation(token[1]));
      tokens[vocab.id_of_row(row)] = {token[0], token[token.size - 1], is_head, is_tail, 0};
      if ((token.size == 2) | ((token.size == 3) & (token[0] >> 4 == 0xE))) short_rows.push_back(row);
    }
    // From the last merge to the first, so that the earliest stays.
    for (size_t rank = merges.size(); rank--;) {
      if (rank >= kAhead)
        __builtin_prefetch(&tokens[merges[rank - kAhead].left]),
            __builtin_prefetch(&tokens[merges[rank - kAhead].right]);
      Token &left = tokens[merges[rank].left], &right = tokens[merges[rank].right];
      Border& border = borders_[left.last | right.first << 8];
      int32_t priority = left.first_use = right.first_use = priority_of(uint32_t(rank));
      border.takes_head_and_high = std::max(border.takes_head_and_high,
                                            (priority & -int32_t{right.is_head}) | (border.takes_head_and_high & 1023));
      border.takes_tail = std::max(border.takes_tail, priority & -int32_t{left.is_tail});
      spans_words_ |= (uint8_t(left.last - 'a') < 26) & (right.first == ' ');
    }
    for (uint32_t row : short_rows) {
      Text token = bytes.row(row);
      Symbol symbols[3];
      bool known = true;
      for (uint32_t at = 0; at < token.size; ++at)
        symbols[at] = {ids[token[at]] << 8, at}, known &= ids[token[at]] < kAbsent;
      uint32_t last_rank = 0;
      if (!known || merge_few(ranks, symbols, token.size, last_rank) != 1) continue;
      uint32_t made = symbols[0].id();
      if (priority_of(last_rank) <= tokens[made].first_use) continue;
      if (token.size == 2) {
        Border& border = borders_[token[0] | token[1] << 8];
        border.priority = priority_of(last_rank), border.made_and_low |= int32_t(made << 11);
      } else if (is_word(token)) {
        characters_[first_char(token)] = {priority_of(last_rank), made};
      }
    }
  }

  // Whether a merge joins a letter to the space after it.
  bool spans_words() const { return spans_words_; }

  // `text` has up to kMostBytes: kNoByte, and then each word followed by kNoByte. Its padding must be kNoByte too.
  // Returns the size of the row, or 0 if the vocabulary lacks one of the bytes.
  size_t make_row(Text text, uint32_t* row) const {
    return with_vectors([&](auto vectors) LG_LOOP { return make_row_with<decltype(vectors)>(text, row); });
  }

 private:
  static constexpr size_t kAhead = 16;
  static constexpr uint32_t kAbsent = PairTable::kSmall, kBetween = kAbsent + 1;

  // An earlier merge has a higher priority, and no merge has 0. The lowest ten bits are free.
  static int32_t priority_of(uint32_t rank) { return int32_t((PairTable::kSmall - rank) << 10); }

  // What can happen between two bytes. A head is a byte or the start of a character; a tail is a byte or the end of
  // one. The first byte's id is cut in two, and fills the free bits.
  struct Border {
    int32_t priority;  // of the merge of the two, if it may be made early
    int32_t made_and_low;
    int32_t takes_head_and_high;  // the priority of the first merge here whose right token is a head
    int32_t takes_tail;           // and of the first whose left token is a tail
  };
  struct Character {
    int32_t priority;  // of the later of its two merges
    uint32_t id;
  };
  struct Token {
    uint8_t first, last;
    bool is_head, is_tail;
    int32_t first_use;  // a priority
  };

  // Merges two or three symbols, and notes the highest rank that it took.
  static size_t merge_few(const Ranks& ranks, Symbol* symbols, size_t count, uint32_t& last_rank) {
    for (; count > 1; --count) {
      Merge merge = ranks.find(symbols[0].id(), symbols[1].id());
      Merge other = count == 3 ? ranks.find(symbols[1].id(), symbols[2].id()) : Merge{};
      last_rank = std::max(last_rank, std::min(merge.rank, other.rank));
      if (last_rank == Merge::kNoRank) break;
      if (other.rank < merge.rank)
        symbols[1].code = other.made << 8;
      else
        symbols[0].code = merge.made << 8, symbols[1] = symbols[count - 1];
    }
    return count;
  }

  template <class V>
  LG_INLINE size_t make_row_with(Text text, uint32_t* row) const {
    using Words = typename V::Words;
    using Ints = typename V::Ints;
    constexpr size_t kRoom = kMostBytes + 3 * kWidestVector;
    // By the place of the byte before each border, but `takes_head` by that of the byte after it.
    int32_t priority[kRoom], made[kRoom], takes_head[kRoom], takes_tail[kRoom];
    uint32_t* leads = row;
    size_t lead_count = 0;
    Words places, first, second, columns[4];
    read(places, kFirstPlaces), takes_head[0] = 0;
    for (size_t at = 0; at <= text.size + V::kSize; at += V::kSize, places += uint32_t{V::kSize}) {
      uint32_t offsets[V::kSize];
      V::widen(first, text.data + at), V::widen(second, text.data + at + 1);
      write(offsets, (first | second << 8) * uint32_t{sizeof(Border)});
      V::read_columns(borders_.data(), offsets, columns);
      write(priority + at, columns[0]), write(made + at, columns[1]);
      write(takes_head + at + 1, columns[2]), write(takes_tail + at, columns[3]);
      lead_count += V::compress(leads + lead_count, places, V::top_bits(first >> 4 == 0xE));
    }
    for (size_t i = 0; i < lead_count; ++i) {
      size_t at = leads[i];
      Character character =
          characters_[(text[at] & 0x0Fu) << 12 | (text[at + 1] & 0x3Fu) << 6 | (text[at + 2] & 0x3Fu)];
      int32_t sure = -int32_t(character.priority > std::max(takes_head[at], takes_tail[at + 2]));
      priority[at] |= sure & INT32_MAX, priority[at + 1] |= sure & INT32_MAX;
      made[at] ^= (made[at] ^ int32_t(character.id << 11)) & sure;
    }
    size_t size = 0;
    uint32_t taken = 0;
    Ints absent{};
    for (size_t at = 0; at < text.size; at += V::kSize) {
      Ints own, before, after, result, high;
      read(own, priority + at), read(before, takes_head + at), read(after, takes_tail + at + 1);
      read(result, made + at), read(high, takes_head + at + 1);
      // Of two merges with one rank, which are the same merge, the left one comes first.
      Ints sure = (own > before) & (own >= after), id = (result & 2047) | (high & 1023) << 11;
      absent |= id == int32_t{kAbsent};
      id = sure ? Ints(Words(result) >> 11) : id | ((id == int32_t{kBetween}) & int32_t{kGap});
      taken = taken >> V::kSize | V::top_bits(sure) << 1;
      size += V::compress(row + size, Words(id), ~taken & bits_before<V>(at, text.size));
    }
    return V::top_bits(absent) ? 0 : size;
  }

  Table<Border> borders_{1 << 16};  // by the two bytes, the first in the low half
  Table<Character> characters_{1 << 16};
  bool spans_words_ = false;
};

}  // namespace lexigraft::bpe
