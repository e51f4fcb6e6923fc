#include "weft/data/detail/walks/graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/random.hpp"

namespace weft::detail {
namespace {

/// With the same weight. It compares sums of hashes, which takes no memory.
bool lists_both_directions(const EdgeList& list) {
  std::uint64_t difference = 0;
  for (std::size_t number = 0; const auto& [source, target] : list.edges) {
    const Random hash(list.weights.empty() ? 0
                                           : std::bit_cast<std::uint64_t>(list.weights[number++]));
    difference += hash.bits(std::uint64_t{source} << 32U | target) -
                  hash.bits(std::uint64_t{target} << 32U | source);
  }
  return difference == 0;
}

class GraphBuilder {
 public:
  GraphBuilder(Heartbeat& heartbeat, bool directed) : heartbeat_(heartbeat), directed_(directed) {}

  NamedGraph build(EdgeList list, std::vector<std::string>& warnings) {
    const std::int64_t listed = std::ssize(list.edges);
    const bool is_weighted = !list.weights.empty();
    const bool is_symmetric = lists_both_directions(list);
    number_by_name(list);
    group_by_source(std::move(list));
    merge_repeats();
    const std::int64_t arcs = std::ssize(graph_.rows.targets);
    graph_.edges = directed_ ? arcs : (arcs + loops_) / 2;
    // Many files list each undirected edge in both directions. That doubles all weights but a
    // loop's.
    const bool is_harmless = listed == arcs && is_symmetric && (!is_weighted || loops_ == 0);
    if (listed != graph_.edges && !is_harmless) {
      warnings.push_back(
          fmt::format("{} of the {} edges repeat an earlier one{}; {}", listed - graph_.edges,
                      listed, directed_ ? "" : ", in either direction",
                      is_weighted ? "their weights are added up" : "each edge counts once"));
    }
    take_checksum();
    return std::move(graph_);
  }

 private:
  /// For each small piece of work.
  void tick() {
    if (++ticks_ % (1 << 16) == 0) heartbeat_.advance();
  }

  void number_by_name(EdgeList& list) {
    std::vector<std::uint32_t> order(list.names.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::uint32_t first, std::uint32_t second) {
      tick();
      return list.names[first] < list.names[second];
    });
    std::vector<std::uint32_t> numbers(order.size());
    graph_.names.reserve(order.size());
    for (const std::uint32_t earlier : order) {
      numbers[earlier] = static_cast<std::uint32_t>(graph_.names.size());
      graph_.names.push_back(std::move(list.names[earlier]));
    }
    for (EdgeList::Edge& edge : list.edges) {
      edge = {numbers[edge.source], numbers[edge.target]};
      tick();
    }
  }

