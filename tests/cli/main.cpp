#include <cstdio>
#include <exception>

#include "cli/job.hpp"
#include "support/checks.hpp"

int main(int argc, char** argv) try {
  ::testing::InitGoogleTest(&argc, argv);
  constexpr int skipped = 77;
  const weft::test::Outcome trial = weft::test::run(4, {"info"});
  if (!weft::test::mentions(trial.err, {"needs a GPU"})) return RUN_ALL_TESTS();
  std::fputs(trial.err.c_str(), stdout);
  return skipped;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
