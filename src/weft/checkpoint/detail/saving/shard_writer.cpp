#include "weft/checkpoint/detail/saving/shard_writer.hpp"

#include <optional>

#include "weft/state/detail/device_memory.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;
using Bytes = std::span<const std::byte>;

constexpr std::int64_t write_bytes = FileWriter::write_bytes;

Strided memory_of(const FlatState& flat, const Slice& slice) {
  const Item& item = flat.items[slice.item];
  return item.facts.is_object ? item.memory : item.memory.within(item.box, slice.box);
}

bool is_streamed(const FlatState& flat, const PlannedPiece& piece) {
  return flat.items[piece.slices.front().item].stream != nullptr;
}

bool uses_device(const FlatState& flat) {
  return std::ranges::any_of(flat.items, [](const Item& item) { return item.memory.is_on_device; });
}

/// Takes the rounds of all streams. Each slab goes where `place_for(piece, offset)` says, or if
/// that is null in a buffer, and is then passed to `take(piece, offset, slab)`.
template <class PlaceFor, class Take>
void run_streams(const SavePlan& plan, const FlatState& flat, PlaceFor place_for, Take take) {
  std::map<std::size_t, const Location*> locations;
  if (!plan.files.empty()) {  // a stream is the only piece of its key, and so in the first file
    for (const PlannedPiece& piece : plan.files.front().pieces) {
      if (is_streamed(flat, piece)) locations[piece.slices.front().item] = &piece.location;
    }
  }
  std::vector<std::byte> buffer;
  for (const std::size_t number : flat.streams()) {
    const Item& item = flat.items[number];
    const Location* const piece = locations[number];
    std::int64_t offset = 0;
    for (std::int64_t round = 0; round < item.stream->rounds(); ++round) {
      const auto bytes =
          static_cast<std::size_t>(volume(slab_of(item, round).shape) * item.memory.width);
      std::byte* const place = piece != nullptr ? place_for(*piece, offset) : nullptr;
      if (place == nullptr) buffer.resize(bytes);
      const std::span slab(place != nullptr ? place : buffer.data(), bytes);
      item.stream->save(round, slab);
      if (piece != nullptr) take(*piece, offset, slab);
      offset += std::ssize(slab);
    }
  }
}

/// Appends the elements of arrays to a file, through a buffer unless they lie in order on the host.
class SliceAppender {
 public:
  explicit SliceAppender(bool for_device)
      : bytes_(for_device ? 16 * write_bytes : write_bytes),
        buffer_(allocate_staging(bytes_, for_device)) {}

  void append(const Strided& memory, ShardFile& file) {
    const std::int64_t count = volume(memory.shape);
    if (count == 0) return;
    if (const std::byte* const start = memory.place_of({0, count})) {
      return file.append({start, static_cast<std::size_t>(count * memory.width)});
    }
    for (Run run; (run.first += run.count) < count;) {
      run.count = std::min(bytes_ / memory.width, count - run.first);
      copier_.gather(memory, run, buffer_.get());
      file.append({buffer_.get(), static_cast<std::size_t>(run.count * memory.width)});
    }
  }

 private:
  std::int64_t bytes_;
  std::shared_ptr<std::byte> buffer_;
  StridedCopier copier_;
};

}  // namespace

FileRecords write_shards(const fs::path& folder, const SavePlan& plan, const FlatState& flat,
                         DeferredFailure& failure) {
  std::optional<ShardFile> file;
  if (!plan.files.empty()) failure.attempt([&] { file.emplace(folder, plan.files.front()); });
  run_streams(
      plan, flat, [](const Location&, std::int64_t) -> std::byte* { return nullptr; },
      [&](const Location& piece, std::int64_t offset, Bytes slab) {
        failure.attempt([&] {
          if (offset == 0) file->begin(piece);
          file->append(slab);
        });
      });
  FileRecords records;
  failure.attempt([&] {
    SliceAppender appender(uses_device(flat));
    const auto append_piece = [&](const PlannedPiece& piece, ShardFile& target) {
      if (is_streamed(flat, piece)) return;
      for (const Slice& slice : piece.slices) appender.append(memory_of(flat, slice), target);
    };
    records = write_files(folder, plan, append_piece, std::move(file));
  });
  return records;
}

// The memory has each file as it will be on the disk, but for its header.
void Snapshot::capture(const SavePlan& plan, const FlatState& flat, DeferredFailure& failure) {
  std::int64_t total = 0;
  for (const PlannedFile& file : plan.files) total += file.bytes;
  failure.attempt([&] {
    if (total <= capacity_ && is_pinned_ == uses_device(flat)) return;
    capacity_ = -1;
    memory_.reset();
    is_pinned_ = uses_device(flat);
    const std::int64_t with_room = total + total / 256;  // for objects that grow
    memory_ = allocate_staging(with_room, is_pinned_);
    capacity_ = with_room;
  });
  run_streams(
      plan, flat,
      [&](const Location& piece, std::int64_t offset) {
        return failure.get() ? nullptr : memory_.get() + piece.position + offset;
      },
      [](const Location&, std::int64_t, Bytes) {});
  failure.attempt([&] {
    StridedCopier copier(total > beyond_caches);
    std::byte* image = memory_.get();
    for (const PlannedFile& file : plan.files) {
      for (const PlannedPiece& piece : file.pieces) {
        if (is_streamed(flat, piece)) continue;
        std::byte* target = image + piece.location.position;
        for (const Slice& slice : piece.slices) {
          const Strided memory = memory_of(flat, slice);
          copier.gather(memory, {0, volume(memory.shape)}, target);
          target += volume(memory.shape) * memory.width;
        }
      }
      image += file.bytes;
    }
  });
}

FileRecords Snapshot::write(const fs::path& folder, const SavePlan& plan) const {
  std::vector<const std::byte*> images{memory_.get()};
  for (const PlannedFile& planned : plan.files) images.push_back(images.back() + planned.bytes);
  return write_files(folder, plan, [&](const PlannedPiece& piece, ShardFile& file) {
    const Location& place = piece.location;
    file.append({images[static_cast<std::size_t>(place.file.part)] + place.position,
                 static_cast<std::size_t>(place.bytes)});
  });
}

}  // namespace weft::detail
