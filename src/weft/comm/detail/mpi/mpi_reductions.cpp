#include "weft/comm/detail/mpi/mpi_reductions.hpp"

#include <array>
#include <cmath>

#include "weft/comm/detail/mpi/mpi_transport.hpp"

namespace weft::detail {
namespace {

template <Reduction How, class Wide>
Wide combined(Wide one, Wide other) {
  if constexpr (How == Reduction::sum) return one + other;
  if constexpr (How == Reduction::product) return one * other;
  if constexpr (How == Reduction::min) return one < other ? one : other;
  return one > other ? one : other;
}

template <class T, class Wide, Reduction How>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
void combine(void* from, void* into, int* count, MPI_Datatype* /*type*/) {
  const T* const sources = static_cast<const T*>(from);
  T* const targets = static_cast<T*>(into);
  const int size = *count;
#pragma omp simd
  for (int at = 0; at < size; ++at) {
    targets[at] = static_cast<T>(
        combined<How>(static_cast<Wide>(sources[at]), static_cast<Wide>(targets[at])));
  }
}

/// Made on first use. MPI_Finalize frees them, and MPI cannot start twice.
template <class T, class Wide>
MPI_Op own_operation(Reduction reduction) {
  static const std::array operations = [] {
    // In the order of the enumeration.
    const std::array<MPI_User_function*, 4> functions{
        combine<T, Wide, Reduction::sum>, combine<T, Wide, Reduction::min>,
        combine<T, Wide, Reduction::max>, combine<T, Wide, Reduction::product>};
    std::array<MPI_Op, functions.size()> made{};
    for (std::size_t index = 0; index < made.size(); ++index) {
      check_mpi(MPI_Op_create(functions[index], 1, &made[index]), "MPI_Op_create");
    }
    return made;
  }();
  return operations.at(static_cast<std::size_t>(reduction));
}

}  // namespace

MpiReduction mpi_reduction(ElementType type, Reduction reduction) {
  MPI_Op standard =
      std::array{MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD}.at(static_cast<std::size_t>(reduction));
  switch (type) {
    // Open MPI 4.1's sums of these saturate wherever they fill a SIMD register.
    case ElementType::u8:
      return {MPI_UINT8_T, own_operation<std::uint8_t, unsigned>(reduction)};
    case ElementType::i8:
      return {MPI_INT8_T, own_operation<std::int8_t, int>(reduction)};
    case ElementType::u16:
      return {MPI_UINT16_T, own_operation<std::uint16_t, unsigned>(reduction)};
    case ElementType::i16:
      return {MPI_INT16_T, own_operation<std::int16_t, int>(reduction)};
    case ElementType::u32:
      return {MPI_UINT32_T, standard};
    case ElementType::i32:
      return {MPI_INT32_T, standard};
    case ElementType::u64:
      return {MPI_UINT64_T, standard};
    case ElementType::i64:
      return {MPI_INT64_T, standard};
    case ElementType::f32:
      return {MPI_FLOAT, standard};
    case ElementType::f16:
      return {MPI_UINT16_T, own_operation<Float16, float>(reduction)};
    case ElementType::bf16:
      return {MPI_UINT16_T, own_operation<BFloat16, float>(reduction)};
    default:
      return {MPI_DOUBLE, standard};
  }
}

}  // namespace weft::detail
