// Each share is written as a rank of that number would save it.
#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/checkpoint/detail/saving/shard_file.hpp"

namespace weft::detail {
namespace {

/// One for each part, with the sizes of memory but none behind them.
std::vector<Item> items_of_parts(const std::vector<TargetPart>& parts) {
  std::vector<Item> items;
  for (const TargetPart& part : parts) {
    const TensorFacts& facts = part.entry->facts;
    const Extents shape = facts.is_object ? Extents(1, part.bytes) : part.box.shape;
    items.push_back(
        {part.entry->key, facts, part.box, row_major(nullptr, size_of(facts.type), shape)});
  }
  return items;
}

/// Those of this rank's shares. Collective.
std::map<int, SavePlan> plans_of_shares(const Conversion& conversion) {
  const Planners planners = planners_for(conversion.owners().shares);
  std::map<int, SavePlan> plans;
  ShareMessages placements;
  conversion.ranks().together([&] {
    for (const auto& [number, share] : conversion.shares()) {
      const std::vector<Item> items = items_of_parts(share.parts);
      std::vector<Slice> slices;  // with no replicas, each item is written whole
      slices.reserve(items.size());
      for (const Item& item : items) slices.push_back({slices.size(), item.box});
      plans[number].files = plan_files(items, std::move(slices), {number});
      placements[number] = placements_of(items, plans[number].files, planners);
    }
  });
  placements = conversion.owners().exchange(placements);
  conversion.ranks().together([&] {
    for (auto& [number, plan] : plans) {
      plan.own_index_file = planners.planner_on(number);
      plan.index = index_from(placements[number]);
    }
  });
  return plans;
}

/// The result of a step is the checksums of its blocks, which the header needs.
void write_part(Conversion& conversion, const TargetPart& part, const Location& piece,
                ShardFile& file) {
  const std::int64_t step = part.entry->facts.is_object ? part.bytes : Conversion::step_bytes();
  for (std::int64_t first = 0; first < part.bytes; first += step) {
    const Location place{piece.file, piece.position + first, std::min(step, part.bytes - first),
                         piece.first_block + first / granularity().block_bytes};
    const std::string checksums = conversion.step(part, file.writer(), [&] {
      file.begin(place);
      conversion.read(part, first, place.bytes, [&](auto bytes) { file.append(bytes); });
      return file.checksums_of(place);
    });
    file.set_checksums(place, checksums);
  }
}

}  // namespace

void write_as_weft(Conversion& conversion) {
  const std::map<int, SavePlan> plans = plans_of_shares(conversion);
  FileRecords records;
  conversion.run([&] {
    for (const auto& [number, plan] : plans) {
      const std::vector<TargetPart>& parts = conversion.shares().at(number).parts;
      for (const PlannedFile& planned : plan.files) {
        ShardFile file(conversion.open(planned.id.name()), planned);
        // A share has at most one part of a tensor, so a piece has one slice.
        for (const PlannedPiece& piece : planned.pieces)
          write_part(conversion, parts[piece.slices.front().item], piece.location, file);
        file.finish(records);
      }
      write_index(conversion.folder(), plan, records);
    }
  });
  const int shares = conversion.owners().shares;
  const Manifest manifest{.ranks = shares,
                          .block_bytes = granularity().block_bytes,
                          .index_files = planners_for(shares).count(),
                          .values = conversion.selection().values,
                          .files = gather_records(conversion.ranks(), records)};
  conversion.ranks().on_first_rank([&] { finish_checkpoint(conversion.folder(), manifest); });
}

}  // namespace weft::detail
