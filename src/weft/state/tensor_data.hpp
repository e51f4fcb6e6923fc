#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/core/element_type.hpp"

// So that sources which only describe tensors need not include Kokkos.
namespace Kokkos {  // NOLINT(readability-identifier-naming)
class HostSpace;
}  // namespace Kokkos

namespace weft {

/// One number for each axis of a tensor. A scalar has none.
using Shape = std::vector<std::int64_t>;

namespace detail {
template <class View>
concept KokkosView = requires(const View& view) {
  typename View::traits::memory_space;
  view.stride(0);
};
}  // namespace detail

/// Where an array's values lie. Made from a Kokkos View it keeps the View alive; any other memory
/// must outlive it.
struct TensorData {
  ElementType type = ElementType::f32;
  Shape shape;
  Shape strides;              ///< In elements. Empty means row-major, without gaps.
  void* pointer = nullptr;    ///< Null for a description without values.
  bool is_on_device = false;  ///< In memory that only Kokkos's default execution space may touch.
  bool is_read_only = false;  ///< It can be saved, but not loaded.
  std::shared_ptr<const void> owner;

  TensorData() = default;

  /// Row-major host memory.
  TensorData(ElementType element_type, Shape extents, void* values = nullptr)
      : type(element_type), shape(std::move(extents)), pointer(values) {}

  template <Storable T>
  TensorData(T* values, Shape extents)
      : type(element_type_of<T>()),
        shape(std::move(extents)),
        pointer(const_cast<std::remove_const_t<T>*>(values)),
        is_read_only(std::is_const_v<T>) {}

  /// One axis. The vector must not be resized while this is in use.
  template <Storable T>
  TensorData(std::vector<T>& values)  // NOLINT(google-explicit-constructor)
      : TensorData(values.data(), {std::ssize(values)}) {}

  /// A View on the host or the device, with any strides.
  template <detail::KokkosView View>
  TensorData(const View& view)  // NOLINT(google-explicit-constructor)
      : TensorData(view.data(), {}) {
    for (int axis = 0; axis < static_cast<int>(View::traits::rank); ++axis) {
      shape.push_back(static_cast<std::int64_t>(view.extent(axis)));
      strides.push_back(static_cast<std::int64_t>(view.stride(axis)));
    }
    is_on_device = !std::is_same_v<typename View::traits::memory_space, Kokkos::HostSpace>;
    owner = std::make_shared<View>(view);
  }

  /// The same bytes as another type of the same size, such as an 8-bit float held in `uint8_t`.
  [[nodiscard]] TensorData as(ElementType other) const;

  /// The part from `start` on `axis`, of this `length`. It shares the memory.
  [[nodiscard]] TensorData slice(int axis, std::int64_t start, std::int64_t length) const;
};

}  // namespace weft
