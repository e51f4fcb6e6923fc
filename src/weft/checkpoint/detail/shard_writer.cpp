#include "weft/checkpoint/detail/shard_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/checkpoint/detail/slabs.hpp"
#include "weft/checkpoint/detail/validation.hpp"
#include "weft/core/detail/checksum.hpp"
#include "weft/core/detail/file.hpp"

namespace weft::detail {
namespace {

using PieceList = std::vector<const Piece*>;

// A safetensors file holds a name only once, so a rank's k-th piece of a tensor goes in its k-th
// file. Wider types come first, which aligns them all; and streams, being first pieces, then come
// in the same order on every rank.
std::vector<PieceList> assign_to_files(const Contents& contents) {
  std::vector<PieceList> files;
  std::map<std::string_view, std::size_t> pieces_seen;
  for (const Piece& piece : contents.pieces) {
    if (piece.tensor.replica_id != 0) continue;
    if (!piece.stream && volume(piece.tensor.box.shape) == 0) continue;
    const std::size_t file = pieces_seen[piece.key]++;
    if (file == files.size()) files.emplace_back();
    files[file].push_back(&piece);
  }
  for (PieceList& file : files) {
    std::ranges::sort(file, {}, [](const Piece* piece) {
      return std::tuple(-size_of(piece->tensor.type), std::string_view(piece->key));
    });
  }
  return files;
}

/// One safetensors file, written front to back, with a record of it in `index`.
class ShardFile {
 public:
  ShardFile(const std::filesystem::path& path, const PieceList& pieces, CheckpointIndex& index)
      : file_(File::create(path)), name_(path.filename()), index_(index) {
    const std::string header = safetensors_header(pieces);
    file_.append(header);
    index_.files[name_] = {std::ssize(header), std::ssize(header), checksum(header)};
  }

  // A block at a time, so that the write finds in the cache what the checksum has just read.
  void append(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const std::int64_t room = index_.block_bytes - piece_bytes_ % index_.block_bytes;
      const auto part = bytes.first(std::min(bytes.size(), static_cast<std::size_t>(room)));
      block_.add(part);
      file_.append(part);
      piece_bytes_ += std::ssize(part);
      if (std::ssize(part) == room) checksums_.push_back(block_.finish());
      bytes = bytes.subspan(part.size());
    }
  }

  void end_piece(const Piece& piece) {
    if (piece_bytes_ == 0) return;
    if (piece_bytes_ % index_.block_bytes != 0) checksums_.push_back(block_.finish());
    std::int64_t& file_bytes = index_.files[name_].bytes;
    index_.tensors[piece.key].pieces.push_back(
        {piece.tensor.box, name_, file_bytes, std::exchange(checksums_, {})});
    file_bytes += std::exchange(piece_bytes_, 0);
  }

  void sync() { file_.sync(); }

 private:
  File file_;
  std::string name_;
  CheckpointIndex& index_;
  RunningChecksum block_;
  std::vector<std::string> checksums_;
  std::int64_t piece_bytes_ = 0;
};

void write_file(const std::filesystem::path& path, const PieceList& pieces, CheckpointIndex& index,
                DeferredFailure& failure) {
  PieceList stored = pieces;
  std::erase_if(stored, [](const Piece* piece) { return volume(piece->tensor.box.shape) == 0; });
  std::optional<ShardFile> file;
  if (!stored.empty()) failure.attempt([&] { file.emplace(path, stored, index); });
  const auto with_file = [&](auto work) {
    if (file) failure.attempt(work);
  };

  std::vector<std::byte> slab;
  for (const Piece* piece : pieces) {
    const ShardedTensor& tensor = piece->tensor;
    if (piece->stream) {
      for (std::int64_t round = 0; round < piece->stream->rounds(); ++round) {
        slab.resize(bytes_in(slab_of(*piece, round), tensor.type));
        piece->stream->save(round, slab);
        with_file([&] { file->append(slab); });
      }
    } else {
      const auto* data = static_cast<const std::byte*>(tensor.host_data);
      with_file([&] { file->append({data, bytes_in(tensor.box, tensor.type)}); });
    }
    with_file([&] { file->end_piece(*piece); });
  }
  with_file([&] { file->sync(); });
}

}  // namespace

CheckpointIndex write_shards(const Communicator& ranks, const std::filesystem::path& folder,
                             const Contents& contents) {
  CheckpointIndex index = outline_of(contents);
  for (auto& entry : index.tensors) entry.second.pieces.clear();
  DeferredFailure failure;
  int number = 0;
  for (const PieceList& pieces : assign_to_files(contents)) {
    const std::string name = fmt::format("rank-{:05}-{}.safetensors", ranks.rank(), number++);
    write_file(folder / name, pieces, index, failure);
  }
  ranks.throw_if_any_failed(failure.get());
  return index;
}

}  // namespace weft::detail
