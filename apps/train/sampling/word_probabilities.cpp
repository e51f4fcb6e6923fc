#include "train/sampling/word_probabilities.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weft::app {
namespace {

std::uint32_t threshold_for(double chance) {
  return static_cast<std::uint32_t>(std::clamp(chance * 0x1p32 - 1, 0.0, 0x1p32 - 1));
}

/// For the consecutive words from `first_word`, whose shares add up to `total`.
void add_slots(std::vector<double> shares, double total, std::size_t first_word,
               std::vector<AliasSlot>& slots) {
  const std::size_t first_slot = slots.size();
  std::vector<std::size_t> light;
  std::vector<std::size_t> heavy;
  for (std::size_t at = 0; at < shares.size(); ++at) {
    const auto word = static_cast<std::int32_t>(first_word + at);
    slots.push_back({threshold_for(1), word, word});
    shares[at] *= static_cast<double>(shares.size()) / total;
    (shares[at] < 1 ? light : heavy).push_back(at);
  }
  // Fill up each light word's slot from a heavy word.
  while (!light.empty() && !heavy.empty()) {
    const std::size_t small = light.back();
    const std::size_t large = heavy.back();
    light.pop_back();
    slots[first_slot + small].threshold = threshold_for(shares[small]);
    slots[first_slot + small].other = static_cast<std::int32_t>(first_word + large);
    shares[large] -= 1 - shares[small];
    if (shares[large] < 1) {
      heavy.pop_back();
      light.push_back(large);
    }
  }
}

}  // namespace

std::vector<std::uint32_t> keep_thresholds(std::span<const Word> vocabulary, double sample) {
  double total = 0;
  for (const Word& word : vocabulary) total += static_cast<double>(word.count);
  std::vector<std::uint32_t> thresholds;
  thresholds.reserve(vocabulary.size());
  for (const Word& word : vocabulary) {
    const double ratio = sample * total / static_cast<double>(word.count);
    thresholds.push_back(threshold_for(sample > 0 ? std::sqrt(ratio) + ratio : 1));
  }
  return thresholds;
}

NegativeSlots negative_slots(std::span<const Word> vocabulary, int strata) {
  std::vector<double> weights;
  weights.reserve(vocabulary.size());
  double total = 0;
  for (const Word& word : vocabulary) {
    const auto count = static_cast<double>(word.count);
    total += weights.emplace_back(std::sqrt(count * std::sqrt(count)));
  }

  NegativeSlots result{{}, {0}};
  std::size_t first = 0;
  for (int stratum = 0; stratum < strata; ++stratum) {
    const bool is_last = stratum + 1 == strata;
    std::vector<double> shares;
    std::size_t word = first;
    for (double room = total / strata; word < weights.size(); ++word) {
      if (!is_last && (weights[word] >= room || word + 1 == weights.size())) {
        weights[word] -= shares.emplace_back(room);
        break;
      }
      room -= shares.emplace_back(weights[word]);
    }
    add_slots(std::move(shares), total / strata, std::exchange(first, word), result.slots);
    result.first_slot.push_back(static_cast<std::int32_t>(result.slots.size()));
  }
  return result;
}

}  // namespace weft::app
