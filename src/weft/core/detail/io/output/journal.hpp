#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "weft/core/detail/io/file.hpp"

namespace weft::detail {

/// One rank's records of the work that it has finished, for a later launch to read. Local.
class Journal {
 public:
  /// The least time between two flushes. Tests lower it.
  static std::chrono::milliseconds& least_interval();

  /// Its file is new, and is made by the first flush that has a record.
  Journal(const std::filesystem::path& folder, std::string_view kind);

  /// The records of all journals of one kind, without any that a crash cut short.
  static std::vector<std::string> read_all(const std::filesystem::path& folder,
                                           std::string_view kind);
  static bool any_in(const std::filesystem::path& folder);

  void add(std::string_view record);

  /// Flushes get rarer as the work goes on, down to one a minute.
  [[nodiscard]] bool is_due() const;

  /// Puts the added records on the disk. Sync all that they vouch for first.
  void flush();

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path path_;
  std::optional<File> file_;
  std::string pending_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_flush_ = start_;
};

}  // namespace weft::detail
