// The twin of segments.py.
#pragma once

#include "lexigraft/parallel.hpp"
#include "model.hpp"

namespace lexigraft::bpe {

constexpr uint32_t kEnd = UINT32_MAX;

// The text and the starts of a PackedCounts.
class PackedWords {
 public:
  PackedWords(nb::handle text, nb::handle starts) : text_(text), starts_(starts) {
    if (!starts_.count<uint64_t>() || start(size()) + LG_PADDING > text_.text().size)
      throw nb::value_error("the words are not packed as WordCounts packs them");
  }
  size_t size() const { return starts_.count<uint64_t>() - 1; }
  Text operator[](size_t word) const { return text_.text().slice(start(word), start(word + 1)); }

 private:
  size_t start(size_t word) const { return starts_.data<uint64_t>()[word]; }

  Borrowed text_, starts_;
};

inline nb::bytes segment(const Encoder& encoder, nb::handle text, nb::handle starts, size_t threads) {
  constexpr size_t kTask = 1024;
  PackedWords words(text, starts);
  std::vector<Buffer<uint32_t>> parts((words.size() + kTask - 1) / kTask);
  {
    nb::gil_scoped_release released;
    Watch watch;
    parallel_for(parts.size(), threads, watch, [&](size_t task, size_t thread) {
      Buffer<uint32_t> ids;
      for (size_t word = task * kTask; word < std::min(words.size(), (task + 1) * kTask); ++word) {
        if (int status = encoder.tokenize(words[word], 0, 0, ids, nullptr); status < 0) throw Failure{status};
        ids.push(kEnd);
        if (!thread && words[word].size > kTask) watch.poll();
      }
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

inline nb::dict count_characters(nb::handle text, nb::handle starts, nb::handle counts_object, bool prefixed,
                                 bool suffixed) {
  PackedWords words(text, starts);
  Borrowed counts(counts_object);
  if (counts.count<uint64_t>() != words.size()) throw nb::value_error("there must be one count for each word");
  std::vector<__uint128_t> totals;  // four for each character
  {
    nb::gil_scoped_release released;
    Watch watch;
    for (size_t i = 0; i < words.size(); ++i) {
      Text word = words[i];
      uint64_t count = counts.data<uint64_t>()[i];
      for (size_t at = 0, continues = 0; at < word.size; continues = 2 * prefixed) {
        size_t place = 4 * size_t{next_char(word.data, at)} + continues;
        place += suffixed & (at == word.size);
        if (LG_UNLIKELY(place >= totals.size())) totals.resize(place + 1);
        totals[place] += count;
      }
      if (i % 4096 == 0) watch.poll();
    }
  }
  nb::dict result;
  for (size_t place = 0; place < totals.size(); ++place) {
    if (!totals[place]) continue;
    nb::object total = nb::int_(uint64_t(totals[place] >> 64)) << nb::int_(64) | nb::int_(uint64_t(totals[place]));
    result[nb::make_tuple(nb::steal(PyUnicode_FromOrdinal(int(place / 4))), bool(place & 2), bool(place & 1))] = total;
  }
  return result;
}

}  // namespace lexigraft::bpe
