#include "train/gradients/gradients.hpp"

#include "train/gradients/gradients_simd.hpp"
#include "weft/core/lanes.hpp"

namespace weft::app {
namespace {

using RowTeams = Kokkos::TeamPolicy<Space>;
using RowTeam = RowTeams::member_type;
using Quad = Columns<float, 4>;

constexpr int quads_in_lanes = lane_count / 4;

/// A thread takes one place of a sample, and a GPU's warp is its vector lanes.
RowTeams teams_for_places(const Pairs& pairs, int places) {
  const int threads = space_is_host ? team_size_for(Space()) : 8;
  return {static_cast<int>(pairs.samples * (places / threads)), threads, space_is_host ? 1 : 32};
}

struct Place {
  SampleSpan span;
  int index;

  KOKKOS_FUNCTION Place(const Pairs& pairs, const RowTeam& team, int places)
      : span(pairs.spans[team.league_rank() / (places / team.team_size())]),
        index(team.league_rank() % (places / team.team_size()) * team.team_size() +
              team.team_rank()) {}
};

KOKKOS_INLINE_FUNCTION bool reaches(Reach reach, int offset) {
  return offset != 0 && offset >= -reach.before && offset <= reach.after;
}

/// What the two kernels share. A centre has a *slot* for the slope of each negative of its tile,
/// and then one for each place in its widest window.
template <class Rows>
struct SlottedPairs {
  GradientWork work;
  Rows rows;
  float* slopes;

  [[nodiscard]] KOKKOS_FUNCTION int slots() const {
    return work.pairs.tile_negatives + 2 * work.window + 1;
  }
  [[nodiscard]] KOKKOS_FUNCTION int slot_of(int offset) const {
    return work.pairs.tile_negatives + work.window + offset;
  }
  [[nodiscard]] KOKKOS_FUNCTION float& slope(std::int64_t centre, int slot) const {
    return slopes[centre * slots() + slot];
  }

  /// The row that a centre is paired with in a slot, or -1.
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t partner(const Place& place, int slot) const {
    const Pairs& pairs = work.pairs;
    if (slot < pairs.tile_negatives) {
      return pairs.negative_row(place.span.first_negative + slot +
                                place.index / pairs.tile_centres() * pairs.tile_negatives);
    }
    const std::int64_t centre = place.span.first_centre + place.index;
    const int offset = slot - slot_of(0);
    return reaches(pairs.reach[centre], offset) ? pairs.context_row(centre + offset) : -1;
  }

  /// With zeros past the end of the row.
  [[nodiscard]] KOKKOS_FUNCTION Quad quad_of(const float* row, int column) const {
    if (work.dim % 4 == 0) return Quad::load(row + column);
    Quad quad{};
    for (int x = 0; x < 4; ++x) quad[x] = column + x < work.dim ? row[column + x] : 0;
    return quad;
  }
};

/// Four threads share each dot product, with four lanes each.
template <class Rows>
struct ScorePairs : SlottedPairs<Rows> {
  // One reduction carries both tallies of a team.
  static constexpr std::int64_t one_context = std::int64_t{1} << 40U;

  KOKKOS_FUNCTION void operator()(const RowTeam& team) const {
    const Place place(this->work.pairs, team, block_tokens);
    const int slots = place.index < place.span.centres ? this->slots() : 0;
    const std::size_t room = static_cast<std::size_t>(this->slots()) * quads_in_lanes;
    float* const sums = TeamScratch<float>(team.team_scratch(0), room * team.team_size()).data() +
                        room * team.team_rank();
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, slots * quads_in_lanes), [&](int at) {
      sums[at] = four_lanes(place, at / quads_in_lanes, at % quads_in_lanes);
    });
    team.team_barrier();
    std::int64_t total = 0;
    Kokkos::parallel_reduce(
        Kokkos::TeamThreadRange(team, team.team_size()),
        [&](int /*thread*/, std::int64_t& of_team) {
          std::int64_t of_centre = 0;
          Kokkos::parallel_reduce(
              Kokkos::ThreadVectorRange(team, slots),
              [&](int slot, std::int64_t& sum) {
                sum += score(place, slot, sums + std::ptrdiff_t{slot} * quads_in_lanes);
              },
              of_centre);
          of_team += of_centre;
        },
        total);
    Kokkos::single(Kokkos::PerTeam(team), [&] {
      if (total == 0) return;
      this->rows.tally(loss_tally, total % one_context);
      this->rows.tally(context_tally, total / one_context);
    });
    team.team_barrier();  // the team's next places write the same scratch
  }

