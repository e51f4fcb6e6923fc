#pragma once

#include "weft/checkpoint/detail/saving/background_task.hpp"
#include "weft/checkpoint/detail/tiers/local_checkpoint.hpp"
#include "weft/checkpoint/detail/tiers/stripe_transfers.hpp"

namespace weft::detail {

/// Writes one local checkpoint at a time, in the background. Calls are collective, and throw on all
/// ranks.
///
/// There are two stages. First each rank writes its files, and those that it is a twin for. Then
/// the stores get the manifest, from when on it can be restored, and copies or parity cross the
/// network.
class LocalWriter {
 public:
  LocalWriter(const Stores& stores, bool uses_parity)
      : stores_(stores), uses_parity_(uses_parity), transfers_(stores) {}

  void start(LocalName name, Manifest manifest, Snapshot& snapshot);

  /// Returns the checkpoint once both stages have ended, and null before.
  std::shared_ptr<LocalCheckpoint> advance(bool waits);

  /// Gives a whole checkpoint of an earlier job all the redundancy of a new one. `tag` is new too.
  void protect(LocalCheckpoint& checkpoint, const std::string& tag);

 private:
  struct TwinFile {
    std::string name;
    std::filesystem::path partial;
  };

  void write_files();
  void start_protection();
  void keep_true_twins();

  const Stores& stores_;
  bool uses_parity_;
  LocalName name_;
  Manifest manifest_;
  Snapshot* snapshot_ = nullptr;
  FileRecords records_;
  FileRecords twin_records_;
  std::vector<TwinFile> twin_files_;
  std::shared_ptr<LocalCheckpoint> written_;  // in the second stage
  StripeTransfers transfers_;
  BackgroundTask task_;
};

}  // namespace weft::detail
