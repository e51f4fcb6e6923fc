#include "weft/data/detail/packing/chunks.hpp"

#include <deque>
#include <map>
#include <set>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/packing/id_sum.hpp"
#include "weft/data/detail/reading/catalogue.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t default_chunk_size = 1 << 22;
constexpr std::int64_t max_chunks = 1 << 22;

struct WrittenChunk {
  std::int64_t number;
  std::int64_t bytes;  // of its files
  std::string checksum;
  std::string mask_checksum;  // empty if it has none
  std::uint64_t sum_of_ids;

  [[nodiscard]] std::string record() const {
    return Encoder()
        .number(number)
        .number(bytes)
        .text(checksum)
        .text(mask_checksum)
        .text(std::to_string(sum_of_ids))
        .bytes();
  }
};

std::int64_t size_at(const fs::path& file) {
  return stamp_at(file).value_or(Stamp()).bytes;
}

/// By their numbers.
std::map<std::int64_t, WrittenChunk> chunks_in(std::string_view records) {
  std::map<std::int64_t, WrittenChunk> chunks;
  for (Decoder in(records); in.has_more();) {
    const WrittenChunk chunk{in.number(), in.number(), std::string(in.text()),
                             std::string(in.text()), std::stoull(std::string(in.text()))};
    chunks.emplace(chunk.number, chunk);
  }
  return chunks;
}

/// Writes one series of files, such as that of the masks.
class ChunkWriter {
 public:
  ChunkWriter(fs::path folder, const char* prefix, ElementType type, std::int64_t chunk_size)
      : folder_(std::move(folder)),
        prefix_(prefix),
        type_(type),
        header_(litpkds_header(type, chunk_size)) {}

  void begin(std::int64_t number) {
    files_.push_back(File::create(folder_ / chunk_name(prefix_, number)));
    size_ = 0;
    write(header_);
  }

  void append(std::span<const std::int64_t> ids) {
    narrowed_.clear();
    append_narrowed(narrowed_, type_, ids);
    write(narrowed_);
  }

  /// Of the last file.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Returns the checksum. A file is synced after the next is written, by when the disk has had its
  /// time.
  std::string finish() {
    files_.back().start_writeback(0, 0);
    sync(1);
    return checksum_.finish();
  }

  void sync(std::size_t left_out = 0) {
    for (; files_.size() > left_out; files_.pop_front()) files_.front().sync();
  }

 private:
  void write(std::string_view bytes) {
    checksum_.add(std::as_bytes(std::span(bytes)));
    files_.back().append(bytes);
    size_ += std::ssize(bytes);
  }

  fs::path folder_;
  const char* prefix_;
  ElementType type_;
  std::string header_;
  std::string narrowed_;
  std::deque<File> files_;  // that are not yet synced
  std::int64_t size_ = 0;
  RunningChecksum checksum_;
};

class ChunkPairWriter {
 public:
  ChunkPairWriter(Heartbeat& heartbeat, const IdSequence& ids, const PackManifest& manifest,
                  const fs::path& folder)
      : heartbeat_(heartbeat),
        ids_(ids),
        manifest_(manifest),
        type_(chunk_type_for(manifest.id_count)),
        chunks_(folder, "chunk", type_, manifest.chunk_size),
        masks_(folder, "mask", ElementType::u8, manifest.chunk_size) {}

  WrittenChunk write(std::int64_t number) {
    const std::int64_t first = number * manifest_.chunk_size;
    const std::int64_t count = std::min(manifest_.chunk_size, ids_.count - first);
    chunks_.begin(number);
    if (ids_.has_masks) masks_.begin(number);
    std::uint64_t sum = 0;
    std::int64_t position = first;
    ids_.for_each_block(first, first + count, [&](std::span<std::int64_t> ids) {
      sum += id_sum(position, ids);
      position += std::ssize(ids);
      append(ids);
    });
    const std::int64_t padding = manifest_.separator.value_or(0);
    const IdSequence filling{manifest_.chunk_size, [&](std::int64_t, std::span<std::int64_t> ids) {
                               std::ranges::fill(ids, ids_.has_masks ? masked(padding) : padding);
                             }};
    filling.for_each_block(count, filling.count, [&](std::span<std::int64_t> ids) { append(ids); });
    return {number, chunks_.size() + masks_.size(), chunks_.finish(),
            ids_.has_masks ? masks_.finish() : "", sum};
  }

  void sync() {
    chunks_.sync();
    masks_.sync();
  }

