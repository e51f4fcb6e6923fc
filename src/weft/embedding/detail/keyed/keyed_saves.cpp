#include <array>

#include "weft/embedding/detail/keyed/keyed_state.hpp"
#include "weft/reshard/detail/lists/ordered_rows.hpp"

namespace weft::detail {
namespace {

/// The entries of one list that a rank saves. Replicas share out their shard's range of hashes.
struct SavedRange {
  bool is_of_rows;
  int part;
  int parts;

  [[nodiscard]] KOKKOS_FUNCTION bool has(const KeyEntry& entry) const {
    return entry.row != 0 && (entry.row > 0) == is_of_rows &&
           part_of_hash(entry.hash, parts) == part;
  }
};

/// With no `hashes` it only counts them.
std::int64_t list_hashes(const Space& space, const KeyBuckets buckets, const SavedRange range,
                         std::int64_t* hashes) {
  std::int64_t count = 0;
  Kokkos::parallel_scan(
      "weft::table::list_keys", Range(space, 0, buckets.size),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & before, bool is_final) {
        const KeyEntry entry = buckets.entries[at];
        if (!range.has(entry)) return;
        if (is_final && hashes != nullptr) hashes[before] = static_cast<std::int64_t>(entry.hash);
        ++before;
      },
      count);
  return count;
}

/// What a rank saves of one list, in order.
struct SavedEntries {
  Vector<std::uint64_t> keys;
  Vector<std::int64_t> last_steps;
  Vector<std::int32_t> numbers;  // rows, or sightings
};

SavedEntries sorted_entries(const Space& space, const KeyBuckets buckets, const SavedRange& range,
                            std::int64_t step) {
  const std::int64_t count = list_hashes(space, buckets, range, nullptr);
  Grouping by_hash;
  list_hashes(space, buckets, range, by_hash.prepare(count));
  by_hash.sort_bits(space, 64);
  const auto* const hashes = reinterpret_cast<const std::uint64_t*>(by_hash.groups().keys);
  SavedEntries saved{allocate<std::uint64_t>("weft::table::saved_keys", count),
                     allocate<std::int64_t>("weft::table::saved_keys", count),
                     allocate<std::int32_t>("weft::table::saved_keys", count)};
  Kokkos::parallel_for(
      "weft::table::saved_keys", Range(space, 0, count), KOKKOS_LAMBDA(std::int64_t at) {
        if (at + keys_ahead < count) buckets.prefetch(hashes[at + keys_ahead]);
        const KeyEntry entry = buckets.find(hashes[at]);
        saved.keys(at) = key_of_hash(entry.hash);
        saved.last_steps(at) = step - entry.age_at(step);
        saved.numbers(at) = entry.row > 0 ? entry.row : -entry.row;
      });
  wait_for_kernels(space);
  return saved;
}

/// A rank's block of `count` among those of all shards and replicas. Collective.
ListBlock block_among(const ShardGroups& groups, std::int64_t count) {
  const ListBlock own{0, count, count};
  return (groups.replicas ? own.among(*groups.replicas) : own).among(groups.shards);
}

/// One list, for one save.
class SavedList {
 public:
  /// Collective.
  SavedList(std::shared_ptr<Shard> of_shard, bool is_of_rows)
      : shard(std::move(of_shard)),
        earlier_(is_of_rows ? shard->keyed->saved_rows : shard->keyed->saved_waiting) {
    const ShardGroups& groups = shard->router.groups;
    const SavedRange range{is_of_rows, groups.shards.rank() * groups.copies() + groups.own_copy(),
                           groups.shards.size() * groups.copies()};
    groups.together([&] {
      entries = sorted_entries(shard->router.space, shard->keyed->held.index.buckets(), range,
                               shard->steps);
    });
    block = block_among(groups, std::ssize(entries.keys));
  }

  /// As `SlabStream::changes`, without the values.
  const std::optional<ChangedRows>& changes(std::uint64_t earlier, std::uint64_t now) {
    if (earlier_.save == now) return changes_;
    const ShardGroups& groups = shard->router.groups;
    // A patch belongs to a piece, and an empty block is stored as none.
    const bool has_gap =
        earlier == 0 || earlier != earlier_.save || earlier_.hashes.empty() || block.count == 0;
    const std::exception_ptr failure = failure_of([&] { compare(now); });
    std::array changed{std::ssize(changed_)};
    const auto [gaps] = groups.min_max({has_gap ? 1 : 0}, failure, changed);
    if (gaps.max != 0 || changed[0] > block.total / 2) return changes_;
    const auto among_all = [&](const std::vector<std::int64_t>& rows) {
      const ListBlock place = block_among(groups, std::ssize(rows));
      return RowNumbers{rows, place.before, place.total};
    };
    return changes_ =
               ChangedRows{among_all(changed_), nullptr, among_all(removed_), among_all(inserted_)};
  }

