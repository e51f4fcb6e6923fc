#pragma once

#include <memory>
#include <vector>

#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/kernels/packing.hpp"

// A back end moves dense memory that it can reach. Any other call runs as a *twin* in buffers of
// the group: what it sends is copied there when it is made, and what it receives is copied back.
namespace weft::detail {

/// The twin of a call on Views with gaps, in the memory of `Space`.
class PackedCall {
 public:
  PackedCall(const Space& space, Group& group, const Call& call);

  [[nodiscard]] const Call& twin() const { return twin_; }
  void copy_back(const Space& space) const;

 private:
  Call twin_;
  StridedBytes received_;
  std::vector<Segment> written_;
  std::shared_ptr<CallBuffers> buffers_;
};

/// The twin of a dense call in host memory, for an MPI that cannot read the device's.
class StagedCall {
 public:
  StagedCall(const Space& space, Group& group, const Call& call);

  [[nodiscard]] const Call& twin() const { return twin_; }
  void copy_back(const Space& space) const;

 private:
  Call twin_;
  std::byte* received_;
  std::vector<Segment> written_;
  std::shared_ptr<CallBuffers> buffers_;
};

inline Stream stream_of([[maybe_unused]] const Space& space) {
#ifdef KOKKOS_ENABLE_CUDA
  return space.cuda_stream();
#else
  return nullptr;
#endif
}

}  // namespace weft::detail
