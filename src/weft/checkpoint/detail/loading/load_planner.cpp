#include "weft/checkpoint/detail/loading/load_planner.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/reshard/detail/box_tree.hpp"
#include "weft/reshard/detail/workloads.hpp"

namespace weft::detail {
namespace {

enum Answer { read, skip, resize, object_size };

/// Different boxes may overlap. A reader packs each, so beyond this many layers each rank reads for
/// itself.
constexpr std::int64_t most_layers = 16;

/// A overlap, and the blocks from its first element to its last.
struct Span {
  Overlap overlap;
  std::int64_t first_block;
  std::int64_t end_block;
};

class LoadPlanner {
 public:
  LoadPlanner(const PlannerView& view, const LoadOptions& options)
      : view_(view), options_(options), workloads_(view.ranks, view.own_rank) {}

  LoadPlan run(const PeerMessages& messages) {
    std::map<std::string_view, std::vector<Descriptor>> descriptors;
    for_each_descriptor(messages, [&](std::string_view key, const TensorFacts& facts,
                                      const Descriptor& descriptor) {
      const auto stored = view_.index.find(key);
      if (stored == view_.index.end()) {
        plan_.not_in_checkpoint.emplace(key);
        answer(descriptor, skip);
        return;
      }
      std::vector<Descriptor>& of_key = descriptors[key];
      if (accepts(key, stored->second.facts, facts, descriptor)) of_key.push_back(descriptor);
    });
    for (const auto& [key, tensor] : view_.index) {
      if (const auto found = descriptors.find(key); found != descriptors.end()) {
        plan_tensor(key, tensor, found->second);
      } else {
        plan_.not_requested.emplace_hint(plan_.not_requested.end(), key);
      }
    }
    return std::move(plan_);
  }

 private:
  Encoder& answer(const Descriptor& descriptor, Answer kind) {
    return plan_.answers[descriptor.rank].number(kind).number(descriptor.item);
  }

  bool accepts(std::string_view key, const TensorFacts& stored, const TensorFacts& wanted,
               const Descriptor& descriptor) {
    const auto refuse = [&](const char* remedy) {
      bad_input("'{}' is {} in the checkpoint '{}', but {} on rank {}; make them the same{}", key,
                stored.text(), view_.folder, wanted.text(), descriptor.rank, remedy);
    };
    if (stored.is_object != wanted.is_object) refuse("");
    if (stored.type != wanted.type && !can_convert(stored.type, wanted.type)) refuse("");
    if (stored.type != wanted.type && !options_.allow_cast) refuse(", or load with `allow_cast`");
    if (stored.shape == wanted.shape) return true;
    if (stored.is_object) {
      plan_.on_another_grid.emplace(key);
      plan_.other_grids = fmt::format("'{}' was saved on the grid {}, and is now on {}", key,
                                      to_string(stored.shape), to_string(wanted.shape));
      answer(descriptor, skip);
      return false;
    }
    if (stored.shape.size() != wanted.shape.size()) refuse("");
    if (descriptor.is_streamed) {
      const bool has_grown =
          stored.shape[0] < wanted.shape[0] &&
          std::equal(stored.shape.begin() + 1, stored.shape.end(), wanted.shape.begin() + 1);
      if (!has_grown || !descriptor.may_resize)
        refuse(has_grown ? ", or set the table's `allow_growth`" : "");
    }
    if (!descriptor.may_resize) refuse(", or set `allow_shape_mismatch`");
    answer(descriptor, resize);
    return true;
  }

  // Descriptors on the same box are looked up once. Streams always read for themselves.
  void plan_tensor(std::string_view key, const StoredTensor& tensor,
                   std::vector<Descriptor>& descriptors) {
    const auto kind_of = [&](const Descriptor& descriptor) {
      return std::tuple(descriptor.is_streamed || !options_.share_reads ? descriptor.rank : -1,
                        descriptor.is_streamed);
    };
    std::ranges::stable_sort(descriptors, [&](const Descriptor& left, const Descriptor& right) {
      return kind_of(left) != kind_of(right) ? kind_of(left) < kind_of(right)
                                             : left.box < right.box;
    });
    const BoxTree tree(tensor.boxes);
    std::map<std::size_t, std::vector<Overlap>> overlaps;
    for (auto first = descriptors.begin(); first != descriptors.end();) {
      const auto last = std::find_if(first, descriptors.end(), [&](const Descriptor& descriptor) {
        return descriptor.box != first->box || kind_of(descriptor) != kind_of(*first);
      });
      add_overlaps(tensor, tree, {first, last}, overlaps);
      if (last == descriptors.end() || kind_of(*last) != kind_of(*first)) {
        for (auto& [piece, wanted] : overlaps) {
          plan_piece(task_for(key, tensor, piece), wanted);
        }
        overlaps.clear();
      }
      first = last;
    }
  }

