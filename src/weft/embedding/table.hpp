#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/embedding/bags.hpp"
#include "weft/embedding/optimizers.hpp"
#include "weft/embedding/partition.hpp"
#include "weft/embedding/plan.hpp"
#include "weft/embedding/pulled_rows.hpp"
#include "weft/embedding/step_rows.hpp"
#include "weft/state/state.hpp"

namespace weft {

namespace detail {
struct Shard;
}  // namespace detail

/// Gradients are summed exactly, in fixed point. If a row has n gradients in a step, each of their
/// values is first rounded by at most n * G * 2^-29, or n * 2^-120 if that is more.
enum class Precision {
  by_row,   ///< G is the largest value among that row's gradients.
  by_step,  ///< G is the step's largest, which saves a small exchange.
  wide,     ///< As `by_row`, but with 2^-60 for 2^-29. Its sums have 64 bits, and twice the bytes.
};

struct TableOptions {
  /// One of several tables of one `dim` that are looked up and updated in one exchange.
  struct Member {
    std::string name;
    std::int64_t rows = 0;
  };

  std::int64_t rows = 0;
  int dim = 0;

  /// In place of `rows`.
  std::vector<Member> members = {};

  /// Of all rows, with the members end to end. By default it is by remainder.
  std::optional<Partition> partition = std::nullopt;

  /// The ranks that hold copies of this rank's shard: another axis of the same mesh. Lookups stay
  /// within a copy, and updates are summed over all copies.
  std::optional<Communicator> replicas = std::nullopt;

  /// Weights start uniform in [-initial_range, initial_range), as a function of `seed` and their
  /// position. The default is 1 / dim.
  std::optional<float> initial_range = std::nullopt;
  std::uint64_t seed = 0;

  Precision precision = Precision::by_row;

  /// With `f16` or `bf16`, looked-up rows travel as that. A rank's own are rounded too, so that the
  /// ranks still do not matter. Weights and gradients are never rounded to it.
  ElementType wire = ElementType::f32;

  /// Whether it may be loaded from a checkpoint with fewer rows. The others stay as they are.
  bool allow_growth = false;
};

/// A trainable table of float rows, dealt out over the ranks of a group.
///
/// Its values do not depend on the number of ranks, replicas or threads, on the partition, nor on
/// which rank gives which gradient. Calls are collective over the shards and their replicas unless
/// they say otherwise; a rank without ids takes part with an empty list.
class Table {
 public:
  /// All ranks give the same options. Its kernels and transfers are ordered on `space`.
  Table(const Communicator& shards, const TableOptions& options, const Optimizer& optimizer,
        const Space& space = {});
  Table(Table&& other) noexcept;
  Table& operator=(Table&& other) noexcept;
  ~Table();

  // These four are local.
  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] int dim() const;
  [[nodiscard]] const Partition& partition() const;

  /// This rank's rows, to read, or to set alike on all replicas. Valid while the table lives.
  /// An incremental save stores all the weights if this View was held since the save before, so
  /// keep the View, and not only its pointer, for as long as you write to it.
  [[nodiscard]] Matrix<float> local_weights() const;

  /// For the updates from now on. Local; give all ranks the same rate.
  void set_rate(float rate);

  /// Ids may repeat, and each travels once. One that is not a row is an Error on all ranks.
  [[nodiscard]] Plan plan(const Ids& ids, const PlanOptions& options = {}) {
    return plan(std::span(&ids, 1), options);
  }

  /// A list for each member, counted from 0 in each. The plan's ids are the lists end to end.
  [[nodiscard]] Plan plan(std::span<const Ids> lists, const PlanOptions& options = {});
  [[nodiscard]] Plan plan(std::initializer_list<Ids> lists, const PlanOptions& options = {}) {
    return plan(std::span(lists.begin(), lists.size()), options);
  }

