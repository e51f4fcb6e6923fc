#pragma once

#include <string>
#include <vector>

#include "weft/embedding/detail/storage/shard.hpp"
#include "weft/numeric/detail/sparse/sum_kernels.hpp"

// From the public optimizers to what the kernels take.
namespace weft::detail {

float& rate_of(Optimizer& optimizer);
void check_rate(float rate);
void check_optimizer(const Optimizer& optimizer);
std::string to_string(const Optimizer& optimizer);

/// The weights and the state, not yet allocated.
std::vector<RowArray> arrays_for(const Optimizer& optimizer, int dim);

/// Whether the number of steps is part of the state.
bool counts_steps(const Optimizer& optimizer);

/// Takes the shard's next step on `runs` rows, with its own rule in place of the update's.
void update_shard(const Shard& shard, RowUpdate update, std::int64_t runs);

}  // namespace weft::detail