 private:
  void append(std::span<std::int64_t> ids) {
    if (ids_.has_masks) {
      mask_.resize(ids.size());
      for (std::size_t at = 0; at < ids.size(); ++at) {
        const bool is_inner = ids[at] == inner_separator;
        mask_[at] = ids[at] < 0 ? Mark::masked : Mark::target;
        if (is_inner) mask_[at] = Mark::inner_target;
        ids[at] = is_inner ? manifest_.separator.value_or(0) : std::max(ids[at], masked(ids[at]));
      }
      masks_.append(mask_);
    }
    chunks_.append(ids);
    heartbeat_.advance(std::ssize(ids) * size_of(type_));
  }

  Heartbeat& heartbeat_;
  const IdSequence& ids_;
  const PackManifest& manifest_;
  ElementType type_;
  ChunkWriter chunks_;
  ChunkWriter masks_;
  std::vector<std::int64_t> mask_;
};

void list_in_manifest(std::string_view records, PackManifest& manifest) {
  std::uint64_t sum = 0;
  for (const auto& [number, chunk] : chunks_in(records)) {
    sum += chunk.sum_of_ids;
    manifest.chunks.push_back({chunk_name("chunk", number), chunk.checksum});
    if (!chunk.mask_checksum.empty())
      manifest.masks.push_back({chunk_name("mask", number), chunk.mask_checksum});
  }
  const std::string rows =
      manifest.row_length > 0 ? fmt::format(" in rows of {}", manifest.row_length) : "";
  manifest.fingerprint =
      checksum(fmt::format("{}{:016x}{}", manifest.vocabulary_checksum, sum, rows));
}

}  // namespace

ChunkFiles::ChunkFiles(Heartbeat& heartbeat, const ResumableJob& job)
    : heartbeat_(heartbeat), job_(job) {
  heartbeat.ranks().on_first_rank([&] {
    const std::vector<std::string> names = names_in(job.output());
    std::set<std::string> unfinished(names.begin(), names.end());
    const std::string records = join_text(Journal::read_all(job.scratch(), "chunks"), "");
    for (const auto& [number, chunk] : chunks_in(records)) {
      const std::string name = chunk_name("chunk", number);
      const std::string mask = chunk_name("mask", number);
      if (size_at(job.output() / name) + size_at(job.output() / mask) != chunk.bytes) continue;
      unfinished.erase(name);
      unfinished.erase(mask);
      finished_ += chunk.record();
    }
    for (const std::string& name : unfinished)
      remove_file(File::open(job.output() / name, Error::Kind::io));
  });
  finished_ = heartbeat.ranks().broadcast(std::move(finished_));
}

void ChunkFiles::write(const IdSequence& ids, PackManifest& manifest) {
  const Communicator& ranks = heartbeat_.ranks();
  manifest.tokens = ids.count;
  if (manifest.chunk_size == 0) manifest.chunk_size = std::min(ids.count, default_chunk_size);
  const std::int64_t count = divide_up(ids.count, manifest.chunk_size);
  const std::map<std::int64_t, WrittenChunk> finished = chunks_in(finished_);
  const std::int64_t left = count - std::ssize(finished);
  if (!finished.empty() && ranks.rank() == 0)
    note("{} of {} chunks are left to write", left, count);

  std::string written;
  heartbeat_.run(
      "write", left * manifest.chunk_size * size_of(chunk_type_for(manifest.id_count)), [&] {
        if (count > max_chunks)
          bad_input("{} tokens in chunks of {} would be over {} files; raise chunk-size", ids.count,
                    manifest.chunk_size, max_chunks);
        std::vector<std::int64_t> missing;
        for (std::int64_t number = 0; number < count; ++number) {
          if (!finished.contains(number)) missing.push_back(number);
        }
        ChunkPairWriter writer(heartbeat_, ids, manifest, job_.output());
        Journal journal(job_.scratch(), "chunks");
        const std::int64_t end = slice_start(left, ranks.rank() + 1, ranks.size());
        for (std::int64_t at = slice_start(left, ranks.rank(), ranks.size()); at < end; ++at) {
          const std::string record = writer.write(missing[static_cast<std::size_t>(at)]).record();
          written += record;
          journal.add(record);
          if (!journal.is_due() && at + 1 < end) continue;
          writer.sync();
          journal.flush();
        }
      });
  const std::vector<std::string> records = ranks.gather(written);
  ranks.on_first_rank([&] { list_in_manifest(finished_ + join_text(records, ""), manifest); });
}

}  // namespace weft::detail
