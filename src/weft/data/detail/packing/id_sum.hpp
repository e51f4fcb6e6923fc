#pragma once

#include <cstdint>
#include <span>

namespace weft::detail {

/// A checksum of ids that ranks can take in parts: the sum, modulo 2^64, of a hash of each id with
/// its position. These start at position `first`.
std::uint64_t id_sum(std::int64_t first, std::span<const std::int64_t> ids);

}  // namespace weft::detail
