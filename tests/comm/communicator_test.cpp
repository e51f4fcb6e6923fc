#include <csignal>

#include "support/ways.hpp"
#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"

namespace weft::test {
namespace {

TEST(Communicator, Reduces) {
  const int size = world().size();
  EXPECT_EQ(world().all_reduce(world().rank() + 1, Reduction::sum), size * (size + 1) / 2);
  EXPECT_EQ(world().all_reduce(0.5 - world().rank(), Reduction::min), 1.5 - size);
  EXPECT_EQ(world().all_reduce(std::int64_t{world().rank()} << 40, Reduction::max),
            std::int64_t{size - 1} << 40);
  EXPECT_TRUE(world().any(world().rank() == last_rank()));
  EXPECT_FALSE(world().any(false));
}

TEST(Communicator, BroadcastsAndGathersBytesOfAnyLength) {
  const auto bytes_of = [](int rank) {
    return std::string(static_cast<std::size_t>(rank) * 30, '\0');
  };
  for_each_way([&] {
    for (int root = 0; root < world().size(); ++root) {
      EXPECT_EQ(world().broadcast(bytes_of(world().rank()), root), bytes_of(root));
      std::vector<std::string> expected;
      for (int rank = 0; rank < world().size() && world().rank() == root; ++rank) {
        expected.push_back(bytes_of(rank));
      }
      EXPECT_EQ(world().gather(bytes_of(world().rank()), root), expected);
    }
  });
  EXPECT_TRUE(fails_with(Kind::input, {"root 9", "'world'"}, [] { (void)world().gather("", 9); }));
}

TEST(Communicator, SplitsByColourInTheOrderOfKeys) {
  const int rank = world().rank();
  const Communicator half = world().split(rank % 2, -rank, "half");
  EXPECT_EQ(half.name(), "half");
  EXPECT_EQ(half.size(), (world().size() + 1 - rank % 2) / 2);
  EXPECT_EQ(half.rank(), half.size() - 1 - rank / 2);
  EXPECT_TRUE(fails_with(Kind::input, {"colour -1"},
                         [&] { (void)world().split(rank == last_rank() ? -1 : 0, 0, "bad"); }));
}

TEST(Communicator, AFailureOnOneRankIsTheSameErrorOnAll) {
  const std::string culprit =
      world().size() > 1 ? "rank " + std::to_string(last_rank()) + ": " : "";
  EXPECT_TRUE(fails_with(Kind::io, {culprit + "disk gone"}, [] {
    world().together([] {
      if (world().rank() == last_rank()) throw Error(Kind::io, "disk gone");
    });
  }));
  EXPECT_TRUE(fails_with(Kind::internal, {"foreign"},
                         [] { world().on_first_rank([] { throw std::logic_error("foreign"); }); }));
  EXPECT_NO_THROW(world().together([] {}));
}

TEST(Communicator, NamesAValueThatDiffersBetweenRanks) {
  EXPECT_NO_THROW(world().require_same("size", "7"));
  if (world().size() == 1) GTEST_SKIP() << "the rest needs two ranks";
  EXPECT_TRUE(fails_with(Kind::input, {"rank 1: size", "(1)", "(0)"},
                         [] { world().require_same("size", std::to_string(world().rank())); }));
}

TEST(Runtime, ASignalToOneRankIsSeenByAll) {
  EXPECT_FALSE(runtime().stop_requested());
  if (world().rank() == last_rank()) std::raise(SIGUSR1);
  EXPECT_TRUE(runtime().stop_requested());
  on_first_ranks(1, [](const Communicator& first) {
    EXPECT_EQ(runtime().stop_requested(first), world().size() == 1);
  });
}

/// Rank r sends r batches, each with its number for every rank.
void send_numbered_batches(const detail::SendBatch& send) {
  for (int batch = 0; batch < world().rank(); ++batch) {
    detail::PeerMessages messages;
    for (int peer = 0; peer < world().size(); ++peer) messages[peer].number(batch);
    send(messages);
  }
}

TEST(SparseAllToAll, JoinsBatchesOfWhichEachRankHasItsOwnNumber) {
  const auto received = detail::sparse_all_to_all_in_batches(world(), send_numbered_batches);
  EXPECT_EQ(std::ssize(received), last_rank());
  for (const auto& [peer, message] : received) {
    detail::Decoder in(message.bytes());
    for (int batch = 0; batch < peer; ++batch) EXPECT_EQ(in.number(), batch);
    EXPECT_FALSE(in.has_more());
  }
}

TEST(SparseAllToAll, AFailureBetweenBatchesReachesAll) {
  EXPECT_TRUE(fails_with(Kind::io, {"no more"}, [] {
    detail::sparse_all_to_all_in_batches(world(), [](const detail::SendBatch& send) {
      send_numbered_batches(send);
      if (world().rank() == world().size() / 2) throw Error(Kind::io, "no more");
    });
  }));
}

TEST(Runtime, RefusesANegativeTimeLimit) {
  EXPECT_TRUE(fails_with(Kind::input, {"timeout is -1 s"}, [] {
    const Runtime inner({.catch_stop_signals = false, .timeout = std::chrono::seconds(-1)});
  }));
}

TEST(Runtime, AdoptsMpiAndKokkosAndLeavesThemRunning) {
  {
    int argc = 0;
    char** argv = nullptr;
    const Runtime inner(argc, argv, {.catch_stop_signals = false});
    EXPECT_EQ(inner.world().size(), world().size());
    EXPECT_FALSE(inner.stop_requested());
  }
  EXPECT_EQ(world().all_reduce(1, Reduction::sum), world().size());
  EXPECT_TRUE(mentions(runtime().summary(), {"Kokkos"}));
}

}  // namespace
}  // namespace weft::test
