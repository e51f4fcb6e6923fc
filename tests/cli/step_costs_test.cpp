#include <map>

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

class StepCosts : public Training {
 protected:
  using Counts = std::map<std::string, std::int64_t>;

  /// What a tool counts in a step. It is the difference of two runs, which leaves out starting and
  /// saving, and is rounded down, which leaves out buffers that grow.
  [[nodiscard]] Counts in_a_step(int ranks, const Words& arguments, const Words& environment,
                                 const Words& names) const {
    Counts counts;
    for (const int steps : {10, 50}) {
      const Outcome outcome =
          run(ranks,
              arguments + Words{"--checkpoint-every", "999", "--stop-after", std::to_string(steps)},
              environment);
      EXPECT_TRUE(mentions(outcome.out, {"saved at step " + std::to_string(steps)})) << outcome.err;
      fs::remove_all(out);
      for (const std::string& name : names) {
        const std::size_t at = outcome.out.rfind(name + ": ") + name.size() + 2;
        counts[name] = std::stoll(outcome.out.substr(at)) - counts[name];
      }
    }
    for (auto& [name, count] : counts) count /= 40;
    return counts;
  }
};

TEST_F(StepCosts, OnOneRankAreFifteenLaunchesAndOneWaitAtMost) {
  // As many words as a real corpus has, since the passes of the sort grow with their bits.
  std::string text;
  for (int word = 0; word < 50'000; ++word)
    text += std::to_string(word) + (word % 9 == 8 ? '\n' : ' ');
  write_file(corpus, text);
  const Words arguments = train_on(
      corpus, {"--tokenizer", "whitespace", "--min-count", "1", "--dim", "4", "--batch", "2"});
  Counts counts = in_a_step(no_launcher, arguments, {kokkos_tool(WEFT_LABELS), "WEFT_SIMD=off"},
                            {"launches", "copies", "waits"});
  EXPECT_GE(counts["launches"], 8);
  EXPECT_LE(counts["launches"], 15);
  EXPECT_EQ(counts["waits"], 1);
  EXPECT_LE(counts["copies"], 2) << "the batch to a GPU, and the status back";
}

TEST_F(StepCosts, BetweenNodesAreFourRoundsAndFewerMessagesWithTwoLevels) {
  const auto with_levels = [&](const std::string& levels) {
    return in_a_step(
        4, train_on(corpus, {"--dim", "8", "--batch", "8"}),
        {"LD_PRELOAD=" WEFT_TWO_NODES, "WEFT_BACKEND=mpi", "WEFT_EXCHANGE_LEVELS=" + levels},
        {"rounds", "messages", "bytes"});
  };
  Counts one = with_levels("1");
  Counts two = with_levels("2");
  EXPECT_EQ(one["rounds"], 4);
  EXPECT_EQ(two["rounds"], 4);
  EXPECT_EQ(two["messages"], 7)
      << "counts, ids, rows, shifts, sums and two agreements, to one rank";
  EXPECT_GT(one["messages"], two["messages"]);
  EXPECT_LT(two["bytes"], one["bytes"] * 3 / 4);
}

}  // namespace
}  // namespace weft::test
