#pragma once

#include <map>
#include <optional>
#include <vector>

#include "weft/embedding/detail/storage/shard.hpp"
#include "weft/embedding/detail/update/units.hpp"

namespace weft::detail {

/// Throws unless these are `rows` x `dim`, without gaps.
void check_gradients(const Matrix<const float>& gradients, std::int64_t rows, int dim,
                     const char* of_what);

/// Gathers a step's gradients, sends their sums to the owners, and updates the rows there.
class Updater {
 public:
  explicit Updater(Precision precision) : is_by_row_(precision == Precision::by_row) {}

  /// Local; all is checked by `step`.
  void add(const Plan& plan, std::optional<Bags> bags, const Matrix<const float>& gradients) {
    parts_.push_back({plan, std::move(bags), gradients});
  }

  /// Collective.
  void step(Shard& shard);

 private:
  struct Part {
    Plan plan;
    std::optional<Bags> bags;
    Matrix<const float> gradients;
  };

  struct Agreement {
    int exponent;  ///< Of the smallest power of two above every gradient of the step.
    std::int64_t most_requests;
  };

  [[nodiscard]] bool is_dense() const { return parts_.size() == 1 && !parts_.front().bags; }
  std::int32_t measure(Shard& shard);
  Agreement agree(Shard& shard);
  void take_step(Shard& shard);

  bool is_by_row_;
  std::vector<Part> parts_;
  std::vector<const Routes*> routes_;
  std::map<const Routes*, UpdateRoutes> update_routes_;  // as many as the router has in its pool
  Buffer<GradientSource> sources_{"weft::table::gradient_sources"};
  Buffer<std::int32_t> magnitudes_{"weft::table::magnitudes"};
  Buffer<std::int32_t> bag_magnitudes_{"weft::table::magnitudes"};
};

}  // namespace weft::detail
