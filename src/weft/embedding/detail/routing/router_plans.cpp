// How a Router makes plans.

#include <algorithm>
#include <numeric>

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

// Past this many requests to one rank, the ranks agree on whether each found room for them. Below
// it, that round of messages would cost more than the ids.
constexpr std::int64_t many_requests = 1 << 20;

ShardGroups with_nodes(ShardGroups groups) {
  groups.nodes = std::make_shared<NodeMap>(groups.shards);
  return groups;
}

void write_push_requests(const Space& space, const Ids& ids, Requests& pushes) {
  const std::int32_t* const order = pushes.groups().runs.order;
  std::int64_t* const requests = pushes.sent.resize(ids.size());
  Kokkos::parallel_for(
      "weft::plan::requests", Range(space, 0, ids.size()),
      KOKKOS_LAMBDA(std::int64_t at) { requests[at] = ids[order[at]]; });
  wait_for_kernels(space);  // the caller may change the ids
}

/// Local, once the counts are known.
void lay_out_both_ends(Requests& requests, std::size_t own_rank, std::int64_t width) {
  requests.count = lay_out(requests.counts, requests.to_all);
  requests.arrivals = lay_out(requests.arrival_counts, requests.from_all);
  check_count(requests.arrivals, "requests to one rank");
  requests.arrived.resize(width * requests.arrivals);
  requests.to_others = requests.to_all;
  requests.from_others = requests.from_all;
  requests.to_others[own_rank] = requests.from_others[own_rank] = {};
}

}  // namespace

Router::Router(ShardGroups group, Partition rows, const Space& execution_space, bool is_for_keys)
    : groups(with_nodes(std::move(group))),
      partition(std::move(rows)),
      space(execution_space),
      is_keyed(is_for_keys),
      levels_(space, groups),
      all_to_all_(groups, space) {
  groups.require_same("partition", partition.to_string());
  if (partition.parts() != groups.shards.size()) {
    bad_input("the partition has {} parts, but group '{}' has {} ranks; give each rank one",
              partition.parts(), groups.shards.name(), groups.shards.size());
  }
  for (int part = 0; part < partition.parts(); ++part)
    row_bits_ = std::max(row_bits_, bits_to_count(partition.local_size(part)));
}

/// For a list of `count` ids or requests.
KeyLayout Router::layout_for(int levels, std::int64_t count) const {
  const KeyLayout layout = levels_.layout(levels, row_bits_);
  return is_keyed ? layout.for_hashes(count) : layout;
}

Plan Router::plan(std::span<const IdList> lists, const ExchangePlanOptions& options) {
  return plan_with(options, [&](const Space& on, Routes& routes) {
    for (const IdList& list : lists) routes.ids += list.ids.size();
    if (options.for_pulls) {
      routes.hops[0].keys.sort_ids(on, partition, layout_for(routes.levels, routes.ids), lists);
      count_requests(on, routes, 0, lists, nullptr);
    }
    if (options.for_pushes) {
      const KeyLayout by_owner{partition.parts(), 0};
      Requests& pushes = routes.pushes;
      pushes.keys.sort_ids(on, partition, by_owner, lists);
      pushes.counts = pushes.keys.count(on, by_owner, KeyGroups::Count::positions, lists);
      write_push_requests(on, lists.front().ids, pushes);
    }
  });
}

void Router::refuse_plan(const std::string& message) {
  plan_with({.for_pushes = false},
            [&](const Space& /*on*/, Routes& /*routes*/) { bad_input("{}", message); });
  fail(Error::Kind::internal, "a plan was made in spite of: {}", message);
}

Plan Router::join(std::span<const Routes* const> parts) {
  return plan_with({.for_pushes = false}, [&](const Space& on, Routes& routes) {
    joined_.clear();
    for (const Routes* part : parts) {
      routes.ids += part->ids;
      joined_.emplace_back(&part->hops[0].keys, layout_for(part->levels, part->ids));
    }
    routes.hops[0].keys.sort_joined(on, layout_for(routes.levels, routes.ids), joined_);
    count_requests(on, routes, 0, {}, nullptr);
  });
}

/// Turns a hop's sorted keys, which are those of `lists` or of `pairs`, into its requests. Local.
void Router::count_requests(const Space& on, Routes& routes, std::size_t hop,
                            std::span<const IdList> lists, const std::int64_t* pairs) const {
  const bool is_last = hop == routes.last_hop();
  Requests& requests = routes.hops.at(hop);
  const KeyLayout layout = layout_for(routes.levels, requests.keys.grouping.size());
  const auto& by_slot = requests.keys.count(on, layout, KeyGroups::Count::runs, lists);
  requests.counts.assign(by_slot.size(), 0);
  for (std::size_t slot = 0; slot < by_slot.size(); ++slot) {
    const int owner = levels_.owner_of_slot(routes.levels, slot);
    const int target = is_last ? owner : groups.nodes->proxy_of(owner);
    requests.counts[static_cast<std::size_t>(target)] += by_slot[slot];
  }
  const std::int64_t count = std::accumulate(by_slot.begin(), by_slot.end(), std::int64_t{0});
  requests.keys.write_totals(on, count, is_last ? layout.row_mask() : -1, pairs,
                             requests.sent.resize(2 * count));
}

