#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/ranks.hpp"
#include "weft/state/state.hpp"

namespace weft::test {

/// A vector "w", of which each rank holds `length` elements, and a counter "step".
struct SampleState {
  explicit SampleState(std::int64_t length = 100) : values(static_cast<std::size_t>(length)) {
    state.add("w", {.type = ElementType::i32,
                    .global_shape = {length * world().size()},
                    .box = {{length * world().rank()}, {length}},
                    .host_data = values.data()});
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
