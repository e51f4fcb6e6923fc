#include "weft/data/detail/records/record_files.hpp"

#include <algorithm>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/detail/verdicts.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Format records_format{"weft-records", 1};
constexpr std::int64_t max_chunk_values = std::int64_t{1} << 40U;

RecordManifest decode_records(const fs::path& folder, const Json& json) {
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) file_is_damaged(folder / manifest_name, fmt::format("{} cannot be right", what));
  };
  RecordManifest manifest{folder, {}, json.at("shuffled"), json.at("fingerprint"), {}, {0}};
  for (const Json& listed : json.at("columns")) {
    RecordColumn& column = manifest.columns.emplace_back();
    listed.at("name").get_to(column.name);
    require(set_type_named(listed.at("type").get<std::string>(), column), "a column's type");
  }
  require(!manifest.columns.empty() && manifest.columns.size() <= max_record_columns,
          "the number of columns");
  for (const Json& listed : json.at("chunks")) {
    RecordChunk chunk{listed.at("records"), {}, listed.at("checksum")};
    std::size_t list = 0;
    for (const RecordColumn& column : manifest.columns) {
      chunk.values.push_back(
          column.is_list ? listed.at("list_values").at(list++).get<std::int64_t>() : chunk.records);
      require(chunk.values.back() >= 0 && chunk.values.back() <= max_chunk_values, "a list's size");
    }
    require(chunk.records >= 0 && chunk.records <= INT32_MAX && chunk.checksum.size() == 16,
            "a chunk");
    manifest.starts.push_back(manifest.starts.back() + chunk.records);
    manifest.chunks.push_back(std::move(chunk));
  }
  require(json.at("records") == manifest.starts.back(), "the number of records");
  return manifest;
}

}  // namespace

ElementType element_type_for(ColumnType type) {
  constexpr std::array types{ElementType::i64, ElementType::f32, ElementType::f64,
                             ElementType::u64};
  return types.at(static_cast<std::size_t>(type));
}

bool set_type_named(std::string_view name, RecordColumn& column) {
  column.is_list = name.ends_with("-list");
  for (const ColumnType type :
       {ColumnType::i64, ColumnType::f32, ColumnType::f64, ColumnType::key}) {
    column.type = type;
    if (column.type_name() == name) return true;
  }
  return false;
}

std::size_t column_index(std::span<const RecordColumn> columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &RecordColumn::name);
  if (found != columns.end()) return static_cast<std::size_t>(found - columns.begin());
  std::vector<std::string> names;
  for (const RecordColumn& column : columns) names.push_back(column.name);
  bad_input("the records have no column '{}'; {}", name, suggestion(name, names));
}

std::size_t column_index(std::span<const RecordColumn> columns, std::string_view name,
                         ElementType type) {
  const std::size_t index = column_index(columns, name);
  if (const ElementType own = element_type_for(columns[index].type); own != type) {
    bad_input("the column '{}' has the type {}; take it as {}, and not as {}", name,
              columns[index].type_name(), name_of(own), name_of(type));
  }
  return index;
}

std::size_t list_index(std::span<const RecordColumn> columns, std::string_view name) {
  const std::size_t index = column_index(columns, name);
  if (!columns[index].is_list)
    bad_input("the column '{}' is not a list, so it has no offsets; take only its values", name);
  return index;
}

std::string description_of(std::span<const RecordColumn> columns) {
  std::vector<std::string> parts;
  for (const RecordColumn& column : columns)
    parts.push_back(column.name + ':' + column.type_name());
  return join_text(parts, ",");
}

ChunkLayout::ChunkLayout(std::span<const RecordColumn> table, const RecordChunk& chunk) {
  const auto place = [&](std::int64_t size) {
    return std::exchange(bytes, bytes + divide_up(size, record_alignment) * record_alignment);
  };
  for (std::size_t at = 0; at < table.size(); ++at) {
    const std::int64_t offsets = place(table[at].is_list ? 8 * (chunk.records + 1) : 0);
    columns.push_back(
        {offsets, place(chunk.values[at] * size_of(element_type_for(table[at].type)))});
  }
}

std::string record_chunk_name(std::size_t number) {
  return fmt::format("chunk_{:010}.records", number);
}

std::string header_of(const RecordChunk& chunk) {
  std::string header = "WEFTRECS";
  append_number<std::int64_t>(header, records_format.version);
  append_number(header, chunk.records);
  header += chunk.checksum;
  header.resize(record_alignment);
  return header;
}

