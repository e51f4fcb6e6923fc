#include "weft/embedding/detail/keyed/keyed_rows.hpp"

#include <array>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"

namespace weft::detail {
namespace {

constexpr const char* first_values_label = "weft::table::first_values";

KeyRules checked_rules(const KeyRules& rules) {
  if (rules.admit_after < 1)
    bad_input("table: admit_after is {}; use 1 or more", rules.admit_after);
  if (rules.expire_after && (*rules.expire_after < 1 || *rules.expire_after > INT32_MAX))
    bad_input("table: expire_after is {}; use 1 to 2^31 - 1, or none", *rules.expire_after);
  if (rules.capacity && *rules.capacity < 1)
    bad_input("table: capacity is {}; use 1 or more, or none", *rules.capacity);
  return rules;
}

/// With room for the ranks' unequal shares, and for a step whose keys might all be new.
std::int64_t share_of_rows(std::int64_t rows, int shards) {
  if (rows < 0 || rows / shards >= std::int64_t{1} << 30U)
    bad_input("table: expected_rows is {}; use 0 or more, and under 2^30 for each rank", rows);
  return rows / shards + rows / shards / 16;
}

struct KeyFinder {
  KeyBuckets buckets;
  const std::int64_t* pairs;
  std::int64_t count;
  const float* weights;
  std::int64_t dim;
  FirstValues first;
  float* first_weights;  // a row for each pair
  RowAddress* addresses;

  [[nodiscard]] KOKKOS_FUNCTION std::uint64_t hash_at(std::int64_t at) const {
    return static_cast<std::uint64_t>(pairs[2 * at]);
  }

  /// Returns whether the key has a row.
  [[nodiscard]] KOKKOS_FUNCTION bool address(std::int64_t at) const {
    if (at + keys_ahead < count) buckets.prefetch(hash_at(at + keys_ahead));
    const std::int32_t row = buckets.find(hash_at(at)).row;
    addresses[at].values = row > 0 ? weights + row * dim : first_weights + at * dim;
    return row > 0;
  }
};

void find_keys(const Space& space, const KeyFinder& finder) {
  constexpr const char* label = "weft::table::find_keys";
  if (use_host_loops()) {
    return in_stretches(label, 0, finder.count, [&](std::int64_t begin, std::int64_t end) {
      const KeyFinder local = finder;  // so that the stores cannot seem to change it
      for (std::int64_t at = begin; at < end; ++at) {
        if (local.address(at)) continue;
        const std::uint64_t hash = local.hash_at(at);
        for (std::int64_t column = 0; column < local.dim; ++column)
          local.first_weights[at * local.dim + column] = local.first.of(hash, column);
      }
    });
  }
  Kokkos::parallel_for(
      label, Range(space, 0, finder.count),
      KOKKOS_LAMBDA(std::int64_t at) { (void)finder.address(at); });
  for_each_piece(
      first_values_label, space, 0, finder.count, finder.dim,
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t column) {
        float* const row = finder.first_weights + at * finder.dim;
        if (finder.addresses[at].values == row)
          row[column] = finder.first.of(finder.hash_at(at), column);
      });
}

/// Changes the entries that there are, and lists those that are to be inserted.
struct Admission {
  KeyBuckets buckets;
  const std::int64_t* pairs;
  std::int64_t count;
  std::uint32_t step;
  std::int64_t admit_after;
  const std::int32_t* free_rows;
  std::int64_t free_count;
  std::int64_t rows_end;
  std::int64_t* totals;
  KeyEntry* new_keys;
  KeyEntry* admitted;
  std::int32_t* counters;  // of those two

  KOKKOS_FUNCTION void operator()(std::int64_t at) const {
    if (at + keys_ahead < count)
      buckets.prefetch(static_cast<std::uint64_t>(pairs[2 * (at + keys_ahead)]));
    const auto hash = static_cast<std::uint64_t>(pairs[2 * at]);
    KeyEntry& stored = buckets.find(hash);
    std::int32_t row = stored.row;
    if (row > 0) {
      stored.last_step = step;
    } else {
      const KeyEntry entry = sight(hash, pairs[2 * at + 1] - row);
      (row != 0 ? stored : new_keys[Kokkos::atomic_fetch_add(&counters[0], 1)]) = entry;
      row = entry.row > 0 ? entry.row : 0;
    }
    totals[2 * at] = row;
    totals[2 * at + 1] = pairs[2 * at + 1];
  }

  [[nodiscard]] KOKKOS_FUNCTION KeyEntry sight(std::uint64_t hash, std::int64_t sightings) const {
    if (sightings < admit_after) return {hash, static_cast<std::int32_t>(-sightings), step};
    const std::int64_t number = Kokkos::atomic_fetch_add(&counters[1], 1);
    const std::int64_t row =
        number < free_count ? free_rows[free_count - 1 - number] : rows_end + number - free_count;
    return admitted[number] = {hash, static_cast<std::int32_t>(row), step};
  }
};

void write_first_values(const Space& space, const FirstValues first, const KeyEntry* entries,
                        std::int64_t count, std::int64_t width, float* values) {
  if (use_host_loops()) {
    return in_stretches(first_values_label, 0, count, [=](std::int64_t begin, std::int64_t end) {
      for (std::int64_t at = begin; at < end; ++at) {
        const KeyEntry entry = entries[at];
        for (std::int64_t column = 0; entry.row > 0 && column < width; ++column)
          values[entry.row * width + column] = first.of(entry.hash, column);
      }
    });
  }
  for_each_piece(
      first_values_label, space, 0, count, width,
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t column) {
        const KeyEntry entry = entries[at];
        if (entry.row > 0) values[entry.row * width + column] = first.of(entry.hash, column);
      });
}

}  // namespace

