#include "weft/checkpoint/detail/loading/loading.hpp"

#include "weft/checkpoint/detail/loading/shared_reads.hpp"

namespace weft::detail {
namespace {

using Tasks = std::vector<const ReadTask*>;
using Wanted = std::vector<std::pair<Region, Destination>>;

bool is_for_others(const ReadTask& task, int own_rank) {
  return std::ranges::any_of(task.overlaps, [&](const Overlap& overlap) {
    return std::ranges::any_of(overlap.receivers,
                               [&](const Receiver& receiver) { return receiver.rank != own_rank; });
  });
}

Wanted wanted_of(const ReadTask& task, std::span<const Item> items) {
  Wanted wanted;
  for (const Overlap& overlap : task.overlaps) {
    for (const Receiver& receiver : overlap.receivers) {
      wanted.emplace_back(
          overlap.box, destination_in(items[static_cast<std::size_t>(receiver.item)], overlap.box));
    }
  }
  return wanted;
}

void read_slab(const Item& slab, const Tasks& tasks, BlockReader& reader, Unpacker& unpacker) {
  for (const ReadTask* task : tasks) {
    if (const auto box = intersect(task->box, slab.box))
      unpacker.read_box(reader, *task, *box, destination_in(slab, *box));
  }
}

LossesByKey load_stream(const Item& item, bool has_grown, const Tasks& tasks, BlockReader& reader,
                        DeferredFailure& failure) {
  Unpacker unpacker(false);
  std::vector<std::byte> bytes;
  for (std::int64_t round = 0; round < item.stream->rounds(); ++round) {
    Item slab = item;
    slab.box = slab_of(item, round);
    bytes.resize(static_cast<std::size_t>(volume(slab.box.shape) * item.memory.width));
    if (has_grown) item.stream->save(round, bytes);
    slab.memory = row_major(bytes.data(), item.memory.width, slab.box.shape);
    failure.attempt([&] { read_slab(slab, tasks, reader, unpacker); });
    item.stream->load(round, bytes);
  }
  item.stream->finish_load();
  return unpacker.losses;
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

LossesByKey load_items(const Communicator& ranks, const LoadInstructions& instructions,
                       FlatState& flat, BlockReader& reader) {
  std::vector<Item>& items = flat.items;
  std::int64_t total = 0;
  for (const Item& item : items) total += volume(item.box.shape) * item.memory.width;
  Unpacker unpacker(total > beyond_caches);
  ranks.together([&] {
    for (const auto& [item, bytes] : instructions.object_sizes) flat.make_room(items[item], bytes);
    for (const std::size_t item : instructions.resized) {
      if (items[item].stream == nullptr) unpacker.zero(items[item].memory);
    }
  });

  Tasks shared;
  Tasks own;
  std::map<std::size_t, Tasks> of_streams;
  for (const ReadTask& task : instructions.tasks) {
    const auto item = static_cast<std::size_t>(task.overlaps.front().receivers.front().item);
    if (is_for_others(task, ranks.rank())) {
      shared.push_back(&task);
    } else {
      (items[item].stream != nullptr ? of_streams[item] : own).push_back(&task);
    }
  }
  DeferredFailure failure;
  share_reads(ranks, shared, items, reader, unpacker, failure);
  for (const std::size_t item : flat.streams()) {
    if (!instructions.skipped.contains(item))
      unpacker.losses.merge(load_stream(items[item],
                                        std::ranges::count(instructions.resized, item) != 0,
                                        of_streams[item], reader, failure));
  }
  failure.attempt([&] {
    for (const ReadTask* task : own) unpacker.read(reader, *task, wanted_of(*task, items));
  });
  // Damage comes first: to a rank that was passed those bytes, it may look like a value too large.
  ranks.throw_if_any_failed(is_numeric(failure.get()) ? nullptr : failure.get());
  ranks.throw_if_any_failed(failure.get());
  return unpacker.losses;
}

}  // namespace weft::detail
