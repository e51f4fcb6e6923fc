#include "weft/reshard/detail/items.hpp"

#include <algorithm>

namespace weft::detail {

PeerMessages describe_items(std::span<const Item> items, const Planners& planners) {
  PeerMessages messages;
  std::int64_t number = 0;
  for (const Item& item : items) {
    Encoder& out = messages[planners.rank_for(item.key)];
    put_facts(out.text(item.key), item.facts);
    put_region(out.number(number++), item.box);
    out.flag(item.is_main).flag(item.may_resize).flag(item.stream != nullptr);
    out.flag(item.is_of_list);
  }
  return messages;
}

void for_each_descriptor(
    const PeerMessages& messages,
    const std::function<void(std::string_view, const TensorFacts&, const Descriptor&)>& take) {
  for (const auto& [rank, message] : messages) {
    for (Decoder in(message.bytes()); in.has_more();) {
      const std::string_view key = in.text();
      const TensorFacts facts = take_facts(in);
      take(key, facts,
           {rank, in.number(), take_region(in), in.flag(), in.flag(), in.flag(), in.flag()});
    }
  }
}

Region slab_of(const Item& item, std::int64_t round) {
  Region slab = item.box;
  const std::int64_t skipped = std::min(round * item.stream->slab_rows(), slab.shape[0]);
  slab.offset[0] += skipped;
  slab.shape[0] = std::min(item.stream->slab_rows(), slab.shape[0] - skipped);
  return slab;
}

}  // namespace weft::detail
