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

/// Makes plans, and moves rows along them. All calls but `routes_of` are collective.
class Router {
 public:
  Router(ShardGroups group, Partition rows, const Space& execution_space);

  /// For the lists end to end. A table gives the size of its rows, to have their room made now.
  Plan plan(std::span<const IdList> lists, const ExchangePlanOptions& options,
            std::int64_t row_bytes = 0);

  /// In place of `plan` for pulls: the Error that this rank brings reaches all.
  [[noreturn]] void refuse_plan(const std::string& message);

  /// For the ids of several plans for pulls, end to end.
  Plan join(std::span<Routes* const> parts, std::int64_t row_bytes);

  /// Waits for the plan's ids. Throws if the plan is another router's.
  Routes& routes_of(const Plan& plan);

  /// Runs `check`, makes room, and agrees on the outcome, the plan and the size of a row. A shared
  /// send buffer may then be used once.
  Routes& prepare(const Plan& plan, Direction direction, std::int64_t row_bytes,
                  const std::function<void()>& check);

  /// Points `routes.addresses` at the row of each id, until the router is next used. Needs
  /// `prepare`.
  void pull(Routes& routes, const std::byte* shard, std::int64_t row_bytes);

  /// The same for rows of floats that are rounded to a 16-bit type on the way, this rank's own too.
  void pull_rounded(Routes& routes, const float* shard, int dim, ElementType wire);

  /// Points `routes.addresses` at each row that has arrived. Needs `prepare`.
  void push(Routes& routes, const std::byte* values, std::int64_t row_bytes);

  /// Where to write a row for each of a pull's requests, to send it to the owner. All ranks give
  /// the most bytes that any will write, and must have agreed on something since their last use.
  std::byte* send_buffer_for_requests(Routes& routes, std::int64_t most_bytes);

  /// Sends those rows. Returns where each arrival lies; or null, if all are in `arrival_rows`.
  const RowAddress* send_along_requests(Routes& routes, std::int64_t row_bytes);

  const ShardGroups groups;
  const Partition partition;
  const Space space;

 private:
  Plan plan_with(const ExchangePlanOptions& options, std::int64_t row_bytes,
                 const std::function<void(const Space&, Routes&)>& group);
  ReceivedRows run(const Routes& routes, const RowTransfer& transfer, bool is_shared);
  void sort_pulls(const Space& on, Routes& routes) const;

  int row_bits_ = 1;
  std::int64_t plans_made_ = 0;
  std::int64_t uses_ = 0;
  std::int64_t uses_finished_ = 0;  // as far as is known
  RowAllToAll all_to_all_;
  std::byte* shared_send_buffer_ = nullptr;
  std::vector<std::shared_ptr<Routes>> pool_;  // free when no Plan shares them
};

}  // namespace weft::detail
