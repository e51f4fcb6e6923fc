#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/mesh/layout.hpp"

namespace weft::detail {

inline constexpr std::size_t max_mesh_axes = 16;
inline constexpr int max_mesh_ranks = 1 << 24;

/// Checks names and sizes, and replaces `rest`. `holder` is what has the `ranks`, such as "the
/// job".
void fit_axes(std::vector<Axis>& axes, std::int64_t ranks, const std::string& holder);

std::string axes_text(const std::vector<Axis>& axes);

/// Such as "dp_cp".
std::string joined_name(const std::vector<std::string>& axes);

}  // namespace weft::detail
