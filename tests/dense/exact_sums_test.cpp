#include "weft/dense/exact_sums.hpp"

#include <cmath>

#include "support/ranks.hpp"
#include "support/views.hpp"

namespace weft::test {
namespace {

/// Stretches of one scale and spread each, so that the host's guesses both hold and fail.
template <class T>
std::vector<T> awkward_values(Dice& dice, std::size_t count, bool may_be_special) {
  using Limits = std::numeric_limits<T>;
  const int lowest = Limits::min_exponent - Limits::digits;
  std::vector<T> values;
  while (values.size() < count) {
    const int spread = std::array{1, 20, 45, 70, 3000}.at(dice.below(std::size_t{5}));
    const int top = dice.below(2) == 0 ? 0 : lowest + dice.below(Limits::max_exponent - lowest);
    for (int left = 1 + dice.below(2500); left > 0; --left) {
      const auto mantissa = static_cast<T>(dice.below(std::int64_t{1} << Limits::digits));
      const T size = std::ldexp(mantissa, top - Limits::digits - dice.below(spread));
      values.push_back(size * static_cast<T>(dice.below(3) - 1));
    }
  }
  values.resize(count);
  for (const T special : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
    if (may_be_special && count > 0 && dice.below(3) == 0) values[dice.below(count)] = special;
  }
  return values;
}

/// To the last bit of the digits, and not just of the rounded value.
bool are_identical(ExactSum one, ExactSum other) {
  if (std::isnan(one.value())) return std::isnan(other.value());
  const auto words = detail::words_of(one);
  if (words[detail::infinity_word] + words[detail::minus_infinity_word] > 0)
    return one.value() == other.value();
  return std::equal(words.begin(), words.end(), detail::words_of(other).begin());
}

bool have_the_same_bits(double one, double other) {
  return detail::same_bits<std::uint64_t>(one) == detail::same_bits<std::uint64_t>(other);
}

template <class T>
void expect_the_sums_of_one_process(std::uint64_t seed) {
  Dice dice(seed);
  const auto count = dice.below(std::size_t{9000});
  const std::vector<T> left = awkward_values<T>(dice, count, seed % 6 == 5);
  const std::vector<T> right = awkward_values<T>(dice, count, false);
  std::array<ExactSum, 3> expected;
  std::array<std::vector<T>, 2> own;
  int owner = 0;
  for (std::size_t at = 0; at < count; ++at) {
    expected[0] += left[at];
    expected[1].add_product(left[at], right[at]);
    expected[2].add_product(left[at], left[at]);
    if (dice.below(3000) == 0) owner = dice.below(world().size());
    if (owner != world().rank()) continue;
    own[0].push_back(left[at]);
    own[1].push_back(right[at]);
  }
  const Vector<T> one = to_space(own[0]);
  const Vector<T> other = to_space(own[1]);
  const Space space;
  for_each_simd([&] {
    std::array sums{local_sum(space, one), local_dot(space, one, other),
                    local_dot(space, own[0], own[0])};
    all_reduce(world(), sums);
    for (std::size_t at = 0; at < sums.size(); ++at)
      EXPECT_TRUE(are_identical(expected.at(at), sums.at(at))) << "seed " << seed << ", sum " << at;
  });
  EXPECT_TRUE(have_the_same_bits(exact_sum(space, world(), one), expected[0].value()));
  EXPECT_TRUE(have_the_same_bits(exact_dot(space, world(), one, other), expected[1].value()));
  EXPECT_TRUE(have_the_same_bits(exact_norm(space, world(), one), expected[2].root()));
}

TEST(ExactSums, AreThoseOfOneProcessHoweverTheValuesAreSplit) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    expect_the_sums_of_one_process<double>(seed);
    expect_the_sums_of_one_process<float>(seed);
  }
}

TEST(ExactSums, HaveRoomForWholeBlocksOfTheLargestMantissa) {
  for (const double value : {0x1.fffffffffffffp5, -0x1.fffffffffffffp999, 0x1.fffffffffffffp1011}) {
    const Vector<double> values = to_space(std::vector(4096, value));
    for_each_simd([&] { EXPECT_EQ(local_sum(Space(), values).value(), 4096 * value); });
  }
}

TEST(ExactSums, PairTheElementsOfViewsByIndexWhateverTheirStrides) {
  constexpr int rows = 70;
  constexpr int columns = 45;
  Dice dice(3);
  const auto values = awkward_values<double>(dice, std::size_t{rows} * columns, false);
  const Vector<double> memory = to_space(values);
  const auto inner = [](const auto& view) {
    return Kokkos::subview(view, std::pair(1, rows - 1), std::pair(2, +columns));
  };
  const Matrix<double> by_rows(memory.data(), rows, columns);
  const Kokkos::View<double**, Kokkos::LayoutLeft, Space::memory_space> by_columns(memory.data(),
                                                                                   rows, columns);
  ExactSum expected;
  for (std::size_t row = 1; row < rows - 1; ++row) {
    for (std::size_t column = 2; column < columns; ++column)
      expected.add_product(values[row * columns + column], values[column * rows + row]);
  }
  for_each_simd([&] {
    EXPECT_TRUE(are_identical(expected, local_dot(Space(), inner(by_rows), inner(by_columns))));
    EXPECT_EQ(local_sum(Space(), Kokkos::subview(by_rows, 2, 3)).value(), values[2 * columns + 3]);
  });
}

ExactSum sum_in_a_kernel(const Vector<double>& values) {
  ExactSum total;
  Kokkos::parallel_reduce(
      "sum", Range(0, std::ssize(values)),
      KOKKOS_LAMBDA(std::int64_t at, ExactSum & sum) { sum += values(at); }, total);
  ExactSum by_reducer;
  Kokkos::parallel_reduce(
      "products", Range(0, std::ssize(values)),
      KOKKOS_LAMBDA(std::int64_t at, ExactSum & sum) { sum.add_product(values(at), -0.5); },
      Kokkos::Sum<ExactSum>(by_reducer));
  total += by_reducer;
  return total;
}

TEST(ExactSums, CanBeCarriedByAKokkosReduction) {
  Dice dice(4);
  const auto values = awkward_values<double>(dice, 5000, false);
  ExactSum expected;
  for (const double value : values) expected.add_product(value, 0.5);
  EXPECT_TRUE(are_identical(expected, sum_in_a_kernel(to_space(values))));
}

TEST(ExactSums, RefuseABadArrayOnAllRanks) {
  const bool is_first = world().rank() == 0;
  const Vector<float> two = to_space(std::vector{1.0F, 2.0F});
  EXPECT_TRUE(fails_with(Kind::input, {"I32", "give F32 or F64"}, [&] {
    exact_sum(Space(), world(), is_first ? TensorData(to_space(std::vector{1})) : two);
  }));
  EXPECT_TRUE(fails_with(Kind::input, {"F32 [2]", "F32 [1]"}, [&] {
    exact_dot(Space(), world(), two, is_first ? to_space(std::vector{1.0F}) : two);
  }));
  EXPECT_EQ(exact_sum(Space(), world(), two), 3 * world().size());
}

}  // namespace
}  // namespace weft::test