  [[nodiscard]] KOKKOS_FUNCTION float four_lanes(const Place& place, int slot, int quad) const {
    const std::int64_t partner = this->partner(place, slot);
    if (partner < 0) return 0;
    const float* const left = this->rows[place.span.first_centre + place.index];
    const float* const right = this->rows[partner];
    Quad lanes{};
    for (int column = 4 * quad; column < this->work.dim; column += lane_count) {
      const Quad one = this->quad_of(left, column);
      const Quad other = this->quad_of(right, column);
      for (int x = 0; x < 4; ++x) lanes[x] = std::fma(one[x], other[x], lanes[x]);
    }
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }

  /// Writes the slope, and returns what the pair adds to the tallies.
  KOKKOS_FUNCTION std::int64_t score(const Place& place, int slot, const float* sums) const {
    if (this->partner(place, slot) < 0) return 0;
    const std::int64_t centre = place.span.first_centre + place.index;
    const Reach reach = this->work.pairs.reach[centre];
    const bool is_negative = slot < this->work.pairs.tile_negatives;
    const float weight =
        static_cast<float>(reach.before + reach.after) * this->work.negative_weight;
    const PairOutcome outcome = pair_outcome((sums[0] + sums[1]) + (sums[2] + sums[3]),
                                             is_negative ? 1.0F : -1.0F, is_negative ? weight : 1);
    this->slope(centre, slot) = outcome.slope;
    return outcome.loss_units + (is_negative ? 0 : one_context);
  }
};

/// A sample has a place for each centre, and then one for each negative.
template <class Rows>
struct CombineRows : SlottedPairs<Rows> {
  static constexpr int places = block_tokens + block_negatives;

  KOKKOS_FUNCTION void operator()(const RowTeam& team) const {
    const Pairs& pairs = this->work.pairs;
    const Place place(pairs, team, places);
    const int negative = place.index - block_tokens;
    Kokkos::parallel_for(Kokkos::ThreadVectorRange(team, (this->work.dim + 3) / 4), [&](int quad) {
      if (place.index < place.span.centres) {
        add_as_centre(place, 4 * quad);
        add_as_context(place, 4 * quad);
      } else if (negative >= 0 && negative < pairs.negatives_for(place.span.centres)) {
        add_negative(place.span, negative, 4 * quad);
      }
    });
  }

  KOKKOS_FUNCTION void add_as_centre(const Place& place, int column) const {
    const std::int64_t centre = place.span.first_centre + place.index;
    Quad sum{};
    for (int slot = 0; slot < this->slots(); ++slot) {
      const std::int64_t partner = this->partner(place, slot);
      if (partner >= 0) add_term(this->slope(centre, slot), partner, column, sum);
    }
    finish(centre, column, sum);
  }

  KOKKOS_FUNCTION void add_as_context(const Place& place, int column) const {
    const Pairs& pairs = this->work.pairs;
    const std::int64_t context = place.span.first_centre + place.index;
    Quad sum{};
    for (int offset = -this->work.window; offset <= this->work.window; ++offset) {
      const int index = place.index - offset;
      const std::int64_t centre = context - offset;
      if (index >= 0 && index < place.span.centres && reaches(pairs.reach[centre], offset))
        add_term(this->slope(centre, this->slot_of(offset)), centre, column, sum);
    }
    finish(pairs.context_row(context), column, sum);
  }

