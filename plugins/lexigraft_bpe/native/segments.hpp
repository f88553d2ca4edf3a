// The twin of segments.py.
#pragma once

#include <optional>
#include <string>

#include "lexigraft/buffer.hpp"
#include "lexigraft/json.hpp"
#include "lexigraft/parallel.hpp"
#include "lexigraft/table.hpp"
#include "lexigraft/vocab.hpp"

namespace lexigraft::bpe {

constexpr uint32_t kEnd = UINT32_MAX;
constexpr size_t kTaskWords = 1024;

// The text and the starts of a PackedCounts.
class PackedWords {
 public:
  PackedWords(nb::handle text, nb::handle starts) : text_(text), starts_(starts) {
    if (!starts_.count<uint64_t>() || start(size()) + LG_PADDING > text_.text().size)
      throw nb::value_error("the words are not packed as WordCounts packs them");
  }
  size_t size() const { return starts_.count<uint64_t>() - 1; }
  size_t tasks() const { return (size() + kTaskWords - 1) / kTaskWords; }
  size_t task_end(size_t task) const { return std::min(size(), (task + 1) * kTaskWords); }
  size_t start(size_t word) const { return starts_.data<uint64_t>()[word]; }
  Text joined(size_t first, size_t last) const { return text_.text().slice(start(first), start(last)); }
  Text operator[](size_t word) const { return joined(word, word + 1); }

 private:
  Borrowed text_, starts_;
};

// Calls action(place) for each character of a word: four times its code, plus 2 if it takes the prefix and 1 the
// suffix.
template <class Action>
LG_INLINE void each_character(Text word, bool prefixed, bool suffixed, Action action) {
  for (size_t at = 0, continues = 0; at < word.size; continues = 2 * prefixed) {
    size_t place = 4 * size_t{next_char(word.data, at)} + continues;
    action(place + (suffixed & (at == word.size)));
  }
}

// The symbols of some words, end to end.
struct Spelled {
  Buffer<uint32_t> symbols;
  uint32_t ends[kTaskWords];
  std::vector<uint32_t> known;  // for Speller: the id of each character that it has looked up, plus one
};

// Encodes counted words a task at a time.
class Speller {
 public:
  // `alphabet` is the vocabulary if the model has no merges, and so mostly gives a token for each character.
  Speller(nb::capsule kernel, nb::handle alphabet, std::string prefix, std::string suffix, bool byte_fallback,
          nb::handle text, nb::handle starts)
      : words(text, starts),
        owner_(kernel),
        kernel_(kernel_in(kernel)),
        prefix_(std::move(prefix)),
        suffix_(std::move(suffix)),
        byte_fallback_(byte_fallback) {
    if (!kernel_ || !kernel_->tokenize) throw nb::value_error("the kernel is not that of a model");
    if (!alphabet.is_none()) alphabet_.emplace(nb::cast<nb::capsule>(alphabet));
  }

  // Byte fallback spells the markers too.
  size_t most_symbols() const {
    size_t bytes = words.start(words.size());
    return bytes + byte_fallback_ * (bytes * prefix_.size() + words.size() * suffix_.size());
  }

  void spell(size_t task, Spelled& out, Watch& watch, size_t thread) const {
    size_t first = task * kTaskWords, count = words.task_end(task) - first;
    out.symbols.clear();
    if (Text text = words.joined(first, first + count); kernel_->tokenize_all && text.size < 1 << 20) {
      uint32_t bounds[kTaskWords + 1];
      for (size_t i = 0; i <= count; ++i) bounds[i] = uint32_t(words.start(first + i) - words.start(first));
      if (kernel_->tokenize_all(kernel_->self, text.data, bounds, count, out.symbols.buffer(), out.ends) == LG_OK)
        return;
      out.symbols.clear();
    }
    for (size_t i = 0; i < count; ++i) {
      Text word = words[first + i];
      if (!alphabet_ || !spell_by_characters(word, out))
        if (int status = kernel_->tokenize(kernel_->self, word.data, word.size, 0, out.symbols.buffer(), nullptr))
          throw Failure{status};
      if (out.symbols.size() >= kEnd) throw std::bad_alloc();
      out.ends[i] = uint32_t(out.symbols.size());
      if (word.size > kTaskWords) watch.check(thread);
    }
  }

