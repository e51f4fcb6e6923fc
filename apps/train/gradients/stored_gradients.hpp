#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/core/columns.hpp"
#include "weft/core/views.hpp"
#include "weft/embedding/pulled_rows.hpp"

namespace weft::app {

/// Stands in for `StepRows` where the rows are of two tables, and each gradient is kept for
/// `Table::update`.
struct StoredGradients {
  PulledRows input_rows;
  PulledRows output_rows;
  std::int64_t centres;
  int dim;
  float* gradients;  ///< A row for each index; or null, if only the loss is wanted.
  std::int64_t* tallies;

  KOKKOS_FUNCTION const float* operator[](std::int64_t index) const {
    return index < centres ? input_rows[index] : output_rows[index - centres];
  }

  template <int Count>
  KOKKOS_FUNCTION void add(std::int64_t index, int column,
                           const Columns<float, Count>& gradient) const {
    if (gradients != nullptr) gradient.store(gradients + index * dim + column);
  }

  void add_rows(std::int64_t first_index, std::int64_t count, const float* rows,
                std::int64_t stride) const {
    for (std::int64_t row = 0; gradients != nullptr && row < count; ++row)
      std::copy_n(rows + row * stride, dim, gradients + (first_index + row) * dim);
  }

  KOKKOS_FUNCTION void tally(int which, std::int64_t amount) const {
    Kokkos::atomic_add(tallies + which, amount);
  }
};

}  // namespace weft::app
