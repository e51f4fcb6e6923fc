#pragma once

#include <cstdint>

#include "train/pairs.hpp"

namespace weft::app::simd {

/// The host's form of the gradient kernel, for one sample; returns its loss units. It picks its
/// instruction set when it runs.
std::int64_t sample_gradients(const GradientWork& work, std::int64_t sample);

}  // namespace weft::app::simd
