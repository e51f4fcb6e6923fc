#pragma once

#include <memory>

#include "weft/reshard/detail/moving/move_plan.hpp"

namespace weft::detail {

/// Carries out the phases of a plan through buffers that it keeps. A phase takes as many
/// rounds as its busiest rank needs, and each pair of ranks moves an equal share in each. On CPUs,
/// the ranks of a node unpack straight from one another's buffers.
class Mover {
 public:
  /// For `buffer_bytes`, 0 stands for the default.
  Mover(const Communicator& ranks, std::int64_t buffer_bytes);
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;
  ~Mover();

  /// Makes room for the phases. Collective.
  void reserve(const MovePlan& plan);

  /// Every item that it names has memory. Collective, and done on return.
  void run(const MovePhase& phase, std::span<const Item> from, std::span<const Item> to);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft::detail
