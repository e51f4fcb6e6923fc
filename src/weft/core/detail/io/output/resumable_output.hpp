#pragma once

#include <optional>

#include "weft/core/detail/io/output/folder_lock.hpp"
#include "weft/core/detail/io/output/staging.hpp"

namespace weft::detail {

/// A StagedDirectory, and a scratch folder, that outlive a kill. They lie in a hidden folder with a
/// fixed name, ".NAME.weft-partial-resume", where the next launch of the same work finds them. A
/// job that finds another at work there uses folders of its own, and cannot resume. Local.
class ResumableOutput {
 public:
  /// `identity` is all that the output depends on. If it is empty, the work cannot resume.
  ResumableOutput(const std::filesystem::path& target, StagedDirectory::Check check,
                  const std::string& identity);
  ResumableOutput(const ResumableOutput&) = delete;
  ResumableOutput& operator=(const ResumableOutput&) = delete;
  ~ResumableOutput();

  /// Both may hold an earlier launch's files, whole or not.
  [[nodiscard]] std::filesystem::path output() const { return root_ / "output"; }
  [[nodiscard]] std::filesystem::path scratch() const { return root_ / "scratch"; }

  /// Leaves both to the next launch, if a Journal in the scratch folder has any record.
  void keep();

  /// The files of `output`, which must be synced, become those of the target.
  void commit();

 private:
  void claim(const std::string& identity);
  void clear() const;

  StagedDirectory staged_;
  std::filesystem::path root_;
  std::optional<FolderLock> lock_;
  bool is_kept_ = false;
};

}  // namespace weft::detail
