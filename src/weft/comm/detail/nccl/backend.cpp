#include "weft/comm/detail/nccl/backend.hpp"

#include <cstdlib>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/comm/detail/nccl/config.hpp"
#include "weft/comm/detail/nccl/own_gpus.hpp"
#include "weft/comm/detail/nccl/transport.hpp"

namespace weft::detail {
namespace {

class Session final : public NcclBackend {
 public:
  Session(const Group& world, int device, const NcclFacts& facts)
      : facts_(facts),
        queue_(std::make_shared<NcclQueue>(
            device, world.job->watchdog, [control = world.control] { control->make_progress(); })) {
  }

  [[nodiscard]] NcclFacts facts() const override { return facts_; }

  std::unique_ptr<Transport> connect(const Communicator& members, const GroupPlan& plan) override {
    return make_nccl_transport(queue_, members, plan);
  }

  [[nodiscard]] bool holds_transfers() const override { return queue_->holds_transfers(); }
  void flush() override { queue_->flush(); }

  void close() noexcept override {
    queue_->close_all();
    queue_->stop();
  }

  void abort() noexcept override { queue_->abort(); }

 private:
  NcclFacts facts_;
  std::shared_ptr<NcclQueue> queue_;
};

void require_usable(const NcclFacts& facts) {
  if (facts.version < oldest_nccl) {
    bad_input("the NCCL that was loaded is {}; put {} or later first in LD_LIBRARY_PATH",
              nccl_version_text(facts.version), nccl_version_text(oldest_nccl));
  }
  if (const char* const id = std::getenv("NCCL_COMM_ID")) {
    bad_input(
        "NCCL_COMM_ID is '{}', which would give all groups one id; unset it, as MPI shares the ids",
        id);
  }
}

}  // namespace

std::optional<NcclVersions> nccl_versions() {
  NcclVersions versions{.cuda = CUDART_VERSION};
  ncclGetVersion(&versions.nccl);
  return versions;
}

std::shared_ptr<NcclBackend> start_nccl(const Communicator& world, const std::optional<Gpu>& gpu,
                                        const SettingsFile& settings) {
  const NcclFacts facts{nccl_versions()->nccl, NCCL_VERSION_CODE, has_used_nccl()};
  world.require_same("NCCL version", nccl_version_text(facts.version));
  world.together([&] {
    if (!settings.groups().empty()) {
      // Its first call copies nccl.conf into the environment, but over nothing that is there. That
      // must not happen while a group's values are, and making an id is the cheapest such call.
      const ScopedVariables variables(first_call_variables(settings, facts));
      new_nccl_id(world.name());
    }
    require_usable(facts);
  });
  require_own_gpus(world, gpu.value(), facts.version);
  std::shared_ptr<NcclBackend> session;
  world.together([&] { session = std::make_shared<Session>(group_of(world), gpu->index, facts); });
  return session;
}

}  // namespace weft::detail
