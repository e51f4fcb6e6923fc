#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "weft/embedding/partition.hpp"
#include "weft/reshard/detail/sorting/grouping.hpp"

// An id's *key* is its owner's *slot*, shifted left by `row_bits`, and its row there. With no row
// bits it is the slot alone. Padding has the slot after the last, so it sorts to the end.
//
// The ids of a keyed table travel as their hashes, and only their owners know their rows. So the
// key of one has, in place of a row, one position in the list at which that hash stands.
namespace weft::detail {

/// Ids from 0 up to `rows`, which stand for the partition's rows from `first_row` on.
struct IdList {
  Ids ids;
  std::int64_t first_row;
  std::int64_t rows;
  std::string_view name;  ///< Of a table's member, for messages.
  std::optional<std::int64_t> padding = std::nullopt;
};

struct KeyLayout {
  int owners;
  int row_bits;

  /// In the memory of `Space`. Both are null if each owner's slot is its rank.
  const std::int32_t* slot_of_owner = nullptr;
  const std::int32_t* owner_of_slot = nullptr;

  bool is_hashed = false;

  /// The same owners, for a list of so many hashes.
  [[nodiscard]] KeyLayout for_hashes(std::int64_t count) const {
    return {owners, std::max(bits_to_count(count), 1), slot_of_owner, owner_of_slot, true};
  }

  [[nodiscard]] KOKKOS_FUNCTION std::int64_t row_mask() const {
    return (std::int64_t{1} << row_bits) - 1;
  }
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t padding() const {
    return std::int64_t{owners} << row_bits;
  }
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t key_of(std::int64_t owner, std::int64_t row) const {
    return (slot_of_owner != nullptr ? slot_of_owner[owner] : owner) << row_bits |
           (row & row_mask());
  }
  [[nodiscard]] KOKKOS_FUNCTION std::int64_t owner_of(std::int64_t key) const {
    return owner_of_slot != nullptr ? owner_of_slot[key >> row_bits] : key >> row_bits;
  }
};

/// An id that is not a row, as a kernel found it.
struct BadId {
  std::int64_t list;  ///< Counted from 1; 0 if all ids are good.
  std::int64_t position;
  std::int64_t id;
};

/// Throws unless positions fit in 32 bits.
void check_count(std::int64_t count, const char* what);

/// Keys in runs, and how many there are for each slot.
class KeyGroups {
 public:
  enum class Count { runs, positions };

  /// Sorts the keys of the lists end to end. It does not wait; `check_ids` tells of a bad id, and
  /// until then the runs mean nothing, unless `sorts_bad_ids` as padding.
  void sort_ids(const Space& space, const Partition& partition, const KeyLayout& layout,
                std::span<const IdList> lists, bool sorts_bad_ids = false);

  /// The same for `pairs`, each a key or a hash, and a count.
  void sort_pairs(const Space& space, const KeyLayout& layout, const Buffer<std::int64_t>& pairs);

  /// In its place, for pairs that are known to be distinct and in order.
  void take_pairs(const Space& space, const Buffer<std::int64_t>& pairs);

  /// The same for the ids that `parts` have sorted, with these layouts, end to end.
  void sort_joined(const Space& space, const KeyLayout& layout,
                   std::span<const std::pair<const KeyGroups*, KeyLayout>> parts);

  /// So that a sort of so many allocates little.
  void make_room(std::int64_t count, bool is_hashed) { prepare(count, is_hashed); }

  /// Writes a pair for each of the first `runs` runs: its hash, or its key under `mask`, and the
  /// sum of its positions' counts in `pairs`, or their number if that is null.
  void write_totals(const Space& space, std::int64_t runs, std::int64_t mask,
                    const std::int64_t* pairs, std::int64_t* totals) const;

  [[nodiscard]] Groups groups() const { return grouping.groups(); }

  /// In the memory of `Space`; null before the first `sort_ids`.
  [[nodiscard]] const BadId* bad_id() const { return bad_id_.data(); }

  /// Throws if those lists had a bad id. Waits for `space`.
  void check_ids(const Space& space, std::span<const IdList> lists) const;

  /// For each slot. Waits for `space`, and checks the ids of `lists` too.
  const std::vector<std::int64_t>& count(const Space& space, const KeyLayout& layout, Count what,
                                         std::span<const IdList> lists = {});

  Grouping grouping;

 private:
  /// Where the list's keys or hashes go.
  std::int64_t* prepare(std::int64_t count, bool is_hashed);
  void sort(const Space& space, const KeyLayout& layout, bool has_padding = false,
            std::optional<std::int64_t> padding_hash = std::nullopt);

  std::int64_t position_mask_ = 0;  // of the last sort's keys, if it was of hashes
  Buffer<std::int64_t> hashes_{"weft::plan::hashes"};
  Buffer<std::int32_t> positions_{"weft::plan::hash_positions"};
  Vector<BadId> bad_id_;
  Buffer<std::int64_t> ends_{"weft::plan::slot_ends"};
  std::vector<std::int64_t> counts_;
};

}  // namespace weft::detail
