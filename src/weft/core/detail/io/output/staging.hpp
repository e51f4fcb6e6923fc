#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "weft/core/detail/io/file.hpp"

// Output appears whole or not at all. It is written under a hidden name that has its writer's
// process id (".NAME.weft-partial-ID"), and is renamed when it is on the disk. All calls are local.
namespace weft::detail {

/// A hidden name beside `target` that nothing else uses.
std::filesystem::path partial_path(const std::filesystem::path& target);

/// From one such name: another for the same target, and the one of its ResumableOutput.
std::filesystem::path another_partial_path(const std::filesystem::path& partial);
std::filesystem::path resume_path(const std::filesystem::path& partial);

/// Puts right what crashed writers of `target` left. It removes partial output only if its writer
/// has provably ended, and else warns of it.
void recover(const std::filesystem::path& target);

/// The same for every target in a folder that this job has locked, and without warnings.
void recover_all_in(const std::filesystem::path& folder);

/// Removes the partial output, live or not, of all targets whose names start with `prefix`. Their
/// writers must have lost the right to commit.
void remove_partial_output(const std::filesystem::path& folder, std::string_view prefix);

/// For readers: where the whole of `target` is. It finishes a commit that is half done.
std::filesystem::path readable_path(const std::filesystem::path& target);

/// The names in a folder, without those of partial output.
std::vector<std::string> entries_of(const std::filesystem::path& folder);

/// Whether nothing is at `path`, or only a folder without entries.
bool is_vacant(const std::filesystem::path& path);

/// Removes a folder so that a crash never leaves part of it under its name.
void remove_atomically(const std::filesystem::path& folder);

/// A folder of files under construction. Unless it is committed, it is removed with any parents
/// that were made for it.
///
/// A target that exists is filled from within and never renamed. So it keeps its owner, group,
/// ACLs, striping and project id, and the new files inherit them.
class StagedDirectory {
 public:
  /// Throws unless the target, which is not vacant, may be replaced.
  using Check = std::function<void(const std::filesystem::path&)>;

  /// The caller has recovered `target`, and checked it. `check` has the last word, in `commit`.
  StagedDirectory(const std::filesystem::path& target, Check check);
  StagedDirectory(const StagedDirectory&) = delete;
  StagedDirectory& operator=(const StagedDirectory&) = delete;
  ~StagedDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  [[nodiscard]] const std::filesystem::path& target() const { return target_; }

  /// Its files, which must be synced, become those of the target.
  void commit();

 private:
  std::filesystem::path target_;
  Check check_;
  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;  // the innermost first
};

}  // namespace weft::detail
