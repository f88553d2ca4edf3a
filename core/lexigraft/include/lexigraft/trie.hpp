// A double-array trie over bytes: the child of a node for a byte is at `base + byte`, if that slot has the byte's
// label.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "lexigraft/kernel.h"
#include "lexigraft/table.hpp"
#include "lexigraft/text.hpp"

namespace lexigraft {

// In any order; of equal keys the last wins. The texts need no padding, and need not outlive the trie.
using TrieKeys = std::vector<std::pair<Text, uint32_t>>;

namespace detail {

// Finds room for the children of each node. No two nodes get the same base, and none gets 0, which marks a leaf; that
// is why a label is enough to tell whose child a slot is.
class TrieSlots {
 public:
  // One past the last slot that a step can read.
  size_t size() const { return top_ + 257; }

  // `bytes` are ascending. Tries 64 bases at once, and never goes far back: O(count), amortized.
  LG_INLINE size_t place(const uint8_t* bytes, size_t count) {
    if (taken_.size() < top_ / 64 + 16) taken_.resize(top_ / 32 + 32), bases_.resize(taken_.size());
    size_t from = count == 1 ? holes_ : std::max(holes_, top_ > kLookBack ? top_ - kLookBack : 0);
    for (from = from > bytes[0] ? from - bytes[0] : 0;; from += 64) {
      uint64_t clashes = window(bases_, from);
      for (size_t i = 0; i < count && ~clashes; ++i) clashes |= window(taken_, from + bytes[i]);
      if (!~clashes) continue;
      size_t base = from + __builtin_ctzll(~clashes);
      if (count == 1) holes_ = std::max(holes_ + 32, base + bytes[0]) - 32;
      set(bases_, base), top_ = std::max(top_, base);
      for (size_t i = 0; i < count; ++i) set(taken_, base + bytes[i]);
      return base;
    }
  }

 private:
  using Bits = std::vector<uint64_t>;
  static constexpr size_t kLookBack = 128;

  static uint64_t window(const Bits& bits, size_t at) {
    return bits[at / 64] >> at % 64 | bits[at / 64 + 1] << 1 << (63 - at % 64);
  }
  static void set(Bits& bits, size_t at) { bits[at / 64] |= uint64_t{1} << at % 64; }

  Bits taken_{1}, bases_{1};
  size_t top_ = 0;    // the largest base
  size_t holes_ = 0;  // where only children, which fill the gaps, start to look
};

// A key while the trie is built. It carries eight of its bytes, so that sorting seldom reads the texts.
struct TrieKey {
  uint64_t bytes;
  uint32_t size, index;

  // 0 if the key ends here, or else its byte plus one.
  uint32_t label(size_t depth) const { return depth < size ? uint8_t(bytes >> depth % 8 * 8) + 1 : 0; }
};

// Stable, which keeps equal keys in their order.
inline void sort_by_label(TrieKey* keys, size_t count, size_t depth, TrieKey* spare) {
  auto less = [depth](const TrieKey& a, const TrieKey& b) { return a.label(depth) < b.label(depth); };
  if (count <= 32) {
    for (size_t i = 1; i < count; ++i) {
      TrieKey key = keys[i];
      size_t at = i;
      for (; at && less(key, keys[at - 1]); --at) keys[at] = keys[at - 1];
      keys[at] = key;
    }
  } else if (!std::is_sorted(keys, keys + count, less)) {
    uint32_t starts[258] = {};
    for (size_t i = 0; i < count; ++i) ++starts[keys[i].label(depth) + 1];
    for (size_t label = 1; label < 258; ++label) starts[label] += starts[label - 1];
    for (size_t i = 0; i < count; ++i) spare[starts[keys[i].label(depth)]++] = keys[i];
    std::copy_n(spare, count, keys);
  }
}

}  // namespace detail

// For a kernel that keeps its own data in the nodes. A `Node` starts as zeros, and has the fields `base` (31 bits or
// more) and `label` (9 or more).
template <class Node>
class BasicTrie {
 public:
  static constexpr uint32_t kRoot = 0;

  // Calls `mark(node, value)` once for each distinct key.
  template <class Mark>
  BasicTrie(const TrieKeys& keys, Mark mark) : BasicTrie(keys, mark, [](uint32_t, uint32_t, uint32_t) {}) {}

