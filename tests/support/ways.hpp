#pragma once

#include <functional>

#include "support/ranks.hpp"
#include "weft/comm/request.hpp"

namespace weft::test {

/// Runs `work` on `world()` in each way that its back end has: plain, in the checking mode, and on
/// MPI also staged through the host and cut into pieces of a few bytes.
void for_each_way(const std::function<void()>& work);

void in_checking_mode(const std::function<void()>& work);

/// Makes the blocking call, or starts it and then waits or polls, as `choice` says.
void in_some_form(int choice, const std::function<void()>& blocking,
                  const std::function<Request()>& starting);

inline int last_rank() {
  return world().size() - 1;
}

}  // namespace weft::test
