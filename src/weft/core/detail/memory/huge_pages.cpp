#include "weft/core/detail/memory/huge_pages.hpp"

#include <sys/mman.h>

#include <cstdint>

namespace weft::detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;

std::size_t short_of_a_page(std::size_t bytes) {
  return (huge_page - bytes % huge_page) % huge_page;
}

}  // namespace

std::size_t huge_page_slack(std::size_t bytes) {
  return bytes < huge_page / 4 ? 0 : huge_page + short_of_a_page(bytes);
}

std::size_t start_on_huge_pages(void* memory, std::size_t bytes) {
  const std::size_t skipped = short_of_a_page(reinterpret_cast<std::uintptr_t>(memory));
  ::madvise(static_cast<std::byte*>(memory) + skipped, bytes + short_of_a_page(bytes),
            MADV_HUGEPAGE);
  return skipped;
}

}  // namespace weft::detail
