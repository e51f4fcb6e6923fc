#include "weft/comm/detail/nccl/own_gpus.hpp"

#include <cstdlib>
#include <map>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr int first_with_shared_gpus = 23003;

}  // namespace

// By UUID, since two ranks' "device 0" may or may not be one GPU.
void require_own_gpus(const Communicator& world, const Gpu& gpu, int nccl_version) {
  const char* const sharing = std::getenv("NCCL_MULTI_RANK_GPU_ENABLE");
  const bool may_share = nccl_version >= first_with_shared_gpus && sharing != nullptr &&
                         std::strtol(sharing, nullptr, 0) != 0;
  const char* const host = std::getenv("NCCL_HOSTID");  // NCCL takes other ids for other nodes
  const auto claims = world.gather(may_share ? "" : gpu.uuid + ' ' + (host != nullptr ? host : ""));
  world.on_first_rank([&] {
    std::map<std::string_view, std::size_t> owners;
    for (std::size_t rank = 0; rank < claims.size(); ++rank) {
      const auto [owner, is_first] = owners.emplace(claims[rank], rank);
      if (is_first || claims[rank].empty()) continue;
      bad_input(
          "ranks {} and {} are both on {}, and NCCL needs a GPU for each rank. Start no more ranks "
          "on a node than it has GPUs (mpirun --map-by ppr:N:node, srun --ntasks-per-node=N "
          "--gpus-per-node=N), and check that CUDA_VISIBLE_DEVICES and --kokkos-device-id do not "
          "give all the same one. To share GPUs, set WEFT_BACKEND=mpi{}",
          owner->second, rank, claims[rank].substr(0, claims[rank].find(' ')),
          nccl_version >= first_with_shared_gpus ? " or NCCL_MULTI_RANK_GPU_ENABLE=1" : "");
    }
  });
}

}  // namespace weft::detail
