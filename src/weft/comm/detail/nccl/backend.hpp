#pragma once

#include <memory>
#include <optional>
#include <string>

#include "weft/comm/detail/settings/group_plan.hpp"
#include "weft/comm/detail/transport.hpp"

// All that the rest of Weft sees of NCCL and CUDA. A build without them links no_nccl.cpp.
namespace weft::detail {

class NcclBackend {
 public:
  NcclBackend() = default;
  NcclBackend(const NcclBackend&) = delete;
  NcclBackend& operator=(const NcclBackend&) = delete;
  virtual ~NcclBackend() = default;

  [[nodiscard]] virtual NcclFacts facts() const = 0;

  /// Makes a communicator for `members`, with their ranks. Collective over them, and fails on all.
  virtual std::unique_ptr<Transport> connect(const Communicator& members,
                                             const GroupPlan& plan) = 0;

  /// Gives NCCL the sends and receives that were being gathered into a batch.
  virtual void flush() = 0;

  /// Closes the communicators that are left, oldest first. Collective over the job.
  virtual void close() noexcept = 0;

  /// Ends all communicators and their work, without waiting for any other rank.
  virtual void abort() noexcept = 0;
};

/// A rank's GPU.
struct Gpu {
  int index = 0;  ///< Among those that the process sees.
  std::string name;
  std::string uuid;
};

struct NcclVersions {
  int nccl = 0;
  int cuda = 0;  ///< Such as 12090.
};

/// Nothing in a build without NCCL.
std::optional<NcclVersions> nccl_versions();

/// The GPU for the `node_rank`th rank of a node; nothing in a build without NCCL. Throws if there
/// is none to use.
std::optional<int> choose_gpu(int node_rank);

/// Makes it this thread's device.
std::optional<Gpu> use_gpu(int index);

/// Throws on all ranks if NCCL cannot serve them. Collective over `world`.
std::shared_ptr<NcclBackend> start_nccl(const Communicator& world, const std::optional<Gpu>& gpu,
                                        const SettingsFile& settings);

}  // namespace weft::detail
