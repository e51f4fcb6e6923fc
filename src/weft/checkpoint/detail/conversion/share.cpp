#include "weft/checkpoint/detail/conversion/share.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/reshard/detail/box_tree.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_open_files = 128;

/// The box of each rank that has some of an entry, which starts at byte `start` of `total`. Objects
/// and small tensors go whole to one rank. Others are cut on their first long axis.
std::map<int, Region> boxes_of(const TargetTensor& entry, std::int64_t start, std::int64_t total,
                               int ranks) {
  const std::int64_t each = divide_up(total + 1, ranks);
  const Region whole = whole_of(entry.facts.shape);
  if (entry.facts.is_object || entry.bytes <= std::max<std::int64_t>(granularity().share_bytes, 16))
    return {{static_cast<int>((start + entry.bytes / 2) / each), whole}};
  std::size_t axis = 0;
  while (whole.shape[axis] == 1) ++axis;
  const std::int64_t rows = whole.shape[axis];
  const std::int64_t row_bytes = entry.bytes / rows;
  std::map<int, Region> boxes;
  for (std::int64_t row = 0; row < rows;) {
    const std::int64_t rank = (start + row * row_bytes) / each;
    Region& box = boxes[static_cast<int>(rank)] = whole;
    box.offset[axis] = row;
    row = std::min(rows, divide_up((rank + 1) * each - start, row_bytes));
    box.shape[axis] = row - box.offset[axis];
  }
  return boxes;
}

StoredTensor pieces_in(const StoredTensor& tensor, const Region& box) {
  StoredTensor found{tensor.facts};
  for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
    if (!intersect(tensor.boxes[piece], box)) continue;
    found.boxes.push_back(tensor.boxes[piece]);
    found.locations.push_back(tensor.locations[piece]);
    if (!tensor.addresses.empty()) found.addresses.push_back(tensor.addresses[piece]);
  }
  return found;
}

}  // namespace

Share::Share(OpenCheckpoint& source, const TargetContents& selection, Heartbeat& heartbeat)
    : selection_(selection), heartbeat_(heartbeat), reader_(source.new_reader(most_open_files)) {
  PeerMessages messages;
  std::vector<TargetPart> own;
  std::int64_t start = 0;
  for (const TargetTensor& entry : selection.entries) {
    const auto planned = source.index.find(entry.source_key);
    for (const auto& [rank, box] : boxes_of(entry, start, selection.bytes, ranks().size())) {
      if (rank == ranks().rank())
        own.push_back({&entry, box, volume(box.shape) * size_of(entry.facts.type)});
      if (planned != source.index.end())
        put_tensor(messages[rank], entry.source_key, pieces_in(planned->second, box));
    }
    start += entry.bytes;
  }
  index_ = tensors_in(sparse_all_to_all(ranks(), messages));
  for (const TargetPart& part : own) {
    const StoredTensor& stored = index_.at(part.entry->source_key);
    if (!stored.facts.is_object) parts_.push_back(part);
    for (std::size_t piece = 0; stored.facts.is_object && piece < stored.boxes.size(); ++piece)
      parts_.push_back({part.entry, stored.boxes[piece], stored.locations[piece].bytes, piece});
  }
}

void Share::run(const std::function<void()>& work) {
  heartbeat_.run("convert", selection_.bytes, work);
  reader_->require_sound(heartbeat_);
}

void Share::read_part(const TargetPart& part, const Sink& sink) {
  const std::string& key = part.entry->source_key;
  const StoredTensor& stored = index_.at(key);
  const auto room_for = [&](std::int64_t bytes) {
    if (std::ssize(buffer_) < bytes) buffer_.resize(static_cast<std::size_t>(bytes));
    return std::span(buffer_).first(static_cast<std::size_t>(bytes));
  };
  if (stored.facts.is_object) {
    const ReadTask task = task_for(key, stored, part.piece);
    for (std::int64_t block = 0; block < divide_up(part.bytes, reader_->block_bytes()); ++block) {
      const auto room = room_for(reader_->run_of(task, block).count);
      reader_->read(task, block, room.data());
      sink(room);
      heartbeat_.advance(std::ssize(room));
    }
    return;
  }
  const std::int64_t count = volume(part.box.shape);
  if (count == 0) return;

  // Pieces that lie side by side are read in turn, and each turn may repeat one block. So the more
  // there are, the larger a portion is.
  const BoxTree tree(stored.boxes);
  std::vector<std::size_t> found;
  const ElementType type = part.entry->facts.type;
  const std::int64_t width = std::max(size_of(type), size_of(stored.facts.type));
  for (std::int64_t first = 0, side_by_side = 1; first < count;) {
    const std::int64_t portion =
        granularity().chunk_bytes *
        (side_by_side == 1 ? 1 : std::min<std::int64_t>(4 * side_by_side, 64));
    const std::int64_t end = std::min(first + portion / width, count);
    const auto room = room_for((end - first) * size_of(type));
    std::byte* target = room.data();
    side_by_side = 1;
    for (const Region& box : boxes_of_run(part.box, first, end)) {
      const Strided memory = row_major(target, size_of(type), box.shape);
      tree.find(box, found);
      for (const std::size_t piece : found) {
        const Region common = intersect(stored.boxes[piece], box).value();
        unpacker_.read_box(*reader_, task_for(key, stored, piece), common,
                           {key, type, memory.within(box, common)});
      }
      side_by_side = std::max(side_by_side, std::ssize(found));
      target += volume(box.shape) * size_of(type);
    }
    sink(room);
    heartbeat_.advance(std::ssize(room));
    first = end;
  }
}

}  // namespace weft::detail
