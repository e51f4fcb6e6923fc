#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include "weft/data/detail/formats/pack_manifest.hpp"

namespace weft::detail {

/// Notices that an open folder has been packed anew. Its chunks are opened by name as they are
/// needed, and the new ones may well have the same size.
class PackWatch {
 public:
  /// Reads the folder's manifest into `manifest`.
  PackWatch(std::filesystem::path folder, PackManifest& manifest);

  /// Throws if the folder has gone, or has other ids or chunks. Files that were only touched, or
  /// copied back, pass.
  void check() const;

 private:
  [[nodiscard]] std::filesystem::file_time_type time_of_manifest() const;

  std::filesystem::path folder_;
  mutable std::filesystem::file_time_type checked_;
  std::string fingerprint_;
  std::int64_t chunk_size_ = 0;
  mutable std::mutex checking_;
};

}  // namespace weft::detail
