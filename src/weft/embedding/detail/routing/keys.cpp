#include "weft/embedding/detail/routing/keys.hpp"

#include <numeric>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

std::int64_t id_at(const Space& space, const Ids& ids, std::int64_t position) {
  std::int64_t id = 0;
  Kokkos::parallel_reduce(
      "weft::plan::bad_id", Range(space, 0, 1),
      KOKKOS_LAMBDA(std::int64_t, std::int64_t & sum) { sum += ids[position]; }, id);
  return id;
}

void find_ends(const Space& space, const Grouping& grouping, int owners, int row_bits,
               bool in_positions, std::int64_t* ends) {
  const std::int64_t runs = grouping.runs();
  const std::int64_t* const keys = grouping.run_keys();
  const std::int32_t* const starts = grouping.starts();
  Kokkos::parallel_for(
      "weft::plan::owner_ends", Range(space, 0, owners), KOKKOS_LAMBDA(std::int64_t owner) {
        const std::int64_t run = count_up_to(keys, runs, ((owner + 1) << row_bits) - 1);
        ends[owner] = in_positions && run > 0 ? starts[run] : run;
      });
}

}  // namespace

void check_count(std::int64_t count, const char* what) {
  if (count <= INT32_MAX) return;
  bad_input("{} {} in one plan are over the limit of {}; use smaller steps", count, what,
            INT32_MAX);
}

void write_keys(const Space& space, const Partition& partition, int row_bits, const IdList& list,
                std::int64_t* keys) {
  const Ids ids = list.ids;
  const std::int64_t first_row = list.first_row;
  const std::int64_t rows = list.rows;
  std::int64_t bad = 0;
  Kokkos::parallel_reduce(
      "weft::plan::keys", Range(space, 0, ids.size()),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & first_bad) {
        const std::int64_t id = ids[at];
        if (id >= 0 && id < rows) {
          const int owner = partition.owner(first_row + id);
          keys[at] = row_bits == 0 ? owner
                                   : std::int64_t{owner} << row_bits |
                                         partition.owned_before(first_row + id, owner);
        } else if (at < first_bad) {
          first_bad = at;
        }
      },
      Kokkos::Min<std::int64_t>(bad));
  if (bad >= ids.size()) return;
  bad_input("id {} (at position {}) is not a row{}{}; ids run from 0 to {}", id_at(space, ids, bad),
            bad, list.name.empty() ? "" : " of ", list.name, rows - 1);
}

void OwnerGroups::sort(const Space& space, int owners, int row_bits, Count what) {
  grouping.sort(space, std::int64_t{owners} << row_bits);
  find_ends(space, grouping, owners, row_bits, what == Count::positions, ends.resize(owners));
  counts.resize(static_cast<std::size_t>(owners));
  copy_to_host(space, counts.data(), ends.data(), owners);
  std::adjacent_difference(counts.begin(), counts.end(), counts.begin());
}

}  // namespace weft::detail
