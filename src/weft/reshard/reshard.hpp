#pragma once

#include <cstdint>
#include <memory>

#include "weft/comm/communicator.hpp"
#include "weft/state/state.hpp"

namespace weft {

/// All ranks give the same.
struct ReshardOptions {
  /// What a rank sends in one round. It holds up to three buffers of this size. By default it
  /// suits the number of ranks and the device.
  std::int64_t buffer_bytes = 0;
};

/// Moves a State into another that is sharded differently, with no files. The result is what saving
/// the one and loading the other would give.
class Resharder {
 public:
  /// `ranks` includes all that hold some of either side. Local.
  explicit Resharder(const Communicator& ranks, const ReshardOptions& options = {});
  Resharder(Resharder&& other) noexcept;
  Resharder& operator=(Resharder&& other) noexcept;
  ~Resharder();

  /// Fills all of `to`. A key that only `from` has is left behind; one that only `to` has, or with
  /// another type or global shape, is an Error on all ranks, before anything has changed. So is
  /// memory that both sides use, unless for the same elements of the same tensor.
  ///
  /// Collective; a rank with no part in one side gives an empty State. It waits for all earlier
  /// kernels, and is done on return. The plan and the buffers are kept while the shardings stay.
  void run(const State& from, State& to);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// `Resharder::run`, once. Collective.
inline void reshard(const Communicator& ranks, const State& from, State& to,
                    const ReshardOptions& options = {}) {
  Resharder(ranks, options).run(from, to);
}

}  // namespace weft
