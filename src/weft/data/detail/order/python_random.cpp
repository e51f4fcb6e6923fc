#include "weft/data/detail/order/python_random.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace weft::detail {
namespace {

constexpr __uint128_t joined(std::uint64_t high, std::uint64_t low) {
  return static_cast<__uint128_t>(high) << 64U | low;
}

constexpr __uint128_t pcg_multiplier = joined(0x2360ed051fc65da4, 0x4385df649fccf645);

std::uint32_t folded(std::uint32_t value) {
  return value ^ value >> 16U;
}

struct RunningHash {
  std::uint32_t constant;
  std::uint32_t multiplier;

  std::uint32_t operator()(std::uint32_t value) {
    value ^= constant;
    constant *= multiplier;
    return folded(value * constant);
  }
};

/// A seed sequence that gives the Mersenne Twister the state of its authors' array seeding.
struct ArraySeed {
  using result_type = std::uint32_t;

  std::uint64_t seed;

  template <class Iterator>
  void generate(Iterator first, Iterator last) const {
    constexpr std::uint32_t size = std::mt19937::state_size;
    std::array<std::uint32_t, size> state{19650218};
    const auto spread = [&](std::uint32_t at) { return state[at - 1] ^ state[at - 1] >> 30U; };
    for (std::uint32_t at = 1; at < size; ++at) state[at] = spread(at) * 1812433253U + at;

    std::uint32_t at = 1;
    const auto stir = [&](std::uint32_t multiplier, std::uint32_t addend) {
      state[at] = (state[at] ^ spread(at) * multiplier) + addend;
      if (++at < size) return;
      state[0] = state[size - 1];
      at = 1;
    };
    const std::uint32_t words = seed >> 32U == 0 ? 1 : 2;
    for (std::uint32_t count = 0; count < size; ++count) {
      const std::uint32_t word = count % words;
      stir(1664525, static_cast<std::uint32_t>(seed >> (32 * word)) + word);
    }
    for (std::uint32_t count = 1; count < size; ++count) stir(1566083941, 0U - at);
    state[0] = 0x80000000;
    std::copy_n(state.begin(), last - first, first);
  }
};

std::mt19937 twister_for(std::uint64_t seed) {
  ArraySeed sequence{seed};
  return std::mt19937(sequence);
}

}  // namespace

std::array<std::uint64_t, 4> NumpyRandom::seed_words(std::uint64_t seed) {
  RunningHash hash{0x43b0d7e5, 0x931e8875};
  std::array<std::uint32_t, 4> pool{static_cast<std::uint32_t>(seed),
                                    static_cast<std::uint32_t>(seed >> 32U)};
  for (std::uint32_t& word : pool) word = hash(word);
  for (const std::uint32_t& source : pool) {
    for (std::uint32_t& target : pool) {
      if (&target != &source) target = folded(0xca01f9dd * target - 0x4973f715 * hash(source));
    }
  }
  hash = {0x8b51f9dd, 0x58f38ded};
  std::array<std::uint64_t, 4> words{};
  for (std::size_t half = 0; half < 8; ++half) {
    words[half / 2] |= std::uint64_t{hash(pool[half % 4])} << (half % 2 * 32);
  }
  return words;
}

NumpyRandom::NumpyRandom(std::uint64_t seed) {
  const std::array<std::uint64_t, 4> words = seed_words(seed);
  increment_ = joined(words[2], words[3]) << 1U | 1U;
  state_ = (increment_ + joined(words[0], words[1])) * pcg_multiplier + increment_;
}

std::uint64_t NumpyRandom::next64() {
  state_ = state_ * pcg_multiplier + increment_;
  return std::rotr(static_cast<std::uint64_t>(state_ >> 64U ^ state_),
                   static_cast<int>(state_ >> 122U));
}

std::uint32_t NumpyRandom::next32() {
  has_saved_half_ = !has_saved_half_;
  if (!has_saved_half_) return saved_half_;
  const std::uint64_t both = next64();
  saved_half_ = static_cast<std::uint32_t>(both >> 32U);
  return static_cast<std::uint32_t>(both);
}

void NumpyRandom::permutation(std::span<std::uint32_t> values) {
  std::iota(values.begin(), values.end(), 0U);
  for (auto count = static_cast<std::uint32_t>(values.size()); count > 1; --count) {
    const std::uint32_t last = count - 1;
    const std::uint32_t mask = UINT32_MAX >> static_cast<unsigned>(std::countl_zero(last));
    std::uint32_t other = next32() & mask;
    while (other > last) other = next32() & mask;
    std::swap(values[last], values[other]);
  }
}

PythonRandom::PythonRandom(std::uint64_t seed) : twister_(twister_for(seed)) {}

double PythonRandom::uniform() {
  const std::uint32_t high = next32() >> 5U;
  return (high * 0x1p26 + (next32() >> 6U)) * 0x1p-53;
}

std::size_t PythonRandom::choose(std::span<const double> sums) {
  const double point = uniform() * sums.back();
  return static_cast<std::size_t>(std::upper_bound(sums.begin(), sums.end() - 1, point) -
                                  sums.begin());
}

}  // namespace weft::detail
