#pragma once

#include <memory>

#include "weft/comm/detail/calls/call.hpp"

namespace weft::detail {

/// The queue that orders an operation after earlier kernels: a `cudaStream_t`, or null on a host.
using Stream = void*;

/// An operation that has been started. `Request` says what the two calls mean.
class Pending {
 public:
  Pending() = default;
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  virtual ~Pending() = default;

  virtual void wait() = 0;
  virtual bool done() = 0;

  /// Nobody will wait for it, because of an exception.
  virtual void abandon() noexcept {}
};

/// One group on one back end. It moves either host memory, or device memory in the order of a
/// stream. Calls are already validated, and their lists need not outlive `run` or `start`.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  virtual void run(const Call& call, Stream stream) = 0;
  virtual std::unique_ptr<Pending> start(const Call& call, Stream stream) = 0;
};

}  // namespace weft::detail
