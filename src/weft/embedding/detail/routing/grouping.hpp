#pragma once

#include <cstdint>

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/numeric/detail/row_sums.hpp"

namespace weft::detail {

/// How a radix sort is spread over threads: each counts, and then moves, one tile of keys.
struct SortShape {
  std::int64_t tile_keys;
  int max_digit_bits;

  /// A long tile for each host thread; or on a device, many short tiles with small histograms.
  static SortShape suited_to(const Space& space, std::int64_t count);
};

/// Sorts a list of keys into *runs* of equal keys. Runs ascend by key, and within a run the
/// positions in the list ascend. All arrays are in the memory of `Space`.
class Grouping {
 public:
  /// Room for the list, to be filled before `sort`. Positions are 32-bit, so `count < 2^31`.
  std::int64_t* prepare(std::int64_t count) { return keys_.resize(count); }

  /// For keys in [0, key_limit). Waits for `space`, to learn the number of runs.
  void sort(const Space& space, std::int64_t key_limit, SortShape shape);
  void sort(const Space& space, std::int64_t key_limit) {
    sort(space, key_limit, SortShape::suited_to(space, keys_.size()));
  }

  /// In place of `sort`, for keys that are known to ascend.
  void take_as_distinct_and_sorted(const Space& space);

  [[nodiscard]] std::int64_t size() const { return keys_.size(); }
  [[nodiscard]] std::int64_t runs() const { return runs_; }

  /// The key of each run.
  [[nodiscard]] const std::int64_t* run_keys() const { return spare_keys_.data(); }

  /// Run r has the positions `order()[starts()[r]]` up to, not including, `order()[starts()[r+1]]`.
  [[nodiscard]] const std::int32_t* starts() const { return starts_.data(); }
  [[nodiscard]] const std::int32_t* order() const { return order_.data(); }

  [[nodiscard]] Runs as_runs() const { return {starts(), order(), size()}; }

  /// The run of each position.
  [[nodiscard]] const std::int32_t* run_of() const { return spare_order_.data(); }

 private:
  // The spares are the sort's second buffers first, and hold results afterwards.
  Buffer<std::int64_t> keys_{"weft::grouping::keys"};
  Buffer<std::int64_t> spare_keys_{"weft::grouping::keys"};
  Buffer<std::int32_t> order_{"weft::grouping::order"};
  Buffer<std::int32_t> spare_order_{"weft::grouping::order"};
  Buffer<std::int32_t> histograms_{"weft::grouping::histograms"};
  Buffer<std::int32_t> starts_{"weft::grouping::starts"};
  std::int64_t runs_ = 0;
};

}  // namespace weft::detail