// Checkpoints record it.
std::string KeyRules::to_string() const {
  std::string text =
      fmt::format("seed {}, initial_range {}, admit_after {}", seed, initial_range, admit_after);
  if (expire_after) text += fmt::format(", expire_after {}", *expire_after);
  if (capacity) text += fmt::format(", capacity {}", *capacity);
  return text;
}

void grow_array(const Space& space, RowArray& array, std::int64_t kept, std::int64_t rows) {
  Vector<float> grown;
  try {
    grown = allocate<float>("weft::table::values", rows * array.width);
  } catch (const std::exception&) {
    fail(
        Error::Kind::internal,
        "table: no memory for {} rows of {} floats on this rank; set a capacity, or use more nodes",
        rows, array.width);
  }
  const auto first_rows = [&](const Vector<float>& values, std::int64_t count) {
    return Vector<float>(values.data(), static_cast<std::size_t>(count * array.width));
  };
  Kokkos::deep_copy(space, first_rows(grown, 1), 0.0F);
  if (kept > 0) Kokkos::deep_copy(space, first_rows(grown, kept), first_rows(array.values, kept));
  wait_for_kernels(space);
  array.values = grown;
}

KeyedRows::KeyedRows(Shard& shard, const KeyRules& key_rules, std::int64_t expected_rows)
    : rules(checked_rules(key_rules)),
      expected_here(share_of_rows(expected_rows, shard.router.groups.shards.size())),
      held{KeyIndex(shard.router.space, expected_here + expected_here / 4)},
      shard_(shard) {
  for (RowArray& array : shard.arrays) grow_array(shard.router.space, array, 0, 1 + expected_here);
  counters_.resize(2);
}

FirstValues KeyedRows::first_values(std::size_t array) const {
  return {Random(rules.seed), array == 0 ? rules.initial_range : 0, shard_.arrays[array].start};
}

void KeyedRows::start_rows(const RowArray& array, std::size_t number, const KeyEntry* entries,
                           std::int64_t count) const {
  write_first_values(shard_.router.space, first_values(number), entries, count, array.width,
                     array.values.data());
}

// A host's pages take no memory until they are written.
std::int64_t KeyedRows::rows_to_allocate(std::int64_t needed) const {
  return std::max(needed + needed / (space_is_host ? 1 : 8), 1 + expected_here);
}

void KeyedRows::make_room_to_find(std::int64_t count) {
  first_weights_.resize(count * shard_.dim);
}

void KeyedRows::find(const Buffer<std::int64_t>& pairs, RowAddress* addresses) const {
  find_keys(shard_.router.space,
            {held.index.buckets(), pairs.data(), pairs.size() / 2, shard_.weights(), shard_.dim,
             first_values(0), first_weights_.data(), addresses});
}

void KeyedRows::make_room(std::int64_t count) {
  const Space& space = shard_.router.space;
  held.index.reserve(space, held.keys + count);
  const std::int64_t needed = 1 + held.rows() + count;
  for (RowArray& array : shard_.arrays) {
    if (needed * array.width > std::ssize(array.values))
      grow_array(space, array, held.rows_end, rows_to_allocate(needed));
  }
  totals_.resize(2 * count);
  new_keys_.resize(count);
  admitted_.resize(count);
}

const std::int64_t* KeyedRows::admit(const std::int64_t* pairs, std::int64_t count) {
  const ProfileRegion region("weft::table::admit");
  const Space& space = shard_.router.space;
  Kokkos::deep_copy(space, counters_.view(), 0);
  Kokkos::parallel_for(
      "weft::table::admit_keys", Range(space, 0, count),
      Admission{held.index.buckets(), pairs, count, static_cast<std::uint32_t>(shard_.steps + 1),
                rules.admit_after, held.free_rows.data(), held.free_count, held.rows_end,
                totals_.data(), new_keys_.data(), admitted_.data(), counters_.data()});
  std::array<std::int32_t, 2> counts{};
  copy_to_host(space, counts.data(), counters_.data(), 2);
  const auto [inserted, admitted] = counts;
  if (inserted > 0) held.index.insert(space, new_keys_.data(), inserted);
  for (std::size_t array = 0; admitted > 0 && array < shard_.arrays.size(); ++array)
    start_rows(shard_.arrays[array], array, admitted_.data(), admitted);
  const std::int64_t reused = std::min<std::int64_t>(admitted, held.free_count);
  held.keys += inserted;
  held.free_count -= reused;
  held.rows_end += admitted - reused;
  return totals_.data();
}

KeyCounts KeyedRows::count_on_all_shards() const {
  std::array counts{held.rows(), held.keys - held.rows()};
  shard_.router.groups.shards.all_reduce(std::span(counts), Reduction::sum);
  return {counts[0], counts[1]};
}

}  // namespace weft::detail
