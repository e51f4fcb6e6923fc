// Views with gaps, beside the same calls on dense copies.

#include <numeric>

#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/comm/collectives.hpp"

namespace weft::test {
namespace {

/// A strided View of two axes into memory of distinct numbers, and a dense copy of it.
template <class T>
class Spread {
 public:
  Spread(Dice& dice, int rows, int columns) : rows_(rows), columns_(columns) {
    const int inner = 1 + dice.below(2);
    const bool is_transposed = dice.below(3) == 0;
    const int outer = inner * (is_transposed ? rows : columns) + dice.below(3);
    row_step_ = is_transposed ? inner : outer;
    column_step_ = is_transposed ? outer : inner;
    const int span = rows * row_step_ + columns * column_step_;
    before_.resize(static_cast<std::size_t>(span));
    std::iota(before_.begin(), before_.end(), static_cast<T>(dice.below(9) + world().rank()));
    memory_ = to_space(before_);
    view = decltype(view)(memory_.data(),
                          Kokkos::LayoutStride(rows, row_step_, columns, column_step_));
    std::vector<T> values(view.size());
    for (std::size_t at = 0; at < values.size(); ++at) values[at] = before_[place_of(at)];
    dense = to_space(values, columns);
  }

  /// And whether its gaps are as they were.
  [[nodiscard]] bool equals_its_copy() const {
    std::vector<T> expected = before_;
    const std::vector<T> values = to_host(dense);
    for (std::size_t at = 0; at < values.size(); ++at) expected[place_of(at)] = values[at];
    return rows_ * columns_ == std::ssize(values) && to_host(memory_) == expected;
  }

  Kokkos::View<T**, Kokkos::LayoutStride, Space::memory_space> view;
  Matrix<T> dense;

 private:
  [[nodiscard]] std::size_t place_of(std::size_t position) const {
    const auto at = static_cast<int>(position);
    const int place = at / columns_ * row_step_ + at % columns_ * column_step_;
    return static_cast<std::size_t>(place);
  }

  int rows_;
  int columns_;
  int row_step_;
  int column_step_;
  std::vector<T> before_;
  Vector<T> memory_;
};

template <class T>
void expect_like_dense_views(std::uint64_t seed) {
  const Space space;
  const Communicator& comm = world();
  const int ranks = comm.size();
  const int next = (comm.rank() + 1) % ranks;
  const int previous = (comm.rank() + ranks - 1) % ranks;
  Dice dice(seed);
  const int columns = 1 + dice.below(8);
  Dice own(seed * 5 + static_cast<std::uint64_t>(comm.rank()));
  const auto compare = [&](int sent_rows, int received_rows, const auto& call) {
    const Spread<T> sent(own, sent_rows, columns);
    const Spread<T> received(own, received_rows, columns);
    call(sent.dense, received.dense);
    call(sent.view, received.view);
    EXPECT_TRUE(sent.equals_its_copy() && received.equals_its_copy()) << "seed " << seed;
  };
  const int form = dice.below(3);
  std::vector<Segment> every_other(static_cast<std::size_t>(ranks));
  for (std::int64_t row = 1; Segment & segment : every_other)
    segment = {std::exchange(row, row + 2), 1};

  compare(3, 3, [&](const auto& sent, const auto& received) {
    in_some_form(
        form, [&] { send_receive(space, comm, sent, next, received, previous); },
        [&] { return start_send_receive(space, comm, sent, next, received, previous); });
  });
  compare(3, 3, [&](const auto& sent, const auto& received) {
    all_reduce(space, comm, sent, sent, Reduction::sum);
    broadcast(space, comm, received, ranks - 1);
  });
  compare(3, 3, [&](const auto& sent, const auto& received) {  // some ranks receive nothing
    reduce(space, comm, sent, received, Reduction::max, ranks - 1);
    send_receive(space, comm, sent, no_rank, received, no_rank);
  });
  compare(2, 2 * ranks,
          [&](const auto& sent, const auto& received) { all_gather(space, comm, sent, received); });
  compare(2 * ranks, 2, [&](const auto& sent, const auto& received) {
    start_reduce_scatter(space, comm, sent, received, Reduction::max).wait();
  });
  compare(2 * ranks, 2 * ranks, [&](const auto& sent, const auto& received) {
    all_to_all(space, comm, sent, every_other, received, every_other);
  });
}

TEST(StridedViews, GiveWhatDenseOnesWouldAndLeaveTheirGapsAlone) {
  for_each_way([] {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      expect_like_dense_views<std::uint8_t>(seed);
      expect_like_dense_views<double>(seed + 100);
    }
  });
}

TEST(StridedViews, ServeAsHalosThatAreUnderWayTogether) {
  const Space space;
  const Communicator& comm = world();
  const int right = (comm.rank() + 1) % comm.size();
  const int left = (comm.rank() + comm.size() - 1) % comm.size();
  const int own = 10 * comm.rank();
  const Matrix<int> grid = to_space(std::vector{0, own + 1, own + 2, 0, 0, own + 3, own + 4, 0}, 4);
  const auto column = [&](int index) { return Kokkos::subview(grid, Kokkos::ALL, index); };
  barrier(space, comm);
  std::array requests{
      start_receive(space, comm, column(0), left), start_receive(space, comm, column(3), right),
      start_send(space, comm, column(2), right), start_send(space, comm, column(1), left)};
  for (Request& request : requests) request.wait();
  EXPECT_EQ(to_host(grid), (std::vector{10 * left + 2, own + 1, own + 2, 10 * right + 1,
                                        10 * left + 4, own + 3, own + 4, 10 * right + 3}));
}

TEST(StridedViews, OfColumnMajorLayoutPairWithTheirLike) {
  using Columns = Kokkos::View<int**, Kokkos::LayoutLeft, Space::memory_space>;
  const Vector<int> tall = to_space(std::vector{1, 2, 3, 4, 5, 6});
  const Vector<int> sums = to_space(std::vector(4, 0));
  const auto upper_rows = Kokkos::subview(Columns(tall.data(), 3, 2), std::pair(0, 2), Kokkos::ALL);
  all_reduce(Space(), world(), upper_rows, Columns(sums.data(), 2, 2), Reduction::max);
  EXPECT_EQ(to_host(sums), (std::vector{1, 2, 4, 5}));
}

}  // namespace
}  // namespace weft::test
