#pragma once

#include <memory>

#include "weft/checkpoint/detail/reading/chain.hpp"
#include "weft/checkpoint/detail/tiers/history.hpp"
#include "weft/checkpoint/detail/tiers/holdings.hpp"

namespace weft::detail {

/// Whether another copy of some file might do better.
inline bool is_of_a_file(const Error& error) {
  return error.kind() == Error::Kind::damaged || error.kind() == Error::Kind::io;
}

/// A checkpoint whose files are spread over the stores. They are those of an ordinary checkpoint,
/// and every store has the manifest. All ranks know the same of it.
struct LocalCheckpoint {
  /// Of the manifest that has this text. No store holds anything yet. Local.
  LocalCheckpoint(const Stores& all, LocalName own_name, const std::string& text);

  /// Finds what the stores have of it. Throws a `damaged` Error if none has a sound manifest.
  /// Collective.
  static LocalCheckpoint survey(const Stores& stores, const LocalName& name);

  /// In this rank's store.
  [[nodiscard]] std::filesystem::path folder() const { return stores->folder() / name.text(); }

  /// For reading. It points at this.
  [[nodiscard]] Link link() const;

  /// Gives this rank's store the manifest, if it leads it. Local.
  void write_manifest() const;

  /// Rebuilds the files that no store has, or throws a `damaged` Error. Collective.
  void make_whole();

  /// Reads every copy of every file, or of `only` those. Any that is unreadable, or damaged and
  /// then renamed, is reported and no longer counts. Returns whether there were such. Collective.
  bool drop_damaged_copies(const std::set<std::string>& only = {});

  const Stores* stores;
  LocalName name;
  Manifest manifest;
  std::string checksum;  ///< Of the manifest.
  Holdings holdings;
  bool is_flushed = false;
};

/// The links of a chain that the local tier has, in order. Any before them are in the shared
/// folder.
using LocalChain = std::vector<std::shared_ptr<LocalCheckpoint>>;

}  // namespace weft::detail
