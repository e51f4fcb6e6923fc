#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/embedding/detail/routing/routes.hpp"
#include "weft/embedding/detail/routing/row_all_to_all.hpp"
#include "weft/embedding/plan.hpp"

namespace weft::detail {

enum class Direction { pull, push };

/// A row for each arrival of a pull.
struct ArrivedRows {
  const std::byte* dense;
  const RowAddress* addresses;  ///< Of each, in place of `dense`; or null.
};

/// Makes plans, and moves rows along them. Others only read their Routes. Calls are collective
/// unless they say otherwise.
class Router {
 public:
  Router(ShardGroups group, Partition rows, const Space& execution_space);

  /// For the lists end to end. A table gives the size of its rows, to have their room made now.
  Plan plan(std::span<const IdList> lists, const ExchangePlanOptions& options,
            std::int64_t row_bytes = 0);

  /// In place of `plan` for pulls: the Error that this rank brings reaches all.
  [[noreturn]] void refuse_plan(const std::string& message);

  /// For the ids of several plans for pulls, end to end.
  Plan join(std::span<const Routes* const> parts, std::int64_t row_bytes);

  /// Waits for the plan's ids. Throws if the plan is another router's. Local.
  const Routes& routes_of(const Plan& plan) { return use(plan).routes; }

  /// Local.
  static LookupResults& results_of(const Plan& plan) { return plan.state_->results; }

  /// Runs `check`, makes room, and agrees on the outcome, the plan and the size of a row. One of
  /// the next three calls must follow.
  void prepare(const Plan& plan, Direction direction, std::int64_t row_bytes,
               const std::function<void()>& check);

  /// Returns where the row of each id lies, until the router is next used.
  const RowAddress* pull(const Plan& plan, const std::byte* shard, std::int64_t row_bytes);

  /// The same for rows of floats that are rounded to a 16-bit type on the way, this rank's own too.
  const RowAddress* pull_rounded(const Plan& plan, const float* shard, int dim, ElementType wire);

  /// Returns where each row that has arrived lies.
  const RowAddress* push(const Plan& plan, const std::byte* values, std::int64_t row_bytes);

  /// Where to write a row for each of a pull's requests, to send it to the owner. All ranks give
  /// the most bytes that any will write, and must have agreed on something since their last use.
  std::byte* send_buffer_for_requests(const Plan& plan, std::int64_t most_bytes);

  /// Sends those rows.
  ArrivedRows send_along_requests(const Plan& plan, std::int64_t row_bytes);

  const ShardGroups groups;
  const Partition partition;
  const Space space;

 private:
  Plan plan_with(const ExchangePlanOptions& options, std::int64_t row_bytes,
                 const std::function<void(const Space&, Routes&)>& group);
  PlanState& use(const Plan& plan);
  ReceivedRows run(const Plan& plan, const RowTransfer& transfer, bool is_shared);
  void sort_pulls(const Space& on, Routes& routes) const;

  int row_bits_ = 1;
  std::int64_t plans_made_ = 0;
  std::int64_t uses_ = 0;
  std::int64_t uses_finished_ = 0;  // as far as is known
  RowAllToAll all_to_all_;
  std::byte* shared_send_buffer_ = nullptr;
  std::vector<std::shared_ptr<PlanState>> pool_;  // free when no Plan shares them
};

}  // namespace weft::detail
