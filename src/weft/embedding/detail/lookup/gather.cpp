#include "weft/embedding/detail/lookup/gather.hpp"

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/embedding/detail/lookup/lookups_simd.hpp"

namespace weft::detail {
namespace {

// A result of over this size would not stay in a core's share of the cache anyway.
constexpr std::int64_t bulk_bytes = 6 << 20;

// A thread for each word, so that short rows coalesce too.
template <class Word>
void gather_words(const char* label, const Space& space, const Gather& gather, Segment rows) {
  const std::int64_t words = gather.row_bytes / static_cast<std::int64_t>(sizeof(Word));
  Kokkos::parallel_for(
      label, Range(space, rows.offset * words, (rows.offset + rows.count) * words),
      KOKKOS_LAMBDA(std::int64_t at) {
        reinterpret_cast<Word*>(gather.target)[at] =
            static_cast<const Word*>(gather.sources[at / words].values)[at % words];
      });
}

template <class From, class To>
void convert_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                  To* target) {
  constexpr const char* label = "weft::table::convert";
  if (use_host_loops()) {
    return in_stretches(label, 0, count, [=](std::int64_t begin, std::int64_t end) {
      simd::convert_rows(sources, begin, end, dim, is_one_of<Float16, From, To>,
                         std::is_same_v<From, float>, target);
    });
  }
  Kokkos::parallel_for(
      label, Range(space, 0, count * dim), KOKKOS_LAMBDA(std::int64_t at) {
        target[at] = static_cast<To>(static_cast<const From*>(sources[at / dim].values)[at % dim]);
      });
}

}  // namespace

void gather_rows(const Space& space, const Gather& gather, Segment rows) {
  constexpr const char* label = "weft::table::gather";
  if (rows.count == 0 || gather.row_bytes == 0) return;
  if (use_host_loops()) {
    const bool is_bulk = rows.count * gather.row_bytes > bulk_bytes;
    return in_stretches(label, rows.offset, rows.offset + rows.count,
                        [=](std::int64_t begin, std::int64_t end) {
                          simd::gather_rows(gather, begin, end, is_bulk);
                        });
  }
  if (gather.is_on_words) return gather_words<std::uint32_t>(label, space, gather, rows);
  gather_words<std::uint8_t>(label, space, gather, rows);
}

void narrow_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                 ElementType type, std::byte* target) {
  if (type == ElementType::f16)
    return convert_rows<float>(space, sources, count, dim, reinterpret_cast<Float16*>(target));
  convert_rows<float>(space, sources, count, dim, reinterpret_cast<BFloat16*>(target));
}

void widen_rows(const Space& space, const RowAddress* sources, std::int64_t count, int dim,
                ElementType type, float* target) {
  if (type == ElementType::f16) return convert_rows<Float16>(space, sources, count, dim, target);
  convert_rows<BFloat16>(space, sources, count, dim, target);
}

}  // namespace weft::detail
