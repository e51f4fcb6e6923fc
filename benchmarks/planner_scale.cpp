// Drives the checkpoint planners without MPI, doing the work of all ranks in turn.
//
//   planner_scale RANKS TENSORS
//
// Each tensor has a block of rows on each pair of ranks, which are replicas. It is then loaded on a
// quarter fewer ranks. Exits 1 unless the plans move every byte, and no rank opens many files.

#include <fmt/core.h>

#include <chrono>
#include <string>

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/loading/load_planner.hpp"
#include "weft/checkpoint/detail/saving/file_plan.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/reshard/detail/replicas.hpp"

namespace {

using namespace weft;
using namespace weft::detail;

constexpr std::int64_t columns = 1024;

class Simulation {
 public:
  Simulation(int ranks, int tensors) : rows_(std::int64_t{128} * ranks) {
    for (int tensor = 0; tensor < tensors; ++tensor)
      keys_.push_back(fmt::format("model.layers.{}.weight", tensor));
  }

  [[nodiscard]] std::int64_t total_bytes() const { return rows_ * columns * 4 * std::ssize(keys_); }

  /// Returns the bytes that are written.
  std::int64_t save(int ranks) {
    const Planners planners = planners_for(ranks);
    std::int64_t written = 0;
    std::int64_t headers = 0;
    step("save: describe", ranks, [&](int rank, const PeerMessages&) {
      return describe_items(items_of(rank / 2, ranks / 2, rank % 2 == 0), planners);
    });
    step("save: validate, and share out", ranks, [&](int rank, const PeerMessages& messages) {
      return choose_replicas(messages, ranks, rank, granularity().share_bytes);
    });
    step("save: lay out files", ranks, [&](int rank, const PeerMessages& messages) {
      const std::vector<Item> items = items_of(rank / 2, ranks / 2, rank % 2 == 0);
      const std::vector<PlannedFile> files = plan_files(items, slices_in(messages), {rank});
      for (const PlannedFile& file : files) {
        headers += std::ssize(file.header);
        written += file.bytes - std::ssize(file.header);
      }
      return placements_of(items, files, planners);
    });
    std::size_t index_bytes = 0;
    step("save: make indexes", ranks, [&](int rank, const PeerMessages& messages) {
      if (planners.planner_on(rank) >= 0)
        index_bytes += indexes_.emplace_back(index_from(messages)).size();
      return PeerMessages();
    });
    fmt::print("{} index files of {} bytes in all; {} bytes of headers\n", indexes_.size(),
               index_bytes, headers);
    return written;
  }

  /// Returns the bytes that are read.
  std::int64_t load(int ranks) {
    const int shares = static_cast<int>(indexes_.size());
    const Planners planners = planners_for(ranks, shares);
    step("load: describe", ranks, [&](int rank, const PeerMessages&) {
      return describe_items(items_of(rank, ranks, true), planners);
    });
    step("load: check indexes, and plan", ranks, [&](int rank, const PeerMessages& messages) {
      if (planners.planner_on(rank) < 0) return PeerMessages();
      Index index;
      const auto [first, last] = planners.shares_of(planners.planner_on(rank), shares);
      for (int share = first; share <= last; ++share)
        index.merge(decode_index(indexes_[static_cast<std::size_t>(share)]));
      const PlannerView view{index, "", granularity().block_bytes, ranks, rank};
      PeerMessages answers;
      assign_reads(view, plan_load(view, messages, {}), {}, [&](const PeerMessages& batch) {
        for (const auto& [reader, message] : batch) answers[reader].bytes() += message.bytes();
      });
      return answers;
    });
    std::int64_t read = 0;
    step("load: sort tasks", ranks, [&](int, const PeerMessages& messages) {
      std::set<FileId> files;
      for (const ReadTask& task : instructions_in(messages).tasks) {
        files.insert(task.location.file);
        read += (task.end_block - task.first_block) * granularity().block_bytes;
      }
      most_files = std::max(most_files, files.size());
      return PeerMessages();
    });
    return read;
  }

  std::size_t most_files = 0;
  double total_seconds = 0;
  double critical_seconds = 0;

 private:
  [[nodiscard]] std::vector<Item> items_of(int part, int parts, bool is_main) const {
    const std::int64_t first = slice_start(rows_, part, parts);
    const Extents shape(Shape{slice_start(rows_, part + 1, parts) - first, columns});
    const Item item{.key = "",
                    .facts = {ElementType::f32, false, Extents(Shape{rows_, columns})},
                    .box = {Extents(Shape{first, 0}), shape},
                    .memory = row_major(nullptr, 4, shape),
                    .is_main = is_main};
    std::vector<Item> items(keys_.size(), item);
    for (std::size_t index = 0; index < items.size(); ++index) items[index].key = keys_[index];
    return items;
  }

  /// Gives each rank its messages, and passes on those that it sends.
  template <class Work>
  void step(const char* name, int ranks, Work work) {
    std::map<int, PeerMessages> incoming = std::exchange(in_transit_, {});
    double total = 0;
    double slowest = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const auto start = std::chrono::steady_clock::now();
      PeerMessages sent = work(rank, incoming[rank]);
      const double seconds =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      total += seconds;
      slowest = std::max(slowest, seconds);
      for (auto& [target, message] : sent) in_transit_[target][rank] = std::move(message);
      incoming.erase(rank);
    }
    fmt::print("{:32}{:8.2f} s over all ranks, {:6.3f} s on the slowest\n", name, total, slowest);
    total_seconds += total;
    critical_seconds += slowest;
  }

  std::int64_t rows_;
  std::vector<std::string> keys_;
  std::map<int, PeerMessages> in_transit_;
  std::vector<std::string> indexes_;
};

}  // namespace

int main(int argc, char** argv) try {
  const int ranks = argc == 3 ? std::stoi(argv[1]) : 0;
  if (ranks < 4 || ranks % 4 != 0)
    throw std::invalid_argument("usage: planner_scale RANKS TENSORS, with RANKS a multiple of 4");
  Simulation simulation(ranks, std::stoi(argv[2]));
  const std::int64_t written = simulation.save(ranks);
  const std::int64_t read = simulation.load(ranks / 4 * 3);
  fmt::print(
      "{:.2f} s in all, and {:.3f} s along the slowest ranks; a loading rank opens at most {} "
      "files\n",
      simulation.total_seconds, simulation.critical_seconds, simulation.most_files);
  return written == simulation.total_bytes() && read == written && simulation.most_files <= 4 ? 0
                                                                                              : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
