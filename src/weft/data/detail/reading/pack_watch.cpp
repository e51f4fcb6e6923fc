#include "weft/data/detail/reading/pack_watch.hpp"

#include <utility>

#include "weft/core/detail/encoding/manifest.hpp"

namespace weft::detail {

PackWatch::PackWatch(std::filesystem::path folder, PackManifest& manifest)
    : folder_(std::move(folder)), checked_(time_of_manifest()) {
  manifest = read_pack_manifest(folder_);
  fingerprint_ = manifest.fingerprint;
}

std::filesystem::file_time_type PackWatch::time_of_manifest() const {
  std::error_code left_to_the_reader;
  return std::filesystem::last_write_time(folder_ / manifest_name, left_to_the_reader);
}

void PackWatch::check() const {
  const auto time = time_of_manifest();
  const std::lock_guard lock(checking_);
  if (time == checked_) return;
  if (read_pack_manifest(folder_).fingerprint != fingerprint_) {
    bad_input(
        "'{}' was packed anew from other data while it was open; put the old data back, or start "
        "afresh",
        folder_.string());
  }
  checked_ = time;
}

}  // namespace weft::detail
