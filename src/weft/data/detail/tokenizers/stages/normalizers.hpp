#pragma once

#include <array>
#include <functional>

#include "weft/data/detail/tokenizers/files/config.hpp"

namespace weft::detail::tokenizers {

/// Appends the new form of a text that is not empty. Both are valid UTF-8.
using Normalizer = std::function<void(std::string_view text, std::string& out)>;

/// The steps of a file's `normalizer`.
std::vector<Normalizer> read_normalizers(const Config& config);

/// SentencePiece's table of replacements.
Normalizer read_precompiled(const Config& config);

/// The text after all steps: itself if there are none, or else held in `storage`.
std::string_view normalized(const std::vector<Normalizer>& steps, std::string_view text,
                            std::array<std::string, 2>& storage);

}  // namespace weft::detail::tokenizers
