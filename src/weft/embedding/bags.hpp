#pragma once

#include <cstdint>

#include "weft/core/views.hpp"

namespace weft {

enum class Pooling { sum, mean };

/// A plan's ids, cut into consecutive bags. A bag's rows are added up in their order, so its result
/// does not depend on the ranks. An empty bag gives zeros.
struct Bags {
  /// Bag b has the ids from `offsets[b]` up to `offsets[b + 1]`. The first is 0, and the last is
  /// the number of ids. A rank without bags may give none.
  Vector<const std::int64_t> offsets;

  Pooling pooling = Pooling::sum;

  /// A factor for each id, or none. A mean still divides by the number of ids.
  Vector<const float> weights = {};

  [[nodiscard]] std::int64_t size() const {
    return offsets.size() == 0 ? 0 : static_cast<std::int64_t>(offsets.size()) - 1;
  }
};

}  // namespace weft
