#include "weft/checkpoint/detail/formats/safetensors.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft::detail {

std::string safetensors_header(std::span<const Piece* const> pieces) {
  auto entries = nlohmann::json::object();
  auto offsets = nlohmann::json::object();
  std::int64_t end = 0;
  for (const Piece* piece : pieces) {
    const ShardedTensor& tensor = piece->tensor;
    const std::int64_t begin = end;
    end += volume(tensor.box.shape) * size_of(tensor.type);
    entries[piece->key] = {{"dtype", name_of(tensor.type)},
                           {"shape", tensor.box.shape},
                           {"data_offsets", {begin, end}}};
    offsets[piece->key]["saved_offsets"] = tensor.box.offset;
  }
  entries["__metadata__"] = {{"format", "pt"}, {"DCP_SHARDING_INFO", offsets.dump()}};

  // The format allows trailing spaces. With them the data starts on a page.
  constexpr std::int64_t page = 4096;
  std::string header = std::string(sizeof(std::uint64_t), '\0') + entries.dump();
  header.resize(static_cast<std::size_t>(divide_up(std::ssize(header), page) * page), ' ');
  const std::uint64_t json_bytes = header.size() - sizeof(std::uint64_t);
  std::memcpy(header.data(), &json_bytes, sizeof json_bytes);
  return header;
}

}  // namespace weft::detail
