#include "weft/embedding/detail/update/updater.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/embedding/detail/lookup/pooling.hpp"
#include "weft/embedding/detail/update/optimizer_state.hpp"
#include "weft/numeric/detail/sparse/sum_kernels.hpp"

namespace weft::detail {
namespace {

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

void refuse_gradient(std::int32_t magnitude) {
  fail(Error::Kind::numeric,
       "table: a gradient has size {}, and the limit is 2^32; lower the learning rate",
       from_bits(magnitude));
}

void require_same_rate(MinMax rates) {
  if (!rates.differs()) return;
  bad_input("table: ranks have rates from {} to {}; give set_rate the same on all",
            from_bits(static_cast<std::int32_t>(rates.min)),
            from_bits(static_cast<std::int32_t>(rates.max)));
}

void Updater::step(Shard& shard, SumSender& sender) {
  const std::exception_ptr failure = failure_of([&] { take_step(shard, sender); });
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
Updater::Agreement Updater::agree(Shard& shard, SumSender& sender) {
  std::int32_t mine = 0;
  const std::exception_ptr failure = failure_of([&] {
    shard.router.wait_for_uses();
    mine = measure(shard);
    if (mine >= gradient_limit_bits) refuse_gradient(mine);
    if (routes_.size() == 1) make_room(shard, sender, *routes_.front());
  });
  std::int64_t plans = 0;
  std::int64_t requests = 0;
  for (const Routes* routes : routes_) {
    plans = (plans * 1'000'003 + routes->serial) % INT32_MAX;
    requests += routes->hops[0].count;
  }
  const auto [magnitudes, rates, plan_lists, request_counts] = shard.router.groups.min_max(
      {mine, magnitude_bits(rate_of(shard.optimizer)), plans, requests}, failure);
  require_same_rate(rates);
  if (plan_lists.differs())
    bad_input("table: the ranks have accumulated for different plans; make the same calls on all");
  return {exponent_above(static_cast<std::int32_t>(magnitudes.max)), request_counts.max};
}

void Updater::make_room(Shard& shard, SumSender& sender, const Routes& routes) {
  // A rank's own sums are never stored.
  sender.make_room(routes, shard.router.groups.shards.size() > 1 ? shard.sum_bytes() : 0);
  make_room_for_routes(shard, routes, update_routes_[&routes]);
  long_sums_.resize(bytes_for_long_runs(routes.ids, shard.sum_bytes()));
}

void Updater::take_step(Shard& shard, SumSender& sender) {
  Router& router = shard.router;
  const auto [step_exponent, most_requests] = agree(shard, sender);
  if (!parts_.empty()) {
    const Plan plan = parts_.size() == 1 ? parts_.front().plan : router.join(routes_);
    const Routes& routes = router.routes_of(plan);
    if (parts_.size() > 1) router.groups.together([&] { make_room(shard, sender, routes); });
    UpdateRoutes& updates = update_routes_[&routes];
    find_update_routes(shard, routes, updates);
    {
      const ProfileRegion region(units_region);
      is_by_row_ ? shift_by_magnitude(router, routes, updates, magnitudes_.data())
                 : shift_by_count(router, routes, updates);
    }
    const int exponent = is_by_row_ ? min_exponent : step_exponent;
    GradientRuns gradients{shard.dim,
                           parts_.front().gradients.data(),
                           is_dense() ? nullptr : sources_.data(),
                           routes.hops[0].groups().runs,
                           {exponent, updates.hops[0].of_requests.data(), shard.has_wide_sums}};
    for (const Part& part : parts_) {
      gradients.alignment = std::min(gradients.alignment,
                                     alignment_of_rows(shard.row_bytes(), part.gradients.data()));
    }
    sum_long_runs(router.space, gradients, routes.hops[0].groups().run_of, long_sums_.view());
    sender.request_sums(most_requests * shard.sum_bytes());
    sender.send_and_update(shard, routes, updates, exponent, &gradients);
  }
  shard.finish_step();
}

}  // namespace weft::detail
