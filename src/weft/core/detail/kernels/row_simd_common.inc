// What the SIMD loops share. It is included once for each instruction set, inside its namespace.

// Highway's kind of guard, which opens again for each instruction set.
#if defined(WEFT_ROW_SIMD_COMMON) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROW_SIMD_COMMON
#undef WEFT_ROW_SIMD_COMMON
#else
#define WEFT_ROW_SIMD_COMMON
#endif

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, lane_count> floats;
using Floats = hn::Vec<decltype(floats)>;
constexpr int width = static_cast<int>(hn::MaxLanes(floats));

// Highway's MulAdd rounds twice where it has no instruction for it, as on SSE4.
#if HWY_NATIVE_FMA || !HWY_ARCH_X86 || defined(__FMA__)
constexpr bool has_fma = true;
#else
constexpr bool has_fma = false;
#endif

HWY_INLINE Floats mul_add(Floats left, Floats right, Floats addend) {
  if constexpr (HWY_NATIVE_FMA) return hn::MulAdd(left, right, addend);
  alignas(64) float lanes[3][width];
  hn::Store(left, floats, lanes[0]);
  hn::Store(right, floats, lanes[1]);
  hn::Store(addend, floats, lanes[2]);
#pragma omp simd
  for (int at = 0; at < width; ++at)
    lanes[2][at] = multiply_add<has_fma>(lanes[0][at], lanes[1][at], lanes[2][at]);
  return hn::Load(floats, lanes[2]);
}

// Rows come from memory in no order that the processor could guess, so ask for them this early.
constexpr std::int64_t lookahead = 8;

// And touch their first lines this early, so that the page tables have been walked by then.
constexpr std::int64_t far_lookahead = 32;

HWY_INLINE void prefetch_page(const void* row) {
  __builtin_prefetch(row, 0, 1);
}

/// It also takes the line from the cache of a core that has read it. Compilers give x86 the
/// instruction only by a flag, but every processor with AVX2 knows it.
HWY_INLINE void prefetch_for_writing(const void* line) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

template <class T>
HWY_INLINE void prefetch_row(const T* row, int dim) {
  constexpr int per_cache_line = 64 / sizeof(T);
  for (int column = 0; column < dim; column += per_cache_line) __builtin_prefetch(row + column);
}

#endif
