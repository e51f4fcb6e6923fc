#pragma once

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/numeric/detail/sparse/running_sums.hpp"

namespace weft::detail {

/// Holds the threads' copies of RunningSums. Its calls do nothing where the kernels of a GPU run.
class SumCopies {
 public:
  /// For up to `rows` sums.
  void make_room(RunningSums& sums, std::int64_t rows);

  /// Follows the writing of the first `rows` headers.
  static void start(const RunningSums& sums, std::int64_t rows);

  /// Leaves their totals in the first copy, and zeros where nothing was added.
  static void merge(const RunningSums& sums, std::int64_t rows);

 private:
  Buffer<SumHeader> headers_{"weft::table::sum_headers"};
  Buffer<std::byte> sums_{"weft::table::thread_sums"};
};

}  // namespace weft::detail
