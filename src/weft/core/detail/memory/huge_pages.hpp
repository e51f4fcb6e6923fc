#pragma once

#include <cstddef>

namespace weft::detail {

/// How many more bytes to allocate so that `bytes` can lie on whole huge pages; 0 if they are too
/// few for that to pay.
std::size_t huge_page_slack(std::size_t bytes);

/// Given untouched memory with that slack, asks the kernel for huge pages and returns how many
/// bytes to skip. Only a hint: it cannot fail.
std::size_t start_on_huge_pages(void* memory, std::size_t bytes);

}  // namespace weft::detail
