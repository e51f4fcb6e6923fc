#pragma once

#include <string_view>

namespace weft {

/// The version of the linked library, as "major.minor.patch".
std::string_view version();

}  // namespace weft
