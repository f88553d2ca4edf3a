#include "matcher.hpp"

#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "lexigraft/simd.hpp"
#include "python_text.hpp"

namespace lexigraft {
namespace {

constexpr size_t kBatch = 256;

bool is_in(const std::vector<uint32_t>& boundaries, uint32_t c) {
  return (std::upper_bound(boundaries.begin(), boundaries.end(), c) - boundaries.begin()) % 2;
}

#if LG_SIMD
// Appends the positions whose next three bytes are in the three sets, until there is a batch of them.
LG_SIMD_CODE size_t sieve_simd(const uint8_t (*nibbles)[2][16], Text text, size_t& from, uint32_t* out) {
  size_t count = 0, at = from;
  for (; at < text.size && count < kBatch; at += simd::kBytes) {
    const uint8_t* bytes = text.data + at;
    simd::Bytes present = simd::in_set(simd::load(bytes), nibbles[0][0], nibbles[0][1]);
    if (!simd::any(present)) continue;
    for (size_t i = 1; i < 3; ++i) present &= simd::in_set(simd::load(bytes + i), nibbles[i][0], nibbles[i][1]);
    uint32_t mask = simd::top_bits(present) & ((uint64_t{1} << std::min(text.size - at, simd::kBytes)) - 1);
    uint32_t* next = out + count;
    count += __builtin_popcount(mask);
    while (mask)
      for (int i = 0; i < 8; ++i, mask &= mask - 1) *next++ = uint32_t(at) + __builtin_ctzll(mask | uint64_t{1} << 32);
  }
  return from = at, count;
}
#endif

TrieKeys keys_of(const std::vector<std::string>& texts) {
  TrieKeys keys;
  for (const std::string& text : texts) keys.emplace_back(Text(text), uint32_t(keys.size()));
  return keys;
}

}  // namespace

// Aho-Corasick on the reversed patterns. One pass from the end gives the longest pattern at every position, so it takes
// linear time on texts where restarting the trie at each position would not.
class Matcher::Backward {
 public:
  explicit Backward(const std::vector<std::string>& reversed)
      : trie_(keys_of(reversed)), fallback_(trie_.size(), Trie::kRoot), longest_(trie_.size(), LG_NO_ID) {
    std::vector<std::pair<const std::string*, uint32_t>> walks;
    for (const std::string& text : reversed) walks.emplace_back(&text, Trie::kRoot);
    for (size_t depth = 0; !walks.empty(); ++depth) {
      for (auto& [text, node] : walks) {
        uint32_t fallback = depth ? follow(fallback_[node], (*text)[depth]) : Trie::kRoot;
        trie_.step(node, (*text)[depth]);
        fallback_[node] = fallback;
        longest_[node] = trie_.value(node) != LG_NO_ID ? trie_.value(node) : longest_[fallback];
      }
      auto ended = [&](const auto& walk) { return walk.first->size() == depth + 1; };
      walks.erase(std::remove_if(walks.begin(), walks.end(), ended), walks.end());
    }
  }

  std::vector<uint32_t> longest_at_each(Text text) const {
    std::vector<uint32_t> patterns(text.size);
    uint32_t node = Trie::kRoot;
    for (size_t at = text.size; at--;) patterns[at] = longest_[node = follow(node, text[at])];
    return patterns;
  }

 private:
  uint32_t follow(uint32_t node, uint8_t byte) const {
    while (!trie_.step(node, byte) && node != Trie::kRoot) node = fallback_[node];
    return node;
  }

