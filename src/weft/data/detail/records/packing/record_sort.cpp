#include "weft/data/detail/records/packing/record_sort.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/io/file_writer.hpp"
#include "weft/core/detail/io/input/byte_reader.hpp"
#include "weft/core/detail/verdicts.hpp"
#include "weft/core/random.hpp"

// A run starts with the offset of each chunk's part and then its own size, all `int64`. In a part,
// each record has its sort key before the form that it has in a draft.
namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t record_chunk_bytes = 64 << 20;
constexpr std::int64_t most_record_chunks = 1 << 20;
constexpr std::size_t sort_key_bytes = 8;
constexpr std::size_t record_size_bytes = 4;

template <class Take>
void for_each_drafted(const fs::path& path, Heartbeat& heartbeat, const Take& take) {
  File file = File::open(path, Error::Kind::io);
  std::string bytes;
  for (std::size_t read = 1; read > 0;) {
    const std::size_t kept = bytes.size();
    bytes.resize(kept + (1 << 20));
    read = file.read(std::as_writable_bytes(std::span(bytes)).subspan(kept));
    bytes.resize(kept + read);
    std::string_view rest = bytes;
    while (rest.size() >= record_size_bytes) {
      const std::size_t size = record_size_bytes + number_at<std::uint32_t>(rest, 0);
      if (size > rest.size()) break;
      take(rest.substr(0, size));
      rest.remove_prefix(size);
    }
    bytes.erase(0, bytes.size() - rest.size());
    heartbeat.advance(static_cast<std::int64_t>(read));
  }
  if (!bytes.empty()) file_is_damaged(path, "it ends within a record");
}

/// Gives `take` each column of a record, with the number of its values and their bytes. Returns the
/// end of the record.
template <class Take>
const char* for_each_column(const char* record, std::span<const RecordColumn> columns,
                            const Take& take) {
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const bool is_list = columns[column].is_list;
    const std::size_t count = is_list ? number_at<std::uint32_t>({record, 4}, 0) : 1;
    const std::size_t width = columns[column].type == ColumnType::f32 ? 4 : 8;
    const std::string_view values(record + (is_list ? 4 : 0), count * width);
    take(column, static_cast<std::int64_t>(count), values);
    record = values.data() + values.size();
  }
  return record;
}

/// Makes the bytes of a chunk's file from its parts.
RecordChunk lay_out_chunk(std::span<const RecordColumn> columns, std::string_view parts,
                          std::string& bytes) {
  RecordChunk chunk{0, std::vector<std::int64_t>(columns.size())};
  std::vector<std::pair<std::uint64_t, const char*>> records;
  for (const char* at = parts.data(); at < parts.data() + parts.size(); ++chunk.records) {
    records.emplace_back(number_at<std::uint64_t>({at, sort_key_bytes}, 0),
                         at + sort_key_bytes + record_size_bytes);
    at = for_each_column(records.back().second, columns,
                         [&](std::size_t column, std::int64_t count, std::string_view) {
                           chunk.values[column] += count;
                         });
  }
  std::sort(records.begin(), records.end(),
            [](const auto& one, const auto& other) { return one.first < other.first; });

  ChunkLayout next(columns, chunk);  // moves on as the arrays fill up
  bytes.assign(static_cast<std::size_t>(next.bytes), '\0');
  std::vector<std::int64_t> ends(columns.size());
  for (std::size_t at = 0; at < records.size(); ++at) {
    if (at + 16 < records.size()) {
      __builtin_prefetch(records[at + 16].second);
      __builtin_prefetch(records[at + 16].second + 63);
    }
    for_each_column(records[at].second, columns,
                    [&](std::size_t column, std::int64_t count, std::string_view values) {
                      ChunkLayout::Column& place = next.columns[column];
                      std::memcpy(bytes.data() + place.values, values.data(), values.size());
                      place.values += std::ssize(values);
                      if (!columns[column].is_list) return;
                      ends[column] += count;
                      place.offsets += 8;
                      std::memcpy(bytes.data() + place.offsets, &ends[column], 8);
                    });
  }
  chunk.checksum = checksum(std::string_view(bytes).substr(record_alignment));
  bytes.replace(0, record_alignment, header_of(chunk));
  return chunk;
}

/// In aligned pieces of a huge page. Linux may then cache them as such, which are far quicker to
/// map.
void write_chunk_file(const fs::path& path, std::string_view bytes) {
  constexpr std::size_t piece = 2 << 20;
  std::error_code ignored;
  fs::remove(path, ignored);  // an earlier launch's
  FileWriter writer(File::create(path));
  for (std::size_t at = 0; at < bytes.size(); at += piece) writer.append(bytes.substr(at, piece));
  writer.finish();
}

}  // namespace

