#include "weft/checkpoint/detail/conversion/part_reader.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/reshard/detail/box_tree.hpp"

namespace weft::detail {

std::span<std::byte> PartReader::room_for(std::int64_t bytes) {
  if (std::ssize(buffer_) < bytes) buffer_.resize(static_cast<std::size_t>(bytes));
  return std::span(buffer_).first(static_cast<std::size_t>(bytes));
}

void PartReader::read_object(const TargetPart& part, const Sink& sink) {
  const ReadTask task = task_for(part.entry->source_key, *part.stored, part.piece);
  for (std::int64_t block = 0; block < divide_up(part.bytes, source_.block_bytes()); ++block) {
    const auto room = room_for(source_.run_of(task, block).count);
    source_.read(task, block, room.data());
    sink(room);
  }
}

// Pieces that lie side by side are read in turn, and each turn may repeat one block. So the more
// there are, the larger a portion is.
void PartReader::read_elements(const TargetPart& part, Run run, const Sink& sink) {
  if (run.count == 0) return;
  if (std::exchange(last_entry_, part.entry) != part.entry) side_by_side_ = 1;
  const std::string& key = part.entry->source_key;
  const StoredTensor& stored = *part.stored;
  const BoxTree tree(stored.boxes);
  std::vector<std::size_t> found;
  const ElementType type = part.entry->facts.type;
  const std::int64_t width = std::max(size_of(type), size_of(stored.facts.type));
  for (std::int64_t first = run.first; first < run.first + run.count;) {
    const std::int64_t portion =
        granularity().chunk_bytes *
        (side_by_side_ == 1 ? 1 : std::min<std::int64_t>(4 * side_by_side_, 64));
    const std::int64_t end = std::min(first + portion / width, run.first + run.count);
    const auto room = room_for((end - first) * size_of(type));
    std::byte* target = room.data();
    side_by_side_ = 1;
    for (const Region& box : boxes_of_run(part.box, first, end)) {
      const Strided memory = row_major(target, size_of(type), box.shape);
      tree.find(box, found);
      for (const std::size_t piece : found) {
        const Region common = intersect(stored.boxes[piece], box).value();
        unpacker_.read_box(source_, task_for(key, stored, piece), common,
                           {key, type, memory.within(box, common)});
      }
      side_by_side_ = std::max<std::int64_t>(side_by_side_, std::ssize(found));
      target += volume(box.shape) * size_of(type);
    }
    sink(room);
    first = end;
  }
}

CastLosses PartReader::take_losses() {
  CastLosses all;
  for (const auto& [key, lost] : std::exchange(unpacker_.losses, {}))
    all = {all.too_large + lost.too_large, all.zeroed + lost.zeroed};
  return all;
}

}  // namespace weft::detail
