#include "train/gradients/gradients.hpp"

#include <cmath>

#include "support/ranks.hpp"
#include "support/views.hpp"
#include "train/sampling/sampler.hpp"
#include "weft/embedding/table.hpp"

namespace weft::test {
namespace {

using Floats = std::vector<float>;

TEST(PairOutcome, IsTheLogisticLossAndItsSlope) {
  for (int tenths = -290; tenths <= 290; ++tenths) {
    for (const float sign : {-1.0F, 1.0F}) {
      const float score = static_cast<float>(tenths) / 10;
      const app::PairOutcome outcome = app::pair_outcome(score, sign, 3);
      const double slope = 3 * sign / (1 + std::exp(static_cast<double>(-sign * score)));
      EXPECT_NEAR(outcome.slope, slope, 1e-5 * std::abs(slope));
      EXPECT_NEAR(static_cast<float>(outcome.loss_units) / app::loss_units_per_one,
                  3 * std::log1p(std::exp(static_cast<double>(sign * score))), 4e-4);
    }
  }
  EXPECT_EQ(app::pair_outcome(1e30F, 1, 1).slope, 1);
  EXPECT_EQ(app::pair_outcome(std::nanf(""), 1, 1).loss_units, 30 * app::loss_units_per_one);
}

/// Skip-gram's loss and gradients, a pair at a time, in doubles.
struct PlainGradients {
  PlainGradients(const app::Pairs& pairs, const app::Recipe& recipe, Floats input_values,
                 Floats output_values)
      : dim(recipe.dim),
        input_rows(std::move(input_values)),
        output_rows(std::move(output_values)),
        input(input_rows.size()),
        output(output_rows.size()) {
    const auto reach = to_host(pairs.reach, pairs.centres);
    for (const app::SampleSpan sample : to_host(pairs.spans, pairs.samples)) {
      for (int index = 0; index < sample.centres; ++index) {
        const int centre = sample.first_centre + index;
        const std::int64_t negative =
            pairs.centres + sample.first_negative +
            std::int64_t{index / pairs.tile_centres()} * pairs.tile_negatives;
        const app::Reach span = reach[static_cast<std::size_t>(centre)];
        for (int context = centre - span.before; context <= centre + span.after; ++context) {
          if (context == centre) continue;
          ++contexts;
          add_pair(centre, context, -1, 1);
          for (int k = 0; k < pairs.tile_negatives; ++k)
            add_pair(centre, negative + k, 1,
                     static_cast<double>(recipe.negatives) / pairs.tile_negatives);
        }
      }
    }
  }

  void add_pair(std::int64_t centre, std::int64_t partner, double sign, double weight) {
    const float* const left = input_rows.data() + centre * dim;
    const float* const right = output_rows.data() + partner * dim;
    double score = 0;
    for (std::int64_t at = 0; at < dim; ++at) score += static_cast<double>(left[at]) * right[at];
    loss += weight * std::log1p(std::exp(sign * score));
    const double slope = weight * sign / (1 + std::exp(-sign * score));
    for (std::int64_t at = 0; at < dim; ++at) {
      input[static_cast<std::size_t>(centre * dim + at)] += slope * right[at];
      output[static_cast<std::size_t>(partner * dim + at)] += slope * left[at];
    }
  }

  std::int64_t dim;
  Floats input_rows, output_rows;
  std::vector<double> input, output;
  double loss = 0;
  std::int64_t contexts = 0;
};

void expect_close(const Floats& actual, const std::vector<double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (std::size_t at = 0; at < actual.size(); ++at) {
    ASSERT_NEAR(actual[at], expected[at], 1e-5 * largest) << "element " << at;
  }
}

void check_gradients(const app::Recipe& recipe, int document_length) {
  constexpr int words = 50;
  constexpr std::int64_t samples = 3;
  Dice dice(static_cast<std::uint64_t>(recipe.dim + world().rank()));
  std::vector<std::int64_t> tokens(samples * app::block_tokens);
  for (auto& token : tokens) token = dice.below(document_length) == 0 ? words : dice.below(words);
  app::Sampler sampler(std::vector<Word>(words, {"word", 1}), recipe, samples);
  const app::Pairs pairs = sampler.draw({to_space(tokens, app::block_tokens), 0}, false);

  const int dim = static_cast<int>(recipe.dim);
  Table input(world(), {.rows = words, .dim = dim, .initial_range = 1.0F, .seed = 1}, {});
  Table output(world(), {.rows = words, .dim = dim, .initial_range = 0.5F, .seed = 2}, {});
  const Plan centres = input.plan(to_space(to_host(pairs.words, pairs.centres)));
  const Plan partners =
      output.plan(to_space(to_host(pairs.words, pairs.centres + pairs.negatives)));
  const Floats input_rows = to_host(input.lookup(centres));
  const PlainGradients plain(pairs, recipe, input_rows, to_host(output.lookup(partners)));

  std::optional<std::tuple<Floats, Floats, std::int64_t>> first;
  for_each_simd([&] {
    const PulledRows pulled_input = input.lookup_in_place(centres);
    app::Gradients gradients(recipe, samples);
    const auto stored = to_space(Floats(plain.input.size() + plain.output.size()));
    const auto tallies = to_space(std::vector<std::int64_t>(2));
    gradients.compute(
        pairs, app::StoredGradients{pulled_input, output.lookup_in_place(partners), pairs.centres,
                                    dim, stored.data(), tallies.data()});
    const app::Loss loss{to_host(tallies)[app::loss_tally], to_host(tallies)[app::context_tally]};
    const std::tuple bits(to_host(stored.data(), std::ssize(plain.input)),
                          to_host(stored.data() + plain.input.size(), std::ssize(plain.output)),
                          loss.units);
    if (!first) first = bits;
    EXPECT_TRUE(bits == *first);
    expect_close(std::get<0>(bits), plain.input);
    expect_close(std::get<1>(bits), plain.output);
    EXPECT_EQ(loss.contexts, plain.contexts);
    EXPECT_NEAR(static_cast<double>(loss.units) / app::loss_units_per_one, plain.loss,
                1e-3 * plain.loss);
  });
}

TEST(Gradients, MatchAPlainModelAndAreTheSameBitsAtEverySimdWidth) {
  for (const std::int64_t dim : {1, 16, 50, 128, 176}) {
    SCOPED_TRACE(dim);
    check_gradients({.dim = dim, .sample = 0}, 10);
    check_gradients({.dim = dim, .sample = 0, .method = app::Method::skip_gram_1}, 10);
  }
}

TEST(Gradients, HoldAtTheLimitsOfTheRecipe) {
  check_gradients(
      {.dim = 16, .window = app::max_window, .negatives = app::max_negatives, .sample = 0}, 1000);
  check_gradients({.dim = 32, .window = 1, .negatives = 1, .sample = 1e-5}, 30);
}

}  // namespace
}  // namespace weft::test
