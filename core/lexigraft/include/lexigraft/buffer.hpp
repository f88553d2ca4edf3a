// The driver's side of an lg_buffer. A kernel may use it for scratch space too.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "lexigraft/kernel.hpp"

namespace lexigraft {

template <class T>
class Buffer : public Output<T> {
 public:
  Buffer() : Output<T>(&state_) {}
  Buffer(Buffer&& other) noexcept : Buffer() { std::swap(state_, other.state_); }
  Buffer& operator=(Buffer&& other) noexcept { return std::swap(state_, other.state_), *this; }
  ~Buffer() { std::free(state_.data); }

  void clear() { state_.size = 0; }
  bool empty() const { return !state_.size; }
  size_t capacity_bytes() const { return state_.capacity; }
  T& operator[](size_t at) const { return this->data()[at]; }
  T* begin() const { return this->data(); }
  T* end() const { return this->data() + this->size(); }
  // Growing past `bytes` fails with LG_TOO_LARGE.
  void limit(size_t bytes) { state_.limit = bytes; }
  // The bytes, which are followed by LG_PADDING readable ones.
  Text text() const { return {state_.data ? state_.data : kNothing, state_.size}; }

 private:
  struct State : lg_buffer {
    size_t limit;
  };

  static int reserve(lg_buffer* buffer, size_t bytes) {
    if (bytes > static_cast<State*>(buffer)->limit) return LG_TOO_LARGE;
    size_t capacity = std::max({bytes, buffer->capacity * 2, size_t{192}});
    void* data = std::realloc(buffer->data, capacity + LG_PADDING);
    if (!data) return LG_NO_MEMORY;
    buffer->data = static_cast<uint8_t*>(data), buffer->capacity = capacity;
    return LG_OK;
  }

  static constexpr uint8_t kNothing[LG_PADDING] = {};
  State state_{{nullptr, 0, 0, reserve}, SIZE_MAX};
};

// A splitter's output: piece i is bounds[i * stride] to bounds[i * stride + 1]. The bounds are padded like a Buffer.
struct Pieces {
  const uint32_t* bounds;
  size_t count, stride;

  lg_span operator[](size_t i) const { return {bounds[i * stride], bounds[i * stride + 1]}; }
  Pieces slice(size_t start, size_t end) const { return {bounds + start * stride, end - start, stride}; }
};

// Makes a Failure that escapes a bound function a MemoryError. Call it once in a module that uses Buffer itself.
inline void translate_failures() {
  nb::register_exception_translator([](const std::exception_ptr& error, void*) {
    try {
      std::rethrow_exception(error);
    } catch (const Failure&) {
      PyErr_NoMemory();
    }
  });
}

}  // namespace lexigraft
