#pragma once

#include <optional>

#include "weft/core/detail/encoding/json.hpp"

namespace weft::detail::tokenizers {

/// One part of a tokenizer.json, such as a normalizer, which knows its file for messages.
class Config {
 public:
  Config(const Json& json, const std::filesystem::path& path) : json_(&json), path_(&path) {}

  [[nodiscard]] const Json& json() const { return *json_; }
  [[nodiscard]] std::string type() const { return text("type"); }

  /// Null if it is absent.
  [[nodiscard]] Config operator[](const char* key) const;

  [[nodiscard]] std::string text(const char* key, const char* usual = "") const;
  [[nodiscard]] bool flag(const char* key, bool usual = false) const;

  /// This is null, one step, or a Sequence that has them under `list`.
  [[nodiscard]] std::vector<Config> steps(const char* list) const;

  /// An id below `limit`.
  [[nodiscard]] std::int32_t checked_id(const Json& id, std::size_t limit) const;

  [[noreturn]] void refuse(const std::string& what) const;
  [[noreturn]] void refuse_type(const char* stage) const;
  [[noreturn]] void reject(const std::string& reason) const;

 private:
  const Json* json_;
  const std::filesystem::path* path_;
};

/// Nothing if it is not base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace weft::detail::tokenizers
