#pragma once

#include <cstddef>

namespace weft::detail {

/// Asks the kernel to back host memory, not yet touched, with huge pages. Rows are read at random,
/// and with small pages nearly every one costs a TLB miss. Only a hint: it cannot fail.
void prefer_huge_pages(void* memory, std::size_t bytes);

}  // namespace weft::detail
