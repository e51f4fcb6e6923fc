#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/detail/text/word_numbers.hpp"

namespace weft::detail::tokenizers {

inline constexpr std::size_t max_ids = 1 << 24;

/// A model's tokens, as its file spells them.
class Vocabulary {
 public:
  /// Of a token that comes twice, the later id counts.
  void add(std::string_view token, std::int32_t id) {
    const auto number = static_cast<std::size_t>(tokens_.number_of(token));
    ids_.resize(tokens_.words().size());
    ids_[number] = id;
  }

  /// Negative if there is none.
  [[nodiscard]] std::int32_t find(std::string_view token) const {
    const std::int32_t number = tokens_.find(token);
    return number < 0 ? -1 : ids_[static_cast<std::size_t>(number)];
  }

  void prefetch(std::string_view token) const { tokens_.prefetch(token); }

  /// Those of the tokens such as <0x0A> for all the bytes. False, with none added, if one is
  /// absent.
  bool add_ids_of_bytes(std::string_view bytes, std::vector<std::int32_t>& ids) const;

  /// The tokens and their ids, in one order.
  [[nodiscard]] std::span<const std::string> tokens() const { return tokens_.words(); }
  [[nodiscard]] std::span<const std::int32_t> ids() const { return ids_; }

  template <class Take>
  void for_each(Take take) const {
    for (std::size_t at = 0; at < ids_.size(); ++at) take(tokens()[at], ids_[at]);
  }

 private:
  WordNumbers tokens_;
  std::vector<std::int32_t> ids_;
};

/// ByteLevel spells a byte as itself if that is visible, and the other 68 from U+0100 on.
void append_byte_level(std::string& out, std::string_view bytes);

/// The inverse. Nothing if a character stands for no byte.
std::optional<std::string> bytes_of(std::string_view token);

}  // namespace weft::detail::tokenizers