  // Also calls `edge(parent, child, depth of the parent)` for each edge. A radix sort: O(bytes of the keys).
  template <class Mark, class Edge>
  BasicTrie(const TrieKeys& keys, Mark mark, Edge edge) : nodes_(4 * keys.size() + 512) {
    struct Branch {
      uint32_t node, depth, first, last;
    };
    Table<detail::TrieKey> sorted(2 * keys.size());
    for (uint32_t i = 0; i < keys.size(); ++i) sorted[i] = {0, uint32_t(keys[i].first.size), i};
    detail::TrieSlots slots;
    uint32_t fetched = 0;
    for (std::vector<Branch> stack{{kRoot, 0, 0, uint32_t(keys.size())}}; !stack.empty();) {
      auto [node, depth, first, last] = stack.back();
      stack.pop_back();
      // The keys of a branch lie all over memory. Once they are few, all are fetched together.
      if (first >= fetched && last - first <= kFetchedKeys)
        for (fetched = first; fetched < last; ++fetched)
          __builtin_prefetch(keys[sorted[fetched].index].first.data + depth);
      auto branch = [&](uint32_t parent, const uint8_t* bytes, size_t count, uint32_t level) {
        uint32_t base = uint32_t(slots.place(bytes, count));
        grow(slots.size());
        nodes_[parent].base = base;
        for (size_t i = 0; i < count; ++i)
          nodes_[base + bytes[i]].label = bytes[i] + 1u, edge(parent, base + bytes[i], level);
        return base;
      };
      if (last - first == 1) {  // Most nodes are in the tail of a single key.
        auto [key, value] = keys[sorted[first].index];
        for (; depth < key.size; ++depth) node = branch(node, key.data + depth, 1, depth) + key[depth];
        mark(nodes_[node], value);
        continue;
      }
      if (depth % 8 == 0)
        for (size_t i = first; i < last; ++i) sorted[i].bytes = eight_bytes(keys[sorted[i].index].first, depth);
      detail::sort_by_label(&sorted[first], last - first, depth, &sorted[keys.size()]);
      uint32_t at = first;
      while (at < last && sorted[at].size == depth) ++at;
      if (at > first) mark(nodes_[node], keys[sorted[at - 1].index].second);
      uint8_t bytes[256];
      uint32_t starts[257], count = 0;
      for (uint32_t previous = 0; at < last; ++at)
        if (uint32_t label = sorted[at].label(depth); label != previous)
          bytes[count] = uint8_t(label - 1), starts[count++] = at, previous = label;
      if (!count) continue;
      starts[count] = last;
      uint32_t base = branch(node, bytes, count, depth);
      while (count--) stack.push_back({base + bytes[count], depth + 1, starts[count], starts[count + 1]});
    }
    size_ = slots.size();
  }

  // Moves to the child for `byte`; if there is none, returns false and leaves `node` alone.
  LG_INLINE bool step(uint32_t& node, uint8_t byte) const {
    uint32_t child = nodes_[node].base + byte;
    return nodes_[child].label == byte + 1u && (node = child, true);
  }
  LG_INLINE const Node& operator[](uint32_t node) const { return nodes_[node]; }
  LG_INLINE Node& operator[](uint32_t node) { return nodes_[node]; }
  // Every node is below this.
  size_t size() const { return size_; }

 private:
  static constexpr uint32_t kFetchedKeys = 1024;

  static uint64_t eight_bytes(Text key, size_t from) {
    if (from + 8 <= key.size) return load<uint64_t>(key.data + from);
    uint64_t bytes = 0;
    for (size_t at = key.size; at > from; --at) bytes = bytes << 8 | key[at - 1];
    return bytes;
  }

  void grow(size_t size) {
    if (LG_LIKELY(size <= nodes_.size())) return;
    if (size >> 31) throw std::bad_alloc();
    Table<Node> larger(2 * size);
    std::copy(nodes_.begin(), nodes_.end(), larger.begin());
    nodes_ = std::move(larger);
  }

  Table<Node> nodes_;
  size_t size_ = 0;
};

struct TrieNode {
  uint32_t base, label;
  uint32_t value_plus_one;
};

// Maps each key to its number.
class Trie : public BasicTrie<TrieNode> {
 public:
  explicit Trie(const TrieKeys& keys = {})
      : BasicTrie(keys, [](TrieNode& node, uint32_t value) { node.value_plus_one = value + 1; }) {}

  // The number of the key that ends at `node`, or LG_NO_ID.
  LG_INLINE uint32_t value(uint32_t node) const { return (*this)[node].value_plus_one - 1; }
};

}  // namespace lexigraft
