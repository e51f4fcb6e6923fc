#pragma once

#include <functional>

#include "weft/data/detail/formats/token_file.hpp"

// Megatron's pairs: bare tokens in a .bin, and an .idx with their type, sequences and documents.
namespace weft::detail {

std::filesystem::path index_beside(std::filesystem::path tokens);

/// Checks the index's header, size and ends, in constant time.
void parse_megatron_index(StoredFile& stored);

/// Passes on the position of each sequence that starts at a token from `first` up to `end`.
void for_each_megatron_start(const StoredFile& stored, std::int64_t first, std::int64_t end,
                             const std::function<void(std::int64_t)>& take);

/// Checks that the sequences follow one another, and the documents too.
void verify_megatron_index(const StoredFile& stored, const std::function<void()>& heartbeat);

}  // namespace weft::detail
