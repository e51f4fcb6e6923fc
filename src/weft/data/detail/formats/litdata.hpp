#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "weft/data/detail/formats/token_file.hpp"

// What litData's TokensLoader reads: chunks, and an index.json with their order and type. A chunk
// has a count of items, the offset of each and of its end, and then the items' ids end to end.
namespace weft::detail {

inline constexpr const char* litdata_index_name = "index.json";

struct LitdataChunk {
  std::string name;
  ElementType type = ElementType::u16;
  std::int64_t tokens = 0;
};

/// Nothing unless the folder has litData's index.
std::optional<std::vector<LitdataChunk>> read_litdata_index(const std::filesystem::path& folder);

/// Whether its first and last offsets fit its size.
bool is_litdata_chunk(const File& file);

void parse_litdata(const File& file, const LitdataChunk& listed, StoredFile& stored);

}  // namespace weft::detail
