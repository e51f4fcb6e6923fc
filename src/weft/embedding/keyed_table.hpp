#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "weft/embedding/table.hpp"

namespace weft {

/// The first six are as in TableOptions.
struct KeyedTableOptions {
  int dim = 0;
  std::optional<Communicator> replicas = std::nullopt;

  /// The first weights of a row are a function of `seed` and its key.
  std::optional<float> initial_range = std::nullopt;
  std::uint64_t seed = 0;

  Precision precision = Precision::by_row;
  ElementType wire = ElementType::f32;

  /// Each id that a step has a gradient for is a *sighting* of its key. A key gets its row, and its
  /// first update, in the step that brings it to this many. Until then it is *waiting*.
  int admit_after = 1;

  /// A key is dropped once this many steps have passed without a sighting. That is checked after
  /// every `max(expire_after / 8, 1)`th step.
  std::optional<std::int64_t> expire_after = std::nullopt;

  /// If a step leaves more rows than this on all shards together, those that were sighted longest
  /// ago are dropped, until `capacity - capacity / 16` are left. So too for the waiting keys.
  std::optional<std::int64_t> capacity = std::nullopt;

  /// Room is made for this many on all shards together, so that they are never copied to grow.
  std::int64_t expected_rows = 0;
};

struct KeyCounts {
  std::int64_t rows = 0;
  std::int64_t waiting = 0;
};

/// A Table whose ids are any 64-bit keys, and which grows as steps name them. A signed id stands
/// for the key with the bits of its 64-bit value.
///
/// A key without a row reads as its first weights, and a lookup alone changes nothing. Which keys
/// have rows depends on the steps alone: not on the ranks, nor on when it is saved.
///
/// `describe` adds `name.keys`, and `name.weight` and the optimizer's state with a row for each
/// key. An ItemList with a column "weight" can load those.
class KeyedTable : public Table {
 public:
  /// Collective; all ranks give the same options.
  KeyedTable(const Communicator& shards, const KeyedTableOptions& options,
             const Optimizer& optimizer, const Space& space = {});

  /// On all shards together. Collective.
  [[nodiscard]] KeyCounts count_keys() const;

 private:
  KeyedTable(const std::shared_ptr<detail::Shard>& shard, Precision precision)
      : Table(shard, precision), shard_(shard) {}

  // Its rows have no numbers. Through a Table, these throw.
  using Table::local_weights;
  using Table::partition;
  using Table::rows;

  std::shared_ptr<detail::Shard> shard_;
};

}  // namespace weft