RecordSort::RecordSort(Heartbeat& heartbeat, const std::vector<TableDraft>& drafts,
                       const RecordPackOptions& options, fs::path scratch)
    : heartbeat_(heartbeat), options_(options), scratch_(std::move(scratch)) {
  const Communicator& ranks = heartbeat.ranks();
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> starts{0};
  for (const TableDraft& draft : drafts) {
    sizes.push_back(draft.bytes);
    starts.push_back(starts.back() + draft.records);
  }
  const std::int64_t records = starts.back();
  bytes_ = std::reduce(sizes.begin(), sizes.end());
  const std::int64_t chunks = options.chunk_size > 0
                                  ? divide_up(records, options.chunk_size)
                                  : std::min(divide_up(bytes_, record_chunk_bytes), records);
  if (chunks > most_record_chunks) {
    bad_input("{} records would take {} files, over the limit of 2^20; raise the chunk-size",
              records, chunks);
  }
  chunks_ = static_cast<std::size_t>(chunks);
  keys_in_chunk_ = options.keep_order ? static_cast<std::uint64_t>(divide_up(records, chunks))
                                      : UINT64_MAX / chunks_;

  const Segment own = own_items(ranks, sizes);
  const auto first = static_cast<std::size_t>(own.offset);
  Encoder runs;
  std::uint64_t digest = 0;
  heartbeat.run("shuffle", bytes_, [&] {
    digest = write_runs(std::span(drafts).subspan(first, static_cast<std::size_t>(own.count)),
                        starts[first], runs);
  });
  const std::string all = joined_over_ranks(ranks, runs.bytes());
  for (Decoder in(all); in.has_more();) runs_.push_back({in.number(), in.number()});
  // An MPI may saturate a sum, where this one must wrap around.
  const std::vector<std::int64_t> digests = ranks.all_gather(static_cast<std::int64_t>(digest));
  digest = 0;
  for (const std::int64_t part : digests) digest += static_cast<std::uint64_t>(part);
  fingerprint_ = checksum(fmt::format("{} {} {} {}", description_of(options.columns),
                                      options.keep_order, records, digest));
}

fs::path RecordSort::file_of_runs(std::int64_t rank) const {
  return scratch_ / fmt::format("runs-{}", rank);
}

std::size_t RecordSort::chunk_of(std::uint64_t key) const {
  return std::min<std::size_t>(key / keys_in_chunk_, chunks_ - 1);
}

/// `number` is that of the first record. Returns a sum of hashes of each record with its number.
std::uint64_t RecordSort::write_runs(std::span<const TableDraft> drafts, std::int64_t number,
                                     Encoder& runs) {
  if (drafts.empty()) return 0;
  const int rank = heartbeat_.ranks().rank();
  std::error_code ignored;
  fs::remove(file_of_runs(rank), ignored);  // an earlier launch's
  FileWriter writer(File::create(file_of_runs(rank)));
  std::vector<std::string> parts(chunks_);
  std::int64_t held = 0;
  const auto end_run = [&] {
    runs.number(rank).number(writer.position());
    std::vector<std::int64_t> offsets{8 * (std::ssize(parts) + 1)};
    for (const std::string& part : parts) offsets.push_back(offsets.back() + std::ssize(part));
    writer.append(std::as_bytes(std::span(offsets)));
    for (std::string& part : parts) writer.append(std::exchange(part, {}));
    held = 0;
  };
  constexpr Random order(0);
  std::uint64_t digest = 0;
  auto position = static_cast<std::uint64_t>(number);
  for (const TableDraft& draft : drafts) {
    for_each_drafted(scratch_ / draft.share.draft_name(), heartbeat_, [&](std::string_view record) {
      const std::uint64_t key = options_.keep_order ? position : order.bits(position);
      digest += Random(hash_of(record)).bits(position++);
      std::string& part = parts[chunk_of(key)];
      append_number(part, key);
      part += record;
      held += static_cast<std::int64_t>(sort_key_bytes + record.size());
      if (held >= 512 * piece_bytes()) end_run();  // 128 MiB, unless a test has lowered it
    });
  }
  end_run();
  writer.finish();
  return digest;
}

void RecordSort::gather(std::size_t chunk, std::string& parts) const {
  parts.clear();
  std::optional<File> file;
  for (const auto& [rank, offset] : runs_) {
    if (offset == 0) file = File::open(file_of_runs(rank), Error::Kind::io);
    std::array<std::int64_t, 2> ends{};
    file->read_at(offset + 8 * static_cast<std::int64_t>(chunk),
                  std::as_writable_bytes(std::span(ends)));
    const std::size_t before = parts.size();
    parts.resize(before + static_cast<std::size_t>(ends[1] - ends[0]));
    file->read_at(offset + ends[0], std::as_writable_bytes(std::span(parts)).subspan(before));
    heartbeat_.advance();
  }
}

std::vector<RecordChunk> RecordSort::write_chunks(const fs::path& folder) {
  const Communicator& ranks = heartbeat_.ranks();
  const auto count = static_cast<std::int64_t>(chunks_);
  Encoder written;
  heartbeat_.run("write", bytes_, [&] {
    std::string parts;
    std::string bytes;
    const auto end = static_cast<std::size_t>(slice_start(count, ranks.rank() + 1, ranks.size()));
    for (auto at = static_cast<std::size_t>(slice_start(count, ranks.rank(), ranks.size()));
         at < end; ++at) {
      gather(at, parts);
      const RecordChunk chunk = lay_out_chunk(options_.columns, parts, bytes);
      write_chunk_file(folder / record_chunk_name(at), bytes);
      written.number(chunk.records).text(chunk.checksum);
      for (const std::int64_t values : chunk.values) written.number(values);
      heartbeat_.advance(bytes_ / count);
    }
  });
  const std::string all = joined_over_ranks(ranks, written.bytes());
  std::vector<RecordChunk> chunks;
  for (Decoder in(all); in.has_more();) {
    RecordChunk& chunk = chunks.emplace_back();
    chunk.records = in.number();
    chunk.checksum = in.text();
    while (chunk.values.size() < options_.columns.size()) chunk.values.push_back(in.number());
  }
  return chunks;
}

}  // namespace weft::detail
