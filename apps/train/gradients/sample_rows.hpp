#pragma once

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
    for (std::size_t at = 0; at < centres; ++at) {
      input[at] = rows[first_input + static_cast<std::int64_t>(at)];
      context[at] = rows[first_context + static_cast<std::int64_t>(at)];
    }
    for (std::size_t at = 0; at < negatives; ++at)
      negative[at] = rows[first_negative + static_cast<std::int64_t>(at)];
    pad();
  }

  std::size_t centres;
  std::size_t negatives;
  std::int64_t dim;  ///< With the padding.
  const Reach* reach;

  // In the numbering of the whole step.
  std::int64_t first_input;
  std::int64_t first_context;
  std::int64_t first_negative;

  /// The last centre is repeated to the end, for loops that take several at a time.
  std::array<const float*, block_tokens> input;
  std::array<const float*, block_tokens> context;
  std::array<const float*, block_negatives> negative;

  /// Room for `lane_count` rows, which is this thread's.
  float* gradients = nullptr;

 private:
  void pad();
};

}  // namespace weft::app::simd
