#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "weft/comm/detail/settings/keys.hpp"

namespace weft::detail {

/// The value of one key for one group.
struct Entry {
  const Key* key = nullptr;
  std::string spelling;  ///< Of the key, as the file has it.
  std::int64_t number = -1;
  std::string text = {};
  bool is_implied = false;  ///< The smallest buffer, for a protocol that `proto` turns off.
  std::string remark = {};  ///< Why the value is not the one in the file.

  [[nodiscard]] std::string shown() const { return key->is_text() ? text : std::to_string(number); }
};

/// What the file asks for one group, by Paddle's rules.
struct GroupSettings {
  std::map<std::string_view, Entry> entries;  ///< By `Key::name`.
  std::vector<std::string> warnings;

  /// An absent key gives what Paddle gives: -1 or "", for "NCCL decides", or an alignment of 1024.
  [[nodiscard]] std::int64_t number(std::string_view key) const;
  [[nodiscard]] std::string text(std::string_view key) const;
};

/// The groups that Paddle knows. A file may list them whatever the mesh.
const std::vector<std::string>& paddle_groups();

/// A JSON object from group names to settings. Names match in any letter case.
class SettingsFile {
 public:
  static constexpr std::int64_t max_bytes = 1 << 20;
  static constexpr std::size_t max_groups = 1024;

  SettingsFile() = default;

  /// Throws, naming `path`, on anything that is wrong whatever the mesh and the NCCL.
  SettingsFile(const std::string& text, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// In lower case and in the file's order, "*" included.
  [[nodiscard]] const std::vector<std::string>& groups() const { return order_; }

  /// The name under which the file would list a group: the whole job or mesh is "default".
  [[nodiscard]] static std::string listing_of(std::string_view group);

  /// The group's own keys over those of "*". Nothing comes from "default".
  [[nodiscard]] GroupSettings of(std::string_view group) const;

 private:
  std::string path_;
  std::vector<std::string> order_;
  std::map<std::string, std::vector<Entry>> written_;
};

}  // namespace weft::detail
