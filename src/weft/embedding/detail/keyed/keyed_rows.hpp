#pragma once

#include "weft/embedding/detail/keyed/key_index.hpp"
#include "weft/embedding/detail/routing/key_hash.hpp"
#include "weft/embedding/detail/storage/shard.hpp"
#include "weft/embedding/detail/storage/weights.hpp"

// The keys of a shard are those of one range of hashes. Their rows lie in the shard's arrays in no
// order, and the numbers of those reach no result. Row 0 is no key's: it takes the updates of the
// keys that are still waiting, and is never read.
namespace weft::detail {

/// As in KeyedTableOptions.
struct KeyRules {
  std::uint64_t seed;
  float initial_range;
  int admit_after;
  std::optional<std::int64_t> expire_after;
  std::optional<std::int64_t> capacity;

  [[nodiscard]] std::string to_string() const;
};

/// What a row starts with in one array, for kernels.
struct FirstValues {
  Random random;
  float range;  ///< 0 for the optimizer's state.
  float start;

  [[nodiscard]] KOKKOS_FUNCTION float of(std::uint64_t hash, std::int64_t column) const {
    if (range == 0) return start;
    return first_weight(random.stream(key_of_hash(hash)), static_cast<std::uint64_t>(column),
                        range);
  }
};

/// Which keys a shard has, and which of its rows are in use.
struct ShardKeys {
  KeyIndex index;
  std::int64_t keys = 0;      ///< With a row, or waiting.
  std::int64_t rows_end = 1;  ///< No row from here on is in use.

  /// The unused ones before that are the first `free_count` of these.
  Vector<std::int32_t> free_rows = {};
  std::int64_t free_count = 0;

  [[nodiscard]] std::int64_t rows() const { return rows_end - 1 - free_count; }
};

/// The keys that a rank wrote in an earlier save, which the next is compared with.
struct SavedKeys {
  std::uint64_t save = 0;
  std::int64_t steps = 0;
  std::int64_t before = 0;  ///< In the blocks of other ranks.
  std::vector<std::uint64_t> hashes = {};
};

/// Finds the rows of keys, gives new keys theirs, and takes those of old ones back. Calls are local
/// unless they say otherwise. Pairs are a hash and a count, in the memory of `Space`.
class KeyedRows {
 public:
  /// It allocates the shard's arrays.
  KeyedRows(Shard& shard, const KeyRules& key_rules, std::int64_t expected_rows);

  void make_room_to_find(std::int64_t count);

  /// A key without a row gets the address of its first weights, valid until the next call.
  void find(const Buffer<std::int64_t>& pairs, RowAddress* addresses) const;

  /// For an `admit` of so many. It may move the shard's arrays.
  void make_room(std::int64_t count);

  /// Counts a step's sightings of these distinct keys, and returns the pairs with rows for hashes.
  const std::int64_t* admit(const std::int64_t* pairs, std::int64_t count);

  /// Those that have expired, or are past the capacity. Collective.
  void drop_old_keys();

  /// Collective.
  [[nodiscard]] KeyCounts count_on_all_shards() const;

  /// Gives the rows of these entries their first values in `array`, the one of that number.
  void start_rows(const RowArray& array, std::size_t number, const KeyEntry* entries,
                  std::int64_t count) const;

  /// How many rows to allocate when so many are needed.
  [[nodiscard]] std::int64_t rows_to_allocate(std::int64_t needed) const;

  const KeyRules rules;
  const std::int64_t expected_here;
  ShardKeys held;
  SavedKeys saved_rows;
  SavedKeys saved_waiting;

 private:
  [[nodiscard]] FirstValues first_values(std::size_t array) const;

  Shard& shard_;
  Buffer<float> first_weights_{"weft::table::first_weights"};
  Buffer<std::int64_t> totals_{"weft::plan::totals"};
  Buffer<KeyEntry> new_keys_{"weft::table::new_keys"};
  Buffer<KeyEntry> admitted_{"weft::table::new_keys"};
  Buffer<std::int32_t> counters_{"weft::table::key_counters"};
};

/// Gives an array room for `rows`, and keeps its first `kept`.
void grow_array(const Space& space, RowArray& array, std::int64_t kept, std::int64_t rows);

}  // namespace weft::detail
