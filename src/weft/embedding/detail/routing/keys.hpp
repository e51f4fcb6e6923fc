#pragma once

#include <string_view>
#include <vector>

#include "weft/embedding/detail/routing/grouping.hpp"
#include "weft/embedding/partition.hpp"

// An id's *key* is its owner, shifted left by `row_bits`, and its row there. With no row bits it is
// the owner alone.
namespace weft::detail {

/// Ids from 0 up to `rows`, which stand for the partition's rows from `first_row` on.
struct IdList {
  Ids ids;
  std::int64_t first_row;
  std::int64_t rows;
  std::string_view name;  ///< Of a table's member, for messages.
};

/// Throws unless positions fit in 32 bits.
void check_count(std::int64_t count, const char* what);

/// Throws on an id that is not a row. Waits for `space`.
void write_keys(const Space& space, const Partition& partition, int row_bits, const IdList& list,
                std::int64_t* keys);

/// Keys in runs, and how many there are for each owner.
struct OwnerGroups {
  enum class Count { runs, positions };

  /// Waits for `space`.
  void sort(const Space& space, int owners, int row_bits, Count what);

  Grouping grouping;
  std::vector<std::int64_t> counts;
  Buffer<std::int64_t> ends{"weft::plan::owner_ends"};
};

}  // namespace weft::detail
