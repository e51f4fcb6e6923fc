#pragma once

#include <filesystem>
#include <optional>

#include "weft/core/detail/io/file.hpp"

// Output appears whole or not at all: it is written under a hidden name beside its target
// (".NAME.weft-partial-XXXX") and renamed when it is on the disk. The writer holds a lock on it,
// which tells what a crash left behind from what a live process is still writing.
namespace weft::detail {

/// A hidden name beside `target` that nothing else uses.
std::filesystem::path partial_path(const std::filesystem::path& target);

/// Puts right what crashed writers of `target` left beside it: removes their partial output, and
/// brings back a folder that they had moved aside but not yet replaced.
void recover(const std::filesystem::path& target);

/// For readers, who must change nothing: `target`, or what was there if it has been moved aside.
std::filesystem::path readable_path(const std::filesystem::path& target);

/// The same as `recover` for every target in a folder that no other job uses.
void recover_all_in(const std::filesystem::path& folder);

/// Removes a folder so that a crash never leaves part of it under its name.
void remove_atomically(const std::filesystem::path& folder);

/// Throws if `target` is a folder that no other can take the place of.
void require_movable(const std::filesystem::path& target);

/// A folder under construction, with the permissions of any that it will replace. Removed unless
/// committed.
class StagedDirectory {
 public:
  explicit StagedDirectory(const std::filesystem::path& target);
  StagedDirectory(const StagedDirectory&) = delete;
  StagedDirectory& operator=(const StagedDirectory&) = delete;
  ~StagedDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::filesystem::path& target() const { return target_; }

  /// Gives the folder its name, replacing any folder of that name: check just before that nothing
  /// else has come into it. Its files must be synced.
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path path_;
  std::optional<File> lock_;
};

}  // namespace weft::detail
