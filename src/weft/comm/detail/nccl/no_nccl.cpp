// What a build without NCCL has in its place.

#include "weft/comm/detail/nccl/backend.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

std::optional<NcclVersions> nccl_versions() {
  return std::nullopt;
}

std::shared_ptr<NcclBackend> start_nccl(const Communicator& /*world*/,
                                        const std::optional<Gpu>& /*gpu*/,
                                        const SettingsFile& /*settings*/) {
  bad_input(
      "this build of Weft has no NCCL back end; choose mpi, or build it on a Kokkos with CUDA, and "
      "with WEFT_WITH_NCCL on");
}

}  // namespace weft::detail
