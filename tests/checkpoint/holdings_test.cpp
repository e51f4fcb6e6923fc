// The plans of copies and parity, carried out on strings, for more nodes than a test can start.

#include "weft/checkpoint/detail/tiers/holdings.hpp"

#include "support/checks.hpp"

namespace weft::test {
namespace {

using detail::StripedFile;
using Disks = std::map<std::pair<int, std::string>, std::string>;  // by rank and name

void carry_out(const std::vector<StripedFile>& files, Disks& disks) {
  for (const StripedFile& file : files) {
    std::string bytes = file.header;
    for (const detail::Stripe& stripe : file.stripes) {
      std::string sum(static_cast<std::size_t>(stripe.bytes), '\0');
      for (const auto& [rank, name, offset] : stripe.sources) {
        const std::string& source = disks.at({rank, name});
        for (auto at = static_cast<std::size_t>(offset); char& byte : sum)
          byte = static_cast<char>(byte ^ source.at(at++));
      }
      bytes += sum;
    }
    disks[{file.rank, file.name}] = bytes;
  }
}

TEST(Holdings, OutliveTheLossOfAnyOneFailureGroup) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int groups = 2 + static_cast<int>(seed / 2);
    detail::Placement placement;
    detail::Holdings holdings;
    Disks disks;
    std::map<std::string, std::string> originals;
    for (int rank = 0, ranks = groups + dice.below(2 * groups); rank < ranks; ++rank) {
      placement.store_of.push_back(rank);
      placement.group_of.push_back(rank < groups ? rank : dice.below(groups));
      for (int left = dice.below(3); left > 0; --left) {
        const std::string name = std::to_string(originals.size());
        std::string& bytes = originals[name];
        for (int length = 1 + dice.below(90); length > 0; --length)
          bytes += static_cast<char>(dice.below(256));
        disks[{rank, name}] = bytes;
        holdings.files[name] = {std::ssize(bytes), {rank}};
      }
    }
    const std::string tag = seed % 2 == 0 ? "" : "tag";
    carry_out(holdings.protect(placement, tag), disks);
    EXPECT_TRUE(holdings.protect(placement, tag).empty()) << "it would be done twice";
    for (const StripedFile& parity : holdings.parity)
      EXPECT_EQ(detail::stripes_in(parity.header).size(), parity.stripes.size());

    for (std::size_t group = 0; group < static_cast<std::size_t>(groups); ++group) {
      const auto is_lost = [&](int rank) { return placement.group(rank) == group; };
      detail::Holdings left = holdings;
      Disks kept = disks;
      for (auto& [name, entry] : left.files) std::erase_if(entry.ranks, is_lost);
      std::erase_if(left.parity, [&](const StripedFile& file) { return is_lost(file.rank); });
      std::erase_if(kept, [&](const auto& file) { return is_lost(file.first.first); });
      carry_out(left.rebuild(placement), kept);
      ASSERT_EQ(left.missing(), nullptr);
      for (const auto& [name, entry] : left.files)
        EXPECT_EQ(kept.at({entry.ranks.front(), name}), originals.at(name));
    }
  }
}

}  // namespace
}  // namespace weft::test
