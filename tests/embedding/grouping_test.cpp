#include "weft/reshard/detail/sorting/grouping.hpp"

#include <map>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

TEST(Grouping, MatchesAMapInHostAndDeviceShapes) {
  detail::Grouping grouping;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const std::int64_t limit = 1 + dice.below(std::int64_t{1} << dice.below(41));
    std::vector<std::int64_t> keys(seed < 3 ? seed : dice.below(std::size_t{3000}));
    std::map<std::int64_t, std::vector<std::int32_t>> positions_of;
    for (std::size_t at = 0; at < keys.size(); ++at) {
      keys[at] = at > 0 && dice.below(3) == 0 ? keys[dice.below(at)] : dice.below(limit);
      positions_of[keys[at]].push_back(static_cast<std::int32_t>(at));
    }
    const auto count = std::ssize(keys);
    detail::copy_from_host(Space(), grouping.prepare(count), keys.data(), count);
    grouping.sort_bits(
        Space(), detail::bits_to_count(limit),
        seed % 2 == 0 ? detail::SortShape{64, 4} : detail::SortShape::suited_to(Space(), count));

    const std::int64_t runs = grouping.count_runs(Space());
    ASSERT_EQ(runs, std::ssize(positions_of)) << "seed " << seed;
    const detail::Groups groups = grouping.groups();
    const auto run_keys = to_host(groups.keys, runs);
    const auto starts = to_host(groups.runs.starts, runs + 1);
    const auto order = to_host(groups.runs.order, count);
    const auto run_of = to_host(groups.run_of, count);
    std::size_t run = 0;
    for (const auto& [key, positions] : positions_of) {
      ASSERT_EQ(run_keys[run], key);
      ASSERT_EQ(std::vector(order.begin() + starts[run], order.begin() + starts[run + 1]),
                positions);
      for (const std::int32_t at : positions) ASSERT_EQ(run_of[static_cast<std::size_t>(at)], run);
      ++run;
    }
  }
}

}  // namespace
}  // namespace weft::test
