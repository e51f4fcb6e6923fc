// A rank loads an even block of the stored rows straight into new arrays. Then the few that belong
// to other ranks go there, and leave free rows behind.

#include "weft/core/detail/fail.hpp"
#include "weft/embedding/detail/keyed/keyed_state.hpp"
#include "weft/reshard/detail/lists/migration.hpp"

namespace weft::detail {
namespace {

/// A rank's block of one list.
struct StoredEntries {
  Vector<std::uint64_t> keys;
  Vector<std::int64_t> last_steps;
  Vector<std::int32_t> sightings;
};

/// Also writes the owner of each.
void write_entries(const Space& space, const StoredEntries& stored, std::int64_t step, int shards,
                   KeyEntry* entries, int* owners) {
  Kokkos::parallel_for(
      "weft::table::loaded_keys", Range(space, 0, std::ssize(stored.keys)),
      KOKKOS_LAMBDA(std::int64_t at) {
        const std::int64_t last = stored.last_steps(at);
        const std::int32_t sightings = stored.sightings.size() > 0 ? stored.sightings(at) : 1;
        entries[at] = {hash_of_key(stored.keys(at)), sightings > 1 ? -sightings : -1,
                       static_cast<std::uint32_t>(last >= 0 && last < step ? last : step)};
        owners[at] = part_of_hash(entries[at].hash, shards);
      });
}

/// Empties the entries that have left. If they have rows, it frees those, and numbers the rest.
void settle_entries(const Space& space, const Vector<KeyEntry>& entries, int me, int shards,
                    std::int32_t* free_rows, bool has_rows) {
  Kokkos::parallel_scan(
      "weft::table::loaded_keys", Range(space, 0, std::ssize(entries)),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & gone, bool is_final) {
        const bool is_own = part_of_hash(entries(at).hash, shards) == me;
        const auto row = static_cast<std::int32_t>(at + 1);
        if (is_final && has_rows) (is_own ? entries(at).row : free_rows[gone]) = row;
        if (is_final && !is_own) entries(at).row = 0;
        gone += is_own ? 0 : 1;
      });
}

void require_distinct_keys(const Space& space, const KeyBuckets buckets) {
  std::int64_t twin = 0;
  Kokkos::parallel_reduce(
      "weft::table::check_keys", Range(space, 0, buckets.size),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & last) {
        const KeyEntry& entry = buckets.entries[at];
        if (entry.row != 0 && &buckets.find(entry.hash) != &entry && at > last) last = at;
      },
      Kokkos::Max<std::int64_t>(twin));
  if (twin < 0) return;
  KeyEntry entry{};
  copy_to_host(space, &entry, buckets.entries + twin, 1);
  bad_input("the key {} is stored twice; give each row its own", key_of_hash(entry.hash));
}

class KeyedLoad {
 public:
  explicit KeyedLoad(std::shared_ptr<Shard> shard)
      : shard_(std::move(shard)), groups_(shard_->router.groups), space_(shard_->router.space) {}

  std::vector<Piece> make_room(std::int64_t rows, std::int64_t waiting) {
    std::vector<Piece> pieces;
    const ListBlock block = make_room(tensors_of_rows, rows, rows_, pieces);
    make_room(tensors_of_waiting, waiting, waiting_, pieces);
    const std::int64_t room = shard_->keyed->rows_to_allocate(1 + block.count);
    for (const RowArray& own : shard_->arrays) {
      RowArray& array = arrays_.emplace_back(own);
      grow_array(space_, array, 0, room);
      pieces.push_back({array.name,
                        block.tensor(array.type, shape_of_a_row(array),
                                     array.bytes() + array.row_bytes(), groups_.own_copy()),
                        nullptr});
    }
    return pieces;
  }

  /// Collective. After an Error the shard has its old keys.
  void finish(const ListLoad::WasLoaded& was_loaded) {
    KeyedRows& keyed = *shard_->keyed;
    Moved rows;
    Moved waiting;
    groups_.over_shards([&] {
      rows = move_to_owners(tensors_of_rows, rows_, was_loaded);
      waiting = move_to_owners(tensors_of_waiting, waiting_, was_loaded);
    });
    std::optional<KeyIndex> index;
    const std::int64_t keys = rows.own() + waiting.own();
    groups_.together([&] {
      const std::int64_t room = std::max(keys, keyed.expected_here);
      index.emplace(space_, std::max(room, std::min<std::int64_t>(room + room / 4, INT32_MAX - 1)));
      for (const Moved* const moved : {&rows, &waiting})
        index->insert(space_, moved->entries.data(), std::ssize(moved->entries));
      require_distinct_keys(space_, index->buckets());
    });
    for (std::size_t array = 0; array < arrays_.size(); ++array) {
      if (!was_loaded(arrays_[array].name))
        keyed.start_rows(arrays_[array], array, rows.entries.data(), std::ssize(rows.entries));
      shard_->arrays[array].values = arrays_[array].values;
    }
    wait_for_kernels(space_);
    keyed.held = {std::move(*index), keys, 1 + std::ssize(rows.entries), rows.free_rows,
                  std::ssize(rows.free_rows)};
    keyed.saved_rows = keyed.saved_waiting = {};
  }