  KOKKOS_FUNCTION void add_negative(const SampleSpan& span, int negative, int column) const {
    const Pairs& pairs = this->work.pairs;
    const int first = negative / pairs.tile_negatives * pairs.tile_centres();
    Quad sum{};
    for (int index = first; index < first + pairs.tile_centres() && index < span.centres; ++index) {
      const std::int64_t centre = span.first_centre + index;
      add_term(this->slope(centre, negative % pairs.tile_negatives), centre, column, sum);
    }
    finish(pairs.negative_row(span.first_negative + negative), column, sum);
  }

  KOKKOS_FUNCTION void add_term(float slope, std::int64_t row, int column, Quad& sum) const {
    const Quad values = this->quad_of(this->rows[row], column);
    for (int x = 0; x < 4; ++x) sum[x] = std::fma(slope, values[x], sum[x]);
  }

  KOKKOS_FUNCTION void finish(std::int64_t row, int column, const Quad& sum) const {
    if (this->work.dim % 4 == 0) return this->rows.add(row, column, sum);
    for (int x = 0; x < 4; ++x) {
      if (column + x < this->work.dim) this->rows.add(row, column + x, Columns<float, 1>{{sum[x]}});
    }
  }
};

template <class Rows>
void compute_in_teams(const SlottedPairs<Rows>& slotted) {
  const Pairs& pairs = slotted.work.pairs;
  RowTeams teams = teams_for_places(pairs, block_tokens);
  reserve_scratch<float>(
      teams, static_cast<std::size_t>(slotted.slots()) * quads_in_lanes * teams.team_size());
  Kokkos::parallel_for("weft::train::score_pairs", teams, ScorePairs<Rows>{slotted});
  Kokkos::parallel_for("weft::train::combine_rows",
                       teams_for_places(pairs, CombineRows<Rows>::places),
                       CombineRows<Rows>{slotted});
}

template <class Rows>
void compute_with_simd(const GradientWork& work, const Rows& rows) {
  using HostRange =
      Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace, Kokkos::IndexType<std::int64_t>>;
  Kokkos::parallel_for(
      "weft::train::gradients", HostRange(0, work.pairs.samples), [&](std::int64_t sample) {
        const SampleSpan span = work.pairs.spans[sample];
        if (span.centres == 0) return;
        const simd::SampleRows sample_rows(work, span, rows);
        const Loss loss = simd::sample_gradients(
            work, sample_rows, [&](std::int64_t index, std::int64_t count, const float* gradients) {
              rows.add_rows(index, count, gradients, sample_rows.dim);
            });
        rows.tally(loss_tally, loss.units);
        rows.tally(context_tally, loss.contexts);
      });
}

}  // namespace

Gradients::Gradients(const Recipe& recipe, std::int64_t max_samples) : recipe_(recipe) {
  const std::int64_t slots = recipe.tile_negatives() + 2 * recipe.window + 1;
  if (!use_host_loops())
    slopes_ = allocate<float>("weft::train::slopes", max_samples * block_tokens * slots);
}

template <class Rows>
void Gradients::compute_into(const Pairs& pairs, const Rows& rows) {
  if (pairs.samples == 0) return;
  const GradientWork work{.pairs = pairs,
                          .dim = static_cast<int>(recipe_.dim),
                          .window = static_cast<int>(recipe_.window),
                          .negative_weight = static_cast<float>(recipe_.negatives) /
                                             static_cast<float>(pairs.tile_negatives)};
  if (use_host_loops()) return compute_with_simd(work, rows);
  compute_in_teams<Rows>({work, rows, slopes_.data()});
}

void Gradients::compute(const Pairs& pairs, const StepRows& rows) {
  compute_into(pairs, rows);
}

void Gradients::compute(const Pairs& pairs, const StoredGradients& rows) {
  compute_into(pairs, rows);
}

}  // namespace weft::app
