#include "weft/reshard/detail/replicas.hpp"

#include <numeric>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/reshard/detail/workloads.hpp"

namespace weft::detail {
namespace {

/// Boxes of main replicas that follow one another on the first axis, and that the same ranks hold.
/// They are shared out as one, so that a stack of layers stays in one piece.
struct ReplicatedBox {
  Region box;
  std::vector<std::span<const Descriptor>> members;  ///< The replicas of each box.
  std::int64_t bytes;

  [[nodiscard]] bool is_followed_by(std::span<const Descriptor> replicas) const {
    return can_stack(box, replicas.front().box) &&
           std::ranges::equal(members.front(), replicas, {}, &Descriptor::rank, &Descriptor::rank);
  }
};

void add_boxes(std::string_view key, DescribedTensor& tensor, std::vector<ReplicatedBox>& boxes) {
  std::vector<Descriptor>& descriptors = tensor.descriptors;
  if (volume(tensor.facts.shape) == 0) {  // provided once, so that its key is known
    descriptors.front().box = whole_of(tensor.facts.shape);
    return boxes.push_back({descriptors.front().box, {std::span(descriptors).first(1)}, 0});
  }
  require_cover(key, tensor);
  const std::size_t earlier = boxes.size();
  for (std::span<const Descriptor> replicas : replicas_by_box(descriptors)) {
    const auto main = std::ranges::find_if(replicas, &Descriptor::is_main);
    // A stream has no memory to take a part of, and replicas of an object need not be of one size.
    const bool is_fixed =
        tensor.facts.is_object || std::ranges::any_of(replicas, &Descriptor::is_streamed);
    if (is_fixed) replicas = {main, 1};
    const std::int64_t bytes = volume(main->box.shape) * size_of(tensor.facts.type);
    if (!is_fixed && boxes.size() > earlier && boxes.back().is_followed_by(replicas)) {
      boxes.back().box.shape[0] += main->box.shape[0];
      boxes.back().members.push_back(replicas);
      boxes.back().bytes += bytes;
    } else {
      boxes.push_back({main->box, {replicas}, bytes});
    }
  }
}

/// The search starts half way round, which spreads the twins as evenly as the providers.
std::optional<std::size_t> twin_of(std::span<const Descriptor> replicas, std::size_t provider,
                                   std::span<const int> failure_groups) {
  const auto group_of = [&](std::size_t replica) {
    return failure_groups[static_cast<std::size_t>(replicas[replica].rank)];
  };
  for (std::size_t step = 0; step < replicas.size() && !failure_groups.empty(); ++step) {
    const std::size_t twin = (provider + replicas.size() / 2 + step) % replicas.size();
    if (group_of(twin) != group_of(provider)) return twin;
  }
  return std::nullopt;
}

/// Cuts a large box along its first long axis, and gives the parts to the least busy replicas.
void assign_ranks(const ReplicatedBox& replicated, std::int64_t share_bytes, Workloads& workloads,
                  std::span<const int> failure_groups, PeerMessages& answers) {
  const Region& whole = replicated.box;
  const auto axis = static_cast<std::size_t>(
      std::ranges::find_if(whole.shape, [](std::int64_t extent) { return extent > 1; }) -
      whole.shape.begin());
  const std::int64_t rows = axis < whole.shape.size() ? whole.shape[axis] : 1;
  const std::span<const Descriptor> replicas = replicated.members.front();
  const std::int64_t parts = std::clamp<std::int64_t>(
      replicated.bytes / share_bytes, 1, std::min<std::int64_t>(rows, std::ssize(replicas)));
  std::vector<std::size_t> providers(replicas.size());
  std::iota(providers.begin(), providers.end(), 0);
  workloads.choose(std::span(providers), parts,
                   [&](std::size_t replica) { return replicas[replica].rank; });
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::size_t provider = providers[static_cast<std::size_t>(part)];
    const std::int64_t first = slice_start(rows, part, parts);
    const std::int64_t count = slice_start(rows, part + 1, parts) - first;
    Region share = whole;
    if (parts > 1) {
      share.offset[axis] += first;
      share.shape[axis] = count;
    }
    workloads.add(replicas[provider].rank, replicated.bytes / rows * count);
    const std::optional<std::size_t> twin = twin_of(replicas, provider, failure_groups);
    for (const std::span<const Descriptor> member : replicated.members) {
      const Descriptor& descriptor = member[provider];
      const auto box = parts > 1 ? intersect(descriptor.box, share) : descriptor.box;
      if (!box) continue;
      Encoder& out = answers[descriptor.rank];
      put_region(out.number(descriptor.item), *box);
      out.flag(twin.has_value());
      if (twin) out.number(member[*twin].rank).number(member[*twin].item);
    }
  }
}

}  // namespace

DescribedTensors described_tensors_in(const PeerMessages& messages) {
  DescribedTensors tensors;
  for_each_descriptor(
      messages, [&](std::string_view key, const TensorFacts& facts, const Descriptor& descriptor) {
        DescribedTensor& tensor = tensors.try_emplace(key, DescribedTensor{facts}).first->second;
        if (tensor.facts != facts) {
          bad_input("state: '{}' is {} on rank {}, but {} on rank {}; its pieces must agree", key,
                    tensor.facts.text(), tensor.descriptors.front().rank, facts.text(),
                    descriptor.rank);
        }
        tensor.descriptors.push_back(descriptor);
      });
  return tensors;
}

void require_cover(std::string_view key, const DescribedTensor& tensor) {
  std::vector<Region> main_boxes;
  for (const Descriptor& descriptor : tensor.descriptors) {
    if (descriptor.is_main && volume(descriptor.box.shape) > 0)
      main_boxes.push_back(descriptor.box);
  }
  if (const auto fault = fault_in_cover(main_boxes, tensor.facts.shape)) {
    bad_input(
        "state: in '{}' {}; the main replicas, with `replica_id` 0, must cover it exactly once",
        key, *fault);
  }
}

std::vector<std::span<const Descriptor>> replicas_by_box(std::vector<Descriptor>& descriptors) {
  std::erase_if(descriptors,
                [](const Descriptor& descriptor) { return volume(descriptor.box.shape) == 0; });
  std::ranges::stable_sort(descriptors, stacking_order, &Descriptor::box);
  std::vector<std::span<const Descriptor>> boxes;
  for (auto first = descriptors.begin(); first != descriptors.end();) {
    const auto last = std::find_if(first, descriptors.end(), [&](const Descriptor& descriptor) {
      return descriptor.box != first->box;
    });
    const std::span<const Descriptor> replicas(std::exchange(first, last), last);
    if (std::ranges::any_of(replicas, &Descriptor::is_main)) boxes.push_back(replicas);
  }
  return boxes;
}

// In Megatron's order: those with the fewest replicas first, and then the largest.
PeerMessages choose_replicas(const PeerMessages& descriptors, int ranks, int own_rank,
                             std::int64_t share_bytes, std::span<const int> failure_groups) {
  auto tensors = described_tensors_in(descriptors);
  std::vector<ReplicatedBox> boxes;
  for (auto& [key, tensor] : tensors) add_boxes(key, tensor, boxes);
  std::ranges::stable_sort(boxes, {}, [](const ReplicatedBox& replicated) {
    return std::pair(replicated.members.front().size(), -replicated.bytes);
  });
  Workloads workloads(ranks, own_rank);
  PeerMessages answers;
  for (const ReplicatedBox& replicated : boxes)
    assign_ranks(replicated, share_bytes, workloads, failure_groups, answers);
  return answers;
}

}  // namespace weft::detail
