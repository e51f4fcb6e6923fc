#pragma once

#include <optional>

#include "weft/data/detail/text/bpe_model.hpp"

namespace weft::detail {

inline constexpr const char* tokenizer_name = "tokenizer.json";

BpeModel read_tokenizer(const std::filesystem::path& path);

/// `token` is spelt as in the file.
std::optional<std::int32_t> id_of_token(const BpeModel& model, std::string_view token);

/// From the configuration files beside the tokenizer's.
std::optional<std::int32_t> read_eos(const BpeModel& model,
                                     std::vector<std::string>* warnings = nullptr);

}  // namespace weft::detail
