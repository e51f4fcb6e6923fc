#include "weft/comm/detail/gpu/gpu.hpp"

#include "weft/comm/detail/gpu/check_cuda.hpp"
#include "weft/core/detail/log.hpp"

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

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  return properties;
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

void check_architecture(std::optional<int> index, bool may_recompile, bool warns) {
  constexpr int built_for = WEFT_CUDA_ARCHITECTURE;
  cudaDeviceProp best{};
  const auto capability = [](const cudaDeviceProp& gpu) { return 10 * gpu.major + gpu.minor; };
  for (int at = index.value_or(0), end = index ? at + 1 : visible_gpus(); at < end; ++at) {
    const cudaDeviceProp gpu = properties_of(at);
    if (gpu.major == built_for / 10 && capability(gpu) >= built_for) return;
    if (capability(gpu) > capability(best)) best = gpu;
  }
  const std::string mismatch = fmt::format(
      "this Weft was built for sm_{0}, but the GPU, {1}, is sm_{2}; build it on a Kokkos for "
      "sm_{2}, as 'scripts/gpu-bundle sm_{2}' does",
      built_for, std::string(best.name), capability(best));
  if (!may_recompile || capability(best) < built_for) bad_input("{}", mismatch);
  if (warns) warn("{}. Until then the driver must compile its kernels, which is slow", mismatch);
}

std::optional<Gpu> use_gpu(int index) {
  check_cuda(cudaSetDevice(index), "cudaSetDevice");
  const cudaDeviceProp properties = properties_of(index);
  return Gpu{index, properties.name, uuid_text(properties.uuid)};
}

}  // namespace weft::detail
