#include "weft/dense/detail/model_checks.hpp"

#include <map>

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/dense/detail/arguments.hpp"
#include "weft/numeric/detail/dense/kernels.hpp"
#include "weft/reshard/detail/flat_state.hpp"
#include "weft/reshard/detail/replicas.hpp"

namespace weft::detail {
namespace {

std::int64_t bytes_of_values(const Parameter& parameter) {
  return volume(parameter.tensor.data.shape) * size_of(parameter.tensor.data.type);
}

void check_parameter(const Parameter& parameter, std::size_t rules) {
  const ShardedTensor& tensor = parameter.tensor;
  std::optional<std::string> fault = fault_in_floats(tensor.data);
  if (tensor.data.is_read_only) fault = "is const; give memory that can be updated";
  if (tensor.flat_range) fault = "is a flat range; give a whole block";
  if (parameter.group >= rules)
    fault = fmt::format("is in group {}; give a rule for each group, from 0", parameter.group);
  if (fault) bad_input("optimizer: the parameter '{}' {}", parameter.name, *fault);
}

void require_own_memory(std::span<const Parameter> parameters) {
  std::multimap<std::intptr_t, const Parameter*> by_address;
  for (const Parameter& parameter : parameters) {
    if (bytes_of_values(parameter) == 0) continue;
    by_address.emplace(reinterpret_cast<std::intptr_t>(parameter.tensor.data.pointer), &parameter);
  }
  const auto shared = std::adjacent_find(
      by_address.begin(), by_address.end(), [](const auto& one, const auto& next) {
        return one.first + bytes_of_values(*one.second) > next.first;
      });
  if (shared == by_address.end()) return;
  bad_input(
      "optimizer: '{}' and '{}' share memory; list tied weights once, and add up their gradients",
      shared->second->name, std::next(shared)->second->name);
}

/// Otherwise the norm would miss some elements, or count them twice.
void require_whole_model(const ShardGroups& groups, std::span<const Parameter> parameters) {
  State model;
  for (const Parameter& parameter : parameters) {
    ShardedTensor tensor = parameter.tensor;
    tensor.options.replica_id = is_main_block(parameter) ? 0 : 1;
    model.add(parameter.name, std::move(tensor));
  }
  const int ranks = groups.replicas ? groups.replicas->size() : 1;
  PeerMessages blocks;
  groups.together([&] {
    blocks =
        describe_items(FlatState(contents_of(model), FlatState::Use::save).items, {ranks, ranks});
  });
  if (groups.replicas) blocks = sparse_all_to_all(*groups.replicas, blocks);
  groups.together([&] {
    try {
      for (const auto& [name, tensor] : described_tensors_in(blocks)) {
        if (volume(tensor.facts.shape) > 0) require_cover(name, tensor);
      }
    } catch (const Error& error) {
      bad_input(
          "optimizer: {}. Give each parameter its own name. If the model is spread over ranks, "
          "name them in `model_parallel`, and describe every parameter with ShardedTensor::on_mesh",
          error.what());
    }
  });
}

}  // namespace

std::vector<Parameter> checked_parameters(const ShardGroups& groups,
                                          std::vector<Parameter> parameters, std::size_t rules) {
  groups.together([&] {
    for (const Parameter& parameter : parameters) check_parameter(parameter, rules);
    require_own_memory(parameters);
  });
  std::vector<std::string> texts;
  std::vector<std::int32_t> is_main;
  for (const auto& [name, tensor, group] : parameters) {
    texts.push_back(fmt::format("'{}' in group {}: {} {} at {} of {}", name, group,
                                name_of(tensor.data.type), to_string(tensor.local_shape),
                                to_string(tensor.global_offset), to_string(tensor.global_shape)));
    is_main.push_back(is_main_replica(tensor.options.replica_id) ? 1 : 0);
  }
  groups.over_shards([&] { require_same_list(groups.shards, "parameters", texts); });
  groups.shards.all_reduce(std::span(is_main), Reduction::max);
  for (std::size_t index = 0; index < parameters.size(); ++index)
    parameters[index].tensor.options.replica_id = {1 - is_main[index], groups.shards.rank()};
  require_whole_model(groups, parameters);
  return parameters;
}

ModelNumbering number_across_model(const ShardGroups& groups,
                                   std::span<const Parameter> parameters) {
  std::vector<std::string> own;
  for (const Parameter& parameter : parameters) {
    const auto stacked = static_cast<std::size_t>(parameter.tensor.options.prepended_axes);
    own.push_back(to_string(std::span(parameter.tensor.global_offset).first(stacked)) +
                  parameter.name);
  }
  const std::set<std::string> distinct(own.begin(), own.end());
  const std::vector<std::string> all = groups.replicas
                                           ? union_of(*groups.replicas, distinct)
                                           : std::vector(distinct.begin(), distinct.end());
  ModelNumbering numbering{{}, all.size()};
  for (const std::string& label : own) {
    numbering.numbers.push_back(
        static_cast<std::size_t>(std::lower_bound(all.begin(), all.end(), label) - all.begin()));
  }
  return numbering;
}

void require_equal_copies(const ShardGroups& groups, const Space& space,
                          std::span<const Parameter> parameters) {
  if (groups.shards.size() == 1) return;
  std::vector<std::uint64_t> own;
  for (const Parameter& parameter : parameters)
    own.push_back(hash_of_values(space, parameter.tensor.data.pointer, bytes_of_values(parameter)));
  std::vector<std::uint64_t> common = own;
  groups.shards.all_reduce(std::span(common), Reduction::max);
  groups.together([&] {
    const auto differing = std::mismatch(own.begin(), own.end(), common.begin()).first;
    if (differing == own.end()) return;
    bad_input(
        "optimizer: the parameter '{}' differs between the data-parallel ranks; start all from one "
        "seed, or broadcast it",
        parameters[static_cast<std::size_t>(differing - own.begin())].name);
  });
}

}  // namespace weft::detail
