#pragma once

#include "weft/checkpoint/convert.hpp"
#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/formats/manifest.hpp"

namespace weft::detail {

/// A tensor, or a grid of objects, as the target will have it.
struct TargetTensor {
  std::string key;
  std::string source_key;
  TensorFacts facts;
  std::int64_t bytes = 0;
};

/// What a conversion writes. All ranks work out the same.
struct TargetContents {
  std::vector<TargetTensor> entries;  ///< By key.
  SharedValues values;
  std::map<std::string, std::string> left_out;
  std::int64_t bytes = 0;
};

TargetContents select(const CheckpointInfo& source, const ConvertOptions& options);

}  // namespace weft::detail
