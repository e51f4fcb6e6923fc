// Takes a call on Views to the group's back end: packed, checked, ordered on the execution
// space, and through host memory where MPI cannot read the device's.

#include <optional>
#include <utility>
#include <vector>

#include "weft/comm/detail/calls/checking.hpp"
#include "weft/comm/detail/calls/staging.hpp"
#include "weft/comm/detail/calls/view_calls.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"

namespace weft::detail {

namespace {

/// Nothing for a call that has no gaps.
std::optional<PackedCall> packed_form(const Space& space, const Communicator& comm,
                                      const Call& call) {
  if (!call.sent.has_gaps() && !call.received.has_gaps()) return std::nullopt;
  return PackedCall(space, group_of(comm), call);
}

/// Throws on a bad call, and readies the memory for a good one.
Group& prepare(const Space& space, const Communicator& comm, const Call& call, Form form) {
  Group& group = group_of(comm);
  if (!group.data) {
    bad_input("group '{}' was made before Runtime::connect, and cannot move Views; make it after",
              group.name);
  }
  if (group.job->checks && !is_point_to_point(call.operation)) {
    compare_across_ranks(comm, call, form);
  } else {
    validate(call, comm);
  }
  if (!group.job->nccl) wait_for_kernels(space);  // MPI reads at once what earlier kernels wrote
  return group;
}

class Started final : public Pending {
 public:
  Started(const Space& space, const Communicator& comm, const Call& given,
          std::shared_ptr<const void> owners)
      : space_(space),
        comm_(comm),
        operation_(name_of(given.operation)),
        owners_(std::move(owners)),
        packed_(packed_form(space, comm, given)) {
    const Call& call = packed_ ? packed_->twin() : given;
    Group& group = prepare(space, comm, call, Form::started);
    const bool is_transfer = is_point_to_point(call.operation);
    if (group.job->checks && is_transfer) comparison_ = compare_with_peers(comm, call);
    if (group.job->stages_views) staged_.emplace(space, group, call);
    // Not `Group::watch`, which would cut a batch of sends and receives short.
    const Watchdog::Watch watch(*group.job->watchdog, operation_, group.name);
    transfer_ = group.data->start(staged_ ? staged_->twin() : call, stream_of(space));
  }

  void wait() override {
    {
      const auto watch = group_of(comm_).watch(operation_);
      if (comparison_) comparison_->wait();
      transfer_->wait();
    }
    copy_back();
  }

  bool done() override {
    const Group& group = group_of(comm_);
    const auto watch = group.watch(operation_);
    if ((comparison_ && !comparison_->done()) || !transfer_->done()) {
      group.job->watchdog->still_waiting(first_asked_, operation_, group.name);
      return false;
    }
    copy_back();
    return true;
  }

  void abandon() noexcept override { transfer_->abandon(); }

 private:
  void copy_back() const {
    if (staged_) staged_->copy_back(space_);
    if (packed_) packed_->copy_back(space_);
  }

  Space space_;
  Communicator comm_;
  const char* operation_;
  std::shared_ptr<const void> owners_;
  std::unique_ptr<Pending> comparison_;
  std::optional<PackedCall> packed_;
  std::optional<StagedCall> staged_;
  std::unique_ptr<Pending> transfer_;
  std::optional<std::chrono::milliseconds> first_asked_;
};

}  // namespace

void run(const Space& space, const Communicator& comm, const Call& given) {
  const Job& job = *group_of(comm).job;
  // It joins the sends and receives that are waiting, since it may cross them.
  if (is_point_to_point(given.operation) && job.nccl && job.nccl->holds_transfers())
    return start_holding(space, comm, given, nullptr).wait();

  const std::optional<PackedCall> packed = packed_form(space, comm, given);
  const Call& call = packed ? packed->twin() : given;
  Group& group = prepare(space, comm, call, Form::blocking);
  // Settled before the transfer starts: nothing keeps the caller's Views alive after an Error.
  if (job.checks && is_point_to_point(call.operation)) {
    const auto watch = group.watch(name_of(call.operation));
    compare_with_peers(comm, call)->wait();
  }
  std::optional<StagedCall> staged;
  if (job.stages_views) staged.emplace(space, group, call);
  {
    const Watchdog::Watch watch(*job.watchdog, name_of(call.operation), group.name);
    group.data->run(staged ? staged->twin() : call, stream_of(space));
  }
  if (staged) staged->copy_back(space);
  if (packed) packed->copy_back(space);
}

Request start_holding(const Space& space, const Communicator& comm, const Call& call,
                      std::shared_ptr<const void> owners) {
  return request_of(std::make_unique<Started>(space, comm, call, std::move(owners)));
}

}  // namespace weft::detail
