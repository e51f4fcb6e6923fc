#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// Zeroed memory of each rank that the other ranks of its node can read. Unlike an MPI window it
/// takes no room in /dev/shm, leaves nothing behind after a crash, and is freed without the others.
/// A message or a collective between a write and a read orders the two.
class NodeMemory {
 public:
  /// Collective. Where any rank cannot share, all get private memory.
  NodeMemory(const Communicator& ranks, std::int64_t bytes);
  NodeMemory(NodeMemory&& other) noexcept = default;
  NodeMemory(const NodeMemory&) = delete;
  NodeMemory& operator=(const NodeMemory&) = delete;
  ~NodeMemory();

  [[nodiscard]] std::byte* own() const { return of(rank_); }

  /// Null unless this rank and that one can see each other's. Another rank's is read-only.
  [[nodiscard]] std::byte* of(int rank) const {
    return mappings_[static_cast<std::size_t>(rank)].data();
  }

 private:
  bool share(const Communicator& ranks, std::int64_t bytes);
  void unmap_all();

  int rank_;
  std::vector<std::span<std::byte>> mappings_;
};

}  // namespace weft::detail
