// The Encoder for a byte-level pipeline. It takes words as bytes, before they are written as characters.
#pragma once

#include "first_merges.hpp"
#include "model.hpp"

namespace lexigraft::bpe {

class ByteEncoder {
 public:
  static bool suits(const Encoder& encoder) {
    return encoder.merges_plainly() && encoder.merges_in_lanes() && !encoder.ranks().has_ties();
  }

  ByteEncoder(std::shared_ptr<const Encoder> encoder, const ByteAlphabet& alphabet, const TokenBytes& bytes)
      : encoder_(std::move(encoder)),
        alphabet_(alphabet),
        first_merges_(encoder_->vocab(), bytes, alphabet, encoder_->merges(), encoder_->ranks()) {
    if (!encoder_->ignores_merges()) return;
    const Vocab& vocab = encoder_->vocab();
    tokens_ = Table<uint32_t>(power_of_two_at_least(vocab.rows() / 2 + 1));
    for (uint32_t row = 0; row < vocab.rows(); ++row) {
      uint64_t hash = quick_hash(bytes.row(row));
      tokens_[hash & (tokens_.size() - 1)] |= filter_bits(hash);
    }
  }

  // The words of such a model are phrases, for which Encoder has a better way.
  bool spans_words() const { return first_merges_.spans_words(); }

  // For each of the first rows, the id that the model gives for its bytes if that is one token, or else LG_NO_ID.
  std::vector<uint32_t> whole_words(const TokenBytes& bytes, uint32_t rows) const {
    constexpr uint32_t kAtOnce = 2048;
    std::vector<uint32_t> whole(rows, LG_NO_ID);
    if (encoder_->ignores_merges()) {
      for (uint32_t row = 0; row < rows; ++row)
        if (Text word = bytes.row(row); word.size && !has_no_byte(word)) whole[row] = encoder_->vocab().id_of_row(row);
      return whole;
    }
    Buffer<uint32_t> ids;
    for (uint32_t first = 0; first < rows; first += kAtOnce) {
      uint32_t ends[kAtOnce + 1] = {0}, count = std::min(kAtOnce, rows - first);
      ids.clear();
      for (uint32_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && is_word(bytes.row(first + end));) ++end;
        if (tokenize_all({bytes.row(0).data, 0}, bytes.starts() + first + start, end - start, ids, ends + start + 1) !=
            LG_OK)
          return whole;
        if (end < count) ends[end + 1] = ends[end];
      }
      for (uint32_t at = 0; at < count; ++at)
        if (ends[at + 1] - ends[at] == 1) whole[first + at] = ids[ends[at]];
    }
    return whole;
  }

  int tokenize(Text, uint64_t, Output<uint32_t>, Output<lg_span>) const { return LG_DEFER; }

  int tokenize_all(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends) const {
    constexpr size_t kMost = FirstMerges::kMostBytes;
    uint8_t bytes[kMost + 2 * LG_PADDING];
    uint32_t row[kMost + LG_PADDING];
    size_t first_id = ids.size();
    bytes[0] = kNoByte;
    // The few words of a line would each wait for the filter alone.
    for (size_t at = 0; encoder_->ignores_merges() && count <= 4 && at < count; ++at)
      __builtin_prefetch(&tokens_[quick_hash(text.slice(bounds[at], bounds[at + 1])) & (tokens_.size() - 1)]);
    for (size_t first = 0, end = 0; first < count; first = end) {
      size_t size = 1;
      for (; end < count && size + bounds[end + 1] - bounds[end] < kMost; ++end) {
        Text word = text.slice(bounds[end], bounds[end + 1]);
        word.size <= 32 ? std::memcpy(bytes + size, word.data, 32) : std::memcpy(bytes + size, word.data, word.size);
        size += word.size, bytes[size++] = kNoByte;
      }
      std::memset(bytes + size, kNoByte, LG_PADDING);
      size_t places = end > first ? first_merges_.make_row({bytes, size}, row) : (++end, 0);
      if (places)
        Lanes::merge(encoder_->ranks(), encoder_->merges().begin(), row, places, ids, ends + first);
      else if (int status = tokenize_spelt(text, bounds + first, end - first, ids, ends + first); status != LG_OK)
        return status;
    }
    if (encoder_->ignores_merges()) restore_whole_tokens(text, bounds, count, ids, first_id, ends);
    return LG_OK;
  }

