// Each tensor lies whole in one file, so the bytes do not depend on the ranks that write them.
#include <algorithm>

#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/io/file_writer.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

struct HfShard {
  std::vector<const TargetTensor*> entries;
  std::int64_t bytes = 0;  // of tensors
  std::string name = {};
  std::string header = {};
};

struct Place {
  const HfShard* shard;
  std::int64_t offset;  // after the header
};

using Places = std::map<const TargetTensor*, Place>;

std::vector<HfShard> shards_of(const TargetContents& selection, const std::string& stem,
                               std::int64_t max_bytes) {
  std::vector<HfShard> shards(1);
  for (const TargetTensor& entry : selection.entries) {
    if (shards.back().bytes > 0 && entry.bytes > 0 && shards.back().bytes + entry.bytes > max_bytes)
      shards.emplace_back();
    shards.back().entries.push_back(&entry);
    shards.back().bytes += entry.bytes;
  }
  for (std::size_t number = 0; number < shards.size(); ++number) {
    shards[number].name = shards.size() == 1 ? stem + ".safetensors"
                                             : fmt::format("{}-{:05}-of-{:05}.safetensors", stem,
                                                           number + 1, shards.size());
  }
  return shards;
}

void lay_out_header(HfShard& shard, const SharedValues& values, const std::string& framework,
                    Places& places) {
  Json header;
  Json& metadata = header["__metadata__"] = values.settings;
  metadata.erase(framework_setting);
  metadata["format"] = framework;
  if (!values.common.empty()) metadata["weft_common"] = common_as_json(values.common).dump();
  // Wider types come first, which aligns them all.
  std::ranges::stable_sort(shard.entries, {},
                           [](const TargetTensor* entry) { return -size_of(entry->facts.type); });
  std::int64_t offset = 0;
  for (const TargetTensor* entry : shard.entries) {
    header[entry->key] = {
        {"dtype", name_of(entry->facts.type)},
        {"shape", std::vector(entry->facts.shape.begin(), entry->facts.shape.end())},
        {"data_offsets", {offset, offset + entry->bytes}}};
    places[entry] = {&shard, offset};
    offset += entry->bytes;
  }
  std::string text = header.dump();
  text.resize(static_cast<std::size_t>(divide_up(std::ssize(text) + 8, 4096) * 4096 - 8), ' ');
  if (std::ssize(text) > max_safetensors_header)
    bad_input("'{}' would need a header of over 100 MB; use smaller shards", shard.name);
  append_number(shard.header, std::ssize(text));
  shard.header += text;
}

void start_files(Conversion& conversion, const std::string& stem,
                 const std::vector<HfShard>& shards) {
  Json index{{"metadata", {{"total_size", conversion.selection().bytes}}}};
  for (const HfShard& shard : shards) {
    File file = conversion.open(shard.name);
    file.append(shard.header);
    // With its final size, so that no NFS client fills up a page that it shares with another. A
    // written last byte would leave such a page in this node's cache.
    file.resize(std::ssize(shard.header) + shard.bytes);
    file.sync();
    for (const TargetTensor* entry : shard.entries) index["weight_map"][entry->key] = shard.name;
  }
  if (shards.size() == 1) return;
  write_durably(conversion.folder() / (stem + ".safetensors.index.json"), index.dump(2) + '\n');
  if (stem == "adapter_model")
    warn(
        "PEFT reads only a single adapter_model.safetensors; raise the size of a shard to get one");
}

void write_part_at(Conversion& conversion, const TargetPart& part, std::int64_t position,
                   FileWriter& file) {
  const std::int64_t step = Conversion::step_bytes();
  for (std::int64_t first = 0; first < part.bytes; first += step) {
    conversion.step(part, file, [&] {
      file.seek(position + first);
      conversion.read(part, first, std::min(step, part.bytes - first),
                      [&](auto bytes) { file.append(bytes); });
      return std::string();
    });
  }
}

void write_values(Conversion& conversion, const Places& places) {
  const HfShard* open = nullptr;
  std::optional<FileWriter> file;
  for (const auto& [number, share] : conversion.shares()) {
    for (const TargetPart& part : share.parts) {
      if (part.bytes == 0) continue;
      const Place& place = places.at(part.entry);
      const HfShard& shard = *place.shard;
      if (!file || open != &shard) {
        open = &shard;
        if (file) file->finish();
        file.emplace(File::open_for_writing(conversion.folder() / shard.name));
      }
      const TensorFacts& facts = part.entry->facts;
      const std::int64_t before =
          position_in(whole_of(facts.shape), part.box.offset) * size_of(facts.type);
      write_part_at(conversion, part, std::ssize(shard.header) + place.offset + before, *file);
    }
  }
  if (file) file->finish();
}

}  // namespace

// Several for each rank of a small job, so that a later launch can use more ranks.
int shares_for_hf(int ranks, std::int64_t bytes) {
  const std::int64_t worthwhile = bytes / ranks / (4 * Conversion::step_bytes());
  return ranks * static_cast<int>(std::clamp<std::int64_t>(worthwhile, 1, divide_up(256, ranks)));
}

void write_as_hf(Conversion& conversion, const std::string& stem, std::int64_t max_shard_bytes) {
  const TargetContents& selection = conversion.selection();
  std::vector<HfShard> shards = shards_of(selection, stem, max_shard_bytes);
  Places places;
  conversion.ranks().together([&] {
    const SharedValues none;
    const auto& settings = selection.values.settings;
    const std::string framework =
        settings.contains(framework_setting) ? settings.at(framework_setting) : "pt";
    for (HfShard& shard : shards)
      lay_out_header(shard, &shard == shards.data() ? selection.values : none, framework, places);
  });
  conversion.ranks().on_first_rank([&] { start_files(conversion, stem, shards); });
  conversion.run([&] { write_values(conversion, places); });
}

}  // namespace weft::detail