  /// For descriptors on one box.
  void add_overlaps(const StoredTensor& tensor, const BoxTree& tree,
                    std::span<const Descriptor> descriptors,
                    std::map<std::size_t, std::vector<Overlap>>& overlaps) {
    std::vector<Receiver> receivers;
    for (const Descriptor& descriptor : descriptors)
      receivers.push_back({descriptor.rank, descriptor.item});
    tree.find(descriptors.front().box, found_);
    for (const std::size_t piece : found_) {
      const std::int64_t bytes = tensor.locations[piece].bytes;
      if (tensor.facts.is_object) {
        for (const Descriptor& descriptor : descriptors)
          answer(descriptor, object_size).number(bytes);
      }
      if (bytes == 0) continue;
      const Region whole = task_for({}, tensor, piece).box;
      overlaps[piece].push_back(
          {tensor.facts.is_object ? whole : intersect(whole, descriptors.front().box).value(),
           receivers});
    }
  }

  /// Sweeps along the piece, and makes tasks wherever the set of overlaps changes.
  void plan_piece(ReadTask task, std::vector<Overlap>& overlaps) {
    const std::int64_t per_block = view_.block_bytes / size_of(task.type);
    std::vector<Span> spans;
    for (Overlap& overlap : overlaps) {
      const std::int64_t first = position_in(task.box, overlap.box.offset);
      const std::int64_t last =
          position_in(task.box, element_at(overlap.box, volume(overlap.box.shape) - 1));
      spans.push_back({std::move(overlap), first / per_block, last / per_block + 1});
    }
    std::ranges::stable_sort(spans, {}, &Span::first_block);
    std::vector<const Span*> open;
    for (auto next = spans.begin(); next != spans.end() || !open.empty();) {
      task.first_block = open.empty() ? next->first_block : task.end_block;
      while (next != spans.end() && next->first_block == task.first_block) open.push_back(&*next++);
      task.end_block = next != spans.end() ? next->first_block : INT64_MAX;
      task.overlaps.clear();
      for (const Span* span : open) {
        task.end_block = std::min(task.end_block, span->end_block);
        task.overlaps.push_back(span->overlap);
      }
      assign_ranks(task, per_block);
      std::erase_if(open, [&](const Span* span) { return span->end_block == task.end_block; });
    }
  }

  void assign_ranks(ReadTask task, std::int64_t per_block) {
    const std::int64_t first = task.first_block;
    const std::int64_t blocks = task.end_block - first;
    std::vector<int> readers;
    std::int64_t packed = 0;
    for (const Overlap& overlap : task.overlaps) {
      for (const Receiver& receiver : overlap.receivers) readers.push_back(receiver.rank);
      if (task.overlaps.size() > most_layers)
        packed += run_within(overlap.box, task.box, {first * per_block, blocks * per_block}).count;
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
    for (const Overlap& overlap : std::exchange(task.overlaps, {})) {
      for (const Receiver& receiver : overlap.receivers) {
        task.overlaps = {{overlap.box, {receiver}}};
        give(receiver.rank, task);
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

LoadPlan plan_load(const PlannerView& view, const PeerMessages& descriptors,
                   const LoadOptions& options) {
  return LoadPlanner(view, options).run(descriptors);
}

LoadInstructions instructions_in(const PeerMessages& answers) {
  LoadInstructions instructions;
  for (const auto& [rank, message] : answers) {
    for (Decoder in(message.bytes()); in.has_more();) {
      const std::int64_t kind = in.number();
      if (kind == read) {
        instructions.tasks.push_back(take_task(in));
        continue;
      }
      const auto item = static_cast<std::size_t>(in.number());
      if (kind == skip) instructions.skipped.insert(item);
      if (kind == resize) instructions.resized.push_back(item);
      if (kind == object_size) instructions.object_sizes.emplace_back(item, in.number());
    }
  }
  std::ranges::stable_sort(instructions.tasks, {}, [](const ReadTask& task) {
    return std::tuple(task.location.file, task.location.position, task.first_block);
  });
  return instructions;
}

// Stripes of each file go round the ranks, so that a few large files keep many ranks busy.
PeerMessages plan_verification(const PlannerView& view) {
  const std::int64_t stripe_blocks = divide_up(16 * granularity().share_bytes, view.block_bytes);
  PeerMessages answers;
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
