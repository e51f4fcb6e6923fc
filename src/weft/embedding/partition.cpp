#include "weft/embedding/partition.hpp"

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/routing/keys.hpp"

namespace weft {

using detail::bad_input;

Partition::Partition(std::int64_t rows, std::int64_t parts)
    : rows_(rows), parts_(static_cast<int>(parts)) {
  if (rows < 0 || rows > std::int64_t{1} << 40U)
    bad_input("partition: rows is {}; use 0 to 2^40", rows);
  if (parts < 1 || parts > 1 << 22)
    bad_input("partition: there are {} parts; use 1 to 2^22", parts);
  if ((parts & (parts - 1)) == 0) shift_ = detail::bits_to_count(parts);
}

Partition Partition::by_remainder(std::int64_t rows, int parts) {
  return {rows, parts};
}

Partition Partition::by_range(const std::vector<std::int64_t>& bounds) {
  Partition partition(bounds.empty() ? 0 : bounds.back(), std::ssize(bounds) - 1);
  for (std::size_t part = 0; part < bounds.size(); ++part) {
    if (part == 0 ? bounds[0] == 0 : bounds[part] >= bounds[part - 1]) continue;
    bad_input("partition: bound {} is {}; start at 0, and let no bound be below the one before",
              part, bounds[part]);
  }
  partition.host_bounds_ = decltype(host_bounds_)("weft::partition::bounds", bounds.size());
  std::copy(bounds.begin(), bounds.end(), partition.host_bounds_.data());
  partition.bounds_ = allocate<std::int64_t>("weft::partition::bounds", std::ssize(bounds));
  detail::copy_from_host(Space(), partition.bounds_.data(), bounds.data(), std::ssize(bounds));
  return partition;
}

Permutation Partition::permutation(const Space& space, const Ids& ids) const {
  const detail::KeyLayout layout{parts_, 0};
  const detail::IdList list{ids, 0, rows_, ""};
  detail::KeyGroups keys;
  keys.sort_ids(space, *this, layout, {&list, 1});
  Permutation result{allocate<std::int32_t>("weft::partition::order", ids.size()),
                     keys.count(space, layout, detail::KeyGroups::Count::positions, {&list, 1})};
  Kokkos::deep_copy(
      space, result.order,
      Vector<const std::int32_t>(keys.grouping.groups().runs.order, result.order.size()));
  detail::wait_for_kernels(space);
  return result;
}

std::string Partition::to_string() const {
  if (bounds() == nullptr) return fmt::format("{} rows by remainder over {}", rows_, parts_);
  return fmt::format("{} rows in {} ranges with checksum {}", rows_, parts_,
                     detail::checksum(std::as_bytes(std::span(bounds(), host_bounds_.size()))));
}

}  // namespace weft
