#pragma once

#include "nccl/double/state.hpp"

namespace weft::nccl_double {

/// One collective, send or receive, from the call that queues it until it is complete.
struct Operation {
  enum class Kind { broadcast, reduce, all_reduce, reduce_scatter, all_gather, send, receive };

  Kind kind;
  const void* sent;
  void* received;
  std::size_t count;
  ncclDataType_t type;
  ncclRedOp_t how;
  int peer;  ///< Or the root.
  std::shared_ptr<Member> member = {};
  cudaStream_t stream = nullptr;
  bool has_begun = false;
  int connects = 0;  ///< The directions that its group newly needs with the peer, if it needs one.

  [[nodiscard]] bool is_transfer() const { return kind >= Kind::send; }

  /// Whether its arguments keep the rules; if not, records which they break.
  [[nodiscard]] ncclResult_t check() const;

  /// Tells the peers, and sends what they need.
  void begin();

  /// Returns whether it is complete. One that has failed never is.
  bool advance();
};

}  // namespace weft::nccl_double
