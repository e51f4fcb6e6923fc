#pragma once

#include "weft/checkpoint/detail/conversion/share.hpp"
#include "weft/comm/detail/patterns/resumable_job.hpp"
#include "weft/core/detail/memory/convert.hpp"

// What the launches of a conversion hand on to one another.
namespace weft::detail {

inline constexpr std::string_view step_journal = "steps";

/// The record of a step: all that the rest of the conversion needs of it.
struct FinishedStep {
  int shares = 0;
  int share = 0;
  std::int64_t number = 0;  ///< Among the share's steps.
  std::string file = {};
  std::int64_t end = 0;    ///< Of what it wrote there.
  std::int64_t bytes = 0;  ///< Of values.
  CastLosses losses = {};
  std::string audit_notes = {};
  std::string result = {};  ///< The target format's own.

  [[nodiscard]] std::string encode() const;
  static FinishedStep decode(std::string_view record);
};

/// What earlier launches have finished.
struct EarlierWork {
  ShareOwners owners;
  std::int64_t bytes = 0;  ///< Of all shares.
  /// Of this rank's shares, by share and number.
  std::map<std::pair<int, std::int64_t>, FinishedStep> steps = {};
};

/// Reads the journals, and removes from the output each file that no step vouches for. With nothing
/// to go on from, there are `new_shares` shares. Collective.
EarlierWork take_over(const Communicator& ranks, const ResumableJob& job, int new_shares);

}  // namespace weft::detail
