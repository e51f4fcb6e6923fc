#include "weft/data/detail/tokenizers/models/vocabulary.hpp"

#include <fmt/core.h>

#include <array>

#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail::tokenizers {
namespace {

constexpr std::array<int, 324> byte_of_stand_in = [] {
  std::array<int, 324> bytes{};
  std::size_t next = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    bytes[static_cast<std::size_t>(byte)] = is_visible ? byte : -1;
    if (!is_visible) bytes[next++] = byte;
  }
  return bytes;
}();

constexpr std::array<std::int32_t, 256> stand_in_of_byte = [] {
  std::array<std::int32_t, 256> codes{};
  for (std::int32_t code = 0; const int byte : byte_of_stand_in) {
    if (byte >= 0) codes[static_cast<std::size_t>(byte)] = code;
    ++code;
  }
  return codes;
}();

}  // namespace

bool Vocabulary::add_ids_of_bytes(std::string_view bytes, std::vector<std::int32_t>& ids) const {
  const std::size_t before = ids.size();
  for (const char byte : bytes) {
    ids.push_back(find(fmt::format("<0x{:02X}>", static_cast<unsigned char>(byte))));
    if (ids.back() >= 0) continue;
    ids.resize(before);
    return false;
  }
  return true;
}

void append_byte_level(std::string& out, std::string_view bytes) {
  for (const char byte : bytes)
    append_utf8(out, stand_in_of_byte[static_cast<unsigned char>(byte)]);
}

std::optional<std::string> bytes_of(std::string_view token) {
  std::string bytes;
  while (!token.empty()) {
    const Character character = first_character(token);
    const auto code = static_cast<std::size_t>(character.code);
    if (code >= byte_of_stand_in.size() || byte_of_stand_in[code] < 0) return std::nullopt;
    bytes += static_cast<char>(byte_of_stand_in[code]);
    token.remove_prefix(character.bytes);
  }
  return bytes;
}

}  // namespace weft::detail::tokenizers
