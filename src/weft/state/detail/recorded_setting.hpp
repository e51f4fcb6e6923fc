#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail {

/// A setting that a checkpoint holds only so that a resume with another can say so. A load never
/// changes it. Unlike a required one, it may be on only some ranks, or absent from the checkpoint.
class RecordedSetting {
 public:
  /// `name` ends its key, with underscores for spaces. A program may change one that is
  /// `set_by` a call, such as a rate, so a difference counts only if it is still there when the
  /// setting is next used.
  RecordedSetting(std::string name, std::string value, const char* set_by = nullptr)
      : name_(std::move(name)), setter_(set_by), value_(std::move(value)) {}

  [[nodiscard]] std::string key_under(const std::string& owner) const;

  static bool is_key(std::string_view key) { return key.find(marker) != std::string_view::npos; }

  void set(std::string value) {
    value_ = std::move(value);
    loaded_.reset();
  }

  /// What a save stores.
  [[nodiscard]] const std::string& in_force() const { return loaded_ ? *loaded_ : value_; }

  /// Takes what a load found under `key`, and returns the warning that is due now, if any.
  [[nodiscard]] std::optional<std::string> compare(const std::string& key,
                                                   const std::string& saved);

  /// Comes before each use. Only a rank that `speaks` gives a warning that was put off.
  void use(bool speaks);

 private:
  static constexpr std::string_view marker = ".recorded.";

  std::string name_;
  const char* setter_;
  std::string value_;
  std::optional<std::string> loaded_;  // if it differs, and the program has not set it since
  std::string owner_;
};

}  // namespace weft::detail
