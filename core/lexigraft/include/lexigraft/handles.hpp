// How a cache of words refers to their tokens, which it keeps end to end in one buffer.
#pragma once

#include "lexigraft/buffer.hpp"
#include "lexigraft/vector_loops.hpp"

namespace lexigraft {

// A count of tokens and their place in that buffer, in 32 bits. Most words are one token, and for `append_handles` the
// place of such a word is the id itself.
struct Handle {
  static constexpr uint32_t kNew = 255;  // in place of a count: the cache does not have the tokens yet
  static constexpr uint32_t kMaxPlace = (1 << 24) - 1;
  static constexpr uint32_t kMark = 1;  // has no tokens, and makes `append_handles` note where it stood
  static constexpr size_t kAhead = 32;

  static constexpr uint32_t of(size_t place, size_t count) { return uint32_t(count << 24 | place); }
  static uint32_t place(uint32_t handle) { return handle & kMaxPlace; }
  static uint32_t count(uint32_t handle) { return handle >> 24; }
};

// Copies a whole run of 16 if that is enough, which the padding of both buffers allows.
LG_INLINE void append_ids(Output<uint32_t> out, const uint32_t* ids, size_t count) {
  uint32_t* copy = out.room(count + 1);
  count <= 16 ? std::memcpy(copy, ids, 64) : std::memcpy(copy, ids, 4 * count);
  out.commit(copy + count);
}

// The handle of fewer than Handle::kNew ids, which are added to `kept` unless they are one.
LG_INLINE uint32_t keep_ids(Output<uint32_t> kept, const uint32_t* ids, size_t count) {
  size_t place = kept.size(), single = -size_t(count == 1);
  append_ids(kept, ids, count & ~single);
  return Handle::of((ids[0] & Handle::kMaxPlace & single) | (place & ~single & -size_t(count != 0)), count);
}

// Replaces the handle of each new word by `settled[place]`.
inline void settle_handles(uint32_t* handles, size_t count, const uint32_t* settled) {
  with_vectors([&](auto vectors) LG_LOOP {
    constexpr size_t kAtOnce = 2048;
    uint32_t fresh[kAtOnce + kWidestVector];
    for (size_t done = 0; done < count; done += kAtOnce) {
      uint32_t* some = handles + done;
      size_t found = list_places<decltype(vectors)>(some, std::min(kAtOnce, count - done), fresh,
                                                    [](auto& words, auto& is_new)
                                                        LG_LOOP { is_new = words >> 24 == Handle::kNew; });
      for (size_t i = 0; i < found; ++i) some[fresh[i]] = settled[Handle::place(some[fresh[i]])];
    }
  });
}

namespace detail {

// `others` lists the places of the words that are not one token, and then `count`. It takes no branch for a run of up
// to kRun words of one token, or for another word of up to kFew.
template <class V, size_t kRun, size_t kFew, class AppendNew>
LG_INLINE void append_runs(const uint32_t* handles, size_t count, const uint32_t* others, size_t other_count,
                           const uint32_t* ids, Output<uint32_t> out, Output<uint32_t> marks, AppendNew& append_new) {
  auto copy = [](uint32_t* to, const uint32_t* from, size_t size, uint32_t mask) LG_LOOP {
    typename V::Words some;
    for (size_t at = 0; at < size; at += V::kSize) read(some, from + at), write(to + at, some & mask);
  };
  size_t most = count + kFew * other_count + kRun;
  uint32_t *next = out.room(most), *first = out.data(), *mark = marks.room(other_count + 1);
  for (size_t i = 0, from = 0;; ++i) {
    size_t at = others[i], run = at - from;
    copy(next, handles + from, kRun, Handle::kMaxPlace);
    for (size_t done = kRun; LG_UNLIKELY(done < run); done += kRun)
      copy(next + done, handles + from + done, kRun, Handle::kMaxPlace);
    next += run, from = at + 1;
    if (i == other_count) break;
    uint32_t handle = handles[at], tokens = Handle::count(handle);
    *mark = uint32_t(next - first), mark += handle == Handle::kMark;
    if (LG_LIKELY(tokens <= kFew)) {
      copy(next, ids + Handle::place(handle), kFew, UINT32_MAX), next += tokens;
    } else {
      out.commit(next);
      tokens == Handle::kNew ? append_new(Handle::place(handle)) : append_ids(out, ids + Handle::place(handle), tokens);
      next = out.room(most), first = out.data();
    }
  }
  out.commit(next), marks.commit(mark);
}

}  // namespace detail

// Appends the ids of some handles, and the size of `out` at each mark. `append_new(place)` appends those of a new word.
// It reads Handle::kAhead handles past the end, whatever they are.
template <class AppendNew>
void append_handles(const uint32_t* handles, size_t count, const uint32_t* ids, Output<uint32_t> out,
                    Output<uint32_t> marks, AppendNew append_new) {
  with_vectors([&](auto vectors) LG_LOOP {
    using V = decltype(vectors);
    constexpr size_t kAtOnce = 1024;
    uint32_t others[kAtOnce + kWidestVector];
    for (size_t done = 0; done < count; done += kAtOnce) {
      const uint32_t* some = handles + done;
      size_t size = std::min(kAtOnce, count - done);
      size_t found =
          list_places<V>(some, size, others, [](auto& words, auto& other) LG_LOOP { other = words >> 24 != 1; });
      for (size_t i = 0; i < found; ++i)
        __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(ids) + 4 * Handle::place(some[others[i]])));
      others[found] = uint32_t(size);
      if (found * 4 < size)
        detail::append_runs<V, 24, 8>(some, size, others, found, ids, out, marks, append_new);
      else
        detail::append_runs<V, 8, 16>(some, size, others, found, ids, out, marks, append_new);
    }
  });
}

}  // namespace lexigraft
