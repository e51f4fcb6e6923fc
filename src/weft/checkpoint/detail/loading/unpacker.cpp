#include "weft/checkpoint/detail/loading/unpacker.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/convert.hpp"

namespace weft::detail {
namespace {

std::byte* with_room(std::vector<std::byte>& buffer, std::int64_t bytes) {
  if (std::ssize(buffer) < bytes) buffer.resize(static_cast<std::size_t>(bytes));
  return buffer.data();
}

void read_in_place(BlockReader& reader, const ReadTask& task, std::int64_t block, std::byte* place,
                   bool is_bulk) {
  if (is_bulk) return reader.read_in_bulk(task, block, place);
  reader.read(task, block, place);
}

}  // namespace

Destination destination_in(const Item& item, const Region& part) {
  return {item.key, item.facts.type,
          item.facts.is_object ? item.memory : item.memory.within(item.box, part)};
}

Strided source_in(std::byte* buffer, const ReadTask& task, std::int64_t first, const Region& part) {
  Strided piece = row_major(buffer, size_of(task.type), task.box.shape);
  piece.origin = -first * piece.width;
  return piece.within(task.box, part);
}

void Unpacker::unpack(const Destination& destination, ElementType stored, Run run,
                      const std::byte* dense) {
  if (stored == destination.type) return writer_.scatter(dense, destination.memory, run);
  std::byte* const converted = with_room(converted_, run.count * destination.memory.width);
  CastLosses lost;
  if (!convert(stored, dense, destination.type, converted, run.count, &lost)) {
    fail(Error::Kind::numeric, "a value of '{}' does not fit in {}; load it as {}", destination.key,
         name_of(destination.type), name_of(stored));
  }
  if (lost.too_large + lost.zeroed > 0) {
    CastLosses& all = losses[std::string(destination.key)];
    all = {all.too_large + lost.too_large, all.zeroed + lost.zeroed};
  }
  writer_.scatter(converted, destination.memory, run);
}

void Unpacker::unpack(const Destination& destination, ElementType stored, Run run,
                      const Strided& source) {
  if (const std::byte* const dense = source.place_of(run))
    return unpack(destination, stored, run, dense);
  if (std::byte* const place = place_for(destination, stored, run))
    return writer_.gather(source, run, place);
  std::byte* const packed = with_room(packed_, run.count * source.width);
  packer_.gather(source, run, packed);
  unpack(destination, stored, run, packed);
}

void Unpacker::zero(const Strided& memory) {
  const std::int64_t count = volume(memory.shape);
  const std::int64_t step = std::min<std::int64_t>(count, 1 << 18);
  const std::vector<std::byte> zeros(static_cast<std::size_t>(step * memory.width));
  for (std::int64_t first = 0; first < count; first += step) {
    writer_.scatter(zeros.data(), memory, {first, std::min(step, count - first)});
  }
}

void Unpacker::read_box(BlockReader& reader, ReadTask task, const Region& box,
                        const Destination& destination) {
  const std::int64_t per_block = reader.block_bytes() / size_of(task.type);
  task.first_block = position_in(task.box, box.offset) / per_block;
  task.end_block = position_in(task.box, element_at(box, volume(box.shape) - 1)) / per_block + 1;
  const std::pair wanted(box, destination);
  read(reader, task, {&wanted, 1});
}

void Unpacker::read(BlockReader& reader, const ReadTask& task,
                    std::span<const std::pair<Region, Destination>> wanted) {
  for (std::int64_t block = task.first_block; block < task.end_block; ++block) {
    const Run in_block = reader.run_of(task, block);
    std::byte* bytes = nullptr;
    for (const auto& [box, destination] : wanted) {
      const Run run = run_within(box, task.box, in_block);
      if (run.count == 0) continue;
      if (bytes == nullptr) {
        bytes = run.count == in_block.count ? place_for(destination, task.type, run) : nullptr;
        if (bytes != nullptr) {
          read_in_place(reader, task, block, bytes, is_bulk_);
          continue;
        }
        bytes = with_room(block_, reader.block_bytes());
        reader.read(task, block, bytes);
      }
      unpack(destination, task.type, run, source_in(bytes, task, in_block.first, box));
    }
  }
}

}  // namespace weft::detail