  const std::shared_ptr<Shard> shard;
  SavedEntries entries;
  ListBlock block;

  // Of the changed entries: their places among the others, and their `numbers`.
  Vector<std::int32_t> changed_places;
  Vector<std::int32_t> changed_numbers;

 private:
  void compare(std::uint64_t now);

  SavedKeys& earlier_;
  std::vector<std::int64_t> changed_;
  std::vector<std::int64_t> removed_;
  std::vector<std::int64_t> inserted_;
  std::optional<ChangedRows> changes_;
};

// A key has changed just if it has been sighted.
void SavedList::compare(std::uint64_t now) {
  const Space& space = shard->router.space;
  std::vector<std::uint64_t> hashes(entries.keys.size());
  std::vector<std::int64_t> last_steps(hashes.size());
  copy_to_host(space, hashes.data(), entries.keys.data(), block.count);
  copy_to_host(space, last_steps.data(), entries.last_steps.data(), block.count);
  for (std::uint64_t& key : hashes) key = hash_of_key(key);
  const SavedKeys was =
      std::exchange(earlier_, {now, shard->steps, block.before, std::move(hashes)});
  if (was.hashes.empty()) return;

  std::vector<std::int32_t> places;
  auto old = was.hashes.begin();
  const auto remove_next = [&] { removed_.push_back(was.before + (old++ - was.hashes.begin())); };
  for (std::int32_t place = 0; const std::uint64_t hash : earlier_.hashes) {
    while (old != was.hashes.end() && *old < hash) remove_next();
    const bool is_new = old == was.hashes.end() || *old != hash;
    if (is_new) inserted_.push_back(block.before + place);
    if (!is_new) ++old;
    if (is_new || last_steps[static_cast<std::size_t>(place)] > was.steps) {
      changed_.push_back(block.before + place);
      places.push_back(place);
    }
    ++place;
  }
  while (old != was.hashes.end()) remove_next();

  const std::int64_t count = std::ssize(places);
  changed_places = allocate<std::int32_t>("weft::table::changed_rows", count);
  changed_numbers = allocate<std::int32_t>("weft::table::changed_rows", count);
  copy_from_host(space, changed_places.data(), places.data(), count);
  copy_rows(space,
            {reinterpret_cast<const std::byte*>(entries.numbers.data()), sizeof(std::int32_t),
             changed_places.data()},
            {0, count}, reinterpret_cast<std::byte*>(changed_numbers.data()));
}

/// A column of a list's own, or one of the shard's arrays.
class KeyedColumn final : public OrderedRowStream {
 public:
  KeyedColumn(const std::shared_ptr<SavedList>& list, const OrderedRows& rows)
      : OrderedRowStream(list->shard->router.space, list->block.count, rows.row_bytes,
                         [rows] { return rows; }),
        list_(list),
        rows_(rows) {}

  std::optional<ChangedRows> changes(std::uint64_t earlier, std::uint64_t now) override {
    std::optional<ChangedRows> changes = list_->changes(earlier, now);
    if (!changes) return changes;
    OrderedRows rows = rows_;
    rows.order = (rows.order != nullptr ? list_->changed_numbers : list_->changed_places).data();
    changes->values = std::make_shared<OrderedRowStream>(
        list_->shard->router.space, std::ssize(changes->changed.rows), rows.row_bytes,
        [rows, list = list_] { return rows; });
    return changes;
  }

  [[nodiscard]] const void* origin() const override { return list_->shard.get(); }

 private:
  std::shared_ptr<SavedList> list_;
  OrderedRows rows_;
};

}  // namespace

std::vector<Piece> keyed_pieces_to_save(const std::shared_ptr<Shard>& shard) {
  std::vector<Piece> pieces;
  for (const KeyTensors& names : {tensors_of_rows, tensors_of_waiting}) {
    const auto list = std::make_shared<SavedList>(shard, names.sightings == nullptr);
    const auto add = [&]<class T>(const char* name, const Vector<T>& values) {
      const OrderedRows rows{reinterpret_cast<const std::byte*>(values.data()), sizeof(T)};
      pieces.push_back({name, list->block.tensor(element_type_of<T>(), {}),
                        std::make_shared<KeyedColumn>(list, rows)});
    };
    add(names.keys, list->entries.keys);
    add(names.last_steps, list->entries.last_steps);
    if (names.sightings != nullptr) {
      add(names.sightings, list->entries.numbers);
      continue;
    }
    for (const RowArray& array : shard->arrays) {
      const OrderedRows rows{array.bytes(), array.row_bytes(), list->entries.numbers.data()};
      pieces.push_back({array.name, list->block.tensor(array.type, shape_of_a_row(array)),
                        std::make_shared<KeyedColumn>(list, rows)});
    }
  }
  return pieces;
}

}  // namespace weft::detail
