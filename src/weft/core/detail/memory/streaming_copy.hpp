#pragma once

#include <cstddef>

namespace weft::detail {

/// A memcpy that writes past the caches. The C library does so only for one very large copy, but it
/// is nearly twice as fast for any copy that is part of a large whole.
void streaming_copy(std::byte* target, const std::byte* source, std::size_t bytes);

/// Call it before another thread or process may read what was copied.
void finish_streaming();

}  // namespace weft::detail
