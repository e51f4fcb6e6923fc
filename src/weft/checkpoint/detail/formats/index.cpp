#include "weft/checkpoint/detail/formats/index.hpp"

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/file.hpp"
#include "weft/core/detail/manifest.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Format checkpoint_format{"weft-checkpoint", 1};
constexpr std::int64_t max_block_bytes = std::int64_t{64} << 20U;

Json encode(const StoredTensor& tensor) {
  Json pieces = Json::array();
  for (const StoredPiece& piece : tensor.pieces) {
    pieces.push_back({{"offset", piece.box.offset},
                      {"shape", piece.box.shape},
                      {"file", piece.file},
                      {"position", piece.position},
                      {"checksums", piece.checksums}});
  }
  return {{"dtype", name_of(tensor.type)}, {"shape", tensor.shape}, {"pieces", std::move(pieces)}};
}

Json encode(const CheckpointIndex& index) {
  Json json{{"block_bytes", index.block_bytes},
            {"settings", index.settings},
            {"counters", index.counters},
            {"files", Json::object()},
            {"tensors", Json::object()}};
  for (const auto& [name, file] : index.files) {
    json["files"][name] = {{"bytes", file.bytes},
                           {"header_bytes", file.header_bytes},
                           {"header_checksum", file.header_checksum}};
  }
  for (const auto& [key, tensor] : index.tensors) json["tensors"][key] = encode(tensor);
  return json;
}

StoredTensor decode_tensor(const fs::path& folder, const std::string& key, const Json& json) {
  const std::string type_name = json.at("dtype");
  const auto type = element_type_named(type_name);
  if (!type) {
    bad_input("'{}' stores '{}' as {}, a type that this Weft does not know; upgrade Weft",
              folder.string(), key, type_name);
  }
  StoredTensor tensor{*type, json.at("shape")};
  for (const Json& piece : json.at("pieces")) {
    tensor.pieces.push_back({{piece.at("offset"), piece.at("shape")},
                             piece.at("file"),
                             piece.at("position"),
                             piece.at("checksums")});
  }
  return tensor;
}

CheckpointIndex decode(const fs::path& folder, const Json& json) {
  CheckpointIndex index;
  json.at("block_bytes").get_to(index.block_bytes);
  json.at("settings").get_to(index.settings);
  json.at("counters").get_to(index.counters);
  for (const auto& [name, file] : json.at("files").items()) {
    index.files[plain_file_name(folder, name)] = {file.at("bytes"), file.at("header_bytes"),
                                                  file.at("header_checksum")};
  }
  for (const auto& [key, tensor] : json.at("tensors").items()) {
    index.tensors[key] = decode_tensor(folder, key, tensor);
  }
  return index;
}

std::optional<std::string> fault_in_tensor(const CheckpointIndex& index,
                                           const StoredTensor& tensor) {
  if (auto fault = fault_in({Shape(tensor.shape.size()), tensor.shape}, tensor.shape)) return fault;
  std::vector<Box> boxes;
  for (const StoredPiece& piece : tensor.pieces) {
    if (auto fault = fault_in(piece.box, tensor.shape)) return fault;
    const std::int64_t bytes = volume(piece.box.shape) * size_of(tensor.type);
    const auto file = index.files.find(piece.file);
    if (file == index.files.end() || file->second.header_bytes < 0 ||
        piece.position < file->second.header_bytes || piece.position > file->second.bytes ||
        bytes > file->second.bytes - piece.position ||
        std::ssize(piece.checksums) != divide_up(bytes, index.block_bytes)) {
      return fmt::format("its piece at {} does not fit the file '{}'", to_string(piece.box.offset),
                         piece.file);
    }
    boxes.push_back(piece.box);
  }
  return fault_in_cover(boxes, tensor.shape);
}

}  // namespace

std::string serialise(const CheckpointIndex& index) {
  return encode(index).dump();
}

CheckpointIndex deserialise_index(const std::string& bytes) {
  return decode({}, Json::parse(bytes));
}

void require_replaceable(const fs::path& folder) {
  if (is_vacant(folder)) return;
  if (!holds_format(folder, checkpoint_format)) {
    bad_input("'{}' exists and is not a checkpoint; remove it, or choose another path",
              folder.string());
  }
  std::set<std::string> own_files;
  for (const auto& entry : read_index(folder).files) own_files.insert(entry.first);
  require_only(folder, own_files);
}

void write_index(const fs::path& folder, const CheckpointIndex& index) {
  write_manifest(folder, checkpoint_format, encode(index));
}

CheckpointIndex read_index(const fs::path& folder) {
  const Json json = read_manifest(folder, checkpoint_format);
  CheckpointIndex index = decode_manifest(folder, [&] { return decode(folder, json); });
  const std::string path = (folder / manifest_name).string();
  if (index.block_bytes < 1 || index.block_bytes > max_block_bytes) {
    damaged("'{}' is damaged: block_bytes is {}, outside 1 to {}", path, index.block_bytes,
            max_block_bytes);
  }
  for (const auto& [key, tensor] : index.tensors) {
    if (const auto fault = fault_in_tensor(index, tensor)) {
      damaged("'{}' is damaged at tensor '{}': {}", path, key, *fault);
    }
  }
  return index;
}

}  // namespace weft::detail
