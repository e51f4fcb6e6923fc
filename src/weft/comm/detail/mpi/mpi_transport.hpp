#pragma once

#include <mpi.h>

#include <vector>

#include "weft/comm/detail/calls/transport.hpp"

namespace weft::detail {

/// An application may stop MPI before its Runtime ends.
bool mpi_has_stopped();

/// Throws if an MPI call did not succeed.
void check_mpi(int status, const char* call);

/// Collective over `comm`.
MPI_Comm duplicate_of(MPI_Comm comm);

/// Moves host memory. `run` is done on return.
class MpiTransport final : public Transport {
 public:
  /// Takes ownership of `comm`.
  explicit MpiTransport(MPI_Comm comm);
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override;

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// MPI counts in `int`, so larger transfers go in pieces.
  static constexpr std::int64_t default_piece_bytes = std::int64_t{1} << 30U;

  /// At least 8, and the same on all ranks.
  void set_piece_bytes(std::int64_t bytes) { piece_bytes_ = bytes; }

  /// Null for a negative colour. Collective.
  [[nodiscard]] std::unique_ptr<MpiTransport> split(int colour, int key) const;

  /// This rank and `peer`, the lower first. Collective over the two alone.
  [[nodiscard]] std::unique_ptr<MpiTransport> pair_with(int peer) const;

  /// Lets MPI work on its messages while this rank waits for something else.
  void make_progress() const;

  void run(const Call& call, Stream stream) override;
  std::unique_ptr<Pending> start(const Call& call, Stream stream) override;

 private:
  class Issuer;

  /// What must live until an operation is complete.
  struct Progress {
    std::vector<MPI_Request> requests;
    std::vector<int> counts_then_offsets;
    std::vector<std::byte> result;  ///< Of a reduce-scatter in place, on its way to `result_place`.
    std::byte* result_place = nullptr;

    void wait();
    bool done();
    void finish();
  };

  MPI_Comm comm_;
  std::int64_t piece_bytes_ = default_piece_bytes;
  int rank_ = 0;
  int size_ = 1;
  Progress blocking_;  // kept, so that a blocking call allocates nothing
};

}  // namespace weft::detail
