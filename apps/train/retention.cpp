#include "train/retention.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ckpt/paths.hpp"
#include "common/local_tier.hpp"
#include "weft/checkpoint/series.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

/// How many checkpoints pruning leaves, if it keeps the newest `count` of `saved`, which is rank
/// 0's and has more. Increments need their links, and the base before theirs stays too.
std::int64_t left_by_pruning(const Communicator& ranks, const std::vector<fs::path>& saved,
                             std::int64_t count) {
  std::set<fs::path> needed;
  std::set<fs::path> bases;
  for (std::int64_t age = 1; age <= count; ++age) {
    const fs::path path = ranks.broadcast(ranks.rank() == 0 ? saved.end()[-age].string() : "");
    std::vector<fs::path> chain;
    try {
      chain = CheckpointReader(ranks, path).earlier_links();
    } catch (const Error&) {
      chain.clear();  // the restore reports it
    }
    chain.push_back(path);
    bases.insert(chain.front().filename());
    for (const fs::path& link : chain) needed.insert(link.filename());
  }
  return std::ssize(needed) + (bases.size() == 1 ? 1 : 0);
}

}  // namespace

Retention choose_retention(const Communicator& ranks, const fs::path& run, const History& earlier,
                           GivenRetention given) {
  const std::int64_t usual = CheckpointsOptions().keep_last;
  auto& [keep_last, keep_every] = given;
  std::vector<fs::path> saved;
  LaunchRecord before;
  ranks.on_first_rank([&] {
    saved = checkpoints_in(run / "checkpoints");
    const bool has_saved = !saved.empty() || may_have_local_checkpoints(run / "checkpoints");
    if (has_saved && !earlier.launches.empty()) before = earlier.launches.back();
  });
  if (ranks.any(!keep_last && !before.keep_last && std::ssize(saved) > usual) &&
      std::ssize(saved) > left_by_pruning(ranks, saved, usual)) {
    keep_last = 0;
    print_warning(ranks,
                  fmt::format("'{}' has {} checkpoints, and no record of how many to keep, so "
                              "all are kept; --keep-last N would delete all but N",
                              run.string(), saved.size()));
  }
  if (const std::int64_t last = before.keep_last.value_or(usual);
      !keep_last && (last == 0 || last > usual)) {
    keep_last = last;
    print_note(ranks, fmt::format("--keep-last stays {}, as in the launch before", last));
  }
  if (!keep_every && before.keep_every > 0) {
    keep_every = before.keep_every;
    print_note(ranks, fmt::format("--keep-every stays {}, as in the launch before", *keep_every));
  }
  std::array chosen{std::min<std::int64_t>(keep_last.value_or(usual), INT32_MAX),
                    keep_every.value_or(0)};
  if (ranks.rank() != 0) chosen = {};
  ranks.all_reduce(std::span(chosen), Reduction::sum);
  return {static_cast<int>(chosen[0]), chosen[1]};
}

}  // namespace weft::app
