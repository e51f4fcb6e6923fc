#include "weft/data/records.hpp"

#include <algorithm>
#include <array>

#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/data/detail/order/held_out.hpp"
#include "weft/data/detail/records/record_files.hpp"

namespace weft {
namespace {

/// What one chunk has of a range's column.
struct ColumnPart {
  detail::File file;
  std::int64_t first_byte;
  std::int64_t values;
  std::vector<std::int64_t> offsets = {};  // of a list, as they are stored
};

void for_each_part(const detail::RecordRange& range, std::size_t column,
                   const std::function<void(const ColumnPart&)>& take) {
  const detail::RecordManifest& manifest = *range.manifest;
  const std::int64_t width = size_of(detail::element_type_for(manifest.columns[column].type));
  for (std::int64_t at = range.first, end = at + range.count; at < end;) {
    const std::size_t chunk = manifest.chunk_at(at);
    const std::int64_t count = std::min(end, manifest.starts[chunk + 1]) - at;
    const std::int64_t first = at - manifest.starts[chunk];
    const auto place =
        detail::ChunkLayout(manifest.columns, manifest.chunks[chunk]).columns[column];
    ColumnPart part{manifest.open(chunk), place.values + first * width, count};
    if (manifest.columns[column].is_list) {
      part.offsets.resize(static_cast<std::size_t>(count + 1));
      part.file.read_at(place.offsets + 8 * first, std::as_writable_bytes(std::span(part.offsets)));
      for (std::size_t row = 1; row < part.offsets.size(); ++row)
        manifest.check_list(chunk, column, part.offsets[row - 1], part.offsets[row]);
      part.first_byte = place.values + part.offsets.front() * width;
      part.values = part.offsets.back() - part.offsets.front();
    }
    take(part);
    at += count;
  }
}

}  // namespace

std::string RecordColumn::type_name() const {
  constexpr std::array names{"int", "float", "double", "key"};
  return std::string(names.at(static_cast<std::size_t>(type))) + (is_list ? "-list" : "");
}

std::uint64_t record_key(std::string_view text) {
  return detail::hash_of(text);
}

const detail::RecordRange& detail::range_of(const Records& records) {
  return records.range_;
}

const std::vector<RecordColumn>& Records::columns() const {
  return range_.manifest->columns;
}

bool Records::is_shuffled() const {
  return range_.manifest->is_shuffled;
}

Records Records::slice(std::int64_t first, std::int64_t count) const {
  if (first < 0 || count < 0 || count > size() - first) {
    detail::bad_input("cannot take {} records from position {} of '{}', which has {}", count, first,
                      range_.manifest->folder.string(), size());
  }
  return Records({range_.manifest, range_.first + first, count});
}

std::pair<Records, Records> Records::split(double fraction) const {
  const std::int64_t held = detail::count_held_out(size(), fraction);
  return {slice(0, size() - held), slice(size() - held, held)};
}

std::size_t Records::count_values(std::string_view column, ElementType type) const {
  std::int64_t count = 0;
  for_each_part(range_, detail::column_index(columns(), column, type),
                [&](const ColumnPart& part) { count += part.values; });
  return static_cast<std::size_t>(count);
}

void Records::read_values(std::string_view column, std::span<std::byte> values) const {
  const std::size_t index = detail::column_index(columns(), column);
  const std::int64_t width = size_of(detail::element_type_for(columns()[index].type));
  for_each_part(range_, index, [&](const ColumnPart& part) {
    const std::size_t bytes =
        std::min(values.size(), static_cast<std::size_t>(part.values * width));
    part.file.read_at(part.first_byte, values.first(bytes));
    values = values.subspan(bytes);
  });
}

std::vector<std::int64_t> Records::read_offsets(std::string_view column) const {
  std::vector<std::int64_t> offsets{0};
  for_each_part(range_, detail::list_index(columns(), column), [&](const ColumnPart& part) {
    const std::int64_t shift = offsets.back() - part.offsets.front();
    for (const std::int64_t end : std::span(part.offsets).subspan(1))
      offsets.push_back(end + shift);
  });
  return offsets;
}

std::string Records::fingerprint() const {
  const std::string& all = range_.manifest->fingerprint;
  if (size() == range_.manifest->starts.back()) return all;
  return fmt::format("{}, {} from {}", all, size(), range_.first);
}

void Records::verify(const Communicator& ranks, const VerifyOptions& options) const {
  detail::Heartbeat heartbeat(ranks, {.show_progress = options.show_progress});
  detail::verify_records(heartbeat, *range_.manifest);
}

Records open_records(const Communicator& ranks, const std::filesystem::path& folder) {
  ranks.require_same("the records to open", folder.string());
  ranks.on_first_rank([&] {
    if (holds_records(folder)) return;
    if (!detail::path_exists(folder))
      detail::bad_input("'{}' does not exist; check the path", folder.string());
    detail::bad_input(
        "'{}' is not a folder of records; make one from your tables with 'weft data pack "
        "--columns'",
        folder.string());
  });
  const auto manifest = std::make_shared<detail::RecordManifest>();
  detail::Heartbeat heartbeat(ranks);
  heartbeat.run("open", 0, [&] {
    *manifest = detail::read_record_manifest(folder);
    for (auto chunk = static_cast<std::size_t>(ranks.rank()); chunk < manifest->chunks.size();
         chunk += static_cast<std::size_t>(ranks.size())) {
      static_cast<void>(manifest->open(chunk));
      heartbeat.advance();
    }
  });
  return Records({manifest, 0, manifest->starts.back()});
}

bool holds_records(const std::filesystem::path& path) {
  detail::readable_path(path);  // which finishes a commit
  return detail::claims_to_be_records(path);
}

}  // namespace weft
