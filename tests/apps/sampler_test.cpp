#include "train/sampling/sampler.hpp"

#include <cmath>
#include <numeric>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

using app::block_tokens;
using Ids = std::vector<std::int64_t>;

/// A step's pairs on the host.
struct Drawn {
  Drawn(const std::vector<Word>& vocabulary, const app::Recipe& recipe, const Ids& tokens,
        std::int64_t first_sample = 0, bool has_gaps = false) {
    app::Sampler sampler(vocabulary, recipe, std::ssize(tokens) / block_tokens);
    const app::Pairs pairs = sampler.draw({to_space(tokens, block_tokens), first_sample}, has_gaps);
    centres = to_host(pairs.words, pairs.centres);
    negatives = to_host(pairs.words + pairs.centres, pairs.negatives);
    if (has_gaps) {
      std::erase(centres, app::no_word);
      std::erase(negatives, app::no_word);
    }
    for (const app::SampleSpan span : to_host(pairs.spans, pairs.samples)) {
      lengths.push_back(span.centres);
      for (const app::Reach reach : to_host(pairs.reach + span.first_centre, span.centres)) {
        before.push_back(reach.before);
        after.push_back(reach.after);
      }
    }
  }

  Ids centres, negatives, before, after, lengths;
};

std::vector<Word> with_counts(const Ids& counts) {
  std::vector<Word> words;
  for (const std::int64_t count : counts) words.push_back({"word", count});
  return words;
}

/// Any of `words` words, or the separator.
Ids random_tokens(std::size_t samples, int words) {
  Dice dice(1);
  Ids tokens(samples * block_tokens);
  for (std::int64_t& token : tokens) token = dice.below(words + 1);
  return tokens;
}

TEST(Sampler, WindowsStopAtTheEndsOfDocumentsAndSamples) {
  constexpr int separator = 9;
  const Ids tokens = random_tokens(20, separator);
  const Drawn drawn(with_counts(Ids(separator, 1)), {.window = 3, .sample = 0}, tokens);

  std::size_t centre = 0;
  std::vector<int> widths_seen(4);
  for (std::int64_t at = 0; at < std::ssize(tokens); ++at) {
    const auto is_in_document = [&](std::int64_t other) {
      return other >= 0 && other / block_tokens == at / block_tokens &&
             tokens[static_cast<std::size_t>(other)] != separator;
    };
    if (!is_in_document(at)) continue;
    std::int64_t room_before = 0;
    std::int64_t room_after = 0;
    while (is_in_document(at - room_before - 1)) ++room_before;
    while (is_in_document(at + room_after + 1)) ++room_after;
    const std::int64_t width =
        std::max({drawn.before.at(centre), drawn.after[centre], std::int64_t{1}});
    ASSERT_EQ(drawn.centres[centre], tokens[static_cast<std::size_t>(at)]);
    ASSERT_EQ(drawn.before[centre], std::min(width, room_before));
    ASSERT_EQ(drawn.after[centre], std::min(width, room_after));
    if (room_before >= 3) ++widths_seen.at(static_cast<std::size_t>(width));
    ++centre;
  }
  EXPECT_EQ(centre, drawn.centres.size());
  EXPECT_EQ(std::accumulate(drawn.lengths.begin(), drawn.lengths.end(), std::int64_t{0}), centre);
  EXPECT_NEAR(widths_seen[1], widths_seen[3], 150);
  EXPECT_GT(widths_seen[2], 900);
}

TEST(Sampler, ASampleDependsNeitherOnItsBatchNorOnGaps) {
  const auto vocabulary = with_counts({900, 500, 30, 20, 10});
  const app::Recipe recipe{.sample = 0.02};
  Ids tokens = random_tokens(6, 5);
  std::fill_n(tokens.begin() + block_tokens, block_tokens, 5);  // a sample with no centre
  const auto middle = tokens.begin() + std::ptrdiff_t{2} * block_tokens;
  const Drawn whole(vocabulary, recipe, tokens, 40);
  const Drawn front(vocabulary, recipe, {tokens.begin(), middle}, 40);
  const Drawn back(vocabulary, recipe, {middle, tokens.end()}, 42, true);
  for (const auto part :
       {&Drawn::centres, &Drawn::negatives, &Drawn::before, &Drawn::after, &Drawn::lengths}) {
    Ids joined = front.*part;
    joined.insert(joined.end(), (back.*part).begin(), (back.*part).end());
    EXPECT_EQ(joined, whole.*part);
  }
  EXPECT_NE(Drawn(vocabulary, recipe, tokens, 41).negatives, whole.negatives);
}

TEST(Sampler, DrawsWithWord2vecsOdds) {
  const Ids counts{8000, 1500, 400, 99, 1};
  const Ids tokens = random_tokens(1000, 5);
  const Drawn drawn(with_counts(counts), {.sample = 0.01}, tokens);
  double total_weight = 0;
  for (const std::int64_t count : counts) total_weight += std::pow(count, 0.75);
  for (std::int64_t word = 0; word < 5; ++word) {
    const auto seen_in = [&](const Ids& ids) {
      return static_cast<double>(std::count(ids.begin(), ids.end(), word));
    };
    const auto count = static_cast<double>(counts[static_cast<std::size_t>(word)]);
    const double ratio = 0.01 * 10'000 / count;
    EXPECT_NEAR(seen_in(drawn.centres) / seen_in(tokens), std::min(1.0, std::sqrt(ratio) + ratio),
                0.01);
    EXPECT_NEAR(seen_in(drawn.negatives) / static_cast<double>(drawn.negatives.size()),
                std::pow(count, 0.75) / total_weight, 0.008);
  }
}

TEST(Sampler, ATileHasANegativeFromEachStratum) {
  const Drawn drawn(with_counts(Ids(80, 1)), {.sample = 0}, random_tokens(9, 80));
  ASSERT_FALSE(drawn.negatives.empty());
  for (std::size_t at = 0; at < drawn.negatives.size(); ++at)
    ASSERT_EQ(drawn.negatives[at] / 10, at % 8);
  const Drawn one_word(with_counts({3}), {.sample = 0}, random_tokens(1, 1));
  EXPECT_EQ(one_word.negatives, Ids(one_word.negatives.size(), 0));
}

}  // namespace
}  // namespace weft::test
