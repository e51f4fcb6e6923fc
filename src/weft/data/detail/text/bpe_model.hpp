#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "weft/data/detail/text/added_tokens.hpp"
#include "weft/data/detail/text/merges.hpp"
#include "weft/data/detail/text/pieces.hpp"

namespace weft::detail {

/// What a tokenizer.json says. Tokens are plain bytes here, not the file's stand-ins for them.
struct BpeModel {
  std::filesystem::path path;
  std::string text;      ///< Of the file.
  std::string checksum;  ///< Of its values, so that it may be reformatted.

  std::vector<std::string> warnings;
  std::vector<std::string> bytes_of_id;
  std::unordered_map<std::string, std::int32_t> id_of_bytes;  ///< Without added tokens.
  std::array<std::int32_t, 256> id_of_byte = {};
  Merges merges;
  bool ignores_merges = false;  ///< For a piece that is a token as a whole.

  AddedTokens raw_tokens;  ///< Found before the text is composed.
  AddedTokens normal_tokens;
  std::set<std::int32_t> added_ids;
  bool composes = false;
  Pattern pattern = Pattern::gpt2;
  std::vector<std::int32_t> before_text;
  std::vector<std::int32_t> after_text;

  /// Whether some added token has these two bytes in a row.
  [[nodiscard]] bool may_join(char first, char second) const {
    return raw_tokens.has_pair(first, second) || normal_tokens.has_pair(first, second);
  }
};

}  // namespace weft::detail
