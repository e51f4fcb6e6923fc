#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// Where the ranks keep the local checkpoints of one series. A *store* is a folder that some ranks
/// of a node share, and goes by the number of the first, its *leader*. A *failure group* is the
/// stores that are lost together.
struct Placement {
  std::vector<int> store_of;  ///< By rank.
  std::vector<int> group_of;  ///< By rank, counted from 0.

  [[nodiscard]] int store(int rank) const { return store_of[static_cast<std::size_t>(rank)]; }
  [[nodiscard]] std::size_t group(int rank) const {
    return static_cast<std::size_t>(group_of[static_cast<std::size_t>(rank)]);
  }

  /// The ranks of each group.
  [[nodiscard]] std::vector<std::vector<int>> groups() const;
};

/// This rank's store, and the placement of all. Calls are local unless they say otherwise.
class Stores {
 public:
  /// Makes a folder in `local_dir` for the series in `series`. Collective.
  Stores(const Communicator& ranks, const std::filesystem::path& local_dir,
         const std::filesystem::path& series);

  [[nodiscard]] const Communicator& ranks() const { return ranks_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] bool is_leader() const { return placement_.store(ranks_.rank()) == ranks_.rank(); }

  /// The folder of a checkpoint in the store. Both are made if they have gone.
  [[nodiscard]] std::filesystem::path make_folder(const std::string& name) const;

  /// The names in the store, or in a folder of it. A store that cannot be read has none, and so has
  /// that of a rank that does not lead it.
  [[nodiscard]] std::vector<std::string> list(const std::string& name = {}) const;

  /// The leader removes what it can of all else.
  void keep_only(const std::set<std::string>& names) const;

  void remove_if_empty() const;

 private:
  void make_store() const;

  Communicator ranks_;
  std::filesystem::path folder_;
  Placement placement_;
};

}  // namespace weft::detail
