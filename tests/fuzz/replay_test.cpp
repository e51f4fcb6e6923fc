// The fuzz targets without libFuzzer: on their seeds, on seeded changes, and on what it once found.
#include "fuzz/targets.hpp"
#include "support/checks.hpp"
#include "support/files.hpp"

namespace weft::test {
namespace {

bool is_refused(const FuzzTarget& target, const std::string& input) {
  try {
    target.parse(input);
    return false;
  } catch (const Error& error) {
    EXPECT_TRUE(error.kind() == Kind::damaged || error.kind() == Kind::input)
        << target.name << ": " << error.what();
    return true;
  }
}

TEST(Fuzz, SeedsAreAccepted) {
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const std::string& seed : target.seeds) EXPECT_NO_THROW(target.parse(seed)) << target.name;
  }
}

TEST(Fuzz, ChangedSeedsAreReadOrRefused) {
  for (const FuzzTarget& target : fuzz_targets()) {
    int refused = 0;
    for (std::uint64_t round = 0; round < 300; ++round) {
      Dice dice(round);
      std::string input = target.seeds[round % target.seeds.size()];
      for (int edit = dice.below(3); edit >= 0; --edit)
        input.replace(dice.below(input.size()), 1, dice.below(8) == 0 ? 0 : 1,
                      static_cast<char>(dice.below(256)));
      refused += is_refused(target, input) ? 1 : 0;
    }
    EXPECT_TRUE(refused > 0 || target.name == "json_lines") << target.name;
  }
}

TEST(Fuzz, FindingsAreRefused) {
  const fs::path folder = stored("fuzz/findings");
  std::size_t replayed = 0;
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const std::string& name : names_in(folder)) {
      if (!name.starts_with(target.name + '-')) continue;
      EXPECT_TRUE(is_refused(target, read_file(folder / name))) << name;
      ++replayed;
    }
  }
  EXPECT_EQ(replayed, names_in(folder).size());
}

}  // namespace
}  // namespace weft::test
