#pragma once

#include "weft/data/detail/packing/inputs/inputs.hpp"

// With the tokenizer `whitespace`, ids are items that are named by their digits. So the same
// sequences give the same pack as text, as lists and as token files.
namespace weft::detail {

/// Whether the inputs are token files or lists of ids, or begin with nothing but whole numbers.
/// Collective.
bool hold_ids(const Communicator& ranks, const Inputs& inputs, const PackOptions& options);

/// Token files as one input, with a byte for each token. Collective.
Inputs token_files_as_items(const Communicator& ranks,
                            const std::vector<std::filesystem::path>& paths,
                            const std::filesystem::path& output, const PackOptions& options);

}  // namespace weft::detail
