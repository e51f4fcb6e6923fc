// When operations run, and what they keep alive.

#include <thread>

#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"

namespace weft::test {
namespace {

using Counts = Vector<std::int64_t>;

void add_to_all(const Counts& values, std::int64_t amount) {
  Kokkos::parallel_for(
      "weft::test::add", Range(Space(), 0, std::ssize(values)),
      KOKKOS_LAMBDA(std::int64_t at) { values(at) += amount; });
}

TEST(Ordering, KernelsAndOperationsSeeOneAnotherWithoutAFence) {
  const Communicator twin = world().duplicate("twin");
  for_each_way([&] {
    const Counts values("values", 1000);
    std::int64_t expected = 0;
    for (int round = 0; round < 12; ++round) {
      const Communicator& comm = round % 2 == 0 ? world() : twin;
      add_to_all(values, round);
      in_some_form(
          round, [&] { all_reduce(Space(), comm, values, values, Reduction::sum); },
          [&] { return start_all_reduce(Space(), comm, values, values, Reduction::sum); });
      expected = (expected + round) * world().size();
    }
    EXPECT_EQ(to_host(values), std::vector(1000, expected));
  });
}

TEST(Ordering, ManyRequestsOnSeveralGroupsMayBeWaitedForInAnyOrder) {
  const Communicator pair = world().split(world().rank() / 2, 0, "pair");
  for_each_way([&] {
    std::vector<Counts> sums;
    std::vector<Request> requests;
    for (std::int64_t index = 0; index < 150; ++index) {
      sums.push_back(to_space(std::vector(3, index)));
      requests.push_back(start_all_reduce(Space(), index % 3 == 0 ? pair : world(), sums.back(),
                                          sums.back(), Reduction::sum));
    }
    for (std::size_t step = 0; step < sums.size(); ++step) {
      const std::size_t index = world().rank() % 2 == 0 ? step : sums.size() - 1 - step;
      requests[index].wait();
      const int ranks = index % 3 == 0 ? pair.size() : world().size();
      EXPECT_EQ(to_host(sums[index]), std::vector(3, static_cast<std::int64_t>(index) * ranks));
      EXPECT_TRUE(requests[index].done());
    }
  });
}

TEST(Ordering, ABatchOfTransfersMaySpanGroupsInAnyOrder) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const std::array groups{world().duplicate("forward"), world().duplicate("backward")};
  if (world().rank() > 1) return;
  const auto own = static_cast<std::size_t>(world().rank());
  const Counts received("received", 2);
  Request sending = start_send(Space(), groups.at(own), to_space(std::vector<std::int64_t>(2, 7)),
                               1 - world().rank());
  start_receive(Space(), groups.at(1 - own), received, 1 - world().rank()).wait();
  sending.wait();
  EXPECT_EQ(to_host(received), std::vector<std::int64_t>(2, 7));
}

TEST(Ordering, TheEndsOfAFirstContactMayBatchTheirTransfersDifferently) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const Communicator fresh = world().duplicate("fresh");
  const Counts question = to_space(std::vector<std::int64_t>(2, 7));
  const Counts answer("answer", 2);
  if (fresh.rank() > 1) return;
  if (fresh.rank() == 0) {
    send_receive(Space(), fresh, question, 1, answer, 1);
  } else {
    receive(Space(), fresh, answer, 0);
    add_to_all(answer, 1);
    send(Space(), fresh, answer, 0);
  }
  EXPECT_EQ(to_host(answer), std::vector<std::int64_t>(2, 8));
}

TEST(Ordering, TwoRanksMayBeTheFirstToUseAGroupWhileTheOthersWaitElsewhere) {
  if (world().size() < 3) GTEST_SKIP() << "needs three ranks";
  const Communicator fresh = world().duplicate("fresh");
  const Counts values = to_space(std::vector<std::int64_t>(2, fresh.rank() + 1));
  for (int round = 0; round < 2; ++round) {  // before the group's first collective, and after it
    if (fresh.rank() == 2) send(Space(), fresh, values, 0);
    if (fresh.rank() == 0) receive(Space(), fresh, values, 2);
    world().barrier();
    all_reduce(Space(), fresh, values, values, Reduction::product);
  }
  const std::int64_t product = fresh.size() == 3 ? 18 : 72;
  EXPECT_EQ(to_host(values).front(),
            product * product * product * (fresh.size() == 3 ? 1 : product));
}

TEST(Ordering, TheTransfersOfABatchRunSideBySide) {
  if (world().size() < 3) GTEST_SKIP() << "needs three ranks";
  const Communicator ring = world().duplicate("ring");
  const Counts token = to_space(std::vector<std::int64_t>(2, 7));
  const Counts received("received", 2);
  const int next = (ring.rank() + 1) % ring.size();
  const int previous = (ring.rank() + last_rank()) % ring.size();
  send_receive(Space(), ring, token, next, received, previous);  // all first contacts at once
  for (const auto& [target, source] : {std::pair(next, previous), std::pair(previous, next)}) {
    if (ring.rank() == 0) {
      send_receive(Space(), ring, token, target, received, source);
      EXPECT_EQ(to_host(received), std::vector<std::int64_t>(2, 7 + last_rank()));
    } else {
      receive(Space(), ring, received, source);
      add_to_all(received, 1);
      send(Space(), ring, received, target);
    }
  }
}

TEST(Ordering, ABlockingSendMayCrossAStartedReceive) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  for_each_way([] {
    const int peer = 1 - world().rank();
    if (peer < 0) return;
    const Counts sent = to_space(std::vector<std::int64_t>(2, world().rank()));
    const Counts received("received", 2);
    Request receiving = start_receive(Space(), world(), received, peer);
    send(Space(), world(), sent, peer);
    receiving.wait();
    EXPECT_EQ(to_host(received), std::vector<std::int64_t>(2, peer));
  });
}

TEST(Request, KeepsItsViewsAndItsGroupAliveAndWaitsWhenItEnds) {
  const Counts sum("sum", 4);
  {
    Request request;
    {
      const Counts sent = to_space(std::vector<std::int64_t>(4, 5));
      request = start_all_reduce(Space(), world().duplicate("brief"), sent, sum, Reduction::sum);
      EXPECT_GT(sent.use_count(), 1);
    }
  }
  EXPECT_EQ(to_host(sum), std::vector<std::int64_t>(4, std::int64_t{5} * world().size()));
}

TEST(Barrier, HoldsAllRanksUntilTheLastHasCome) {
  const SharedFolder folder;
  for (int form = 0; form < 3; ++form) {
    const fs::path sign = folder / std::to_string(form);
    if (world().rank() == last_rank()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      write_file(sign, "");
    }
    in_some_form(
        form, [] { barrier(Space(), world()); }, [] { return start_barrier(Space(), world()); });
    if (form == 1) (void)to_host(Counts("after the wait", 1));
    EXPECT_TRUE(fs::exists(sign)) << form;
  }
}

TEST(Request, IsNotDoneBeforeAllRanksHaveStarted) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const Communicator side = world().duplicate("side");
  barrier(Space(), world());  // NCCL may block at a first contact
  Request request;
  if (world().rank() != 0) {
    request = start_barrier(Space(), world());
    EXPECT_FALSE(request.done());
  }
  side.barrier();
  if (world().rank() == 0) request = start_barrier(Space(), world());
  request.wait();
}

}  // namespace
}  // namespace weft::test
