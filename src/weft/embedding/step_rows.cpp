#include "weft/embedding/step_rows.hpp"

#include <algorithm>
#include <atomic>

#include "weft/numeric/detail/sums_simd.hpp"

namespace weft {
namespace {

/// One lock for a row costs far less than an atomic addition for each of its values.
class RowLock {
 public:
  RowLock(std::int32_t& flag, bool is_needed) : flag_(is_needed ? &flag : nullptr) {
    while (flag_ != nullptr &&
           std::atomic_ref(*flag_).exchange(1, std::memory_order_acquire) != 0) {
    }
  }
  RowLock(const RowLock&) = delete;
  RowLock& operator=(const RowLock&) = delete;
  ~RowLock() {
    if (flag_ != nullptr) std::atomic_ref(*flag_).store(0, std::memory_order_release);
  }

 private:
  std::int32_t* flag_;
};

}  // namespace

void StepRows::add_rows(std::int64_t first_index, std::int64_t count, const float* gradients,
                        std::int64_t stride) const {
  for (std::int64_t index = first_index; index < first_index + count;
       ++index, gradients += stride) {
    const std::int64_t sum = sum_of_[index];
    const float units_per_one = headers_[sum].units_per_one;
    const RowLock lock(headers_[sum].lock, has_threads_);
    if (is_wide_) {
      std::int64_t* const row = static_cast<std::int64_t*>(sums_) + sum * dim_;
      for (int column = 0; column < dim_; ++column)
        row[column] += detail::to_units<std::int64_t>(clipped(gradients[column]), units_per_one);
      continue;
    }
    std::int32_t* const row = static_cast<std::int32_t*>(sums_) + sum * dim_;
    constexpr std::int64_t lookahead = 4;
    const std::int32_t* const soon =
        static_cast<std::int32_t*>(sums_) +
        std::int64_t{sum_of_[std::min(index + lookahead, ids_ - 1)]} * dim_;
    for (int column = 0; column < dim_; column += 16) __builtin_prefetch(soon + column, 1);
    if (detail::simd::add_if_within(gradients, dim_, bound_bits_, units_per_one, row)) continue;
    for (int column = 0; column < dim_; ++column)
      row[column] += detail::to_units(clipped(gradients[column]), units_per_one);
  }
}

}  // namespace weft
