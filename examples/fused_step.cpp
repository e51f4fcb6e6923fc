// Learns a vector for each user and each item, whose dot product is the user's rating of the item.
// Each step is fused: the kernel adds its gradients straight to the rows' sums.
//
//   mpirun -n 3 fused_step

#include <array>
#include <cstdio>
#include <weft/comm/runtime.hpp>
#include <weft/core/random.hpp>
#include <weft/embedding/table.hpp>

namespace {

using Ids = weft::Vector<std::int64_t>;
using Row = weft::Columns<float, 4>;

constexpr std::int64_t user_count = 200;
constexpr std::int64_t item_count = 50;
constexpr std::int64_t batch = 1000;
constexpr float loss_units = 1e6F;

/// Keyed on each rating's number in the run, so that the ranks do not matter.
void draw_ratings(std::int64_t first, const Ids& users, const Ids& items) {
  Kokkos::parallel_for(
      "draw", weft::Range(0, std::ssize(users)), KOKKOS_LAMBDA(std::int64_t at) {
        const std::uint64_t bits = weft::Random(1).bits(static_cast<std::uint64_t>(first + at));
        users(at) = static_cast<std::int64_t>(bits % user_count);
        items(at) = static_cast<std::int64_t>((bits >> 32U) % item_count);
      });
}

/// Returns the loss over all ranks.
std::int64_t take_step(weft::Table& table, const Ids& users, const Ids& items) {
  const std::int64_t count = std::ssize(users);
  const weft::StepRows rows = table.begin_step({users, items}, {.gradient_bound = 4});
  Kokkos::parallel_for(
      "gradients", weft::Range(0, count), KOKKOS_LAMBDA(std::int64_t at) {
        Row user = Row::load(rows[at]);
        Row item = Row::load(rows[count + at]);
        float error = users(at) % 2 == items(at) % 2 ? -1.0F : 0.0F;  // less the rating
        for (int x = 0; x < 4; ++x) error += user[x] * item[x];
        for (int x = 0; x < 4; ++x) {
          user[x] *= error;
          item[x] *= error;
        }
        rows.add(at, 0, item);
        rows.add(count + at, 0, user);
        rows.tally(0, static_cast<std::int64_t>(error * error * loss_units));
      });
  std::array<std::int64_t, 1> loss{};
  table.end_step(loss);
  return loss[0];
}

void run(const weft::Communicator& ranks) {
  weft::Table table(ranks, {.dim = 4, .members = {{"users", user_count}, {"items", item_count}}},
                    weft::RowwiseAdagrad{.rate = 0.1F});
  const std::int64_t first = batch * ranks.rank() / ranks.size();
  const auto count = static_cast<std::size_t>(batch * (ranks.rank() + 1) / ranks.size() - first);
  const Ids users("users", count);
  const Ids items("items", count);
  for (std::int64_t step = 0; step <= 40; ++step) {
    draw_ratings(step * batch + first, users, items);
    const auto loss = static_cast<double>(take_step(table, users, items));
    if (ranks.rank() == 0 && step % 20 == 0) std::printf("loss %.9f\n", loss / loss_units / batch);
  }
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    run(runtime.world());
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
