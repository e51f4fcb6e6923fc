#pragma once

#include <cstdint>

#include "weft/core/portable.hpp"

// A keyed table knows a key by its *hash*. Each key has its own, so no two ever collide, and keys
// in any pattern spread evenly. Checkpoints and evictions go by its order, so it must never change.
namespace weft::detail {

/// MurmurHash3's finaliser.
WEFT_HOST_DEVICE constexpr std::uint64_t hash_of_key(std::uint64_t key) {
  key = (key ^ key >> 33U) * 0xff51afd7ed558ccd;
  key = (key ^ key >> 33U) * 0xc4ceb9fe1a85ec53;
  return key ^ key >> 33U;
}

WEFT_HOST_DEVICE constexpr std::uint64_t key_of_hash(std::uint64_t hash) {
  hash = (hash ^ hash >> 33U) * 0x9cb4b2f8129337db;
  hash = (hash ^ hash >> 33U) * 0x4f74430c22a54005;
  return hash ^ hash >> 33U;
}

static_assert(key_of_hash(hash_of_key(0xfedcba9876543210)) == 0xfedcba9876543210);

/// Which of `parts` equal ranges has it. The low half of the bits is left for use within a range.
WEFT_HOST_DEVICE constexpr int part_of_hash(std::uint64_t hash, int parts) {
  return static_cast<int>((hash >> 32U) * static_cast<std::uint64_t>(parts) >> 32U);
}

}  // namespace weft::detail
