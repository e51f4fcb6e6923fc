#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/ranks.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/state/state.hpp"

namespace weft::test {

/// For as long as it lives, a few bytes make several blocks, chunks and shares, and a few ranks
/// several planners and batches of tasks.
class FineGrain {
 public:
  explicit FineGrain(Dice& dice) {
    const std::int64_t block = 16 << dice.below(4);
    detail::granularity() = {block, block * (1 + dice.below(4)), 16 << dice.below(6),
                             1 + dice.below(3), 1 << (6 + 2 * dice.below(6))};
  }
  FineGrain(const FineGrain&) = delete;
  FineGrain& operator=(const FineGrain&) = delete;
  ~FineGrain() { detail::granularity() = before_; }

 private:
  detail::Granularity before_ = detail::granularity();
};

/// A vector "w", of which each rank holds `length` elements, and a counter "step".
struct SampleState {
  explicit SampleState(std::int64_t length = 100) : values(static_cast<std::size_t>(length)) {
    state.add("w", ShardedTensor::from_rank_offsets(values, {{0, world().rank(), world().size()}}));
    state.add("step", step);
  }
  SampleState(const SampleState&) = delete;
  SampleState& operator=(const SampleState&) = delete;
  ~SampleState() = default;

  /// Gives it the values that belong to a step.
  State& at(int number) {
    step = number;
    std::iota(values.begin(), values.end(), number * 1000 + world().rank());
    return state;
  }

  [[nodiscard]] bool is_at(int number) const {
    SampleState expected(std::ssize(values));
    expected.at(number);
    return step == number && values == expected.values;
  }

  std::vector<int> values;
  std::int64_t step = -1;
  State state;
};

}  // namespace weft::test
