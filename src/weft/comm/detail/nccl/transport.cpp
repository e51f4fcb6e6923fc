#include "weft/comm/detail/nccl/transport.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/comm/detail/nccl/config.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

bool process_has_used_nccl = false;

// Ranks compare notes over MPI as they poll: if one fails, NCCL leaves the others waiting.
bool await_all(NcclQueue& queue, const Communicator& members, const Channel& channel,
               ncclResult_t& status) {
  enum State : std::int32_t { ready, busy, failed };
  while (true) {
    if (status == ncclInProgress) status = queue.poll(channel);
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

/// Collective over `members`, which have the channel's ranks. Fails on all of them.
void make_communicator(NcclQueue& queue, const Communicator& members, const GroupPlan& plan,
                       const std::shared_ptr<Channel>& channel) {
  ncclUniqueId id{};
  members.on_first_rank([&] { id = new_nccl_id(members.name()); });
  std::memcpy(id.internal, members.broadcast({id.internal, sizeof id.internal}).data(),
              sizeof id.internal);

  std::string failure;
  {
    const auto watch = group_of(members).watch("connecting NCCL");
    // NCCL's own thread reads these, so they stay until it has finished.
    const ScopedVariables variables(plan.variables);
    ncclConfig_t config = config_of(channel->group, channel->fields);
    process_has_used_nccl = true;
    ncclResult_t status = queue.open(channel, id, config);
    if (await_all(queue, members, *channel, status)) return;
    if (is_failure(status)) failure = nccl_failure(status, "connecting", members.name());
    queue.discard(*channel);
  }
  members.together([&] {
    if (!failure.empty()) throw Error(Error::Kind::io, failure);
  });
}

// Megatron's users set this. The kernels of a batch may then wait for each other.
void warn_if_streams_take_turns(const std::string& group) {
  const char* const queues = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  if (queues == nullptr || std::string_view(queues) != "1") return;
  warn(
      "with CUDA_DEVICE_MAX_CONNECTIONS=1, transfers to several peers on group '{}' can deadlock "
      "unless a collective came first; call barrier(space, group) once after making it",
      group);
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(std::shared_ptr<NcclQueue> queue, Communicator members, GroupPlan plan,
                const std::string& id)
      : queue_(std::move(queue)),
        members_(std::move(members)),
        plan_(std::move(plan)),
        self_(std::make_shared<Channel>(Channel{members_.name(), {id, -1}})),
        whole_(members_.size() == 1 ? self_ : new_channel(0, members_.rank(), members_.size())) {
    if (whole_ == self_) return;
    whole_->connect = [this](const auto& channel) {
      make_communicator(*queue_, members_, plan_, channel);
    };
  }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  // An exception may be this rank's alone, so it must not wait. The Runtime closes what is left.
  ~NcclTransport() override {
    if (std::uncaught_exceptions() > exceptions_at_start_) return;
    queue_->close(*whole_);
    for (const auto& [order, pair] : pairs_) queue_->close(*pair);
  }

  void run(const Call& call, Stream stream) override {
    Routed calls;
    queue_->run(route(call, calls), static_cast<cudaStream_t>(stream));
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
    Routed calls;
    started->ticket = queue_->start(route(call, calls), started->stream);
    return started;
  }

 private:
  using Routed = std::array<ChannelCall, 2>;

  [[nodiscard]] std::shared_ptr<Channel> new_channel(int order, int rank, int size) const {
    return std::make_shared<Channel>(
        Channel{members_.name(), {self_->order.first, order}, rank, size, plan_.fields});
  }

  /// A transfer's two sides may need different channels.
  std::span<ChannelCall> route(const Call& call, Routed& calls) {
    if (!is_point_to_point(call.operation)) {
      calls[0] = {whole_, call};
      return std::span(calls).first(1);
    }
    const auto [sending, target] = channel_to(call.target);
    const auto [receiving, source] = channel_to(call.source);
    std::size_t count = 0;
    if (target >= 0 || source < 0) {
      calls.at(count++) = {sending,
                           {.operation = call.operation, .sent = call.sent, .target = target}};
    }
    if (source >= 0) {
      calls.at(count++) = {
          receiving, {.operation = call.operation, .received = call.received, .source = source}};
    }
    return std::span(calls).first(count);
  }

  // With the peer's rank there. Only a collective can make the whole group's communicator, so two
  // ranks that meet before one has run get their own, and keep it.
  std::pair<std::shared_ptr<Channel>, int> channel_to(int peer) {
    const int rank = members_.rank();
    if (peer < 0 || peer == rank) return {self_, peer < 0 ? -1 : 0};
    // Pairs of one order share no rank, so those of a ring connect side by side, in few rounds.
    const int order = rank ^ peer;
    if (!pairs_.contains(order)) {
      if (!whole_->connect || members_.size() == 2) return {whole_, peer};
      if (pairs_.size() == 1) warn_if_streams_take_turns(members_.name());
      pairs_[order] = new_channel(order, rank < peer ? 0 : 1, 2);
      pairs_[order]->connect = [this, peer](const auto& channel) {
        const Group& group = group_of(members_);
        make_communicator(*queue_,
                          make_group(group.job, group.name, group.control->pair_with(peer)), plan_,
                          channel);
      };
    }
    return {pairs_[order], rank < peer ? 1 : 0};
  }

  std::shared_ptr<NcclQueue> queue_;
  Communicator members_;
  GroupPlan plan_;
  std::shared_ptr<Channel> self_;
  std::shared_ptr<Channel> whole_;
  std::map<int, std::shared_ptr<Channel>> pairs_;  // by their order
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace

ncclUniqueId new_nccl_id(const std::string& group) {
  ncclUniqueId id{};
  const ncclResult_t status = ncclGetUniqueId(&id);
  if (status != ncclSuccess)
    throw Error(Error::Kind::io, nccl_failure(status, "ncclGetUniqueId", group));
  return id;
}

bool has_used_nccl() {
  return process_has_used_nccl;
}

std::unique_ptr<Transport> make_nccl_transport(std::shared_ptr<NcclQueue> queue,
                                               const Communicator& members, GroupPlan plan) {
  static std::int64_t groups_made = 0;
  const Group& group = group_of(members);
  const std::string id = members.broadcast(fmt::format("{}.{}", group.job->rank, ++groups_made));
  // Not `members` itself, which will own the transport.
  return std::make_unique<NcclTransport>(
      std::move(queue), make_group(group.job, group.name, group.control), std::move(plan), id);
}

}  // namespace weft::detail
