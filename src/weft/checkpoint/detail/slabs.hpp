#pragma once

#include <algorithm>
#include <exception>

#include "weft/state/detail/boxes.hpp"
#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// The part of a streamed piece that travels in `round`.
inline Box slab_of(const Piece& piece, std::int64_t round) {
  Box slab = piece.tensor.box;
  const std::int64_t skipped = std::min(round * piece.stream->slab_rows(), slab.shape.front());
  slab.offset.front() += skipped;
  slab.shape.front() = std::min(piece.stream->slab_rows(), slab.shape.front() - skipped);
  return slab;
}

inline std::size_t bytes_in(const Box& box, ElementType type) {
  return static_cast<std::size_t>(volume(box.shape) * size_of(type));
}

/// A rank whose file I/O has failed must still take the remaining rounds of every stream, or the
/// others would wait for it. This holds its failure until they can all agree on it.
class DeferredFailure {
 public:
  /// Runs `work` unless earlier work has failed.
  template <class Work>
  void attempt(Work work) {
    if (failure_) return;
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  [[nodiscard]] const std::exception_ptr& get() const { return failure_; }

 private:
  std::exception_ptr failure_;
};

}  // namespace weft::detail
