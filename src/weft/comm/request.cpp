#include "weft/comm/request.hpp"

#include <exception>
#include <utility>

#include "weft/comm/detail/calls/transport.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/memory/keep_until_exit.hpp"

namespace weft {
namespace {

// After a failure the other ranks may never come, and the back end may yet write to the buffers.
// So they are neither waited for nor freed.
void abandon(std::unique_ptr<detail::Pending>& pending) {
  if (!pending) return;
  pending->abandon();
  detail::keep_until_exit(std::move(pending));
}

}  // namespace

Request detail::request_of(std::unique_ptr<Pending> pending) {
  return Request(std::move(pending));
}

Request::Request() = default;

Request::Request(std::unique_ptr<detail::Pending> pending)
    : pending_(std::move(pending)), exceptions_at_start_(std::uncaught_exceptions()) {}

Request::Request(Request&& other) noexcept = default;

Request& Request::operator=(Request&& other) noexcept {
  if (this == &other) return *this;
  settle();
  pending_ = std::move(other.pending_);
  exceptions_at_start_ = other.exceptions_at_start_;
  return *this;
}

Request::~Request() {
  settle();
}

void Request::wait() {
  try {
    if (pending_) pending_->wait();
  } catch (...) {
    abandon(pending_);
    throw;
  }
  pending_.reset();
}

bool Request::done() {
  try {
    if (pending_ && !pending_->done()) return false;
  } catch (...) {
    abandon(pending_);
    throw;
  }
  pending_.reset();
  return true;
}

void Request::settle() noexcept {
  if (std::uncaught_exceptions() > exceptions_at_start_) abandon(pending_);
  try {
    wait();
  } catch (const std::exception& error) {
    detail::exit_with_error(error.what());
  }
}

}  // namespace weft
