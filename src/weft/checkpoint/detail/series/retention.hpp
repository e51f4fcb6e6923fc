#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>

#include "weft/checkpoint/detail/formats/manifest.hpp"

namespace weft::detail {

/// Removes the checkpoints of a series that are neither to be kept nor needed by one that is. It is
/// told of each, so that a save costs the same however many are kept. Local.
class Retention {
 public:
  Retention(std::filesystem::path folder, int keep_last, std::int64_t keep_every)
      : folder_(std::move(folder)), keep_last_(keep_last), keep_every_(keep_every) {}

  [[nodiscard]] bool keeps_for_good(std::int64_t step) const {
    return keep_every_ != 0 && step % keep_every_ == 0;
  }

  /// Starts again from those that the folder holds.
  void reset(std::span<const std::int64_t> steps);

  /// For one that has just appeared.
  void prune_after(std::int64_t step, const Manifest& manifest);

 private:
  std::int64_t parent_of(std::int64_t step);

  std::filesystem::path folder_;
  int keep_last_;
  std::int64_t keep_every_;
  std::map<std::int64_t, std::optional<std::int64_t>, std::greater<>> prunable_;  // with parents
  std::set<std::int64_t> needed_for_good_;
};

}  // namespace weft::detail
