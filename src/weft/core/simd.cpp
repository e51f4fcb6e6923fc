#include "weft/core/simd.hpp"

#include <hwy/targets.h>

#include <algorithm>

namespace weft {
namespace {

Simd widest_supported() {
  const std::int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  if ((targets & HWY_AVX3) != 0) return Simd::avx512;
  return (targets & HWY_AVX2) != 0 ? Simd::avx2 : Simd::off;
}

Simd& chosen_simd() {
  static Simd chosen = widest_supported();
  return chosen;
}

}  // namespace

Simd host_simd() {
  return chosen_simd();
}

void detail::limit_simd(Simd widest) {
  // Highway gives the better x86 targets the lower bits.
  constexpr std::int64_t wider_than_avx2 = HWY_AVX2 - 1;
  hwy::DisableTargets(widest == Simd::avx512 ? 0 : wider_than_avx2);
  chosen_simd() = std::min(widest, widest_supported());
}

}  // namespace weft
