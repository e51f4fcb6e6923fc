#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "weft/embedding/detail/routing/router.hpp"
#include "weft/embedding/detail/storage/change_tracker.hpp"
#include "weft/embedding/keyed_table.hpp"

namespace weft::detail {

class KeyedRows;

/// A member of a table, or the whole of one that has none.
struct Member {
  std::string name;
  std::int64_t first_row;
  std::int64_t rows;
};

/// 32-bit values, `width` for each row of the shard.
struct RowArray {
  const char* name;
  ElementType type;
  std::int64_t width;
  bool has_columns = true;  ///< Without, it is stored with one axis.
  float start = 0;
  Vector<float> values = {};

  [[nodiscard]] std::byte* bytes() const { return reinterpret_cast<std::byte*>(values.data()); }
  [[nodiscard]] std::int64_t row_bytes() const { return width * std::int64_t{sizeof(float)}; }
};

/// One rank's part of a table.
struct Shard {
  Router router;
  int dim;
  std::vector<Member> members;
  Optimizer optimizer;
  bool has_wide_sums;
  ElementType wire;
  std::vector<RowArray> arrays = {};  ///< The weights, and then the optimizer's state.
  std::int64_t steps = 0;
  bool awaits_step = false;  ///< Gradients have been accumulated, which no checkpoint holds.

  /// Owns the weights. Its count of uses shows whether a program holds them, and so may change
  /// them.
  Matrix<float> weight_rows = {};
  std::unique_ptr<ChangeTracker> changes = std::make_unique<ChangeTracker>();

  /// Of a keyed table, whose `arrays` it allocates.
  std::shared_ptr<KeyedRows> keyed = nullptr;

  [[nodiscard]] float* weights() const { return arrays.front().values.data(); }
  [[nodiscard]] std::int64_t row_bytes() const { return dim * std::int64_t{sizeof(float)}; }
  [[nodiscard]] std::int64_t sum_bytes() const { return (has_wide_sums ? 2 : 1) * row_bytes(); }

  /// As `Router::prepare`, for a `pull`. Collective.
  std::array<MinMax, 2> prepare_pull(const Plan& plan, const std::function<void()>& check,
                                     std::array<std::int64_t, 2> values = {});

  /// Returns where the row of each id lies. Collective.
  const RowAddress* pull(const Plan& plan);

  /// After the rows have been updated. Collective.
  void finish_step();
};

// Both are collective.
std::shared_ptr<Shard> make_shard(const Communicator& shards, const TableOptions& options,
                                  const Optimizer& optimizer, const Space& space);
std::shared_ptr<Shard> make_keyed_shard(const Communicator& shards,
                                        const KeyedTableOptions& options,
                                        const Optimizer& optimizer, const Space& space);

}  // namespace weft::detail
