#include "weft/checkpoint/detail/conversion/share.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"

namespace weft::detail {
namespace {

/// The box of each share that has some of an entry, which starts at byte `start` of `total`.
/// Objects and small tensors go whole to one share. Others are cut on their first long axis.
std::map<int, Region> boxes_of(const TargetTensor& entry, std::int64_t start, std::int64_t total,
                               int shares) {
  const std::int64_t each = divide_up(total + 1, shares);
  const Region whole = whole_of(entry.facts.shape);
  if (entry.facts.is_object || entry.bytes <= std::max<std::int64_t>(granularity().share_bytes, 16))
    return {{static_cast<int>((start + entry.bytes / 2) / each), whole}};
  std::size_t axis = 0;
  while (whole.shape[axis] == 1) ++axis;
  const std::int64_t rows = whole.shape[axis];
  const std::int64_t row_bytes = entry.bytes / rows;
  std::map<int, Region> boxes;
  for (std::int64_t row = 0; row < rows;) {
    const std::int64_t share = (start + row * row_bytes) / each;
    Region& box = boxes[static_cast<int>(share)] = whole;
    box.offset[axis] = row;
    row = std::min(rows, divide_up((share + 1) * each - start, row_bytes));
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

/// Replaces each part that stands for a grid by its objects.
void attach_source(Share& share) {
  for (TargetPart& part : std::exchange(share.parts, {})) {
    const StoredTensor& stored = share.index.at(part.entry->source_key);
    part.stored = &stored;
    if (!stored.facts.is_object) share.parts.push_back(part);
    for (; stored.facts.is_object && part.piece < stored.boxes.size(); ++part.piece) {
      part.box = stored.boxes[part.piece];
      part.bytes = stored.locations[part.piece].bytes;
      share.parts.push_back(part);
    }
  }
}

}  // namespace

// Consecutive shares read best. But what a launch leaves is consecutive too, so it is dealt out.
int ShareOwners::rank_of(int share) const {
  if (is_resumed) return share % ranks.size();
  return static_cast<int>(std::int64_t{share} * ranks.size() / shares);
}

ShareMessages ShareOwners::exchange(const ShareMessages& outgoing) const {
  PeerMessages by_rank;
  for (const auto& [from, messages] : outgoing) {
    for (const auto& [to, message] : messages)
      by_rank[rank_of(to)].number(to).number(from).text(message.bytes());
  }
  by_rank = sparse_all_to_all(ranks, by_rank);
  ShareMessages incoming;
  for (const auto& [rank, message] : by_rank) {
    for (Decoder in(message.bytes()); in.has_more();) {
      PeerMessages& received = incoming[in.small_number()];
      const int from = in.small_number();
      received[from].bytes() += in.text();
    }
  }
  return incoming;
}

std::map<int, Share> own_shares(const OpenCheckpoint& source, const TargetContents& selection,
                                const ShareOwners& owners) {
  std::map<int, Share> shares;
  for (int number = 0; number < owners.shares; ++number) {
    if (owners.rank_of(number) == owners.ranks.rank()) shares.try_emplace(number);
  }
  ShareMessages pieces;  // one planner has all of a tensor's, so the sender does not matter
  std::int64_t start = 0;
  for (const TargetTensor& entry : selection.entries) {
    const auto planned = source.index.find(entry.source_key);
    for (const auto& [number, box] : boxes_of(entry, start, selection.bytes, owners.shares)) {
      if (const auto own = shares.find(number); own != shares.end()) {
        own->second.parts.push_back(
            {&entry, nullptr, number, box, volume(box.shape) * size_of(entry.facts.type)});
      }
      if (planned != source.index.end())
        put_tensor(pieces[0][number], entry.source_key, pieces_in(planned->second, box));
    }
    start += entry.bytes;
  }
  pieces = owners.exchange(pieces);
  for (auto& [number, share] : shares) {
    share.index = tensors_in(pieces[number]);
    attach_source(share);
  }
  return shares;
}

}  // namespace weft::detail
