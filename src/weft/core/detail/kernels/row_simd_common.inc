// What the SIMD loops share. It is included once for each instruction set, inside its namespace.

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_count> floats;
constexpr int width = static_cast<int>(hn::MaxLanes(floats));

// Rows come from memory in no order that the processor could guess, so ask for them this early.
constexpr std::int64_t lookahead = 8;

// And touch their first lines this early, so that the page tables have been walked by then.
constexpr std::int64_t far_lookahead = 32;

HWY_INLINE void prefetch_page(const void* row) {
  __builtin_prefetch(row, 0, 1);
}

template <class T>
HWY_INLINE void prefetch_row(const T* row, int dim) {
  constexpr int per_cache_line = 64 / sizeof(T);
  for (int column = 0; column < dim; column += per_cache_line) __builtin_prefetch(row + column);
}
