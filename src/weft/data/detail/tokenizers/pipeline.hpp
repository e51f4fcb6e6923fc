#pragma once

#include "weft/data/detail/tokenizers/models/model.hpp"
#include "weft/data/detail/tokenizers/stages/added_tokens.hpp"
#include "weft/data/detail/tokenizers/stages/decoders.hpp"
#include "weft/data/detail/tokenizers/stages/normalizers.hpp"
#include "weft/data/detail/tokenizers/stages/pre_tokenizers.hpp"

namespace weft::detail::tokenizers {

/// The stages of a tokenizer.json, in the order that a text goes through them. It never changes.
struct Pipeline {
  std::filesystem::path path;
  std::string text;      ///< Of the file.
  std::string checksum;  ///< Of its values, so that it may be reformatted.
  std::vector<std::string> warnings;

  AddedTokens raw_tokens;
  std::vector<Normalizer> normalizers;
  AddedTokens normal_tokens;
  std::vector<PreTokenizer> pre_tokenizers;
  std::unique_ptr<Model> model;
  std::vector<std::int32_t> before_text;
  std::vector<std::int32_t> after_text;

  /// What the decoders start from: a token's bytes after ByteLevel, and else its spelling.
  std::vector<std::string> token_of_id;
  std::vector<TokenDecoder> decoders;

  Vocabulary added;
  std::optional<std::int32_t> own_eos;  ///< Of a kind of file that has no configuration beside it.

  /// Whether a text may be ended between an ASCII letter and a space, with the same ids.
  bool can_cut_before_space = false;

  /// Of a token as the file spells it.
  [[nodiscard]] std::optional<std::int32_t> id_of(std::string_view token) const {
    const std::int32_t id =
        added.find(token) >= 0 ? added.find(token) : model->vocabulary.find(token);
    return id >= 0 ? std::optional(id) : std::nullopt;
  }
};

}  // namespace weft::detail::tokenizers
