// The operations that only move data, against what one process works out.

#include <numeric>

#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"

namespace weft::test {
namespace {

using Values = std::vector<int>;

constexpr std::int64_t width = 3;
constexpr int untouched = -1;

/// Adds the rows that `source` has for `target`.
void append_rows(Values& values, int source, int target, std::int64_t rows) {
  for (int at = 0; at < rows * width; ++at) values.push_back(10'000 * source + 1000 * target + at);
}

Values rows_of(int source, int target, std::int64_t rows) {
  Values values;
  append_rows(values, source, target, rows);
  return values;
}

Matrix<int> room_for(const Values& expected) {
  return to_space(Values(expected.size(), untouched), width);
}

/// `check` gets dice, a row count that all ranks share, and a form for `in_some_form`.
void for_each_case(const std::function<void(Dice&, std::int64_t, int)>& check) {
  for_each_way([&] {
    for (int seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(seed);
      Dice dice(static_cast<std::uint64_t>(seed));
      check(dice, seed % 4 == 0 ? 0 : 1 + dice.below(12), seed);
    }
  });
}

TEST(Broadcast, GivesAllTheRootsValues) {
  for_each_case([](Dice& dice, std::int64_t rows, int form) {
    const int root = dice.below(world().size());
    const auto values = to_space(rows_of(world().rank(), 0, rows), width);
    in_some_form(
        form, [&] { broadcast(Space(), world(), values, root); },
        [&] { return start_broadcast(Space(), world(), values, root); });
    EXPECT_EQ(to_host(values), rows_of(root, 0, rows));
  });
}

/// What all ranks gather, and this rank's part of it: apart, or in place.
struct Gathering {
  Gathering(const std::vector<std::int64_t>& rows, bool is_in_place) {
    const int rank = world().rank();
    Values before;
    std::int64_t first = 0;
    for (int peer = 0; peer < world().size(); ++peer) {
      const std::int64_t count = rows[static_cast<std::size_t>(peer)];
      if (peer == rank) first = std::ssize(expected) / width;
      if (peer == rank && is_in_place) append_rows(before, peer, 0, count);
      append_rows(expected, peer, 0, count);
      before.resize(expected.size(), untouched);
    }
    const std::int64_t own = rows[static_cast<std::size_t>(rank)];
    received = to_space(before, width);
    sent = is_in_place ? Matrix<int>(received.data() + first * width, own, width)
                       : to_space(rows_of(rank, 0, own), width);
  }

  Values expected;
  Matrix<int> received;
  Matrix<const int> sent;
};

TEST(AllGather, PutsEqualPartsEndToEnd) {
  for_each_case([](Dice& dice, std::int64_t rows, int form) {
    const Gathering all(std::vector(static_cast<std::size_t>(world().size()), rows),
                        dice.below(2) == 0);
    in_some_form(
        form, [&] { all_gather(Space(), world(), all.sent, all.received); },
        [&] { return start_all_gather(Space(), world(), all.sent, all.received); });
    EXPECT_EQ(to_host(all.received), all.expected);
  });
}

TEST(AllGather, TakesUnevenAndEmptyParts) {
  for_each_case([](Dice& dice, std::int64_t most, int form) {
    std::vector<std::int64_t> rows;
    while (std::ssize(rows) < world().size()) rows.push_back(dice.below(3) * most);
    const Gathering all(rows, dice.below(2) == 0);
    in_some_form(
        form, [&] { all_gather(Space(), world(), all.sent, all.received, rows); },
        [&] {  // the list need not outlive the call
          return start_all_gather(Space(), world(), all.sent, all.received, std::vector(rows));
        });
    EXPECT_EQ(to_host(all.received), all.expected);
  });
}

TEST(AllToAll, SwapsEqualParts) {
  for_each_case([](Dice& /*dice*/, std::int64_t rows, int form) {
    Values values;
    Values expected;
    for (int peer = 0; peer < world().size(); ++peer) {
      append_rows(values, world().rank(), peer, rows);
      append_rows(expected, peer, world().rank(), rows);
    }
    const auto sent = to_space(values, width);
    const auto received = room_for(expected);
    in_some_form(
        form, [&] { all_to_all(Space(), world(), sent, received); },
        [&] { return start_all_to_all(Space(), world(), sent, received); });
    EXPECT_EQ(to_host(received), expected);
  });
}

/// One side of an all-to-all. Its segments have gaps between them, and come in falling order.
struct Side {
  std::vector<Segment> segments;
  Values values;

  void add(int source, int target, std::int64_t rows) {
    values.insert(values.end(), width, untouched);
    segments.insert(segments.begin(), {std::ssize(values) / width, rows});
    append_rows(values, source, target, rows);
  }
};

TEST(AllToAll, MovesUnevenAndEmptySegments) {
  for_each_case([](Dice& dice, std::int64_t most, int form) {
    Side own;
    Side expected;
    for (int source = last_rank(); source >= 0; --source) {
      for (int target = last_rank(); target >= 0; --target) {
        const std::int64_t rows = dice.below(3) * most;
        if (source == world().rank()) own.add(source, target, rows);
        if (target == world().rank()) expected.add(source, target, rows);
      }
    }
    const auto sent = to_space(own.values, width);
    const auto received = room_for(expected.values);
    in_some_form(
        form,
        [&] { all_to_all(Space(), world(), sent, own.segments, received, expected.segments); },
        [&] {
          return start_all_to_all(Space(), world(), sent, std::vector(own.segments), received,
                                  std::vector(expected.segments));
        });
    EXPECT_EQ(to_host(received), expected.values);
  });
}

TEST(SendReceive, ShiftsRoundARing) {
  for_each_case([](Dice& dice, std::int64_t rows, int form) {
    const int rank = world().rank();
    const int shift = dice.below(world().size());
    const int target = (rank + shift) % world().size();
    const int source = (rank + world().size() - shift) % world().size();
    const auto sent = to_space(rows_of(rank, target, rows * rank), width);
    const Values expected = rows_of(source, rank, rows * source);
    const auto received = room_for(expected);
    in_some_form(
        form, [&] { send_receive(Space(), world(), sent, target, received, source); },
        [&] { return start_send_receive(Space(), world(), sent, target, received, source); });
    EXPECT_EQ(to_host(received), expected);
  });
}

TEST(SendReceive, PassesDownAPipelineWithOpenEnds) {
  for_each_case([](Dice& /*dice*/, std::int64_t rows, int form) {
    const int rank = world().rank();
    const int source = rank > 0 ? rank - 1 : no_rank;
    const int target = rank < last_rank() ? rank + 1 : no_rank;
    const auto values = to_space(rows_of(rank, 0, rows), width);
    in_some_form(
        form, [&] { receive(Space(), world(), values, source); },
        [&] { return start_receive(Space(), world(), values, source); });
    in_some_form(
        form + rank, [&] { send(Space(), world(), values, target); },
        [&] { return start_send(Space(), world(), values, target); });
    EXPECT_EQ(to_host(values), rows_of(0, 0, rows));
  });
}

TEST(SendReceive, ThatAreStartedTogetherMayCrossAndMatchInOrder) {
  for_each_way([] {
    std::vector<Request> requests;
    std::vector<Matrix<int>> received;
    for (int message = 0; message < 2 * world().size(); ++message) {
      const auto sent = to_space(rows_of(world().rank(), message % 2, 9), width);
      requests.push_back(start_send(Space(), world(), sent, message / 2));
    }
    for (int message = 0; message < 2 * world().size(); ++message) {
      received.push_back(room_for(rows_of(0, 0, 9)));
      requests.push_back(start_receive(Space(), world(), received.back(), message / 2));
    }
    for (Request& request : requests) request.wait();
    for (int message = 0; message < 2 * world().size(); ++message) {
      EXPECT_EQ(to_host(received[static_cast<std::size_t>(message)]),
                rows_of(message / 2, message % 2, 9));
    }
  });
}

struct Particle {
  std::int16_t kind;
  std::int16_t charge;
  std::int16_t owner;
};

TEST(Transfers, TakeAnyPlainTypeAndAnyLayout) {
  const auto own = static_cast<std::int16_t>(world().rank());
  const auto sent = to_space(std::vector<Particle>(5, {7, -1, own}));
  const Vector<Particle> all("all", 5 * static_cast<std::size_t>(world().size()));
  all_gather(Space(), world(), sent, all);
  EXPECT_EQ(to_host(all).back().owner, last_rank());
  EXPECT_EQ(to_host(all).front().charge, -1);

  const Kokkos::View<int** [2], Kokkos::LayoutLeft, Space::memory_space> cube("cube", 3, 4);
  Kokkos::deep_copy(Space(), cube, 2);
  all_reduce(Space(), world(), cube, cube, Reduction::sum);
  EXPECT_EQ(to_host(cube), Values(24, 2 * world().size()));

  const Kokkos::View<int, Space::memory_space> scalar("scalar");
  Kokkos::deep_copy(Space(), scalar, world().rank());
  broadcast(Space(), world(), scalar, last_rank());
  EXPECT_EQ(to_host(scalar), Values{last_rank()});
}

}  // namespace
}  // namespace weft::test
