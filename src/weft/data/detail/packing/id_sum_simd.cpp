#include "weft/core/random.hpp"
#include "weft/data/detail/packing/id_sum.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/packing/id_sum_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

std::uint64_t id_sum(std::int64_t first, std::span<const std::int64_t> ids) {
  constexpr Random hash(0);
  constexpr std::uint64_t spacing = 0xd1342543de82ef95;
  std::uint64_t sum = 0;
  std::uint64_t offset = static_cast<std::uint64_t>(first) * spacing;
  for (const std::int64_t id : ids) {
    sum += hash.bits(offset + static_cast<std::uint64_t>(id));
    offset += spacing;
  }
  return sum;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail {

HWY_EXPORT(id_sum);

std::uint64_t id_sum(std::int64_t first, std::span<const std::int64_t> ids) {
  return HWY_DYNAMIC_DISPATCH(id_sum)(first, ids);
}

}  // namespace weft::detail
#endif
