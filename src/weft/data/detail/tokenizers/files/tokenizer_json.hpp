#pragma once

#include "weft/data/detail/tokenizers/pipeline.hpp"

namespace weft::detail::tokenizers {

inline constexpr std::int64_t max_file_bytes = 256 << 20;
inline constexpr int max_depth = 32;

/// From a tokenizer.json; or from a tiktoken file, whose `expression` may also be told by its name.
Pipeline read_tokenizer(const std::filesystem::path& path, std::string_view expression);

/// From the configuration files beside the tokenizer's.
std::optional<std::int32_t> read_eos(const Pipeline& pipeline,
                                     std::vector<std::string>* warnings = nullptr);

/// Rewrites a file of version 2.0 with the stages of version 1.0.
void to_first_layout(Json& file, const std::filesystem::path& path);

/// A tiktoken file as a tokenizer.json that gives the same ids. Its first added token ends a text.
Json json_of_tiktoken(const std::filesystem::path& path, std::string_view expression);

}  // namespace weft::detail::tokenizers
