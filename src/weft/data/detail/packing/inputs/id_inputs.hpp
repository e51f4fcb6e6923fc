#pragma once

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/data/detail/packing/inputs/inputs.hpp"

// With the tokenizer `whitespace`, ids are items that are named by their digits. So the same
// sequences give the same pack as text, as lists and as token files.
namespace weft::detail {

/// Returns the options to read `inputs` with, whose tokenizer may have been detected. Token files
/// that are to give items become one input of the format `tokens`, with a byte for each.
/// Collective.
PackOptions take_ids_as_items(Heartbeat& heartbeat, const std::vector<std::filesystem::path>& paths,
                              const std::filesystem::path& output, PackOptions options,
                              Inputs& inputs);

}  // namespace weft::detail
