#pragma once

#include <memory>
#include <optional>
#include <string>

#include "weft/comm/detail/calls/transport.hpp"
#include "weft/comm/detail/gpu/gpu.hpp"
#include "weft/comm/detail/settings/group_plan.hpp"

// All that the rest of Weft sees of NCCL. A build without it links no_nccl.cpp.
namespace weft::detail {

class NcclBackend {
 public:
  NcclBackend() = default;
  NcclBackend(const NcclBackend&) = delete;
  NcclBackend& operator=(const NcclBackend&) = delete;
  virtual ~NcclBackend() = default;

  [[nodiscard]] virtual NcclFacts facts() const = 0;

  /// Lets `members` move Views. Collective over them. NCCL is not called before their first use.
  virtual std::unique_ptr<Transport> connect(const Communicator& members,
                                             const GroupPlan& plan) = 0;

  /// Whether sends and receives are being gathered into a batch.
  [[nodiscard]] virtual bool holds_transfers() const = 0;

  /// Gives that batch to NCCL.
  virtual void flush() = 0;

  /// Closes the communicators that are left, oldest first. Collective over the job.
  virtual void close() noexcept = 0;

  /// Ends all communicators and their work, without waiting for any other rank.
  virtual void abort() noexcept = 0;
};

struct NcclVersions {
  int nccl = 0;
  int cuda = 0;  ///< Such as 12090.
};

/// Nothing in a build without NCCL.
std::optional<NcclVersions> nccl_versions();

/// Throws on all ranks if NCCL cannot serve them. Collective over `world`.
std::shared_ptr<NcclBackend> start_nccl(const Communicator& world, const std::optional<Gpu>& gpu,
                                        const SettingsFile& settings);

}  // namespace weft::detail
