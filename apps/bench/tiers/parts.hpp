#pragma once

#include <functional>
#include <string>

#include "bench/tiers/tiers.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::app {

/// What the parts of `weft bench tiers` share. Every call is collective.
struct TiersBench {
  /// Rounds below 0 are not recorded. They make the buffers, and fill the tier, so that each later
  /// save also removes an old one.
  static constexpr int first_round = -2;

  const Communicator& ranks;
  const TiersWorkload& workload;
  TiersTimes times = {};

  void time(int round, const std::string& task, const std::function<void()>& work);

  /// Of a series with a local tier that flushes nothing.
  [[nodiscard]] CheckpointsOptions local_options() const;
  [[nodiscard]] std::filesystem::path series_folder() const {
    return workload.matrices.folder / "series";
  }

  /// Runs `work` on a series among `group` that then ends as in a crash, with no last flush.
  void with_series(const Communicator& group, const CheckpointsOptions& options,
                   const std::function<void(Checkpoints&)>& work) const;

  /// Removes what series have left in both tiers.
  void clear() const;
};

void time_local_saves(TiersBench& bench);
void time_restores(TiersBench& bench);
void time_table(TiersBench& bench);

}  // namespace weft::app
