#include "train/gradients/gradients.hpp"

#include "train/gradients/gradients_simd.hpp"
#include "weft/core/lanes.hpp"

namespace weft::app {
namespace {

using Teams = Kokkos::TeamPolicy<Space>;
using Team = Teams::member_type;

/// The slope of every pair. A centre has a *slot* for each negative of its tile, and then one for
/// each place in its widest window.
struct Slopes {
  float* values;
  int window;

  [[nodiscard]] KOKKOS_FUNCTION int slots() const { return tile_negatives + 2 * window + 1; }
  [[nodiscard]] KOKKOS_FUNCTION int offset_of(int slot) const {
    return slot - tile_negatives - window;
  }
  [[nodiscard]] KOKKOS_FUNCTION float& in_slot(std::int64_t centre, int slot) const {
    return values[centre * slots() + slot];
  }
  [[nodiscard]] KOKKOS_FUNCTION float& of_context(std::int64_t centre, int offset) const {
    return in_slot(centre, tile_negatives + window + offset);
  }
};

KOKKOS_INLINE_FUNCTION bool reaches(Reach reach, int offset) {
  return offset != 0 && offset >= -reach.before && offset <= reach.after;
}

/// A team takes one place of one tile, which is a centre unless the tile is short.
struct Place {
  std::int64_t tile;
  int index;
  std::int64_t centre;
  bool has_centre;

  KOKKOS_FUNCTION Place(const Pairs& pairs, const Team& team)
      : tile(team.league_rank() / tile_centres),
        index(team.league_rank() % tile_centres),
        centre(pairs.tile_list[tile].first_centre + index),
        has_centre(index < pairs.tile_list[tile].centres) {}
};

Teams team_per_place(const Pairs& pairs) {
  static_assert(tile_centres >= tile_negatives, "the first places also stand for the negatives");
  return {static_cast<int>(pairs.tiles * tile_centres), team_size_for(Space())};
}

// Returns the loss. Sixteen neighbouring threads share each dot product, one for each lane, so that
// their reads coalesce.
std::int64_t score_pairs(const GradientWork& work, const Slopes& slopes) {
  const int lane_sums = slopes.slots() * lane_count;
  const auto scratch_floats = static_cast<std::size_t>(lane_sums);
  Teams teams = team_per_place(work.pairs);
  reserve_scratch<float>(teams, scratch_floats);
  std::int64_t total = 0;
  Kokkos::parallel_reduce(
      "weft::train::score_pairs", teams,
      KOKKOS_LAMBDA(const Team& team, std::int64_t& loss) {
        const Place place(work.pairs, team);
        if (!place.has_centre) return;
        const Reach reach = work.pairs.reach[place.centre];
        float* const lanes = TeamScratch<float>(team.team_scratch(0), scratch_floats).data();

        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, lane_sums), [&](int at) {
          const int slot = at / lane_count;
          const bool is_negative = slot < tile_negatives;
          if (!is_negative && !reaches(reach, slopes.offset_of(slot))) return;
          const std::int64_t partner = is_negative ? work.pairs.first_negative(place.tile) + slot
                                                   : place.centre + slopes.offset_of(slot);
          lanes[at] = lane_product(work.input_rows[place.centre], work.output_rows[partner],
                                   work.dim, at % lane_count);
        });
        team.team_barrier();
        const float weight = static_cast<float>(reach.before + reach.after) * work.negative_weight;
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, slopes.slots()), [&](int slot) {
          const bool is_negative = slot < tile_negatives;
          if (!is_negative && !reaches(reach, slopes.offset_of(slot))) return;
          const float score = sum_lanes(lanes + std::int64_t{slot} * lane_count);
          const PairOutcome outcome =
              is_negative ? pair_outcome(score, 1, weight) : pair_outcome(score, -1, 1);
          slopes.in_slot(place.centre, slot) = outcome.slope;
          loss += outcome.loss_units;
        });
        team.team_barrier();  // the team's next place writes the same scratch
      },
      total);
  return total;
}

KOKKOS_INLINE_FUNCTION float input_gradient(const GradientWork& work, const Slopes& slopes,
                                            const Place& place, int column) {
  float sum = 0;
  for (int slot = 0; slot < tile_negatives; ++slot) {
    const float* const negative = work.output_rows[work.pairs.first_negative(place.tile) + slot];
    sum = std::fma(slopes.in_slot(place.centre, slot), negative[column], sum);
  }
  const Reach reach = work.pairs.reach[place.centre];
  for (int offset = -reach.before; offset <= reach.after; ++offset) {
    if (offset == 0) continue;
    sum = std::fma(slopes.of_context(place.centre, offset),
                   work.output_rows[place.centre + offset][column], sum);
  }
  return sum;
}

