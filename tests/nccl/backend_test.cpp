// The life of the back end's communicators, when all goes well and when it does not.

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "nccl/double/double.hpp"
#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"
#include "weft/core/messages.hpp"

namespace weft::test {
namespace {

using Endings = std::vector<std::string>;

/// Each test has a Runtime of its own, since a failure ends all of one's communicators.
class NcclBackend : public ::testing::Test {
 protected:
  void SetUp() override {
    (void)nccl_double::take_endings();
    job.emplace(RuntimeOptions{.catch_stop_signals = false});
  }

  void TearDown() override {
    ::unsetenv("NCCL_DOUBLE_FAULT");
    ::unsetenv("NCCL_DOUBLE_FAULT_AT");
    job.reset();
    EXPECT_EQ(nccl_double::take_violations(), std::vector<std::string>());
  }

  static void inject(const char* fault, const std::string& place = "") {
    ::setenv("NCCL_DOUBLE_FAULT", fault, 1);
    ::setenv("NCCL_DOUBLE_FAULT_AT", place.c_str(), 1);
  }

  static void expect_working(const Communicator& comm) {
    const auto ones = to_space(std::vector(2, 1));
    all_reduce(Space(), comm, ones, ones, Reduction::sum);
    EXPECT_EQ(to_host(ones), std::vector(2, comm.size()));
  }

  std::optional<Runtime> job;
};

TEST_F(NcclBackend, IsTheDefaultAndGivesEachRankOfANodeItsOwnGpu) {
  EXPECT_EQ(job->backend(), Backend::nccl);
  EXPECT_EQ(job->placement().gpu, world().rank());
}

TEST_F(NcclBackend, MakesNoCommunicatorForAGroupThatIsUnusedOrHasOneRank) {
  {
    const Communicator unused = job->world().duplicate("unused");
    unused.barrier();
    const Communicator alone = job->world().split(world().rank(), 0, "alone");
    const auto sent = to_space(std::vector{3, 4});
    const auto received = to_space(std::vector{0, 0});
    all_reduce(Space(), alone, sent, received, Reduction::product);
    EXPECT_EQ(to_host(received), (std::vector{3, 4}));
    const auto to_self = to_space(std::vector{0, 0});
    send_receive(Space(), unused, sent, unused.rank(), to_self, unused.rank());
    EXPECT_EQ(to_host(to_self), (std::vector{3, 4}));
  }
  job.reset();
  EXPECT_EQ(nccl_double::take_endings(), Endings());
}

TEST_F(NcclBackend, ASendToOneselfWithoutItsReceiveIsAnError) {
  EXPECT_TRUE(fails_with(Kind::io, {"group 'world'", "sends itself 8 bytes but receives 0"}, [&] {
    send(Space(), job->world(), to_space(std::vector{3, 4}), world().rank());
  }));
}

TEST_F(NcclBackend, TransfersShareTheirGroupsCommunicatorOnceACollectiveHasMadeIt) {
  if (world().size() < 3) GTEST_SKIP() << "needs three ranks";
  const auto pass_on = [](const Communicator& ring) {
    const int source = (ring.rank() + ring.size() - 1) % ring.size();
    const auto received = to_space(std::vector{-1});
    send_receive(Space(), ring, to_space(std::vector{ring.rank()}), (ring.rank() + 1) % ring.size(),
                 received, source);
    EXPECT_EQ(to_host(received), std::vector{source});
  };
  ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  std::string said;
  const MessageSink sink = set_message_sink([&](const Message& one) { said += one.text; });
  pass_on(job->world().duplicate("pairs"));
  EXPECT_EQ(nccl_double::take_endings(), Endings(2, "destroyed pairs"));
  expect_working(job->world());
  pass_on(job->world());
  set_message_sink(sink);
  ::unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
  EXPECT_TRUE(mentions(said, {"group 'pairs' can deadlock", "barrier(space, group)"}));
  EXPECT_FALSE(mentions(said, {"group 'world'"}));
  job.reset();
  EXPECT_EQ(nccl_double::take_endings(), Endings{"destroyed world"});
}

TEST_F(NcclBackend, AFirstTransferThatCannotConnectIsAnErrorAtBothEnds) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  inject("connect", "world:1");
  const auto values = to_space(std::vector{3, 4});
  if (world().rank() == 0 || world().rank() == last_rank()) {
    const int peer = last_rank() - world().rank();
    EXPECT_TRUE(fails_with(Kind::io, {"NCCL failed in connecting on group 'world'"}, [&] {
      start_send_receive(Space(), job->world(), values, peer, to_space(std::vector(2, 0)), peer);
    }));
  }
}

TEST_F(NcclBackend, DrainsFinalizesAndDestroysEachGroupWhenItsLastCopyGoes) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  expect_working(job->world());
  const auto ones = to_space(std::vector(2, 1));
  {
    const Communicator first = job->world().duplicate("first");
    const Communicator second = first.duplicate("second");
    expect_working(second);
    all_reduce(Space(), first, ones, ones, Reduction::sum);
    EXPECT_EQ(nccl_double::take_endings(), Endings());
  }
  job.reset();
  EXPECT_EQ(nccl_double::take_endings(),
            (Endings{"destroyed second", "destroyed first", "destroyed world"}));
  EXPECT_EQ(to_host(ones), std::vector(2, world().size()));
}

