#pragma once

#include <algorithm>

#include "weft/reshard/detail/flat_state.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {

/// A streamed item has no memory of its own. While this lives, the one under `key` has host memory.
class StreamInMemory {
 public:
  StreamInMemory(FlatState& flat, const std::string& key) {
    const auto found = std::ranges::find_if(
        flat.items, [&](const Item& item) { return item.stream != nullptr && item.key == key; });
    if (found == flat.items.end()) return;
    item_ = &*found;
    const std::int64_t width = item_->memory.width;
    bytes_ = allocate_staging(volume(item_->box.shape) * width, false);
    item_->memory = row_major(bytes_.get(), width, item_->box.shape);
  }

  // Both are collective over the stream's ranks.
  void fill_from_stream() const {
    for (std::int64_t round = 0; round < rounds(); ++round) item_->stream->save(round, slab(round));
  }

  void write_to_stream() const {
    for (std::int64_t round = 0; round < rounds(); ++round) item_->stream->load(round, slab(round));
    if (item_ != nullptr) item_->stream->finish_load();
  }

 private:
  [[nodiscard]] std::int64_t rounds() const {
    return item_ != nullptr ? item_->stream->rounds() : 0;
  }

  [[nodiscard]] std::span<std::byte> slab(std::int64_t round) const {
    const Region box = slab_of(*item_, round);
    return {bytes_.get() + item_->memory.within(item_->box, box).origin,
            static_cast<std::size_t>(volume(box.shape) * item_->memory.width)};
  }

  Item* item_ = nullptr;
  std::shared_ptr<std::byte> bytes_;
};

}  // namespace weft::detail
