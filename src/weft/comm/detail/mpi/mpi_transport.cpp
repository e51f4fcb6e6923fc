#include "weft/comm/detail/mpi/mpi_transport.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

int mpi_count(std::int64_t count) {
  if (count < 0 || !std::in_range<int>(count)) {
    fail(Error::Kind::internal, "the count {} is outside MPI's range", count);
  }
  return static_cast<int>(count);
}

MPI_Datatype mpi_type(ElementType type) {
  // In the order of the enumeration.
  const std::array types{MPI_UINT8_T, MPI_INT8_T,   MPI_UINT16_T, MPI_INT16_T, MPI_UINT32_T,
                         MPI_INT32_T, MPI_UINT64_T, MPI_INT64_T,  MPI_FLOAT,   MPI_DOUBLE};
  return types.at(static_cast<std::size_t>(type));
}

MPI_Op mpi_operation(Reduction reduction) {
  if (reduction == Reduction::sum) return MPI_SUM;
  return reduction == Reduction::min ? MPI_MIN : MPI_MAX;
}

/// Calls `transfer(offset, count)` for each piece of [0, total).
template <class Transfer>
void in_pieces(std::int64_t total, std::int64_t piece, Transfer transfer) {
  for (std::int64_t offset = 0; offset < total; offset += piece) {
    transfer(offset, mpi_count(std::min(piece, total - offset)));
  }
}

}  // namespace

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail(Error::Kind::io, "{} failed: {}", call, text.data());
}

MpiTransport::MpiTransport(MPI_Comm comm, std::int64_t piece_bytes)
    : comm_(comm), piece_bytes_(piece_bytes) {
  check_mpi(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  check_mpi(MPI_Comm_rank(comm_, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(comm_, &size_), "MPI_Comm_size");
}

MpiTransport::~MpiTransport() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized == 0) MPI_Comm_free(&comm_);
}

std::unique_ptr<Transport> MpiTransport::split(int colour, int key) {
  MPI_Comm part = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(comm_, colour, key, &part), "MPI_Comm_split");
  return std::make_unique<MpiTransport>(part, piece_bytes_);
}

void MpiTransport::barrier(Stream /*stream*/) {
  check_mpi(MPI_Barrier(comm_), "MPI_Barrier");
}

void MpiTransport::broadcast(std::span<std::byte> bytes, int root, Stream /*stream*/) {
  in_pieces(std::ssize(bytes), piece_bytes_, [&](std::int64_t offset, int count) {
    check_mpi(MPI_Bcast(bytes.data() + offset, count, MPI_BYTE, root, comm_), "MPI_Bcast");
  });
}

void MpiTransport::all_reduce(void* values, std::int64_t count, ElementType type,
                              Reduction reduction, Stream /*stream*/) {
  const std::int64_t width = size_of(type);
  in_pieces(count, piece_bytes_ / width, [&](std::int64_t offset, int piece) {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(values) + offset * width, piece,
                            mpi_type(type), mpi_operation(reduction), comm_),
              "MPI_Allreduce");
  });
}

void MpiTransport::all_to_all(std::span<const std::byte> sent, std::span<std::byte> received,
                              Stream stream) {
  const std::int64_t part = std::ssize(sent) / size_;
  if (part <= piece_bytes_) {
    check_mpi(MPI_Alltoall(sent.data(), mpi_count(part), MPI_BYTE, received.data(), mpi_count(part),
                           MPI_BYTE, comm_),
              "MPI_Alltoall");
    return;
  }
  std::vector<Segment> segments;
  segments.reserve(static_cast<std::size_t>(size_));
  for (int peer = 0; peer < size_; ++peer) segments.push_back({peer, 1});
  exchange({sent.data(), segments, part}, {received.data(), segments, part}, stream);
}

// Point to point, because MPI_Alltoallv has `int` offsets. Pieces between two ranks arrive in the
// order sent. Each rank starts with its own neighbour, so that no rank is everyone's first.
void MpiTransport::exchange(const Parts<const std::byte>& sent, const Parts<std::byte>& received,
                            Stream /*stream*/) {
  constexpr int tag = 0;
  requests_.clear();
  for (int distance = 1; distance < size_; ++distance) {
    const int source = (rank_ + size_ - distance) % size_;
    const std::span incoming = received.of(source);
    in_pieces(std::ssize(incoming), piece_bytes_, [&](std::int64_t offset, int count) {
      check_mpi(MPI_Irecv(incoming.data() + offset, count, MPI_BYTE, source, tag, comm_,
                          &requests_.emplace_back()),
                "MPI_Irecv");
    });
  }
  for (int distance = 1; distance < size_; ++distance) {
    const int target = (rank_ + distance) % size_;
    const std::span outgoing = sent.of(target);
    in_pieces(std::ssize(outgoing), piece_bytes_, [&](std::int64_t offset, int count) {
      check_mpi(MPI_Isend(outgoing.data() + offset, count, MPI_BYTE, target, tag, comm_,
                          &requests_.emplace_back()),
                "MPI_Isend");
    });
  }
  std::ranges::copy(sent.of(rank_), received.of(rank_).data());
  check_mpi(MPI_Waitall(mpi_count(std::ssize(requests_)), requests_.data(), MPI_STATUSES_IGNORE),
            "MPI_Waitall");
}

}  // namespace weft::detail
