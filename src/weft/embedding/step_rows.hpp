#pragma once

#include <cstdint>
#include <optional>

#include "weft/core/columns.hpp"
#include "weft/core/detail/kernels/row_address.hpp"
#include "weft/core/views.hpp"
#include "weft/numeric/detail/sparse/running_sums.hpp"

namespace weft {

struct StepOptions {
  /// Each value of a gradient is clipped to this size. It is from 2^-90 to 2^31, and the same on
  /// all ranks. If a row has n gradients in a step, their values are rounded by at most n * 2^-29
  /// times this, or n * 2^-60 times with `Precision::wide`.
  float gradient_bound = 0;

  /// An id that stands for none, so that a kernel can leave gaps in a list. Neither read its row
  /// nor add to it.
  std::optional<std::int64_t> padding = std::nullopt;
};

/// How many tallies a step has.
inline constexpr int max_tallies = 8;

namespace detail {

class FusedStep;

/// What a step's kernels leave for the host.
struct StepStatus {
  std::int64_t tallies[max_tallies];
  std::int32_t refused_magnitude;  ///< Of a gradient past the limit, or 0.
  std::int32_t has_bad_id;
  std::int64_t rows;
};

}  // namespace detail

/// The rows of a step's ids, and the sums of their gradients, for use inside kernels. `index`
/// counts through the step's lists end to end. Valid until the step ends.
///
/// The sums are integers, so the threads of a kernel may add to them in any order.
class StepRows {
 public:
  StepRows() = default;

  /// The `dim` values of a row. If `dim` is a multiple of 4, they can be read as `Columns` of 4.
  KOKKOS_FUNCTION const float* operator[](std::int64_t index) const {
    return addresses_[index].floats();
  }

  /// Adds to a row's gradient, from `column` on. Add to each column of an index at most once.
  template <int Count>
  KOKKOS_FUNCTION void add(std::int64_t index, int column,
                           const Columns<float, Count>& gradient) const {
#ifndef __CUDA_ARCH__
    const detail::GradientBlock block{index, 1, gradient.values, 0, column, Count};
    if (uses_host_loops_) return note(detail::add_on_host(sums_, block));
#endif
    const std::int64_t sum = sums_.sum_of[index];
    const float units_per_one = sums_.headers[sum].units_per_one;
    for (int x = 0; x < Count; ++x) {
      note(detail::magnitude_bits(gradient[x]));
      const float value = sums_.clipped(gradient[x]);
      const std::int64_t at = sum * sums_.dim + column + x;
      if (sums_.is_wide) {
        add_atomically(static_cast<std::int64_t*>(sums_.sums) + at,
                       detail::to_units<std::int64_t>(value, units_per_one));
      } else {
        Kokkos::atomic_add(static_cast<std::int32_t*>(sums_.sums) + at,
                           detail::to_units(value, units_per_one));
      }
    }
  }

  /// The same for the whole rows of `count` consecutive indices, `stride` floats apart. It is for a
  /// host's kernels alone, and much faster there.
  void add_rows(std::int64_t first_index, std::int64_t count, const float* gradients,
                std::int64_t stride) const {
    if (uses_host_loops_)
      return note(
          detail::add_on_host(sums_, {first_index, count, gradients, stride, 0, sums_.dim}));
    for (std::int64_t row = 0; row < count; ++row) {
      for (int column = 0; column < sums_.dim; ++column)
        add(first_index + row, column, Columns<float, 1>{{gradients[row * stride + column]}});
    }
  }

  /// Adds to one of the step's tallies, such as its loss in whole units.
  KOKKOS_FUNCTION void tally(int which, std::int64_t amount) const {
    add_atomically(&status_->tallies[which], amount);
  }

 private:
  friend detail::FusedStep;

  // CUDA has an instruction for this type alone. For others of its size Kokkos 3 loops.
  KOKKOS_FUNCTION static void add_atomically(std::int64_t* sum, std::int64_t amount) {
    using Bits = unsigned long long;  // NOLINT(google-runtime-int)
    Kokkos::atomic_add(reinterpret_cast<Bits*>(sum), static_cast<Bits>(amount));
  }

  KOKKOS_FUNCTION void note(std::int32_t magnitude) const {
    if (magnitude >= detail::gradient_limit_bits)
      Kokkos::atomic_fetch_max(&status_->refused_magnitude, magnitude);
  }

  const detail::RowAddress* addresses_ = nullptr;
  detail::RunningSums sums_;
  detail::StepStatus* status_ = nullptr;
  bool uses_host_loops_ = false;
};

}  // namespace weft
