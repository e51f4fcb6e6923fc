#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/saving/shard_file.hpp"

namespace weft::detail {

void write_as_weft(Share& share, const std::filesystem::path& folder) {
  std::vector<Item> items;  // one for each part, with the sizes of memory but none behind them
  for (const TargetPart& part : share.parts()) {
    const TensorFacts& facts = part.entry->facts;
    const Extents shape = facts.is_object ? Extents(1, part.bytes) : part.box.shape;
    items.push_back(
        {part.entry->key, facts, part.box, row_major(nullptr, size_of(facts.type), shape)});
  }
  SavePlan plan;
  plan.update(share.ranks(), items);

  FileRecords records;
  share.run([&] {
    records = write_files(folder, plan, [&](const PlannedPiece& piece, ShardFile& file) {
      for (const Slice& slice : piece.slices)
        share.read_part(share.parts()[slice.item], [&](auto bytes) { file.append(bytes); });
    });
  });
  Manifest manifest{.values = share.selection().values,
                    .files = gather_records(share.ranks(), records)};
  share.ranks().on_first_rank(
      [&] { finish_checkpoint(folder, plan, share.ranks().size(), manifest); });
}

}  // namespace weft::detail
