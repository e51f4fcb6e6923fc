#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "bench/checkpoint/checkpoint.hpp"
#include "weft/core/random.hpp"
#include "weft/core/views.hpp"
#include "weft/state/state.hpp"

// The tensors that the benchmarks of checkpoints save and load.
namespace weft::app {

/// This rank's boxes of all the tensors, end to end.
struct Shards {
  Vector<float> values;
  std::int64_t side;
  std::int64_t first_row;
  std::int64_t first_column;
  std::int64_t rows;
  std::int64_t columns;

  [[nodiscard]] KOKKOS_FUNCTION float expected(std::int64_t at) const {
    const std::int64_t row = at / (rows * columns) * side + first_row + at / columns % rows;
    return Random(0).uniform(static_cast<std::uint64_t>(row * side + first_column + at % columns));
  }
};

/// Their memory is touched, but not yet filled. Collective.
Shards shards_of(const Communicator& ranks, const CheckpointWorkload& workload, bool by_columns);

State state_of(const Shards& shards, std::int64_t tensors);

void fill(const Shards& shards);
std::int64_t count_wrong(const Shards& shards);

/// Touched host memory of the size of some values, for the plain limits to work on. On a host it is
/// those values themselves.
class HostFloats {
 public:
  explicit HostFloats(const Vector<float>& values);

  [[nodiscard]] std::span<std::byte> bytes() const {
    return std::as_writable_bytes(std::span(values_.data(), values_.size()));
  }

  /// One memcpy, or one copy from the device.
  void copy_from(const Vector<float>& values) const;

 private:
  decltype(Kokkos::create_mirror_view(Vector<float>())) values_;
};

/// Collective.
Vector<float> touched_floats(const Communicator& ranks, std::int64_t count);

}  // namespace weft::app
