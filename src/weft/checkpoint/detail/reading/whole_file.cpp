#include "weft/checkpoint/detail/reading/whole_file.hpp"

#include "weft/checkpoint/detail/reading/shard_reader.hpp"
#include "weft/core/detail/encoding/manifest.hpp"

namespace weft::detail {
namespace {

/// The names of the pieces in a safetensors header, by where they end.
std::map<std::int64_t, std::string> piece_ends_in(std::string_view header) {
  std::map<std::int64_t, std::string> ends;
  const Json json = Json::parse(header.substr(std::min(header.size(), sizeof(std::uint64_t))));
  for (const auto& [key, entry] : json.items()) {
    if (key != "__metadata__") ends.emplace(entry.at("data_offsets").at(1), key);
  }
  return ends;
}

}  // namespace

void read_whole_file(const Link& link, const std::string& name,
                     const std::function<void(std::span<const std::byte>)>& take) {
  ShardReader reader(link, 1);
  const ShardReader::OpenFile file = reader.open(name, "a part of the checkpoint");
  take(std::as_bytes(std::span(file.header)));
  if (!name.ends_with(".safetensors")) return;  // an index is all header
  std::vector<std::byte> buffer(static_cast<std::size_t>(reader.block_bytes()));
  std::int64_t block = 0;
  std::int64_t position = 0;
  for (const auto& [end, key] : decode_manifest(
           link.path, [&] { return piece_ends_in(file.header); }, name)) {
    while (position < end) {
      const std::span bytes = std::span(buffer).first(
          static_cast<std::size_t>(std::min(reader.block_bytes(), end - position)));
      reader.read_block(file, block++, std::ssize(file.header) + position, bytes, key);
      take(bytes);
      position += std::ssize(bytes);
    }
  }
}

}  // namespace weft::detail
