#include "weft/checkpoint/detail/loading/loading.hpp"

#include "weft/checkpoint/detail/loading/shared_reads.hpp"

namespace weft::detail {
namespace {

using Tasks = std::vector<const ReadTask*>;
using Wanted = std::vector<std::pair<Region, Destination>>;

bool is_for_others(const ReadTask& task, int own_rank) {
  return std::ranges::any_of(task.demands, [&](const Demand& demand) {
    return std::ranges::any_of(demand.takers,
                               [&](const Taker& taker) { return taker.rank != own_rank; });
  });
}

Wanted wanted_of(const ReadTask& task, std::span<const Item> items) {
  Wanted wanted;
  for (const Demand& demand : task.demands) {
    for (const Taker& taker : demand.takers) {
      wanted.emplace_back(demand.box,
                          destination_in(items[static_cast<std::size_t>(taker.item)], demand.box));
    }
  }
  return wanted;
}

void read_slab(const Item& slab, const Tasks& tasks, BlockReader& reader, Filler& filler) {
  for (const ReadTask* task : tasks) {
    if (const auto box = intersect(task->box, slab.box))
      filler.read_box(reader, *task, *box, destination_in(slab, *box));
  }
}

void load_stream(const Item& item, bool has_grown, const Tasks& tasks, BlockReader& reader,
                 DeferredFailure& failure) {
  Filler filler(false);
  std::vector<std::byte> bytes;
  for (std::int64_t round = 0; round < item.stream->rounds(); ++round) {
    Item slab = item;
    slab.box = slab_of(item, round);
    bytes.resize(static_cast<std::size_t>(volume(slab.box.shape) * item.memory.width));
    if (has_grown) item.stream->save(round, bytes);
    slab.memory = row_major(bytes.data(), item.memory.width, slab.box.shape);
    failure.attempt([&] { read_slab(slab, tasks, reader, filler); });
    item.stream->load(round, bytes);
  }
  item.stream->finish_load();
}

bool is_numeric(const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error.kind() == Error::Kind::numeric;
  } catch (...) {
    return false;
  }
  return false;
}

}  // namespace

void load_items(const Communicator& ranks, const LoadOrders& orders, Inventory& inventory,
                BlockReader& reader) {
  std::vector<Item>& items = inventory.items;
  std::int64_t total = 0;
  for (const Item& item : items) total += volume(item.box.shape) * item.memory.width;
  Filler filler(total > beyond_caches);
  ranks.together([&] {
    for (const auto& [item, bytes] : orders.object_sizes) inventory.make_room(items[item], bytes);
    for (const std::size_t item : orders.resized) {
      if (items[item].stream == nullptr) filler.fill_with_zeros(items[item].memory);
    }
  });

  Tasks shared;
  Tasks own;
  std::map<std::size_t, Tasks> of_streams;
  for (const ReadTask& task : orders.tasks) {
    const auto item = static_cast<std::size_t>(task.demands.front().takers.front().item);
    if (is_for_others(task, ranks.rank())) {
      shared.push_back(&task);
    } else {
      (items[item].stream != nullptr ? of_streams[item] : own).push_back(&task);
    }
  }
  DeferredFailure failure;
  share_reads(ranks, shared, items, reader, filler, failure);
  for (const std::size_t item : inventory.streams()) {
    if (!orders.skipped.contains(item))
      load_stream(items[item], std::ranges::count(orders.resized, item) != 0, of_streams[item],
                  reader, failure);
  }
  failure.attempt([&] {
    for (const ReadTask* task : own) filler.read(reader, *task, wanted_of(*task, items));
  });
  // Damage comes first: to a rank that was passed those bytes, it may look like a value too large.
  ranks.throw_if_any_failed(is_numeric(failure.get()) ? nullptr : failure.get());
  ranks.throw_if_any_failed(failure.get());
}

}  // namespace weft::detail
