#pragma once

#include <functional>

#include "weft/data/detail/tokenizers/files/config.hpp"

namespace weft::detail::tokenizers {

/// Changes a list of tokens, on the way back to text.
using TokenDecoder = std::function<void(std::vector<std::string>& tokens)>;

/// The steps of a file's `decoder`. A step that is not known is refused only when it runs. With
/// `has_bytes`, ByteLevel's work has been done already.
std::vector<TokenDecoder> read_decoders(const Config& config, bool has_bytes);

}  // namespace weft::detail::tokenizers
