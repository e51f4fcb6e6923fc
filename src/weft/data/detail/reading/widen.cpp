#include "weft/data/detail/reading/widen.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/reading/widen.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Stored>
HWY_INLINE std::uint32_t widen_lines(const std::byte* stored, std::int64_t* ids, std::size_t count,
                                     const std::byte* upcoming) {
  constexpr hn::CappedTag<std::uint64_t, 8> wide;
  constexpr hn::Rebind<std::uint32_t, decltype(wide)> middle;
  constexpr hn::Rebind<Stored, decltype(wide)> narrow;
  constexpr std::size_t lanes = hn::MaxLanes(wide);
  constexpr std::size_t per_line = 64 / sizeof(Stored);

  auto largest = hn::Zero(middle);
  const auto convert = [&](std::size_t at) HWY_ATTR {
    const auto loaded = hn::LoadU(narrow, reinterpret_cast<const Stored*>(stored) + at);
    auto values = hn::Zero(middle);
    if constexpr (sizeof(Stored) == 2) {
      values = hn::PromoteTo(middle, loaded);
    } else {
      values = loaded;
    }
    largest = hn::Max(largest, values);
    hn::StoreU(hn::PromoteTo(wide, values), wide, reinterpret_cast<std::uint64_t*>(ids) + at);
  };

  // A store across two cache lines takes twice as long, so all but the first and last are aligned.
  convert(0);
  std::size_t at = lanes - reinterpret_cast<std::uintptr_t>(ids) / 8 % lanes;
  for (; at + per_line <= count; at += per_line) {
    __builtin_prefetch(upcoming + at * sizeof(Stored), 0, 2);
    // A batch is larger than the first-level cache, so the stores would wait too.
    for (std::size_t part = 0; part < per_line; part += 8)
      __builtin_prefetch(ids + at + part + 128, 1);
    for (std::size_t part = 0; part < per_line; part += lanes) convert(at + part);
  }
  for (; at < count; at += lanes) convert(std::min(at, count - lanes));
  return hn::GetLane(hn::MaxOfLanes(middle, largest));
}

}  // namespace

/// For at least 8 ids of an unsigned type.
std::uint32_t widen_many(bool is_u16, const std::byte* stored, std::int64_t* ids, std::size_t count,
                         const std::byte* upcoming) {
  return is_u16 ? widen_lines<std::uint16_t>(stored, ids, count, upcoming)
                : widen_lines<std::uint32_t>(stored, ids, count, upcoming);
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail {
namespace simd {

HWY_EXPORT(widen_many);

std::uint32_t widen_many(bool is_u16, const std::byte* stored, std::span<std::int64_t> ids,
                         const std::byte* upcoming) {
  return HWY_DYNAMIC_DISPATCH(widen_many)(is_u16, stored, ids.data(), ids.size(), upcoming);
}

}  // namespace simd

namespace {

template <class Stored>
std::int64_t id_at(const std::byte* stored, bool is_big_endian) {
  std::array<std::byte, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), stored, bytes.size());
  if (is_big_endian) std::ranges::reverse(bytes);
  const auto value = std::bit_cast<Stored>(bytes);
  if constexpr (std::is_floating_point_v<Stored>) {
    if (std::trunc(value) != value || std::abs(value) >= 0x1p62F) return -1;
  }
  return static_cast<std::int64_t>(value);
}

}  // namespace

std::uint64_t widen(ElementType type, bool is_big_endian, const std::byte* stored,
                    std::span<std::int64_t> ids, const std::byte* upcoming) {
  const bool is_u16 = type == ElementType::u16;
  if ((is_u16 || type == ElementType::u32 || type == ElementType::i32) && !is_big_endian &&
      ids.size() >= 8 && reinterpret_cast<std::uintptr_t>(stored) % (is_u16 ? 2 : 4) == 0) {
    const std::uint32_t largest =
        simd::widen_many(is_u16, stored, ids, upcoming != nullptr ? upcoming : stored);
    if (type != ElementType::i32 || largest <= INT32_MAX) return largest;
  }
  return with_id_type(type, [&]<class Stored>(Stored) {
    std::uint64_t largest = 0;
    for (std::size_t at = 0; at < ids.size(); ++at) {
      ids[at] = id_at<Stored>(stored + at * sizeof(Stored), is_big_endian);
      largest = std::max(largest, static_cast<std::uint64_t>(ids[at]));
    }
    return largest;
  });
}

}  // namespace weft::detail
#endif
