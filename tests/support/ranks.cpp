#include "support/ranks.hpp"

#include <cstdio>
#include <cstdlib>

namespace weft::test {
namespace {

const Runtime* the_runtime = nullptr;

/// Prints the failures of the ranks other than 0, which are otherwise silent. A rank that leaves a
/// test early would strand the others in a collective, so a fatal failure ends the job.
class RankListener : public ::testing::EmptyTestEventListener {
 public:
  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    if (result.failed() && world().rank() != 0) {
      std::printf("rank %d: %s:%d: %s\n", world().rank(),
                  result.file_name() != nullptr ? result.file_name() : "?", result.line_number(),
                  result.message());
    }
    std::fflush(stdout);
    if (result.fatally_failed()) std::_Exit(EXIT_FAILURE);
  }
};

}  // namespace

const Runtime& runtime() {
  return *the_runtime;
}

const Communicator& world() {
  return runtime().world();
}

void on_first_ranks(int count, const std::function<void(const Communicator&)>& work) {
  const bool is_member = world().rank() < count;
  const Communicator group = world().split(is_member ? 0 : 1, world().rank(), "first");
  if (is_member) work(group);
  world().barrier();
}

void for_each_simd(const std::function<void()>& work) {
  using detail::HostLoops;
  const HostLoops best = detail::host_loops();
  for (const HostLoops loops : {HostLoops::none, HostLoops::plain, HostLoops::sse4_or_neon,
                                HostLoops::avx2, HostLoops::avx512}) {
    if (loops > best) break;
    detail::limit_host_loops(loops);
    SCOPED_TRACE(detail::host_loops_name());
    EXPECT_EQ(detail::host_loops(), loops);
    work();
  }
  detail::limit_host_loops(best);
}

SharedFolder::SharedFolder() {
  if (world().rank() == 0) owned_.emplace();
  path_ = world().broadcast(owned_ ? owned_->path().string() : "");
}

SharedFolder::~SharedFolder() {
  world().barrier();
}

fs::path SharedFolder::with_file(const fs::path& name, std::string_view contents) const {
  tamper([&] { write_file(path_ / name, contents); });
  return path_ / name;
}

void tamper(const std::function<void()>& work) {
  world().barrier();
  world().on_first_rank(work);
}

/// Whether the job cannot start because it has no GPUs, or too few.
bool lacks_gpus(const Error& error) {
  return mentions(error.what(), {"needs a GPU"});
}

int run_on_all_ranks(int argc, char** argv) {
  const Runtime runtime(argc, argv, {.timeout = std::chrono::seconds(120)});
  the_runtime = &runtime;
  ::testing::InitGoogleTest(&argc, argv);
  auto& listeners = ::testing::UnitTest::GetInstance()->listeners();
  if (world().rank() != 0) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new RankListener);
  const int status = world().all_reduce(RUN_ALL_TESTS(), Reduction::max);
  the_runtime = nullptr;
  return status;
}

}  // namespace weft::test

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  try {
    return weft::test::run_on_all_ranks(argc, argv);
  } catch (const weft::Error& error) {
    std::printf("%s\n", error.what());
    return weft::test::lacks_gpus(error) ? skipped : EXIT_FAILURE;
  }
}
