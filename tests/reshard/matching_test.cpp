#include "weft/reshard/detail/matching.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "support/boxes.hpp"
#include "weft/reshard/detail/transfers.hpp"

namespace weft::test {
namespace {

using detail::Descriptor;
using detail::Extents;
using detail::Overlap;
using detail::Region;

constexpr int ranks = 5;

TEST(BoxTree, FindsWhatAScanFinds) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    const Shape shape = random_shape(dice);
    std::vector<Region> boxes;
    for (int layer = 0; layer < 9; ++layer)
      std::ranges::copy(regions_of(random_cover(dice, shape)), std::back_inserter(boxes));
    const Region query = region_of(random_cover(dice, shape).back());
    std::vector<std::size_t> expected;
    for (std::size_t index = 0; index < boxes.size(); ++index) {
      if (detail::intersect(boxes[index], query)) expected.push_back(index);
    }
    std::vector<std::size_t> found;
    detail::BoxTree(boxes).find(query, found);
    std::ranges::sort(found);
    EXPECT_EQ(found, expected) << seed;
  }
}

/// Several covers of the tensor, with their boxes on random ranks. An item's number is its place.
std::vector<Descriptor> random_items(Dice& dice, const Shape& shape, int layers) {
  std::vector<Descriptor> items;
  for (int layer = 0; layer < layers; ++layer) {
    for (const Region& box : regions_of(random_cover(dice, shape)))
      items.push_back({dice.below(ranks), std::ssize(items), box});
  }
  return items;
}

/// Plans blocks of `per_block` elements, which are one byte each.
void plan_transfers(const detail::TargetSharding& target, const Region& piece,
                    std::int64_t per_block, const detail::TransferPlanner::Emit& emit) {
  detail::TransferPlanner planner({ranks, 0}, per_block, 2 * per_block);
  target.match(piece, [&](std::span<Overlap> overlaps) { planner.plan(piece, 1, overlaps, emit); });
}

/// The places in the piece of the elements of `part`.
std::vector<std::int64_t> places_in(const Region& piece, const Region& part) {
  std::vector<std::int64_t> places;
  places.reserve(static_cast<std::size_t>(detail::volume(part.shape)));
  for (std::int64_t at = 0; at < detail::volume(part.shape); ++at)
    places.push_back(detail::position_in(piece, detail::element_at(part, at)));
  return places;
}

using Received = std::multiset<std::pair<std::int64_t, std::int64_t>>;  // items, and places

void add_received(const Region& piece, std::int64_t per_block, const detail::Transfer& transfer,
                  Received& received) {
  for (const Overlap* overlap : transfer.overlaps) {
    for (const std::int64_t place : places_in(piece, overlap->box)) {
      const std::int64_t block = place / per_block;
      if (block < transfer.first_block || block >= transfer.end_block) continue;
      for (const detail::Receiver& receiver : overlap->receivers)
        received.emplace(receiver.item, place);
    }
  }
}

Received wanted_of(const Region& piece, const std::vector<Descriptor>& items) {
  Received wanted;
  for (const Descriptor& item : items) {
    const auto common = detail::intersect(piece, item.box);
    for (const std::int64_t place : common ? places_in(piece, *common) : Shape())
      wanted.emplace(item.item, place);
  }
  return wanted;
}

std::set<int> receivers_of(const detail::Transfer& transfer) {
  std::set<int> receivers;
  for (const Overlap* overlap : transfer.overlaps) {
    for (const detail::Receiver& receiver : overlap->receivers) receivers.insert(receiver.rank);
  }
  return receivers;
}

TEST(Transfers, BringEachItemEachOfItsElementsOnce) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Shape shape = random_shape(dice);
    const std::vector<Descriptor> items = random_items(dice, shape, seed % 10 == 0 ? 30 : 2);
    const bool shares = dice.below(3) != 0;
    const std::int64_t per_block = 1 + dice.below(6);
    const detail::TargetSharding target(items, shares);
    for (const Region& piece : regions_of(random_cover(dice, shape))) {
      Received received;
      plan_transfers(target, piece, per_block, [&](const detail::Transfer& transfer) {
        add_received(piece, per_block, transfer, received);
        EXPECT_TRUE(receivers_of(transfer).contains(transfer.rank)) << seed;
        EXPECT_TRUE(shares || receivers_of(transfer).size() == 1) << seed;
      });
      EXPECT_EQ(received, wanted_of(piece, items)) << seed;
    }
  }
}

TEST(Transfers, FetchEachBlockOnceAndKeepTheLoadsEven) {
  const Region piece{Extents(Shape{0, 0}), Extents(Shape{40, ranks})};
  std::vector<Descriptor> columns;
  columns.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    columns.push_back({rank, 0, {Extents(Shape{0, rank}), Extents(Shape{40, 1})}});
  std::map<int, std::int64_t> blocks;
  plan_transfers({columns, true}, piece, ranks, [&](const detail::Transfer& transfer) {
    blocks[transfer.rank] += transfer.end_block - transfer.first_block;
  });
  EXPECT_EQ(blocks, (std::map<int, std::int64_t>{{0, 8}, {1, 8}, {2, 8}, {3, 8}, {4, 8}}));
}

TEST(Transfers, LeaveStreamsToTheirOwnRanks) {
  const Region piece{Extents(1), Extents(1, 4)};
  const std::vector<Descriptor> items{
      {0, 0, piece}, {1, 0, piece}, {.rank = 2, .box = piece, .is_streamed = true}};
  std::vector<std::set<int>> receivers;
  plan_transfers({items, true}, piece, 4, [&](const detail::Transfer& transfer) {
    receivers.push_back(receivers_of(transfer));
  });
  EXPECT_EQ(receivers, (std::vector<std::set<int>>{{0, 1}, {2}}));
}

}  // namespace
}  // namespace weft::test
