// Bad arguments, and ranks that disagree.

#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"

namespace weft::test {
namespace {

class Refusals : public ::testing::Test {
 protected:
  static Vector<int> zeros(int count) {
    return Vector<int>("zeros", static_cast<std::size_t>(count));
  }

  static void expect(Phrases phrases, const std::function<void()>& work) {
    EXPECT_TRUE(fails_with(Kind::input, phrases, work));
  }

  // A refusal leaves the group usable.
  void TearDown() override {
    const auto ones = to_space(std::vector(2, 1));
    all_reduce(space, comm, ones, ones, Reduction::sum);
    EXPECT_EQ(to_host(ones), std::vector(2, ranks));
  }

  Space space;
  const Communicator& comm = world();
  const int ranks = comm.size();
  const bool is_last = comm.rank() == last_rank();
};

// A flat View that is LayoutLeft, as on CUDA, must not let rows land in columns.
template <class Data>
using Left = Kokkos::View<Data, Kokkos::LayoutLeft, Space::memory_space>;
static_assert(!detail::ReceiverOf<Left<int**>, Left<int*>> &&
              !detail::ReceiverOf<Left<int*>, Left<int**>>);
static_assert(detail::ReceiverOf<Left<int**>, Left<int**>> &&
              detail::ReceiverOf<Matrix<int>, Left<int*>>);

TEST_F(Refusals, OfRanksOutsideTheGroup) {
  expect({"broadcast on group 'world'", "root 9", "use 0 to"},
         [&] { broadcast(space, comm, zeros(1), 9); });
  expect({"root -1"}, [&] { reduce(space, comm, zeros(1), zeros(1), Reduction::sum, -1); });
  expect({"target 7"}, [&] { send(space, comm, zeros(1), 7); });
  expect({"source -2"}, [&] { start_receive(space, comm, zeros(1), -2); });
}

TEST_F(Refusals, OfViewsOfTheWrongSize) {
  expect({"has 3 elements; give it 4"},
         [&] { all_reduce(space, comm, zeros(4), zeros(3), Reduction::sum); });
  expect({"give it " + std::to_string(2 * ranks)},
         [&] { all_gather(space, comm, zeros(2), zeros(9)); });
  expect({"give it 2"},
         [&] { reduce_scatter(space, comm, zeros(2 * ranks), zeros(3), Reduction::max); });
  expect({"sends itself 2", "expects 3"},
         [&] { send_receive(space, comm, zeros(2), comm.rank(), zeros(3), comm.rank()); });
  const std::vector<std::int64_t> twos(static_cast<std::size_t>(ranks), 2);
  expect({"sends 1 elements", "2 rows"},
         [&] { all_gather(space, comm, zeros(1), zeros(2 * ranks), twos); });
  expect({"0 row counts"}, [&] { all_gather(space, comm, zeros(1), zeros(ranks), {}); });
  if (ranks == 1) GTEST_SKIP() << "the rest needs two ranks";
  expect({"5 elements cannot be cut"}, [&] { all_to_all(space, comm, zeros(5), zeros(5)); });
}

TEST_F(Refusals, OfOverlapsAndBadSegments) {
  const auto both = zeros(4 * ranks);
  const Vector<int> shifted(both.data() + 1, 2);
  expect({"overlap"}, [&] { all_to_all(space, comm, both, both); });
  expect({"overlap"},
         [&] { all_reduce(space, comm, Vector<int>(both.data(), 2), shifted, Reduction::sum); });

  const Matrix<int> rows("rows", 2, 3);
  const auto each = [&](Segment segment) {
    return std::vector(static_cast<std::size_t>(ranks), segment);
  };
  expect({"2 rows from row 1", "View of 2 rows"}, [&] {
    all_to_all(space, comm, rows, each({1, 2}), rows, each({1, 2}));
  });
  expect({"received rows overlap"}, [&] {
    all_to_all(space, comm, rows, each({0, 1}), rows, each({0, 1}));
  });
  expect({"0 segments"}, [&] { all_to_all(space, comm, rows, {}, rows, {}); });
  expect({"rows of 3", "rows of 2"},
         [&] { all_to_all(space, comm, rows, each({}), Matrix<int>("narrow", 3, 2), each({})); });
  expect({"2 rows from row 1", "View of 2 rows"}, [&] {
    const auto column = Kokkos::subview(rows, Kokkos::ALL, 1);
    all_to_all(space, comm, column, each({1, 2}), column, each({1, 2}));
  });
}

TEST_F(Refusals, InTheCheckingModeNameTheOperationsThatDiffer) {
  if (ranks == 1) GTEST_SKIP() << "needs two ranks";
  const std::string culprit = "rank " + std::to_string(last_rank());
  const auto values = zeros(ranks);
  in_checking_mode([&] {
    expect({"the operation on group 'world'", "rank 0 is in broadcast", culprit + " is in barrier"},
           [&] { is_last ? barrier(space, comm) : broadcast(space, comm, values); });
    expect({"the operation", "barrier, on the host"},
           [&] { is_last ? comm.barrier() : barrier(space, comm); });
    expect({"the operation", "is in broadcast", "is in start_broadcast"}, [&] {
      is_last ? start_broadcast(space, comm, values).wait() : broadcast(space, comm, values);
    });
  });
}

TEST_F(Refusals, InTheCheckingModeNameTheArgumentsThatDiffer) {
  if (ranks == 1) GTEST_SKIP() << "needs two ranks";
  const std::string culprit = "rank " + std::to_string(last_rank());
  const auto values = zeros(ranks);
  in_checking_mode([&] {
    expect({"the count", "of 3 x I32", "of 5 x I32"},
           [&] { broadcast(space, comm, zeros(is_last ? 5 : 3)); });
    expect({"the type", "I32", "F32"}, [&] {
      is_last ? broadcast(space, comm, Vector<float>("floats", 3))
              : broadcast(space, comm, zeros(3));
    });
    expect({"the root", "root 0", "root 1"},
           [&] { start_broadcast(space, comm, values, is_last ? 1 : 0); });
    expect({"the reduction", "sum", "max"}, [&] {
      all_reduce(space, comm, values, values, is_last ? Reduction::max : Reduction::sum);
    });
    expect({culprit + ": ", "root 9"}, [&] { broadcast(space, comm, values, is_last ? 9 : 0); });

    std::vector<Segment> sent(static_cast<std::size_t>(ranks));
    const std::vector<Segment> nothing = sent;
    if (is_last) sent.front().count = 1;
    expect({culprit + " sends 1 elements to rank 0, which expects 0"},
           [&] { all_to_all(space, comm, values, sent, zeros(1), nothing); });
  });
}

TEST_F(Refusals, OfAReceiveLeaveNothingThatCouldStillWriteToItsView) {
  if (ranks == 1 || runtime().backend() != Backend::mpi) GTEST_SKIP() << "needs two ranks, on MPI";
  in_checking_mode([&] {
    const auto three = to_space(std::vector(3, 7));
    const auto refused = zeros(5);
    if (is_last) send(space, comm, three, 0);
    if (comm.rank() == 0)
      expect({"disagree on the count"}, [&] { receive(space, comm, refused, last_rank()); });
    comm.barrier();
    EXPECT_EQ(to_host(refused), std::vector(5, 0));
  });
  if (comm.rank() == 0) receive(space, comm, zeros(3), last_rank());
}

}  // namespace
}  // namespace weft::test
