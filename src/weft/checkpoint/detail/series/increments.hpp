#pragma once

#include <set>

#include "weft/checkpoint/detail/saving/draft.hpp"

namespace weft::detail {

/// Finds what has changed from one save of a series to the next. Tables know their changed rows,
/// and all else is compared by checksum.
class Increments {
 public:
  /// A chain has a new base after so many increments, or once they have the bytes of its base.
  static constexpr int most_in_a_chain = 32;

  /// `plan` is an unused one, of the kind that the full saves have.
  Increments(Communicator ranks, SavePlan plan)
      : ranks_(std::move(ranks)), plan_(std::move(plan)) {}

  /// Comes before every save. It turns the draft into an increment if that `may_follow` the save
  /// before, and at most half has changed. The parent is then still to be named. Returns whether it
  /// did. Collective.
  bool reduce(CheckpointDraft& draft, bool may_follow);

 private:
  using Keys = std::set<std::string, std::less<>>;

  Keys changed_keys(const CheckpointDraft& draft, bool may_follow);

  Communicator ranks_;
  SavePlan plan_;
  std::uint64_t last_save_ = 0;
  std::string description_;
  std::map<std::string, std::string, std::less<>> fingerprints_;  // of what this rank has of a key
  int links_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace weft::detail
