#include "weft/checkpoint/detail/reading/shard_reader.hpp"

#include <cstring>

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/streaming_copy.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {
namespace {

/// Sorted, with those that touch as one.
std::vector<FileRange> joined_ranges(std::vector<FileRange> ranges) {
  std::ranges::sort(ranges);
  std::vector<FileRange> joined;
  for (FileRange& range : ranges) {
    if (joined.empty() || joined.back().file != range.file ||
        joined.back().offset + joined.back().bytes < range.offset) {
      joined.push_back(std::move(range));
    } else {
      FileRange& last = joined.back();
      last.bytes = std::max(last.bytes, range.offset + range.bytes - last.offset);
    }
  }
  return joined;
}

/// Copies, and returns the checksum. It goes a page at a time, so that the hashing runs while the
/// stores drain.
std::string stream_with_checksum(std::byte* target, std::span<const std::byte> bytes) {
  constexpr std::size_t page = 4096;
  RunningChecksum running;
  while (!bytes.empty()) {
    const auto part =
        bytes.first(std::min(bytes.size(), page - reinterpret_cast<std::uintptr_t>(target) % page));
    streaming_copy(target, part.data(), part.size());
    running.add(part);
    target += part.size();
    bytes = bytes.subspan(part.size());
  }
  finish_streaming();
  return running.finish();
}

}  // namespace

void ShardReader::fetch(const Communicator& ranks, std::vector<FileRange> ranges) {
  if (!link_.remote) return;
  std::erase_if(ranges, [&](const FileRange& range) {
    return !link_.manifest.files.contains(range.file) ||  // which `open` reports
           link_.remote->openers_of(range.file)(ranks.rank());
  });
  for (const FileRange& range : joined_ranges(ranges))
    ranges.push_back({range.file, 0, link_.manifest.files.at(range.file).header_bytes});
  ranges = joined_ranges(std::move(ranges));
  if (!ranks.any(!ranges.empty())) return;
  std::int64_t total = 0;
  for (const FileRange& range : ranges) total += range.bytes;
  ranks.together([&] { fetched_bytes_ = allocate_staging(total, false); });
  link_.remote->fetch(ranges, fetched_bytes_.get());
  fetched_.clear();
  for (const std::byte* start = fetched_bytes_.get(); const FileRange& range : ranges) {
    fetched_[range.file][range.offset] = {start, static_cast<std::size_t>(range.bytes)};
    start += range.bytes;
  }
}

void ShardReader::prepare(const Communicator& ranks, std::span<const ReadTask> tasks) {
  if (!link_.remote) return;
  std::vector<FileRange> ranges;
  for (const ReadTask& task : tasks) {
    const std::int64_t first = task.first_block * block_bytes();
    ranges.push_back({task.location.file.name(), task.location.position + first,
                      std::min(task.end_block * block_bytes(), task.location.bytes) - first});
  }
  fetch(ranks, std::move(ranges));
}

ShardReader::OpenFile ShardReader::open(const std::string& name, const std::string& contents) {
  const std::filesystem::path path = path_of(name);
  const auto stored = link_.manifest.files.find(name);
  if (stored == link_.manifest.files.end() || (!fetched_.contains(name) && !path_exists(path))) {
    damaged("'{}', which holds {}, is missing", path.string(), contents);
  }
  OpenFile opened{name, std::nullopt, {}};
  if (!fetched_.contains(name)) {
    const std::int64_t size = opened.file.emplace(File::open(path, Error::Kind::damaged)).size();
    ++files_opened;
    if (size != stored->second.bytes) {
      damaged("'{}', which holds {}, is damaged: it has {} bytes, not {}", path.string(), contents,
              size, stored->second.bytes);
    }
  }
  opened.header.resize(static_cast<std::size_t>(stored->second.header_bytes));
  read_at(opened, 0, std::as_writable_bytes(std::span(opened.header)));
  if (checksum(opened.header) != stored->second.header_checksum) {
    damaged("'{}', which holds {}, is damaged: its header fails its checksum", path.string(),
            contents);
  }
  return opened;
}

void ShardReader::open_for(const ReadTask& task) {
  if (open_.contains(task.location.file)) return;
  if (open_.size() >= most_open_ || header_bytes_ > 64 << 20) {
    open_.clear();
    header_bytes_ = 0;
  }
  OpenFile opened = open(task.location.file.name(), fmt::format("'{}'", task.key));
  header_bytes_ += opened.header.size();
  open_.emplace(task.location.file, std::move(opened));
}

void ShardReader::read_at(const OpenFile& file, std::int64_t position,
                          std::span<std::byte> bytes) const {
  if (file.file) return file.file->read_at(position, bytes);
  const auto& [offset, range] = *std::prev(fetched_.at(file.name).upper_bound(position));
  if (position - offset + std::ssize(bytes) > std::ssize(range))
    fail(Error::Kind::internal, "byte {} of '{}' was not fetched", position, file.name);
  std::memcpy(bytes.data(), range.data() + (position - offset), bytes.size());
}

void ShardReader::read_block(const OpenFile& file, std::int64_t number, std::int64_t position,
                             std::span<std::byte> bytes, std::string_view key) {
  read_at(file, position, bytes);
  bytes_read += std::ssize(bytes);
  verify(file, number, position, checksum(bytes), key);
}

void ShardReader::verify(const OpenFile& file, std::int64_t number, std::int64_t position,
                         const std::string& found, std::string_view key) const {
  const std::size_t digits =
      first_checksum_byte + static_cast<std::size_t>(number) * checksum_digits;
  if (digits > file.header.size() || file.header.compare(digits, checksum_digits, found) != 0) {
    damaged("'{}' is damaged: the block of '{}' at byte {} fails its checksum",
            path_of(file.name).string(), key, position);
  }
}

void ShardReader::read(const ReadTask& task, std::int64_t block, std::byte* target) {
  open_for(task);
  read_block(open_.at(task.location.file), task.location.first_block + block,
             task.location.position + block * block_bytes(),
             {target, static_cast<std::size_t>(run_of(task, block).count * size_of(task.type))},
             task.key);
}

void ShardReader::read_in_bulk(const ReadTask& task, std::int64_t block, std::byte* target) {
  open_for(task);
  const OpenFile& file = open_.at(task.location.file);
  const std::int64_t position = task.location.position + block * block_bytes();
  const auto size = static_cast<std::size_t>(run_of(task, block).count * size_of(task.type));
  if (cached_.size() < size) cached_.resize(size);
  const std::span bytes(cached_.data(), size);
  read_at(file, position, bytes);
  bytes_read += std::ssize(bytes);
  verify(file, task.location.first_block + block, position, stream_with_checksum(target, bytes),
         task.key);
}

}  // namespace weft::detail
