#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/data/records.hpp"

// A folder of records: a manifest, and *chunks* that each have all columns of some records.
// docs/formats.md specifies it. All calls are local unless they say otherwise.
namespace weft::detail {

inline constexpr std::size_t max_record_columns = 4096;

/// Of a chunk's header; and each array starts at a multiple of it.
inline constexpr std::int64_t record_alignment = 64;

ElementType element_type_for(ColumnType type);

/// Sets the type that has this `type_name`. False if none has.
bool set_type_named(std::string_view name, RecordColumn& column);

/// The index of the column of this name. Throws if there is none, or if it is not as it is wanted.
std::size_t column_index(std::span<const RecordColumn> columns, std::string_view name);
std::size_t column_index(std::span<const RecordColumn> columns, std::string_view name,
                         ElementType type);
std::size_t list_index(std::span<const RecordColumn> columns, std::string_view name);

/// Such as "user:key,rating:float".
std::string description_of(std::span<const RecordColumn> columns);

struct RecordChunk {
  std::int64_t records = 0;
  std::vector<std::int64_t> values = {};  ///< In each column.
  std::string checksum = {};              ///< Of all after the header.
};

/// Where a chunk's arrays lie in its file, in bytes.
struct ChunkLayout {
  struct Column {
    std::int64_t offsets;  ///< Only a list has them.
    std::int64_t values;
  };

  ChunkLayout(std::span<const RecordColumn> table, const RecordChunk& chunk);

  std::vector<Column> columns;
  std::int64_t bytes = record_alignment;
};

std::string record_chunk_name(std::size_t number);
std::string header_of(const RecordChunk& chunk);

struct RecordManifest {
  std::filesystem::path folder;
  std::vector<RecordColumn> columns;
  bool is_shuffled = false;
  std::string fingerprint;
  std::vector<RecordChunk> chunks;
  std::vector<std::int64_t> starts;  ///< The first record of each chunk, and then their number.

  /// The chunk that has a record.
  [[nodiscard]] std::size_t chunk_at(std::int64_t record) const;

  /// Checks its size and header, which also tells whether the folder was packed anew.
  [[nodiscard]] File open(std::size_t chunk) const;

  /// Throws unless a chunk's list can have the values from `begin` up to `end`.
  void check_list(std::size_t chunk, std::size_t column, std::int64_t begin,
                  std::int64_t end) const;
};

/// Whether a folder has records, sound or not.
bool claims_to_be_records(const std::filesystem::path& folder);

void write_record_manifest(const std::filesystem::path& folder, const RecordManifest& manifest);
RecordManifest read_record_manifest(const std::filesystem::path& folder);

/// Throws unless the folder holds nothing but records, and so may be replaced.
RecordManifest require_only_records(const std::filesystem::path& folder);

/// Collective.
void verify_records(Heartbeat& heartbeat, const RecordManifest& manifest);

}  // namespace weft::detail
