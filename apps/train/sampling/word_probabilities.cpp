#include "train/sampling/word_probabilities.hpp"

#include <algorithm>
#include <cmath>

namespace weft::app {
namespace {

std::uint32_t threshold_for(double chance) {
  return static_cast<std::uint32_t>(std::clamp(chance * 0x1p32 - 1, 0.0, 0x1p32 - 1));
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

std::vector<AliasSlot> negative_slots(std::span<const Word> vocabulary) {
  std::vector<double> shares;  // in slots
  shares.reserve(vocabulary.size());
  double total = 0;
  for (const Word& word : vocabulary) {
    const auto count = static_cast<double>(word.count);
    total += shares.emplace_back(std::sqrt(count * std::sqrt(count)));
  }

  std::vector<AliasSlot> slots;
  std::vector<std::size_t> light;
  std::vector<std::size_t> heavy;
  for (std::size_t word = 0; word < shares.size(); ++word) {
    slots.push_back({threshold_for(1), static_cast<std::int32_t>(word)});
    shares[word] *= static_cast<double>(shares.size()) / total;
    (shares[word] < 1 ? light : heavy).push_back(word);
  }
  // Fill up each light word's slot from a heavy word.
  while (!light.empty() && !heavy.empty()) {
    const std::size_t small = light.back();
    const std::size_t large = heavy.back();
    light.pop_back();
    slots[small] = {threshold_for(shares[small]), static_cast<std::int32_t>(large)};
    shares[large] -= 1 - shares[small];
    if (shares[large] < 1) {
      heavy.pop_back();
      light.push_back(large);
    }
  }
  return slots;
}

}  // namespace weft::app
