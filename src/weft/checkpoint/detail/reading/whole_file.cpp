#include "weft/checkpoint/detail/reading/whole_file.hpp"

#include "weft/checkpoint/detail/reading/shard_reader.hpp"
#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

template <class Read>
auto as_damage(const std::filesystem::path& path, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    damaged("{}", error.what());
  } catch (const Json::exception& error) {
    damaged("'{}' is damaged: {}", path.string(), error.what());
  }
}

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
  const std::filesystem::path path = reader.path_of(name);
  const auto file = as_damage(path, [&] { return reader.open(name, "a part of the checkpoint"); });
  take(std::as_bytes(std::span(file.header)));
  if (!name.ends_with(".safetensors")) return;  // an index is all header
  std::vector<std::byte> buffer(static_cast<std::size_t>(reader.block_bytes()));
  std::int64_t block = 0;
  std::int64_t position = 0;
  for (const auto& piece : as_damage(path, [&] { return piece_ends_in(file.header); })) {
    while (position < piece.first) {
      const std::span bytes = std::span(buffer).first(
          static_cast<std::size_t>(std::min(reader.block_bytes(), piece.first - position)));
      as_damage(path, [&] {
        reader.read_block(file, block++, std::ssize(file.header) + position, bytes, piece.second);
      });
      take(bytes);
      position += std::ssize(bytes);
    }
  }
}

}  // namespace weft::detail
