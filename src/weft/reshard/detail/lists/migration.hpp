#pragma once

#include "weft/reshard/detail/lists/ordered_rows.hpp"
#include "weft/reshard/detail/sorting/grouping.hpp"

namespace weft::detail {

/// Throws unless one rank can hold this many.
void check_item_count(std::int64_t count);

/// Takes the items that belong to other ranks there, one column at a time. Those that arrive are in
/// the order of their senders. Pointers are into the memory of `Space`.
class Migration {
 public:
  Migration(Communicator ranks, const Space& space) : ranks_(std::move(ranks)), space_(space) {}

  /// For columns of up to `row_bytes`. An owner of -1 drops its item. Collective, and throws on all
  /// ranks.
  void plan(const int* owners, std::int64_t count, std::int64_t row_bytes);

  [[nodiscard]] std::int64_t arrivals() const { return arrivals_; }

  /// The numbers of the items that stay.
  [[nodiscard]] std::span<const std::int32_t> staying() const;

  /// Collective.
  void move(const std::byte* column, std::int64_t row_bytes, std::byte* arrived);

 private:
  void sort_by_owner(const int* owners, std::int64_t count);

  Communicator ranks_;
  Space space_;
  Grouping by_owner_;  // the others' items, then those that stay, the dropped ones, and bad ones
  Buffer<std::int64_t> ends_{"weft::items::owner_ends"};
  std::vector<std::int64_t> counts_;  // of each of those
  std::vector<std::int64_t> arrival_counts_;
  std::vector<Segment> to_ranks_;
  std::vector<Segment> from_ranks_;
  std::int64_t departures_ = 0;
  std::int64_t arrivals_ = 0;
  Buffer<std::byte> packed_{"weft::items::departures"};
};

}  // namespace weft::detail
