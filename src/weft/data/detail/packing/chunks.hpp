#pragma once

#include "weft/data/detail/packing/source.hpp"

namespace weft::detail {

/// Writes a dataset's chunk files, and those of its loss mask, but for any that an earlier launch
/// finished. Each is written by one rank. Both calls are collective.
class ChunkFiles {
 public:
  /// Removes from the job's output all that is not a finished chunk.
  ChunkFiles(Heartbeat& heartbeat, const ResumableJob& job);

  /// Sets the manifest's tokens, chunks and fingerprint, and its chunk size if that is 0.
  void write(const IdSequence& ids, PackManifest& manifest);

 private:
  Heartbeat& heartbeat_;
  const ResumableJob& job_;
  std::string finished_;  // their records
};

}  // namespace weft::detail
