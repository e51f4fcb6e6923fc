#pragma once

#include <cstdint>
#include <functional>

#include "train/gradients/sample_rows.hpp"

namespace weft::app::simd {

/// Takes the gradients of consecutive rows, each of `SampleRows::dim` floats.
using GradientSink = std::function<void(std::int64_t first_row, std::int64_t count, const float*)>;

/// The host's form of the gradient kernel, for one sample. It picks its instruction set when it
/// runs.
Loss sample_gradients(const GradientWork& work, const SampleRows& rows, const GradientSink& sink);

}  // namespace weft::app::simd