  nb::bytes segment(size_t threads) const {
    std::vector<Buffer<uint32_t>> parts(words.tasks());
    {
      nb::gil_scoped_release released;
      Watch watch;
      std::vector<Spelled> spelled(threads);
      parallel_for(parts.size(), threads, watch, [&](size_t task, size_t thread) {
        Spelled& mine = spelled[thread];
        spell(task, mine, watch, thread);
        Buffer<uint32_t> ids;
        ids.room(mine.symbols.size() + kTaskWords);
        for (size_t i = 0, start = 0; i < words.task_end(task) - task * kTaskWords; start = mine.ends[i++])
          ids.append(mine.symbols.data() + start, mine.ends[i] - start), ids.push(kEnd);
        parts[task] = std::move(ids);
      });
    }
    size_t size = 0;
    for (const auto& part : parts) size += part.text().size;
    nb::bytes symbols(static_cast<const void*>(nullptr), size);
    char* out = PyBytes_AS_STRING(symbols.ptr());
    for (auto& part : parts) out = std::copy_n(part.text().view().data(), part.text().size, out), part = {};
    return symbols;
  }

  const PackedWords words;

 private:
  // False if the alphabet lacks one of them.
  LG_INLINE bool spell_by_characters(Text word, Spelled& out) const {
    uint32_t* next = out.symbols.room(word.size);
    bool whole = true;
    each_character(word, !prefix_.empty(), !suffix_.empty(), [&](size_t place) {
      uint32_t id = place < out.known.size() ? out.known[place] : 0;
      if (LG_UNLIKELY(!id)) id = look_up(place, out.known), whole &= id != 0;
      *next++ = id - 1;
    });
    if (whole) out.symbols.commit(next);
    return whole;
  }

  __attribute__((noinline)) uint32_t look_up(size_t place, std::vector<uint32_t>& known) const {
    uint8_t bytes[4];
    std::string token = place & 2 ? prefix_ : "";
    token.append(bytes, put_char(bytes, uint32_t(place / 4))).append(place & 1 ? suffix_ : "").append(8, '\0');
    if (place >= known.size()) known.resize(place + 1);
    return known[place] = alphabet_->find(Text(token).slice(0, token.size() - 8)) + 1;
  }

  nb::object owner_;
  const lg_kernel* kernel_;
  std::optional<Vocab> alphabet_;
  std::string prefix_, suffix_;
  bool byte_fallback_;
};

inline nb::dict count_characters(nb::handle text, nb::handle starts, nb::handle counts_object, bool prefixed,
                                 bool suffixed, size_t threads) {
  PackedWords words(text, starts);
  Borrowed counts(counts_object);
  if (counts.count<uint64_t>() != words.size()) throw nb::value_error("there must be one count for each word");
  std::vector<std::vector<__uint128_t>> parts(std::clamp<size_t>(words.tasks() / 16, 1, threads));
  {
    nb::gil_scoped_release released;
    Watch watch;
    parallel_for(words.tasks(), parts.size(), watch, [&](size_t task, size_t thread) {
      std::vector<__uint128_t> totals = std::move(parts[thread]);
      for (size_t i = task * kTaskWords, end = words.task_end(task); i < end; ++i) {
        uint64_t count = counts.data<uint64_t>()[i];
        each_character(words[i], prefixed, suffixed, [&](size_t place) {
          if (LG_UNLIKELY(place >= totals.size())) totals.resize(place + 1);
          totals[place] += count;
        });
      }
      parts[thread] = std::move(totals);
    });
  }
  nb::dict result;
  size_t places = 0;
  for (const auto& part : parts) places = std::max(places, part.size());
  for (size_t place = 0; place < places; ++place) {
    __uint128_t sum = 0;
    for (const auto& part : parts) sum += place < part.size() ? part[place] : 0;
    if (!sum) continue;
    nb::object total = nb::int_(uint64_t(sum >> 64)) << nb::int_(64) | nb::int_(uint64_t(sum));
    result[nb::make_tuple(nb::steal(PyUnicode_FromOrdinal(int(place / 4))), bool(place & 2), bool(place & 1))] = total;
  }
  return result;
}

}  // namespace lexigraft::bpe
