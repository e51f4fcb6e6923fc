#include "weft/comm/collectives.hpp"

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

constexpr std::int64_t width = 3;
constexpr int untouched = -1;

/// One side of a random all-to-all, with gaps between its segments.
struct Side {
  std::vector<Segment> segments;
  std::vector<int> values;

  void add(std::uint64_t seed, int source, int target) {
    const int route = source * world().size() + target;
    const std::int64_t rows = Dice(seed * 100 + static_cast<std::uint64_t>(route)).below(4);
    values.insert(values.end(), width, untouched);
    segments.push_back({std::ssize(values) / width, rows});
    for (int at = 0; at < rows * width; ++at) values.push_back(100 * route + at);
  }
};

template <class Exchange>
void check_random_exchanges(Exchange exchange) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Side sent;
    Side expected;
    for (int peer = 0; peer < world().size(); ++peer) {
      sent.add(seed, world().rank(), peer);
      expected.add(seed, peer, world().rank());
    }
    const auto received = to_space(std::vector(expected.values.size(), untouched), width);
    exchange(to_space(sent.values, width), sent.segments, received, expected.segments);
    EXPECT_EQ(to_host(received), expected.values) << "seed " << seed;
  }
}

TEST(AllToAll, MovesUnevenAndEmptySegments) {
  check_random_exchanges([](auto sent, const auto& sent_rows, auto received, const auto& rows) {
    all_to_all(Space(), world(), sent, sent_rows, received, rows);
  });
}

TEST(AllToAll, GivesTheSameWhenStagedThroughTheHost) {
  check_random_exchanges([](auto sent, const auto& sent_rows, auto received, const auto& rows) {
    constexpr std::int64_t row_bytes = width * sizeof(int);
    detail::exchange_staged(Space(), world(),
                            {reinterpret_cast<const std::byte*>(sent.data()), sent_rows, row_bytes},
                            {reinterpret_cast<std::byte*>(received.data()), rows, row_bytes});
  });
}

TEST(AllToAll, RefusesSegmentsOutsideTheView) {
  const auto rows = to_space(std::vector(6, 0), width);
  const std::vector<Segment> too_long(static_cast<std::size_t>(world().size()), {1, 2});
  EXPECT_TRUE(fails_with(Kind::input, {"2 rows from row 1", "View of 2 rows"},
                         [&] { all_to_all(Space(), world(), rows, too_long, rows, too_long); }));
  const Matrix<int> strided = Kokkos::subview(rows, Kokkos::ALL, std::pair(0, 2));
  const std::vector<Segment> none(too_long.size());
  EXPECT_TRUE(fails_with(Kind::input, {"gaps between its rows"},
                         [&] { all_to_all(Space(), world(), strided, none, strided, none); }));
  EXPECT_TRUE(fails_with(Kind::input, {"0 segments"},
                         [&] { all_to_all(Space(), world(), rows, {}, rows, {}); }));
}

}  // namespace
}  // namespace weft::test
