#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/detail/calls/call.hpp"
#include "weft/comm/detail/nccl/status.hpp"
#include "weft/comm/detail/settings/settings_file.hpp"

namespace weft::detail {

/// One NCCL communicator, for a group or for two of its ranks. That of a single rank is never made:
/// its calls are copies.
struct Channel {
  std::string group;

  /// All ranks connect and launch channels in this order. The text is the same for all of a
  /// group's.
  std::pair<std::string, int> order;

  int rank = 0;
  int size = 1;
  std::vector<Entry> fields = {};  ///< Its config points into these.

  /// Makes the communicator, and is collective over its ranks. Null once that has succeeded.
  std::function<void(const std::shared_ptr<Channel>&)> connect = nullptr;

  ncclComm_t comm = nullptr;     ///< Null before the first use, and once closed or aborted.
  std::set<int> connected = {};  ///< The ranks that sends and receives have met.
};

/// A call whose ranks are those of its channel.
struct ChannelCall {
  std::shared_ptr<Channel> channel;
  Call call;
};

}  // namespace weft::detail
