#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <span>

// The two generators that decide lit-gpt's order, bit for bit.
namespace weft::detail {

/// numpy's `default_rng(seed)`: PCG64, seeded through a SeedSequence.
class NumpyRandom {
 public:
  explicit NumpyRandom(std::uint64_t seed);

  /// What the SeedSequence gives.
  static std::array<std::uint64_t, 4> seed_words(std::uint64_t seed);

  std::uint64_t next64();

  /// Fills `values`, of which there are under 2^32, as `permutation(values.size())` would.
  void permutation(std::span<std::uint32_t> values);

 private:
  std::uint32_t next32();

  __uint128_t state_ = 0;
  __uint128_t increment_ = 0;
  std::uint32_t saved_half_ = 0;
  bool has_saved_half_ = false;
};

/// Python's `random.Random(seed)`.
class PythonRandom {
 public:
  explicit PythonRandom(std::uint64_t seed);

  std::uint32_t next32() { return static_cast<std::uint32_t>(twister_()); }
  double uniform();

  /// `choices` of one index, given the running sums of the weights.
  std::size_t choose(std::span<const double> sums);

 private:
  std::mt19937 twister_;
};

}  // namespace weft::detail
