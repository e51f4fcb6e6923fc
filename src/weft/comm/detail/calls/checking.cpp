#include "weft/comm/detail/calls/checking.hpp"

#include <array>
#include <vector>

#include "weft/comm/detail/group.hpp"
#include "weft/comm/detail/mpi/mpi_transport.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

/// What must be the same on all ranks, and who is speaking.
struct Signature {
  Operation operation = Operation::barrier;
  Form form = Form::on_host;
  ElementType type = ElementType::u8;
  std::int32_t item_bytes = 1;
  Reduction reduction = Reduction::sum;
  std::int32_t root = 0;
  std::int64_t count = 0;
  std::int32_t job_rank = 0;
  std::int32_t is_invalid = 0;

  [[nodiscard]] std::string type_name() const {
    if (size_of(type) == item_bytes) return std::string(name_of(type));
    return fmt::format("a type of {} bytes", item_bytes);
  }

  [[nodiscard]] std::string text() const {
    std::string text =
        fmt::format("{}{}", form == Form::started ? "start_" : "", name_of(operation));
    if (count >= 0) text += fmt::format(" of {} x {}", count, type_name());
    if (count < 0 && operation != Operation::barrier) text += " of " + type_name();
    if (is_reduction(operation)) {
      text += std::array{", sum", ", min", ", max", ", product"}.at(
          static_cast<std::size_t>(reduction));
    }
    if (operation == Operation::broadcast || operation == Operation::reduce) {
      text += fmt::format(", root {}", root);
    }
    return form == Form::on_host ? text + ", on the host" : text;
  }

  /// Null if there is none.
  [[nodiscard]] const char* difference_from(const Signature& other) const {
    if (operation != other.operation || form != other.form) return "operation";
    if (type != other.type || item_bytes != other.item_bytes) return "type";
    if (count != other.count) return "count";
    if (root != other.root) return "root";
    return reduction != other.reduction ? "reduction" : nullptr;
  }
};

Signature signature_of(const Group& group, const Call& call, Form form, std::int64_t bytes) {
  return {.operation = call.operation,
          .form = form,
          .type = call.item.type,
          .item_bytes = call.item.bytes,
          .reduction = call.reduction,
          .root = call.root,
          .count = bytes < 0 ? -1 : bytes / call.item.bytes,
          .job_rank = group.job->rank};
}

/// Negative where ranks need not agree on one size.
std::int64_t common_bytes(const Call& call) {
  if (call.operation == Operation::broadcast) return call.sent.bytes + call.received.bytes;
  const bool varies = call.operation == Operation::barrier ||
                      call.operation == Operation::all_gather_v ||
                      call.operation == Operation::all_to_all_v;
  return varies ? -1 : call.sent.bytes;
}

/// Throws on all ranks unless each expects from every other just what that one sends.
void compare_parts(const Communicator& comm, const Call& call, std::span<const Signature> ranks) {
  const bool gathers = call.operation == Operation::all_gather_v;
  std::vector<std::int64_t> sent;
  sent.reserve(ranks.size());
  for (int peer = 0; peer < comm.size(); ++peer) {
    sent.push_back(gathers ? call.sent.bytes : std::ssize(call.sent.part(peer, comm.size())));
  }
  std::vector<std::int64_t> coming(sent.size());
  comm.all_to_all(sent, coming);
  comm.together([&] {
    for (std::size_t peer = 0; peer < coming.size(); ++peer) {
      const std::int64_t rows = gathers ? call.rows[peer] : call.received.parts[peer].count;
      const std::int64_t expected = rows * call.received.row_bytes;
      if (expected == coming[peer]) continue;
      bad_input(
          "ranks disagree on the count in {} on group '{}': rank {} sends {} elements to rank {}, "
          "which expects {}; give both ends the same",
          name_of(call.operation), comm.name(), ranks[peer].job_rank,
          coming[peer] / call.item.bytes, group_of(comm).job->rank, expected / call.item.bytes);
    }
  });
}

class PeerComparison final : public Pending {
 public:
  PeerComparison(const Communicator& comm, const Call& call)
      : comm_(comm),
        receives_(call.source >= 0),
        sent_(signature_of(group_of(comm), call, Form::blocking, call.sent.bytes)),
        expected_(signature_of(group_of(comm), call, Form::blocking, call.received.bytes)) {
    sent_.operation = expected_.operation = Operation::send;
    Call headers{
        .operation = Operation::send_receive, .target = call.target, .source = call.source};
    if (call.target >= 0) headers.sent = array_of_span(std::span<const Signature>(&sent_, 1));
    if (call.source >= 0) headers.received = array_of_span(std::span(&coming_, 1));
    headers_ = group_of(comm).control->start(headers, nullptr);
  }

  void wait() override {
    headers_->wait();
    compare();
  }

  bool done() override {
    if (!headers_->done()) return false;
    compare();
    return true;
  }

 private:
  void compare() const {
    const char* const difference = receives_ ? coming_.difference_from(expected_) : nullptr;
    if (difference == nullptr) return;
    bad_input(
        "ranks disagree on the {} in a receive on group '{}': rank {} sends {} x {}, but rank {} "
        "expects {} x {}; give both ends the same",
        difference, comm_.name(), coming_.job_rank, coming_.count, coming_.type_name(),
        expected_.job_rank, expected_.count, expected_.type_name());
  }

  Communicator comm_;
  bool receives_;
  Signature sent_;
  Signature expected_;
  Signature coming_;
  std::unique_ptr<Pending> headers_;
};

}  // namespace

void compare_across_ranks(const Communicator& comm, const Call& call, Form form) {
  const Group& group = group_of(comm);
  Signature mine = signature_of(group, call, form, common_bytes(call));
  std::exception_ptr failure;
  try {
    validate(call, comm);
  } catch (const Error&) {
    failure = std::current_exception();
    mine.is_invalid = 1;
  }

  std::vector<Signature> ranks(static_cast<std::size_t>(group.size));
  {
    const auto watch = group.watch(name_of(call.operation));
    group.control->run({.operation = Operation::all_gather,
                        .sent = array_of_span(std::span<const Signature>(&mine, 1)),
                        .received = array_of_span(std::span(ranks))},
                       nullptr);
  }
  if (std::ranges::any_of(ranks, &Signature::is_invalid)) comm.throw_if_any_failed(failure);
  for (const Signature& other : ranks) {
    const char* const difference = other.difference_from(ranks.front());
    if (difference == nullptr) continue;
    bad_input(
        "ranks disagree on the {} on group '{}': rank {} is in {}, but rank {} is in {}; make all "
        "ranks of a group make the same calls",
        difference, group.name, ranks.front().job_rank, ranks.front().text(), other.job_rank,
        other.text());
  }
  if (call.operation == Operation::all_gather_v || call.operation == Operation::all_to_all_v) {
    compare_parts(comm, call, ranks);
  }
}

std::unique_ptr<Pending> compare_with_peers(const Communicator& comm, const Call& call) {
  return std::make_unique<PeerComparison>(comm, call);
}

}  // namespace weft::detail
