#include "train/gradients/context_pairs.hpp"

#include <algorithm>

namespace weft::app::simd {

void ContextPairs::list(const SampleRows& rows) {
  std::fill_n(last_.begin(), rows.centres, none);
  std::uint16_t pair = 0;
  for (std::size_t centre = 0; centre < rows.centres; ++centre) {
    first_[centre] = pair;
    const std::size_t first = centre - rows.reach[centre].before;
    for (std::size_t place = first; place < centre + rows.reach[centre].after; ++place, ++pair) {
      const std::size_t context = place + (place >= centre ? 1 : 0);
      centre_rows[pair] = rows.input[centre];
      context_rows[pair] = rows.context[context];
      earlier_[pair] = last_[context];
      last_[context] = pair;
    }
  }
  first_[rows.centres] = pair;
  std::fill_n(centre_rows.begin() + pair, lane_count, rows.input[0]);
  std::fill_n(context_rows.begin() + pair, lane_count, rows.input[0]);
}

}  // namespace weft::app::simd
