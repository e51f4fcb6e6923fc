#include "weft/comm/communicator.hpp"

#include <array>
#include <utility>

#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft {
namespace {

using detail::array_of_span;
using detail::Operation;

void check_root(const Communicator& comm, int root) {
  if (root < 0 || root >= comm.size()) {
    detail::bad_input("root {} is not in group '{}', whose ranks are 0 to {}", root, comm.name(),
                      comm.size() - 1);
  }
}

void broadcast_bytes(const Communicator& comm, std::span<std::byte> bytes, int root) {
  detail::Call call{.operation = Operation::broadcast, .root = root};
  if (comm.rank() == root) {
    call.sent = array_of_span(std::as_bytes(bytes));
  } else {
    call.received = array_of_span(bytes);
  }
  detail::run_on_host(comm, call);
}

Error as_error(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Error::Kind::internal, "out of memory; use more nodes, or a smaller problem"};
  } catch (const std::exception& error) {
    return {Error::Kind::internal, error.what()};
  } catch (...) {
    return {Error::Kind::internal, "an exception of unknown type"};
  }
}

}  // namespace

int Communicator::rank() const {
  return group_->rank;
}

int Communicator::size() const {
  return group_->size;
}

const std::string& Communicator::name() const {
  return group_->name;
}

Communicator Communicator::split(int colour, int key, std::string name) const {
  together([&] {
    if (colour < 0) detail::bad_input("split: colour {} is negative; use 0 or more", colour);
  });
  return *detail::split_some(*this, colour, key, std::move(name));
}

void Communicator::barrier() const {
  detail::run_on_host(*this, {.operation = Operation::barrier});
}

std::string Communicator::broadcast(std::string bytes, int root) const {
  check_root(*this, root);
  std::array<std::uint64_t, 1> length{bytes.size()};
  broadcast_bytes(*this, std::as_writable_bytes(std::span(length)), root);
  bytes.resize(length[0]);
  broadcast_bytes(*this, std::as_writable_bytes(std::span(bytes)), root);
  return bytes;
}

std::vector<std::string> Communicator::gather(std::string_view bytes, int root) const {
  check_root(*this, root);
  const auto ranks = static_cast<std::size_t>(size());
  const std::vector<std::int64_t> lengths = all_gather(std::ssize(bytes));

  std::vector<Segment> sent(ranks);
  sent[static_cast<std::size_t>(root)].count = std::ssize(bytes);
  std::vector<Segment> received(ranks);
  std::string joined;
  for (std::size_t peer = 0; peer < ranks && rank() == root; ++peer) {
    received[peer] = {std::ssize(joined), lengths[peer]};
    joined.append(static_cast<std::size_t>(lengths[peer]), '\0');
  }
  detail::Call call{.operation = Operation::all_to_all_v,
                    .sent = array_of_span(std::span(bytes)),
                    .received = array_of_span(std::span(joined))};
  call.sent.parts = sent;
  call.received.parts = received;
  detail::run_on_host(*this, call);

  std::vector<std::string> gathered;
  for (std::size_t peer = 0; peer < ranks && rank() == root; ++peer) {
    gathered.emplace_back(joined, received[peer].offset, received[peer].count);
  }
  return gathered;
}

void Communicator::all_reduce(void* values, std::int64_t count, ElementType type,
                              Reduction reduction) const {
  const std::int64_t width = size_of(type);
  auto* const bytes = static_cast<std::byte*>(values);
  detail::run_on_host(*this, {.operation = Operation::all_reduce,
                              .item = {type, static_cast<std::int32_t>(width)},
                              .sent = {bytes, count * width},
                              .received = {bytes, count * width},
                              .reduction = reduction});
}

std::vector<std::int64_t> Communicator::all_gather(std::int64_t value) const {
  std::vector<std::int64_t> values(static_cast<std::size_t>(size()));
  detail::run_on_host(*this, {.operation = Operation::all_gather,
                              .item = detail::item_of<std::int64_t>(),
                              .sent = array_of_span(std::span<const std::int64_t>(&value, 1)),
                              .received = array_of_span(std::span(values))});
  return values;
}

void Communicator::all_to_all(std::span<const std::int64_t> sent,
                              std::span<std::int64_t> received) const {
  if (std::ssize(sent) != size() || std::ssize(received) != size()) {
    detail::bad_input("all_to_all: got {} values to send and room for {}; group '{}' needs {} each",
                      sent.size(), received.size(), name(), size());
  }
  detail::run_on_host(*this, {.operation = Operation::all_to_all,
                              .item = detail::item_of<std::int64_t>(),
                              .sent = array_of_span(sent),
                              .received = array_of_span(received)});
}

void Communicator::require_same(std::string_view what, const std::string& value) const {
  const std::string first = broadcast(value);
  together([&] {
    if (value == first) return;
    detail::bad_input("{}: this rank has ({}), but the first rank has ({}); give all the same",
                      what, value, first);
  });
}

void Communicator::agree(const std::exception_ptr& failure, bool name_culprit) const {
  const int culprit = all_reduce(failure ? rank() : size(), Reduction::min);
  if (culprit == size()) return;

  group_->job->has_agreed_on_failure = true;
  const bool some_succeeded = any(!failure);
  std::string encoded;  // the kind in one byte, then the message
  if (rank() == culprit) {
    const Error error = as_error(failure);
    // An Error that a smaller group has already agreed on names the true culprit.
    const bool is_named = std::string_view(error.what()).starts_with("rank ");
    encoded = static_cast<char>(error.kind());
    if (name_culprit && some_succeeded && !is_named)
      encoded += fmt::format("rank {}: ", group_->job->rank);
    encoded += error.what();
  }
  encoded = broadcast(std::move(encoded), culprit);
  throw Error(static_cast<Error::Kind>(encoded.front()), encoded.substr(1));
}

}  // namespace weft
