#include "weft/data/detail/packing/chunks.hpp"

#include <algorithm>
#include <numeric>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/formats/litpkds.hpp"

// A chunk is written by the rank that has its first token, so no file has two writers. The ids of a
// rank before its first such token are its *head*, and reach that writer through a scratch file.
namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t default_chunk_size = 1 << 22;
constexpr std::int64_t max_chunks = 1 << 22;

class ChunkWriter {
 public:
  ChunkWriter(fs::path folder, ElementType type, std::int64_t chunk_size, std::int64_t first_number)
      : folder_(std::move(folder)),
        header_(litpkds_header(type, chunk_size)),
        chunk_bytes_(chunk_size * size_of(type)),
        number_(first_number) {}

  /// The bytes that the open chunk still takes.
  [[nodiscard]] std::int64_t room() const { return room_; }

  /// Of the finished chunks, one after another.
  [[nodiscard]] const std::string& checksums() const { return checksums_; }

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      if (room_ == 0) {
        file_ = File::create(folder_ / chunk_name("chunk", number_++));
        write(header_);
        room_ = chunk_bytes_;
      }
      const std::string_view part = bytes.substr(0, static_cast<std::size_t>(room_));
      write(part);
      bytes.remove_prefix(part.size());
      room_ -= std::ssize(part);
      if (room_ > 0) continue;
      // It is synced after the next one is written, by when the disk has had its time.
      checksums_ += checksum_.finish();
      file_->start_writeback(0, 0);
      sync();
      unsynced_ = std::move(file_);
    }
  }

  void sync() {
    if (unsynced_) unsynced_->sync();
    unsynced_.reset();
  }

 private:
  void write(std::string_view bytes) {
    checksum_.add(std::as_bytes(std::span(bytes)));
    file_->append(bytes);
  }

  fs::path folder_;
  std::string header_;
  std::int64_t chunk_bytes_;
  std::int64_t number_;
  std::optional<File> file_;
  std::optional<File> unsynced_;
  std::int64_t room_ = 0;
  RunningChecksum checksum_;
  std::string checksums_;
};

fs::path head_path(const fs::path& folder, std::size_t rank) {
  return folder / fmt::format("head-{}", rank);
}

void append_head(Heartbeat& heartbeat, const fs::path& path, ChunkWriter& chunks) {
  File head = File::open(path, Error::Kind::io);
  std::string bytes(1 << 20, '\0');
  while (const std::size_t count = head.read(std::as_writable_bytes(std::span(bytes)))) {
    chunks.append(std::string_view(bytes).substr(0, count));
    heartbeat.advance();
  }
  remove_file(std::move(head));
}

void pad(Heartbeat& heartbeat, ElementType type, std::int64_t id, ChunkWriter& chunks) {
  std::string padding;
  append_narrowed(padding, type, std::vector(1 << 16, id));
  for (; chunks.room() > 0; heartbeat.advance()) {
    chunks.append(std::string_view(padding).substr(0, static_cast<std::size_t>(chunks.room())));
  }
}

}  // namespace

std::string IdSum::total(const Communicator& ranks) const {
  return fmt::format("{:016x}", ranks.all_reduce(sum_, Reduction::sum));
}

void write_chunks(Heartbeat& heartbeat, const Part& part, const fs::path& folder,
                  PackManifest& manifest) {
  const Communicator& ranks = heartbeat.ranks();
  const auto rank = static_cast<std::size_t>(ranks.rank());
  const std::vector<std::int64_t> counts = ranks.all_gather(part.count);
  const std::int64_t first = std::reduce(counts.begin(), counts.begin() + ranks.rank());
  manifest.tokens = std::reduce(counts.begin(), counts.end());
  if (manifest.chunk_size == 0) manifest.chunk_size = std::min(manifest.tokens, default_chunk_size);
  const std::int64_t chunk_size = manifest.chunk_size;
  const ElementType type = chunk_type_for(manifest.id_count);
  const std::int64_t first_chunk = divide_up(first, chunk_size);

  ChunkWriter chunks(folder, type, chunk_size, first_chunk);
  IdSum sum(first);
  heartbeat.run("write", manifest.tokens * size_of(type), [&] {
    if (divide_up(manifest.tokens, chunk_size) > max_chunks) {
      bad_input("{} tokens in chunks of {} would be over {} files; raise chunk-size",
                manifest.tokens, chunk_size, max_chunks);
    }
    auto head_bytes = static_cast<std::size_t>(
        std::min(first_chunk * chunk_size - first, part.count) * size_of(type));
    std::optional<File> head;
    if (head_bytes > 0) head = File::create(head_path(folder, rank));
    std::string narrowed;
    part.read([&](std::span<const std::int64_t> ids) {
      sum.add(ids);
      narrowed.clear();
      append_narrowed(narrowed, type, ids);
      const std::string_view for_head = std::string_view(narrowed).substr(0, head_bytes);
      if (!for_head.empty()) head->append(for_head);
      head_bytes -= for_head.size();
      chunks.append(std::string_view(narrowed).substr(for_head.size()));
      heartbeat.advance(std::ssize(narrowed));
    });
    if (head) head->sync();
  });
  heartbeat.run("finish", 0, [&] {
    std::int64_t missing = chunks.room() / size_of(type);
    for (std::size_t next = rank + 1; next < counts.size() && missing > 0; ++next) {
      if (counts[next] > 0) append_head(heartbeat, head_path(folder, next), chunks);
      missing -= std::min(missing, counts[next]);
    }
    if (chunks.room() != missing * size_of(type)) {
      fail(Error::Kind::io, "a scratch file in '{}' came up short; check the file system",
           folder.string());
    }
    pad(heartbeat, type, manifest.separator.value_or(0), chunks);
    chunks.sync();
  });

  manifest.fingerprint = checksum(manifest.vocabulary_checksum + sum.total(ranks));
  for (const std::string& checksums : ranks.gather(chunks.checksums())) {
    for (std::size_t at = 0; at < checksums.size(); at += 16) {
      manifest.chunks.push_back(
          {chunk_name("chunk", std::ssize(manifest.chunks)), checksums.substr(at, 16)});
    }
  }
}

}  // namespace weft::detail