std::size_t RecordManifest::chunk_at(std::int64_t record) const {
  return static_cast<std::size_t>(count_up_to(starts.data(), std::ssize(starts), record) - 1);
}

File RecordManifest::open(std::size_t chunk) const {
  File file = File::open(folder / record_chunk_name(chunk), Error::Kind::damaged);
  const std::int64_t bytes = ChunkLayout(columns, chunks[chunk]).bytes;
  std::string header(record_alignment, '\0');
  if (file.size() == bytes) file.read_at(0, std::as_writable_bytes(std::span(header)));
  if (header == header_of(chunks[chunk])) return file;
  if (read_record_manifest(folder).fingerprint != fingerprint) {
    bad_input(
        "'{}' was packed anew from other data while it was open; put the old data back, or start "
        "afresh",
        folder.string());
  }
  file_is_damaged(file.path(), file.size() == bytes
                                   ? "its header is not the one that the manifest gives"
                                   : fmt::format("it has {} bytes, not {}", file.size(), bytes));
}

void RecordManifest::check_list(std::size_t chunk, std::size_t column, std::int64_t begin,
                                std::int64_t end) const {
  if (begin >= 0 && begin <= end && end <= chunks[chunk].values[column]) return;
  file_is_damaged(folder / record_chunk_name(chunk),
                  fmt::format("the offsets of '{}' are out of order", columns[column].name));
}

bool claims_to_be_records(const fs::path& folder) {
  return is_folder(folder) &&
         (path_exists(folder / record_chunk_name(0)) ||
          (path_exists(folder / manifest_name) && holds_format(folder, records_format)));
}

void write_record_manifest(const fs::path& folder, const RecordManifest& manifest) {
  Json json{{"shuffled", manifest.is_shuffled}, {"fingerprint", manifest.fingerprint}};
  for (const RecordColumn& column : manifest.columns)
    json["columns"].push_back({{"name", column.name}, {"type", column.type_name()}});
  std::int64_t records = 0;
  for (const RecordChunk& chunk : manifest.chunks) {
    Json lists = Json::array();
    for (std::size_t at = 0; at < manifest.columns.size(); ++at) {
      if (manifest.columns[at].is_list) lists.push_back(chunk.values[at]);
    }
    json["chunks"].push_back(
        {{"records", chunk.records}, {"list_values", lists}, {"checksum", chunk.checksum}});
    records += chunk.records;
  }
  json["records"] = records;
  write_manifest(folder, records_format, std::move(json));
}

RecordManifest read_record_manifest(const fs::path& folder) {
  const Json json = read_manifest(folder, records_format);
  return decode_manifest(folder, [&] { return decode_records(folder, json); });
}

RecordManifest require_only_records(const fs::path& folder) {
  if (!is_folder(folder) || !holds_format(folder, records_format)) {
    bad_input(
        "'{}' exists and is not an intact folder of records; write elsewhere, or move it away",
        folder.string());
  }
  RecordManifest manifest = read_record_manifest(folder);
  std::set<std::string> own_files;
  for (std::size_t chunk = 0; chunk < manifest.chunks.size(); ++chunk)
    own_files.insert(record_chunk_name(chunk));
  require_only(folder, own_files);
  return manifest;
}

void verify_records(Heartbeat& heartbeat, const RecordManifest& manifest) {
  std::int64_t total = 0;
  for (const RecordChunk& chunk : manifest.chunks)
    total += ChunkLayout(manifest.columns, chunk).bytes;
  const Communicator& ranks = heartbeat.ranks();
  heartbeat.run("verify", total, [&] {
    std::vector<std::byte> bytes;
    for (auto chunk = static_cast<std::size_t>(ranks.rank()); chunk < manifest.chunks.size();
         chunk += static_cast<std::size_t>(ranks.size())) {
      const File file = manifest.open(chunk);
      RunningChecksum sum;
      for (std::int64_t at = record_alignment, end = file.size(); at < end;
           at += std::ssize(bytes)) {
        bytes.resize(static_cast<std::size_t>(std::min<std::int64_t>(end - at, 1 << 20)));
        file.read_at(at, bytes);
        sum.add(bytes);
        heartbeat.advance(std::ssize(bytes));
      }
      if (sum.finish() != manifest.chunks[chunk].checksum)
        file_is_damaged(file.path(), "it fails its checksum");
    }
  });
}

}  // namespace weft::detail
