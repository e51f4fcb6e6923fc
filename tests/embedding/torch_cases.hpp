#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weft/embedding/optimizers.hpp"

namespace weft::test {

/// What PyTorch made of six steps on an 11 x 5 table. Matrices are flat.
struct TorchCases {
  struct Case {
    std::string name;
    Optimizer optimizer;
    std::vector<std::vector<float>> weights;  ///< After each step.
    std::map<std::string, std::vector<float>> state;
  };

  TorchCases();

  std::vector<float> initial;
  std::vector<std::vector<std::int64_t>> ids;
  std::vector<std::vector<float>> gradients;
  std::vector<Case> cases;
};

}  // namespace weft::test
