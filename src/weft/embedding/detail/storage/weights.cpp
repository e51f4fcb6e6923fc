#include "weft/embedding/detail/storage/weights.hpp"

#include <list>

namespace weft::detail {

// It skips rows by sixteens, which keeps them on cache lines.
Matrix<float> allocate_weights(std::size_t rows, std::size_t dim) {
  const std::size_t sixteen_rows = 16 * dim * sizeof(float);
  const auto rows_over = [&](std::size_t gap) { return 16 * (gap / sixteen_rows + 1); };
  const std::size_t bytes = rows * dim * sizeof(float) + sixteen_rows;
  const std::size_t slack = space_is_host ? huge_page_slack(bytes) : 0;
  const Matrix<float> whole(Kokkos::view_alloc(Kokkos::WithoutInitializing, "weft::table::values"),
                            rows + (slack == 0 ? 0 : rows_over(slack + sixteen_rows)), dim);
  const std::size_t skipped = slack == 0 ? 0 : rows_over(start_on_huge_pages(whole.data(), bytes));
  return Kokkos::subview(whole, std::pair(skipped, skipped + rows), Kokkos::ALL);
}

void release_weights(const Matrix<float>& weights) {
  static auto* const held = new std::list<Matrix<float>>;
  held->remove_if([](const Matrix<float>& view) { return view.use_count() == 1; });
  if (weights.use_count() > 1) held->push_back(weights);
}

}  // namespace weft::detail
