#include "weft/comm/detail/mpi/mpi_transport.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "weft/comm/detail/mpi/mpi_reductions.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

// A user's send must never match a part of an all-to-all.
constexpr int collective_tag = 0;
constexpr int transfer_tag = 1;
constexpr int pairing_tag = 2;

int mpi_count(std::int64_t count) {
  if (count < 0 || !std::in_range<int>(count)) {
    fail(Error::Kind::internal, "the count {} is outside MPI's range", count);
  }
  return static_cast<int>(count);
}

}  // namespace

/// Turns one call into MPI's: the single matching one where its counts fit, and else pieces.
class MpiTransport::Issuer {
 public:
  Issuer(const MpiTransport& transport, const Call& call, Progress& progress, bool blocks)
      : call_(call),
        progress_(progress),
        blocks_(blocks),
        comm_(transport.comm_),
        piece_(transport.piece_bytes_),
        rank_(transport.rank_),
        size_(transport.size_) {}

  void run() {
    switch (call_.operation) {
      case Operation::barrier:
        return issue(MPI_Barrier, MPI_Ibarrier);
      case Operation::broadcast:
        return broadcast(rank_ == call_.root ? call_.sent.whole() : call_.received.whole(),
                         call_.root);
      case Operation::reduce:
        return reduce(call_.sent.whole(), call_.received.data, call_.root);
      case Operation::all_reduce:
        return reduce(call_.sent.whole(), call_.received.data, everyone);
      case Operation::reduce_scatter:
        return reduce_scatter();
      case Operation::all_gather:
      case Operation::all_gather_v:
        return all_gather();
      case Operation::all_to_all:
      case Operation::all_to_all_v:
        return all_to_all();
      default:
        receive(call_.received.whole(), call_.source, transfer_tag);
        return send(call_.sent.whole(), call_.target, transfer_tag);
    }
  }

 private:
  static constexpr int everyone = -1;

  template <class Blocking, class Immediate, class... Args>
  void issue(Blocking blocking, Immediate immediate, Args... args) {
    check_mpi(blocks_ ? blocking(args..., comm_) : immediate(args..., comm_, new_request()),
              name_of(call_.operation));
  }

  MPI_Request* new_request() { return &progress_.requests.emplace_back(MPI_REQUEST_NULL); }

  /// Calls `transfer(byte offset, count of items)` for each piece.
  template <class Transfer>
  void in_pieces(std::size_t bytes, std::int64_t item_bytes, Transfer transfer) const {
    const auto total = static_cast<std::int64_t>(bytes);
    const std::int64_t step = piece_ / item_bytes * item_bytes;
    for (std::int64_t offset = 0; offset < total; offset += step) {
      transfer(offset, mpi_count(std::min(step, total - offset) / item_bytes));
    }
  }

  static const void* unless_in_place(const std::byte* sent, const std::byte* place) {
    return sent == place ? MPI_IN_PLACE : sent;
  }

  // Only the root's memory is really constant, and MPI only reads that.
  void broadcast(std::span<const std::byte> bytes, int root) {
    in_pieces(bytes.size(), 1, [&](std::int64_t offset, int count) {
      issue(MPI_Bcast, MPI_Ibcast, const_cast<std::byte*>(bytes.data()) + offset, count, MPI_BYTE,
            root);
    });
  }

  void reduce(std::span<const std::byte> sent, std::byte* received, int root) {
    const MpiReduction how = mpi_reduction(call_.item.type, call_.reduction);
    in_pieces(sent.size(), call_.item.bytes, [&](std::int64_t offset, int count) {
      std::byte* const to = root == everyone || root == rank_ ? received + offset : nullptr;
      const void* const from = unless_in_place(sent.data() + offset, to);
      if (root == everyone) {
        issue(MPI_Allreduce, MPI_Iallreduce, from, to, count, how.type, how.operation);
      } else {
        issue(MPI_Reduce, MPI_Ireduce, from, to, count, how.type, how.operation, root);
      }
    });
  }

