#pragma once

#include <cstdint>

#include "train/pairs.hpp"

namespace weft::app::simd {

/// The host's form of the gradient kernel, for one sample; returns its loss units. It picks AVX2 or
/// AVX-512 when it runs; call it only when `host_simd()` is not off.
std::int64_t sample_gradients(const GradientWork& work, std::int64_t sample);

}  // namespace weft::app::simd
