#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/core/views.hpp"

namespace weft::app {

using Range = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>;

template <class T>
Vector<T> uninitialised(const char* label, std::int64_t count) {
  return Vector<T>(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string(label)),
                   static_cast<std::size_t>(count));
}

/// A copy in the memory of `Space`.
template <class T>
Vector<T> upload(const char* label, const std::vector<T>& values) {
  auto copy = uninitialised<T>(label, std::ssize(values));
  Kokkos::deep_copy(copy, Kokkos::View<const T*, Kokkos::LayoutRight, Kokkos::HostSpace>(
                              values.data(), values.size()));
  return copy;
}

}  // namespace weft::app
