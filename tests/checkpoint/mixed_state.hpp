#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/state/state.hpp"

namespace weft::test {

/// The same global state on any ranks: a sharded and a replicated vector and an object, which
/// change at every step; one vector that changes at every third; and a large one that never does.
class MixedState {
 public:
  explicit MixedState(const Communicator& ranks) : rank_(ranks.rank()) {
    for (Part& part : parts_) {
      const int shards = part.is_replicated ? 1 : ranks.size();
      part.first = detail::slice_start(part.length, rank_ % shards, shards);
      part.values.resize(static_cast<std::size_t>(
          detail::slice_start(part.length, rank_ % shards + 1, shards) - part.first));
      state.add(part.key, ShardedTensor::at_offset(part.values, {part.length}, {part.first},
                                                   {.replica_id = rank_ / shards}));
    }
    state.add("note", ShardedObject::of(note_, {1}, {0}, rank_));
    state.add("step", step);
  }
  MixedState(const MixedState&) = delete;
  MixedState& operator=(const MixedState&) = delete;
  ~MixedState() = default;

  /// Gives it the values of a step. Those of another `history` differ.
  State& at(int number, int history = 0) {
    step = number;
    note_ = note_for(number, history);
    for (Part& part : parts_)
      std::ranges::copy(values_for(part, number, history), part.values.begin());
    return state;
  }

  [[nodiscard]] bool is_at(std::int64_t number, int history = 0) const {
    const auto fits = [&](const Part& part) {
      return part.values == values_for(part, static_cast<int>(number), history);
    };
    return step == number && note_ == note_for(static_cast<int>(number), history) &&
           std::ranges::all_of(parts_, fits);
  }

  std::int64_t step = -1;
  State state;

 private:
  struct Part {
    std::string key;
    std::int64_t length;
    int period;
    bool is_replicated = false;
    std::int64_t first = 0;
    std::vector<std::int64_t> values = {};
  };

  static std::string note_for(int number, int history) {
    return std::string(static_cast<std::size_t>(number), '.') + std::to_string(history);
  }

  static std::vector<std::int64_t> values_for(const Part& part, int number, int history) {
    std::vector<std::int64_t> values(part.values.size());
    std::iota(values.begin(), values.end(),
              part.first + part.length * (number / part.period + 1000 * history + 1));
    return values;
  }

  int rank_;
  std::string note_;
  std::vector<Part> parts_{
      {"sharded", 41, 1}, {"replicated", 37, 1, true}, {"slow", 3, 3}, {"frozen", 500, 1 << 30}};
};

}  // namespace weft::test
