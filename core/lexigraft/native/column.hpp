// An array of results that Python can take over without a copy. Its fresh memory is a large part of the cost of
// encoding.
#pragma once

#include <chrono>

#include "lexigraft/buffer.hpp"
#include "lexigraft/pages.hpp"

namespace lexigraft {

class Column {
 public:
  Buffer<uint8_t> bytes;

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes.data());
  }
  template <class T>
  size_t count() const {
    return bytes.size() / sizeof(T);
  }

  // Makes room for `capacity` bytes, of which about `expected` will be used.
  void reserve(size_t capacity, size_t expected) {
    bytes.room(capacity - bytes.size());
    expected_ = expected;
    if (expected < bytes.size() + kLarge) return;
    advise(Advice::kHugePages, address(0), bytes.capacity_bytes() + LG_PADDING);
    fetch_huge_page_after(address(bytes.size()));
  }

  // Threads may write different parts at once.
  template <class T>
  void write(size_t at, const Buffer<T>& values) const {
    uintptr_t start = address(at * sizeof(T)), end = start + values.size() * sizeof(T);
    // Asking for small pages at once is cheaper than a fault for each.
    if (values.size() > 4096) advise(Advice::kPopulate, start, end - start);
    // The task that enters a huge page fetches the next, so that no other thread has to wait for it.
    if (start / kHugePage != end / kHugePage && expected_ >= kLarge) fetch_huge_page_after(end);
    std::copy(values.begin(), values.end(), data<T>() + at);
  }

 private:
  static constexpr size_t kLarge = 2 * kHugePage;

  uintptr_t address(size_t at) const { return reinterpret_cast<uintptr_t>(bytes.data()) + at; }

  // A huge page that is ready comes in a quarter of the time of as many small ones. If the system must first compact
  // its memory, or a virtual machine must get it back from its host, it is slower than they are. Then this is the last.
  void fetch_huge_page_after(uintptr_t place) const {
    uintptr_t page = (place / kHugePage + 1) * kHugePage;
    if (page >= address(expected_)) return;
    auto start = std::chrono::steady_clock::now();
    advise(Advice::kPopulate, page, kPage);
    if (std::chrono::steady_clock::now() - start > std::chrono::milliseconds(1))
      advise(Advice::kSmallPages, address(0), bytes.capacity_bytes() + LG_PADDING);
  }

  size_t expected_ = 0;
};

}  // namespace lexigraft
