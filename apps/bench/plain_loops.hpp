#pragma once

#include <cstdint>
#include <span>

// Plain loops over host memory, compiled for the widest instructions that the processor has.
namespace weft::app {

void widen_plainly(const std::uint16_t* narrow, std::span<std::int64_t> wide);

void add_plainly(const float* terms, std::int64_t count, float* sums);

/// Without `right`, the sum of `left`.
double dot_plainly(const double* left, const double* right, std::int64_t count);

}  // namespace weft::app
