// Zeroed memory for tables that are read at random.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

#include "lexigraft/pages.hpp"

namespace lexigraft {

// A fixed number of zeroed elements. Large tables ask for huge pages, which spares them most page faults and TLB
// misses; pages that are never touched cost nothing.
template <class T>
class Table {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Table() = default;
  explicit Table(size_t size) : size_(size) {
    size_t bytes = size * sizeof(T), alignment = 64;
#ifndef __SANITIZE_ADDRESS__
    if (bytes >= kHugePage / 4) {
      alignment = kHugePage;
      mapped_ = (bytes + 2 * kHugePage - 1) / kHugePage * kHugePage;
      if (!(block_ = map_pages(mapped_))) throw std::bad_alloc();
      advise(Advice::kHugePages, reinterpret_cast<uintptr_t>(block_), mapped_);
    }
#endif
    if (!mapped_ && !(block_ = std::calloc(bytes + alignment, 1))) throw std::bad_alloc();
    data_ = reinterpret_cast<T*>((reinterpret_cast<uintptr_t>(block_) + alignment - 1) & ~(alignment - 1));
  }
  Table(Table&& other) noexcept { *this = std::move(other); }
  Table& operator=(Table&& other) noexcept {
    std::swap(block_, other.block_), std::swap(mapped_, other.mapped_);
    std::swap(data_, other.data_), std::swap(size_, other.size_);
    return *this;
  }
  ~Table() { mapped_ ? unmap_pages(block_, mapped_) : std::free(block_); }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  size_t memory() const { return mapped_ ? mapped_ - kHugePage : size_ * sizeof(T); }
  T& operator[](size_t at) const { return data_[at]; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }

 private:
  void* block_ = nullptr;
  size_t mapped_ = 0;
  T* data_ = nullptr;
  size_t size_ = 0;
};

inline size_t power_of_two_at_least(size_t size) {
  size_t power = 1;
  while (power < size) power *= 2;
  return power;
}

}  // namespace lexigraft
