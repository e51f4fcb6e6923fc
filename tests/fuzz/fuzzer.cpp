// libFuzzer's entry points. scripts/fuzz runs them.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "fuzz/targets.hpp"
#include "support/files.hpp"
#include "support/ranks.hpp"
#include "weft/core/error.hpp"

// The tests' own comes with their `main`.
const weft::Communicator& weft::test::world() {
  static const Runtime alone;
  return alone.world();
}

namespace {

/// Also writes its seeds, if WEFT_FUZZ_CORPUS names a folder.
weft::test::FuzzTarget chosen_target() {
  const char* const name = std::getenv("WEFT_FUZZ_TARGET");
  const char* const corpus = std::getenv("WEFT_FUZZ_CORPUS");
  const std::vector<weft::test::FuzzTarget> targets = weft::test::fuzz_targets();
  const auto found =
      std::ranges::find(targets, name != nullptr ? name : "", &weft::test::FuzzTarget::name);
  if (found == targets.end()) {
    for (const auto& target : targets) std::puts(target.name.c_str());
    std::exit(name != nullptr ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  for (std::size_t at = 0; corpus != nullptr && at < found->seeds.size(); ++at)
    weft::test::write_file(std::filesystem::path(corpus) / ("seed-" + std::to_string(at)),
                           found->seeds[at]);
  return *found;
}

const weft::test::FuzzTarget& target() {
  static const weft::test::FuzzTarget chosen = chosen_target();
  return chosen;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  target();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    target().parse({data, size});
  } catch (const weft::Error& error) {
    if (error.kind() == weft::Error::Kind::internal) throw;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
