#include "weft/comm/detail/nccl/backend.hpp"

#include <cstdlib>
#include <cstring>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/comm/detail/nccl/config.hpp"
#include "weft/comm/detail/nccl/own_gpus.hpp"
#include "weft/comm/detail/nccl/queue.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

// NCCL's caches last as long as the process, which may outlive a Runtime.
bool process_has_used_nccl = false;

/// For destructors.
template <class Work>
void warn_if_it_fails(Work work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    log_message(Message::Kind::warning, error.what());
  }
}

ncclUniqueId new_id(const std::string& group) {
  ncclUniqueId id{};
  const ncclResult_t status = ncclGetUniqueId(&id);
  if (status != ncclSuccess)
    throw Error(Error::Kind::io, nccl_failure(status, "ncclGetUniqueId", group));
  return id;
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(std::shared_ptr<NcclQueue> queue, std::shared_ptr<Channel> channel)
      : queue_(std::move(queue)), channel_(std::move(channel)) {}
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  // An exception may be this rank's alone, so it must not wait. The Runtime closes what is left.
  ~NcclTransport() override {
    if (std::uncaught_exceptions() > exceptions_at_start_) return;
    warn_if_it_fails([&] { queue_->close(*channel_); });
  }

  void run(const Call& call, Stream stream) override {
    queue_->run(channel_, call, static_cast<cudaStream_t>(stream));
  }

  std::unique_ptr<Pending> start(const Call& call, Stream stream) override {
    struct Started final : Pending {
      NcclQueue* queue = nullptr;
      cudaStream_t stream = nullptr;
      NcclQueue::Ticket ticket = 0;
      void wait() override { queue->make_wait(stream, ticket); }
      bool done() override { return queue->has_finished(ticket); }
      void abandon() noexcept override { queue->abandon(ticket); }
    };
    auto started = std::make_unique<Started>();
    started->queue = queue_.get();
    started->stream = static_cast<cudaStream_t>(stream);
    started->ticket = queue_->start(channel_, call, started->stream);
    return started;
  }

 private:
  std::shared_ptr<NcclQueue> queue_;
  std::shared_ptr<Channel> channel_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

class Session final : public NcclBackend {
 public:
  Session(const Group& world, int device, const NcclFacts& facts)
      : facts_(facts),
        queue_(std::make_shared<NcclQueue>(
            device, world.job->watchdog, [control = world.control] { control->make_progress(); })) {
  }

  [[nodiscard]] NcclFacts facts() const override { return facts_; }

  std::unique_ptr<Transport> connect(const Communicator& members, const GroupPlan& plan) override {
    ncclUniqueId id{};
    members.on_first_rank([&] { id = new_id(members.name()); });
    const std::string shared = members.broadcast({id.internal, sizeof id.internal});
    std::memcpy(id.internal, shared.data(), sizeof id.internal);

    const auto channel = std::make_shared<Channel>(
        Channel{members.name(), shared, members.rank(), members.size(), plan.fields});
    std::string failure;
    bool is_ready = false;
    {
      const auto watch = group_of(members).watch("connecting NCCL");
      // NCCL's own thread reads these, so they stay until it has finished.
      const ScopedVariables variables(plan.variables);
      ncclConfig_t config = config_of(channel->group, channel->fields);
      process_has_used_nccl = true;
      ncclResult_t status = queue_->open(channel, id, config);
      is_ready = await_all(members, *channel, status);
      if (is_failure(status)) failure = nccl_failure(status, "connecting", members.name());
      if (!is_ready) queue_->discard(*channel);
    }
    if (!is_ready) {
      members.together([&] {
        if (!failure.empty()) throw Error(Error::Kind::io, failure);
      });
    }
    return std::make_unique<NcclTransport>(queue_, channel);
  }

  [[nodiscard]] bool holds_transfers() const override { return queue_->holds_transfers(); }
  void flush() override { queue_->flush(); }

  void close() noexcept override {
    warn_if_it_fails([&] { queue_->close_all(); });
    queue_->stop();
  }

  void abort() noexcept override { queue_->abort(); }

 private:
  // Ranks compare notes over MPI as they poll: if one fails, NCCL leaves the others waiting.
  bool await_all(const Communicator& members, const Channel& channel, ncclResult_t& status) {
    enum State : std::int32_t { ready, busy, failed };
    while (true) {
      if (status == ncclInProgress) status = queue_->poll(channel);
      std::int32_t worst = status == ncclSuccess ? ready : busy;
      if (is_failure(status)) worst = failed;
      const auto array = array_of_span(std::span(&worst, 1));
      group_of(members).control->run({.operation = Operation::all_reduce,
                                      .item = item_of<std::int32_t>(),
                                      .sent = {array.data, array.bytes},
                                      .received = array,
                                      .reduction = Reduction::max},
                                     nullptr);
      if (worst != busy) return worst == ready;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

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
  const NcclFacts facts{nccl_versions()->nccl, NCCL_VERSION_CODE, process_has_used_nccl};
  world.require_same("NCCL version", nccl_version_text(facts.version));
  world.together([&] {
    if (!settings.groups().empty()) {
      // Its first call copies nccl.conf into the environment, but over nothing that is there. That
      // must not happen while a group's values are, and making an id is the cheapest such call.
      const ScopedVariables variables(first_call_variables(settings, facts));
      new_id(world.name());
    }
    require_usable(facts);
  });
  require_own_gpus(world, gpu.value(), facts.version);
  std::shared_ptr<NcclBackend> session;
  world.together([&] { session = std::make_shared<Session>(group_of(world), gpu->index, facts); });
  return session;
}

}  // namespace weft::detail
