#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace weft {

enum class ElementType { u8, i8, u16, i16, u32, i32, u64, i64, f32, f64 };

/// Bytes in one element.
std::int64_t size_of(ElementType type);

/// The name that safetensors gives the type, such as "F32".
std::string_view name_of(ElementType type);

/// The inverse of `name_of`.
std::optional<ElementType> element_type_named(std::string_view name);

template <class T>
concept Element = std::is_same_v < std::remove_cv_t<T>,
float > || std::is_same_v<std::remove_cv_t<T>, double> ||
    (std::is_integral_v<T> && !std::is_same_v<std::remove_cv_t<T>, bool> && sizeof(T) <= 8);

template <Element T>
constexpr ElementType element_type_of() {
  if constexpr (std::is_floating_point_v<T>) {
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
