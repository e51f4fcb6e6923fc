#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace weft::detail::tokenizers {

inline constexpr std::size_t max_ids = 1 << 24;

/// A model's tokens, as its file spells them.
class Vocabulary {
 public:
  void reserve(std::size_t count) { ids_.reserve(count); }
  void add(std::string token, std::int32_t id) { ids_.insert_or_assign(std::move(token), id); }

  /// Negative if there is none.
  [[nodiscard]] std::int32_t find(std::string_view token) const {
    const auto found = ids_.find(token);
    return found == ids_.end() ? -1 : found->second;
  }

  /// Those of the tokens such as <0x0A> for all the bytes. False, with none added, if one is
  /// absent.
  bool add_ids_of_bytes(std::string_view bytes, std::vector<std::int32_t>& ids) const;

  [[nodiscard]] auto begin() const { return ids_.begin(); }
  [[nodiscard]] auto end() const { return ids_.end(); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  std::unordered_map<std::string, std::int32_t, Hash, std::equal_to<>> ids_;
};

/// ByteLevel spells a byte as itself if that is visible, and the other 68 from U+0100 on.
void append_byte_level(std::string& out, std::string_view bytes);

/// The inverse. Nothing if a character stands for no byte.
std::optional<std::string> bytes_of(std::string_view token);

}  // namespace weft::detail::tokenizers
