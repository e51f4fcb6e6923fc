// Takes a call on Views to the group's back end: checked, ordered on the execution space, and
// through host memory where MPI cannot read the device's.

#include <optional>
#include <utility>
#include <vector>

#include "weft/comm/detail/calls/checking.hpp"
#include "weft/comm/detail/calls/view_calls.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"

namespace weft::detail {

struct Staging {
  PinnedBuffer sent{"weft::comm::staged_sent"};
  PinnedBuffer received{"weft::comm::staged_received"};
};

namespace {

Stream stream_of([[maybe_unused]] const Space& space) {
#ifdef KOKKOS_ENABLE_CUDA
  return space.cuda_stream();
#else
  return nullptr;
#endif
}

/// The byte ranges that a call reads or writes.
template <class Byte>
std::vector<Segment> ranges_in_use(const Array<Byte>& array) {
  if (array.parts.empty()) return {{0, array.bytes}};
  std::vector<Segment> ranges;
  for (const Segment& part : array.parts) {
    const Segment range{part.offset * array.row_bytes, part.count * array.row_bytes};
    if (!ranges.empty() && ranges.back().offset + ranges.back().count == range.offset) {
      ranges.back().count += range.count;
    } else if (range.count > 0) {
      ranges.push_back(range);
    }
  }
  return ranges;
}

/// A call's twin in host memory.
class StagedCall {
 public:
  StagedCall(const Space& space, Group& group, const Call& call)
      : twin_(call), received_(call.received.data), written_(ranges_in_use(call.received)) {
    if (!group.staging || group.staging.use_count() > 1)
      group.staging = std::make_shared<Staging>();
    staging_ = group.staging;
    std::byte* const sent = staging_->sent.at_least(call.sent.bytes);
    twin_.sent.data = sent;
    twin_.received.data = staging_->received.at_least(call.received.bytes);
    for (const Segment& range : ranges_in_use(call.sent)) {
      copy_to_host(space, sent + range.offset, call.sent.data + range.offset, range.count);
    }
  }

  [[nodiscard]] const Call& twin() const { return twin_; }

  void copy_back(const Space& space) const {
    for (const Segment& range : written_) {
      copy_from_host(space, received_ + range.offset, twin_.received.data + range.offset,
                     range.count);
    }
  }

 private:
  Call twin_;
  std::byte* received_;
  std::vector<Segment> written_;
  std::shared_ptr<Staging> staging_;
};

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
  if (!group.job->nccl) space.fence();  // MPI reads at once what earlier kernels wrote
  return group;
}

class Started final : public Pending {
 public:
  Started(const Space& space, const Communicator& comm, const Call& call,
          std::shared_ptr<const void> owners)
      : space_(space),
        comm_(comm),
        operation_(name_of(call.operation)),
        owners_(std::move(owners)) {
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
    if (staged_) staged_->copy_back(space_);
  }

  bool done() override {
    const Group& group = group_of(comm_);
    const auto watch = group.watch(operation_);
    if ((comparison_ && !comparison_->done()) || !transfer_->done()) {
      group.job->watchdog->still_waiting(first_asked_, operation_, group.name);
      return false;
    }
    if (staged_) staged_->copy_back(space_);
    return true;
  }

  void abandon() noexcept override { transfer_->abandon(); }

 private:
  Space space_;
  Communicator comm_;
  const char* operation_;
  std::shared_ptr<const void> owners_;
  std::unique_ptr<Pending> comparison_;
  std::optional<StagedCall> staged_;
  std::unique_ptr<Pending> transfer_;
  std::optional<std::chrono::milliseconds> first_asked_;
};

}  // namespace

void run(const Space& space, const Communicator& comm, const Call& call) {
  const Job& job = *group_of(comm).job;
  // It joins the sends and receives that are waiting, since it may cross them.
  if (is_point_to_point(call.operation) && job.nccl && job.nccl->holds_transfers())
    return start_holding(space, comm, call, nullptr).wait();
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
}

Request start_holding(const Space& space, const Communicator& comm, const Call& call,
                      std::shared_ptr<const void> owners) {
  return request_of(std::make_unique<Started>(space, comm, call, std::move(owners)));
}

}  // namespace weft::detail
