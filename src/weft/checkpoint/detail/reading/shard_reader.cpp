#include "weft/checkpoint/detail/reading/shard_reader.hpp"

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

ShardReader::OpenFile ShardReader::open(const std::string& name, const std::string& contents) {
  const std::filesystem::path path = folder_ / name;
  const auto stored = manifest_.files.find(name);
  if (stored == manifest_.files.end() || !path_exists(path)) {
    damaged("'{}', which holds {}, is missing", path.string(), contents);
  }
  File file = File::open(path, Error::Kind::damaged);
  ++files_opened;
  if (file.size() != stored->second.bytes) {
    damaged("'{}', which holds {}, is damaged: it has {} bytes, not {}", path.string(), contents,
            file.size(), stored->second.bytes);
  }
  std::string header(static_cast<std::size_t>(stored->second.header_bytes), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(header)));
  if (checksum(header) != stored->second.header_checksum) {
    damaged("'{}', which holds {}, is damaged: its header fails its checksum", path.string(),
            contents);
  }
  return {std::move(file), std::move(header)};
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

void ShardReader::read(const ReadTask& task, std::int64_t block, std::byte* target) {
  open_for(task);
  const auto& [file, header] = open_.at(task.location.file);
  const std::int64_t position = task.location.position + block * block_bytes();
  const std::span bytes(target,
                        static_cast<std::size_t>(run_of(task, block).count * size_of(task.type)));
  file.read_at(position, bytes);
  bytes_read += std::ssize(bytes);
  const std::size_t digits =
      first_checksum_byte +
      static_cast<std::size_t>(task.location.first_block + block) * checksum_digits;
  if (digits > header.size() || header.compare(digits, checksum_digits, checksum(bytes)) != 0) {
    damaged("'{}' is damaged: the block of '{}' at byte {} fails its checksum",
            file.path().string(), task.key, position);
  }
}

}  // namespace weft::detail
