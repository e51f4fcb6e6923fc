// Whatever one rank does, the job ends and says why. `Job::wait` gives up after a minute.

#include "cli/fixture.hpp"

namespace weft::test {
namespace {

/// The parameter is the program: on the build's own back end, or on the NCCL double.
class NoHangs : public ::testing::TestWithParam<const char*> {
 protected:
  static void expect_end(const Words& arguments, const Words& environment, Phrases phrases) {
    const Outcome outcome = Job(3, arguments, environment, GetParam()).wait();
    EXPECT_NE(outcome.status, 0);
    EXPECT_TRUE(mentions(outcome.err, phrases));
    if (arguments.front() == "send too little") return;
    EXPECT_EQ(outcome.err.find("NCCL double"), std::string::npos) << outcome.err;
  }
};

TEST_P(NoHangs, AnApplicationMayStartMpiAndKokkosItself) {
  const Outcome outcome = Job(3, {"host"}, {}, GetParam()).wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.out, {"3 ranks went on"}));
}

TEST_P(NoHangs, AnApplicationMayStopMpiFirstAndSetTheLongestLimit) {
  const Outcome outcome = Job(2, {"finalize early"}, {"WEFT_TIMEOUT="}, GetParam()).wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_P(NoHangs, RanksOutsideTheMeshMayWaitPastTheLimit) {
  const Outcome outcome = Job(2, {"stay outside"}, {"WEFT_TIMEOUT=2"}, GetParam()).wait();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_P(NoHangs, WhenOneRankThrows) {
  expect_end({"throw"}, {}, {"weft: rank 2: the input is rotten"});
  expect_end({"throw", "receiving"}, {}, {"weft: rank 2: the input is rotten"});
  expect_end({"throw", "unconnected"}, {}, {"weft: rank 2: the input is rotten"});
  expect_end({"throw", "unwind"}, {}, {"unwound: the input is rotten"});
}

TEST_P(NoHangs, WhenOneRankExitsOrIsKilled) {
  const Outcome exited = Job(3, {"exit"}, {}, GetParam()).wait();
  EXPECT_NE(exited.status, 0);
  if (mentions(Job(1, {"info"}).wait().out, {"MPICH"})) {
    // Its launcher kills the others before they can speak.
    const Outcome died = Job(3, {"die"}, {}, GetParam()).wait();
    EXPECT_NE(died.status, 0);
    EXPECT_TRUE(mentions(died.out + died.err, {"signal 9"}));
    return;
  }
  // Open MPI's default, which leaves time between its SIGTERM and its SIGKILL.
  ::setenv("OMPI_MCA_odls_base_sigkill_timeout", "1", 1);
  expect_end({"die"}, {}, {"got SIGTERM while it waited", "all_reduce on group 'dp'"});
}

TEST_P(NoHangs, WhenOneRankFreezes) {
  for (const char* style : {"wait", "poll", "unconnected"}) {
    expect_end({"freeze", style}, {"WEFT_TIMEOUT=2"},
               {"waited 2 s in all_reduce on group 'dp'", "WEFT_TIMEOUT"});
  }
}

TEST_P(NoHangs, WhenTheProgramHasAMessageSink) {
  expect_end({"throw", "sink"}, {}, {"logged: rank 2: the input is rotten"});
  expect_end({"freeze", "stuck sink"}, {"WEFT_TIMEOUT=1"},
             {"logged: rank ", "weft: rank ", "waited 1 s"});
}

TEST_P(NoHangs, WhenASendAndItsReceiveDisagreeInTheCheckingMode) {
  expect_end({"send too little"}, {"WEFT_CHECK=1"},
             {"disagree on the count", "rank 2 sends 5 x F32, but rank 0 expects 8 x F32"});
}

TEST(LeakDetection, SeesALeakBesideThoseOfMpi) {
  if (!mentions(std::string_view(WEFT_SANITIZERS), {"address"})) GTEST_SKIP() << "needs ASan";
  const Outcome outcome = Job(1, {"leak"}, {}, WEFT_MISBEHAVING).wait();
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"LeakSanitizer", "leak_views"}));
}

INSTANTIATE_TEST_SUITE_P(Own, NoHangs, ::testing::Values(WEFT_MISBEHAVING));
#ifdef WEFT_MISBEHAVING_ON_DOUBLE
INSTANTIATE_TEST_SUITE_P(Double, NoHangs, ::testing::Values(WEFT_MISBEHAVING_ON_DOUBLE));
#endif

}  // namespace
}  // namespace weft::test
