// What the SIMD loops over fixed-point sums share. It follows row_simd_common.inc.

// Highway's kind of guard, which opens again for each instruction set.
#if defined(WEFT_UNITS_SIMD) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_UNITS_SIMD
#undef WEFT_UNITS_SIMD
#else
#define WEFT_UNITS_SIMD
#endif

constexpr hn::CappedTag<std::int32_t, lane_count> ints;
using Ints = hn::Vec<decltype(ints)>;

// Without a vector unit, Highway's NearestInt is a long chain of branches.
HWY_INLINE Ints nearest_ints(Floats values) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  alignas(64) float lanes[width];
  alignas(64) std::int32_t rounded[width];
  hn::Store(values, floats, lanes);
  for (int at = 0; at < width; ++at) rounded[at] = to_units(lanes[at], 1);
  return hn::Load(ints, rounded);
#else
  return hn::NearestInt(values);
#endif
}

HWY_INLINE Ints magnitudes_at(const float* values) {
  return hn::BitCast(ints, hn::Abs(hn::LoadU(floats, values)));
}

#endif
