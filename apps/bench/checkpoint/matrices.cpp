#include "bench/checkpoint/matrices.hpp"

#include <cstring>

namespace weft::app {

Shards shards_of(const Communicator& ranks, const CheckpointWorkload& workload, bool by_columns) {
  const std::int64_t side = workload.side;
  const std::int64_t first = side * ranks.rank() / ranks.size();
  const std::int64_t count = side * (ranks.rank() + 1) / ranks.size() - first;
  const Vector<float> values = touched_floats(ranks, workload.tensors * side * count);
  return by_columns ? Shards{values, side, 0, first, side, count}
                    : Shards{values, side, first, 0, count, side};
}

State state_of(const Shards& shards, std::int64_t tensors) {
  State state;
  for (std::int64_t tensor = 0; tensor < tensors; ++tensor) {
    const Matrix<float> box(shards.values.data() + tensor * shards.rows * shards.columns,
                            static_cast<std::size_t>(shards.rows),
                            static_cast<std::size_t>(shards.columns));
    state.add("layers." + std::to_string(tensor) + ".weight",
              ShardedTensor::at_offset(box, {shards.side, shards.side},
                                       {shards.first_row, shards.first_column}));
  }
  return state;
}

void fill(const Shards& shards) {
  Kokkos::parallel_for(
      "weft::bench::fill", Range(0, std::ssize(shards.values)),
      KOKKOS_LAMBDA(std::int64_t at) { shards.values(at) = shards.expected(at); });
}

std::int64_t count_wrong(const Shards& shards) {
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "weft::bench::check", Range(0, std::ssize(shards.values)),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += shards.values(at) != shards.expected(at) ? 1 : 0;
      },
      wrong);
  return wrong;
}

HostFloats::HostFloats(const Vector<float>& values) : values_(Kokkos::create_mirror_view(values)) {}

void HostFloats::copy_from(const Vector<float>& values) const {
  if constexpr (space_is_host) {
    if (values.size() > 0) std::memcpy(values_.data(), values.data(), bytes().size());
  } else {
    Kokkos::deep_copy(values_, values);
  }
}

Vector<float> touched_floats(const Communicator& ranks, std::int64_t count) {
  Vector<float> values;
  ranks.together([&] { values = allocate<float>("weft::bench::tensors", count); });
  Kokkos::deep_copy(values, 1.0F);
  return values;
}

}  // namespace weft::app
