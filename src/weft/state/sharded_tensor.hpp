#pragma once

#include <cstdint>
#include <vector>

#include "weft/core/element_type.hpp"

namespace weft {

/// One number for each axis of a tensor. A scalar has none.
using Shape = std::vector<std::int64_t>;

/// A rectangular part of a tensor, in global coordinates.
struct Box {
  Shape offset;
  Shape shape;
};

/// This rank's piece of a tensor that is spread over many. A description only: it owns nothing.
struct ShardedTensor {
  ElementType type = ElementType::f32;
  Shape global_shape;
  Box box;

  /// Host memory that holds the box in row-major order. May be null for an empty box.
  void* host_data = nullptr;

  /// Among ranks that hold the same values, replica 0 saves them. All replicas load.
  int replica_id = 0;
};

}  // namespace weft
