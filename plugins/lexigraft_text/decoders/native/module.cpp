// The decoders' kernels. Each is the twin of the Python class that it is named for.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "lexigraft/find.hpp"
#include "lexigraft/kernel.hpp"

namespace lexigraft {
namespace {

using Bytes = Output<uint8_t>;
using View = std::string_view;

void write(Bytes out, Text text) { out.append(text.data, text.size); }
bool starts_with(View text, View start) { return text.substr(0, start.size()) == start; }
bool ends_with(View text, View end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

// `pattern` is not empty.
void write_replaced(Bytes out, Text text, View pattern, View content) {
  size_t done = 0;
  for_each_match(text, pattern, [&](size_t at) {
    write(out, text.slice(done, at)), write(out, content);
    done = at + pattern.size();
  });
  write(out, text.slice(done, text.size));
}

struct Replace {
  std::string pattern, content;

  int decode(Text token, uint32_t, Bytes out) const { return write_replaced(out, token, pattern, content), LG_OK; }
};

struct BpeDecoder {
  std::string suffix;

  int decode(Text token, uint32_t position, Bytes out) const {
    return write_replaced(out, token, suffix, position & LG_LAST ? "" : " "), LG_OK;
  }
};

struct Metaspace {
  std::string replacement;
  bool prepends;

  int decode(Text token, uint32_t position, Bytes out) const {
    bool prepended = prepends && position & LG_FIRST && starts_with(token.view(), replacement);
    return write_replaced(out, token.slice(prepended ? replacement.size() : 0, token.size), replacement, " "), LG_OK;
  }
};

struct Strip {
  std::string content;
  size_t start, stop;

  int decode(Text token, uint32_t, Bytes out) const {
    View text = token.view();
    for (size_t left = start; left && starts_with(text, content); --left) text.remove_prefix(content.size());
    for (size_t left = stop; left && ends_with(text, content); --left) text.remove_suffix(content.size());
    return write(out, text), LG_OK;
  }
};

struct Fuse {
  int decode(Text token, uint32_t, Bytes out) const { return write(out, token), LG_OK; }
};

using Cleanups = std::vector<std::pair<std::string, std::string>>;

class WordPiece {
 public:
  WordPiece(std::string prefix, Cleanups cleanups) : prefix_(std::move(prefix)), cleanups_(std::move(cleanups)) {
    for (const auto& cleanup : cleanups_) after_space_[uint8_t(cleanup.first[1])] = true;
  }

  int decode(Text token, uint32_t position, Bytes out) const {
    size_t start = out.size();
    if (!(position & LG_FIRST)) {
      if (starts_with(token.view(), prefix_))
        token = token.slice(prefix_.size(), token.size);
      else
        out.push(' ');
    }
    write(out, token);
    if (may_need_cleanup(out, start)) clean_up(out, start);
    return LG_OK;
  }

 private:
  bool may_need_cleanup(Bytes out, size_t start) const {
    for (size_t at = start; at + 1 < out.size(); ++at)
      if (out.data()[at] == ' ' && after_space_[out.data()[at + 1]]) return true;
    return false;
  }

  void clean_up(Bytes out, size_t start) const {
    for (const auto& [spaced, closed] : cleanups_) {
      View written = Text(out.data() + start, out.size() - start).view();
      if (written.find(spaced) == View::npos) continue;
      std::string text(written);
      out.resize(start);
      write_replaced(out, View(text), spaced, closed);
    }
  }

  std::string prefix_;
  Cleanups cleanups_;
  std::array<bool, 256> after_space_{};  // the second bytes of what is cleaned up
};

struct ByteFallback {
  int decode(Text token, uint32_t position, Bytes out) const {
    // An empty token parts two runs of bytes, which the joined bytes would not show.
    if (!token.size && !(position & LG_FIRST)) return LG_DEFER;
    if (token.size == 6 && !(position & LG_LITERAL) && starts_with(token.view(), "<0x") && token[5] == '>')
      if (int high = digit(token[3]), low = digit(token[4]); high >= 0 && low >= 0)
        return out.push(uint8_t(high * 16 + low)), LG_OK;
    return write(out, token), LG_OK;
  }

  static int digit(uint8_t c) {
    uint8_t decimal = c - '0', letter = (c | 0x20) - 'a';
    return decimal < 10 ? decimal : letter < 6 ? letter + 10 : -1;
  }
};

class ByteLevel {
 public:
  explicit ByteLevel(Text alphabet) {
    for (size_t at = 0, byte = 0; at < alphabet.size; ++byte) {
      uint32_t c = next_char(alphabet.data, at);
      bytes_.resize(std::max<size_t>(bytes_.size(), c + 1), kNone);
      bytes_[c] = int16_t(byte);
    }
  }

  int decode(Text token, uint32_t position, Bytes out) const {
    if (position & LG_LITERAL || !spell(token, out)) write(out, token);
    return LG_OK;
  }

 private:
  static constexpr int16_t kNone = -1;

  // Writes nothing if a character is outside the alphabet.
  bool spell(Text token, Bytes out) const {
    uint8_t* to = out.room(token.size);
    for (size_t at = 0; at < token.size;) {
      uint32_t c = next_char(token.data, at);
      if (c >= bytes_.size() || bytes_[c] == kNone) return false;
      *to++ = uint8_t(bytes_[c]);
    }
    return out.commit(to), true;
  }

  std::vector<int16_t> bytes_;  // by code point
};

template <class Decoder>
nb::capsule offer(Decoder decoder, uint32_t flags = 0) {
  return decode_kernel(std::make_unique<Decoder>(std::move(decoder)), flags);
}

}  // namespace
}  // namespace lexigraft

NB_MODULE(_native, module) {
  using namespace lexigraft;
  using std::string;
  nb::set_leak_warnings(false);
  module.def("byte_fallback", [] { return offer(ByteFallback{}, LG_BYTES | LG_EACH_BAD_BYTE); });
  module.def("byte_level", [](string alphabet) { return offer(ByteLevel(View(alphabet)), LG_BYTES | LG_JOINS); });
  module.def("end_of_word", [](string suffix) { return offer(BpeDecoder{suffix}); });
  module.def("fuse", [] { return offer(Fuse{}, LG_JOINS); });
  module.def("metaspace", [](string replacement, bool prepends) { return offer(Metaspace{replacement, prepends}); });
  module.def("replace", [](string pattern, string content) { return offer(Replace{pattern, content}); });
  module.def("strip", [](string content, size_t start, size_t stop) { return offer(Strip{content, start, stop}); });
  module.def("wordpiece", [](string prefix, Cleanups cleanups) { return offer(WordPiece(prefix, cleanups)); });
}
