#include "bench/exchange.hpp"

#include <chrono>
#include <cmath>

#include "bench/measuring.hpp"
#include "weft/core/random.hpp"
#include "weft/embedding/exchange.hpp"
#include "weft/embedding/table.hpp"

namespace weft::app {
namespace {

namespace tools = Kokkos::Tools::Experimental;
using Clock = std::chrono::steady_clock;
using IdList = Vector<std::int64_t>;

/// Counts through Kokkos's hooks, for as long as it lives. Those take no context, so it is global.
class Hooks {
 public:
  Hooks() {
    allocations = 0;
    // On CUDA, Kokkos from 4.3 reports a scratch of no bytes for each kernel of teams.
    tools::set_allocate_data_callback(
        [](Kokkos_Profiling_SpaceHandle, const char*, const void*, std::uint64_t bytes) {
          allocations += bytes > 0 ? 1 : 0;
        });
    tools::set_push_region_callback([](const char* name) {
      is_in_units = std::string_view(name) == "weft::table::choose_units";
      if (!is_in_units) return;
      Kokkos::fence();
      start = Clock::now().time_since_epoch();
    });
    tools::set_pop_region_callback([] {
      if (!std::exchange(is_in_units, false)) return;
      Kokkos::fence();
      unit_seconds +=
          std::chrono::duration<double>(Clock::now().time_since_epoch() - start).count();
    });
  }
  Hooks(const Hooks&) = delete;
  Hooks& operator=(const Hooks&) = delete;
  ~Hooks() {
    tools::set_allocate_data_callback(nullptr);
    tools::set_push_region_callback(nullptr);
    tools::set_pop_region_callback(nullptr);
  }

  static inline std::int64_t allocations = 0;
  static inline double unit_seconds = 0;  ///< Spent on choosing fixed-point units.

 private:
  static inline bool is_in_units = false;  // that region has no other inside it
  static inline Clock::duration start{};
};

// Zipf's law through the inverse of its continuous form. Frequent ids are scattered over the rows.
void draw_ids(const IdList& ids, std::int64_t rows, double zipf, const Random& random) {
  Kokkos::parallel_for(
      "weft::bench::ids", Range(0, std::ssize(ids)), KOKKOS_LAMBDA(std::int64_t at) {
        std::uint64_t bits = random.bits(static_cast<std::uint64_t>(at));
        if (zipf > 0) {
          const double uniform = static_cast<double>(bits >> 11U) * 0x1p-53;
          const double place =
              pow(1 + uniform * (pow(static_cast<double>(rows + 1), 1 - zipf) - 1), 1 / (1 - zipf));
          bits = Random(0).bits(static_cast<std::uint64_t>(place));
        }
        ids(at) = static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(rows));
      });
}

Matrix<float> allocate_rows(std::int64_t rows, std::int64_t dim,
                            std::vector<Vector<float>>& owners) {
  const Vector<float> values =
      owners.emplace_back(allocate<float>("weft::bench::rows", rows * dim));
  Kokkos::parallel_for(
      "weft::bench::rows", Range(0, rows * dim), KOKKOS_LAMBDA(std::int64_t at) {
        values(at) = Random(1).uniform(static_cast<std::uint64_t>(at)) - 0.5F;
      });
  return Matrix<float>(values.data(), static_cast<std::size_t>(rows),
                       static_cast<std::size_t>(dim));
}

Bags equal_bags(std::int64_t ids, std::int64_t size) {
  const IdList offsets =
      allocate<std::int64_t>("weft::bench::offsets", (ids + size - 1) / size + 1);
  Kokkos::parallel_for(
      "weft::bench::offsets", Range(0, std::ssize(offsets)),
      KOKKOS_LAMBDA(std::int64_t bag) { offsets(bag) = bag * size < ids ? bag * size : ids; });
  return {offsets};
}

/// Against the weights that a new table with seed 0 has.
std::int64_t count_wrong(const IdList& ids, const Matrix<float>& rows) {
  const std::int64_t dim = rows.extent_int(1);
  std::int64_t wrong = 0;
  Kokkos::parallel_reduce(
      "weft::bench::check", Range(0, std::ssize(ids) * dim),
      KOKKOS_LAMBDA(std::int64_t at, std::int64_t & sum) {
        sum += rows.data()[at] != 2 * Random(0).uniform(static_cast<std::uint64_t>(
                                          ids(at / dim) * dim + at % dim)) -
                                      1
                   ? 1
                   : 0;
      },
      wrong);
  return wrong;
}

}  // namespace

