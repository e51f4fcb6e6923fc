// How a Router makes plans.

#include <algorithm>

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/routing/router.hpp"

namespace weft {

std::int64_t Plan::size() const {
  return state_->routes.ids;
}

std::int64_t Plan::arrivals() const {
  return state_->routes.pushes.arrivals;
}

}  // namespace weft

namespace weft::detail {
namespace {

void write_pull_requests(const Space& space, int row_bits, Requests& pulls) {
  const Grouping& grouping = pulls.groups.grouping;
  const std::int64_t* const keys = grouping.run_keys();
  const std::int32_t* const starts = grouping.starts();
  std::int64_t* const requests = pulls.sent.resize(2 * grouping.runs());
  Kokkos::parallel_for(
      "weft::plan::requests", Range(space, 0, grouping.runs()), KOKKOS_LAMBDA(std::int64_t run) {
        requests[2 * run] = keys[run] & ((std::int64_t{1} << row_bits) - 1);
        requests[2 * run + 1] = starts[run + 1] - starts[run];
      });
}

void write_push_requests(const Space& space, const Ids& ids, Requests& pushes) {
  const std::int32_t* const order = pushes.groups.grouping.order();
  std::int64_t* const requests = pushes.sent.resize(ids.size());
  Kokkos::parallel_for(
      "weft::plan::requests", Range(space, 0, ids.size()),
      KOKKOS_LAMBDA(std::int64_t at) { requests[at] = ids[order[at]]; });
  space.fence();  // the caller may change the ids
}

void copy_keys(const Space& space, const Grouping& grouping, std::int64_t* keys) {
  const std::int64_t* const run_keys = grouping.run_keys();
  const std::int32_t* const run_of = grouping.run_of();
  Kokkos::parallel_for(
      "weft::plan::keys", Range(space, 0, grouping.size()),
      KOKKOS_LAMBDA(std::int64_t at) { keys[at] = run_keys[run_of[at]]; });
}

/// Local, once the counts are known.
void lay_out_both_ends(Requests& requests, std::size_t own_rank, std::int64_t width) {
  requests.count = lay_out(requests.groups.counts, requests.to_all);
  requests.arrivals = lay_out(requests.arrival_counts, requests.from_all);
  check_count(requests.arrivals, "requests to one rank");
  requests.arrived.resize(width * requests.arrivals);
  requests.to_others = requests.to_all;
  requests.from_others = requests.from_all;
  requests.to_others[own_rank] = requests.from_others[own_rank] = {};
}

}  // namespace

Router::Router(ShardGroups group, Partition rows, const Space& execution_space)
    : groups(std::move(group)),
      partition(std::move(rows)),
      space(execution_space),
      all_to_all_(groups.shards, space) {
  groups.require_same("partition", partition.to_string());
  if (partition.parts() != groups.shards.size()) {
    bad_input("the partition has {} parts, but group '{}' has {} ranks; give each rank one",
              partition.parts(), groups.shards.name(), groups.shards.size());
  }
  for (int part = 0; part < partition.parts(); ++part)
    row_bits_ = std::max(row_bits_, bits_to_count(partition.local_size(part)));
}

Plan Router::plan(std::span<const IdList> lists, const ExchangePlanOptions& options,
                  std::int64_t row_bytes) {
  return plan_with(options, row_bytes, [&](const Space& on, Routes& routes) {
    for (const IdList& list : lists) routes.ids += list.ids.size();
    check_count(routes.ids, "ids");
    if (options.for_pulls) {
      std::int64_t* keys = routes.pulls.groups.grouping.prepare(routes.ids);
      for (const IdList& list : lists) {
        write_keys(on, partition, row_bits_, list, keys);
        keys += list.ids.size();
      }
      sort_pulls(on, routes);
    }
    if (options.for_pushes) {
      OwnerGroups& by_owner = routes.pushes.groups;
      write_keys(on, partition, 0, lists.front(), by_owner.grouping.prepare(routes.ids));
      by_owner.sort(on, partition.parts(), 0, OwnerGroups::Count::positions);
      write_push_requests(on, lists.front().ids, routes.pushes);
    }
  });
}

void Router::refuse_plan(const std::string& message) {
  plan_with({.for_pushes = false}, 0,
            [&](const Space& /*on*/, Routes& /*routes*/) { bad_input("{}", message); });
  fail(Error::Kind::internal, "a plan was made in spite of: {}", message);
}

Plan Router::join(std::span<const Routes* const> parts, std::int64_t row_bytes) {
  return plan_with({.for_pushes = false}, row_bytes, [&](const Space& on, Routes& routes) {
    for (const Routes* part : parts) routes.ids += part->ids;
    check_count(routes.ids, "ids");
    std::int64_t* keys = routes.pulls.groups.grouping.prepare(routes.ids);
    for (const Routes* part : parts) {
      copy_keys(on, part->pulls.groups.grouping, keys);
      keys += part->ids;
    }
    sort_pulls(on, routes);
  });
}

void Router::sort_pulls(const Space& on, Routes& routes) const {
  routes.pulls.groups.sort(on, partition.parts(), row_bits_, OwnerGroups::Count::runs);
  write_pull_requests(on, row_bits_, routes.pulls);
}

Plan Router::plan_with(const ExchangePlanOptions& options, std::int64_t row_bytes,
                       const std::function<void(const Space&, Routes&)>& group) {
  const Communicator& shards = groups.shards;
  const Space on = options.space.value_or(space);
  // On another space, the buffers must not be those of work that the router's space has yet to do.
  const auto is_free = [&](const auto& pooled) {
    return pooled.use_count() == 1 && (!options.space || pooled->last_use < uses_finished_);
  };
  const auto free = std::find_if(pool_.begin(), pool_.end(), is_free);
  const std::shared_ptr<PlanState> state =
      free != pool_.end() ? *free : pool_.emplace_back(std::make_shared<PlanState>());
  Routes& routes = state->routes;
  const std::array kinds{std::pair(&routes.pulls, options.for_pulls),
                         std::pair(&routes.pushes, options.for_pushes)};
  const auto width_of = [&](const Requests* requests) { return requests == &routes.pulls ? 2 : 1; };
  for (const auto& [requests, is_wanted] : kinds) {
    requests->transfer.wait();
    requests->are_made = is_wanted;
    requests->arrivals = 0;
    requests->arrived.resize(0);
  }
  if (state->planned_on) state->planned_on->fence();
  state->planned_on = options.space;
  routes.serial = ++plans_made_;
  routes.ids = 0;

  // A rank that fails asks for nothing, so that one agreement covers both steps.
  const std::exception_ptr failure = failure_of([&] { group(on, routes); });
  for (const auto& [requests, is_wanted] : kinds) {
    if (!is_wanted) continue;
    if (failure) requests->groups.counts.assign(static_cast<std::size_t>(shards.size()), 0);
    requests->arrival_counts.resize(requests->groups.counts.size());
    shards.all_to_all(requests->groups.counts, requests->arrival_counts);
  }
  groups.together([&] {
    if (failure) std::rethrow_exception(failure);
    for (const auto& kind : kinds) {
      if (kind.second)
        lay_out_both_ends(*kind.first, static_cast<std::size_t>(shards.rank()),
                          width_of(kind.first));
    }
    if (row_bytes == 0) return;
    state->buffers.request_rows.resize(routes.pulls.count * row_bytes);
    state->buffers.arrival_rows.resize(routes.pulls.arrivals * row_bytes);
  });
  for (const auto& [requests, is_wanted] : kinds) {
    if (!is_wanted) continue;
    // It holds the buffers, in case an exception drops it on its way.
    requests->transfer =
        start(on, shards,
              exchange_call(requests->sent.data(), requests->to_all, requests->arrived.data(),
                            requests->from_all, width_of(requests)),
              requests->sent.view(), requests->arrived.view());
  }
  return Plan(state);
}

PlanState& Router::use(const Plan& plan) {
  if (std::find(pool_.begin(), pool_.end(), plan.state_) == pool_.end()) {
    bad_input("this plan was made by another table or exchange; make one with this one's plan()");
  }
  PlanState& state = *plan.state_;
  state.last_use = uses_++;
  state.routes.pulls.transfer.wait();
  state.routes.pushes.transfer.wait();
  if (const auto planned_on = std::exchange(state.planned_on, std::nullopt)) planned_on->fence();
  return state;
}

}  // namespace weft::detail
