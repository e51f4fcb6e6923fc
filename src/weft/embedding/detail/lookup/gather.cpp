#include "weft/embedding/detail/lookup/gather.hpp"

#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/row_loops.hpp"
#include "weft/embedding/detail/lookup/lookups_simd.hpp"

namespace weft::detail {
namespace {

// A result of over this size would not stay in a core's share of the cache anyway.
constexpr std::int64_t bulk_bytes = 6 << 20;

template <class Word, int Width>
void gather_words(const char* label, const Space& space, const Gather& gather, Segment rows) {
  const std::int64_t words = gather.row_bytes / static_cast<std::int64_t>(sizeof(Word));
  for_each_piece(
      label, space, rows.offset, rows.offset + rows.count, words / Width,
      KOKKOS_LAMBDA(std::int64_t row, std::int64_t piece) {
        Columns<Word, Width>::load(static_cast<const Word*>(gather.sources[row].values) +
                                   piece * Width)
            .store(reinterpret_cast<Word*>(gather.target) + row * words + piece * Width);
      });
}

template <int Width, class From, class To>
void convert_columns(const char* label, const Space& space, const RowAddress* sources,
                     std::int64_t count, int dim, To* target) {
  for_each_piece(
      label, space, 0, count, dim / Width, KOKKOS_LAMBDA(std::int64_t row, std::int64_t piece) {
        const auto from = Columns<From, Width>::load(static_cast<const From*>(sources[row].values) +
                                                     piece * Width);
        Columns<To, Width> to;
        for (int x = 0; x < Width; ++x) to[x] = static_cast<To>(from[x]);
        to.store(target + row * dim + piece * Width);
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
  if (dim % 4 == 0) return convert_columns<4, From>(label, space, sources, count, dim, target);
  convert_columns<1, From>(label, space, sources, count, dim, target);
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
  if (gather.alignment == 16) return gather_words<std::uint32_t, 4>(label, space, gather, rows);
  if (gather.alignment == 4) return gather_words<std::uint32_t, 1>(label, space, gather, rows);
  gather_words<std::uint8_t, 1>(label, space, gather, rows);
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
