#include "weft/checkpoint/detail/foreign/foreign_reader.hpp"

#include <cstring>

#include "weft/core/detail/encoding/checksum.hpp"

namespace weft::detail {
namespace {

/// Megatron stores some pieces without their prepended axes.
Extents without_ones(const Extents& shape) {
  Extents rest;
  for (const std::int64_t extent : shape) {
    if (extent != 1) rest.push_back(extent);
  }
  return rest;
}

void check_crc(const File& file, const Storage& storage, std::string_view key) {
  constexpr std::int64_t step = 1 << 18;
  const Window window(file, storage.position, storage.bytes);
  std::uint32_t crc = 0;
  for (std::int64_t at = 0; at < storage.bytes; at += step)
    crc = crc_of(window.read(at, std::min(step, storage.bytes - at)), crc);
  if (crc != storage.crc.value_or(crc)) damaged("the values of '{}' fail their CRC", key);
}

}  // namespace

std::shared_ptr<File> ForeignReader::open_file(int number) {
  if (const auto found = files_.find(number); found != files_.end()) return found->second;
  if (files_.size() >= most_open_) files_.clear();
  auto file = std::make_shared<File>(open_part(listing_.path_of(number)));
  ++files_opened;
  return files_[number] = std::move(file);
}

void ForeignReader::open_item(const ReadTask& task, const Address& address, OpenPiece& piece) {
  const StoredView& expected = address.view;
  Window window(*piece.file, expected.storage.position, expected.storage.bytes);
  if (address.kind == Address::Kind::object_item) {
    ZipReader(window).verify();
    piece.view.shape = Extents(1, window.size());
    piece.view.strides = Extents(1, 1);
    return;
  }
  if (address.is_compressed) {
    const std::int64_t bytes = volume(expected.shape) * size_of(expected.type);
    piece.file = std::make_shared<File>(expanded(window, 2 * bytes + (1 << 20)));
    window = Window(*piece.file);
  }
  const TorchArchive archive(window);
  piece.view = archive.view_of(archive.root());
  if (piece.view.type != expected.type ||
      without_ones(piece.view.shape) != without_ones(expected.shape)) {
    damaged("it is {} {}, but the metadata says {} {}", name_of(piece.view.type),
            to_string(piece.view.shape), name_of(expected.type), to_string(expected.shape));
  }
  if (!address.is_compressed) return;
  check_crc(*piece.file, piece.view.storage, task.key);  // no other rank sees this file
  piece.view.storage.crc.reset();
}

ForeignReader::OpenPiece& ForeignReader::open(const ReadTask& task, const Address& address) {
  const int number = task.location.file.rank;
  std::pair id(number, std::string(task.address));
  if (const auto found = pieces_.find(id); found != pieces_.end()) return found->second;
  if (pieces_.size() >= most_open_) pieces_.clear();
  OpenPiece piece{nullptr, address.view};
  reading(listing_.path_of(number), [&] {
    try {
      piece.file = open_file(number);
      if (address.kind != Address::Kind::view) open_item(task, address, piece);
      // A mapping would show zeros past the end of a file that has been cut short.
      static_cast<void>(Window(*piece.file, piece.view.storage.position, piece.view.storage.bytes));
    } catch (const Unsupported& reason) {
      bad_input("'{}' has '{}', which Weft cannot read: {}; exclude it",
                listing_.path_of(number).string(), task.key, reason.what());
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      damaged("in a piece of '{}', {}", task.key, error.what());
    }
  });
  if (piece.view.storage.crc) audit_.note(number, piece.view.storage, task.key, 0, {});
  return pieces_[std::move(id)] = std::move(piece);
}

void ForeignReader::open_for(const ReadTask& task) {
  const Address address = Address::decode(task.address);
  if (address.kind != Address::Kind::held) open(task, address);
}

void ForeignReader::read(const ReadTask& task, std::int64_t block, std::byte* target) {
  const std::int64_t start = block * block_bytes();
  const std::int64_t bytes = std::min(block_bytes(), task.location.bytes - start);
  const std::span room(target, static_cast<std::size_t>(bytes));
  const Address address = Address::decode(task.address);
  bytes_read += bytes;
  if (address.kind == Address::Kind::held) {
    std::memcpy(target, address.held.data() + start, room.size());
    return;
  }
  OpenPiece& piece = open(task, address);
  const StoredView& view = piece.view;
  const std::int64_t width = size_of(view.type);
  const Run run{address.skipped + start / width, bytes / width};
  Strided array{nullptr, view.origin, width, view.shape, view.strides};
  if (const std::optional<std::int64_t> offset = array.dense_offset_of(run)) {
    piece.file->read_at(view.storage.position + *offset, room);
    if (!view.storage.crc) return;
    audit_.note(task.location.file.rank, view.storage, task.key, *offset,
                {reinterpret_cast<const char*>(target), room.size()});
    return;
  }
  if (!piece.mapping)
    piece.mapping =
        std::make_unique<Mapping>(*piece.file, view.storage.position, view.storage.bytes);
  array.base = const_cast<std::byte*>(piece.mapping->data());
  StridedCopier copier;
  if (!survives_bus_errors([&] { copier.gather(array, run, target); }))
    damaged("'{}' was cut short, or failed, while '{}' was read", piece.file->path().string(),
            task.key);
}

std::map<FileId, std::string> ForeignReader::audit(Heartbeat& heartbeat) {
  std::map<FileId, std::string> faults;
  pieces_.clear();
  const auto path_of = [&](int file) { return listing_.path_of(file); };
  for (auto& [file, fault] : audit_.check(heartbeat, path_of, sound_))
    faults[{file}] = std::move(fault);
  bytes_read += std::exchange(audit_.gap_bytes, 0);
  return faults;
}

}  // namespace weft::detail
