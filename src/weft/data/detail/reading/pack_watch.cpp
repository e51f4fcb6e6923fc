#include "weft/data/detail/reading/pack_watch.hpp"

#include <utility>

#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/verdicts.hpp"

namespace weft::detail {

PackWatch::PackWatch(std::filesystem::path folder, PackManifest& manifest)
    : folder_(std::move(folder)), checked_(time_of_manifest()) {
  manifest = read_pack_manifest(folder_);
  fingerprint_ = manifest.fingerprint;
  chunk_size_ = manifest.chunk_size;
}

std::filesystem::file_time_type PackWatch::time_of_manifest() const {
  std::error_code left_to_the_reader;
  return std::filesystem::last_write_time(folder_ / manifest_name, left_to_the_reader);
}

void PackWatch::check() const {
  const auto time = time_of_manifest();
  const std::lock_guard lock(checking_);
  if (time == checked_) return;
  if (!path_exists(readable_path(folder_) / manifest_name))
    file_has_changed(folder_, "was removed or moved");
  const PackManifest now = read_pack_manifest(folder_);
  if (now.fingerprint != fingerprint_) {
    bad_input(
        "'{}' was packed anew from other data while it was open; put the old data back, or start "
        "afresh",
        folder_.string());
  }
  if (now.chunk_size != chunk_size_)
    file_has_changed(folder_, "was packed again, in other chunks,");
  checked_ = time;
}

}  // namespace weft::detail
