#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/embedding/detail/routing/levels.hpp"
#include "weft/embedding/detail/routing/routes.hpp"
#include "weft/embedding/detail/routing/row_all_to_all.hpp"
#include "weft/embedding/plan.hpp"

namespace weft::detail {

enum class Direction { pull, push };

/// Writes where the row of each arrival lies, for pairs of a hash and a count.
using RowFinder = std::function<void(const Buffer<std::int64_t>& arrivals, RowAddress* addresses)>;

/// Makes plans, and moves rows along them. Others only read their Routes. Calls are collective
/// unless they say otherwise.
class Router {
 public:
  /// With `is_for_keys`, ids are any 64 bits, and `rows` only counts the ranks.
  Router(ShardGroups group, Partition rows, const Space& execution_space, bool is_for_keys = false);

  /// For the lists end to end. Between nodes it takes one round of messages, and starts a second.
  Plan plan(std::span<const IdList> lists, const ExchangePlanOptions& options);

  /// In place of `plan` for pulls: the Error that this rank brings reaches all.
  [[noreturn]] void refuse_plan(const std::string& message);

  /// For the ids of several plans for pulls, end to end.
  Plan join(std::span<const Routes* const> parts);

  /// Waits for the plan's ids. Throws if the plan is another router's. Local.
  const Routes& routes_of(const Plan& plan) { return wait_for_ids(use(plan)).routes; }

  /// The same for a plan of this router's, without waiting: only the counts are ready.
  static const Routes& counts_of(const Plan& plan) { return plan.state_->routes; }

  /// The positions of a pull's ids, by owner and row. Local.
  static const std::int32_t* order_of(const Plan& plan) {
    return counts_of(plan).hops[0].groups().runs.order;
  }

  /// Local.
  static LookupResults& results_of(const Plan& plan) { return plan.state_->results; }

  /// Lets plans for another execution space take over the buffers of all uses so far. Local.
  void wait_for_uses() {
    wait_for_kernels(space);
    uses_finished_ = uses_;
  }

  /// Runs `check`, makes room, and agrees on the outcome, the plan and the size of a row, while
  /// the ids are still on their way. One of the next three calls must follow.
  /// Returns the ranges over all ranks of two `values` of the caller's.
  std::array<MinMax, 2> prepare(const Plan& plan, Direction direction, std::int64_t row_bytes,
                                const std::function<void()>& check,
                                std::array<std::int64_t, 2> values = {});

  /// Returns where the row of each id lies, until the router is next used. Keys need `find`.
  const RowAddress* pull(const Plan& plan, const std::byte* shard, std::int64_t row_bytes,
                         const RowFinder& find = {});

  /// For `prepare`'s check, before `pull_rounded`. Local.
  static void make_room_to_widen(const Plan& plan, int dim) {
    plan.state_->buffers.widened.at_least(counts_of(plan).hops[0].count * dim);
  }

  /// `pull` for rows of floats that are rounded to a 16-bit type on the way, this rank's own too.
  const RowAddress* pull_rounded(const Plan& plan, const float* shard, int dim, ElementType wire,
                                 const RowFinder& find);

  /// Returns where each row that has arrived lies.
  const RowAddress* push(const Plan& plan, const std::byte* values, std::int64_t row_bytes);

  const ShardGroups groups;
  const Partition partition;
  const Space space;
  const bool is_keyed;

 private:
  using Sorter = std::function<void(const Space&, Routes&)>;

  [[nodiscard]] KeyLayout layout_for(int levels, std::int64_t count) const;
  Plan plan_with(const ExchangePlanOptions& options, const Sorter& sort);
  std::shared_ptr<PlanState> free_state(const ExchangePlanOptions& options);
  void count_requests(const Space& on, Routes& routes, std::size_t hop,
                      std::span<const IdList> lists, const std::int64_t* pairs) const;
  void merge_on_node(const Space& on, Routes& routes, std::exception_ptr& failure) const;
  bool exchange_counts(Requests& requests, bool is_by_proxy, bool has_failed) const;

  PlanState& use(const Plan& plan);
  static PlanState& wait_for_ids(PlanState& state);
  [[nodiscard]] std::byte* send_buffer(PlanState& state, std::size_t hop) const;
  RowAddress* address_arrivals(PlanState& state, const std::byte* shard, std::int64_t row_bytes,
                               const RowFinder& find) const;
  ReceivedRows run(PlanState& state, const RowTransfer& transfer, bool is_shared);
  void return_rows(PlanState& state, std::int64_t row_bytes, int alignment, bool is_packed,
                   bool is_for_ids);

  int row_bits_ = 1;
  std::int64_t plans_made_ = 0;
  std::int64_t uses_ = 0;
  std::int64_t uses_finished_ = 0;  // as far as is known
  Levels levels_;
  RowAllToAll all_to_all_;
  std::vector<std::pair<const KeyGroups*, KeyLayout>> joined_;
  std::byte* shared_send_buffer_ = nullptr;
  std::vector<std::shared_ptr<PlanState>> pool_;  // free when no Plan shares them
};

}  // namespace weft::detail
