#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/state/sharded_tensor.hpp"

namespace weft {

/// Opaque bytes in one cell of a grid, such as a rank's own random state. They load only into the
/// same grid, so a job that must resume on other ranks should not depend on them.
struct ShardedObject {
  Shape global_shape;   ///< Of the grid.
  Shape global_offset;  ///< Of the cell.
  std::function<std::string()> save;
  std::function<void(std::string_view)> load;
  ReplicaId replica_id = {};

  /// For a `std::string`, or a trivially copyable value as its bytes. It must outlive the State.
  template <class T>
  requires std::is_same_v<T, std::string> || std::is_trivially_copyable_v<T>
  static ShardedObject of(T& value, Shape global_shape, Shape global_offset,
                          ReplicaId replica_id = {}) {
    ShardedObject object{
        std::move(global_shape), std::move(global_offset), {}, {}, std::move(replica_id)};
    if constexpr (std::is_same_v<T, std::string>) {
      object.save = [&value] { return value; };
      object.load = [&value](std::string_view bytes) { value = bytes; };
    } else {
      object.save = [&value] {
        return std::string(reinterpret_cast<const char*>(&value), sizeof value);
      };
      object.load = [&value](std::string_view bytes) {
        if (bytes.size() != sizeof value) {
          throw Error(Error::Kind::input, "it has " + std::to_string(bytes.size()) +
                                              " bytes, not " + std::to_string(sizeof value) +
                                              "; use the type that was saved");
        }
        std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
      };
    }
    return object;
  }
};

}  // namespace weft
