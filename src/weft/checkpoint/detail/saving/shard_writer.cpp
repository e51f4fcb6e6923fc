#include "weft/checkpoint/detail/saving/shard_writer.hpp"

#include <functional>
#include <optional>

#include "weft/core/detail/arithmetic.hpp"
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

/// Passes on the bytes of pieces, through a buffer unless they lie in order on the host.
class PieceReader {
 public:
  using Take = std::function<void(Bytes)>;

  explicit PieceReader(const FlatState& flat)
      : flat_(flat),
        bytes_(uses_device(flat) ? 16 * write_bytes : write_bytes),
        buffer_(allocate_staging(bytes_, uses_device(flat))) {}

  /// Those of a stream are left out.
  void read(const PlannedPiece& piece, const Take& take) {
    if (is_streamed(flat_, piece)) return;
    for (const Slice& slice : piece.slices) read(memory_of(flat_, slice), take);
  }

 private:
  void read(const Strided& memory, const Take& take) {
    const std::int64_t count = volume(memory.shape);
    if (count == 0) return;
    if (const std::byte* const start = memory.place_of({0, count})) {
      return take({start, static_cast<std::size_t>(count * memory.width)});
    }
    for (Run run; (run.first += run.count) < count;) {
      run.count = std::min(bytes_ / memory.width, count - run.first);
      copier_.gather(memory, run, buffer_.get());
      take({buffer_.get(), static_cast<std::size_t>(run.count * memory.width)});
    }
  }

  const FlatState& flat_;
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
    PieceReader reader(flat);
    for (const PlannedFile& planned : plan.files) {
      if (planned.id.part > 0) file.emplace(folder, planned);
      for (const PlannedPiece& piece : planned.pieces) {
        file->begin(piece.location);
        reader.read(piece, [&](Bytes bytes) { file->append(bytes); });
      }
      file->finish(records);
    }
    write_index(folder, plan, records);
  });
  return records;
}

std::vector<std::string> checksums_of_pieces(const SavePlan& plan, const FlatState& flat) {
  PieceReader reader(flat);
  RunningChecksum running;
  std::vector<std::string> checksums;
  for (const PlannedFile& file : plan.files) {
    for (const PlannedPiece& piece : file.pieces) {
      reader.read(piece, [&](Bytes bytes) { running.add(bytes); });
      checksums.push_back(running.finish());
    }
  }
  return checksums;
}

// The memory has each file as it will be on the disk. Its header follows when it is written.
void Snapshot::capture(const Communicator& ranks, const SavePlan& plan, const FlatState& flat) {
  plan_ = &plan;
  DeferredFailure failure;
  std::int64_t total = 0;
  std::vector<const PlannedFile*> files;
  starts_.clear();
  for (const auto* const list : {&plan.files, &plan.twin_files}) {
    for (const PlannedFile& file : *list) {
      files.push_back(&file);
      starts_[file.id.name()] = std::exchange(total, total + divide_up(file.bytes, 64) * 64);
    }
  }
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
    for (const PlannedFile* file : files) {
      std::byte* const image = memory_.get() + starts_.at(file->id.name());
      for (const PlannedPiece& piece : file->pieces) {
        if (is_streamed(flat, piece)) continue;
        std::byte* target = image + piece.location.position;
        for (const Slice& slice : piece.slices) {
          const Strided memory = memory_of(flat, slice);
          copier.gather(memory, {0, volume(memory.shape)}, target);
          target += volume(memory.shape) * memory.width;
        }
      }
    }
  });
  ranks.throw_if_any_failed(failure.get());
}

FileRecords Snapshot::write(const fs::path& folder) {
  FileRecords records;
  for (const PlannedFile& planned : plan_->files)
    write(File::create(folder / planned.id.name()), planned, records);
  write_index(folder, *plan_, records);
  return records;
}

void Snapshot::write(File file, const PlannedFile& planned, FileRecords& records) {
  std::byte* const image = memory_.get() + starts_.at(planned.id.name());
  ShardFile shard(std::move(file), planned);
  for (const PlannedPiece& piece : planned.pieces) {
    shard.begin(piece.location);
    shard.append({image + piece.location.position, static_cast<std::size_t>(piece.location.bytes)});
  }
  shard.finish(records);
  std::ranges::copy(std::as_bytes(std::span(shard.header())), image);
}

std::shared_ptr<const std::byte> Snapshot::image_of(const std::string& name) const {
  const auto start = starts_.find(name);
  if (start == starts_.end()) return nullptr;
  return {memory_, memory_.get() + start->second};
}

}  // namespace weft::detail
