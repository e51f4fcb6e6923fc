#include "weft/embedding/keyed_table.hpp"

#include "weft/embedding/detail/keyed/keyed_rows.hpp"

namespace weft {

KeyedTable::KeyedTable(const Communicator& shards, const KeyedTableOptions& options,
                       const Optimizer& optimizer, const Space& space)
    : KeyedTable(detail::make_keyed_shard(shards, options, optimizer, space), options.precision) {}

KeyCounts KeyedTable::count_keys() const {
  return shard_->keyed->count_on_all_shards();
}

}  // namespace weft
