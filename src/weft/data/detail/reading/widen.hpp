#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/core/element_type.hpp"

namespace weft::detail {

/// Integers, `f32` and `f64`.
inline bool can_hold_ids(ElementType type) {
  return type <= ElementType::f64;
}

/// Calls `work` with a value of the type, which can hold ids.
template <class Work>
auto with_id_type(ElementType type, Work work) {
  if (type == ElementType::u8) return work(std::uint8_t{});
  if (type == ElementType::i8) return work(std::int8_t{});
  if (type == ElementType::u16) return work(std::uint16_t{});
  if (type == ElementType::i16) return work(std::int16_t{});
  if (type == ElementType::u32) return work(std::uint32_t{});
  if (type == ElementType::i32) return work(std::int32_t{});
  if (type == ElementType::u64) return work(std::uint64_t{});
  if (type == ElementType::i64) return work(std::int64_t{});
  return type == ElementType::f32 ? work(float{}) : work(double{});
}

/// Converts stored ids, which need not be aligned. What is negative or not a whole number comes out
/// negative. Returns the largest as an unsigned number, so that those count as huge. Memory from
/// `upcoming` on is fetched meanwhile; it need not be valid.
std::uint64_t widen(ElementType type, bool is_big_endian, const std::byte* stored,
                    std::span<std::int64_t> ids, const std::byte* upcoming = nullptr);

}  // namespace weft::detail