 private:
  // Of the first 16 bytes, the last eight, and the size.
  static LG_INLINE uint64_t quick_hash(Text word) {
    size_t skipped = word.size - std::min<size_t>(word.size, 8);
    return mix(load_head(word.data, word.size) + word.size,
               load_head(word.data + 8, skipped) + 3 * load_head(word.data + skipped, word.size));
  }
  static LG_INLINE uint32_t filter_bits(uint64_t hash) {
    return 1u << (hash >> 59) | 1u << (hash >> 54 & 31) | 1u << (hash >> 49 & 31) | 1u << (hash >> 44 & 31);
  }

  // For a very long word, or words with a byte that the vocabulary lacks.
  __attribute__((noinline)) int tokenize_spelt(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids,
                                               uint32_t* ends) const {
    Buffer<uint8_t> spelt;
    Buffer<uint32_t> places;
    places.push(0);
    for (size_t at = 0; at < count; ++at)
      alphabet_.spell(text.slice(bounds[at], bounds[at + 1]), spelt), places.push(uint32_t(spelt.size()));
    return encoder_->tokenize_all(spelt.text(), places.data(), count, ids, ends);
  }

  // With `ignore_merges`. The merges build nearly every token from its bytes, so it is cheapest to merge each word, and
  // then to look for the few that came out in parts but are in the vocabulary.
  void restore_whole_tokens(Text text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, size_t first_id,
                            uint32_t* ends) const {
    constexpr size_t kAtOnce = 64;
    std::vector<std::pair<size_t, uint32_t>> found;
    Buffer<uint8_t> spelt;
    auto word = [&](size_t at) { return text.slice(bounds[at], bounds[at + 1]); };
    auto start = [&](size_t at) { return at ? ends[at - 1] : first_id; };
    for (size_t first = 0; first < count; first += kAtOnce) {
      uint64_t hashes[kAtOnce];
      size_t size = std::min(kAtOnce, count - first);
      for (size_t i = 0; i < size; ++i)
        __builtin_prefetch(&tokens_[(hashes[i] = quick_hash(word(first + i))) & (tokens_.size() - 1)]);
      for (size_t i = 0, at = first; i < size; ++i, ++at) {
        uint32_t missing = ~tokens_[hashes[i] & (tokens_.size() - 1)] & filter_bits(hashes[i]);
        if (LG_LIKELY(missing | (ends[at] - start(at) < 2))) continue;
        spelt.clear(), alphabet_.spell(word(at), spelt);
        if (uint32_t id = encoder_->vocab().find(spelt.text()); id != LG_NO_ID) found.emplace_back(at, id);
      }
    }
    if (found.empty()) return;
    uint32_t* all = ids.data();
    auto whole = found.begin();
    size_t from = start(whole->first), to = from;
    for (size_t at = whole->first; at < count; from = std::exchange(ends[at++], uint32_t(to))) {
      if (whole != found.end() && whole->first == at)
        all[to++] = whole++->second;
      else
        std::memmove(all + to, all + from, 4 * (ends[at] - from)), to += ends[at] - from;
    }
    ids.resize(to);
  }

  std::shared_ptr<const Encoder> encoder_;
  ByteAlphabet alphabet_;
  FirstMerges first_merges_;
  Table<uint32_t> tokens_;  // with `ignore_merges`, a Bloom filter of their bytes
};

// The result of BpeEncoder.byte_kernel.
inline nb::object byte_kernel(std::shared_ptr<const Encoder> encoder, nb::bytes characters, uint32_t most_words) {
  if (!ByteEncoder::suits(*encoder)) return nb::none();
  ByteAlphabet alphabet(Borrowed(characters).text());
  TokenBytes bytes(encoder->vocab(), alphabet);
  uint32_t rows = encoder->vocab().rows();
  auto model = std::make_unique<ByteEncoder>(std::move(encoder), alphabet, bytes);
  if (model->spans_words()) return nb::none();
  rows = std::min(rows, most_words);
  std::vector<uint32_t> ids = model->whole_words(bytes, rows);
  return nb::make_tuple(model_kernel<true>(std::move(model)),
                        to_bytes(bytes.row(0).data, bytes.starts()[rows] + LG_PADDING),
                        to_bytes(bytes.starts(), rows + 1), to_bytes(ids.data(), rows));
}

}  // namespace lexigraft::bpe
