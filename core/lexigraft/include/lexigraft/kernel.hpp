// kernel.h for C++ authors: write a class with one const method, and wrap it in a capsule.
//
//   struct Shout {
//     int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const;
//   };
//   m.def("shout", [] { return rewrite_kernel(std::make_unique<Shout>(), LG_LOCAL); });
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <new>

#include "lexigraft/kernel.h"
#include "lexigraft/text.hpp"

namespace lexigraft {

namespace nb = nanobind;

// Carries a negative lg_status out of a kernel.
struct Failure {
  int status;
};

// A typed view of an lg_buffer. It is false if the driver does not want this output.
template <class T>
class Output {
 public:
  Output(lg_buffer* buffer) : buffer_(buffer) {}
  explicit operator bool() const { return buffer_; }
  lg_buffer* buffer() const { return buffer_; }
  T* data() const { return reinterpret_cast<T*>(buffer_->data); }
  size_t size() const { return buffer_->size / sizeof(T); }
  void resize(size_t size) const { buffer_->size = size * sizeof(T); }  // within what `room` gave

  // Makes room for `count` more elements and returns where they go; `commit` takes the end of what was written.
  LG_INLINE T* room(size_t count) const {
    size_t needed = buffer_->size + count * sizeof(T);
    if (LG_UNLIKELY(needed > buffer_->capacity))
      if (int status = buffer_->reserve(buffer_, needed); status < 0) throw Failure{status};
    return reinterpret_cast<T*>(buffer_->data + buffer_->size);
  }
  LG_INLINE void commit(const T* end) const { buffer_->size = reinterpret_cast<const uint8_t*>(end) - buffer_->data; }
  LG_INLINE void push(const T& value) const { *room(1) = value, buffer_->size += sizeof(T); }
  LG_INLINE void append(const T* values, size_t count) const {
    if (count) std::memcpy(room(count), values, count * sizeof(T)), buffer_->size += count * sizeof(T);
  }

 private:
  lg_buffer* buffer_;
};

namespace detail {

// Exceptions do not cross the C interface.
template <class Call>
LG_INLINE int guarded(Call call) noexcept {
  try {
    return call();
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::bad_alloc&) {
    return LG_NO_MEMORY;
  }
}

// `Owner` is a unique_ptr or a shared_ptr; the capsule keeps it, and frees it with the GIL held.
template <class Owner>
nb::capsule capsule(Owner owner, uint32_t flags, lg_kernel kernel) {
  struct Holder : lg_kernel {
    Owner owner;
  };
  kernel.version = LG_ABI_VERSION, kernel.flags = flags, kernel.self = owner.get();
  lg_kernel* holder = new Holder{kernel, std::move(owner)};
  return nb::capsule(holder, LG_KERNEL_CAPSULE,
                     [](void* p) noexcept { delete static_cast<Holder*>(static_cast<lg_kernel*>(p)); });
}

template <class Owner>
const typename Owner::element_type& self(const void* pointer) {
  return *static_cast<const typename Owner::element_type*>(pointer);
}

}  // namespace detail

// int rewrite(Text, Output<uint8_t> out, Output<lg_edit> edits) const
template <class Owner>
nb::capsule rewrite_kernel(Owner owner, uint32_t flags = 0) {
  lg_kernel kernel{};
  kernel.rewrite = [](const void* self, const uint8_t* text, size_t size, lg_buffer* out, lg_buffer* edits) {
    return detail::guarded([&] { return detail::self<Owner>(self).rewrite({text, size}, out, edits); });
  };
  return detail::capsule(std::move(owner), flags, kernel);
}

// int split(Text, Output<uint32_t> bounds) const: a start and an end per piece, or every boundary once with LG_CUTS
template <class Owner>
nb::capsule split_kernel(Owner owner, uint32_t flags = 0) {
  lg_kernel kernel{};
  kernel.split = [](const void* self, const uint8_t* text, size_t size, lg_buffer* pieces) {
    return detail::guarded([&] { return detail::self<Owner>(self).split({text, size}, pieces); });
  };
  return detail::capsule(std::move(owner), flags, kernel);
}

// int tokenize(Text word, uint64_t seed, Output<uint32_t> ids, Output<lg_span> spans) const
// With kAll also: int tokenize_all(Text, const uint32_t* bounds, size_t count, Output<uint32_t> ids, uint32_t* ends)
// const
template <bool kAll = false, class Owner>
nb::capsule model_kernel(Owner owner) {
  lg_kernel kernel{};
  kernel.tokenize = [](const void* self, const uint8_t* word, size_t size, uint64_t seed, lg_buffer* ids,
                       lg_buffer* spans) {
    return detail::guarded([&] { return detail::self<Owner>(self).tokenize({word, size}, seed, ids, spans); });
  };
  if constexpr (kAll)
    kernel.tokenize_all = [](const void* self, const uint8_t* text, const uint32_t* bounds, size_t count,
                             lg_buffer* ids, uint32_t* ends) {
      return detail::guarded(
          [&] { return detail::self<Owner>(self).tokenize_all({text, bounds[count]}, bounds, count, ids, ends); });
    };
  return detail::capsule(std::move(owner), 0, kernel);
}

// lg_span trim(Text token, bool first, lg_span span) const
template <class Owner>
nb::capsule trim_kernel(Owner owner) {
  lg_kernel kernel{};
  kernel.trim = [](const void* self, const uint8_t* token, size_t size, uint32_t position, lg_span* span) {
    *span = detail::self<Owner>(self).trim({token, size}, position & LG_FIRST, *span);
    return int{LG_OK};
  };
  return detail::capsule(std::move(owner), 0, kernel);
}

// int decode(Text token, uint32_t position, Output<uint8_t> out) const
template <class Owner>
nb::capsule decode_kernel(Owner owner, uint32_t flags = 0) {
  lg_kernel kernel{};
  kernel.decode = [](const void* self, const uint8_t* token, size_t size, uint32_t position, lg_buffer* out) {
    return detail::guarded([&] { return detail::self<Owner>(self).decode({token, size}, position, out); });
  };
  return detail::capsule(std::move(owner), flags, kernel);
}

// The kernel in a capsule, or null for None and for a kernel of another version.
inline const lg_kernel* kernel_in(nb::handle capsule) {
  if (!PyCapsule_IsValid(capsule.ptr(), LG_KERNEL_CAPSULE)) return nullptr;
  auto* kernel = static_cast<const lg_kernel*>(PyCapsule_GetPointer(capsule.ptr(), LG_KERNEL_CAPSULE));
  return kernel->version == LG_ABI_VERSION ? kernel : nullptr;
}

}  // namespace lexigraft
