#pragma once

#include <functional>
#include <string>

#include "weft/comm/request.hpp"
#include "weft/dense/detail/buckets.hpp"
#include "weft/dense/detail/tree_plan.hpp"
#include "weft/dense/gradient_sum.hpp"
#include "weft/numeric/detail/dense/operations.hpp"

namespace weft::detail {

struct SummedTensor {
  std::string name;  ///< For messages.
  std::int64_t size;
};

/// The reduce-scatter behind GradientSum and ShardedOptimizer, which say what its calls do. Each
/// sum on this rank's stack is a flat array, and the totals end up in the bottom one.
class TreeSum {
 public:
  TreeSum(const Communicator& ranks, std::vector<SummedTensor> tensors,
          const GradientSumOptions& options, const Space& space);

  /// A duplicate of the group that was given, so that buckets may cross the program's own messages.
  [[nodiscard]] const Communicator& ranks() const { return ranks_; }
  [[nodiscard]] const Space& space() const { return space_; }
  [[nodiscard]] const Buckets& buckets() const { return buckets_; }
  [[nodiscard]] std::span<const std::int64_t> own_microbatches() const { return plan_.own; }
  [[nodiscard]] bool is_in_a_step() const { return is_in_a_step_; }
  [[nodiscard]] std::int64_t sent_buckets() const { return sent_buckets_; }
  [[nodiscard]] std::int64_t memory_bytes() const;
  [[nodiscard]] std::int64_t sent_bytes() const;

  [[nodiscard]] Vector<float> totals(Segment place) const {
    return Kokkos::subview(stack_.front(), std::pair(place.offset, place.offset + place.count));
  }

  void set_microbatches(std::int64_t count);

  /// Null stands for zeros.
  void add(std::int64_t microbatch, std::size_t tensor, const TensorData* gradient);

  /// Ends the step, and calls `after` for each bucket once this rank's part has its totals. Returns
  /// the first mistake that this rank made in the step; that rank still takes its part in all
  /// transfers. Collective.
  [[nodiscard]] std::exception_ptr finish(const std::function<void(std::int64_t)>& after);

  /// Of this rank's totals in the step that has ended. Waits for the space.
  [[nodiscard]] bool are_totals_finite() const;

 private:
  void check(std::int64_t microbatch, std::size_t tensor, const TensorData* gradient) const;
  void check_complete() const;
  void push(TreePlan::Push how, Segment place, const TensorData* gradient) const;
  void send_ready_buckets();
  void send_bucket(std::int64_t bucket);
  void sum_bucket(std::int64_t bucket);
  [[nodiscard]] std::span<Request> transfers_of(std::int64_t bucket);
  void start_step();
  [[nodiscard]] bool overlaps() const;
  [[nodiscard]] float* room_to_receive(std::int64_t bucket);

  Communicator ranks_;
  std::vector<SummedTensor> tensors_;
  Space space_;
  bool may_send_early_;
  Buckets buckets_;
  TreePlan plan_;
  std::vector<Vector<float>> stack_;
  Vector<float> received_;  // for each bucket, this rank's part of every other rank's subtrees
  Vector<TreeInput> inputs_;
  Vector<int> is_not_finite_;
  std::vector<Segment> sent_parts_;
  std::vector<Segment> received_parts_;

  bool is_in_a_step_ = false;
  std::exception_ptr failure_;
  std::vector<std::size_t> added_;     // for each tensor, how many microbatches
  std::vector<std::int64_t> awaited_;  // for each bucket, how many tensors
  std::int64_t sent_buckets_ = 0;
  std::int64_t summed_buckets_ = 0;
  std::vector<float*> rooms_;  // in `received_`, for each bucket that has left
  std::vector<float*> free_rooms_;
  std::vector<Request> transfers_;  // `most_subtrees` for each bucket that has left
};

}  // namespace weft::detail
