#include "weft/reshard/detail/transfers.hpp"

#include <algorithm>
#include <vector>

#include "weft/core/detail/arithmetic.hpp"

namespace weft::detail {
namespace {

/// Different overlaps may share elements. A rank packs each, so beyond this many layers of them
/// every receiver fetches for itself.
constexpr std::int64_t most_layers = 16;

/// An overlap, and the blocks from its first element to its last.
struct BlockRange {
  const Overlap* overlap;
  std::int64_t first;
  std::int64_t end;
};

bool has_too_many_layers(const Region& piece, std::span<const Overlap* const> overlaps, Run run) {
  if (std::ssize(overlaps) <= most_layers) return false;
  std::int64_t packed = 0;
  for (const Overlap* overlap : overlaps) packed += run_within(overlap->box, piece, run).count;
  return packed > most_layers * run.count;
}

std::vector<int> ranks_in(std::span<const Overlap* const> overlaps) {
  std::vector<int> ranks;
  for (const Overlap* overlap : overlaps) {
    for (const Receiver& receiver : overlap->receivers) ranks.push_back(receiver.rank);
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

}  // namespace

// Sweeps along the piece, and cuts it wherever the set of overlaps changes.
void TransferPlanner::plan(const Region& piece, std::int64_t width,
                           std::span<const Overlap> overlaps, const Emit& emit) {
  const std::int64_t per_block = block_bytes_ / width;
  std::vector<BlockRange> ranges;
  for (const Overlap& overlap : overlaps) {
    const std::int64_t first = position_in(piece, overlap.box.offset);
    const std::int64_t last =
        position_in(piece, element_at(overlap.box, volume(overlap.box.shape) - 1));
    ranges.push_back({&overlap, first / per_block, last / per_block + 1});
  }
  std::ranges::stable_sort(ranges, {}, &BlockRange::first);
  std::vector<BlockRange> open;
  std::vector<const Overlap*> wanted;
  std::int64_t end = 0;
  for (auto next = ranges.begin(); next != ranges.end() || !open.empty();) {
    const std::int64_t first = open.empty() ? next->first : end;
    while (next != ranges.end() && next->first == first) open.push_back(*next++);
    end = next != ranges.end() ? next->first : INT64_MAX;
    wanted.clear();
    for (const BlockRange& range : open) {
      end = std::min(end, range.end);
      wanted.push_back(range.overlap);
    }
    assign(piece, width, {-1, first, end, wanted}, emit);
    std::erase_if(open, [&](const BlockRange& range) { return range.end == end; });
  }
}

void TransferPlanner::assign(const Region& piece, std::int64_t width, Transfer stretch,
                             const Emit& emit) {
  const auto give = [&](const Transfer& transfer) {
    workloads_.add(transfer.rank,
                   std::min(transfer.end_block * block_bytes_, volume(piece.shape) * width) -
                       transfer.first_block * block_bytes_);
    emit(transfer);
  };
  const std::int64_t first = stretch.first_block;
  const std::int64_t blocks = stretch.end_block - first;
  const std::int64_t per_block = block_bytes_ / width;
  if (has_too_many_layers(piece, stretch.overlaps, {first * per_block, blocks * per_block})) {
    for (const Overlap* overlap : stretch.overlaps) {
      for (const Receiver& receiver : overlap->receivers) {
        const Overlap own{overlap->box, {receiver}};
        const Overlap* const only = &own;
        give({receiver.rank, first, stretch.end_block, {&only, 1}});
      }
    }
    return;
  }
  std::vector<int> ranks = ranks_in(stretch.overlaps);
  if (is_near && std::ranges::any_of(ranks, is_near)) std::erase_if(ranks, std::not_fn(is_near));
  const std::int64_t parts = std::clamp<std::int64_t>(
      blocks * block_bytes_ / share_bytes_, 1, std::min<std::int64_t>(blocks, std::ssize(ranks)));
  workloads_.choose(std::span(ranks), parts, std::identity());
  for (std::int64_t part = 0; part < parts; ++part) {
    give({ranks[static_cast<std::size_t>(part)], first + slice_start(blocks, part, parts),
          first + slice_start(blocks, part + 1, parts), stretch.overlaps});
  }
}

}  // namespace weft::detail
