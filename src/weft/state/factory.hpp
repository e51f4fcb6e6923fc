#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/state/sharded_tensor.hpp"

namespace weft {

/// Data that is stored in another form than it has in memory. Copy a parameter's factory, and
/// change `data` and `flat_range`, to describe its optimizer state.
struct Factory {
  struct Part {
    std::string key;
    ShardedTensor tensor;
  };

  TensorData data;

  /// Runs before every save and every load, with the key that the factory was added under. Parts
  /// may share a key, and may be slices of `data` or new Views.
  std::function<std::vector<Part>(const std::string& key, const Factory& self)> build;

  /// Runs after tensors and common state have loaded, to put the parts back in `data`. Slices of it
  /// need none.
  std::function<void(const std::vector<Part>& parts, const Factory& self)> merge = {};

  ReplicaId replica_id = {};
  std::optional<FlatRange> flat_range = {};
};

}  // namespace weft
