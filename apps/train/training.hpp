#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "train/origin.hpp"
#include "train/recipe.hpp"
#include "train/run_folder.hpp"
#include "weft/data/tokens.hpp"

namespace weft::app {

/// What may differ between the launches of one run without changing its result.
struct Launch {
  std::int64_t checkpoint_every = 0;  ///< Steps; 0 goes by the clock.
  std::int64_t stop_after = 0;        ///< Steps of this launch; 0 never stops.
  bool waits_for_saves = false;
  bool has_local_tier = false;
  std::int64_t held_out_every = 0;  ///< Steps; 0 for a tenth of the run.
  std::string packed_data = {};     ///< Where it lies, if not in the run's folder.
};

struct TrainingReport {
  enum class Ending { finished, paused, signalled };

  Ending ending = Ending::finished;
  std::int64_t step = 0;
  std::int64_t total_steps = 0;
  double seconds = 0;
  double words_per_second = 0;
  std::optional<double> loss = std::nullopt;           ///< On rank 0.
  std::optional<double> held_out_loss = std::nullopt;  ///< At `step`, if it was measured there.
};

/// Refuses packed words from which this recipe could learn nothing. Local.
void require_trainable(std::int64_t tokens, std::int64_t documents, const Recipe& recipe);

/// Trains from the newest checkpoint, or from the start, until the run ends or is told to stop.
/// Either way it saves to the run's folder first. Collective over the mesh, which has the axes "dp"
/// and "ep".
TrainingReport train(const Runtime& runtime, const Mesh& mesh, const Tokens& tokens,
                     const Recipe& recipe, const Start& start, RunFolder& folder,
                     const Launch& launch);

}  // namespace weft::app
