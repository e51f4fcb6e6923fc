#pragma once

#include <cstdint>
#include <string>
#include <variant>

namespace weft {

/// Common state as a checkpoint holds it.
using CommonValue = std::variant<bool, std::int64_t, double, std::string>;

}  // namespace weft
