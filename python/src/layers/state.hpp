#pragma once

#include <deque>

#include "runtime/handle.hpp"
#include "runtime/session.hpp"
#include "values/arrays.hpp"
#include "weft/state/state.hpp"

namespace weft::python {

/// A State, with all that it points at.
struct OwningState {
  OwningState() = default;
  OwningState(const OwningState&) = delete;
  OwningState& operator=(const OwningState&) = delete;
  ~OwningState() {
    if (!may_call()) destroy_later(std::make_shared<State>(std::move(state)));  // it has Views
  }

  std::vector<std::shared_ptr<const void>> owners;
  std::deque<CommonValue> values;
  std::deque<std::string> objects;
  State state;
};

/// A block of the global tensor, at this offset.
struct Block {
  Shape global_shape;
  Shape offset;
  bool is_main = true;  ///< Of its replicas.

  [[nodiscard]] ShardedTensor of(TensorData data) const {
    return ShardedTensor::at_offset(std::move(data), global_shape, offset,
                                    {.replica_id = is_main ? 0 : 1});
  }
};

/// Adds a Loader, a Table or an optimizer.
template <class T>
void describe(const Handle<T>& part, OwningState& owner, const std::string& name) {
  local([&] { owner.state.add(name, *part); });
  owner.owners.push_back(part.share());
}

}  // namespace weft::python
