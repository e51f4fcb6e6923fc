#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "train/pairs.hpp"

namespace weft::app::simd {

/// Where the rows of one sample are, numbered from its first centre and its first negative. The
/// SIMD loops take whole vectors only, so rows whose length is no multiple of `lane_count` are
/// copied into scratch space and padded with zeros.
class SampleRows {
 public:
  /// The span must have a centre.
  template <class Rows>
  SampleRows(const GradientWork& work, const SampleSpan& span, const Rows& rows)
      : centres(static_cast<std::size_t>(span.centres)),
        negatives(static_cast<std::size_t>(work.pairs.negatives_for(span.centres))),
        dim(work.dim),
        reach(work.pairs.reach + span.first_centre),
        first_input(span.first_centre),
        first_context(work.pairs.context_row(span.first_centre)),
        first_negative(work.pairs.negative_row(span.first_negative)) {
    const auto list = [&](const float** target, std::size_t count, std::int64_t first) {
      const std::int64_t last = work.pairs.negative_row(work.pairs.negatives) - 1;
      for (std::int64_t row = first; row < first + static_cast<std::int64_t>(count); ++row)
        *target++ = rows[std::min(row, last)];
    };
    list(input.data(), centres + lookahead + centres_per_negative, first_input);
    list(context.data(), centres + lookahead + centres_per_negative, first_context);
    list(negative.data(), negatives + lookahead, first_negative);
    pad();
  }

  /// How many rows ahead the kernel prefetches.
  static constexpr std::size_t lookahead = 16;

  std::size_t centres;
  std::size_t negatives;
  std::int64_t dim;  ///< With the padding.
  const Reach* reach;

  // In the numbering of the whole step.
  std::int64_t first_input;
  std::int64_t first_context;
  std::int64_t first_negative;

  /// The last centre is repeated to the end of its strip. The rows after that are those that follow
  /// in the step, which are only to be prefetched.
  std::array<const float*, block_tokens + lookahead + centres_per_negative> input;
  std::array<const float*, block_tokens + lookahead + centres_per_negative> context;
  std::array<const float*, block_negatives + lookahead> negative;

  /// Room for `lane_count` rows, which is this thread's.
  float* gradients = nullptr;

 private:
  void pad();
};

}  // namespace weft::app::simd
