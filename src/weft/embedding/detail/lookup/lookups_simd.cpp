#include "weft/embedding/detail/lookup/lookups_simd.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "weft/core/float16.hpp"
#include "weft/core/lanes.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/embedding/detail/lookup/lookups_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {
namespace {

#include "weft/core/detail/kernels/row_simd_common.inc"

template <bool IsBulk>
HWY_INLINE void gather_floats(const Gather& gather, std::int64_t begin, std::int64_t end) {
  const std::int64_t dim = gather.row_bytes / 4;
  const RowAddress* const sources = gather.sources;
  // Only stores that pass the caches cost the same in any order.
  const auto row_at = [&](std::int64_t at) -> std::int64_t {
    at = std::min(at, end - 1);
    return IsBulk && gather.order != nullptr ? gather.order[at] : at;
  };
  for (std::int64_t place = begin; place < end; ++place) {
    if (IsBulk) __builtin_prefetch(sources + row_at(place + 2 * far_lookahead));
    prefetch_page(sources[row_at(place + far_lookahead)].values);
    prefetch_row(sources[row_at(place + lookahead)].floats(),
                 static_cast<int>(std::min<std::int64_t>(dim, 256)));
    const float* const source = sources[row_at(place)].floats();
    float* const target = reinterpret_cast<float*>(gather.target) + row_at(place) * dim;
    // Another rank may have read the last rows that were gathered here.
    const float* const soon = target + std::min(lookahead, end - 1 - place) * dim;
    for (std::int64_t column = 0; !IsBulk && column < dim; column += lane_count)
      prefetch_for_writing(soon + column);
    for (std::int64_t column = 0; column < dim; column += width) {
      if constexpr (IsBulk) {
        hn::Stream(hn::LoadU(floats, source + column), floats, target + column);
      } else {  // the last vector may overlap the one before it
        const std::int64_t at = std::min(column, dim - width);
        hn::StoreU(hn::LoadU(floats, source + at), floats, target + at);
      }
    }
  }
  if constexpr (IsBulk) hwy::FlushStream();
}

template <class From, class To>
HWY_INLINE void convert(const RowAddress* sources, std::int64_t begin, std::int64_t end, int dim,
                        To* target) {
  for (std::int64_t row = begin; row < end; ++row) {
    prefetch_row(static_cast<const From*>(sources[std::min(row + lookahead, end - 1)].values), dim);
    const From* const source = static_cast<const From*>(sources[row].values);
#pragma omp simd
    for (int column = 0; column < dim; ++column) {
      if constexpr (std::is_same_v<To, float>) {
        target[row * dim + column] = static_cast<float>(source[column]);
      } else {
        target[row * dim + column].bits = To(source[column]).bits;
      }
    }
  }
}

/// `Count` vectors of a bag's columns, which stay in registers throughout.
template <int Count>
HWY_INLINE void pool_columns(const Pool& pool, std::int64_t bag, int column) {
  hn::Vec<decltype(floats)> sums[Count];
  for (auto& sum : sums) sum = hn::Zero(floats);
  const std::int64_t end = pool.bags.offsets[bag + 1];
  for (std::int64_t at = pool.bags.offsets[bag]; at < end; ++at) {
    prefetch_page(pool.rows[std::min(at + far_lookahead, pool.ids - 1)].values);
    prefetch_row(pool.rows[std::min(at + lookahead, pool.ids - 1)].floats() + column,
                 Count * width);
    const float* const row = pool.rows[at].floats() + column;
    const auto weight = hn::Set(floats, pool.bags.weight(at));
    for (std::int64_t x = 0; x < Count; ++x)
      sums[x] = mul_add(weight, hn::LoadU(floats, row + x * width), sums[x]);
  }
  const auto divisor = hn::Set(floats, pool.bags.divisor(bag));
  for (std::int64_t x = 0; x < Count; ++x) {
    hn::StoreU(pool.bags.is_mean ? hn::Div(sums[x], divisor) : sums[x], floats,
               pool.target + bag * pool.dim + column + x * width);
  }
}

}  // namespace

void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end, bool is_bulk) {
  constexpr std::int64_t line = 64;
  if (is_bulk && gather.alignment >= 4 && gather.row_bytes % line == 0 &&
      reinterpret_cast<std::uintptr_t>(gather.target) % line == 0) {
    return gather_floats<true>(gather, begin, end);
  }
  if (gather.alignment >= 4 && gather.row_bytes / 4 >= width)
    return gather_floats<false>(gather, begin, end);
  for (std::int64_t row = begin; row < end; ++row) {
    __builtin_prefetch(gather.sources[std::min(row + 2 * lookahead, end - 1)].values);
    std::memcpy(gather.target + row * gather.row_bytes, gather.sources[row].values,
                static_cast<std::size_t>(gather.row_bytes));
  }
}

void convert_rows(const RowAddress* sources, std::int64_t begin, std::int64_t end, int dim,
                  bool is_half, bool narrows, void* target) {
  if (narrows && is_half)
    return convert<float>(sources, begin, end, dim, static_cast<Float16*>(target));
  if (narrows) return convert<float>(sources, begin, end, dim, static_cast<BFloat16*>(target));
  if (is_half) return convert<Float16>(sources, begin, end, dim, static_cast<float*>(target));
  convert<BFloat16>(sources, begin, end, dim, static_cast<float*>(target));
}

void pool_rows(const Pool& shared_pool, std::int64_t begin, std::int64_t end) {
  const Pool pool = shared_pool;  // so that the stores cannot seem to change it
  const int dim = pool.dim;
  for (std::int64_t bag = begin; bag < end; ++bag) {
    int column = 0;
    for (; dim < width && column < dim; ++column) pool.write_columns<1>(bag, column);
    for (; column + 8 * width <= dim; column += 8 * width) pool_columns<8>(pool, bag, column);
    for (; column + 2 * width <= dim; column += 2 * width) pool_columns<2>(pool, bag, column);
    for (; column < dim; column += width) pool_columns<1>(pool, bag, std::min(column, dim - width));
  }
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::simd {

HWY_EXPORT(gather_rows);
HWY_EXPORT(convert_rows);
HWY_EXPORT(pool_rows);

void gather_rows(const Gather& gather, std::int64_t begin, std::int64_t end, bool is_bulk) {
  HWY_DYNAMIC_DISPATCH(gather_rows)(gather, begin, end, is_bulk);
}

void convert_rows(const RowAddress* sources, std::int64_t begin, std::int64_t end, int dim,
                  bool is_half, bool narrows, void* target) {
  HWY_DYNAMIC_DISPATCH(convert_rows)(sources, begin, end, dim, is_half, narrows, target);
}

void pool_rows(const Pool& pool, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(pool_rows)(pool, begin, end);
}

}  // namespace weft::detail::simd
#endif
