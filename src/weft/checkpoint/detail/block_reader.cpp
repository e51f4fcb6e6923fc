#include "weft/checkpoint/detail/block_reader.hpp"

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/core/detail/checksum.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

const std::string& BlockReader::open(const std::string& name, const std::string& contents) {
  open_id_.reset();
  const std::filesystem::path path = folder_ / name;
  const auto stored = manifest_.files.find(name);
  if (stored == manifest_.files.end() || !path_exists(path)) {
    damaged("'{}', which holds {}, is missing", path.string(), contents);
  }
  file_ = File::open(path, Error::Kind::damaged);
  ++files_opened;
  if (file_->size() != stored->second.bytes) {
    damaged("'{}', which holds {}, is damaged: it has {} bytes, not {}", path.string(), contents,
            file_->size(), stored->second.bytes);
  }
  header_.resize(static_cast<std::size_t>(stored->second.header_bytes));
  file_->read_at(0, std::as_writable_bytes(std::span(header_)));
  if (checksum(header_) != stored->second.header_checksum) {
    damaged("'{}', which holds {}, is damaged: its header fails its checksum", path.string(),
            contents);
  }
  return header_;
}

void BlockReader::open_for(const ReadTask& task) {
  if (open_id_ == task.location.file) return;
  open(task.location.file.name(), fmt::format("'{}'", task.key));
  open_id_ = task.location.file;
}

Run BlockReader::run_of(const ReadTask& task, std::int64_t block) const {
  const std::int64_t width = size_of(task.type);
  const std::int64_t start = block * block_bytes();
  return {start / width, std::min(block_bytes(), task.location.bytes - start) / width};
}

void BlockReader::read(const ReadTask& task, std::int64_t block, std::byte* target) {
  open_for(task);
  const std::int64_t position = task.location.position + block * block_bytes();
  const std::span bytes(target,
                        static_cast<std::size_t>(run_of(task, block).count * size_of(task.type)));
  file_->read_at(position, bytes);
  bytes_read += std::ssize(bytes);
  const std::size_t digits =
      first_checksum_byte +
      static_cast<std::size_t>(task.location.first_block + block) * checksum_digits;
  if (digits > header_.size() || header_.compare(digits, checksum_digits, checksum(bytes)) != 0) {
    damaged("'{}' is damaged: the block of '{}' at byte {} fails its checksum",
            file_->path().string(), task.key, position);
  }
}

}  // namespace weft::detail
