#include "weft/embedding/detail/keyed/key_index.hpp"

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t max_keys_on_a_rank = INT32_MAX - 1;

void insert_entries(const Space& space, const KeyBuckets buckets, const KeyEntry* entries,
                    std::int64_t count) {
  Kokkos::parallel_for(
      "weft::table::insert_keys", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        if (at + keys_ahead < count) buckets.prefetch(entries[at + keys_ahead].hash);
        if (entries[at].row != 0) buckets.insert(entries[at]);
      });
}

void clear_entries(const Space& space, const KeyBuckets buckets) {
  Kokkos::parallel_for(
      "weft::table::clear_keys", Range(space, 0, buckets.size),
      KOKKOS_LAMBDA(std::int64_t at) { buckets.entries[at] = {}; });
}

}  // namespace

KeyIndex::KeyIndex(const Space& space, std::int64_t keys) {
  if (keys > max_keys_on_a_rank)
    bad_input("table: a rank would hold {} keys, and the limit is 2^31 - 2; use more ranks", keys);
  entries_ = allocate<KeyEntry>("weft::table::keys", (keys / 4 + 1) * 5);
  clear_entries(space, buckets());
}

void KeyIndex::insert(const Space& space, const KeyEntry* entries, std::int64_t count) const {
  insert_entries(space, buckets(), entries, count);
}

void KeyIndex::reserve(const Space& space, std::int64_t keys) {
  if (keys <= room()) return;
  KeyIndex grown(space, std::max(keys, std::min(keys + keys / 3, max_keys_on_a_rank)));
  grown.insert(space, entries_.data(), std::ssize(entries_));
  wait_for_kernels(space);
  *this = std::move(grown);
}

}  // namespace weft::detail
