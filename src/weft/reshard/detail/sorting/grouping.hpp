#pragma once

#include <cstdint>

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/numeric/detail/sparse/row_sums.hpp"

namespace weft::detail {

/// How a radix sort is spread over threads: each counts, and then moves, one tile of keys.
struct SortShape {
  std::int64_t tile_keys;
  int max_digit_bits;

  /// A long tile for each host thread; or on a device without CUB, many short ones.
  static SortShape suited_to(const Space& space, std::int64_t count);
};

/// The numbers 0, 1, 2, ... in the memory of `Space`. They are written only when they grow.
class Ascending {
 public:
  const std::int32_t* at_least(const Space& space, std::int64_t count);

 private:
  Vector<std::int32_t> values_;
};

/// What a Grouping has found, for kernels.
struct Groups {
  /// Run r has the positions `order[starts[r]]` up to, not including, `order[starts[r + 1]]`.
  Runs runs;
  const std::int64_t* keys;    ///< Of each run.
  const std::int32_t* run_of;  ///< For each position.

  /// The number of runs, without a wait for the host to learn it.
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t count() const {
    return runs.positions == 0 ? 0 : run_of[runs.order[runs.positions - 1]] + 1;
  }
};

/// Sorts a list of keys into *runs* of equal keys. Runs ascend by key, and within a run the
/// positions in the list ascend. All arrays are in the memory of `Space`. Only `count_runs` waits.
class Grouping {
 public:
  /// Room for the list, to be filled before `sort`. Positions are 32-bit, so `count < 2^31`.
  std::int64_t* prepare(std::int64_t count);

  /// For keys in [0, key_limit). It looks only at the bits that those have.
  void sort(const Space& space, std::int64_t key_limit) {
    sort_bits(space, bits_to_count(key_limit));
  }

  /// For keys that are read as unsigned, and have up to 64 bits.
  void sort_bits(const Space& space, int key_bits, SortShape shape);
  void sort_bits(const Space& space, int key_bits) {
    sort_bits(space, key_bits, SortShape::suited_to(space, size()));
  }

  /// In place of `sort`, for keys that are known to ascend.
  void take_as_distinct_and_sorted(const Space& space);

  [[nodiscard]] std::int64_t count_runs(const Space& space) const;

  [[nodiscard]] std::int64_t size() const { return keys_.size(); }
  [[nodiscard]] Groups groups() const {
    return {{starts_.data(), order_.data(), size()}, spare_keys_.data(), spare_order_.data()};
  }

 private:
  // Each leaves all results. The second is for a host, and the third for CUDA.
  void sort_in_tiles(const Space& space, int key_bits, SortShape shape);
  void sort_on_one_thread(int key_bits, SortShape shape);
  void sort_with_cub(const Space& space, int key_bits);

  // The spares are the sort's second buffers first, and hold results afterwards.
  Buffer<std::int64_t> keys_{"weft::grouping::keys"};
  Buffer<std::int64_t> spare_keys_{"weft::grouping::keys"};
  Buffer<std::int32_t> order_{"weft::grouping::order"};
  Buffer<std::int32_t> spare_order_{"weft::grouping::order"};
  Buffer<std::int32_t> scratch_{"weft::grouping::scratch"};
  Buffer<std::int32_t> starts_{"weft::grouping::starts"};
  Buffer<std::int32_t> numbers_{"weft::grouping::run_numbers"};
  Ascending positions_;
};

}  // namespace weft::detail
