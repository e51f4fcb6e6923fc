#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/reshard/detail/planners.hpp"
#include "weft/reshard/detail/tensor_facts.hpp"
#include "weft/state/detail/contents.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {

/// One box of a global tensor that this rank holds, or one object.
struct Item {
  std::string_view key;
  TensorFacts facts;
  Region box;
  Strided memory = {};  ///< For an object, its bytes, once it has any.
  bool is_main = true;
  bool may_resize = false;
  SlabStream* stream = nullptr;
  const ShardedObject* object = nullptr;
  bool is_of_list = false;  ///< Its number of rows may change from one save to the next.
};

/// An Item as a planner sees it.
struct Descriptor {
  int rank = 0;
  std::int64_t item = 0;
  Region box;
  bool is_main = true;
  bool may_resize = false;
  bool is_streamed = false;
  bool is_of_list = false;
};

/// Each item's description, for the planner of its key.
PeerMessages describe_items(std::span<const Item> items, const Planners& planners);

/// Calls `take` for each description in a planner's messages, in the order of the ranks.
void for_each_descriptor(
    const PeerMessages& messages,
    const std::function<void(std::string_view, const TensorFacts&, const Descriptor&)>& take);

/// The part of a streamed item that travels in `round`.
Region slab_of(const Item& item, std::int64_t round);

}  // namespace weft::detail
