#pragma once

#include <memory>

#include "weft/comm/detail/nccl/queue.hpp"
#include "weft/comm/detail/settings/group_plan.hpp"

namespace weft::detail {

/// Throws if NCCL cannot make one.
ncclUniqueId new_nccl_id(const std::string& group);

/// Whether this process has begun to make a communicator. NCCL's caches last as long as the
/// process, which may outlive a Runtime.
bool has_used_nccl();

/// A group on NCCL, which makes its communicators at their first use. Collective over `members`.
std::unique_ptr<Transport> make_nccl_transport(std::shared_ptr<NcclQueue> queue,
                                               const Communicator& members, GroupPlan plan);

}  // namespace weft::detail
