#pragma once

#include "weft/data/detail/formats/token_file.hpp"

namespace weft::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// An array of any shape counts as its elements in row-major order.
void parse_npy(const File& file, std::string_view start, StoredFile& stored);

}  // namespace weft::detail
