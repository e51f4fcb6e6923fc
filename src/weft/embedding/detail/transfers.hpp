#pragma once

#include "weft/embedding/detail/routes.hpp"
#include "weft/embedding/table.hpp"

// What moves along a plan's routes. Both calls are collective.
namespace weft::detail {

/// Afterwards `routes.id_addresses` point at current rows.
void pull_rows(const Shard& shard, Routes& routes);

/// Checks the gradients, sends their sums to the owners, and updates the rows there.
void push_gradients(const Shard& shard, Routes& routes, const Matrix<const float>& gradients,
                    const RowwiseAdagrad& optimizer);

}  // namespace weft::detail
