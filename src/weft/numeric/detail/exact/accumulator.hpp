#pragma once

#include "weft/core/views.hpp"
#include "weft/numeric/detail/exact/terms.hpp"

namespace weft::detail {

/// Adds arrays to one exact sum, and waits for the device only when that is asked for. Local.
class ExactAccumulator {
 public:
  /// The terms are in the memory of `Space`. Ordered on `space`, which is the same until `take`.
  void add(const Space& space, const Terms& terms);

  /// Waits for `space`, and starts again from zero.
  ExactSum take(const Space& space);

 private:
  void collect_from_kernels(const Space& space);

  ExactSum sum_;
  Vector<std::int64_t> words_;  // what the GPU-shaped kernel adds to
  std::int64_t terms_in_words_ = 0;
};

/// For terms in host memory, with the host's threads.
ExactSum sum_on_host(const Terms& terms);

}  // namespace weft::detail
