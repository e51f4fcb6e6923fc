#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weft/data/detail/formats/litdata.hpp"

namespace weft::detail {

/// A packed folder, or a loose file, of a dataset.
struct DatasetPart {
  std::filesystem::path path;
  bool is_pack = false;
  std::optional<LitdataChunk> listed = std::nullopt;  ///< What an index says of it.
};

/// The parts that paths stand for, in order and as bytes, without the subfolder `left_out`.
std::string list_parts(const std::vector<std::filesystem::path>& paths,
                       const std::filesystem::path& left_out);

std::vector<DatasetPart> decode_parts(std::string_view bytes);

}  // namespace weft::detail