 private:
  struct Moved {
    Vector<KeyEntry> entries;  // those that were loaded here, and then those that have arrived
    Vector<std::int32_t> free_rows;

    [[nodiscard]] std::int64_t own() const { return std::ssize(entries) - std::ssize(free_rows); }
  };

  ListBlock make_room(const KeyTensors& names, std::int64_t total, StoredEntries& stored,
                      std::vector<Piece>& pieces) const {
    const auto block = ListBlock::even(total, groups_.shards.rank(), groups_.shards.size());
    check_item_count(block.count);
    const auto add = [&]<class T>(const char* name, Vector<T>& values) {
      values = allocate<T>("weft::table::loaded_keys", block.count);
      pieces.push_back({name,
                        block.tensor(element_type_of<T>(), {}, values.data(), groups_.own_copy()),
                        nullptr});
    };
    add(names.keys, stored.keys);
    add(names.last_steps, stored.last_steps);
    if (names.sightings != nullptr) add(names.sightings, stored.sightings);
    return block;
  }

  Moved move_to_owners(const KeyTensors& names, StoredEntries& stored,
                       const ListLoad::WasLoaded& was_loaded) {
    const Communicator& shards = groups_.shards;
    const bool has_rows = names.sightings == nullptr;
    const std::int64_t count = std::ssize(stored.keys);
    Vector<KeyEntry> loaded;
    Vector<int> owners;
    shards.together([&] {
      if (!was_loaded(names.last_steps))
        Kokkos::deep_copy(space_, stored.last_steps, shard_->steps);
      if (!has_rows && !was_loaded(names.sightings)) stored.sightings = {};
      loaded = allocate<KeyEntry>("weft::table::loaded_keys", count);
      owners = allocate<int>("weft::table::loaded_keys", count);
      write_entries(space_, stored, shard_->steps, shards.size(), loaded.data(), owners.data());
    });
    Migration migration(shards, space_);
    migration.plan(owners.data(), count,
                   std::max<std::int64_t>(sizeof(KeyEntry), shard_->row_bytes()));
    stored = {};

    Moved moved;
    const std::int64_t end = count + migration.arrivals();
    shards.together([&] {
      check_item_count(end);
      moved = {allocate<KeyEntry>("weft::table::loaded_keys", end),
               allocate<std::int32_t>("weft::table::free_rows",
                                      count - std::ssize(migration.staying()))};
      for (RowArray& array : arrays_) {
        if (has_rows && (1 + end) * array.width > std::ssize(array.values))
          grow_array(space_, array, 1 + count, 1 + end);
      }
    });
    const auto* const own = reinterpret_cast<const std::byte*>(loaded.data());
    copy_rows(space_, {own, sizeof(KeyEntry)}, {0, count},
              reinterpret_cast<std::byte*>(moved.entries.data()));
    migration.move(own, sizeof(KeyEntry),
                   reinterpret_cast<std::byte*>(moved.entries.data() + count));
    for (const RowArray& array : arrays_) {
      std::byte* const first = array.bytes() + array.row_bytes();
      if (has_rows) migration.move(first, array.row_bytes(), first + count * array.row_bytes());
    }
    settle_entries(space_, moved.entries, shards.rank(), shards.size(), moved.free_rows.data(),
                   has_rows);
    wait_for_kernels(space_);
    return moved;
  }

  std::shared_ptr<Shard> shard_;
  const ShardGroups& groups_;
  Space space_;
  StoredEntries rows_;
  StoredEntries waiting_;
  std::vector<RowArray> arrays_;
};

}  // namespace

ListLoad room_to_load_keys(const std::shared_ptr<Shard>& shard, std::int64_t rows,
                           std::int64_t waiting) {
  const auto load = std::make_shared<KeyedLoad>(shard);
  return {load->make_room(rows, waiting),
          [load](const ListLoad::WasLoaded& was_loaded) { load->finish(was_loaded); }};
}

}  // namespace weft::detail
