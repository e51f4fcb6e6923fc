#include "weft/embedding/detail/update/fused_step.hpp"

#include <cmath>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/embedding/detail/update/optimizer_state.hpp"
#include "weft/embedding/detail/update/updater.hpp"
#include "weft/numeric/detail/sparse/sum_kernels.hpp"

namespace weft::detail {
namespace {

bool is_alone(const Shard& shard) {
  const ShardGroups& groups = shard.router.groups;
  return groups.shards.size() == 1 && !groups.replicas && shard.wire == ElementType::f32 &&
         !shard.keyed;
}

/// Readies the sums of requests whose shifts have come back.
struct RoutedStart {
  std::int64_t requests;
  FixedPoint fixed_point;
  SumHeader* headers;
  StepStatus* status;

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t sums() const { return requests; }

  KOKKOS_FUNCTION void operator()(std::int64_t at, std::int64_t /*sums*/) const {
    if (at == 0) *status = {{}, 0, 0, requests};
    if (at < requests) headers[at] = {fixed_point.units_per_one(at), 0, 0};
  }
};

/// Does, on one rank, all that lies between the sort and the caller's kernel.
struct LoneStart {
  Groups groups;
  std::int64_t padding_key;
  const BadId* bad_id;
  const float* weights;
  int dim;
  int exponent;
  RowAddress* addresses;
  std::int64_t* totals;
  std::uint8_t* shifts;
  SumHeader* headers;
  StepStatus* status;

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t sums() const { return groups.count(); }

