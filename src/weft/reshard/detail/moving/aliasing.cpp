#include "weft/reshard/detail/moving/aliasing.hpp"

#include <algorithm>
#include <vector>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

/// From an item's lowest address to its highest.
struct AddressRange {
  const Item* item;
  bool is_target;
  std::intptr_t begin;
  std::intptr_t end;
};

std::intptr_t first_address(const Item& item) {
  return reinterpret_cast<std::intptr_t>(item.memory.base) + item.memory.origin;
}

AddressRange range_of(const Item& item, bool is_target) {
  AddressRange range{&item, is_target, first_address(item),
                     first_address(item) + item.memory.width};
  for (std::size_t axis = 0; axis < item.box.shape.size(); ++axis) {
    const std::int64_t reach = (item.box.shape[axis] - 1) * item.memory.strides[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

/// Whether both are parts of one array that holds their tensor, as two slices of a View are.
bool are_placed_alike(const Item& one, const Item& other) {
  if (one.key != other.key || one.facts != other.facts) return false;
  std::int64_t distance = 0;
  for (std::size_t axis = 0; axis < one.box.shape.size(); ++axis) {
    const std::int64_t stride = (one.box.shape[axis] > 1 ? one : other).memory.strides[axis];
    if (other.box.shape[axis] > 1 && other.memory.strides[axis] != stride) return false;
    distance += (other.box.offset[axis] - one.box.offset[axis]) * stride;
  }
  return first_address(other) - first_address(one) == distance;
}

}  // namespace

void require_separate_memory(std::span<const Item> from, std::span<const Item> to) {
  std::vector<AddressRange> ranges;
  for (const bool is_target : {false, true}) {
    for (const Item& item : is_target ? to : from) {
      if (item.stream == nullptr && item.object == nullptr && volume(item.box.shape) > 0)
        ranges.push_back(range_of(item, is_target));
    }
  }
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  for (auto range = ranges.begin(); range != ranges.end(); ++range) {
    for (auto later = range + 1; later != ranges.end() && later->begin < range->end; ++later) {
      if (range->is_target == later->is_target || are_placed_alike(*range->item, *later->item))
        continue;
      bad_input(
          "reshard: '{}' of the target lies in the memory of '{}' of the source; give it its own",
          (range->is_target ? range : later)->item->key,
          (range->is_target ? later : range)->item->key);
    }
  }
}

}  // namespace weft::detail
