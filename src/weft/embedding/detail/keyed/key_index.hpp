#pragma once

#include <cstdint>

#include "weft/core/detail/kernels/buffers.hpp"

namespace weft::detail {

/// All that a shard knows of a key, but for its values.
struct alignas(16) KeyEntry {
  std::uint64_t hash;
  std::int32_t row;         ///< From 1. For a waiting key, minus its sightings. 0 if there is none.
  std::uint32_t last_step;  ///< Of its last sighting, modulo 2^32.

  [[nodiscard]] KOKKOS_FUNCTION std::uint32_t age_at(std::int64_t step) const {
    return static_cast<std::uint32_t>(step) - last_step;
  }
};

/// An open-addressed table with linear probing, for kernels. One kernel may find or insert, but not
/// both.
struct KeyBuckets {
  KeyEntry* entries;
  std::int64_t size;

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t home_of(std::uint64_t hash) const {
    return static_cast<std::int64_t>((hash & UINT32_MAX) * static_cast<std::uint64_t>(size) >> 32U);
  }

  KOKKOS_FUNCTION void prefetch([[maybe_unused]] std::uint64_t hash) const {
#ifndef __CUDA_ARCH__
    const std::int64_t home = home_of(hash);
    __builtin_prefetch(entries + home);
    __builtin_prefetch(entries + (home + 3 < size ? home + 3 : 0));
#endif
  }

  /// The key's entry, or an empty one.
  [[nodiscard]] KOKKOS_FUNCTION KeyEntry& find(std::uint64_t hash) const {
    std::int64_t at = home_of(hash);
    while (entries[at].hash != hash && entries[at].row != 0) at = at + 1 < size ? at + 1 : 0;
    return entries[at];
  }

  KOKKOS_FUNCTION void insert(const KeyEntry& entry) const {
    std::int64_t at = home_of(entry.hash);
    while (entries[at].row != 0 ||
           Kokkos::atomic_compare_exchange(&entries[at].row, 0, entry.row) != 0)
      at = at + 1 < size ? at + 1 : 0;
    entries[at].hash = entry.hash;
    entries[at].last_step = entry.last_step;
  }
};

/// A host's loop asks for the entries of the keys this far ahead.
inline constexpr std::int64_t keys_ahead = 24;

/// The entries of a shard. It is from 60% to 80% full once it has grown. All calls are local.
class KeyIndex {
 public:
  /// Empty, with room for so many.
  KeyIndex(const Space& space, std::int64_t keys);

  [[nodiscard]] KeyBuckets buckets() const { return {entries_.data(), std::ssize(entries_)}; }

  /// How many it holds before it must grow.
  [[nodiscard]] std::int64_t room() const { return std::ssize(entries_) / 5 * 4; }

  /// Of keys that it lacks. Empty entries are passed over.
  void insert(const Space& space, const KeyEntry* entries, std::int64_t count) const;

  /// Grows, if it must, so as to hold so many.
  void reserve(const Space& space, std::int64_t keys);

 private:
  Vector<KeyEntry> entries_;
};

}  // namespace weft::detail