KOKKOS_INLINE_FUNCTION float context_gradient(const GradientWork& work, const Slopes& slopes,
                                              std::int64_t context, int column) {
  float sum = 0;
  for (int offset = -slopes.window; offset <= slopes.window; ++offset) {
    const std::int64_t centre = context - offset;
    if (centre < 0 || centre >= work.pairs.centres || !reaches(work.pairs.reach[centre], offset)) {
      continue;
    }
    sum = std::fma(slopes.of_context(centre, offset), work.input_rows[centre][column], sum);
  }
  return sum;
}

KOKKOS_INLINE_FUNCTION float negative_gradient(const GradientWork& work, const Slopes& slopes,
                                               const Place& place, int column) {
  const Tile tile = work.pairs.tile_list[place.tile];
  float sum = 0;
  for (std::int64_t centre = tile.first_centre; centre < tile.first_centre + tile.centres;
       ++centre) {
    sum = std::fma(slopes.in_slot(centre, place.index), work.input_rows[centre][column], sum);
  }
  return sum;
}

// Each thread gathers all of one element, so there are no atomics.
void combine_rows(const GradientWork& work, const Slopes& slopes) {
  Kokkos::parallel_for(
      "weft::train::combine_rows", team_per_place(work.pairs), KOKKOS_LAMBDA(const Team& team) {
        const Place place(work.pairs, team);
        const std::int64_t negative = work.pairs.first_negative(place.tile) + place.index;
        Kokkos::parallel_for(Kokkos::TeamThreadRange(team, work.dim), [&](int column) {
          if (place.index < tile_negatives) {
            work.output_gradients[negative * work.dim + column] =
                negative_gradient(work, slopes, place, column);
          }
          if (!place.has_centre) return;
          const std::int64_t element = place.centre * work.dim + column;
          work.input_gradients[element] = input_gradient(work, slopes, place, column);
          work.output_gradients[element] = context_gradient(work, slopes, place.centre, column);
        });
      });
}

std::int64_t compute_with_simd(const GradientWork& work) {
  using HostRange =
      Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace, Kokkos::IndexType<std::int64_t>>;
  std::int64_t total = 0;
  Kokkos::parallel_reduce(
      "weft::train::gradients", HostRange(0, work.pairs.samples),
      [=](std::int64_t sample, std::int64_t& loss) {
        loss += simd::sample_gradients(work, sample);
      },
      total);
  return total;
}

}  // namespace

Gradients::Gradients(const Recipe& recipe, std::int64_t max_samples)
    : recipe_(recipe),
      max_samples_(max_samples),
      input_(
          allocate<float>("weft::train::input_gradients", max_samples * block_tokens * recipe.dim)),
      output_(allocate<float>(
          "weft::train::output_gradients",
          max_samples * (block_tokens + tiles_per_block * tile_negatives) * recipe.dim)) {}

Gradients::Result Gradients::compute(const Pairs& pairs, PulledRows input_rows,
                                     PulledRows output_rows) {
  const GradientWork work{.pairs = pairs,
                          .dim = static_cast<int>(recipe_.dim),
                          .window = static_cast<int>(recipe_.window),
                          .negative_weight = static_cast<float>(recipe_.negatives) / tile_negatives,
                          .input_rows = input_rows,
                          .output_rows = output_rows,
                          .input_gradients = input_.data(),
                          .output_gradients = output_.data()};
  const auto dim = static_cast<std::size_t>(recipe_.dim);
  Result result{
      Matrix<const float>(input_.data(), static_cast<std::size_t>(pairs.centres), dim),
      Matrix<const float>(output_.data(), static_cast<std::size_t>(pairs.word_count()), dim),
      {0, pairs.contexts}};
  if (pairs.centres == 0) return result;
  if (use_host_loops()) {
    result.loss.units = compute_with_simd(work);
    return result;
  }

  Slopes slopes{nullptr, work.window};
  if (slopes_.size() == 0) {
    slopes_ = allocate<float>("weft::train::slopes", max_samples_ * block_tokens * slopes.slots());
  }
  slopes.values = slopes_.data();
  result.loss.units = score_pairs(work, slopes);
  combine_rows(work, slopes);
  return result;
}

}  // namespace weft::app
