#include "weft/comm/detail/nccl/gpu.hpp"

#include <cstdlib>
#include <map>

#include "weft/comm/detail/nccl/status.hpp"

namespace weft::detail {
namespace {

constexpr int first_with_shared_gpus = 23003;

int visible_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    bad_input(
        "this build of Weft needs a GPU, and there is none ({}); check nvidia-smi and "
        "CUDA_VISIBLE_DEVICES, ask Slurm for --gpus-per-node, or use a build for CPUs",
        cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
  }
  return count;
}

/// As nvidia-smi prints it.
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (std::size_t at = 0; at < sizeof uuid.bytes; ++at) {
    const bool starts_part = at == 0 || (at >= 4 && at <= 10 && at % 2 == 0);
    text +=
        fmt::format("{}{:02x}", starts_part ? "-" : "", static_cast<unsigned char>(uuid.bytes[at]));
  }
  return text;
}

}  // namespace

// Where Slurm shows each task only its own GPU, that one is device 0 for all of them.
std::optional<int> choose_gpu(int node_rank) {
  return node_rank % visible_gpus();
}

std::optional<Gpu> use_gpu(int index) {
  check_cuda(cudaSetDevice(index), "cudaSetDevice");
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  return Gpu{index, properties.name, uuid_text(properties.uuid)};
}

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