  /// A row for each id. Valid while the plan lives, until its next `lookup`.
  [[nodiscard]] Matrix<const float> lookup(const Plan& plan);

  /// A row for each bag. Valid while the plan lives, until its next `pool`.
  [[nodiscard]] Matrix<const float> pool(const Plan& plan, const Bags& bags);

  /// `lookup` without its copy, for a kernel of your own. Valid while the plan lives, until the
  /// table's next lookup of any kind, step or load.
  [[nodiscard]] PulledRows lookup_in_place(const Plan& plan);

  /// The gradient of each id's weight, given those of the bags. Ask before the step. Valid while
  /// the plan lives, until this is next asked of it.
  [[nodiscard]] Vector<const float> weight_gradients(const Plan& plan, const Bags& bags,
                                                     const Matrix<const float>& gradients);

  // The same three into a View of your own, without gaps.
  void lookup(const Plan& plan, const Matrix<float>& rows);
  void pool(const Plan& plan, const Bags& bags, const Matrix<float>& rows);
  void weight_gradients(const Plan& plan, const Bags& bags, const Matrix<const float>& gradients,
                        const Vector<float>& result);

  // Their results would outlive the plan that holds them.
  void lookup(const Plan&& plan) = delete;
  void pool(const Plan&& plan, const Bags& bags) = delete;
  void lookup_in_place(const Plan&& plan) = delete;
  void weight_gradients(const Plan&& plan, const Bags& bags,
                        const Matrix<const float>& gradients) = delete;

  // The backward passes of `lookup` and `pool`: a row for each id, or for each bag. They are local,
  // but all ranks make them for the same plans. Leave the Views alone until `step`.
  void accumulate(const Plan& plan, const Matrix<const float>& gradients);
  void accumulate(const Plan& plan, const Bags& bags, const Matrix<const float>& gradients);

  /// Sums what all ranks have accumulated, and takes one optimizer step on the rows that it names.
  /// Nothing is scaled by the number of ranks. A gradient that is NaN, or 2^32 or more in size, is
  /// a `numeric` Error on all ranks. After any Error the table is as it was, and the gradients are
  /// gone.
  void step();

  void update(const Plan& plan, const Matrix<const float>& gradients) {
    accumulate(plan, gradients);
    step();
  }
  void update(const Plan& plan, const Bags& bags, const Matrix<const float>& gradients) {
    accumulate(plan, bags, gradients);
    step();
  }

  /// Starts a *fused step*, the fastest kind: it plans, looks the rows up in place, and gives your
  /// kernels sums to add their gradients to, so that no gradient is ever stored. There is a list
  /// for each member. Kernels that use the result, or change the ids, must be on the table's
  /// execution space. The table's next collective call must be `end_step`.
  [[nodiscard]] StepRows begin_step(std::span<const Ids> lists, const StepOptions& options);
  [[nodiscard]] StepRows begin_step(std::initializer_list<Ids> lists, const StepOptions& options) {
    return begin_step(std::span(lists.begin(), lists.size()), options);
  }
  [[nodiscard]] StepRows begin_step(const Ids& ids, const StepOptions& options) {
    return begin_step(std::span(&ids, 1), options);
  }

  /// Waits for the kernels, and takes the optimizer's step on all the rows that were named. Each of
  /// `tallies` becomes the sum over all ranks of what it held and what kernels added to it, at no
  /// cost in messages. Errors are as in `step`. On one rank, that of a bad id comes only here.
  void end_step(std::span<std::int64_t> tallies = {});

  /// Adds the global tensor `name.weight`, or `name.MEMBER.weight`, and the optimizer's state.
  /// It records the optimizer's settings and rate, and going on with others gives a warning.
  /// Local. A save or load between `accumulate` and `step`, or within a fused step, is an Error.
  void describe(State& state, const std::string& name);

 private:
  friend class KeyedTable;
  Table(const std::shared_ptr<detail::Shard>& shard, Precision precision);

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
