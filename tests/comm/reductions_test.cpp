#include <algorithm>
#include <cstring>

#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"

namespace weft::test {
namespace {

/// Any bits for an integer. Floats are halves up to 1.5, whose sums and products are exact.
template <class T>
T value_at(std::uint64_t seed, int rank, std::size_t index) {
  const std::uint64_t bits = Random(seed * 8 + static_cast<std::uint64_t>(rank)).bits(index);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else {
    return static_cast<T>(static_cast<float>(bits % 7) / 2 - 1.5F);
  }
}

template <class T>
T combined(T one, T other, Reduction how) {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, float>;
  using Ordered = std::conditional_t<std::is_integral_v<T>, T, float>;
  if (how == Reduction::sum)
    return static_cast<T>(static_cast<Wide>(one) + static_cast<Wide>(other));
  if (how == Reduction::product)
    return static_cast<T>(static_cast<Wide>(one) * static_cast<Wide>(other));
  const bool is_less = static_cast<Ordered>(one) < static_cast<Ordered>(other);
  return is_less == (how == Reduction::min) ? one : other;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// What this rank gives, and what one process would make of all ranks' values.
template <class T>
struct Model {
  Model(std::uint64_t seed, std::size_t count, Reduction how) {
    for (std::size_t index = 0; index < count; ++index) {
      own.push_back(value_at<T>(seed, world().rank(), index));
      T& result = total.emplace_back(value_at<T>(seed, 0, index));
      for (int rank = 1; rank < world().size(); ++rank) {
        result = combined(result, value_at<T>(seed, rank, index), how);
      }
    }
  }

  std::vector<T> own;
  std::vector<T> total;
};

template <class T>
void check_once(std::uint64_t seed) {
  const Space space;
  const Communicator& comm = world();
  Dice dice(seed);
  const auto how = static_cast<Reduction>(seed % 4);
  // Open MPI has other code for what fills a SIMD register.
  const std::size_t part = std::array{0U, 1U + dice.below(5U), 70U + dice.below(60U)}.at(seed % 3);
  const std::size_t count = part * static_cast<std::size_t>(comm.size());
  const Model<T> model(seed, count, how);
  const int root = dice.below(comm.size());
  const bool is_in_place = dice.below(2) == 0;
  const auto fresh_views = [&] {
    const Vector<T> sent = to_space(model.own);
    return std::pair(sent, is_in_place ? sent : to_space(model.own));
  };
  Vector<T> sent;
  Vector<T> received;

  std::tie(sent, received) = fresh_views();
  in_some_form(
      dice.below(3), [&] { all_reduce(space, comm, sent, received, how); },
      [&] { return start_all_reduce(space, comm, sent, received, how); });
  EXPECT_EQ(bytes_of(to_host(received)), bytes_of(model.total)) << "all_reduce";
  EXPECT_EQ(bytes_of(to_host(sent)), bytes_of(is_in_place ? model.total : model.own));

  std::tie(sent, received) = fresh_views();
  in_some_form(
      dice.below(3), [&] { reduce(space, comm, sent, received, how, root); },
      [&] { return start_reduce(space, comm, sent, received, how, root); });
  EXPECT_EQ(bytes_of(to_host(received)), bytes_of(comm.rank() == root ? model.total : model.own))
      << "reduce";

  std::tie(sent, received) = fresh_views();
  const std::size_t first = part * static_cast<std::size_t>(comm.rank());
  const Vector<T> share(received.data() + first, part);
  in_some_form(
      dice.below(3), [&] { reduce_scatter(space, comm, sent, share, how); },
      [&] { return start_reduce_scatter(space, comm, sent, share, how); });
  std::vector<T> expected = model.own;
  std::copy_n(model.total.data() + first, part, expected.data() + first);
  EXPECT_EQ(bytes_of(to_host(received)), bytes_of(expected)) << "reduce_scatter";
}

void check_type(ElementType type, void (*check)(std::uint64_t)) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(::testing::Message() << name_of(type) << ", seed " << seed);
    check(seed + 12 * static_cast<std::uint64_t>(type));
  }
}

template <class... Types>
void check_types() {
  for_each_way([] { (check_type(element_type_of<Types>(), check_once<Types>), ...); });
}

TEST(Reductions, OfIntegersWrapAroundAsInOneProcess) {
  check_types<std::int8_t, std::uint8_t, std::int32_t, std::uint32_t, std::int64_t,
              std::uint64_t>();
}

TEST(Reductions, OfFloatsOfAllWidthsMatchOneProcess) {
  check_types<float, double, Float16, BFloat16>();
}

template <class T>
void check_on_host(std::uint64_t seed) {
  const auto how = static_cast<Reduction>(seed % 4);
  Model<T> model(seed, 100, how);
  world().all_reduce(std::span(model.own), how);
  EXPECT_EQ(model.own, model.total);
}

TEST(Reductions, OnTheHostAlsoTakeIntegersOf16Bits) {
  check_type(ElementType::i16, check_on_host<std::int16_t>);
  check_type(ElementType::u16, check_on_host<std::uint16_t>);
}

}  // namespace
}  // namespace weft::test
