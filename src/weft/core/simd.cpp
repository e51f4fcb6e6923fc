#include "weft/core/simd.hpp"

#include <array>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/core/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace weft::HWY_NAMESPACE {
std::int64_t running_target() {
  return HWY_TARGET;
}
}  // namespace weft::HWY_NAMESPACE

#if HWY_ONCE
namespace weft {
namespace {

HWY_EXPORT(running_target);

using detail::HostLoops;

struct LoopTargets {
  HostLoops loops;
  std::int64_t targets;
  const char* name;
};

constexpr std::array vector_units{
    LoopTargets{HostLoops::avx512, HWY_AVX3, "AVX-512"},
    LoopTargets{HostLoops::avx2, HWY_AVX2, "AVX2"},
    LoopTargets{HostLoops::sse4_or_neon, HWY_SSE4 | HWY_NEON, HWY_ARCH_X86 ? "SSE4" : "NEON"},
};

// By a call like those of the kernels, so that the answer is what they really run on.
HostLoops dispatched_loops() {
  // Highway's own choice can miss a DisableTargets.
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  const std::int64_t target = HWY_DYNAMIC_DISPATCH(running_target)();
  for (const LoopTargets& unit : vector_units) {
    if ((target & unit.targets) != 0) return unit.loops;
  }
  return HostLoops::plain;
}

HostLoops& chosen_loops() {
  static HostLoops chosen = dispatched_loops();
  return chosen;
}

}  // namespace

Simd host_simd() {
  if (chosen_loops() == HostLoops::avx512) return Simd::avx512;
  return chosen_loops() == HostLoops::avx2 ? Simd::avx2 : Simd::off;
}

HostLoops detail::host_loops() {
  return chosen_loops();
}

void detail::limit_host_loops(HostLoops best) {
  std::int64_t disabled = 0;
  for (const LoopTargets& unit : vector_units) disabled |= unit.loops > best ? unit.targets : 0;
  // What is no kernel, such as a copy, has no form for a GPU, and need not be slow.
  hwy::DisableTargets(best == HostLoops::none ? 0 : disabled);
  chosen_loops() = best == HostLoops::none ? best : dispatched_loops();
}

const char* detail::host_loops_name() {
  for (const LoopTargets& unit : vector_units) {
    if (unit.loops == chosen_loops()) return unit.name;
  }
  return chosen_loops() == HostLoops::plain ? "plain loops" : "no SIMD";
}

}  // namespace weft
#endif