ExchangeTimes time_exchanges(const Communicator& ranks, const ExchangeWorkload& workload) {
  constexpr int warm_ups = 3;
  Table table(ranks,
              {.rows = workload.rows, .dim = static_cast<int>(workload.dim), .initial_range = 1.0F},
              RowwiseAdagrad());
  const Matrix<float> shard = table.local_weights();
  const auto own_rows = static_cast<std::int64_t>(shard.extent(0));
  Exchange exchange(ranks, table.partition());
  Exchange alone(ranks.split(ranks.rank(), 0, "alone"), Partition::by_remainder(own_rows, 1));

  const IdList ids = allocate<std::int64_t>("weft::bench::ids", workload.ids);
  const Bags bags = equal_bags(workload.ids, workload.bag_size);
  std::vector<Vector<float>> owners;
  const Matrix<float> pulled = allocate_rows(workload.ids, workload.dim, owners);
  const Matrix<float> values = allocate_rows(workload.ids, workload.dim, owners);
  const Matrix<float> bag_gradients = allocate_rows(bags.size(), workload.dim, owners);
  Matrix<float> pushed = allocate_rows(2 * workload.ids, workload.dim, owners);

  ExchangeTimes times;
  const MemoryGrowth growth;
  const Hooks hooks;
  std::uint64_t draws = 0;
  const auto draw = [&](std::int64_t rows) {
    draw_ids(ids, rows, workload.zipf,
             Random(draws++).stream(static_cast<std::uint64_t>(ranks.rank())));
  };
  const auto time = [&](std::int64_t round, const std::string& task,
                        const std::function<void()>& work) {
    Kokkos::fence();
    const std::int64_t before = Hooks::allocations;
    Hooks::unit_seconds = 0;
    const double seconds = seconds_for(ranks, [&] {
      work();
      Kokkos::fence();
    });
    if (round < 0) return;
    times.seconds[task].push_back(seconds);
    times.allocations += Hooks::allocations - before;
    if (Hooks::unit_seconds > 0)
      times.seconds[task + "_units"].push_back(
          ranks.all_reduce(Hooks::unit_seconds, Reduction::max));
  };

  for (std::int64_t round = -warm_ups; round < workload.rounds; ++round) {
    draw(own_rows);
    const Plan local = alone.plan(ids, {.for_pushes = false});
    time(round, "gather", [&] { alone.pull(local, shard, pulled); });
    draw(workload.rows);
    time(round, "push", [&] {
      const Plan plan = exchange.plan(ids, {.for_pulls = false});
      const auto arrivals = static_cast<std::size_t>(plan.arrivals());
      if (arrivals > pushed.extent(0))
        pushed = allocate_rows(2 * plan.arrivals(), workload.dim, owners);
      exchange.push(plan, values, Matrix<float>(pushed.data(), arrivals, pushed.extent(1)));
    });
    draw(workload.rows);
    time(round, "pull",
         [&] { exchange.pull(exchange.plan(ids, {.for_pushes = false}), shard, pulled); });
  }
  times.wrong = ranks.all_reduce(count_wrong(ids, pulled), Reduction::sum);

  for (std::int64_t round = -warm_ups; round < workload.rounds; ++round) {
    draw(workload.rows);
    time(round, "step", [&] {
      const Plan plan = table.plan(ids);
      table.update(plan, table.lookup(plan));
    });
    draw(workload.rows);
    time(round, "pooled_step", [&] {
      const Plan plan = table.plan(ids);
      (void)table.pool(plan, bags);
      table.update(plan, bags, bag_gradients);
    });
  }
  times.allocations = ranks.all_reduce(times.allocations, Reduction::sum);
  times.extra_bytes = ranks.all_reduce(growth.peak_bytes(), Reduction::max);
  return times;
}

}  // namespace weft::app
