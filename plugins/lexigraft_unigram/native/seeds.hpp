// The twin of seeds.py: the nodes of a suffix tree, read off a suffix array.
#pragma once

#include <map>
#include <numeric>

#include "corpus.hpp"
#include "lexigraft/table.hpp"

namespace lexigraft::unigram {

class Shape {
 public:
  using Kinds = std::map<uint32_t, uint8_t>;
  using Pairs = std::vector<std::pair<uint8_t, uint8_t>>;

  // `kinds` has every character of the corpus, and each kind is below 8.
  Shape(const Kinds& kinds, const Pairs& neighbours, size_t max_length)
      : kinds_(kinds.empty() ? 0 : kinds.rbegin()->first + 1), max_length_(max_length) {
    for (auto [c, kind] : kinds) kinds_[c] = kind;
    for (auto [left, right] : neighbours) neighbours_ |= uint64_t{1} << (left * 8 + right);
  }

  // Calls visit(start, end, opening) for the longest piece from each place in a word, if it has two characters or more.
  // `opening` is a hash of those two.
  template <class Visit>
  void each_suffix(Text word, Visit visit) const {
    uint32_t following = 0;
    for (size_t start = word.size, end = start, length = 0; start;) {
      size_t next = start;
      uint32_t c = previous_char(word.data, start);
      if (!length || !(neighbours_ >> (kinds_[c] * 8 + kinds_[following]) & 1)) end = next, length = 0;
      if (++length > max_length_) previous_char(word.data, end), --length;
      if (length > 1) visit(start, end, mix(c, following));
      following = c;
    }
  }

 private:
  std::vector<uint8_t> kinds_;
  uint64_t neighbours_ = 0;
  size_t max_length_;
};

namespace detail {

// Suffixes in buckets by their first two characters. No seed spans two buckets, so each is sorted by itself.
class SuffixBuckets {
 public:
  static constexpr size_t kCount = 4096;

  struct Suffix {
    uint64_t key;  // eight of its bytes, the first one highest
    Text text;
    uint64_t weight;
  };

