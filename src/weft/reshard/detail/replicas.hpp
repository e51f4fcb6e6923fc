#pragma once

#include <map>
#include <vector>

#include "weft/reshard/detail/items.hpp"

namespace weft::detail {

struct DescribedTensor {
  TensorFacts facts;
  std::vector<Descriptor> descriptors = {};  ///< By rank.
};

using DescribedTensors = std::map<std::string_view, DescribedTensor>;

/// Those in a planner's messages, which must outlive them. Throws if the items of one disagree.
DescribedTensors described_tensors_in(const PeerMessages& messages);

/// Throws unless the main replicas cover a tensor, which is not empty, exactly once.
void require_cover(std::string_view key, const DescribedTensor& tensor);

/// Sorts the descriptors, and returns those of each box that has a main replica, by rank.
std::vector<std::span<const Descriptor>> replicas_by_box(std::vector<Descriptor>& descriptors);

/// A planner's step for the source side. It checks that the items of each tensor agree and cover
/// it, and decides which replica provides which part, in parts of at least `share_bytes`. Its
/// answers are an item's number, a part of its box, and whether that has a *twin*: a replica in
/// another of `failure_groups`, whose rank and item then follow. Those are by rank, or absent.
/// Local.
PeerMessages choose_replicas(const PeerMessages& descriptors, int ranks, int own_rank,
                             std::int64_t share_bytes, std::span<const int> failure_groups = {});

}  // namespace weft::detail
