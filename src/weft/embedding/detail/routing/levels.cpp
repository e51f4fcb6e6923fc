#include "weft/embedding/detail/routing/levels.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/comm/detail/group.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t plans_between_trials = 256;
constexpr std::int64_t trial_bytes = 256 << 10;

/// Times all ranks sending at once, as they will. `peers` is the most that any of them has.
Link measure_link(const Space& space, const Communicator& ranks, const std::vector<int>& targets,
                  const std::vector<int>& sources, int peers) {
  Buffer<std::byte> sent{"weft::plan::trial"};
  Buffer<std::byte> received{"weft::plan::trial"};
  const std::int64_t large = divide_up(trial_bytes, peers);
  ranks.together([&] {
    sent.resize(large);
    received.resize(large * std::ssize(sources));
  });
  std::vector<Segment> to(static_cast<std::size_t>(ranks.size()));
  std::vector<Segment> from(to.size());
  for (const int rank : targets) to[static_cast<std::size_t>(rank)] = {0, 1};
  for (std::int64_t row = 0; const int rank : sources)
    from[static_cast<std::size_t>(rank)] = {row++, 1};

  const auto microseconds = [&](std::int64_t bytes) {
    std::array<double, 4> times{};
    for (double& time : times) {
      ranks.barrier();
      const auto start = std::chrono::steady_clock::now();
      exchange(space, ranks, sent.data(), to, received.data(), from, bytes);
      wait_for_kernels(space);
      time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                 .count();
    }
    ranks.all_reduce(std::span(times), Reduction::max);
    return *std::min_element(times.begin(), times.end());
  };
  const double latency = microseconds(1);
  return {latency / peers, std::max(microseconds(large) - latency, 0.0) / trial_bytes};
}

}  // namespace

Levels::Levels(const Space& space, const ShardGroups& groups)
    : ranks_(groups.shards.size()), copies_(groups.copies()) {
  const NodeMap& map = *groups.nodes;
  const int wanted = group_of(groups.shards).job->exchange_levels;
  groups.require_same("WEFT_EXCHANGE_LEVELS", std::to_string(wanted));
  const bool can_merge = map.nodes() > 1 && map.nodes() < ranks_;
  needs_figures_ = wanted == 0 && (groups.replicas ? groups.replicas->any(can_merge) : can_merge);
  if (!can_merge || wanted == 1) return;
  fixed_ = wanted;

  owners_.resize(static_cast<std::size_t>(ranks_));
  std::iota(owners_.begin(), owners_.end(), 0);
  std::stable_sort(owners_.begin(), owners_.end(),
                   [&](int one, int other) { return map.proxy_of(one) < map.proxy_of(other); });
  std::vector<std::int32_t> both(owners_.size());
  for (std::int32_t slot = 0; const int owner : owners_)
    both[static_cast<std::size_t>(owner)] = slot++;
  both.insert(both.end(), owners_.begin(), owners_.end());
  slots_then_owners_ = allocate<std::int32_t>("weft::plan::slots", std::ssize(both));
  copy_from_host(space, slots_then_owners_.data(), both.data(), std::ssize(both));
  if (fixed_ != 0) return;

  const int on_node = groups.shards.all_reduce(map.node().size(), Reduction::max);
  costs_ = {measure_link(space, groups.shards, map.neighbours(), map.neighbours(), on_node),
            measure_link(space, groups.shards, map.served(), map.proxies(), map.nodes() - 1),
            static_cast<double>(ranks_), static_cast<double>(map.nodes())};
}

int Levels::choose() {
  if (fixed_ != 0) return fixed_;
  return plans_++ % plans_between_trials == 0 ? 2 : cheaper_;
}

void Levels::observe(std::int64_t bytes, std::int64_t merged_bytes) {
  if (fixed_ != 0 || bytes == 0) return;
  const auto whole = static_cast<double>(bytes);
  cheaper_ =
      costs_.cheaper_levels(whole / ranks_ / copies_, static_cast<double>(merged_bytes) / whole);
}

KeyLayout Levels::layout(int levels, int row_bits) const {
  if (levels == 1) return {ranks_, row_bits};
  return {ranks_, row_bits, slots_then_owners_.data(), slots_then_owners_.data() + ranks_};
}

}  // namespace weft::detail
