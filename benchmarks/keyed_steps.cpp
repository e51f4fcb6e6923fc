// Times steps of a KeyedTable and of a Table on the same ids, in turn, once all KEYS have rows. It
// prints the median seconds of each as JSON, and the bytes that each table has added for a row.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "weft/comm/runtime.hpp"
#include "weft/core/random.hpp"
#include "weft/embedding/keyed_table.hpp"

namespace {

using Keys = weft::Vector<std::uint64_t>;

constexpr std::int64_t ids_in_a_step = 65'536;  // on each rank
constexpr int rounds = 61;

enum class Draw { in_order, uniform, zipf };

/// Numbers below `rows`, times `factor`. Zipf's law has the exponent 1.05, and is scattered.
void draw_keys(const Keys& keys, Draw draw, std::uint64_t first, std::uint64_t rows,
               std::uint64_t factor) {
  const weft::Random random(first);
  Kokkos::parallel_for(
      "weft::bench::ids", weft::Range(0, ids_in_a_step), KOKKOS_LAMBDA(std::int64_t index) {
        const auto at = static_cast<std::uint64_t>(index);
        std::uint64_t bits = draw == Draw::in_order ? first + at : random.bits(at);
        if (draw == Draw::zipf) {
          const double uniform = static_cast<double>(bits >> 11U) * 0x1p-53;
          const double place =
              pow(1 + uniform * (pow(static_cast<double>(rows), -0.05) - 1), -20.0);
          bits = weft::Random(0).bits(static_cast<std::uint64_t>(place));
        }
        keys(index) = bits % rows * factor;
      });
  Kokkos::fence();
}

/// Of the host's memory, which is where a table on a GPU is not.
std::int64_t resident_bytes(const weft::Communicator& ranks) {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return ranks.all_reduce(pages * sysconf(_SC_PAGESIZE), weft::Reduction::sum);
}

double time_step(const weft::Communicator& ranks, weft::Table& table, const Keys& keys) {
  ranks.barrier();
  const auto start = std::chrono::steady_clock::now();
  const weft::Plan plan = table.plan(keys);
  table.update(plan, table.lookup(plan));
  Kokkos::fence();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return ranks.all_reduce(taken.count(), weft::Reduction::max);
}

void compare_tables(const weft::Communicator& ranks, std::uint64_t rows, int dim) {
  const Keys keys("weft::bench::ids", ids_in_a_step);
  const auto rank = static_cast<std::uint64_t>(ranks.rank());
  const auto size = static_cast<std::uint64_t>(ranks.size());
  std::map<std::string, std::vector<double>> figures;
  std::int64_t resident = resident_bytes(ranks);
  const auto fill = [&](const std::string& name, weft::Table& table, std::uint64_t factor) {
    double seconds = 0;
    for (std::uint64_t first = 0; first < rows; first += size * ids_in_a_step) {
      draw_keys(keys, Draw::in_order, first + rank * ids_in_a_step, rows, factor);
      seconds += time_step(ranks, table, keys);
    }
    const std::int64_t before = std::exchange(resident, resident_bytes(ranks));
    figures[name + "_fill"] = {seconds};
    figures[name + "_bytes"] = {static_cast<double>(resident - before) / static_cast<double>(rows)};
  };
  weft::Table numbered(ranks, {.rows = static_cast<std::int64_t>(rows), .dim = dim},
                       weft::RowwiseAdagrad());
  fill("table", numbered, 1);
  weft::KeyedTable keyed(ranks, {.dim = dim}, weft::RowwiseAdagrad());
  fill("keyed", keyed, 1);
  weft::KeyedTable patterned(ranks, {.dim = dim}, weft::RowwiseAdagrad());
  constexpr std::uint64_t pattern = std::uint64_t{1} << 32U;
  fill("patterned", patterned, pattern);

  for (const auto& law : {std::pair("_uniform", Draw::uniform), std::pair("_zipf", Draw::zipf)}) {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const auto time = [&](const std::string& name, weft::Table& table, std::uint64_t factor) {
        draw_keys(keys, law.second, round * size + rank, rows, factor);
        figures[name + law.first].push_back(time_step(ranks, table, keys));
      };
      time("table", numbered, 1);
      time("keyed", keyed, 1);
      time("patterned", patterned, pattern);
    }
  }
  std::string json;
  for (auto& [name, values] : figures) {
    std::ranges::sort(values);
    json +=
        (json.empty() ? "{\"" : ",\"") + name + "\":" + std::to_string(values[values.size() / 2]);
  }
  if (rank == 0) std::printf("%s}\n", json.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  const weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  const std::uint64_t rows = std::stoull(argc == 3 ? argv[1] : "");
  compare_tables(runtime.world(), std::max<std::uint64_t>(rows, 1), std::stoi(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "Usage: keyed_steps KEYS DIM (%s)\n", error.what());
  return 1;
}
