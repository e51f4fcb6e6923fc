// The double is worth something only if it catches mistakes. These are planted.

#include <cstring>

#include "nccl/double/double.hpp"
#include "support/ways.hpp"
#include "weft/comm/detail/nccl/status.hpp"

namespace weft::test {
namespace {

using detail::state_of;

ncclUniqueId shared_id() {
  ncclUniqueId id{};
  ncclGetUniqueId(&id);
  std::memcpy(id.internal, world().broadcast({id.internal, sizeof id.internal}).data(),
              sizeof id.internal);
  return id;
}

ncclConfig_t non_blocking() {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return config;
}

ncclResult_t settled(ncclComm_t comm) {
  ncclResult_t state = ncclInProgress;
  while (state == ncclInProgress) state = state_of(comm);
  return state;
}

class Misuse : public ::testing::Test {
 protected:
  void SetUp() override {
    cudaMalloc(reinterpret_cast<void**>(&memory), 64 * sizeof(int));
    std::fill_n(memory, 64, 1);
    cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, 0);
    ASSERT_EQ(init(&comm, id), ncclInProgress);
    ASSERT_EQ(settled(comm), ncclSuccess);
  }

  void TearDown() override {
    world().barrier();
    ncclCommAbort(comm);
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    cudaFree(memory);
    EXPECT_EQ(nccl_double::take_violations(), std::vector<std::string>());
  }

  static ncclResult_t init(ncclComm_t* made, const ncclUniqueId& with,
                           ncclConfig_t config = non_blocking()) {
    return ncclCommInitRankConfig(made, world().size(), with, world().rank(), &config);
  }

  ncclResult_t sum(std::size_t count, cudaStream_t on) {
    return ncclAllReduce(memory, memory, count, ncclInt32, ncclSum, comm, on);
  }

  /// Lets the stream run until it is empty, or the communicator has failed.
  void drain() {
    cudaEvent_t event = nullptr;
    settled(comm);
    cudaEventCreateWithFlags(&event, 0);
    cudaEventRecord(event, stream);
    while (cudaEventQuery(event) == cudaErrorNotReady && state_of(comm) == ncclSuccess) {
    }
    cudaEventDestroy(event);
  }

  static ::testing::AssertionResult caught(std::string_view rule) {
    const std::vector<std::string> violations = nccl_double::take_violations();
    return mentions(violations.empty() ? "no violation" : violations.front(), {rule});
  }

  const ncclUniqueId id = shared_id();
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;
  int* memory = nullptr;
};

TEST_F(Misuse, ReadingBeforeTheStreamHasPassedSeesOldValues) {
  EXPECT_EQ(sum(4, stream), ncclInProgress);
  settled(comm);
  EXPECT_EQ(memory[0], 1);
  world().barrier();
  drain();
  EXPECT_EQ(memory[0], world().size());
}

TEST_F(Misuse, OfIdsAndConfigs) {
  ncclComm_t other = nullptr;
  init(&other, id);
  EXPECT_TRUE(caught("an id used for a second communicator"));
  init(&other, ncclUniqueId{});
  EXPECT_TRUE(caught("not from ncclGetUniqueId"));
  init(&other, shared_id(), ncclConfig_t{});
  EXPECT_TRUE(caught("NCCL_CONFIG_INITIALIZER"));
  init(&other, shared_id(), NCCL_CONFIG_INITIALIZER);
  EXPECT_TRUE(caught("a blocking init"));
  ncclConfig_t config = non_blocking();
  config.minCTAs = 4;
  init(&other, shared_id(), config);
  EXPECT_TRUE(caught("minCTAs above maxCTAs"));
}

TEST_F(Misuse, RestoringTheEnvironmentBeforeInitHasFinished) {
  ncclComm_t other = nullptr;
  ::setenv("NCCL_PROTO", "ll", 1);
  init(&other, shared_id());
  ::unsetenv("NCCL_PROTO");
  EXPECT_EQ(settled(other), ncclInvalidUsage);
  EXPECT_TRUE(caught("changed during init"));
  world().barrier();
  ncclCommAbort(other);
}

TEST_F(Misuse, CallsWhileOneIsInProgress) {
  sum(4, stream);
  sum(4, stream);
  EXPECT_TRUE(caught("not ready"));
  settled(comm);
  sum(4, nullptr);
  EXPECT_TRUE(caught("not ordered after the one before"));
  ncclCommFinalize(comm);
  EXPECT_TRUE(caught("before the work has drained"));
  ncclCommDestroy(comm);
  EXPECT_TRUE(caught("before finalizing"));
}

TEST_F(Misuse, OfBuffers) {
  int on_host = 0;
  ncclAllReduce(&on_host, &on_host, 1, ncclInt32, ncclSum, comm, stream);
  EXPECT_TRUE(caught("not device memory"));
  sum(65, stream);
  EXPECT_TRUE(caught("not device memory"));
  ncclAllGather(memory + 1, memory, 4, ncclInt32, comm, stream);
  EXPECT_TRUE(caught("overlap"));

  void* brief = nullptr;
  cudaMalloc(&brief, 4);
  ncclAllReduce(brief, brief, 1, ncclInt32, ncclSum, comm, stream);
  cudaFree(brief);
  drain();
  EXPECT_TRUE(caught("freed before its stream passed"));
}

TEST_F(Misuse, OfGroups) {
  ncclGroupEnd();
  EXPECT_TRUE(caught("no group open"));
  ncclGroupStart();
  EXPECT_EQ(ncclGroupEnd(), ncclInvalidUsage);
  EXPECT_TRUE(caught("no work in it"));
  ncclSend(memory, 1, ncclInt32, world().rank(), comm, stream);
  EXPECT_TRUE(caught("to itself"));
  ncclGroupStart();
  cudaStreamSynchronize(stream);
  EXPECT_TRUE(caught("inside a group"));
  ncclRecv(memory, 1, ncclInt32, world().size(), comm, stream);
  EXPECT_EQ(ncclGroupEnd(), ncclInvalidArgument);
  EXPECT_TRUE(caught("outside the communicator"));
}

TEST_F(Misuse, CountsThatDisagree) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  sum(world().rank() == 0 ? 4 : 5, stream);
  drain();
  EXPECT_TRUE(caught("ranks disagree"));
}

TEST_F(Misuse, SendsThatCrossOutsideAGroupNeverFinish) {
  if (world().size() == 1) GTEST_SKIP() << "needs two ranks";
  ncclSend(memory, 1, ncclInt32, (world().rank() + 1) % world().size(), comm, stream);
  settled(comm);
  ncclRecv(memory + 1, 1, ncclInt32, (world().rank() + last_rank()) % world().size(), comm, stream);
  settled(comm);
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, 0);
  cudaEventRecord(event, stream);
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
    world().barrier();
  }
  cudaEventDestroy(event);
}

}  // namespace
}  // namespace weft::test
