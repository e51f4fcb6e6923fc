#include "weft/comm/communicator.hpp"

#include <array>
#include <utility>

#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft {
namespace {

void check_root(const Communicator& comm, int root) {
  if (root < 0 || root >= comm.size()) {
    detail::bad_input("root {} is not in group '{}', whose ranks are 0 to {}", root, comm.name(),
                      comm.size() - 1);
  }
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

Communicator::Communicator(std::shared_ptr<detail::Group> group) : group_(std::move(group)) {}

int Communicator::rank() const {
  return group_->control->rank();
}

int Communicator::size() const {
  return group_->control->size();
}

const std::string& Communicator::name() const {
  return group_->name;
}

Communicator Communicator::split(int colour, int key, std::string name) const {
  together([&] {
    if (colour < 0) detail::bad_input("split: colour {} is negative; use 0 or more", colour);
  });
  const auto watch = group_->watch("split");
  const std::shared_ptr control = group_->control->split(colour, key);
  return Communicator(std::make_shared<detail::Group>(detail::Group{
      .name = std::move(name),
      .job_rank = group_->job_rank,
      .watchdog = group_->watchdog,
      .control = control,
      .data = group_->data == group_->control ? control : group_->data->split(colour, key)}));
}

void Communicator::barrier() const {
  const auto watch = group_->watch("barrier");
  group_->control->barrier(nullptr);
}

std::string Communicator::broadcast(std::string bytes, int root) const {
  check_root(*this, root);
  const auto watch = group_->watch("broadcast");
  std::array<std::uint64_t, 1> length{bytes.size()};
  group_->control->broadcast(std::as_writable_bytes(std::span(length)), root, nullptr);
  bytes.resize(length[0]);
  group_->control->broadcast(std::as_writable_bytes(std::span(bytes)), root, nullptr);
  return bytes;
}

std::vector<std::string> Communicator::gather(std::string_view bytes, int root) const {
  check_root(*this, root);
  const auto ranks = static_cast<std::size_t>(size());
  std::vector<std::int64_t> lengths(ranks);
  lengths[static_cast<std::size_t>(rank())] = std::ssize(bytes);
  all_reduce(std::span(lengths), Reduction::sum);

  std::vector<Segment> sent(ranks);
  sent[static_cast<std::size_t>(root)].count = std::ssize(bytes);
  std::vector<Segment> received(ranks);
  std::string joined;
  for (std::size_t peer = 0; peer < ranks && rank() == root; ++peer) {
    received[peer] = {std::ssize(joined), lengths[peer]};
    joined.append(static_cast<std::size_t>(lengths[peer]), '\0');
  }
  const auto watch = group_->watch("gather");
  group_->control->exchange({std::as_bytes(std::span(bytes)).data(), sent, 1},
                            {std::as_writable_bytes(std::span(joined)).data(), received, 1},
                            nullptr);

  std::vector<std::string> gathered;
  for (std::size_t peer = 0; peer < ranks && rank() == root; ++peer) {
    gathered.emplace_back(joined, received[peer].offset, received[peer].count);
  }
  return gathered;
}

void Communicator::all_reduce(void* values, std::int64_t count, ElementType type,
                              Reduction reduction) const {
  const auto watch = group_->watch("all_reduce");
  group_->control->all_reduce(values, count, type, reduction, nullptr);
}

void Communicator::all_to_all(std::span<const std::int64_t> sent,
                              std::span<std::int64_t> received) const {
  if (std::ssize(sent) != size() || std::ssize(received) != size()) {
    detail::bad_input("all_to_all: got {} values to send and room for {}; group '{}' needs {} each",
                      sent.size(), received.size(), name(), size());
  }
  const auto watch = group_->watch("all_to_all");
  group_->control->all_to_all(std::as_bytes(sent), std::as_writable_bytes(received), nullptr);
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

  const bool some_succeeded = any(!failure);
  std::string encoded;  // the kind in one byte, then the message
  if (rank() == culprit) {
    const Error error = as_error(failure);
    // An Error that a smaller group has already agreed on names the true culprit.
    const bool is_named = std::string_view(error.what()).starts_with("rank ");
    encoded = static_cast<char>(error.kind());
    if (name_culprit && some_succeeded && !is_named)
      encoded += fmt::format("rank {}: ", group_->job_rank);
    encoded += error.what();
  }
  encoded = broadcast(std::move(encoded), culprit);
  throw Error(static_cast<Error::Kind>(encoded.front()), encoded.substr(1));
}

}  // namespace weft