  void reduce_scatter() {
    if (call_.sent.bytes == 0) return;
    std::byte* received = call_.received.data;
    if (call_.sent.bytes > piece_) {
      for (int root = 0; root < size_; ++root) reduce(call_.sent.part(root, size_), received, root);
      return;
    }
    // MPI's own form in place would put the result at the start of what is sent.
    if (received == call_.sent.part(rank_, size_).data()) {
      progress_.result.resize(static_cast<std::size_t>(call_.received.bytes));
      progress_.result_place = std::exchange(received, progress_.result.data());
    }
    const MpiReduction how = mpi_reduction(call_.item.type, call_.reduction);
    issue(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, call_.sent.data, received,
          mpi_count(call_.received.bytes / call_.item.bytes), how.type, how.operation);
  }

  [[nodiscard]] std::int64_t bytes_from(int peer) const {
    if (call_.operation == Operation::all_gather) return call_.sent.bytes;
    return call_.rows[static_cast<std::size_t>(peer)] * call_.received.row_bytes;
  }

  void all_gather() {
    const auto& [sent, received] = std::tie(call_.sent, call_.received);
    if (received.bytes == 0) return;
    if (received.bytes > piece_) return all_gather_by_broadcasts();
    const int count = mpi_count(sent.bytes);
    if (call_.operation == Operation::all_gather) {
      return issue(MPI_Allgather, MPI_Iallgather,
                   unless_in_place(sent.data, received.data + sent.bytes * rank_), count, MPI_BYTE,
                   received.data, count, MPI_BYTE);
    }
    progress_.counts_then_offsets.resize(2 * static_cast<std::size_t>(size_));
    int* const counts = progress_.counts_then_offsets.data();
    int* const offsets = counts + size_;
    for (int peer = 0; peer < size_; ++peer) {
      counts[peer] = mpi_count(bytes_from(peer));
      offsets[peer] = peer == 0 ? 0 : offsets[peer - 1] + counts[peer - 1];
    }
    issue(MPI_Allgatherv, MPI_Iallgatherv,
          unless_in_place(sent.data, received.data + offsets[rank_]), count, MPI_BYTE,
          received.data, counts, offsets, MPI_BYTE);
  }

  void all_gather_by_broadcasts() {
    std::int64_t offset = 0;
    for (int root = 0; root < size_; ++root) {
      const std::span part = call_.received.slice(offset, bytes_from(root));
      if (root == rank_ && part.data() != call_.sent.data) {
        std::ranges::copy(call_.sent.whole(), part.data());
      }
      broadcast(part, root);
      offset += std::ssize(part);
    }
  }

  // Uneven parts go point to point, because MPI_Alltoallv has `int` offsets. Each rank starts with
  // its own neighbour, so that no rank is everyone's first. Sends come before receives: a peer that
  // is already waiting then answers this rank's request to send before its own data fills the link.
  void all_to_all() {
    const auto& [sent, received] = std::tie(call_.sent, call_.received);
    if (call_.operation == Operation::all_to_all && sent.bytes <= piece_) {
      const int count = mpi_count(sent.bytes / size_);
      if (count == 0) return;
      return issue(MPI_Alltoall, MPI_Ialltoall, sent.data, count, MPI_BYTE, received.data, count,
                   MPI_BYTE);
    }
    for (int distance = 1; distance < size_; ++distance) {
      const int target = (rank_ + distance) % size_;
      send(sent.part(target, size_), target, collective_tag);
    }
    for (int distance = 1; distance < size_; ++distance) {
      const int source = (rank_ + size_ - distance) % size_;
      receive(received.part(source, size_), source, collective_tag);
    }
    std::ranges::copy(sent.part(rank_, size_), received.part(rank_, size_).data());
  }

  // Pieces between two ranks arrive in the order sent.
  void receive(std::span<std::byte> bytes, int source, int tag) {
    in_pieces(bytes.size(), 1, [&](std::int64_t offset, int count) {
      check_mpi(
          MPI_Irecv(bytes.data() + offset, count, MPI_BYTE, source, tag, comm_, new_request()),
          "MPI_Irecv");
    });
  }

