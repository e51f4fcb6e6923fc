#pragma once

#include <map>
#include <optional>
#include <vector>

#include "weft/embedding/detail/update/sum_sender.hpp"

namespace weft::detail {

/// Throws unless these are `rows` x `dim`, without gaps.
void check_gradients(const Matrix<const float>& gradients, std::int64_t rows, int dim,
                     const char* of_what);

/// For the `magnitude_bits` of one that is too large.
[[noreturn]] void refuse_gradient(std::int32_t magnitude);

/// For the `magnitude_bits` of the ranks' learning rates.
void require_same_rate(MinMax rates);

/// A step from gradients that the caller keeps: it measures them, chooses units, and sums them.
class Updater {
 public:
  explicit Updater(Precision precision) : is_by_row_(precision != Precision::by_step) {}

  /// Local; all is checked by `step`.
  void add(const Plan& plan, std::optional<Bags> bags, const Matrix<const float>& gradients) {
    parts_.push_back({plan, std::move(bags), gradients});
  }

  [[nodiscard]] bool has_gradients() const { return !parts_.empty(); }

  /// Collective.
  void step(Shard& shard, SumSender& sender);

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
  Agreement agree(Shard& shard, SumSender& sender);
  void make_room(Shard& shard, SumSender& sender, const Routes& routes);
  void take_step(Shard& shard, SumSender& sender);

  bool is_by_row_;
  std::vector<Part> parts_;
  std::vector<const Routes*> routes_;
  std::map<const Routes*, UpdateRoutes> update_routes_;  // as many as the router has in its pool
  Buffer<GradientSource> sources_{"weft::table::gradient_sources"};
  Buffer<std::int32_t> magnitudes_{"weft::table::magnitudes"};
  Buffer<std::int32_t> bag_magnitudes_{"weft::table::magnitudes"};
  Buffer<std::byte> long_sums_{"weft::table::long_sums"};
};

}  // namespace weft::detail
