#pragma once

#include "weft/comm/detail/patterns/shard_groups.hpp"
#include "weft/dense/sharded_optimizer.hpp"

// What an optimizer requires of its parameters. `groups.shards` are the data-parallel ranks, and
// `groups.replicas` the model-parallel ones. All are collective over both, and throw on all.
namespace weft::detail {

/// Also makes each `replica_id` a pair: 0 if the block is this copy of the model's main one, and
/// the data-parallel rank.
std::vector<Parameter> checked_parameters(const ShardGroups& groups,
                                          std::vector<Parameter> parameters, std::size_t rules);

/// Whether a checked parameter's block counts towards the model, or repeats another.
inline bool is_main_block(const Parameter& parameter) {
  return parameter.tensor.options.replica_id.parts.front() == 0;
}

/// A number for each parameter, which all blocks of one share. Each of a stack of layers has its
/// own.
struct ModelNumbering {
  std::vector<std::size_t> numbers;
  std::size_t count = 0;  ///< In the whole model.
};

ModelNumbering number_across_model(const ShardGroups& groups,
                                   std::span<const Parameter> parameters);

void require_equal_copies(const ShardGroups& groups, const Space& space,
                          std::span<const Parameter> parameters);

}  // namespace weft::detail
