#include "weft/checkpoint/detail/loading/load_planner.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/workloads.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/state/detail/box_tree.hpp"

namespace weft::detail {
namespace {

enum Answer { read, skip, resize, object_size };

/// Different boxes may overlap. A reader packs each, so beyond this many layers each rank reads for
/// itself.
constexpr std::int64_t most_layers = 16;

/// A demand, and the blocks from its first element to its last.
struct Span {
  Demand demand;
  std::int64_t first_block;
  std::int64_t end_block;
};

class LoadPlanner {
 public:
  LoadPlanner(const PlannerView& view, const LoadOptions& options)
      : view_(view), options_(options), workloads_(view.ranks, view.own_rank) {}

  LoadPlan run(const Mail& mail) {
    std::map<std::string_view, std::vector<Claim>> claims;
    for_each_claim(mail, [&](std::string_view key, const TensorFacts& facts, const Claim& claim) {
      const auto stored = view_.index.find(key);
      if (stored == view_.index.end()) {
        plan_.not_in_checkpoint.emplace(key);
        answer(claim, skip);
        return;
      }
      std::vector<Claim>& of_key = claims[key];
      if (accepts(key, stored->second.facts, facts, claim)) of_key.push_back(claim);
    });
    for (const auto& [key, tensor] : view_.index) {
      if (const auto found = claims.find(key); found != claims.end()) {
        plan_tensor(key, tensor, found->second);
      } else {
        plan_.not_requested.emplace_hint(plan_.not_requested.end(), key);
      }
    }
    return std::move(plan_);
  }

 private:
  Encoder& answer(const Claim& claim, Answer kind) {
    return plan_.answers[claim.rank].number(kind).number(claim.item);
  }

  bool accepts(std::string_view key, const TensorFacts& stored, const TensorFacts& wanted,
               const Claim& claim) {
    const auto refuse = [&](const char* remedy) {
      bad_input("'{}' is {} in the checkpoint '{}', but {} on rank {}; make them the same{}", key,
                stored.text(), view_.folder, wanted.text(), claim.rank, remedy);
    };
    if (stored.is_object != wanted.is_object) refuse("");
    if (stored.type != wanted.type && !can_convert(stored.type, wanted.type)) refuse("");
    if (stored.type != wanted.type && !options_.allow_cast) refuse(", or load with `allow_cast`");
    if (stored.shape == wanted.shape) return true;
    if (stored.is_object) {
      plan_.on_another_grid.emplace(key);
      plan_.other_grids = fmt::format("'{}' was saved on the grid {}, and is now on {}", key,
                                      to_string(stored.shape), to_string(wanted.shape));
      answer(claim, skip);
      return false;
    }
    if (stored.shape.size() != wanted.shape.size()) refuse("");
    if (claim.is_streamed) {
      const bool has_grown =
          stored.shape[0] < wanted.shape[0] &&
          std::equal(stored.shape.begin() + 1, stored.shape.end(), wanted.shape.begin() + 1);
      if (!has_grown || !claim.may_resize)
        refuse(has_grown ? ", or set the table's `allow_growth`" : "");
    }
    if (!claim.may_resize) refuse(", or set `allow_shape_mismatch`");
    answer(claim, resize);
    return true;
  }

  // Claims on the same box are looked up once. Streams always read for themselves.
  void plan_tensor(std::string_view key, const StoredTensor& tensor, std::vector<Claim>& claims) {
    const auto kind_of = [&](const Claim& claim) {
      return std::tuple(claim.is_streamed || !options_.share_reads ? claim.rank : -1,
                        claim.is_streamed);
    };
    std::ranges::stable_sort(claims, [&](const Claim& left, const Claim& right) {
      return kind_of(left) != kind_of(right) ? kind_of(left) < kind_of(right)
                                             : left.box < right.box;
    });
    const BoxTree tree(tensor.boxes);
    std::map<std::size_t, std::vector<Demand>> demands;
    for (auto first = claims.begin(); first != claims.end();) {
      const auto last = std::find_if(first, claims.end(), [&](const Claim& claim) {
        return claim.box != first->box || kind_of(claim) != kind_of(*first);
      });
      add_demands(tensor, tree, {first, last}, demands);
      if (last == claims.end() || kind_of(*last) != kind_of(*first)) {
        for (auto& [piece, wanted] : demands) {
          plan_piece(task_for(key, tensor, piece), wanted);
        }
        demands.clear();
      }
      first = last;
    }
  }

  /// For claims on one box.
  void add_demands(const StoredTensor& tensor, const BoxTree& tree, std::span<const Claim> claims,
                   std::map<std::size_t, std::vector<Demand>>& demands) {
    std::vector<Taker> takers;
    for (const Claim& claim : claims) takers.push_back({claim.rank, claim.item});
    tree.find(claims.front().box, found_);
    for (const std::size_t piece : found_) {
      const std::int64_t bytes = tensor.locations[piece].bytes;
      if (tensor.facts.is_object) {
        for (const Claim& claim : claims) answer(claim, object_size).number(bytes);
      }
      if (bytes == 0) continue;
      const Region whole = task_for({}, tensor, piece).box;
      demands[piece].push_back(
          {tensor.facts.is_object ? whole : intersect(whole, claims.front().box).value(), takers});
    }
  }

