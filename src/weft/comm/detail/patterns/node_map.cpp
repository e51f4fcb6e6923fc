#include "weft/comm/detail/patterns/node_map.hpp"

#include <algorithm>
#include <map>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"

namespace weft::detail {

NodeMap::NodeMap(const Communicator& ranks) : ranks_(ranks), node_(ranks) {
  const Group& group = group_of(ranks);
  const std::vector<std::int64_t> node_of = ranks.all_gather(group.job->node);
  std::map<std::int64_t, std::vector<int>> members;
  std::vector<std::size_t> place;  // of each rank on its node
  for (const std::int64_t node : node_of) {
    members[node].push_back(static_cast<int>(place.size()));
    place.push_back(members[node].size() - 1);
  }
  neighbours_ = members[group.job->node];
  for (std::size_t rank = 0; rank < node_of.size(); ++rank) {
    proxy_of_.push_back(neighbours_[place[rank] % neighbours_.size()]);
    if (proxy_of_.back() == ranks.rank() && node_of[rank] != group.job->node)
      served_.push_back(static_cast<int>(rank));
  }
  for (const auto& [node, there] : members) {
    if (node != group.job->node)
      proxies_.push_back(there[place[static_cast<std::size_t>(ranks.rank())] % there.size()]);
  }
  sent_parts_.resize(node_of.size());
  received_parts_.resize(node_of.size());
  if (members.size() == 1) return;
  const auto watch = group.watch("split");
  node_ = make_group(group.job, group.name, group.control->split(group.job->node, ranks.rank()));
}

void NodeMap::all_to_all_on_node(std::span<const std::int64_t> sent,
                                 std::span<std::int64_t> received) {
  sent_.clear();
  for (const int rank : neighbours_) sent_.push_back(sent[static_cast<std::size_t>(rank)]);
  received_.resize(sent_.size());
  node_.all_to_all(sent_, received_);
  std::ranges::fill(received, 0);
  for (std::size_t at = 0; at < neighbours_.size(); ++at)
    received[static_cast<std::size_t>(neighbours_[at])] = received_[at];
}

void NodeMap::all_to_all_by_proxy(std::span<const std::int64_t> sent,
                                  std::span<std::int64_t> received) {
  for (const int rank : served_) sent_parts_[static_cast<std::size_t>(rank)] = {rank, 1};
  for (const int rank : proxies_) received_parts_[static_cast<std::size_t>(rank)] = {rank, 1};
  std::ranges::fill(received, 0);
  exchange_words(sent, received);
  const auto me = static_cast<std::size_t>(ranks_.rank());
  received[me] = sent[me];
}

void NodeMap::all_reduce(std::span<std::int64_t> largest, std::span<std::int64_t> sums) {
  node_.all_reduce(largest, Reduction::max);
  if (!sums.empty()) node_.all_reduce(sums, Reduction::sum);
  if (proxies_.empty()) return;
  sent_.assign(largest.begin(), largest.end());
  sent_.insert(sent_.end(), sums.begin(), sums.end());
  const std::int64_t words = std::ssize(sent_);
  received_.resize(sent_.size() * proxies_.size());
  for (const int rank : served_) sent_parts_[static_cast<std::size_t>(rank)] = {0, words};
  for (std::int64_t offset = 0; const int rank : proxies_) {
    received_parts_[static_cast<std::size_t>(rank)] = {offset, words};
    offset += words;
  }
  exchange_words(sent_, received_);
  for (auto word = received_.begin(); word != received_.end();) {
    for (std::int64_t& value : largest) value = std::max(value, *word++);
    for (std::int64_t& value : sums) value += *word++;
  }
}

void NodeMap::exchange_words(std::span<const std::int64_t> sent, std::span<std::int64_t> received) {
  Call call{.operation = Operation::all_to_all_v,
            .item = item_of<std::int64_t>(),
            .sent = array_of_span(sent),
            .received = array_of_span(received)};
  call.sent.row_bytes = call.received.row_bytes = sizeof(std::int64_t);
  call.sent.parts = sent_parts_;
  call.received.parts = received_parts_;
  run_on_host(ranks_, call);
}

}  // namespace weft::detail
