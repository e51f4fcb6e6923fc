#include "weft/data/detail/formats/litpkds.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t header_bytes = 24;
using Header = std::array<std::byte, header_bytes>;

Header header_for(const ChunkLayout& layout) {
  constexpr std::string_view magic = "LITPKDS";
  constexpr std::uint64_t version = 1;
  constexpr std::byte u16_code{8};
  constexpr std::byte i32_code{4};
  Header header{};
  std::memcpy(header.data(), magic.data(), magic.size());
  std::memcpy(&header[7], &version, sizeof version);
  header[15] = layout.type() == ElementType::u16 ? u16_code : i32_code;
  std::memcpy(&header[16], &layout.chunk_size, sizeof layout.chunk_size);
  return header;
}

[[noreturn]] void chunk_is_damaged(const std::filesystem::path& path, std::string_view reason) {
  damaged("'{}' is damaged: {}; copy its folder again, or remove that and pack again",
          path.string(), reason);
}

/// Returns the largest id. `Stored` is unsigned, so that a negative id counts as a huge one.
template <class Stored>
std::int64_t widen(std::span<const std::byte> stored, std::span<std::int64_t> ids) {
  Stored largest = 0;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    Stored id = 0;
    std::memcpy(&id, &stored[at * sizeof id], sizeof id);
    largest = std::max(largest, id);
    ids[at] = id;
  }
  return largest;
}

}  // namespace

ChunkWriter::ChunkWriter(std::filesystem::path folder, const ChunkLayout& layout)
    : folder_(std::move(folder)), layout_(layout) {}

void ChunkWriter::append(std::span<const std::int32_t> ids) {
  while (!ids.empty()) {
    if (room_ == 0) {
      file_ = File::create(folder_ / fmt::format("chunk_{:010}.bin", records_.size()));
      write(header_for(layout_));
      room_ = layout_.chunk_size;
    }
    const auto part = ids.first(std::min(ids.size(), static_cast<std::size_t>(room_)));
    if (layout_.type() == ElementType::u16) {
      narrowed_.assign(part.begin(), part.end());
      write(std::as_bytes(std::span(narrowed_)));
    } else {
      write(std::as_bytes(part));
    }
    ids = ids.subspan(part.size());
    room_ -= std::ssize(part);
    if (room_ == 0) {
      file_->sync();
      records_.push_back({file_->path().filename().string(), checksum_.finish()});
    }
  }
}

std::vector<ChunkRecord> ChunkWriter::finish() {
  const std::vector padding(std::size_t{1} << 16U, static_cast<std::int32_t>(layout_.separator));
  while (room_ > 0) {
    append(std::span(padding).first(std::min(padding.size(), static_cast<std::size_t>(room_))));
  }
  return std::move(records_);
}

void ChunkWriter::write(std::span<const std::byte> bytes) {
  checksum_.add(bytes);
  file_->append(bytes);
}

ChunkReader::ChunkReader(const std::filesystem::path& path, const ChunkLayout& layout)
    : file_(File::open(path, Error::Kind::damaged)), layout_(layout) {
  const std::int64_t expected = header_bytes + layout.chunk_size * size_of(layout.type());
  if (file_.size() != expected) {
    chunk_is_damaged(path, fmt::format("it has {} bytes, not {}", file_.size(), expected));
  }
  Header header{};
  file_.read_at(0, header);
  if (header != header_for(layout))
    chunk_is_damaged(path, "its header does not match the manifest");
}

void ChunkReader::read(std::int64_t first, std::span<std::int64_t> ids) {
  const std::int64_t width = size_of(layout_.type());
  stored_.resize(ids.size() * static_cast<std::size_t>(width));
  file_.read_at(header_bytes + first * width, stored_);
  const std::int64_t largest = layout_.type() == ElementType::u16
                                   ? widen<std::uint16_t>(stored_, ids)
                                   : widen<std::uint32_t>(stored_, ids);
  if (largest > layout_.separator) {
    chunk_is_damaged(file_.path(), fmt::format("it holds the id {}, and the last valid one is {}",
                                               largest, layout_.separator));
  }
}

void ChunkReader::verify(const std::string& expected_checksum) const {
  std::vector<std::byte> block;
  RunningChecksum actual;
  const std::int64_t size = file_.size();
  for (std::int64_t offset = 0; offset < size; offset += std::ssize(block)) {
    block.resize(static_cast<std::size_t>(std::min<std::int64_t>(size - offset, 1 << 20)));
    file_.read_at(offset, block);
    actual.add(block);
  }
  if (actual.finish() != expected_checksum) chunk_is_damaged(file_.path(), "it fails its checksum");
}

}  // namespace weft::detail
