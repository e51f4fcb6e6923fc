#include "bench/plain_loops.hpp"

#include <array>
#include <numeric>

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define WEFT_WIDEST_INSTRUCTIONS [[gnu::target_clones("arch=x86-64-v4", "avx2", "default")]]
#else
#define WEFT_WIDEST_INSTRUCTIONS
#endif

namespace weft::app {

WEFT_WIDEST_INSTRUCTIONS void widen_plainly(const std::uint16_t* narrow,
                                            std::span<std::int64_t> wide) {
  for (std::int64_t& id : wide) id = *narrow++;
}

WEFT_WIDEST_INSTRUCTIONS void add_plainly(const float* terms, std::int64_t count, float* sums) {
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at) sums[at] += terms[at];
}

// Several vectors of sums, so that no addition waits for the one before.
WEFT_WIDEST_INSTRUCTIONS double dot_plainly(const double* left, const double* right,
                                            std::int64_t count) {
  constexpr std::int64_t lanes = 16;
  std::array<double, lanes> parts{};
  double* const sums = parts.data();
  std::int64_t at = 0;
  if (right == nullptr) {
    for (; at + lanes <= count; at += lanes) {
      for (std::int64_t lane = 0; lane < lanes; ++lane) sums[lane] += left[at + lane];
    }
  } else {
    for (; at + lanes <= count; at += lanes) {
      for (std::int64_t lane = 0; lane < lanes; ++lane)
        sums[lane] += left[at + lane] * right[at + lane];
    }
  }
  double sum = std::accumulate(parts.begin(), parts.end(), 0.0);
  for (; at < count; ++at) sum += right == nullptr ? left[at] : left[at] * right[at];
  return sum;
}

}  // namespace weft::app
