#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "weft/core/float16.hpp"

namespace weft {

/// Those from `boolean` on can be stored, but not reduced. `f8_e4m3` is PyTorch's `float8_e4m3fn`.
enum class ElementType {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f32,
  f64,
  f16,
  bf16,
  boolean,
  c64,
  c128,
  f8_e4m3,
  f8_e5m2,
  f8_e4m3_fnuz,
  f8_e5m2_fnuz
};

/// Bytes in one element.
std::int64_t size_of(ElementType type);

/// The name that safetensors gives the type, such as "F32". It has none for `c128`, which is
/// "C128".
std::string_view name_of(ElementType type);

/// The inverse of `name_of`.
std::optional<ElementType> element_type_named(std::string_view name);

namespace detail {
template <class T, class... Listed>
inline constexpr bool is_one_of = (std::is_same_v<std::remove_cv_t<T>, Listed> || ...);

/// `std::complex` or `Kokkos::complex`.
template <class T>
concept Complex = is_one_of<typename T::value_type, float, double> &&
                      sizeof(T) == 2 * sizeof(typename T::value_type) &&
                  requires(const T& value) {
  value.imag();
};
}  // namespace detail

template <class T>
concept Element = detail::is_one_of<T, float, double, Float16, BFloat16> ||
    (std::is_integral_v<T> && !detail::is_one_of<T, bool> && sizeof(T) <= 8);

template <class T>
concept Storable = Element<T> || detail::is_one_of<T, bool> || detail::Complex<T>;

template <Storable T>
constexpr ElementType element_type_of() {
  if constexpr (detail::is_one_of<T, bool>) {
    return ElementType::boolean;
  } else if constexpr (detail::Complex<T>) {
    return sizeof(T) == 8 ? ElementType::c64 : ElementType::c128;
  } else if constexpr (detail::is_one_of<T, Float16, BFloat16>) {
    return detail::is_one_of<T, Float16> ? ElementType::f16 : ElementType::bf16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? ElementType::f32 : ElementType::f64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? ElementType::i8 : ElementType::u8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? ElementType::i16 : ElementType::u16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? ElementType::i32 : ElementType::u32;
  } else {
    return std::is_signed_v<T> ? ElementType::i64 : ElementType::u64;
  }
}

}  // namespace weft
