#pragma once

#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/numeric/exact_sum.hpp"
#include "weft/state/tensor_data.hpp"

// Sums that are exact until they are rounded, once, to the nearest double. So they are the same
// however the values are ordered, or split over ranks and threads.
//
// An array is a View of `float` or `double` with any axes and strides, on the host or the device.
// The two of a dot product have the same type, shape and kind of memory. Each call sees what was
// put on `space` before it, and is done on return.
namespace weft {

/// Collective, with the same result on all ranks. A bad array is an Error on all of them.
double exact_sum(const Space& space, const Communicator& comm, const TensorData& values);

/// The same for the products of two arrays, which are not rounded either. Collective.
double exact_dot(const Space& space, const Communicator& comm, const TensorData& left,
                 const TensorData& right);

/// The same for the Euclidean norm. Collective.
double exact_norm(const Space& space, const Communicator& comm, const TensorData& values);

/// This rank's part of `exact_sum`, not yet rounded. Local.
ExactSum local_sum(const Space& space, const TensorData& values);

/// This rank's part of `exact_dot`, not yet rounded. Local.
ExactSum local_dot(const Space& space, const TensorData& left, const TensorData& right);

/// Adds up each of the sums over the ranks, in place. Collective, with one message for all.
void all_reduce(const Communicator& comm, std::span<ExactSum> sums);

inline void all_reduce(const Communicator& comm, ExactSum& sum) {
  all_reduce(comm, std::span(&sum, 1));
}

}  // namespace weft

/// For `Kokkos::Sum`.
template <>
struct Kokkos::reduction_identity<weft::ExactSum> {
  KOKKOS_INLINE_FUNCTION static weft::ExactSum sum() { return {}; }
};
