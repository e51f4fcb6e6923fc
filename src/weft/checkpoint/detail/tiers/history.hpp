#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// That of a local checkpoint's folder, such as "step-120.7.3fa9c1d2e4b50a67".
struct LocalName {
  std::int64_t step = 0;
  std::int64_t count = 0;  ///< Of the history's saves, this one too.
  std::string launch;

  auto operator<=>(const LocalName&) const = default;

  static std::optional<LocalName> parse(const std::string& text);
  [[nodiscard]] std::string text() const;
};

/// The shared folder's record of which local checkpoints are the run's. A launch replaces it before
/// its first save, and so abandons all that it did not go on from, on whatever nodes they lie.
struct LocalHistory {
  std::string launch;
  std::set<std::string> inherited = {};  ///< The chain that this launch restored.
  std::int64_t flushed_step = -1;        ///< The shared folder's newest.
  std::int64_t flushed_count = 0;

  [[nodiscard]] bool has(const LocalName& name) const {
    const bool is_replaced = name.step == flushed_step && name.count < flushed_count;
    return !is_replaced && (name.launch == launch || inherited.contains(name.text()));
  }

  /// Nothing if there is none, or with a warning if it is damaged. Collective.
  static std::optional<LocalHistory> read(const Communicator& ranks,
                                          const std::filesystem::path& series);

  // These are local.
  void write(const std::filesystem::path& series) const;
  static bool exists(const std::filesystem::path& series);
  static void remove(const std::filesystem::path& series);
};

}  // namespace weft::detail