  void send(std::span<const std::byte> bytes, int target, int tag) {
    in_pieces(bytes.size(), 1, [&](std::int64_t offset, int count) {
      check_mpi(
          MPI_Isend(bytes.data() + offset, count, MPI_BYTE, target, tag, comm_, new_request()),
          "MPI_Isend");
    });
  }

  const Call& call_;
  Progress& progress_;
  bool blocks_;
  MPI_Comm comm_;
  std::int64_t piece_;
  int rank_;
  int size_;
};

void MpiTransport::Progress::wait() {
  if (!requests.empty()) {
    check_mpi(MPI_Waitall(mpi_count(std::ssize(requests)), requests.data(), MPI_STATUSES_IGNORE),
              "MPI_Waitall");
  }
  finish();
}

bool MpiTransport::Progress::done() {
  int is_done = 0;
  check_mpi(
      MPI_Testall(mpi_count(std::ssize(requests)), requests.data(), &is_done, MPI_STATUSES_IGNORE),
      "MPI_Testall");
  if (is_done != 0) finish();
  return is_done != 0;
}

void MpiTransport::Progress::finish() {
  requests.clear();
  if (result_place != nullptr) std::ranges::copy(result, std::exchange(result_place, nullptr));
}

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail(Error::Kind::io,
       "{} failed: {}; check the network, or set WEFT_CHECK=1 to learn whether ranks disagree",
       call, text.data());
}

MPI_Comm duplicate_of(MPI_Comm comm) {
  MPI_Comm duplicate = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(comm, &duplicate), "MPI_Comm_dup");
  return duplicate;
}

bool mpi_has_stopped() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

MpiTransport::MpiTransport(MPI_Comm comm) : comm_(comm) {
  check_mpi(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  check_mpi(MPI_Comm_rank(comm_, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(comm_, &size_), "MPI_Comm_size");
}

MpiTransport::~MpiTransport() {
  if (!mpi_has_stopped()) MPI_Comm_free(&comm_);
}

std::unique_ptr<MpiTransport> MpiTransport::split(int colour, int key) const {
  MPI_Comm part = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(comm_, colour < 0 ? MPI_UNDEFINED : colour, key, &part),
            "MPI_Comm_split");
  return part == MPI_COMM_NULL ? nullptr : std::make_unique<MpiTransport>(part);
}

std::unique_ptr<MpiTransport> MpiTransport::pair_with(int peer) const {
  const std::array ranks{std::min(rank_, peer), std::max(rank_, peer)};
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group two = MPI_GROUP_NULL;
  MPI_Comm pair = MPI_COMM_NULL;
  check_mpi(MPI_Comm_group(comm_, &all), "MPI_Comm_group");
  check_mpi(MPI_Group_incl(all, 2, ranks.data(), &two), "MPI_Group_incl");
  const int status = MPI_Comm_create_group(comm_, two, pairing_tag, &pair);
  MPI_Group_free(&two);
  MPI_Group_free(&all);
  check_mpi(status, "MPI_Comm_create_group");
  return std::make_unique<MpiTransport>(pair);
}

void MpiTransport::make_progress() const {
  if (mpi_has_stopped()) return;
  int found = 0;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &found, MPI_STATUS_IGNORE),
            "MPI_Iprobe");
}

void MpiTransport::run(const Call& call, Stream /*stream*/) {
  blocking_.requests.clear();
  blocking_.result_place = nullptr;
  Issuer(*this, call, blocking_, true).run();
  blocking_.wait();
}

std::unique_ptr<Pending> MpiTransport::start(const Call& call, Stream /*stream*/) {
  struct Started final : Pending {
    Progress progress;
    void wait() override { progress.wait(); }
    bool done() override { return progress.done(); }
  };
  auto started = std::make_unique<Started>();
  Issuer(*this, call, started->progress, false).run();
  return started;
}

}  // namespace weft::detail
