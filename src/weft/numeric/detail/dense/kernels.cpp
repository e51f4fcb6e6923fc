#include "weft/numeric/detail/dense/kernels.hpp"

#include <cstring>

#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/core/detail/memory/streaming_copy.hpp"
#include "weft/core/random.hpp"

namespace weft::detail {
namespace {

template <class Operation>
struct ApplyAt {
  Operation operation;

  KOKKOS_INLINE_FUNCTION void operator()(std::int64_t at) const {
    operation.template apply<true>(at);
  }
};

void copy_in_space(const Space& space, const std::byte* source, std::byte* target,
                   std::int64_t bytes, bool is_bulk) {
  if (!use_host_loops()) {
    const auto size = static_cast<std::size_t>(bytes);
    return Kokkos::deep_copy(space, Vector<std::byte>(target, size),
                             Vector<const std::byte>(source, size));
  }
  in_stretches("weft::dense::copy", 0, bytes, [=](std::int64_t begin, std::int64_t end) {
    const auto size = static_cast<std::size_t>(end - begin);
    if (is_bulk) {
      streaming_copy(target + begin, source + begin, size);
      finish_streaming();
    } else {
      std::memcpy(target + begin, source + begin, size);
    }
  });
}

template <class Half>
Elementwise conversion(bool widens, const void* source, void* target) {
  if (widens)
    return PushSum<Half>{static_cast<const Half*>(source), 0, {}, static_cast<float*>(target)};
  return RoundWeights<Half>{static_cast<const float*>(source), static_cast<Half*>(target)};
}

}  // namespace

void apply_each(const Space& space, const char* label, const Elementwise& operation,
                std::int64_t count) {
  if (count == 0) return;
  if (use_host_loops()) {
    return in_stretches(label, 0, count, [&](std::int64_t begin, std::int64_t end) {
      simd::apply_each(operation, begin, end);
    });
  }
  std::visit(
      [&](const auto& held) {
        Kokkos::parallel_for(label, Range(space, 0, count),
                             ApplyAt<std::decay_t<decltype(held)>>{held});
      },
      operation);
}

void finish_tree(const Space& space, const TreeTop& top) {
  constexpr const char* label = "weft::dense::finish_tree";
  if (use_host_loops()) {
    return in_stretches(label, 0, top.count, [&](std::int64_t begin, std::int64_t end) {
      if (!simd::finish_tree(top, begin, end)) Kokkos::atomic_fetch_or(top.is_not_finite, 1);
    });
  }
  Kokkos::parallel_for(
      label, Range(space, 0, top.count), KOKKOS_LAMBDA(std::int64_t at) {
        float stack[max_tree_depth];
        int depth = 0;
        float sum = 0;  // the top of the stack, which a register can hold
        for (int index = 0; index < top.input_count; ++index) {
          const TreeInput& input = top.inputs[index];
          if (index > 0) stack[depth++] = sum;
          sum = top.values_of(input)[at];
          for (int merge = 0; merge < input.merges && depth > 0; ++merge)
            sum = stack[--depth] + sum;
        }
        top.result[at] = with_one_nan(sum);
        if ((same_bits<std::uint32_t>(sum) & float_magnitude) >= float_infinity)
          Kokkos::atomic_fetch_or(top.is_not_finite, 1);
      });
}

void copy_floats(const Space& space, ElementType from, const void* source, ElementType to,
                 void* target, std::int64_t count, bool is_bulk) {
  if (source == target || count == 0) return;
  if (from == to) {
    return copy_in_space(space, static_cast<const std::byte*>(source),
                         static_cast<std::byte*>(target), count * size_of(to), is_bulk);
  }
  const bool widens = to == ElementType::f32;
  apply_each(space, "weft::dense::convert",
             (widens ? from : to) == ElementType::bf16
                 ? conversion<BFloat16>(widens, source, target)
                 : conversion<Float16>(widens, source, target),
             count);
}

std::uint64_t hash_of_values(const Space& space, const void* values, std::int64_t bytes) {
  const auto* const first = static_cast<const unsigned char*>(values);
  std::uint64_t hash = 0;
  Kokkos::parallel_reduce(
      "weft::dense::hash", Range(space, 0, bytes / 2),
      KOKKOS_LAMBDA(std::int64_t at, std::uint64_t & sum) {
        const std::uint64_t half = first[2 * at] + 256U * first[2 * at + 1];
        sum += Random(0).bits(static_cast<std::uint64_t>(at) << 16U | half);
      },
      hash);
  return hash;
}

}  // namespace weft::detail
