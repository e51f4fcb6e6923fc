#include "weft/comm/detail/group.hpp"

#include <utility>

#include "weft/comm/detail/calls/checking.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"

namespace weft::detail {

Group& group_of(const Communicator& comm) {
  return *comm.group_;
}

Communicator communicator_of(std::shared_ptr<Group> group) {
  return Communicator(std::move(group));
}

Communicator make_group(std::shared_ptr<Job> job, std::string name,
                        std::shared_ptr<MpiTransport> control) {
  auto group = std::make_shared<Group>();
  group->job = std::move(job);
  group->name = std::move(name);
  group->rank = control->rank();
  group->size = control->size();
  group->control = std::move(control);
  return communicator_of(std::move(group));
}

void connect(const Communicator& group) {
  Group& inner = group_of(group);
  Job& job = *inner.job;
  if (!job.is_connected) return;
  const GroupPlan plan = job.tuning.plan_for(inner.name);
  if (job.nccl) {
    inner.data = job.nccl->connect(group, plan);
  } else {
    inner.data = inner.control;
  }
}

std::optional<Communicator> split_some(const Communicator& parent, int colour, int key,
                                       std::string name) {
  const Group& outer = group_of(parent);
  std::optional<Communicator> child;
  {
    const auto watch = outer.watch("split");
    if (auto control = outer.control->split(colour, key)) {
      child = make_group(outer.job, std::move(name), std::move(control));
    }
  }
  parent.together([&] {
    if (child) connect(*child);
  });
  return child;
}

void run_on_host(const Communicator& comm, const Call& call) {
  const Group& group = group_of(comm);
  if (group.job->checks) compare_across_ranks(comm, call, Form::on_host);
  const auto watch = group.watch(name_of(call.operation));
  group.control->run(call, nullptr);
}

}  // namespace weft::detail
