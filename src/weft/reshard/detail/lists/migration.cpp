#include "weft/reshard/detail/lists/migration.hpp"

#include <numeric>

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

/// They follow the ranks' numbers.
enum Destination { stays, is_dropped, is_unknown, destinations };

void write_destinations(const Space& space, const int* owners, std::int64_t count, int me,
                        int ranks, std::int64_t* keys) {
  Kokkos::parallel_for(
      "weft::items::destinations", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        const int owner = owners[at];
        keys[at] = owner == me ? ranks + stays : owner;
        if (owner < 0 || owner >= ranks) keys[at] = ranks + (owner == -1 ? is_dropped : is_unknown);
      });
}

void find_destination_ends(const Space& space, const Groups& groups,
                           const Buffer<std::int64_t>& target) {
  std::int64_t* const ends = target.data();
  Kokkos::parallel_for(
      "weft::items::owner_ends", Range(space, 0, target.size()), KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t runs = count_up_to(groups.keys, groups.count(), at);
        ends[at] = runs > 0 ? groups.runs.starts[runs] : 0;
      });
}

}  // namespace

void check_item_count(std::int64_t count) {
  if (count < 0) bad_input("a rank cannot hold {} items; give 0 or more", count);
  if (count >= INT32_MAX)
    bad_input("a rank would hold {} items, and the limit is 2^31 - 2; use more ranks", count);
}

void Migration::sort_by_owner(const int* owners, std::int64_t count) {
  const int ranks = ranks_.size();
  write_destinations(space_, owners, count, ranks_.rank(), ranks, by_owner_.prepare(count));
  by_owner_.sort(space_, ranks + destinations);
  ends_.resize(ranks + destinations);
  find_destination_ends(space_, by_owner_.groups(), ends_);
  counts_.resize(static_cast<std::size_t>(ends_.size()));
  copy_to_host(space_, counts_.data(), ends_.data(), ends_.size());
  std::adjacent_difference(counts_.begin(), counts_.end(), counts_.begin());
  if (counts_.back() == 0) return;
  std::int32_t item = 0;
  int owner = 0;
  copy_to_host(space_, &item, by_owner_.groups().runs.order + count - counts_.back(), 1);
  copy_to_host(space_, &owner, owners + item, 1);
  bad_input("the owner of item {} is {}; give a rank from 0 to {}, or -1 to drop it", item, owner,
            ranks - 1);
}

void Migration::plan(const int* owners, std::int64_t count, std::int64_t row_bytes) {
  const auto ranks = static_cast<std::size_t>(ranks_.size());
  ranks_.together([&] {
    sort_by_owner(owners, count);
    departures_ = lay_out(std::span(counts_).first(ranks), to_ranks_);
    packed_.resize(departures_ * row_bytes);
  });
  arrival_counts_.resize(ranks);
  ranks_.all_to_all(std::span(counts_).first(ranks), arrival_counts_);
  arrivals_ = lay_out(arrival_counts_, from_ranks_);
}

std::span<const std::int32_t> Migration::staying() const {
  return {by_owner_.groups().runs.order + departures_,
          static_cast<std::size_t>(counts_[to_ranks_.size() + stays])};
}

void Migration::move(const std::byte* column, std::int64_t row_bytes, std::byte* arrived) {
  copy_rows(space_, {column, row_bytes, by_owner_.groups().runs.order}, {0, departures_},
            packed_.data());
  exchange(space_, ranks_, packed_.data(), to_ranks_, arrived, from_ranks_, row_bytes);
}

}  // namespace weft::detail
