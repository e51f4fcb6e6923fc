#include "weft/embedding/detail/update/updater.hpp"

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/embedding/detail/lookup/pooling.hpp"
#include "weft/embedding/detail/update/optimizer_state.hpp"
#include "weft/numeric/detail/sum_kernels.hpp"

namespace weft::detail {
namespace {

// Below this, the squares of a row's sum cannot overflow a float in any realistic step.
constexpr float gradient_limit = 0x1p32F;

/// All that a step does only because its sums are in fixed point, for Kokkos Tools.
constexpr const char* units_region = "weft::table::choose_units";

void point_at_rows(const Space& space, const Matrix<const float>& gradients,
                   GradientSource* sources) {
  const float* const values = gradients.data();
  const std::int64_t dim = gradients.extent_int(1);
  Kokkos::parallel_for(
      "weft::table::spread_gradients",
      Range(space, 0, static_cast<std::int64_t>(gradients.extent(0))),
      KOKKOS_LAMBDA(std::int64_t at) {
        sources[at] = {values + at * dim, 1};
      });
}

void sum_and_apply(Shard& shard, const Plan& plan, const Requests& pulls, UpdateRoutes& updates,
                   const GradientRuns& mine, std::int64_t most_bytes) {
  const Space& space = shard.router.space;
  const ShardGroups& groups = shard.router.groups;
  const Segment own_requests = pulls.to_all[static_cast<std::size_t>(groups.shards.rank())];
  const Segment own_arrivals = pulls.from_all[static_cast<std::size_t>(groups.shards.rank())];

  auto* const sent =
      reinterpret_cast<std::int32_t*>(shard.router.send_buffer_for_requests(plan, most_bytes));
  for (const Segment runs : around(own_requests, pulls.count))
    sum_runs(space, mine, runs.offset, runs.offset + runs.count, sent);
  const ArrivedRows arrived = shard.router.send_along_requests(plan, shard.row_bytes());
  PartialSumRuns sums{.dim = shard.dim,
                      .stored = reinterpret_cast<const std::int32_t*>(arrived.dense),
                      .runs = updates.own.by_row.as_runs(),
                      .own_begin = own_arrivals.offset,
                      .own_end = own_arrivals.offset + own_arrivals.count,
                      .own_first_run = own_requests.offset,
                      .own = mine,
                      .addresses = arrived.addresses};
  if (groups.replicas) {
    sum_runs(space, sums, 0, updates.own.by_row.runs(), updates.own_sums.data());
    exchange(space, *groups.replicas, updates.own_sums.data(), updates.to_replicas,
             updates.joined_sums.data(), updates.from_replicas, shard.dim);
    sums = {shard.dim, updates.joined_sums.data(), updates.joined.by_row.as_runs()};
  }
  const RowRuns& rows = groups.replicas ? updates.joined : updates.own;
  update_rows(
      space,
      {sums, {mine.fixed_point.exponent, rows.shifts.data()}, rows.totals.data(), rule_for(shard)},
      rows.by_row.runs());
}

}  // namespace

void check_gradients(const Matrix<const float>& gradients, std::int64_t rows, int dim,
                     const char* of_what) {
  if (static_cast<std::int64_t>(gradients.extent(0)) != rows ||
      (rows > 0 && gradients.extent_int(1) != dim)) {
    bad_input("table: the gradients are {} x {}; give {} x {}, a row for each {}",
              gradients.extent(0), gradients.extent(1), rows, dim, of_what);
  }
  if (!rows_are_adjacent(gradients))
    bad_input("table: the gradients have gaps between their rows; copy them to a dense View");
}

void Updater::step(Shard& shard) {
  const std::exception_ptr failure = failure_of([&] { take_step(shard); });
  parts_.clear();
  if (failure) std::rethrow_exception(failure);
}

/// Checks the parts, finds each id's gradient, and returns the `magnitude_bits` of the largest.
/// Local.
std::int32_t Updater::measure(Shard& shard) {
  const Space& space = shard.router.space;
  std::int64_t ids = 0;
  routes_.clear();
  for (const Part& part : parts_) {
    ids += routes_.emplace_back(&shard.router.routes_of(part.plan))->ids;
    if (part.bags) check_bags(space, *part.bags, part.plan.size());
    check_gradients(part.gradients, part.bags ? part.bags->size() : part.plan.size(), shard.dim,
                    part.bags ? "bag" : "id of the plan");
  }
  const ProfileRegion region(units_region);
  if (is_dense() && !is_by_row_)
    return largest_magnitude(space, parts_.front().gradients.data(), ids * shard.dim);

  std::int32_t* magnitudes = magnitudes_.resize(ids);
  GradientSource* sources = is_dense() ? nullptr : sources_.resize(ids);
  for (const Part& part : parts_) {
    const auto rows = static_cast<std::int64_t>(part.gradients.extent(0));
    std::int32_t* const of_rows = part.bags ? bag_magnitudes_.resize(rows) : magnitudes;
    row_magnitudes(space, part.gradients.data(), rows, shard.dim, of_rows);
    if (is_dense()) break;
    if (part.bags) {
      spread_gradients(space, *part.bags, part.gradients, of_rows, sources, magnitudes);
    } else {
      point_at_rows(space, part.gradients, sources);
    }
    sources += part.plan.size();
    magnitudes += part.plan.size();
  }
  return largest_of(space, magnitudes_.data(), ids);
}

/// Collective. The same reduction carries word of all that can be wrong, so that a good step pays
/// for no other agreement.
Updater::Agreement Updater::agree(Shard& shard) {
  std::int32_t mine = 0;
  const std::exception_ptr failure = failure_of([&] {
    mine = measure(shard);
    if (mine < magnitude_bits(gradient_limit)) return;
    fail(Error::Kind::numeric,
         "table: a gradient has size {}, and the limit is 2^32; lower the learning rate",
         from_bits(mine));
  });
  std::int64_t plans = 0;
  std::int64_t requests = 0;
  for (const Routes* routes : routes_) {
    plans = (plans * 1'000'003 + routes->serial) % INT32_MAX;
    requests += routes->pulls.count;
  }
  const auto [magnitudes, rates, plan_lists, request_counts] = shard.router.groups.min_max(
      {mine, magnitude_bits(rate_of(shard.optimizer)), plans, requests}, failure);
  if (rates.differs()) {
    bad_input("table: ranks have rates from {} to {}; give set_rate the same on all",
              from_bits(static_cast<std::int32_t>(rates.min)),
              from_bits(static_cast<std::int32_t>(rates.max)));
  }
  if (plan_lists.differs())
    bad_input("table: the ranks have accumulated for different plans; make the same calls on all");
  return {exponent_above(static_cast<std::int32_t>(magnitudes.max)), request_counts.max};
}

void Updater::take_step(Shard& shard) {
  Router& router = shard.router;
  const auto [exponent, most_requests] = agree(shard);
  if (!parts_.empty()) {
    const Plan plan =
        parts_.size() == 1 ? parts_.front().plan : router.join(routes_, shard.row_bytes());
    const Routes& routes = router.routes_of(plan);
    UpdateRoutes& updates = update_routes_[&routes];
    find_update_routes(router.space, router.groups,
                       router.partition.local_size(router.groups.shards.rank()), shard.dim, routes,
                       updates);
    {
      const ProfileRegion region(units_region);
      choose_shifts(router.space, router.groups, magnitudes_.data(), is_by_row_, routes.pulls,
                    updates);
    }
    sum_and_apply(shard, plan, routes.pulls, updates,
                  {shard.dim,
                   parts_.front().gradients.data(),
                   is_dense() ? nullptr : sources_.data(),
                   routes.pulls.groups.grouping.as_runs(),
                   {is_by_row_ ? min_exponent : exponent, updates.request_shifts.data()}},
                  most_requests * shard.row_bytes());
  }
  ++shard.steps;
}

}  // namespace weft::detail
