#pragma once

#include <chrono>
#include <filesystem>
#include <future>
#include <optional>
#include <string>

#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// One job's claim to a folder: a file in it, which names its process. A thread touches it, so
/// that other nodes can tell a live owner from a lost one. An owner that only stalled may lose the
/// folder, so it must `check` before each change. Local.
class FolderLock {
 public:
  /// For how long an owner on another node must be silent. Tests lower it.
  static std::chrono::milliseconds& lease();

  /// Waits up to `patience` for a live owner to leave, and then throws an `input` Error.
  FolderLock(std::filesystem::path file, std::chrono::seconds patience);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// Throws an `io` Error if the folder's path no longer leads to this lock.
  void check() const;

  /// The same as an answer, for destructors.
  [[nodiscard]] bool is_held_if_readable() const noexcept;

 private:
  void wait_for_owner(std::chrono::steady_clock::time_point deadline) const;
  [[nodiscard]] bool is_held() const;

  std::filesystem::path path_;
  std::optional<File> file_;
  std::string record_;
  std::promise<void> released_;
  std::future<void> renewing_;
};

}  // namespace weft::detail
