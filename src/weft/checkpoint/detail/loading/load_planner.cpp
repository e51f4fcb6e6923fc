#include "weft/checkpoint/detail/loading/load_planner.hpp"

#include <functional>
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/reshard/detail/transfers.hpp"

namespace weft::detail {
namespace {

enum class Answer { read, skip, resize, object_size };

Encoder& put_answer(Encoder& out, Answer kind) {
  return out.number(static_cast<int>(kind));
}

/// Whether the item can be loaded from the stored tensor. Throws if it never could.
bool accepts(const PlannerView& view, const LoadOptions& options, std::string_view key,
             const TensorFacts& stored, const TensorFacts& wanted, const Descriptor& item,
             LoadPlan& plan) {
  const auto refuse = [&](const char* remedy) {
    bad_input("'{}' is {} in the checkpoint '{}', but {} on rank {}; make them the same{}", key,
              stored.text(), view.folder, wanted.text(), item.rank, remedy);
  };
  if (stored.is_object != wanted.is_object) refuse("");
  if (stored.type != wanted.type && !can_convert(stored.type, wanted.type)) refuse("");
  if (stored.type != wanted.type && !options.allow_cast)
    refuse(", or load with `allow_cast`, which may round values");
  if (stored.shape == wanted.shape) return true;
  if (stored.is_object) {
    plan.on_another_grid.emplace(key);
    plan.other_grids = fmt::format("'{}' was saved on the grid {}, and is now on {}", key,
                                   to_string(stored.shape), to_string(wanted.shape));
    put_answer(plan.answers[item.rank], Answer::skip).number(item.item);
    return false;
  }
  if (stored.shape.size() != wanted.shape.size() || item.is_of_list) refuse("");
  if (item.is_streamed) {
    const bool has_grown =
        stored.shape[0] < wanted.shape[0] &&
        std::equal(stored.shape.begin() + 1, stored.shape.end(), wanted.shape.begin() + 1);
    if (!has_grown || !item.may_resize)
      refuse(has_grown ? ", or set the table's `allow_growth`" : "");
  }
  const bool cuts = !std::equal(stored.shape.begin(), stored.shape.end(), wanted.shape.begin(),
                                std::less_equal());
  if (!item.may_resize) {
    refuse(cuts ? ". `allow_shape_mismatch` would cut off what does not fit, and lose those values"
                : ", or set `allow_shape_mismatch`, which pads it with zeros");
  }
  if (cuts && plan.cut.emplace(key).second) {
    warn(
        "'{}' is {} in the checkpoint '{}', and is cut to {}; the values beyond that are not "
        "loaded",
        key, to_string(stored.shape), view.folder, to_string(wanted.shape));
  }
  put_answer(plan.answers[item.rank], Answer::resize).number(item.item);
  return true;
}

/// A piece of an object is a cell of its grid. Its receivers learn its size, and want all its
/// bytes.
void widen_to_bytes(const ReadTask& object, std::span<Overlap> overlaps, PeerMessages& answers) {
  for (Overlap& overlap : overlaps) {
    overlap.box = object.box;
    for (const auto& [rank, item] : overlap.receivers)
      put_answer(answers[rank], Answer::object_size).number(item).number(object.location.bytes);
  }
}

}  // namespace

LoadPlan plan_load(const PlannerView& view, const PeerMessages& descriptors,
                   const LoadOptions& options) {
  LoadPlan plan;
  const auto check = [&](std::string_view key, const TensorFacts& facts, const Descriptor& item) {
    const auto stored = view.index.find(key);
    if (stored == view.index.end()) {
      plan.not_in_checkpoint.emplace(key);
      put_answer(plan.answers[item.rank], Answer::skip).number(item.item);
      return;
    }
    std::vector<Descriptor>& items = plan.targets[stored->first];
    if (accepts(view, options, key, stored->second.facts, facts, item, plan)) items.push_back(item);
  };
  for_each_descriptor(descriptors, check);
  for (const auto& [key, tensor] : view.index) {
    if (!plan.targets.contains(key)) plan.not_requested.emplace_hint(plan.not_requested.end(), key);
  }
  return plan;
}

void assign_reads(const PlannerView& view, LoadPlan plan, const LoadOptions& options,
                  const SendBatch& send) {
  PeerMessages& batch = plan.answers;
  std::int64_t batch_bytes = 0;
  ReadTask task;
  const TransferPlanner::Emit add_task = [&](const Transfer& transfer) {
    Encoder& out = batch[transfer.rank];
    batch_bytes -= std::ssize(out.bytes());
    task.first_block = transfer.first_block;
    task.end_block = transfer.end_block;
    put_task(put_answer(out, Answer::read), task, transfer.overlaps);
    batch_bytes += std::ssize(out.bytes());
    if (batch_bytes < granularity().batch_bytes) return;
    send(std::exchange(batch, {}));
    batch_bytes = 0;
  };
  TransferPlanner transfers({view.ranks, view.own_rank}, view.block_bytes,
                            granularity().share_bytes);
  for (auto& [key, items] : plan.targets) {
    const StoredTensor& tensor = view.index.find(key)->second;
    const TargetSharding target(std::move(items), options.share_reads);
    for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
      task = task_for(key, tensor, piece);
      if (view.openers_of) transfers.is_near = view.openers_of(task);
      target.match(tensor.boxes[piece], [&](std::span<Overlap> overlaps) {
        if (tensor.facts.is_object) widen_to_bytes(task, overlaps, batch);
        if (task.location.bytes > 0)
          transfers.plan(task.box, size_of(task.type), overlaps, add_task);
      });
    }
  }
  if (!batch.empty()) send(batch);
}

LoadInstructions instructions_in(const PeerMessages& answers) {
  LoadInstructions instructions;
  for (const auto& [rank, message] : answers) {
    for (Decoder in(message.bytes()); in.has_more();) {
      const auto kind = static_cast<Answer>(in.number());
      if (kind == Answer::read) {
        instructions.tasks.push_back(take_task(in));
        continue;
      }
      const auto item = static_cast<std::size_t>(in.number());
      if (kind == Answer::skip) instructions.skipped.insert(item);
      if (kind == Answer::resize) instructions.resized.push_back(item);
      if (kind == Answer::object_size) instructions.object_sizes.emplace_back(item, in.number());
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
        const auto reader =
            static_cast<int>((stripe + location.file.rank + location.file.part) % view.ranks);
        put_task(put_answer(answers[reader], Answer::read), task, {});
      } while (task.end_block < blocks);
    }
  }
  return answers;
}

}  // namespace weft::detail
