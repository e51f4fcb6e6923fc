#include "weft/core/detail/huge_pages.hpp"

#include <sys/mman.h>

#include <memory>

namespace weft::detail {

void prefer_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (std::align(huge_page, huge_page, memory, bytes) == nullptr) return;
  ::madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

}  // namespace weft::detail
