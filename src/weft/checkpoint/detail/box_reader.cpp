#include "weft/checkpoint/detail/box_reader.hpp"

#include <algorithm>
#include <utility>

#include "weft/core/detail/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/state/detail/boxes.hpp"

namespace weft::detail {
namespace {

std::int64_t position_in(const Box& box, const Shape& element) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < element.size(); ++axis) {
    position = position * box.shape[axis] + element[axis] - box.offset[axis];
  }
  return position;
}

/// Calls `copy(position in source, position in target, count)` for each longest run of the elements
/// of `common` that is contiguous in both boxes, in ascending order.
template <class Copy>
void for_each_run(const Box& common, const Box& source, const Box& target, Copy copy) {
  std::size_t outer_axes = common.shape.size();
  std::int64_t run = 1;
  while (outer_axes > 0) {
    const std::size_t axis = --outer_axes;
    run *= common.shape[axis];
    if (common.shape[axis] != source.shape[axis] || common.shape[axis] != target.shape[axis]) break;
  }
  Shape element = common.offset;
  for (std::int64_t left = volume(common.shape); left > 0; left -= run) {
    copy(position_in(source, element), position_in(target, element), run);
    for (std::size_t axis = outer_axes; axis-- > 0;) {
      if (++element[axis] < common.offset[axis] + common.shape[axis]) break;
      element[axis] = common.offset[axis];
    }
  }
}

}  // namespace

BoxReader::BoxReader(std::filesystem::path folder, const CheckpointIndex& index)
    : folder_(std::move(folder)), index_(index) {}

void BoxReader::read(const std::string& key, const Box& box, std::byte* target) {
  const StoredTensor& tensor = index_.tensors.at(key);
  const std::int64_t width = size_of(tensor.type);
  for (const StoredPiece& piece : tensor.pieces) {
    const auto common = intersect(piece.box, box);
    if (!common) continue;
    select(key, piece, volume(piece.box.shape) * width);
    for_each_run(
        *common, piece.box, box, [&](std::int64_t from, std::int64_t to, std::int64_t run) {
          read_bytes(from * width, {target + to * width, static_cast<std::size_t>(run * width)});
        });
  }
}

void BoxReader::select(const std::string& key, const StoredPiece& piece, std::int64_t bytes) {
  if (piece_ == &piece) return;
  key_ = key;
  if (piece_ == nullptr || piece_->file != piece.file) open(piece.file);
  piece_ = &piece;
  piece_bytes_ = bytes;
  cached_block_ = -1;
}

void BoxReader::open(const std::string& name) {
  const std::filesystem::path path = folder_ / name;
  if (!path_exists(path)) damaged("'{}', which holds '{}', is missing", path.string(), key_);
  file_ = File::open(path, Error::Kind::damaged);
  const StoredFile& stored = index_.files.at(name);
  if (file_->size() != stored.bytes) {
    damaged("'{}', which holds '{}', is damaged: it has {} bytes, not {}", path.string(), key_,
            file_->size(), stored.bytes);
  }
  std::vector<std::byte> header(static_cast<std::size_t>(stored.header_bytes));
  file_->read_at(0, header);
  if (checksum(header) != stored.header_checksum) {
    damaged("'{}', which holds '{}', is damaged: its header fails its checksum", path.string(),
            key_);
  }
}

void BoxReader::read_bytes(std::int64_t offset, std::span<std::byte> target) {
  while (!target.empty()) {
    const std::int64_t block = offset / index_.block_bytes;
    const std::int64_t skipped = offset % index_.block_bytes;
    const std::int64_t length = std::min(index_.block_bytes, piece_bytes_ - (offset - skipped));
    const std::int64_t wanted = std::min<std::int64_t>(length - skipped, std::ssize(target));
    const auto part = target.first(static_cast<std::size_t>(wanted));
    if (wanted == length) {
      read_block(block, part);
    } else {
      if (cached_block_ != block) {
        cached_.resize(static_cast<std::size_t>(length));
        read_block(block, cached_);
        cached_block_ = block;
      }
      std::copy_n(cached_.begin() + skipped, wanted, part.begin());
    }
    offset += wanted;
    target = target.subspan(part.size());
  }
}

void BoxReader::read_block(std::int64_t block, std::span<std::byte> target) {
  const std::int64_t position = piece_->position + block * index_.block_bytes;
  file_->read_at(position, target);
  if (checksum(target) != piece_->checksums[static_cast<std::size_t>(block)]) {
    damaged("'{}' is damaged: the block of '{}' at byte {} fails its checksum",
            file_->path().string(), key_, position);
  }
}

}  // namespace weft::detail
