#include "bench/tiers/groups.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace weft::app {

FailureGroups arrange_failure_groups(const Runtime& runtime) {
  constexpr const char* variable = "WEFT_FAILURE_GROUP";
  const Communicator& ranks = runtime.world();
  const char* const name = std::getenv(variable);
  std::vector<std::int64_t> groups = ranks.all_gather(
      name != nullptr && *name != '\0' ? static_cast<std::int64_t>(std::hash<std::string>()(name))
                                       : std::int64_t{runtime.placement().node});
  const bool are_pretended =
      ranks.size() > 1 && std::ranges::count(groups, groups.front()) == ranks.size();
  if (are_pretended) {
    std::iota(groups.begin(), groups.end(), 0);
    ::setenv(variable, ("rank-" + std::to_string(ranks.rank())).c_str(), 1);
  }

  std::map<std::int64_t, std::vector<int>> members;
  for (int rank = 0; rank < ranks.size(); ++rank)
    members[groups[static_cast<std::size_t>(rank)]].push_back(rank);
  // In a ring of the groups end to end, a step as long as the largest leads to another group.
  std::vector<int> ring;
  std::size_t step = 0;
  for (const auto& [group, its_ranks] : members) {
    ring.insert(ring.end(), its_ranks.begin(), its_ranks.end());
    step = std::max(step, its_ranks.size());
  }
  const auto place = static_cast<std::size_t>(std::ranges::find(ring, ranks.rank()) - ring.begin());
  return {.count = static_cast<int>(members.size()),
          .are_pretended = are_pretended,
          .is_lost = groups[static_cast<std::size_t>(ranks.rank())] == groups.back(),
          .survivors = ranks.size() - static_cast<int>(members[groups.back()].size()),
          .target = ring[(place + step) % ring.size()],
          .source = ring[(place + ring.size() - step) % ring.size()]};
}

}  // namespace weft::app