// For ThreadSanitizer above all: the monitor begins to retire work while this thread sleeps, and is
// still at it when this thread comes to launch more.
TEST_F(NcclBackend, WorksBesideItsMonitorThread) {
  inject("slow");
  const auto ones = to_space(std::vector(2, 1));
  const auto sums = to_space(std::vector(2, 0));
  for (int round = 0; round < 30; ++round) {
    Request request = start_all_reduce(Space(), job->world(), ones, sums, Reduction::sum);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    request.wait();
    EXPECT_EQ(to_host(sums), std::vector(2, world().size()));
  }
}

TEST_F(NcclBackend, AnInitThatFailsOnOneRankIsAnErrorOnAllAndTheJobGoesOn) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  const Communicator group = job->world().duplicate("tp");
  for (const char* fault : {"init", "connect"}) {
    inject(fault, "tp:" + std::to_string(last_rank()));
    EXPECT_TRUE(fails_with(Kind::io, {"NCCL failed in connecting on group 'tp'", "NCCL_DEBUG"},
                           [&] { expect_working(group); }));
    const bool had_none = fault == std::string("init") && world().rank() == last_rank();
    EXPECT_EQ(nccl_double::take_endings(), had_none ? Endings() : Endings{"aborted tp"});
  }
  inject("id");
  EXPECT_TRUE(
      fails_with(Kind::io, {"ncclGetUniqueId on group 'tp'"}, [&] { expect_working(group); }));
  inject("");
  expect_working(group);
}

TEST_F(NcclBackend, AFailedOperationAbortsAllCommunicatorsAndIsNamedFromThenOn) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  for (const char* fault : {"launch", "network"}) {
    {
      const Communicator group = job->world().duplicate("dp");
      expect_working(job->world());
      expect_working(group);
      world().barrier();
      inject(fault);
      const Phrases message{"NCCL failed in barrier on group 'dp'"};
      EXPECT_TRUE(fails_with(Kind::io, message, [&] { barrier(Space(), group); }));
      Endings endings = nccl_double::take_endings();
      std::sort(endings.begin(), endings.end());
      EXPECT_EQ(endings, (Endings{"aborted dp", "aborted world"}));
      EXPECT_TRUE(fails_with(Kind::io, message, [&] { expect_working(job->world()); }));
    }
    TearDown();
    SetUp();
  }
}

TEST_F(NcclBackend, PollingARequestFindsAnAsynchronousError) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  inject("network");
  EXPECT_TRUE(fails_with(Kind::io, {"barrier on group 'world'", "network error"}, [&] {
    in_some_form(2, nullptr, [&] { return start_barrier(Space(), job->world()); });
  }));
}

}  // namespace
}  // namespace weft::test
