#pragma once

#include "weft/embedding/detail/keyed/keyed_rows.hpp"

// A keyed table is stored as two lists, each in the order of its hashes: the keys that have rows,
// and the waiting ones. So a rank saves just what it holds, and holds nearly all that it loads.
namespace weft::detail {

/// The names of a list's tensors.
struct KeyTensors {
  const char* keys;
  const char* last_steps;
  const char* sightings;  ///< Null for the keys that have rows.
};

inline constexpr KeyTensors tensors_of_rows{"keys", "last_steps", nullptr};
inline constexpr KeyTensors tensors_of_waiting{"waiting.keys", "waiting.last_steps",
                                               "waiting.sightings"};

inline Shape shape_of_a_row(const RowArray& array) {
  return array.has_columns ? Shape{array.width} : Shape();
}

/// Collective.
std::vector<Piece> keyed_pieces_to_save(const std::shared_ptr<Shard>& shard);

/// Local.
ListLoad room_to_load_keys(const std::shared_ptr<Shard>& shard, std::int64_t rows,
                           std::int64_t waiting);

/// Local.
inline void describe_keyed(State& state, const std::string& name,
                           const std::shared_ptr<Shard>& shard) {
  const ShardGroups& groups = shard->router.groups;
  const auto load = [shard](std::span<const std::int64_t> lengths) {
    return room_to_load_keys(shard, lengths[0], lengths[1]);
  };
  contents_of(state).lists.emplace_back(name,
                                        ListPart{groups.shards.size() * groups.copies(),
                                                 {tensors_of_rows.keys, tensors_of_waiting.keys},
                                                 [shard] { return keyed_pieces_to_save(shard); },
                                                 load});
  state.add(name + ".steps", shard->steps);
  state.record(name, "keys", shard->keyed->rules.to_string());
}

}  // namespace weft::detail
