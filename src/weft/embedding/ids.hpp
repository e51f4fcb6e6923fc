#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/core/element_type.hpp"
#include "weft/core/views.hpp"

namespace weft {

namespace detail {
template <class View>
concept IdView =
    Kokkos::is_view<View>::value && static_cast<int>(View::traits::rank) == 1 &&
    std::is_same_v<typename View::memory_space, Space::memory_space>&& is_one_of<
        typename View::value_type, std::int32_t, std::int64_t, std::uint32_t, std::uint64_t>;
}  // namespace detail

/// A View of 32- or 64-bit ids, signed or not, in the memory of `Space`, as an argument. It owns
/// nothing.
class Ids {
 public:
  template <detail::IdView View>
  Ids(const View& ids)  // NOLINT(google-explicit-constructor)
      : values_(ids.data()),
        size_(static_cast<std::int64_t>(ids.size())),
        is_wide_(sizeof(*ids.data()) == 8),
        mask_(std::is_signed_v<typename View::value_type> ? -1 : std::int64_t{UINT32_MAX}),
        stride_(static_cast<std::int64_t>(ids.stride(0))) {}

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t size() const { return size_; }

  /// Inside kernels. An unsigned id of 64 bits keeps its bits.
  KOKKOS_FUNCTION std::int64_t operator[](std::int64_t index) const {
    return is_wide_ ? static_cast<const std::int64_t*>(values_)[index * stride_]
                    : static_cast<const std::int32_t*>(values_)[index * stride_] & mask_;
  }

 private:
  const void* values_;
  std::int64_t size_;
  bool is_wide_;
  std::int64_t mask_;
  std::int64_t stride_;
};

}  // namespace weft