  KOKKOS_FUNCTION void operator()(std::int64_t at, std::int64_t runs) const {
    if (at == 0) {
      const bool has_padding = runs > 0 && groups.keys[runs - 1] == padding_key;
      *status = {{}, 0, bad_id->list != 0 ? 1 : 0, runs - (has_padding ? 1 : 0)};
    }
    if (at >= groups.runs.positions) return;
    // A bad id is told of only at the end, so until then it has the first row.
    const std::int64_t key = groups.keys[groups.run_of[at]];
    addresses[at].values = weights + (key == padding_key ? 0 : key) * dim;
    if (at >= runs) return;
    totals[2 * at] = groups.keys[at];
    totals[2 * at + 1] = groups.runs.starts[at + 1] - groups.runs.starts[at];
    shifts[at] = static_cast<std::uint8_t>(bits_to_count(totals[2 * at + 1]));
    headers[at] = {FixedPoint{exponent, shifts}.units_per_one(at), 0, 0};
  }
};

template <int Width, class Start>
void start_in_teams(const char* label, const Space& space, const Start& start, std::int64_t count,
                    std::int32_t* sums, std::int64_t words) {
  for_each_piece(
      label, space, 0, count, words / Width, KOKKOS_LAMBDA(std::int64_t at, std::int64_t piece) {
        const std::int64_t rows = start.sums();
        if (piece == 0) start(at, rows);
        if (at < rows) Columns<std::int32_t, Width>{}.store(sums + at * words + piece * Width);
      });
}

/// Calls `start` for each of `count` places, and for one if there are none. It zeroes the sums, but
/// not for the host's loops.
template <class Start>
void start_sums(const Space& space, const Start& start, std::int64_t count, void* sums,
                std::int64_t sum_bytes) {
  constexpr const char* label = "weft::table::start_sums";
  count = std::max<std::int64_t>(count, 1);
  if (use_host_loops()) {
    return in_stretches(label, 0, count, [=](std::int64_t begin, std::int64_t end) {
      const std::int64_t rows = start.sums();
      for (std::int64_t at = begin; at < end; ++at) start(at, rows);
    });
  }
  (sum_bytes % 16 == 0 ? start_in_teams<4, Start>
                       : start_in_teams<1, Start>)(label, space, start, count,
                                                   static_cast<std::int32_t*>(sums), sum_bytes / 4);
}

}  // namespace

StepRows FusedStep::begin(Shard& shard, SumSender& sender, std::span<const IdList> lists,
                          float bound, const std::function<void()>& check) {
  const auto check_all = [&] {
    check();
    if (std::isnan(bound) || bound < 0x1p-90F || bound > 0x1p31F)
      bad_input("table: gradient_bound is {}; use 2^-90 to 2^31", bound);
    status_.resize(1);
  };
  StepRows rows;
  sums_.dim = shard.dim;
  sums_.bound_bits = magnitude_bits(bound);
  sums_.is_wide = shard.has_wide_sums;
  exponent_ = exponent_above(sums_.bound_bits - 1);
  if (is_alone(shard)) {
    shard.router.groups.together([&] {
      check_all();
      begin_alone(shard, lists, rows);
    });
  } else {
    begin_routed(shard, sender, lists, rows, check_all);
  }
  rows.sums_ = sums_;
  rows.uses_host_loops_ = use_host_loops();
  rows.status_ = status_.data();
  is_open_ = true;
  return rows;
}

void FusedStep::begin_alone(const Shard& shard, std::span<const IdList> lists, StepRows& rows) {
  const Router& router = shard.router;
  const KeyLayout layout{1, std::max(bits_to_count(router.partition.rows()), 1)};
  keys_.sort_ids(router.space, router.partition, layout, lists, true);
  const Groups groups = keys_.grouping.groups();
  const std::int64_t ids = groups.runs.positions;
  const std::int64_t most_runs = std::min(ids, router.partition.rows() + 1);
  each_alone_.at_least(router.space, most_runs + 1);
  sums_.indices = ids;
  sums_.sum_of = groups.run_of;
  rows.addresses_ = addresses_.resize(ids);
  sums_.sums = lone_sums_.resize(most_runs * shard.sum_bytes());
  sums_.headers = headers_.resize(most_runs);
  copies_.make_room(sums_, most_runs);
  start_sums(router.space,
             LoneStart{groups, layout.padding(), keys_.bad_id(), shard.weights(), shard.dim,
                       exponent_, addresses_.data(), updates_.own.totals.resize(2 * most_runs),
                       updates_.own.shifts.resize(most_runs), sums_.headers, status_.data()},
             ids, sums_.sums, shard.sum_bytes());
  if (use_host_loops()) SumCopies::start(sums_, groups.count());
}

void FusedStep::begin_routed(Shard& shard, SumSender& sender, std::span<const IdList> lists,
                             StepRows& rows, const std::function<void()>& check) {
  Router& router = shard.router;
  plan_.reset();
  const Plan& plan = plan_.emplace(router.plan(lists, {.for_pushes = false}));
  const Routes& routes = Router::counts_of(plan);
  const Requests& requests = routes.hops[0];
  const auto [most_requests, bounds] =
      shard.prepare_pull(plan,
                         [&] {
                           check();
                           sender.make_room(routes, shard.sum_bytes());
                           make_room_for_routes(shard, routes, updates_);
                           sums_.headers = headers_.resize(requests.count);
                           copies_.make_room(sums_, requests.count);
                         },
                         {requests.count, sums_.bound_bits});
  if (bounds.differs()) {
    bad_input("table: ranks have a gradient_bound from {} to {}; give all the same",
              from_bits(static_cast<std::int32_t>(bounds.min)),
              from_bits(static_cast<std::int32_t>(bounds.max)));
  }
  sums_.sums = sender.request_sums(most_requests.max * shard.sum_bytes());
  find_update_routes(shard, routes, updates_);
  shift_by_count(router, routes, updates_, [&] { rows.addresses_ = shard.pull(plan); });
  sums_.indices = routes.ids;
  sums_.sum_of = requests.groups().run_of;
  start_sums(router.space,
             RoutedStart{requests.count,
                         {exponent_, updates_.hops[0].of_requests.data()},
                         headers_.data(),
                         status_.data()},
             requests.count, sums_.sums, shard.sum_bytes());
  SumCopies::start(sums_, requests.count);
}

void FusedStep::end(Shard& shard, SumSender& sender, std::span<const IdList> lists,
                    std::span<std::int64_t> tallies) {
  Router& router = shard.router;
  is_open_ = false;
  StepStatus status{};
  copy_to_host(router.space, &status, status_.data(), 1);
  SumCopies::merge(sums_, status.rows);
  const std::exception_ptr failure = failure_of([&] {
    if (status.has_bad_id != 0) keys_.check_ids(router.space, lists);
    if (status.refused_magnitude != 0) refuse_gradient(status.refused_magnitude);
    if (tallies.size() > max_tallies)
      bad_input("table: got {} tallies; give up to {}", tallies.size(), max_tallies);
    for (std::size_t at = 0; at < tallies.size(); ++at) status.tallies[at] += tallies[at];
  });
  const auto agree = [&] {
    const auto [rates] =
        router.groups.min_max({magnitude_bits(rate_of(shard.optimizer))}, failure, status.tallies);
    require_same_rate(rates);
    std::copy_n(status.tallies, tallies.size(), tallies.begin());
  };
  if (is_alone(shard)) {
    agree();
    const std::int32_t* const numbers = each_alone_.at_least(router.space, status.rows + 1);
    const RowRuns& rows = updates_.own;
    update_shard(shard,
                 {{shard.dim, shard.has_wide_sums, {numbers, numbers, status.rows}, sums_.sums},
                  {exponent_, rows.shifts.data()},
                  rows.totals.data(),
                  {}},
                 status.rows);
  } else {
    sender.send_and_update(shard, router.routes_of(*plan_), updates_, exponent_, nullptr, agree);
  }
  shard.finish_step();
}

}  // namespace weft::detail
