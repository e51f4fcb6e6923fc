#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/data/tokens.hpp"

namespace weft::detail {

/// The weights of a mix. Throws unless all are finite and at least 0, and one is more.
std::vector<double> checked_weights(const Mix& mix);

/// Interleaves sources by weight, with no state and no chance. The sources are halved again and
/// again, and at each step the first half gets its share of the first k samples, rounded. So after
/// any number of samples, every source is within half a sample of its share for each halving.
class Mixer {
 public:
  struct Draw {
    std::size_t source;
    std::int64_t number;  ///< How many samples it gave before.
  };

  explicit Mixer(std::span<const double> weights);

  [[nodiscard]] Draw draw(std::int64_t sample) const;

  /// How many of the first `samples` come from one source.
  [[nodiscard]] std::int64_t count(std::size_t source, std::int64_t samples) const;

  /// As a whole number, in the same ratio to the others.
  [[nodiscard]] std::uint64_t weight(std::size_t source) const {
    return sums_[source + 1] - sums_[source];
  }

 private:
  std::vector<std::uint64_t> sums_;  // of the weights before each source
};

}  // namespace weft::detail
