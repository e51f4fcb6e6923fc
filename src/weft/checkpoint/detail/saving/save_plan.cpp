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
      answers = choose_replicas(received, ranks.size(), ranks.rank(), granularity().share_bytes);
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
  ranks.together([&] { files = plan_files(items, slices_, ranks.rank()); });
  const PeerMessages placements = sparse_all_to_all(ranks, placements_of(items, files, planners));
  index_files = planners.count();
  own_index_file = planners.planner_on(ranks.rank());
  ranks.together([&] { index = index_from(placements); });
  object_sizes_ = std::move(sizes);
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
