#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace weft::detail {

/// All the ids of a dataset, of which any rank can read any. An id that is masked out of the loss
/// is given as `masked(id)`.
struct IdSequence {
  std::int64_t count = 0;
  std::function<void(std::int64_t first, std::span<std::int64_t> ids)> read;
  bool has_masks = false;

  /// Passes those from `first` to `end` on, a bounded block at a time.
  template <class Take>
  void for_each_block(std::int64_t first, std::int64_t end, Take take) const {
    for (std::vector<std::int64_t> ids; first < end; first += std::ssize(ids)) {
      ids.resize(static_cast<std::size_t>(std::min<std::int64_t>(end - first, 1 << 15)));
      read(first, ids);
      take(std::span(ids));
    }
  }
};

/// Where there are masks, this stands for a separator within a response, which ends no document.
inline constexpr std::int32_t inner_separator = INT32_MAX;

/// Negative, and its own inverse.
template <std::signed_integral Id>
constexpr Id masked(Id id) {
  return -1 - id;
}

}  // namespace weft::detail
