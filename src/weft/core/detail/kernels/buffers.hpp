#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/views.hpp"

namespace weft::detail {

/// Host memory that Kokkos does not own.
template <class T>
using HostSpan = Kokkos::View<T*, Kokkos::LayoutRight, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>;

/// False for some of the columns of a wider View, which Kokkos also lets pass as a Matrix.
template <class T>
bool rows_are_adjacent(const Matrix<T>& matrix) {
  return matrix.extent(0) <= 1 || matrix.extent(1) == 0 || matrix.stride(0) == matrix.extent(1);
}

/// An array that is used again every step. It only grows, with room to spare, so that steps of
/// about the same size allocate nothing.
template <class T>
class Buffer {
 public:
  explicit Buffer(const char* label) : label_(label) {}

  /// The contents are undefined afterwards.
  T* resize(std::int64_t count) {
    if (static_cast<std::size_t>(count) > storage_.size()) {
      storage_ = {};
      storage_ = allocate<T>(label_, count + count / 4);
    }
    size_ = count;
    return data();
  }

  void at_least(std::int64_t count) { resize(std::max(count, size_)); }

  void release() {
    storage_ = {};
    size_ = 0;
  }

  [[nodiscard]] T* data() const { return storage_.data(); }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] Vector<T> view() const {
    return Kokkos::subview(storage_, std::pair<std::int64_t, std::int64_t>(0, size_));
  }

 private:
  const char* label_;
  Vector<T> storage_;
  std::int64_t size_ = 0;
};

/// Host memory that a GPU can copy to and from at full speed. It only grows.
class PinnedBuffer {
 public:
  explicit PinnedBuffer(const char* label) : label_(label) {}

  /// The contents are undefined afterwards.
  std::byte* at_least(std::int64_t bytes) {
    if (static_cast<std::size_t>(bytes) > storage_.size()) {
      storage_ = {};
      storage_ = Storage(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label_)),
                         static_cast<std::size_t>(bytes));
    }
    return storage_.data();
  }

 private:
#ifdef KOKKOS_ENABLE_CUDA
  using Storage = Kokkos::View<std::byte*, Kokkos::CudaHostPinnedSpace>;
#else
  using Storage = Kokkos::View<std::byte*, Kokkos::HostSpace>;
#endif

  const char* label_;
  Storage storage_;
};

/// A fence that Kokkos Tools see as an event, since Kokkos 3 does not report an instance's own.
inline void wait_for_kernels(const Space& space) {
  if (Kokkos::Profiling::profileLibraryLoaded()) Kokkos::Profiling::markEvent("weft::wait");
  space.fence();
}

/// Copies from `Space` to the host, after the kernels before it. Done on return.
template <class T>
void copy_to_host(const Space& space, T* host, const T* source, std::int64_t count) {
  if (count == 0) return;
  const auto size = static_cast<std::size_t>(count);
  Kokkos::deep_copy(space, HostSpan<T>(host, size), Vector<const T>(source, size));
  wait_for_kernels(space);
}

/// Copies from the host to `Space`. The host memory may be reused on return.
template <class T>
void copy_from_host(const Space& space, T* target, const T* host, std::int64_t count) {
  if (count == 0) return;
  const auto size = static_cast<std::size_t>(count);
  Kokkos::deep_copy(space, Vector<T>(target, size), HostSpan<const T>(host, size));
  wait_for_kernels(space);
}

}  // namespace weft::detail
