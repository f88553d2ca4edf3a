// Memory by the page. No other file calls the operating system.
#pragma once

#include <cstdint>
#include <cstdlib>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace lexigraft {

constexpr size_t kPage = 4096, kHugePage = size_t{2} << 20;

// Zeroed memory whose pages cost nothing until they are touched, or null.
inline void* map_pages(size_t size) {
#ifdef MAP_ANONYMOUS
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
#else
  return std::calloc(size, 1);
#endif
}

inline void unmap_pages(void* pages, [[maybe_unused]] size_t size) {
#ifdef MAP_ANONYMOUS
  munmap(pages, size);
#else
  std::free(pages);
#endif
}

// Linux's numbers, since wheels are built with headers that are older than the last of them.
enum class Advice { kHugePages = 14, kSmallPages = 15, kPopulate = 23 };

// A hint about the pages that hold some bytes. It changes no data, and only Linux takes it.
inline void advise([[maybe_unused]] Advice advice, [[maybe_unused]] uintptr_t start, [[maybe_unused]] size_t size) {
#ifdef __linux__
  madvise(reinterpret_cast<void*>(start - start % kPage), start % kPage + size, int(advice));
#endif
}

}  // namespace lexigraft