/// Takes the first of two hops, and makes the requests of the second. Only the node communicates,
/// so what goes wrong joins `failure`.
void Router::merge_on_node(const Space& on, Routes& routes, std::exception_ptr& failure) const {
  const auto ranks = static_cast<std::size_t>(groups.shards.size());
  Requests& first = routes.hops[0];
  if (failure) first.counts.assign(ranks, 0);
  first.arrival_counts.resize(ranks);
  groups.nodes->all_to_all_on_node(first.counts, first.arrival_counts);
  const std::exception_ptr own_failure = failure ? failure : failure_of([&] {
    lay_out_both_ends(first, static_cast<std::size_t>(groups.shards.rank()), 2);
  });
  const bool node_has_failed = groups.nodes->node().any(own_failure != nullptr);
  if (node_has_failed) {
    first.to_all.assign(ranks, {});
    first.from_all.assign(ranks, {});
    first.arrived.resize(0);
  }
  exchange(on, groups.shards, first.sent.data(), first.to_all, first.arrived.data(), first.from_all,
           2);
  failure = own_failure ? own_failure : failure_of([&] {
    routes.hops[1].keys.sort_pairs(on, layout_for(2, first.arrived.size() / 2), first.arrived);
    count_requests(on, routes, 1, {}, first.arrived.data());
  });
}

/// Returns whether any rank wants an agreement. The wish travels in the lowest bit of its counts.
bool Router::exchange_counts(Requests& requests, bool is_by_proxy, bool has_failed) const {
  NodeMap& nodes = *groups.nodes;
  std::vector<std::int64_t>& counts = requests.counts;
  if (has_failed) counts.assign(static_cast<std::size_t>(groups.shards.size()), 0);
  const std::int64_t senders = is_by_proxy ? nodes.nodes() : groups.shards.size();
  bool wish =
      has_failed || *std::max_element(counts.begin(), counts.end()) * senders > many_requests;
  if (is_by_proxy) wish = nodes.node().any(wish);

  for (std::int64_t& count : counts) count = 2 * count + (wish ? 1 : 0);
  requests.arrival_counts.resize(counts.size());
  is_by_proxy ? nodes.all_to_all_by_proxy(counts, requests.arrival_counts)
              : groups.shards.all_to_all(counts, requests.arrival_counts);
  for (std::int64_t& count : counts) count /= 2;
  for (std::int64_t& count : requests.arrival_counts) {
    wish |= count % 2 != 0;
    count /= 2;
  }
  return wish;
}

std::shared_ptr<PlanState> Router::free_state(const ExchangePlanOptions& options) {
  // On another space, the buffers must not be those of work that the router's space has yet to do.
  const auto is_free = [&](const auto& pooled) {
    return pooled.use_count() == 1 && (!options.space || pooled->last_use < uses_finished_);
  };
  const auto free = std::find_if(pool_.begin(), pool_.end(), is_free);
  const std::shared_ptr<PlanState> state =
      free != pool_.end() ? *free : pool_.emplace_back(std::make_shared<PlanState>());
  Routes& routes = wait_for_ids(*state).routes;
  state->planned_on = options.space;
  routes.serial = ++plans_made_;
  routes.ids = 0;
  routes.levels = options.for_pulls ? levels_.choose() : 1;
  routes.hops[0].are_made = options.for_pulls;
  routes.pushes.are_made = options.for_pushes;
  routes.pushes.arrivals = 0;
  routes.pushes.arrived.resize(0);
  return state;
}

Plan Router::plan_with(const ExchangePlanOptions& options, const Sorter& sort) {
  const Communicator& shards = groups.shards;
  const Space on = options.space.value_or(space);
  const std::shared_ptr<PlanState> state = free_state(options);
  Routes& routes = state->routes;

  // A rank that fails asks for nothing, so that one agreement covers all steps.
  std::exception_ptr failure = failure_of([&] { sort(on, routes); });
  if (routes.levels == 2) merge_on_node(on, routes, failure);
  const auto for_each_kind = [&](const auto& work) {
    if (options.for_pulls) work(routes.hops.at(routes.last_hop()), routes.levels == 2, 2);
    if (options.for_pushes) work(routes.pushes, false, 1);
  };
  bool needs_agreement = !options.for_pulls && !options.for_pushes;
  for_each_kind([&](Requests& requests, bool is_by_proxy, int /*width*/) {
    needs_agreement |= exchange_counts(requests, is_by_proxy, failure != nullptr);
  });
  const auto make_room = [&] {
    if (failure) std::rethrow_exception(failure);
    for_each_kind([&](Requests& requests, bool /*is_by_proxy*/, int width) {
      lay_out_both_ends(requests, static_cast<std::size_t>(shards.rank()), width);
    });
  };
  groups.over_shards([&] { needs_agreement ? shards.together(make_room) : make_room(); });
  for_each_kind([&](Requests& requests, bool /*is_by_proxy*/, int width) {
    // It holds the buffers, in case an exception drops it on its way.
    requests.transfer = start(on, shards,
                              exchange_call(requests.sent.data(), requests.to_all,
                                            requests.arrived.data(), requests.from_all, width),
                              requests.sent.view(), requests.arrived.view());
  });
  return Plan(state);
}

PlanState& Router::use(const Plan& plan) {
  if (std::find(pool_.begin(), pool_.end(), plan.state_) == pool_.end()) {
    bad_input("this plan was made by another table or exchange; make one with this one's plan()");
  }
  plan.state_->last_use = uses_++;
  return *plan.state_;
}

PlanState& Router::wait_for_ids(PlanState& state) {
  for (Requests& hop : state.routes.hops) hop.transfer.wait();
  state.routes.pushes.transfer.wait();
  if (const auto planned_on = std::exchange(state.planned_on, std::nullopt))
    wait_for_kernels(*planned_on);
  return state;
}

}  // namespace weft::detail
