#include "weft/core/detail/kernels/profile_region.hpp"

#include <Kokkos_Core.hpp>

namespace weft::detail {

ProfileRegion::ProfileRegion(const char* name)
    : is_open_(Kokkos::Profiling::profileLibraryLoaded()) {
  if (is_open_) Kokkos::Profiling::pushRegion(name);
}

ProfileRegion::~ProfileRegion() {
  if (is_open_) Kokkos::Profiling::popRegion();
}

}  // namespace weft::detail
