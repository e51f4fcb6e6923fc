#pragma once

#include <mpi.h>

#include <vector>

#include "weft/comm/detail/transport.hpp"

namespace weft::detail {

/// Throws if an MPI call did not succeed.
void check_mpi(int status, const char* call);

class MpiTransport final : public Transport {
 public:
  /// MPI counts in `int`, so larger transfers go in pieces of this size.
  static constexpr std::int64_t default_piece_bytes = std::int64_t{1} << 30U;

  /// Takes ownership of `comm`. `piece_bytes` is at least 8, and the same on all ranks.
  explicit MpiTransport(MPI_Comm comm, std::int64_t piece_bytes = default_piece_bytes);
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override;

  [[nodiscard]] bool moves_device_memory() const override { return false; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  std::unique_ptr<Transport> split(int colour, int key) override;
  void barrier(Stream stream) override;
  void broadcast(std::span<std::byte> bytes, int root, Stream stream) override;
  void all_reduce(void* values, std::int64_t count, ElementType type, Reduction reduction,
                  Stream stream) override;
  void all_to_all(std::span<const std::byte> sent, std::span<std::byte> received,
                  Stream stream) override;
  void exchange(const Parts<const std::byte>& sent, const Parts<std::byte>& received,
                Stream stream) override;

 private:
  MPI_Comm comm_;
  std::int64_t piece_bytes_;
  int rank_ = 0;
  int size_ = 1;
  std::vector<MPI_Request> requests_;
};

}  // namespace weft::detail
