#include "weft/data/detail/formats/litdata.hpp"

#include <array>

#include "weft/core/detail/encoding/json.hpp"
#include "weft/core/files.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// The number after the colon is a place in one of litData's two tables of types.
std::optional<ElementType> type_of_litdata(const std::string& format) {
  using enum ElementType;
  constexpr std::array of_tensors{u8, i8, i16, i16, i32, i32, i64, i64, boolean, u16};  // from 11
  constexpr std::array of_arrays{i8, i16, i32, i64, u8, u16, u32, u64};
  for (std::size_t place = 0; place < of_tensors.size(); ++place) {
    if (format == fmt::format("no_header_tensor:{}", place + 11) && of_tensors[place] != boolean)
      return of_tensors[place];
    if (place < of_arrays.size() && format == fmt::format("no_header_numpy:{}", place))
      return of_arrays[place];
  }
  return std::nullopt;
}

std::vector<LitdataChunk> chunks_listed_in(const Json& index, const fs::path& path) {
  const Json& config = index.at("config");
  const auto refuse = [&](const std::string& what) {
    file_is_unsupported(path,
                        fmt::format("it lists litData's chunks {:.200}; write them as integers "
                                    "with its TokensLoader, and no compression",
                                    what));
  };
  for (const char* key : {"compression", "encryption"}) {
    if (const Json value = config.value(key, Json()); !value.is_null())
      refuse(fmt::format("with the {} {}", key, value.dump()));
  }
  if (const Json loader = config.value("item_loader", Json());
      !loader.is_null() && loader != "TokensLoader")
    refuse("for " + loader.dump());
  const Json& formats = config.at("data_format");
  const auto type = formats.size() == 1 ? type_of_litdata(formats.at(0)) : std::nullopt;
  if (!type) refuse("of " + formats.dump());

  std::vector<LitdataChunk> chunks;
  for (const Json& chunk : index.at("chunks")) {
    const std::string name = chunk.at("filename");
    const Json& tokens = chunk.at("dim");
    if (tokens.is_null()) refuse("without their numbers of tokens");
    if (!tokens.is_number_unsigned() || tokens.get<std::uint64_t>() > UINT32_MAX ||
        name != fs::path(name).filename() || name.find('\0') != std::string::npos) {
      file_is_damaged(path, fmt::format("it lists the chunk {:.200}", chunk.dump()));
    }
    chunks.push_back({name, type.value(), tokens});
  }
  return chunks;
}

std::int64_t word_at(const File& file, std::int64_t number) {
  std::uint32_t word = 0;
  if (4 * number + 4 > file.size()) return -1;
  file.read_at(4 * number, std::as_writable_bytes(std::span(&word, 1)));
  return word;
}

}  // namespace

std::optional<std::vector<LitdataChunk>> read_litdata_index(const fs::path& folder) {
  const fs::path path = folder / litdata_index_name;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return std::nullopt;
  Json index;
  try {
    index = parse_json(read_text(path, 256 << 20), path, {});
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::input) throw;
  }
  if (!index.contains("chunks") || !index.contains("config") ||
      !index["config"].contains("data_format"))
    return std::nullopt;
  try {
    return chunks_listed_in(index, path);
  } catch (const Json::exception& error) {
    file_is_damaged(path, error.what());
  }
}

bool is_litdata_chunk(const File& file) {
  const std::int64_t items = word_at(file, 0);
  return items > 0 && word_at(file, 1) == 4 * (items + 2) &&
         word_at(file, items + 1) == file.size();
}

void parse_litdata(const File& file, const LitdataChunk& listed, StoredFile& stored) {
  if (!is_litdata_chunk(file)) file_is_damaged(file.path(), "its offsets do not fit its size");
  stored.facts.type = listed.type;
  stored.facts.tokens = listed.tokens;
  stored.facts.documents = word_at(file, 0);
  stored.header_bytes = word_at(file, 1);
}

}  // namespace weft::detail
