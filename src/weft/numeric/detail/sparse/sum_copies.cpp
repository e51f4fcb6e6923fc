#include "weft/numeric/detail/sparse/sum_copies.hpp"

#include <algorithm>

#include "weft/core/detail/kernels/row_loops.hpp"

namespace weft::detail {
namespace {

// Each takes as much memory as the sums themselves.
constexpr int most_copies = 8;

}  // namespace

std::int32_t add_on_host(const RunningSums& sums, const GradientBlock& block) {
  if (sums.copies == 1) return simd::add_block(sums, block);
  static const Kokkos::Experimental::UniqueToken<Kokkos::DefaultHostExecutionSpace,
                                                 Kokkos::Experimental::UniqueTokenScope::Global>
      threads;
  const auto thread = threads.acquire();
  const std::int32_t largest =
      simd::add_block(sums.copy(static_cast<int>(thread) % sums.copies), block);
  threads.release(thread);
  return largest;
}

void SumCopies::make_room(RunningSums& sums, std::int64_t rows) {
  const int threads = use_host_loops() ? Kokkos::DefaultHostExecutionSpace().concurrency() : 1;
  sums.copies = std::min(threads, most_copies);
  sums.shares_copies = threads > most_copies;
  sums.copy_rows = rows;
  sums.copied_headers = headers_.resize((sums.copies - 1) * rows);
  sums.copied_sums = sums_.resize((sums.copies - 1) * rows * sums.sum_bytes());
}

void SumCopies::start(const RunningSums& sums, std::int64_t rows) {
  for (int copy = 1; copy < sums.copies; ++copy)
    std::copy_n(sums.headers, rows, sums.copy(copy).headers);
}

void SumCopies::merge(const RunningSums& sums, std::int64_t rows) {
  if (!use_host_loops()) return;
  in_stretches("weft::table::merge_sums", 0, rows,
               [=](std::int64_t begin, std::int64_t end) { simd::merge_copies(sums, begin, end); });
}

}  // namespace weft::detail