  void group_by_source(EdgeList list) {
    const auto for_each_arc = [&](auto take) {
      std::size_t number = 0;
      for (const auto& [source, target] : list.edges) {
        take(source, target, number);
        if (!directed_ && source != target) take(target, source, number);
        ++number;
        tick();
      }
    };
    // Each offset starts at the end of its row, and moves back as the row fills.
    std::vector<std::size_t>& offsets = graph_.rows.offsets;
    offsets.resize(graph_.names.size() + 1);
    for_each_arc([&](std::uint32_t source, std::uint32_t, std::size_t) { ++offsets[source]; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    graph_.rows.targets.resize(offsets.back());
    if (!list.weights.empty()) graph_.rows.weight_sums.resize(offsets.back());
    for_each_arc([&](std::uint32_t source, std::uint32_t target, std::size_t number) {
      const std::size_t at = --offsets[source];
      graph_.rows.targets[at] = target;
      if (!list.weights.empty())
        graph_.rows.weight_sums[at] = std::bit_cast<std::uint64_t>(list.weights[number]);
    });
  }

  void merge_repeats() {
    auto& [offsets, targets, sums] = graph_.rows;
    std::size_t kept = 0;
    for (std::size_t node = 0; node + 1 < offsets.size(); ++node) {
      const std::size_t first = std::exchange(offsets[node], kept);
      const std::size_t end = offsets[node + 1];
      kept = sums.empty() ? merge_plain(first, end, kept) : merge_weighted(first, end, kept);
      if (first == end) ++graph_.dead_ends;
      if (std::binary_search(targets.data() + offsets[node], targets.data() + kept,
                             static_cast<std::uint32_t>(node)))
        ++loops_;
      tick();
    }
    offsets.back() = kept;
    targets.resize(kept);
    if (!sums.empty()) sums.resize(kept);
  }

  // Both sort the arcs from `first` to `end`, move the distinct ones back to `kept`, and return
  // their end.
  std::size_t merge_plain(std::size_t first, std::size_t end, std::size_t kept) {
    std::uint32_t* const targets = graph_.rows.targets.data();
    std::sort(targets + first, targets + end);
    const std::size_t count =
        std::span(targets + first, std::unique(targets + first, targets + end)).size();
    std::memmove(targets + kept, targets + first, count * sizeof *targets);
    return kept + count;
  }

  std::size_t merge_weighted(std::size_t first, std::size_t end, std::size_t kept) {
    std::vector<std::uint32_t>& targets = graph_.rows.targets;
    std::vector<std::uint64_t>& sums = graph_.rows.weight_sums;
    row_.clear();
    for (std::size_t at = first; at < end; ++at)
      row_.emplace_back(targets[at], std::bit_cast<double>(sums[at]));
    std::ranges::sort(row_);  // by weight too, which fixes the order of the additions
    double total = 0;
    for (const auto& arc : row_) total += arc.second;
    std::uint64_t sum = 0;
    for (auto arc = row_.begin(); arc != row_.end(); ++kept) {
      targets[kept] = arc->first;
      double weight = 0;
      for (; arc != row_.end() && arc->first == targets[kept]; ++arc) weight += arc->second;
      sum += std::max<std::uint64_t>(static_cast<std::uint64_t>(weight / total * 0x1p61), 1);
      sums[kept] = sum;
    }
    return kept;
  }

  void take_checksum() {
    RunningChecksum running;
    for (const std::string& name : graph_.names)
      running.add(std::as_bytes(std::span(name.c_str(), name.size() + 1)));
    running.add(std::as_bytes(std::span(graph_.rows.offsets)));
    running.add(std::as_bytes(std::span(graph_.rows.targets)));
    running.add(std::as_bytes(std::span(graph_.rows.weight_sums)));
    graph_.checksum = running.finish();
  }

  Heartbeat& heartbeat_;
  bool directed_;
  NamedGraph graph_;  // until repeats are merged, its weight sums hold the bits of the weights
  std::vector<std::pair<std::uint32_t, double>> row_;
  std::int64_t loops_ = 0;
  std::size_t ticks_ = 0;
};

}  // namespace

NamedGraph build_graph(Heartbeat& heartbeat, EdgeList list, bool directed,
                       std::vector<std::string>& warnings) {
  return GraphBuilder(heartbeat, directed).build(std::move(list), warnings);
}

template <class T>
std::span<const T> SharedGraph::share(const Communicator& ranks, std::vector<T> values) {
  constexpr std::size_t piece = 4 << 20;
  const std::size_t count = ranks.all_reduce(std::uint64_t{values.size()}, Reduction::sum);
  const std::size_t bytes = count * sizeof(T);
  // Only the pages that are written take memory.
  const NodeMemory& memory = memory_.emplace_back(ranks, static_cast<std::int64_t>(bytes));
  int holder = 0;
  while (memory.of(holder) == nullptr) ++holder;
  for (std::size_t at = 0; at < bytes; at += piece) {
    std::string part;
    if (ranks.rank() == 0)
      part.assign(reinterpret_cast<const char*>(values.data()) + at, std::min(piece, bytes - at));
    part = ranks.broadcast(std::move(part));
    if (holder == ranks.rank()) std::memcpy(memory.own() + at, part.data(), part.size());
  }
  ranks.barrier();
  return {reinterpret_cast<const T*>(memory.of(holder)), count};
}

SharedGraph::SharedGraph(const Communicator& ranks, SparseRows rows) {
  view_.offsets = share(ranks, std::move(rows.offsets));
  view_.targets = share(ranks, std::move(rows.targets));
  view_.weight_sums = share(ranks, std::move(rows.weight_sums));
}

}  // namespace weft::detail
