#include "weft/checkpoint/detail/saving/file_plan.hpp"

#include <tuple>
#include <unordered_map>

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"

namespace weft::detail {
namespace {

bool can_join(const Item& item) {
  return item.stream == nullptr && !item.facts.is_object;
}

// Boxes that follow one another on the first axis, such as a stack of layers, become one piece.
// Each would otherwise need a file of its own.
std::vector<PlannedPiece> pieces_of(std::span<const Item> items, std::vector<Slice>& slices) {
  std::ranges::sort(slices, [&](const Slice& left, const Slice& right) {
    const Item& one = items[left.item];
    const Item& other = items[right.item];
    // Wider types come first, which aligns them all.
    const auto order =
        std::pair(other.memory.width, one.key) <=> std::pair(one.memory.width, other.key);
    if (std::is_neq(order)) return std::is_lt(order);
    return stacking_order(left.box, right.box);
  });
  std::vector<PlannedPiece> pieces;
  for (const Slice& slice : slices) {
    const Item& item = items[slice.item];
    PlannedPiece* const last = pieces.empty() ? nullptr : &pieces.back();
    const Item* const before = last != nullptr ? &items[last->slices.back().item] : nullptr;
    if (before != nullptr && before->key == item.key && can_join(*before) && can_join(item) &&
        can_stack(last->box, slice.box)) {
      last->box.shape[0] += slice.box.shape[0];
    } else {
      pieces.push_back({slice.box, {}, {}});
    }
    pieces.back().slices.push_back(slice);
    pieces.back().location.bytes +=
        item.facts.is_object ? item.memory.shape[0] : volume(slice.box.shape) * item.memory.width;
  }
  return pieces;
}

}  // namespace

std::vector<Slice> slices_in(const PeerMessages& answers) {
  std::vector<Slice> slices;
  for (const auto& [rank, message] : answers) {
    for (Decoder in(message.bytes()); in.has_more();) {
      Slice& slice =
          slices.emplace_back(Slice{static_cast<std::size_t>(in.number()), take_region(in)});
      if (!in.flag()) continue;
      slice.twin = in.small_number();
      slice.twin_item = static_cast<std::size_t>(in.number());
    }
  }
  return slices;
}

// A safetensors file holds a name only once, so a rank's k-th piece of a tensor goes in its k-th
// file.
std::vector<PlannedFile> plan_files(std::span<const Item> items, std::vector<Slice> slices,
                                    FileId first) {
  struct PendingFile {
    PlannedFile file;
    SafetensorsHeader header;
    std::int64_t blocks = 0;
  };
  std::vector<PendingFile> pending;
  std::unordered_map<std::string, std::size_t> pieces_named;
  for (PlannedPiece& piece : pieces_of(items, slices)) {
    const Item& item = items[piece.slices.front().item];
    const std::string name = entry_name(item.key, item.facts, piece.box);
    const std::size_t part = pieces_named[name]++;
    if (part == pending.size())
      pending.emplace_back().file.id = {first.rank, first.part + static_cast<int>(part)};
    auto& [file, header, blocks] = pending[part];
    const std::int64_t bytes = piece.location.bytes;
    header.add(name, item.facts, piece.box, bytes);
    piece.location = {file.id, file.bytes, bytes, blocks};
    file.bytes += bytes;
    blocks += divide_up(bytes, granularity().block_bytes);
    file.pieces.push_back(std::move(piece));
  }
  std::vector<PlannedFile> files;
  for (auto& [file, header, blocks] : pending) {
    file.header = header.finish(blocks);
    file.bytes += std::ssize(file.header);
    for (PlannedPiece& piece : file.pieces) piece.location.position += std::ssize(file.header);
    files.push_back(std::move(file));
  }
  return files;
}

PeerMessages placements_of(std::span<const Item> items, std::span<const PlannedFile> files,
                           const Planners& planners) {
  PeerMessages messages;
  for (const PlannedFile& file : files) {
    for (const PlannedPiece& piece : file.pieces) {
      const Item& item = items[piece.slices.front().item];
      Encoder& out = messages[planners.rank_for(item.key)];
      put_facts(out.text(item.key), item.facts);
      put_region(out, piece.box);
      put_location(out, piece.location);
    }
  }
  return messages;
}

std::string index_from(const PeerMessages& placements) {
  Index index;
  for (const auto& [rank, message] : placements) {
    for (Decoder in(message.bytes()); in.has_more();) {
      const std::string_view key = in.text();
      const TensorFacts facts = take_facts(in);
      auto place = index.lower_bound(key);
      if (place == index.end() || place->first != key)
        place = index.emplace_hint(place, key, StoredTensor{facts});
      place->second.boxes.push_back(take_region(in));
      place->second.locations.push_back(take_location(in));
    }
  }
  return encode_index(index);
}

}  // namespace weft::detail
