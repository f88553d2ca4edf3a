// How a cache of words refers to their tokens, which it keeps end to end in one buffer.
#pragma once

#include "lexigraft/buffer.hpp"

namespace lexigraft {

// A place in that buffer and a count of tokens, in 32 bits.
struct Handle {
  static constexpr uint32_t kNew = 255;  // in place of a count: the cache does not have the tokens yet
  static constexpr size_t kAhead = 96;

  static uint32_t of(size_t place, size_t count) { return uint32_t(place << 8 | count); }
  static uint32_t place(uint32_t handle) { return handle >> 8; }
  static uint32_t count(uint32_t handle) { return handle & 255; }
};

// Copies a whole run of 16 if that is enough, which the padding of both buffers allows.
LG_INLINE void append_ids(Output<uint32_t> out, const uint32_t* ids, size_t count) {
  uint32_t* copy = out.room(count + 1);
  count <= 16 ? std::memcpy(copy, ids, 64) : std::memcpy(copy, ids, 4 * count);
  out.commit(copy + count);
}

// Appends the ids of some handles. For a word with fewer than kFew, 4 or 8, it copies kFew and takes no branch.
// `append_new(place)` appends those of a new word. It reads Handle::kAhead handles past `end`, whatever they are.
template <size_t kFew, class AppendNew>
void append_handles(const uint32_t* handle, const uint32_t* end, const uint32_t* ids, Output<uint32_t> out,
                    AppendNew append_new) {
  using Four = uint32_t __attribute__((vector_size(16)));
  constexpr size_t kGroup = 4;
  auto ids_of = [&](uint32_t found) { return ids + Handle::place(found); };
  while (handle < end) {
    uint32_t* next = out.room(kFew * (end - handle));
    for (; size_t(end - handle) >= kGroup; handle += kGroup) {
      uint32_t found[kGroup] = {handle[0], handle[1], handle[2], handle[3]};
      if (Handle::count(found[0] | found[1] | found[2] | found[3]) >= kFew) break;
      // Loads go first, since some processors hold a load back until they know where each earlier store goes.
      Four runs[kGroup][kFew / 4];
      for (size_t i = 0; i < kGroup; ++i)
        __builtin_prefetch(
            reinterpret_cast<const void*>(uintptr_t(ids) + 4 * Handle::place(handle[Handle::kAhead + i])));
      for (size_t i = 0; i < kGroup; ++i)
        for (size_t k = 0; k < kFew / 4; ++k) runs[i][k] = load<Four>(ids_of(found[i]) + 4 * k);
      for (size_t i = 0; i < kGroup; next += Handle::count(found[i++]))
        for (size_t k = 0; k < kFew / 4; ++k) std::memcpy(next + 4 * k, &runs[i][k], sizeof(Four));
    }
    for (; handle < end && Handle::count(*handle) < kFew; next += Handle::count(*handle++))
      std::memcpy(next, ids_of(*handle), 4 * kFew);
    out.commit(next);
    if (handle == end) return;
    uint32_t found = *handle++;
    Handle::count(found) == Handle::kNew ? append_new(Handle::place(found))
                                         : append_ids(out, ids_of(found), Handle::count(found));
  }
}

}  // namespace lexigraft
