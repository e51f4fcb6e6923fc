#pragma once

#include <map>
#include <numeric>

#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "support/views.hpp"
#include "weft/data/loader.hpp"

namespace weft::test {

/// The tokens of each step, over all ranks, by the number of the step.
using TokensByStep = std::map<std::int64_t, Ids>;

/// Takes steps until the loader has `until` of them, or ends. Collective.
inline TokensByStep steps_of(const Communicator& ranks, Loader& loader,
                             std::int64_t until = INT64_MAX) {
  TokensByStep steps;
  for (std::optional<Batch> batch; loader.step() < until && (batch = loader.next());) {
    const Ids own = to_host(batch->ids());
    const std::vector<std::int64_t> sizes = ranks.all_gather(std::int64_t{std::ssize(own)});
    Ids& all = steps[loader.step() - 1];
    all.resize(static_cast<std::size_t>(std::accumulate(sizes.begin(), sizes.end(), 0L)));
    std::copy(own.begin(), own.end(),
              all.begin() + std::accumulate(sizes.begin(), sizes.begin() + ranks.rank(), 0L));
    ranks.all_reduce(std::span(all), Reduction::sum);
  }
  return steps;
}

}  // namespace weft::test
