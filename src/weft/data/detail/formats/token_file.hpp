#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/core/detail/io/file.hpp"
#include "weft/core/detail/verdicts.hpp"
#include "weft/data/tokens.hpp"

// Every format is a header and then an array of ids.
namespace weft::detail {

inline constexpr std::int64_t max_file_tokens = std::int64_t{1} << 56U;

class PackWatch;
struct LitdataChunk;

struct StoredFile {
  TokenFile facts;
  std::int64_t header_bytes = 0;
  bool is_big_endian = false;
  std::uint64_t largest_id = INT64_MAX;        ///< That it may hold.
  std::string checksum = {};                   ///< Of the whole file, if a manifest has it.
  std::shared_ptr<const PackWatch> pack = {};  ///< Of that manifest's folder.
  std::int64_t row_tokens = 1;  ///< Of an array that was examined: its last axis that is over 1.

  [[nodiscard]] std::int64_t stored() const { return facts.tokens + facts.padding; }
  [[nodiscard]] std::int64_t offset_of(std::int64_t token) const {
    return header_bytes + token * size_of(facts.type);
  }
  [[nodiscard]] std::int64_t bytes() const { return offset_of(stored()); }
};

/// Whether the file's header, or an index beside it, shows it to hold tokens.
bool is_token_file(const std::filesystem::path& path);

/// Reads and checks the header and the size. All that is stored counts as tokens.
StoredFile examine_token_file(const File& file, std::optional<ElementType> bare_type,
                              const LitdataChunk* listed = nullptr);

/// Opens a file that was examined earlier, and must still have its size.
File reopen(const StoredFile& stored);

/// `first` counts from the file's first token.
void read_ids(const StoredFile& stored, const File& file, std::int64_t first,
              std::span<std::int64_t> ids);

/// Throws unless `largest`, which `widen` gave for these ids, is allowed.
void check_ids(const StoredFile& stored, std::int64_t first, std::span<const std::int64_t> ids,
               std::uint64_t largest);

}  // namespace weft::detail
