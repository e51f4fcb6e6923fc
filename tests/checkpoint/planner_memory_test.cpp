#include <malloc.h>

#include <algorithm>

#include "support/checks.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/loading/load_planner.hpp"

namespace weft::test {
namespace {

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

/// The most memory that one planner holds while it loads a block of rows of each rank as columns.
std::int64_t planner_bytes(int ranks, const LoadOptions& options) {
  using detail::Extents;
  const std::int64_t side = std::int64_t{8} * ranks;
  const detail::TensorFacts facts{ElementType::f32, false, Extents(2, side)};
  detail::Index index;
  detail::StoredTensor& stored = index["w"] = {facts};
  detail::PeerMessages descriptors;
  for (int rank = 0; rank < ranks; ++rank) {
    const std::int64_t first = std::int64_t{8} * rank;
    stored.boxes.push_back({Extents(Shape{first, 0}), Extents(Shape{8, side})});
    stored.locations.push_back({{rank}, 0, 8 * side * 4});
    const detail::Item item{"w", facts, {Extents(Shape{0, first}), Extents(Shape{side, 8})}};
    descriptors[rank] = detail::describe_items({&item, 1}, {ranks, 1}).at(0);
  }
  const detail::PlannerView view{index, "", detail::granularity().block_bytes, ranks, 0};
  const std::int64_t before = heap_bytes();
  std::int64_t most = 0;
  std::int64_t elements = 0;
  assign_reads(view, plan_load(view, descriptors, options), options,
               [&](const detail::PeerMessages& batch) {
                 most = std::max(most, heap_bytes() - before);
                 for (const detail::ReadTask& task : detail::instructions_in(batch).tasks) {
                   for (const detail::Overlap& overlap : task.overlaps)
                     elements += detail::volume(overlap.box.shape);
                 }
               });
  EXPECT_EQ(elements, side * side);
  return most;
}

// The 1,048,576 overlaps alone would take 160 MiB, and their tasks 12 MiB or more.
TEST(LoadPlanner, HoldsLittleWhileRowsBecomeColumns) {
  if (heap_bytes() < 4096) GTEST_SKIP() << "a sanitizer has replaced the C library's heap";
  for (const bool share_reads : {true, false}) {
    const std::int64_t bytes = planner_bytes(1024, {.share_reads = share_reads});
    RecordProperty(share_reads ? "shared" : "unshared", std::to_string(bytes));
    EXPECT_GT(bytes, 0);
    EXPECT_LT(bytes, 8 << 20) << share_reads;
  }
}

}  // namespace
}  // namespace weft::test