  /// Sweeps along the piece, and makes tasks wherever the set of demands changes.
  void plan_piece(ReadTask task, std::vector<Demand>& demands) {
    const std::int64_t per_block = view_.block_bytes / size_of(task.type);
    std::vector<Span> spans;
    for (Demand& demand : demands) {
      const std::int64_t first = position_in(task.box, demand.box.offset);
      const std::int64_t last =
          position_in(task.box, element_at(demand.box, volume(demand.box.shape) - 1));
      spans.push_back({std::move(demand), first / per_block, last / per_block + 1});
    }
    std::ranges::stable_sort(spans, {}, &Span::first_block);
    std::vector<const Span*> open;
    for (auto next = spans.begin(); next != spans.end() || !open.empty();) {
      task.first_block = open.empty() ? next->first_block : task.end_block;
      while (next != spans.end() && next->first_block == task.first_block) open.push_back(&*next++);
      task.end_block = next != spans.end() ? next->first_block : INT64_MAX;
      task.demands.clear();
      for (const Span* span : open) {
        task.end_block = std::min(task.end_block, span->end_block);
        task.demands.push_back(span->demand);
      }
      share_out(task, per_block);
      std::erase_if(open, [&](const Span* span) { return span->end_block == task.end_block; });
    }
  }

  void share_out(ReadTask task, std::int64_t per_block) {
    const std::int64_t first = task.first_block;
    const std::int64_t blocks = task.end_block - first;
    std::vector<int> readers;
    std::int64_t packed = 0;
    for (const Demand& demand : task.demands) {
      for (const Taker& taker : demand.takers) readers.push_back(taker.rank);
      if (task.demands.size() > most_layers)
        packed += run_within(demand.box, task.box, {first * per_block, blocks * per_block}).count;
    }
    if (packed > most_layers * blocks * per_block) return give_to_each(task);
    std::ranges::sort(readers);
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    const std::int64_t parts =
        std::clamp<std::int64_t>(blocks * view_.block_bytes / granularity().share_bytes, 1,
                                 std::min<std::int64_t>(blocks, std::ssize(readers)));
    workloads_.choose(std::span(readers), parts, std::identity());
    for (std::int64_t part = 0; part < parts; ++part) {
      task.first_block = first + slice_start(blocks, part, parts);
      task.end_block = first + slice_start(blocks, part + 1, parts);
      give(readers[static_cast<std::size_t>(part)], task);
    }
  }

  void give_to_each(ReadTask task) {
    for (const Demand& demand : std::exchange(task.demands, {})) {
      for (const Taker& taker : demand.takers) {
        task.demands = {{demand.box, {taker}}};
        give(taker.rank, task);
      }
    }
  }

  void give(int reader, const ReadTask& task) {
    workloads_.add(reader, std::min(task.end_block * view_.block_bytes, task.location.bytes) -
                               task.first_block * view_.block_bytes);
    put_task(plan_.answers[reader].number(read), task);
  }

  const PlannerView& view_;
  const LoadOptions& options_;
  Workloads workloads_;
  LoadPlan plan_;
  std::vector<std::size_t> found_;
};

}  // namespace

LoadPlan plan_load(const PlannerView& view, const Mail& claims, const LoadOptions& options) {
  return LoadPlanner(view, options).run(claims);
}

LoadOrders orders_in(const Mail& answers) {
  LoadOrders orders;
  for (const auto& [rank, letter] : answers) {
    for (Decoder in(letter.bytes()); in.has_more();) {
      const std::int64_t kind = in.number();
      if (kind == read) {
        orders.tasks.push_back(take_task(in));
        continue;
      }
      const auto item = static_cast<std::size_t>(in.number());
      if (kind == skip) orders.skipped.insert(item);
      if (kind == resize) orders.resized.push_back(item);
      if (kind == object_size) orders.object_sizes.emplace_back(item, in.number());
    }
  }
  std::ranges::stable_sort(orders.tasks, {}, [](const ReadTask& task) {
    return std::tuple(task.location.file, task.location.position, task.first_block);
  });
  return orders;
}

// Stripes of each file go round the ranks, so that a few large files keep many ranks busy.
Mail plan_verification(const PlannerView& view) {
  const std::int64_t stripe_blocks = divide_up(16 * granularity().share_bytes, view.block_bytes);
  Mail answers;
  for (const auto& [key, tensor] : view.index) {
    for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
      ReadTask task = task_for(key, tensor, piece);
      const Location& location = task.location;
      const std::int64_t blocks = divide_up(location.bytes, view.block_bytes);
      do {
        task.first_block = task.end_block;
        task.end_block = std::min(task.first_block + stripe_blocks, blocks);
        const std::int64_t stripe =
            (location.position / view.block_bytes + task.first_block) / stripe_blocks;
        put_task(answers[static_cast<int>((stripe + location.file.rank + location.file.part) %
                                          view.ranks)]
                     .number(read),
                 task);
      } while (task.end_block < blocks);
    }
  }
  return answers;
}

}  // namespace weft::detail
