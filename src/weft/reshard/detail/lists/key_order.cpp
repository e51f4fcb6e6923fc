#include "weft/reshard/detail/lists/key_order.hpp"

#include <bit>

namespace weft::detail {
namespace {

/// Sorts the keys that `grouping` has been given at `keys`, and returns how many bits they have.
int sort_item_keys(const Space& space, const std::int64_t* keys, Grouping& grouping) {
  std::int64_t all = 0;
  Kokkos::parallel_reduce(
      "weft::items::key_bits", Range(space, 0, grouping.size()),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & bits) { bits |= keys[at]; },
      Kokkos::BOr<std::int64_t>(all));
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(all)));
  grouping.sort_bits(space, bits);
  return bits;
}

void count_below(const Space& space, const Groups& sorted, const Buffer<std::uint64_t>& limits,
                 std::int64_t* counts) {
  const std::uint64_t* const bounds = limits.data();
  const auto* const keys = reinterpret_cast<const std::uint64_t*>(sorted.keys);
  Kokkos::parallel_for(
      "weft::items::count_below", Range(space, 0, limits.size()), KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t runs = count_up_to(keys, sorted.count(), bounds[at] - 1);
        counts[at] = runs > 0 ? sorted.runs.starts[runs] : 0;
      });
}

void owners_by_bounds(const Space& space, const std::uint64_t* keys, std::int64_t count,
                      const Buffer<std::uint64_t>& limits, int* owners) {
  const std::uint64_t* const bounds = limits.data();
  const std::int64_t others = limits.size();
  Kokkos::parallel_for(
      "weft::items::owners", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        owners[at] = static_cast<int>(count_up_to(bounds, others, keys[at]));
      });
}

/// From positions among the items that stay and those that arrive, end to end.
void write_order(const Space& space, const std::int32_t* positions,
                 std::span<const std::int32_t> staying, const Buffer<std::int32_t>& target) {
  const std::int32_t* const numbers = staying.data();
  const auto own = static_cast<std::int32_t>(staying.size());
  std::int32_t* const order = target.data();
  Kokkos::parallel_for(
      "weft::items::order", Range(space, 0, target.size()), KOKKOS_LAMBDA(std::int64_t at) {
        order[at] = positions[at] < own ? numbers[positions[at]] : ~(positions[at] - own);
      });
}

std::int64_t first_long_run(const Space& space, const Groups& groups, std::int64_t runs) {
  std::int64_t first = 0;
  Kokkos::parallel_reduce(
      "weft::items::repeated_key", Range(space, 0, runs),
      KOKKOS_LAMBDA(std::int64_t run, std::int64_t & least) {
        if (groups.runs.starts[run + 1] - groups.runs.starts[run] > 1 && run < least) least = run;
      },
      Kokkos::Min<std::int64_t>(first));
  return first;
}

constexpr std::int64_t item_key_bytes = sizeof(std::uint64_t);

}  // namespace

// It finds the first key of each rank but the first, one bit at a time.
void KeyOrder::deal_evenly(const std::uint64_t* keys, std::int64_t count, int* owners) {
  const int others = ranks_.size() - 1;
  int bits = 0;
  ranks_.together([&] {
    bounds_.resize(others);
    counts_.resize(others);
    if (others == 0) return;
    std::int64_t* const sorted = by_key_.prepare(count);
    copy_rows(space_, {reinterpret_cast<const std::byte*>(keys), item_key_bytes}, {0, count},
              reinterpret_cast<std::byte*>(sorted));
    bits = sort_item_keys(space_, sorted, by_key_);
  });
  const std::int64_t total = ranks_.all_reduce(count, Reduction::sum);
  std::vector<std::uint64_t> bounds(static_cast<std::size_t>(others));
  std::vector<std::int64_t> below(bounds.size());
  for (int left = ranks_.all_reduce(bits, Reduction::max); left > 0; --left) {
    const std::uint64_t bit = std::uint64_t{1} << (left - 1);
    for (std::uint64_t& bound : bounds) bound |= bit;
    copy_from_host(space_, bounds_.data(), bounds.data(), others);
    count_below(space_, by_key_.groups(), bounds_, counts_.data());
    copy_to_host(space_, below.data(), counts_.data(), others);
    ranks_.all_reduce(std::span(below), Reduction::sum);
    for (std::size_t at = 0; at < bounds.size(); ++at) {
      if (below[at] > slice_start(total, static_cast<int>(at) + 1, others + 1)) bounds[at] ^= bit;
    }
  }
  copy_from_host(space_, bounds_.data(), bounds.data(), others);
  owners_by_bounds(space_, keys, count, bounds_, owners);
}

void KeyOrder::plan(const std::uint64_t* keys, const int* owners, std::int64_t count,
                    std::int64_t row_bytes) {
  migration_.plan(owners, count, row_bytes);
  const std::span staying = migration_.staying();
  const std::int64_t held = std::ssize(staying) + migration_.arrivals();
  std::int64_t* sorted = nullptr;
  ranks_.together([&] {
    check_item_count(held);
    arrived_.resize(migration_.arrivals() * row_bytes);
    order_.resize(held);
    sorted = by_key_.prepare(held);
  });
  const auto* const column = reinterpret_cast<const std::byte*>(keys);
  copy_rows(space_, {column, item_key_bytes, staying.data()}, {0, std::ssize(staying)},
            reinterpret_cast<std::byte*>(sorted));
  migration_.move(column, item_key_bytes, reinterpret_cast<std::byte*>(sorted + staying.size()));
  sort_item_keys(space_, sorted, by_key_);
  write_order(space_, by_key_.groups().runs.order, staying, order_);
}

std::optional<std::uint64_t> KeyOrder::repeated_key() const {
  const std::int64_t runs = by_key_.count_runs(space_);
  if (runs == size()) return std::nullopt;
  const Groups groups = by_key_.groups();
  std::int64_t key = 0;
  copy_to_host(space_, &key, groups.keys + first_long_run(space_, groups, runs), 1);
  return static_cast<std::uint64_t>(key);
}

OrderedRows KeyOrder::move(const std::byte* column, std::int64_t row_bytes) {
  migration_.move(column, row_bytes, arrived_.data());
  return {column, row_bytes, order_.data(), arrived_.data()};
}

}  // namespace weft::detail