  SuffixBuckets(const Corpus& corpus, const Shape& shape) : corpus_(corpus), starts_(kCount + 1) {
    auto each_suffix = [&](auto visit) {
      for_each_index(corpus.size(), 1, [&](size_t word, size_t) {
        shape.each_suffix(corpus.word(word), [&](size_t start, size_t end, uint64_t opening) {
          visit(opening % kCount, Place{uint32_t(word), uint16_t(start), uint16_t(end)});
        });
      });
    };
    each_suffix([&](size_t bucket, Place) { ++starts_[bucket]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    places_ = Table<Place>(starts_.back());
    each_suffix([&](size_t bucket, Place place) { places_[--starts_[bucket]] = place; });
  }

  // `watch` is null on the threads that may not poll.
  void sorted(size_t bucket, std::vector<Suffix>& suffixes, Watch* watch) const {
    suffixes.clear(), suffixes.reserve(starts_[bucket + 1] - starts_[bucket]);
    for (size_t at = starts_[bucket]; at < starts_[bucket + 1]; ++at) {
      const Place& place = places_[at];
      suffixes.push_back({0, corpus_.word(place.word).slice(place.start, place.end), corpus_.weight(place.word)});
    }
    // Eight bytes at a time. A run that agrees on them is sorted again by the next eight.
    struct Run {
      Suffix *first, *last;
      size_t depth;
    };
    for (std::vector<Run> runs{{suffixes.data(), suffixes.data() + suffixes.size(), 0}}; !runs.empty();) {
      auto [first, last, depth] = runs.back();
      runs.pop_back();
      for (Suffix* at = first; at < last; ++at)
        at->key = __builtin_bswap64(load_head(at->text.data + depth, at->text.size - depth));
      auto less = [limit = depth + 9](const Suffix& a, const Suffix& b) {
        return a.key != b.key ? a.key < b.key : std::min(a.text.size, limit) < std::min(b.text.size, limit);
      };
      if (!std::is_sorted(first, last, less)) std::sort(first, last, less);
      if (watch && last - first > 1024) watch->poll();
      for (Suffix* end; first < last; first = end) {
        for (end = first + 1; end < last && !less(*first, *end);) ++end;
        if (end - first > 1 && first->text.size > depth + 8) runs.push_back({first, end, depth + 8});
      }
    }
  }

 private:
  struct Place {
    uint32_t word;
    uint16_t start, end;  // a word for training has at most 4096 characters
  };

  const Corpus& corpus_;
  std::vector<size_t> starts_;
  Table<Place> places_;
};

// The bytes of the whole characters that two texts start with alike.
inline size_t common_prefix(Text a, Text b) {
  size_t size = std::min(a.size, b.size), at = 0;
  for (; at < size; at += 8)
    if (uint64_t differ = load<uint64_t>(a.data + at) ^ load<uint64_t>(b.data + at)) {
      at += __builtin_ctzll(differ) / 8;
      break;
    }
  if (at >= size) return size;
  while (at && is_continuation(a[at])) --at;
  return at;
}

// The best so many of the seeds that it is offered.
class BestSeeds {
 public:
  explicit BestSeeds(size_t limit) : limit_(limit) {}

  void offer(Text text, uint64_t weight) {
    size_t length = text.size - std::count_if(text.data, text.data + text.size, is_continuation);
    if (length > 1) offer({__uint128_t(weight) * length, text.view()});
  }
  void merge(const BestSeeds& other) {
    for (const Seed& seed : other.seeds_) offer(seed);
  }
  std::vector<std::string_view> ranked() {
    trim();
    std::sort(seeds_.begin(), seeds_.end());
    std::vector<std::string_view> texts;
    for (const Seed& seed : seeds_) texts.push_back(seed.text);
    return texts;
  }

 private:
  struct Seed {
    __uint128_t coverage;
    std::string_view text;

    bool operator<(const Seed& other) const {
      return coverage != other.coverage ? coverage > other.coverage : text < other.text;
    }
  };

  void offer(const Seed& seed) {
    if (seed.coverage < bar_) return;
    seeds_.push_back(seed);
    if (seeds_.size() > 2 * limit_) trim();
  }
  void trim() {
    if (seeds_.size() <= limit_) return;
    std::nth_element(seeds_.begin(), seeds_.begin() + limit_, seeds_.end());
    bar_ = seeds_[limit_].coverage;
    seeds_.resize(limit_);
  }

  size_t limit_;
  __uint128_t bar_ = 0;
  std::vector<Seed> seeds_;
};

}  // namespace detail

inline std::vector<std::string_view> seed_pieces(const Corpus& corpus, const Shape& shape, uint64_t min_weight,
                                                 size_t limit) {
  using Buckets = detail::SuffixBuckets;
  struct Node {
    size_t size;
    uint64_t weight;
  };
  struct alignas(64) Worker {
    detail::BestSeeds best;
    std::vector<Buckets::Suffix> suffixes;
  };
  Buckets buckets(corpus, shape);
  std::vector<Worker> workers(corpus.threads(), {detail::BestSeeds(limit), {}});
  Watch watch;
  parallel_for(Buckets::kCount, corpus.threads(), watch, [&](size_t bucket, size_t thread) {
    auto& [best, suffixes] = workers[thread];
    buckets.sorted(bucket, suffixes, thread ? nullptr : &watch);
    // `open` is the path from the root to this suffix. What the next one does not share of it is complete.
    std::vector<Node> open{{0, 0}};
    for (size_t at = 0; at < suffixes.size(); ++at) {
      Text text = suffixes[at].text;
      if (open.back().size < text.size) open.push_back({text.size, 0});
      open.back().weight += suffixes[at].weight;
      size_t shared = at + 1 < suffixes.size() ? detail::common_prefix(text, suffixes[at + 1].text) : 0;
      while (open.back().size > shared) {
        Node node = open.back();
        open.pop_back();
        if (node.weight >= min_weight) best.offer(text.slice(0, node.size), node.weight);
        if (open.back().size < shared) open.push_back({shared, 0});
        open.back().weight += node.weight;
      }
    }
  });
  for (size_t thread = 1; thread < workers.size(); ++thread) workers[0].best.merge(workers[thread].best);
  return workers[0].best.ranked();
}

}  // namespace lexigraft::unigram
