// More elements than an `int` counts. It needs 4.5 GB for each rank, so ctest leaves it out.

#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"

namespace weft::test {
namespace {

using Bytes = Vector<std::uint8_t>;

constexpr std::int64_t huge_count = (std::int64_t{1} << 31) + 4'000'008;

KOKKOS_INLINE_FUNCTION std::uint8_t pattern(std::int64_t at, int factor) {
  return static_cast<std::uint8_t>(at % 251 * factor);
}

void fill(const Bytes& bytes, int factor) {
  Kokkos::parallel_for(
      "weft::test::fill", Range(0, huge_count),
      KOKKOS_LAMBDA(std::int64_t at) { bytes(at) = pattern(at, factor); });
}

std::int64_t mistakes(const Bytes& bytes, int factor) {
  std::int64_t total = 0;
  Kokkos::parallel_reduce(
      "weft::test::compare", Range(0, huge_count),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += bytes(at) != pattern(at, factor) ? 1 : 0;
      },
      total);
  return total;
}

TEST(Huge, DISABLED_TransfersOfOver2To31Elements) {
  const Communicator& comm = world();
  const Bytes sent = allocate<std::uint8_t>("sent", huge_count);
  const Bytes received = allocate<std::uint8_t>("received", huge_count);
  fill(sent, comm.rank() + 1);

  all_reduce(Space(), comm, sent, received, Reduction::sum);
  EXPECT_EQ(mistakes(received, comm.size() * (comm.size() + 1) / 2), 0);

  const int source = (comm.rank() + last_rank()) % comm.size();
  send_receive(Space(), comm, sent, (comm.rank() + 1) % comm.size(), received, source);
  EXPECT_EQ(mistakes(received, source + 1), 0);

  start_broadcast(Space(), comm, sent, last_rank()).wait();
  EXPECT_EQ(mistakes(sent, comm.size()), 0);
}

}  // namespace
}  // namespace weft::test