  Trie trie_;
  std::vector<uint32_t> fallback_, longest_;
};

Matcher::Matcher(nb::list patterns, std::vector<uint32_t> word, std::vector<uint32_t> space)
    : word_(std::move(word)), space_(std::move(space)), trie_(TrieKeys{}) {
  std::vector<std::string> texts;
  for (nb::handle pattern : patterns) {
    texts.emplace_back(utf8_of(pattern[0]).view());
    auto flag = [&](int at) { return nb::cast<bool>(pattern[at]); };
    patterns_.push_back({texts.back(), nb::cast<uint32_t>(pattern[1]), flag(2), flag(3), flag(4), flag(5)});
  }
  trie_ = Trie(keys_of(texts));
  for (const Pattern& pattern : patterns_) {
    Text text(pattern.text);
    for (size_t i = 0; i < kSieved; ++i)
      if (i < text.size)
        nibbles_[i][text[i] >> 7][text[i] & 15] |= uint8_t(1 << (text[i] >> 4 & 7));
      else
        std::memset(nibbles_[i], 0xFF, sizeof nibbles_[i]);
    uint64_t mask = text.size >= 8 ? UINT64_MAX : (uint64_t{1} << 8 * text.size) - 1;
    masks_[text[0]] = masks_[text[0]] ? masks_[text[0]] & mask : mask;
    for (size_t i = 1; i < text.size; ++i) pairs_.set(text[i - 1] << 8 | text[i]);
  }
  auto same_first = [&](const std::string& text) { return text[0] == texts[0][0]; };
  if (!texts.empty() && std::all_of(texts.begin(), texts.end(), same_first)) only_first_ = uint8_t(texts[0][0]);
  for (std::string& text : texts) hashes_.set(hash(Text(text.append(8, '\0')).data));
}

Matcher::~Matcher() { delete backward_.load(); }

// Threads that need it at once each build it, and one copy is kept: a lock here could be held across a fork.
const Matcher::Backward& Matcher::backward() const {
  const Backward* kept = backward_.load();
  if (kept) return *kept;
  std::vector<std::string> reversed;
  for (const Pattern& pattern : patterns_) reversed.emplace_back(pattern.text.rbegin(), pattern.text.rend());
  auto built = std::make_unique<Backward>(reversed);
  return backward_.compare_exchange_strong(kept, built.get()) ? *built.release() : *kept;
}

// The next positions from `at` on that pass the first two sieves.
size_t Matcher::candidates(Text text, size_t& at, uint32_t* out) const {
  size_t count = 0, kept = 0;
  if (only_first_ >= 0) {
    const void* next = std::memchr(text.data + at, only_first_, text.size - at);
    at = next ? size_t(static_cast<const uint8_t*>(next) - text.data) : text.size;
    text.size = std::min(text.size, at + 256);
  }
#if LG_SIMD
  if (use_simd()) count = sieve_simd(nibbles_, text, at, out);
#endif
  for (; !use_simd() && at < text.size && count < kBatch; ++at)
    out[count] = uint32_t(at), count += masks_[text[at]] != 0;
  for (size_t i = 0; i < count; ++i) out[kept] = out[i], kept += hashes_[hash(text.data + out[i])];
  return kept;
}

template <class Found>
void Matcher::search(Text text, Found found) const {
  uint32_t starts[kBatch + 40];
  size_t done = 0, steps = 0;
  for (size_t at = 0; at < text.size; at = std::max(at, done)) {
    for (size_t i = 0, count = candidates(text, at, starts); i < count; ++i) {
      size_t start = starts[i], end = start;
      if (start < done) continue;
      if (steps > 16 * start + 4096) {
        std::vector<uint32_t> longest = backward().longest_at_each(text.slice(start, text.size));
        for (at = start; at < text.size; ++at)
          if (uint32_t index = longest[at - start]; index != LG_NO_ID)
            found(at, patterns_[index]), at += patterns_[index].text.size() - 1;
        return;
      }
      uint32_t node = Trie::kRoot, longest = LG_NO_ID;
      for (; end < text.size && trie_.step(node, text[end]); ++end)
        if (trie_.value(node) != LG_NO_ID) longest = trie_.value(node);
      steps += end - start;
      if (longest != LG_NO_ID) found(start, patterns_[longest]), done = start + patterns_[longest].text.size();
    }
  }
}

void Matcher::cut(Text text, bool skip_special, Buffer<Match>& out) const {
  auto before = [&](const std::vector<uint32_t>& set, size_t at) {
    return at && is_in(set, previous_char(text.data, at));
  };
  auto after = [&](const std::vector<uint32_t>& set, size_t at) {
    return at < text.size && is_in(set, next_char(text.data, at));
  };
  out.clear();
  size_t done = 0, spaces_end = 0;
  search(text, [&](size_t start, const Pattern& pattern) {
    size_t end = start + pattern.text.size();
    if (pattern.special && skip_special) return;
    if (pattern.single_word && (before(word_, start) || after(word_, end))) return;
    if (pattern.lstrip) {
      while (start > done && before(space_, start)) previous_char(text.data, start);
      start = std::max(start, done);
    }
    if (pattern.rstrip) {
      for (spaces_end = std::max(spaces_end, end); after(space_, spaces_end);) next_char(text.data, spaces_end);
      end = spaces_end;
    }
    if (done < start) out.push({uint32_t(done), uint32_t(start), LG_NO_ID});
    if (start < end) out.push({uint32_t(start), uint32_t(end), pattern.id});
    done = end;
  });
  if (!out.empty() && done < text.size) out.push({uint32_t(done), uint32_t(text.size), LG_NO_ID});
}

void bind_matcher(nb::module_& module) {
  nb::class_<Matcher>(module, "Matcher").def(nb::init<nb::list, std::vector<uint32_t>, std::vector<uint32_t>>());
}

}  // namespace lexigraft
