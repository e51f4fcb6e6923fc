#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/state/tensor_data.hpp"

namespace weft::detail {

/// Why the dense kernels cannot take this array, with the remedy, if they cannot.
std::optional<std::string> fault_in_floats(const TensorData& data);

/// `require_same` for a long list. It names the first entries that differ. Collective.
void require_same_list(const Communicator& ranks, const std::string& what,
                       const std::vector<std::string>& list);

}  // namespace weft::detail
