#include "weft/embedding/detail/routing/levels.hpp"

#include <numeric>

#include "embedding/sharing.hpp"
#include "support/views.hpp"
#include "weft/embedding/detail/routing/router.hpp"

namespace weft::test {
namespace {

TEST(Levels, AreTwoWhereTheNetworkIsSlowOrMessagesAreMany) {
  const Link memory{.alpha = 0.2, .beta = 1e-4};
  const detail::ExchangeCosts fast{memory, {.alpha = 1, .beta = 1e-4}, 16, 2};
  const detail::ExchangeCosts slow{memory, {.alpha = 1, .beta = 1e-2}, 16, 2};
  EXPECT_EQ(fast.cheaper_levels(1e6, 0.6), 1);
  EXPECT_EQ(slow.cheaper_levels(1e6, 0.6), 2);
  EXPECT_EQ(slow.cheaper_levels(1e6, 1), 1) << "nothing merges";
  EXPECT_EQ((detail::ExchangeCosts{memory, fast.between_nodes, 1024, 32}).cheaper_levels(1e6, 1),
            2);
}

TEST(Levels, ARowThatAllRanksNameReachesItsOwnerOnceFromEachNode) {
  if (world().size() < 3) GTEST_SKIP() << "needs a node of two ranks, and another";
  for (const int levels : {1, 2}) {
    const Nodes nodes(2, levels);
    detail::Router router({world(), std::nullopt}, Partition::by_remainder(9, world().size()),
                          Space());
    if (router.groups.nodes->nodes() == world().size())
      GTEST_SKIP() << "each rank is alone on its node";
    const auto ids = to_space(Numbers(5, 0));
    const detail::IdList list{ids, 0, 9, ""};
    const Plan plan = router.plan({&list, 1}, {.for_pushes = false});
    const detail::Routes& routes = router.routes_of(plan);
    const Numbers arrived = to_host(routes.hops.at(routes.last_hop()).arrived.view());
    const std::int64_t senders = levels == 2 ? router.groups.nodes->nodes() : world().size();
    EXPECT_EQ(std::ssize(arrived) / 2, world().rank() == 0 ? senders : 0);
    EXPECT_EQ(std::accumulate(arrived.begin(), arrived.end(), std::int64_t{0}),
              world().rank() == 0 ? 5 * world().size() : 0);
  }
}

TEST(NodeMap, ReducesOverNodesOfAnySizes) {
  for (int count = 1; count <= world().size(); ++count) {
    const Nodes nodes(count);
    detail::NodeMap map(world());
    std::array<std::int64_t, 2> largest{world().rank(), -world().rank()};
    std::array<std::int64_t, 1> sums{1 << world().rank()};
    map.all_reduce(largest, sums);
    EXPECT_EQ(largest, (std::array<std::int64_t, 2>{world().size() - 1, 0}));
    EXPECT_EQ(sums[0], (1 << world().size()) - 1);
  }
}

TEST(Levels, RanksMustWantTheSame) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const Nodes nodes(1, world().rank() == 0 ? 1 : 2);
  EXPECT_TRUE(fails_with(Kind::input, {"WEFT_EXCHANGE_LEVELS", "give all the same"}, [&] {
    detail::Router({world(), std::nullopt}, Partition::by_remainder(9, world().size()), Space());
  }));
}

}  // namespace
}  // namespace weft::test
