#pragma once

#include <chrono>

#include "weft/comm/options.hpp"

// The WEFT_ variables. Each call throws on a value that it cannot read.
namespace weft::detail {

std::chrono::seconds timeout_from_environment(std::chrono::seconds fallback);
void apply_simd_from_environment();
bool may_share_memory();

/// 1 or 2, or 0 if it is not set.
int exchange_levels_from_environment();
bool may_run_alone();

/// `options`, with what they leave open filled in.
CommOptions completed_from_environment(CommOptions options);

}  // namespace weft::detail
