// Planning one step ahead, on another execution space than the one that computes.

#include <set>

#include "embedding/random_steps.hpp"
#include "weft/embedding/exchange.hpp"

namespace weft::test {
namespace {

constexpr int pipelined_steps = 12;

/// A stream of its own on a GPU. A host has one space, so there only the plans' buffers differ.
class SecondSpace {
 public:
#ifdef KOKKOS_ENABLE_CUDA
  SecondSpace() {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    stream_.reset(stream, cudaStreamDestroy);
    space_ = Space(stream);
  }
#endif

  [[nodiscard]] const Space& get() const {
    return space_;
  }

 private:
  std::shared_ptr<void> stream_;
  Space space_;
};

/// Holds up the computing stream, so that a plan which overwrote a buffer too early would show.
void keep_busy(const Vector<std::uint64_t>& sink) {
  constexpr int rounds = space_is_host ? 1 : 200'000;
  Kokkos::parallel_for(
      "weft::test::busy", Range(Space(), 0, 1), KOKKOS_LAMBDA(std::int64_t at) {
        for (int round = 0; round < rounds; ++round) sink(at) = Random(sink(at)).bits(0);
      });
}

std::vector<Vector<std::int64_t>> ids_of_steps(std::int64_t rows) {
  Dice dice(static_cast<std::uint64_t>(world().rank()));
  std::vector<Vector<std::int64_t>> steps;
  for (int step = 0; step <= pipelined_steps; ++step) {
    Numbers ids(200);
    for (std::int64_t& id : ids) id = dice.below(rows);
    steps.push_back(to_space(ids));
  }
  return steps;
}

TEST(SecondStream, ATablePlannedAheadTrainsToTheSameBytesAndReusesItsBuffers) {
  const TableOptions options{.rows = 300, .dim = 20};
  const auto ids = ids_of_steps(options.rows);
  Table in_turn(world(), options, adagrad);
  for (int step = 0; step < pipelined_steps; ++step) {
    const Plan plan = in_turn.plan(ids.at(step));
    in_turn.update(plan, in_turn.lookup(plan));
  }

  const SecondSpace second;
  const Vector<std::uint64_t> sink("weft::test::sink", 1);
  Table ahead(world(), options, adagrad);
  std::set<const float*> buffers;
  Plan plan = ahead.plan(ids[0], {second.get()});
  for (int step = 0; step < pipelined_steps; ++step) {
    Plan next = ahead.plan(ids.at(step + 1), {second.get()});
    const Matrix<const float> rows = ahead.lookup(plan);
    buffers.insert(rows.data());
    keep_busy(sink);
    ahead.update(plan, rows);
    plan = std::move(next);
  }
  EXPECT_TRUE(all_rows(ahead) == all_rows(in_turn));
  // This step's, the next one's, and the last one's, which the computing stream may still read.
  EXPECT_EQ(buffers.size(), 3U);
}

TEST(SecondStream, AnExchangePlannedAheadPullsTheRowsThatWereAskedFor) {
  const Partition partition = Partition::by_remainder(300, world().size());
  Numbers own(static_cast<std::size_t>(partition.local_size(world().rank())));
  for (std::int64_t row = 0; row < std::ssize(own); ++row)
    own.at(row) = partition.to_global(row, world().rank());
  const auto shard = to_space(own);
  const auto ids = ids_of_steps(300);

  const SecondSpace second;
  const Vector<std::uint64_t> sink("weft::test::sink", 1);
  std::vector<Vector<std::int64_t>> pulled;
  pulled.reserve(ids.size());
  for (const auto& step : ids) pulled.emplace_back("weft::test::pulled", step.size());
  Exchange exchange(world(), partition);
  Plan plan = exchange.plan(ids[0], {.space = second.get()});
  for (int step = 0; step < pipelined_steps; ++step) {
    Plan next = exchange.plan(ids.at(step + 1), {.space = second.get()});
    keep_busy(sink);
    exchange.pull(plan, shard, pulled.at(step));
    plan = std::move(next);
  }
  for (int step = 0; step < pipelined_steps; ++step)
    EXPECT_EQ(to_host(pulled.at(step)), to_host(ids.at(step))) << step;
}

}  // namespace
}  // namespace weft::test
