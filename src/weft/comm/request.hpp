#pragma once

#include <memory>

namespace weft {

class Request;

namespace detail {
class Pending;
Request request_of(std::unique_ptr<Pending> pending);
}  // namespace detail

/// An operation on Views that has been started. It keeps its Views alive. Leave them alone until it
/// has been waited for; what it only sends may be read.
class Request {
 public:
  /// One that is complete.
  Request();
  Request(Request&& other) noexcept;

  /// Both wait for the operation that was here, unless an exception is on its way. If that wait
  /// fails, the job ends.
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Work that is put on the operation's execution space from now on sees the result. With NCCL the
  /// stream waits, and the host goes on. Local, and harmless to repeat.
  void wait();

  /// Whether the operation has finished; if so, it needs no `wait`. With MPI, asking also moves it
  /// forward. Local.
  [[nodiscard]] bool done();

 private:
  friend Request detail::request_of(std::unique_ptr<detail::Pending> pending);
  explicit Request(std::unique_ptr<detail::Pending> pending);

  void settle() noexcept;

  std::unique_ptr<detail::Pending> pending_;
  int exceptions_at_start_ = 0;
};

}  // namespace weft
