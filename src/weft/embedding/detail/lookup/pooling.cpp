#include "weft/embedding/detail/lookup/pooling.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/core/lanes.hpp"
#include "weft/embedding/detail/lookup/lookups_simd.hpp"

namespace weft::detail {
namespace {

/// Calls `work(bag, position)` for each id, with a thread's vector lanes along each bag on a
/// device.
template <class Work>
void for_each_id(const char* label, const Space& space, const Bags& bags, Work work) {
  const std::int64_t* const offsets = bags.offsets.data();
  constexpr std::int64_t usual_bag = 16;
  const std::int64_t count = bags.size();
  if (count == 0) return;
  if (use_host_loops()) {
    return in_stretches(label, 0, count, [=](std::int64_t begin, std::int64_t end) {
      for (std::int64_t bag = begin; bag < end; ++bag) {
        for (std::int64_t at = offsets[bag]; at < offsets[bag + 1]; ++at) work(bag, at);
      }
    });
  }
  Kokkos::parallel_for(
      label, teams_for_rows(space, count, usual_bag), KOKKOS_LAMBDA(const Team& team) {
        const std::int64_t bag = row_of_thread(team);
        if (bag >= count) return;
        Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, offsets[bag + 1] - offsets[bag]),
                             [&](std::int64_t at) { work(bag, offsets[bag] + at); });
      });
}

template <int Width>
void pool_columns(const char* label, const Space& space, const Pool& pool, std::int64_t bags) {
  for_each_piece(
      label, space, 0, bags, pool.dim / Width, KOKKOS_LAMBDA(std::int64_t bag, std::int64_t piece) {
        pool.write_columns<Width>(bag, piece * Width);
      });
}

struct Spreader {
  BagList bags;
  const float* gradients;
  std::int64_t dim;
  const std::int32_t* bag_magnitudes;
  GradientSource* sources;
  std::int32_t* magnitudes;

  KOKKOS_FUNCTION void operator()(std::int64_t bag, std::int64_t at) const {
    const float factor = bags.weight(at) / bags.divisor(bag);
    sources[at] = {gradients + bag * dim, factor};
    magnitudes[at] = magnitude_bits(factor * from_bits(bag_magnitudes[bag]));
  }
};

struct WeightGradient {
  BagList bags;
  const RowAddress* rows;
  const float* gradients;
  int dim;
  float* target;

  KOKKOS_FUNCTION void operator()(std::int64_t bag, std::int64_t at) const {
    float lanes[lane_count];
    for (int lane = 0; lane < lane_count; ++lane)
      lanes[lane] = lane_product(rows[at].floats(), gradients + bag * dim, dim, lane);
    target[at] = sum_lanes(lanes) / bags.divisor(bag);
  }
};

}  // namespace

void check_bags(const Space& space, const Bags& bags, std::int64_t ids) {
  const auto count = static_cast<std::int64_t>(bags.offsets.size());
  if (bags.weights.size() != 0 && std::ssize(bags.weights) != ids) {
    bad_input("table: the bags have {} weights; give one for each of the {} ids, or none",
              bags.weights.size(), ids);
  }
  if ((count == 0 && ids > 0) || bags.size() > INT32_MAX) {
    bad_input(
        "table: there are {} offsets for {} ids; give one more than there are bags, which are "
        "under 2^31",
        count, ids);
  }
  const std::int64_t* const offsets = bags.offsets.data();
  std::int64_t bad = 0;
  Kokkos::parallel_reduce(
      "weft::table::check_bags", Range(space, 0, count),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & first_bad) {
        const bool follows = at == 0 ? offsets[at] == 0 : offsets[at] >= offsets[at - 1];
        if ((!follows || (at == count - 1 && offsets[at] != ids)) && at < first_bad) first_bad = at;
      },
      Kokkos::Min<std::int64_t>(bad));
  if (bad >= count) return;
  std::int64_t offset = 0;
  copy_to_host(space, &offset, offsets + bad, 1);
  bad_input("table: offset {} of the bags is {}; let them rise from 0 to {}, the number of ids",
            bad, offset, ids);
}

BagList list_of(const Bags& bags) {
  return {bags.offsets.data(), bags.weights.size() == 0 ? nullptr : bags.weights.data(),
          bags.pooling == Pooling::mean};
}

void pool_rows(const Space& space, const Pool& pool, std::int64_t bags) {
  constexpr const char* label = "weft::table::pool";
  if (bags == 0) return;
  if (use_host_loops()) {
    return in_stretches(label, 0, bags, [=](std::int64_t begin, std::int64_t end) {
      simd::pool_rows(pool, begin, end);
    });
  }
  const bool is_aligned = alignment_of_rows(pool.dim * std::int64_t{4}, pool.target) == 16;
  (is_aligned ? pool_columns<4> : pool_columns<1>)(label, space, pool, bags);
}

void spread_gradients(const Space& space, const Bags& bags, const Matrix<const float>& gradients,
                      const std::int32_t* bag_magnitudes, GradientSource* sources,
                      std::int32_t* magnitudes) {
  for_each_id("weft::table::spread_gradients", space, bags,
              Spreader{list_of(bags), gradients.data(), gradients.extent_int(1), bag_magnitudes,
                       sources, magnitudes});
}

void write_weight_gradients(const Space& space, const Bags& bags, const RowAddress* rows,
                            const Matrix<const float>& gradients, float* target) {
  for_each_id(
      "weft::table::weight_gradients", space, bags,
      WeightGradient{list_of(bags), rows, gradients.data(), gradients.extent_int(1), target});
}

}  // namespace weft::detail
