#include "weft/data/detail/order/mixer.hpp"

#include <algorithm>
#include <cmath>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::detail {

std::vector<double> checked_weights(const Mix& mix) {
  constexpr std::size_t max_sources = 1 << 20;
  if (mix.size() > max_sources) bad_input("mix: {} sources are over the limit of 2^20", mix.size());
  std::vector<double> weights;
  const Catalogue* with_vocabulary = nullptr;
  for (const WeightedTokens& source : mix) {
    const Catalogue& catalogue = *range_of(source.tokens).catalogue;
    if (!catalogue.vocabulary_checksum.empty()) {
      if (with_vocabulary == nullptr) with_vocabulary = &catalogue;
      if (catalogue.vocabulary_checksum != with_vocabulary->vocabulary_checksum) {
        bad_input(
            "mix: {} and {} have different vocabularies; pack both with one tokenizer.json, or as "
            "bytes",
            with_vocabulary->name, catalogue.name);
      }
    }
    if (std::isnan(source.weight) || source.weight < 0 || source.weight > 1e300) {
      bad_input("mix: source {} has the weight {}; use 0 to 1e300", weights.size(), source.weight);
    }
    weights.push_back(source.weight);
  }
  if (std::ranges::none_of(weights, [](double weight) { return weight > 0; })) {
    bad_input("mix: none of its {} sources has a weight above 0; give one", mix.size());
  }
  return weights;
}

Mixer::Mixer(std::span<const double> weights) : sums_{0} {
  const double largest = *std::ranges::max_element(weights);
  for (const double weight : weights) {
    sums_.push_back(sums_.back() +
                    static_cast<std::uint64_t>(std::round(weight / largest * 0x1p40)));
  }
}

Mixer::Draw Mixer::draw(std::int64_t sample) const {
  std::size_t first = 0;
  for (std::size_t end = sums_.size() - 1; end - first > 1;) {
    const std::size_t middle = (first + end) / 2;
    const std::uint64_t whole = sums_[end] - sums_[first];
    const std::uint64_t part = sums_[middle] - sums_[first];
    const __uint128_t scaled = static_cast<__uint128_t>(sample) * part + whole / 2;
    const auto share = static_cast<std::int64_t>(scaled / whole);
    if (scaled % whole + part >= whole) {  // with this sample, the first half's share grows
      end = middle;
      sample = share;
    } else {
      first = middle;
      sample -= share;
    }
  }
  return {first, sample};
}

std::int64_t Mixer::count(std::size_t source, std::int64_t samples) const {
  // A half that has no weight gets no samples, so `whole` is never 0.
  for (std::size_t first = 0, end = sums_.size() - 1; end - first > 1 && samples > 0;) {
    const std::size_t middle = (first + end) / 2;
    const std::uint64_t whole = sums_[end] - sums_[first];
    const std::uint64_t part = sums_[middle] - sums_[first];
    const auto share =
        static_cast<std::int64_t>((static_cast<__uint128_t>(samples) * part + whole / 2) / whole);
    (source < middle ? end : first) = middle;
    samples = source < middle ? share : samples - share;
  }
  return samples;
}

}  // namespace weft::detail
