#include "weft/checkpoint/detail/saving/save_plan.hpp"

#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/reshard/detail/replicas.hpp"

namespace weft::detail {

void SavePlan::update(const Communicator& ranks, std::span<const Item> items) {
  const Planners planners = planners_for(ranks.size());
  const PeerMessages descriptors = describe_items(items, planners);
  std::string described;
  for (const auto& [rank, message] : descriptors) described += message.bytes();
  if (ranks.any(described != described_)) {
    described_.reset();
    object_sizes_.reset();
    const PeerMessages received = sparse_all_to_all(ranks, descriptors);
    PeerMessages answers;
    ranks.together([&] {
      answers = choose_replicas(received, ranks.size(), ranks.rank(), granularity().share_bytes,
                                failure_groups_);
    });
    slices_ = slices_in(sparse_all_to_all(ranks, answers));
    described_ = std::move(described);
  }

  std::vector<std::int64_t> sizes;
  for (const Item& item : items) {
    if (item.facts.is_object) sizes.push_back(item.memory.shape[0]);
  }
  if (!ranks.any(sizes != object_sizes_)) return;
  object_sizes_.reset();
  lay_out_files(ranks, items);
  const PeerMessages placements = sparse_all_to_all(ranks, placements_of(items, files, planners));
  own_index_file = planners.planner_on(ranks.rank());
  ranks.together([&] { index = index_from(placements); });
  object_sizes_ = std::move(sizes);
}

// A twin is sent the same slices of its own items, and so comes to the same files.
void SavePlan::lay_out_files(const Communicator& ranks, std::span<const Item> items) {
  PeerMessages for_twins;
  ranks.together([&] {
    std::map<int, std::vector<Slice>> by_twin;
    for (const Slice& slice : slices_) by_twin[slice.twin].push_back(slice);
    files.clear();
    for (const auto& [twin, slices] : by_twin) {
      const FileId first{ranks.rank(), static_cast<int>(files.size())};
      std::ranges::move(plan_files(items, slices, first), std::back_inserter(files));
      if (twin < 0) continue;
      for (Encoder& out = for_twins[twin].number(first.part); const Slice& slice : slices)
        put_region(out.number(static_cast<std::int64_t>(slice.twin_item)), slice.box);
    }
  });
  twin_files.clear();
  if (failure_groups_.empty()) return;
  for (const auto& [rank, message] : sparse_all_to_all(ranks, for_twins)) {
    Decoder in(message.bytes());
    const FileId first{rank, in.small_number()};
    std::vector<Slice> slices;
    while (in.has_more())
      slices.push_back({static_cast<std::size_t>(in.number()), take_region(in)});
    std::ranges::move(plan_files(items, std::move(slices), first), std::back_inserter(twin_files));
  }
}

void require_same_values(const Communicator& ranks, const SharedValues& values) {
  std::map<std::string, std::string> own;
  for (const auto& [key, value] : values.common) own["'" + key + "'"] = text_of(value);
  for (const auto& [key, value] : values.settings) own["the setting '" + key + "'"] = value;
  Encoder out;
  for (const auto& [name, value] : own) out.text(name).text(value);
  const std::string first = ranks.broadcast(out.bytes());
  ranks.together([&] {
    const auto refuse = [](std::string_view name, std::string_view here, std::string_view there) {
      bad_input(
          "state: {} is {:.200} here, but {:.200} on the first rank; give it the same value on all "
          "ranks",
          name, here, there);
    };
    for (Decoder in(first); in.has_more();) {
      const std::string name(in.text());
      const std::string_view value = in.text();
      const auto held = own.extract(name);
      if (!held || held.mapped() != value) refuse(name, held ? held.mapped() : "absent", value);
    }
    if (!own.empty()) refuse(own.begin()->first, own.begin()->second, "absent");
  });
}

}  // namespace weft::detail
