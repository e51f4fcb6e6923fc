#pragma once

#include <span>
#include <vector>

#include "weft/data/detail/order/mixer.hpp"
#include "weft/data/loader_options.hpp"

namespace weft::detail {

/// One mix after another. Each *stage* has a Mixer over its own list of sources, so a later stage
/// cannot alter an earlier one, and knows how many samples each of them gave before it.
class StagedMixer {
 public:
  struct Source {
    Tokens tokens;
    bool is_drawn = false;  ///< Whether any stage gives it a weight.
  };

  /// Throws if a weight or a step is wrong. A step has `step_size` samples.
  StagedMixer(const Mix& first, std::span<const MixStage> later, std::int64_t step_size);

  /// Of all stages, in the order in which they first appear.
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }

  [[nodiscard]] Mixer::Draw draw(std::int64_t sample) const;

 private:
  struct Stage {
    Mixer mixer;
    std::vector<Mixer::Draw> firsts = {};  // the first draw of each of its sources
  };

  std::vector<Source> sources_;
  std::vector<Stage> stages_;
  std::vector<std::int64_t> starts_;  // the first sample of each stage
};

}  // namespace weft::detail
