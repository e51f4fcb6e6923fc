#include "weft/data/detail/order/permutation.hpp"

#include <array>
#include <bit>
#include <vector>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/data/detail/order/permutation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::simd::HWY_NAMESPACE {

void run_feistel(std::uint64_t* values, const std::uint64_t* half_bits, const Random* randoms,
                 std::size_t vectors) {
  constexpr std::uint64_t rounds = 8;
  for (std::uint64_t round = 0; round < rounds; ++round) {
#pragma omp simd simdlen(8)
    for (std::size_t at = 0; at < 8 * vectors; ++at) {
      const std::uint64_t high = values[at] >> half_bits[at];
      const std::uint64_t low = values[at] ^ high << half_bits[at];
      const std::uint64_t noise = randoms[at].bits(low * rounds + round);
      const std::uint64_t excess = noise >> half_bits[at] << half_bits[at];
      values[at] = low << half_bits[at] | (high ^ noise ^ excess);
    }
  }
}

}  // namespace weft::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail {
namespace simd {

HWY_EXPORT(run_feistel);

/// The permutations that are still to land in their ranges.
struct Pending {
  void put(std::size_t at, Shuffled& one) {
    owners.at(at) = &one;
    values[at] = static_cast<std::uint64_t>(one.index);
    half_bits[at] = (std::bit_width(static_cast<std::uint64_t>(one.size - 1)) + 1U) / 2;
    randoms[at] = one.random;
  }

  void step(std::size_t count) {
    HWY_DYNAMIC_DISPATCH(run_feistel)
    (values.data(), half_bits.data(), randoms.data(), (count + 7) / 8);
  }

  std::array<Shuffled*, most_shuffled> owners{};
  std::array<std::uint64_t, most_shuffled> values{};
  std::array<std::uint64_t, most_shuffled> half_bits{};
  std::vector<Random> randoms = std::vector<Random>(most_shuffled, Random(0));
};

}  // namespace simd

void permute(std::span<Shuffled> all) {
  thread_local simd::Pending pending;
  std::size_t count = 0;
  for (Shuffled& one : all) {
    if (one.size > 1) pending.put(count++, one);
  }
  while (count > 0) {
    pending.step(count);
    std::size_t kept = 0;
    for (std::size_t at = 0; at < count; ++at) {
      Shuffled& one = *pending.owners[at];
      one.index = static_cast<std::int64_t>(pending.values[at]);
      pending.put(kept, one);
      kept += one.index >= one.size ? 1 : 0;
    }
    count = kept;
  }
}

}  // namespace weft::detail
#endif
