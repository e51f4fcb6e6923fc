#pragma once

#include "weft/checkpoint/detail/series/series_folder.hpp"
#include "weft/checkpoint/detail/tiers/local_checkpoint.hpp"

namespace weft::detail {

/// The run's local checkpoints that this job's nodes have any of. Calls are collective.
class LocalInventory {
 public:
  /// All that a checkpoint needs.
  struct Links {
    Chain shared;  ///< The first ones, if the nodes cannot make them whole.
    LocalChain local;

    /// Local.
    [[nodiscard]] Chain for_reading() const;
  };

  LocalInventory(const Stores& stores, const SeriesFolder& shared);

  // These two are local.
  [[nodiscard]] const std::optional<LocalHistory>& history() const { return history_; }
  [[nodiscard]] const std::set<LocalName, std::greater<>>& names() const { return names_; }

  /// Whether no node can have a later one. Nodes that the last launch did not use cannot tell.
  /// Local.
  [[nodiscard]] bool is_the_last(const LocalName& name) const {
    return name == *names_.begin() && name.launch == history_.value().launch;
  }

  /// Makes a checkpoint and those that it needs whole, or throws a `damaged` Error.
  Links assemble(const LocalName& name);

  /// Has all copies of the links checked, and returns whether any was dropped.
  static bool drop_damaged_copies(const LocalChain& chain);

 private:
  std::shared_ptr<LocalCheckpoint> surveyed(const LocalName& name);
  std::shared_ptr<LocalCheckpoint> whole_parent_of(const LocalCheckpoint& child);

  const Stores& stores_;
  const SeriesFolder& shared_;
  std::optional<LocalHistory> history_;
  std::set<LocalName, std::greater<>> names_;
  std::map<LocalName, std::shared_ptr<LocalCheckpoint>> surveyed_;
};

}  // namespace weft::detail
