#pragma once

#include <exception>

#include "weft/comm/communicator.hpp"

namespace weft::detail {

/// A rank whose file I/O has failed must still take its part in the remaining transfers, or the
/// others would wait for it. This holds its failure until they can all agree on it.
class DeferredFailure {
 public:
  /// Runs `work` unless earlier work has failed.
  template <class Work>
  void attempt(Work work) {
    if (!failure_) failure_ = failure_of(work);
  }

  [[nodiscard]] const std::exception_ptr& get() const { return failure_; }

 private:
  std::exception_ptr failure_;
};

}  // namespace weft::detail
