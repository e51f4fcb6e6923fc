#include "weft/comm/detail/gpu/gpu.hpp"

#include "weft/comm/detail/gpu/check_cuda.hpp"

namespace weft::detail {
namespace {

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

}  // namespace weft::detail
