#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/state/sharded_tensor.hpp"

namespace weft {

namespace detail {
class TreeSum;
}  // namespace detail

/// All ranks give the same. Only `microbatches` affects the result.
struct GradientSumOptions {
  /// In a step, over all ranks: 1 to 2^20.
  std::int64_t microbatches = 1;
  /// Of sums that are sent together. By default it suits the number of ranks and the device.
  std::int64_t bucket_bytes = 0;
  /// Whether a bucket leaves as soon as this rank's last microbatch has filled it. That starts a
  /// collective inside `add`, so turn it off if ranks make other collectives at different points
  /// of their last microbatch. It is off in any case when there are more ranks than microbatches,
  /// and under `CommOptions::check`.
  bool send_early = true;
};

/// Sums the gradients of a step's microbatches in f32, by one fixed tree over their numbers. The
/// bytes do not depend on the ranks, the threads, the buckets or the back end.
///
/// Every rank hands over each tensor's gradient for each of its `microbatches()`, in that order.
/// Tensors may come in any order, and are sent soonest if the last comes first, as in a backward
/// pass. Then all ranks call `all_reduce` or `reduce_scatter`, which ends the step.
class GradientSum {
 public:
  /// A part of one tensor's sum, in row-major order.
  struct Piece {
    std::size_t tensor;
    FlatRange range;
    Vector<const float> values;
  };

  /// For tensors of these numbers of elements. Collective, as is destroying it. Its kernels and
  /// transfers are ordered on `space`.
  GradientSum(const Communicator& ranks, const std::vector<std::int64_t>& sizes,
              const GradientSumOptions& options, const Space& space = {});
  GradientSum(GradientSum&& other) noexcept;
  GradientSum& operator=(GradientSum&& other) noexcept;
  ~GradientSum();

  /// This rank's, by global number: rank r of P has those from r * M / P up to (r + 1) * M / P,
  /// rounded down. Local.
  [[nodiscard]] std::span<const std::int64_t> microbatches() const;

  /// For the steps from now on. Collective, between steps.
  void set_microbatches(std::int64_t count);

  /// `gradient` is f32, bf16 or f16, in the memory of `Space`, row-major and without gaps. Work put
  /// on `space` afterwards may overwrite it. Local: a mistake is reported when the step ends.
  void add(std::int64_t microbatch, std::size_t tensor, const TensorData& gradient);

  /// In place of `add`, for a tensor that the microbatch did not use. It counts as zeros. Local.
  void add_unused(std::int64_t microbatch, std::size_t tensor);

  /// Each tensor's whole sum, valid until the next step starts. A gradient that is missing, given
  /// twice or of the wrong kind is an Error on all ranks, and the step is dropped. Collective.
  [[nodiscard]] std::span<const Vector<const float>> all_reduce();

  /// The same for only the parts that this rank owns. They are the same in every step, and about
  /// equal on all ranks. Collective.
  [[nodiscard]] std::span<const Piece> reduce_scatter();

  /// What this rank holds for it. Local.
  [[nodiscard]] std::int64_t memory_bytes() const;
  /// What this rank sends in a step that ends in `reduce_scatter`. Local.
  [[nodiscard]] std::int64_t sent_bytes() const;

 private:
  std::unique_ptr<detail::TreeSum> tree_;
  std::vector<Vector<const float>> totals_;
  std::vector<Piece> pieces_;
};

}  // namespace weft
