#pragma once

#include "weft/reshard/detail/items.hpp"

namespace weft::detail {

/// Throws if writing `to` could change what is still to be read of `from`. Local.
void require_separate_memory(std::span<const Item> from, std::span<const Item> to);

}  // namespace weft::detail
